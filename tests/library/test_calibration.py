"""Calibrations: their likelihood against the plain formula, their sampler, and whole jobs."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from benchmarks.running import learn
from ridgeprobe import Box, Curve, Input, InvalidInput, Learner, Space, load
from ridgeprobe.base.fields import plain
from ridgeprobe.problem.experiments import Experiments, interpolation
from ridgeprobe.problem.powers import Powered
from ridgeprobe.problem.spec import Spec
from ridgeprobe.uq.discrepancy import DiscrepancyConfig, ReadingErrors, scaled_settings
from ridgeprobe.uq.particles import Particles

NORMAL, SQUARE = Input("normal", mean=0, std=1), Box([-1, -1], [1, 1])
TIMES, POWERS = np.linspace(0, 2, 9), (1, 2, 3)
T = Curve(name="T", axis={"name": "time", "values": TIMES})
RIG = Space({"slope": (0, 2), "level": (-1, 1), "power": (1, 4)})


def codes(learner):
    return {warning.code for warning in learner.warnings}


def rig(x, times=TIMES):
    slope, level, power = np.asarray(x).T[:, :, None]
    return level + slope * power * times


def experiments(real, noise, seed, times=TIMES, **stated):
    rng = np.random.default_rng(seed)
    return [
        {
            "conditions": {"power": p},
            "data": {"T": {"values": rng.normal(real(p, times), noise), **stated}},
        }
        for p in POWERS
    ]


def true(power, times):
    return rig([[1.2, 0.3, power]], times)[0]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.floats(0.01, 10), min_size=1, max_size=9), st.floats(0, 1), st.booleans())
def test_interpolation_is_exact_for_a_line_and_never_overshoots_by_much(steps, share, falling):
    axis = np.cumsum([0, *steps])[:: -1 if falling else 1]
    at = np.append(axis, share * axis.max())
    weights = interpolation(axis, at).toarray()
    assert weights @ (3 * axis - 1) == pytest.approx(3 * at - 1, abs=1e-9)
    assert weights[:-1] == pytest.approx(np.eye(len(axis)), abs=1e-12)
    assert np.abs(weights).sum(axis=1).max() < 6


def test_interpolation_is_exact_for_a_cubic_on_an_even_axis():
    at = np.array([0.1, 0.9, 1.97])
    assert interpolation(TIMES, at) @ TIMES**3 == pytest.approx(at**3)


@pytest.mark.parametrize("stated", [{"std": 0.1}, {}], ids=["known", "unknown"])
def test_the_errors_likelihood_is_the_mixture_of_normals_that_it_stands_for(stated):
    goal = {"kind": "calibration", "experiments": experiments(true, 0.1, 0, **stated)}
    spec = Spec(domain=RIG, budget=1, outputs=[T], goal=plain(goal))
    made = Experiments.of(spec.goal, spec.scope)
    config = DiscrepancyConfig(sizes=(2.0,), along=(0.3,), across=(0.7,), least_noise=0)
    errors = ReadingErrors(
        made.readings["T"], scaled_settings(RIG, made, made.settings), True, config
    )
    places = np.array([(t / 2 / 0.3, p / 3 / 0.7) for p in POWERS for t in TIMES])
    kernel = np.exp(-np.sum((places[:, None] - places) ** 2, axis=2) / 2)
    residuals = np.random.default_rng(0).normal(size=(5, 27)) + np.outer(range(5), kernel[4])
    noises = [1] if stated else np.geomspace(0.1, 20, 300)
    logs = [
        stats.multivariate_normal(cov=noise**2 * (np.eye(27) + ratio * kernel)).logpdf(residuals)
        for noise in noises
        for ratio in (0, 4)
    ]
    gaps = errors.log_likelihoods(errors.misfit(residuals)) - special.logsumexp(logs, axis=0)
    assert np.ptp(gaps) < 1e-3
    if stated:
        draws = errors.draws(
            errors.misfit(np.tile(residuals[4] * 2, (4000, 1))), np.random.default_rng(0)
        )
        gain = 4 * kernel @ np.linalg.inv(np.eye(27) + 4 * kernel)
        found = draws.at(errors.places, 4000)
        assert found.mean(axis=0) == pytest.approx(-gain @ residuals[4] * 2, abs=0.05)
        assert found.var(axis=0) == pytest.approx(gain.diagonal(), rel=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_particles_give_narrow_modes_their_weights(seed):
    """The modes differ in shape, and the likelihood says nothing of half the inputs."""

    def logs(x):
        first = stats.norm.logpdf(x[:, :3], [1, 0, 0], [0.01, 0.1, 0.003]).sum(axis=1)
        second = stats.norm.logpdf(x[:, :3], [0, -1, 0], [0.05, 0.002, 0.02]).sum(axis=1)
        return np.logaddexp(first, second)

    particles = Particles(Space([NORMAL] * 6).distribution, logs, 2000, np.random.default_rng(seed))
    particles.temper(np.multiply, 0, 1, 10)
    particles.move(partial(np.multiply, 1), 60, enough=0.2)
    assert np.mean(particles.points[:, 0] > 0.5) == pytest.approx(0.5, abs=0.05)
    assert particles.points[:, 3:].std(axis=0) == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize("power", [0, -1])
def test_powers_change_only_positive_inputs_and_state_their_stretch(power):
    domain = Space([(1, 9), (-1, 1), Input("integer", lower=1, upper=5), (10, 11)])
    powered, points = (
        Powered(domain, power),
        np.array([[1, 0, 2, 10], [3, 1, 4, 11], [9, 0, 1, 10.0]]),
    )
    unit = powered.to_unit(points)
    assert unit[:, 0] == pytest.approx([-1, 0.5 if power else 0, 1])
    assert unit[:, 1:] == pytest.approx(domain.to_unit(points)[:, 1:])
    moved = powered.to_unit(points + np.array([1e-6, 0, 0, 0]))
    assert 1e-6 / (moved - unit)[:, 0] == pytest.approx(powered.stretch(points)[:, 0], rel=1e-4)


def test_a_posterior_is_the_linear_gaussian_one_and_silent_inputs_keep_their_prior():
    design, data, std = (
        np.array([[1, 1, 0], [1, -0.5, 0], [2, 0, 0]]),
        np.array([0.7, 0.2, np.nan]),
        0.05,
    )
    goal = {"kind": "calibration", "data": {"y": {"values": [0.7, 0.2, None], "std": std}}}
    goal["discrepancy"] = False
    learner, runs = learn(
        lambda x: x @ design.T,
        Space([NORMAL] * 3),
        80,
        outputs=[Curve(name="y", size=3)],
        goal=goal,
        seed=0,
    )
    covariance = np.linalg.inv(np.eye(3) + design[:2].T @ design[:2] / std**2)
    answer, widths = learner.answer, np.sqrt(covariance.diagonal())
    assert np.abs(
        answer.mean - covariance @ design[:2].T @ data[:2] / std**2
    ) / widths == pytest.approx(0, abs=0.15)
    assert answer.std == pytest.approx(widths, rel=0.1) and len(answer.samples) >= 1000
    assert stats.kstest(np.array(answer.samples)[:, 2], "norm").statistic < 0.05
    assert answer.converged and runs < 60 and "data_conflict" not in codes(learner)
    assert "The fit to the measurements of y" in learner.model.report()


@pytest.mark.parametrize("discrepancy", [False, True])
def test_data_that_nothing_explains_are_named(discrepancy):
    data = {
        "a": {"values": 0.2, "std": 0.1},
        "T": {"values": [0.3, 0.3, 0.3, 0.3, 2.3], "std": 0.1},
    }
    learner = learn(
        lambda x: x[:, [0, 1, 1, 1, 1, 1]],
        SQUARE,
        22,
        outputs=["a", Curve(name="T", size=5)],
        goal={"kind": "calibration", "data": data, "discrepancy": discrepancy},
        seed=0,
    )[0]
    (message,) = (w.message for w in learner.warnings if w.code == "data_conflict")
    assert (
        "'T'" in message
        and "most at entry 4" in message
        and "no inputs reproduce" in learner.answer.text
    )


def test_unknown_noise_between_the_entries_and_then_other_predictions_for_no_run():
    """The simulator is linear in its parameters, so least squares gives the exact posterior."""
    at = np.linspace(0.1, 1.9, 14)
    made = experiments(true, 0.05, 0, at, at=at)
    goal = {"kind": "calibration", "experiments": made, "discrepancy": False}
    learner, asked = Learner(RIG, 70, outputs=["top", T], goal=goal, seed=0), []
    while not learner.done:
        ids, points = learner.ask()
        asked += list(points["power"])
        learner.tell(ids, np.column_stack([100 * rig(points)[:, -1], rig(points)]))
    design = np.array([(p * t, 1) for p in POWERS for t in at])
    mean, (squares,), *_ = np.linalg.lstsq(
        design, np.hstack([e["data"]["T"]["values"] for e in made])
    )
    covariance = squares / (len(design) - 4) * np.linalg.inv(design.T @ design)
    answer, std = learner.answer, np.sqrt(covariance.diagonal())
    assert answer.converged and (answer.mean[:2] - mean) / std == pytest.approx(0, abs=0.25)
    assert answer.std == pytest.approx([*std, 3 / 12**0.5], rel=0.12)
    assert answer.noise["T"] == pytest.approx((squares / 40) ** 0.5, rel=0.05)
    assert sum(power not in POWERS for power in asked) <= 15 < len(asked) < 60
    assert "power" not in {row["input"] for row in answer.tables(RIG.labels)[0]}

    learner.extend(predict_at=[{"power": 4}])
    assert learner.done and learner.answer.runs == len(asked) and learner.answer.converged
    values, end = learner.answer.predictions[0].values, np.array([8, 1])
    half = 1.96 * np.sqrt(end @ covariance @ end)
    for found, unit in (
        (np.array([values["T"].lower, values["T"].upper])[:, -1], 1),
        ([values["top"].lower, values["top"].upper], 100),
    ):
        assert np.divide(found, unit) == pytest.approx(end @ mean + [-half, half], abs=0.4 * half)
    with pytest.raises(InvalidInput, match=r"predict_at\.0: power = 5 lies outside"):
        learner.extend(predict_at=[{"power": 5}])


def test_a_wrong_simulator_is_found_out_and_its_band_holds(tmp_path):
    def real(power, times):
        return true(power, times) + 0.08 * power * np.sin(np.pi * times / 2) ** 2

    made = experiments(real, 0.03, 1, std=0.03)
    goal = {"kind": "calibration", "experiments": made, "predict_at": [{"power": 2.5}]}
    learner = learn(rig, RIG, 45, outputs=[T], goal=goal, seed=0)[0]
    answer, wanted = learner.answer, real(2.5, TIMES)
    band, found = answer.predictions[0].values["T"], answer.discrepancy["T"]
    assert np.mean((band.lower <= wanted) & (wanted <= band.upper)) > 0.75
    assert np.mean(np.subtract(band.upper, band.lower)) / 2 < 2 * 0.03
    assert found.probability > 0.99 and 0.04 < found.value < 0.16
    assert "the simulator is off" in answer.text and "with power = " in answer.text
    learner.model.save(tmp_path / "T.npz")
    report = load(tmp_path / "T.npz").report()
    for title in (
        "fit to the measurements of T",
        "discrepancy in T",
        "prediction of T",
        "posteriors",
    ):
        assert title in report


def test_scalars_and_fields_under_a_choice_with_relative_errors_and_confounded_inputs():
    space = Space({"a": (1, 3), "b": (1, 3), "finish": ["bare", "painted"]})
    pattern = np.arange(1, 7)

    def f(x):
        level = x["a"] * x["b"] * np.where(np.asarray(x)[:, 2] == "bare", 1, 2)
        return np.outer(level, [1, *pattern])

    made = [
        {
            "conditions": {"finish": finish},
            "data": {
                "y": {"values": level, "std": 0.02, "relative": True},
                "p": {"values": level * pattern, "std": 0.05, "relative": True},
            },
        }
        for finish, level in (("bare", 4), ("painted", 8))
    ]
    goal = {"kind": "calibration", "experiments": made, "predict_at": [{"finish": "painted"}]}
    learner = learn(f, space, 30, outputs=["y", Curve(name="p", shape=[2, 3])], goal=goal, seed=0)[
        0
    ]
    answer = learner.answer
    assert [pair.inputs for pair in answer.confounded] == [("a", "b")]
    band = answer.predictions[0].values["y"]
    assert 7.5 < band.lower < 7.95 and 8.05 < band.upper < 8.5
    assert answer.written_predictions()[1][:3] == ["painted", "y", None]
    assert "cannot tell apart" in learner.model.report()


def test_entries_and_outputs_with_no_readings_are_predicted_apart_from_the_posterior():
    """The curve spans decades, and the other output fails wherever the data point."""
    space, times = Space({"rate": (0.5, 6), "power": (1, 4)}), TIMES[::2]

    def f(x):
        rate, power = np.asarray(x).T
        return np.column_stack(
            [np.where(rate > 1, np.nan, 0), np.exp(np.outer(rate * power, TIMES) / 2)]
        )

    made = experiments(lambda p, t: np.exp(p * t), 0, 0, times, at=times, std=0.02, relative=True)
    goal = {"kind": "calibration", "experiments": made, "discrepancy": False}
    learner = learn(f, space, 30, outputs=["z", T], goal=goal, seed=0)[0]
    before = learner.answer
    learner.extend(predict_at=[{"power": 2.5}])
    (found,) = learner.answer.predictions
    assert learner.answer.mean[0] == pytest.approx(before.mean[0], abs=0.2 * before.std[0])
    assert list(found.values) == ["T"] and "rough_prediction" in codes(learner)
    band = found.values["T"]
    assert np.array([band.lower, band.upper]) / np.exp(2.5 * TIMES) == pytest.approx(1, abs=0.1)


def test_discrete_parameters_are_settled_by_running_those_that_the_data_allow():
    space = Space(
        {name: Input("integer", lower=0, upper=3) for name in ("slope", "level")}
        | {"power": (1, 4)}
    )
    made = experiments(lambda p, t: 1 + 2 * p * t, 0.1, 0, std=0.1)
    goal = {"kind": "calibration", "experiments": made, "discrepancy": False}
    learner, runs = learn(rig, space, 60, outputs=[T], goal=goal, seed=0)
    assert learner.answer.converged and learner.answer.mean[:2] == [2, 1] and runs < 30


def one(conditions, **measurement):
    return {"conditions": conditions, "data": {"y": {"values": 1, "std": 1} | measurement}}


def curve(**measurement):
    return {"data": {"T": {"values": [1, 2], "std": 1} | measurement}}


@pytest.mark.parametrize(
    ("goal", "cause"),
    [
        ({}, "either `data` or `experiments`"),
        ({"experiments": [one({"powr": 2})]}, "'powr' is no input: did you mean 'power'"),
        (
            {"experiments": [one({"power": 2}), one({})]},
            "experiments.1 lacks the condition 'power'",
        ),
        ({"experiments": [one({"power": 2}), one({"power": 40})]}, "1: power = 40 lies outside"),
        ({"experiments": [one({"power": "high"})]}, "'power' is 'high': give a number"),
        ({"experiments": [one({"ribs": 1.5})]}, "ribs = 1.5 lies outside"),
        ({"experiments": [one({"finish": "matt"})]}, "give one of bare, painted"),
        ({"experiments": [one({"a": 0.5})]}, "ties the condition 'a' to 'b'"),
        ({"experiments": [one({"power": 2})], "predict_at": [{}]}, "predict_at.0 lacks"),
        ({"experiments": [one({})], "predict_at": [{"power": 2}]}, "'power' is no condition"),
        ({"experiments": [one({}), one({}, std=None)]}, "in different ways"),
        ({"experiments": [one({}, std=None)] * 3}, "3 of the 4 readings"),
        ({"experiments": [one({}, std=None, values=0.1)] * 6}, "all alike"),
        ({"experiments": [one({}, values=0, relative=True)]}, "a value of 0"),
        ({"experiments": [one({}, at=[0])]}, "has no axis"),
        (curve(at=[1]), "`at` has 1 numbers for 2"),
        (curve(at=[1, 2.1]), "at time 2.1, beyond the simulator's 0 to 2"),
    ],
)
def test_experiments_that_cannot_be_used_are_refused_before_any_run(goal, cause):
    inputs = {"a": (0, 1), "b": (0, 1), "power": (1, 4), "finish": ["bare", "painted"]}
    space = Space(inputs | {"ribs": Input("integer", lower=1, upper=3)}, constraints=["a <= b"])
    with pytest.raises(InvalidInput, match=cause):
        Learner(space, 50, outputs=["y", T], goal={"kind": "calibration"} | goal)


@pytest.mark.parametrize("first", [10, "none"])
def test_a_choice_among_numbers_has_their_moments_and_one_with_text_has_none(first):
    space = Space({"size": Input("choice", levels=[first, 20, 40]), "level": (0, 1)})
    goal = {"kind": "calibration", "data": {"y": {"values": 40.5, "std": 0.2}}}

    def f(points):
        return [(0 if size == "none" else size) + level for size, level in points]

    answer = learn(f, space, 30, goal=goal, seed=0)[0].answer
    (row,) = (row for row in answer.tables(space.labels)[0] if row["input"] == "size")
    if first == 10:
        assert answer.mean[0] == pytest.approx(40, abs=1)
        assert answer.prior_std[0] == pytest.approx(np.std([10, 20, 40]), rel=0.1)
    mixed = answer.model_copy(update={"samples": [[40, 0.5], [first, 0.5]]})
    assert row["mean"].startswith(("40", "39")) and mixed.tables(space.labels)
