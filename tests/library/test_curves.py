from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.running import learn, nrmse
from ridgeprobe import Box, Curve, Input, InvalidInput, Learner, Space, load
from ridgeprobe.base.layout import Layout
from ridgeprobe.fitting.config import FULL
from ridgeprobe.fitting.fitters.gp.shared_likelihood import Components, SharedLikelihood
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.posterior import Features
from tests.support import jobs

RNG = np.random.default_rng(0)
CUBE, TESTS = Box(jobs.BOX["lower"], jobs.BOX["upper"]), RNG.uniform(-1, 1, (300, jobs.DIM))
MIXED = Layout.of(["peak", {"name": "T", "size": 3}, {"name": "p", "shape": [2, 3]}])


def fitted(domain, points, values, outputs, **options):
    runs = {"points": points, "values": values}
    return Learner(domain, 0, outputs=outputs, seed=0, observations=runs, **options)


@pytest.fixture(scope="module")
def wave():
    return learn(jobs.wave, CUBE, 110, outputs=[jobs.WAVE], seed=0)[0].model


def test_a_curve_has_one_model_with_an_honest_band(wave):
    true, predicted = jobs.wave(TESTS), wave.predict(TESTS)
    assert (wave.rank, wave.size, wave.summary.strategy) == (2, 30, "anchor")
    assert np.linalg.norm(wave.directions @ jobs.PLANE.T) ** 2 == pytest.approx(2, abs=1e-6)
    assert nrmse(predicted, true) < 0.005 and wave.error.nrmse < 0.005
    assert np.mean(np.abs(predicted - true) <= 1.96 * wave.std(TESTS) + 1e-9) > 0.88
    assert wave.predict(TESTS[0]).shape == (30,) and wave.predict(TESTS[:0]).shape == (0, 30)
    assert np.array_equal(load(wave.to_bytes()).predict(TESTS), predicted)


def test_its_jacobian_matches_differences(wave):
    steps = 1e-3 * np.eye(jobs.DIM)
    changes = (jobs.wave(TESTS[0] + steps) - jobs.wave(TESTS[0] - steps)).T / 2e-3
    assert wave.gradient(TESTS[0]) == pytest.approx(changes, abs=0.01)


def test_its_statistics_are_by_entry(wave):
    true = jobs.wave(RNG.uniform(-1, 1, (20_000, jobs.DIM)))
    found = wave.distribution(8192)
    assert found.mean == pytest.approx(true.mean(axis=0), abs=0.02)
    assert found.quantiles["0.95"] == pytest.approx(np.quantile(true, 0.95, axis=0), abs=0.04)
    assert wave.distribution(8192, entry=20).std == pytest.approx(found.std[20], rel=0.05)
    assert (top := wave.extremes(entry=5).maximum).value == pytest.approx(
        wave.predict(top.point)[5]
    )
    assert top.value > true[:, 5].max()
    with pytest.raises(InvalidInput, match="entry: name one"):
        wave.extremes()


def test_sobol_indices_say_which_input_matters_where():
    points, along = RNG.uniform(-1, 1, (30, 3)), np.linspace(0, 1, 5)
    values = points[:, :1] * along + 2 * points[:, 1:2] * (1 - along)
    found = fitted(Box([-1] * 3, [1] * 3), points, values, [Curve(name="y", size=5)]).model.sobol()
    shares = np.array([along**2, 4 * (1 - along) ** 2, 0 * along])
    assert found.along.total == pytest.approx(shares / shares.sum(axis=0), abs=0.05)
    assert found.along.std == pytest.approx(np.sqrt(shares.sum(axis=0) / 3), rel=0.03)
    assert found.first == pytest.approx([0.2, 0.8, 0], abs=0.04)
    assert found.shapley == pytest.approx([0.2, 0.8, 0], abs=0.03)


@pytest.mark.parametrize("scalars", [False, True], ids=["curve", "scalars"])
def test_one_sweep_shows_three_directions(scalars):
    basis = np.linalg.qr(np.random.default_rng(1).normal(size=(60, 3)))[0]
    mixes = np.random.default_rng(2).normal(size=(3, 3, 6))

    def f(x):
        return np.tanh(x @ basis @ mixes / 4).sum(axis=0)

    outputs = list("abcdef") if scalars else [Curve(name="a", size=6)]
    space, tests = Space([Input("normal", mean=0, std=1)] * 60), RNG.normal(size=(200, 60))
    models = learn(f, space, 170, outputs=outputs, seed=0)[0].models.values()
    # One output's own mix may all but lack the third direction.
    assert {m.rank for m in models} in ({3}, {2, 3})
    assert all(m.summary.reason.endswith("1 sweep(s).") for m in models)
    assert nrmse(np.column_stack([m.predict(tests) for m in models]), f(tests)) < 0.02


@pytest.mark.parametrize("kind", ["anchor", "low_rank"])
def test_every_strategy_takes_a_curve_beside_a_scalar(kind):
    def f(x):
        return {"y": jobs.ridge(x), "T": jobs.wave(x)}

    models = learn(
        f, CUBE, 700, outputs=["y", jobs.WAVE], strategy={"kind": kind}, seed=0, tolerance=0.05
    )[0].models
    jobs.assert_learnt(models["y"])
    assert models["T"].rank == 2 and nrmse(models["T"].predict(TESTS), jobs.wave(TESTS)) < 0.05


def test_the_claim_includes_what_the_modes_cut_off():
    """A narrow pulse anywhere needs more modes than there are runs."""
    places = np.linspace(-1, 1, 3000)

    def f(x):
        return np.exp(-(((places - x[:, :1]) / 0.02) ** 2)) + x[:, 1:] / 3

    points, tests = RNG.uniform(-1, 1, (40, 2)), TESTS[:, :2]
    model = fitted(Box([-1] * 2, [1] * 2), points, f(points), [Curve(name="y", size=3000)]).model
    assert 0.7 < model.error.nrmse / nrmse(model.predict(tests), f(tests)) < 1.5
    assert np.mean(np.abs(model.predict(tests) - f(tests)) <= 1.96 * model.std(tests)) > 0.88


def test_an_output_that_does_better_alone_leaves_the_shared_fit():
    points, turns = RNG.uniform(-1, 1, (60, jobs.DIM)), np.linspace(0, 1, 6)

    def f(x):
        return np.column_stack([jobs.wave(x)[:, 5:23:3] + 0 * turns, np.exp(3 * x[:, 7])])

    models = fitted(CUBE, points, f(points), list("abcdefg")).models
    shared = {"shared_process", "projected_process"}
    assert sum(bool(shared & set(model.summary.members)) for model in models.values()) >= 4
    assert nrmse(models["g"].predict(TESTS), f(TESTS)[:, 6]) < 0.01
    assert nrmse(np.column_stack([m.predict(TESTS) for m in models.values()]), f(TESTS)) < 0.03


@pytest.mark.parametrize(("size", "level"), [(1e-15, 0), (1e100, 0), (1, 1e9), (0, 192.53)])
def test_any_scale_and_a_constant_curve(size, level):
    points = TESTS[:25, :2]
    values = level + size * np.sin(points[:, :1] + points[:, 1:] * np.linspace(0, 1, 40))
    model = fitted(Box([-1] * 2, [1] * 2), points, values, [Curve(name="y", size=40)]).model
    assert model.predict(points) == pytest.approx(values, abs=0.01 * size + 1e-12 * level)
    assert model.rank == 2 * bool(size) and model.error.nrmse < 0.05
    assert "Surrogate of" in model.report() if not size else np.isfinite(model.std(points)).all()


def test_failed_and_outlying_curves_are_left_out():
    points = TESTS[:70, :3]
    values = np.sin(points[:, :1] + points[:, 1:2] * np.linspace(0, 1, 20))
    spoilt = values.copy()
    spoilt[3, 7], spoilt[[10, 20, 30]], spoilt[40] = np.nan, -9999, 1e30 * values[40]
    learner = fitted(Box([-1] * 3, [1] * 3), points, spoilt, [Curve(name="y", size=20)])
    assert nrmse(learner.model.predict(points), values) < 0.01
    assert {"failure_value", "suspect_values"} <= {warning.code for warning in learner.warnings}


def test_the_shared_likelihoods_gradient_matches_differences():
    points, config = RNG.normal(0, 0.6, (20, 3)), FULL.shared
    table = np.sin(points @ RNG.normal(size=(3, 5))) * [1, 0.5, 0.1, 0.02, 0.01]
    components, bounded = Components.of(table, 5, 0), Features(points[:0], np.arange(3))
    runs = replace(Observations.of(points, table), counts=np.arange(1, 21), noise=table**2 / 100)
    likelihood = SharedLikelihood(runs, components, bounded, 2, FULL.gp, config)
    raw = likelihood.start() + RNG.normal(0, 0.2, len(likelihood.start()))
    changes = [likelihood(raw + h)[0] - likelihood(raw - h)[0] for h in 1e-5 * np.eye(len(raw))]
    assert likelihood(raw)[1] == pytest.approx(np.divide(changes, 2e-5), abs=1e-4)


@given(st.lists(st.floats(-1e9, 1e9), min_size=10, max_size=10))
def test_a_run_reads_the_same_however_it_is_held(numbers):
    peak, curve, field = numbers[0], numbers[1:4], np.reshape(numbers[4:], (2, 3))
    forms = [
        numbers,
        np.array(numbers),
        (peak, pd.Series(curve), field),
        {"p": field.tolist(), "T": curve, "peak": peak},
    ]
    forms.append(MIXED.nested(np.array(numbers)))
    rows, causes = MIXED.read_runs(forms)
    assert rows.tolist() == [numbers] * 5 and not any(causes)
    frame = pd.DataFrame([numbers], columns=MIXED.columns()).iloc[:, ::-1]
    assert MIXED.read_runs(frame)[0].tolist() == [numbers]


@pytest.mark.parametrize(
    ("curve", "field", "cause"),
    [
        ([1, 2], np.ones(6), "'T' has 2 numbers, and the job wants 3"),
        ([], np.ones(6), "'T' has 0 numbers"),
        ([1, None, 3], np.ones(6), "'T' lacks a number at entry 1"),
        ([1, 2, 3], np.ones((3, 2)), "'p' has the shape (3, 2)"),
    ],
)
def test_a_faulty_curve_fails_alone_and_says_why(curve, field, cause):
    row, found = MIXED.read_run([7, curve, field], "values")
    assert cause in found and MIXED.nested(row)[0] == 7 and MIXED.nested(row).count(None) == 1


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"outputs": [{"name": "y", "size": 10**9}]}, "outputs.0.size"),
        ({"outputs": [{"name": "y", "size": 5, "shape": [2, 3]}]}, "holds 6 entries"),
        ({"outputs": [jobs.WAVE | {"size": 5}]}, "30 values"),
        ({"outputs": [jobs.WAVE], "gradients": True}, "takes none"),
        ({"outputs": [{"name": "y", "size": 100_000}]}, "at most 800 runs"),
    ],
)
def test_what_cannot_work_is_refused_before_any_run(fields, cause):
    with pytest.raises(InvalidInput, match=cause):
        Learner(CUBE, 1000, **fields)


def test_a_small_and_nearly_linear_entry_is_not_lost_among_the_large_ones():
    def f(x):
        times = np.linspace(1e-3, 20, 40)
        return (1 + x[:, :1] / 3) * np.sin((2 + x[:, 1:2] + x[:, 2:3] / 2) * times) + x[
            :, 3:
        ] * times / 9

    points, tests = np.random.default_rng(0).uniform(-1, 1, (2, 40, 4))
    model = fitted(Box([-1] * 4, [1] * 4), points, f(points), [Curve(name="y", size=40)]).model
    design = np.column_stack([np.ones(40), points])
    plane = np.column_stack([np.ones(40), tests]) @ np.linalg.lstsq(design, f(points)[:, 0])[0]
    true, found = f(tests)[:, 0], model.predict(tests)[:, 0]
    assert nrmse(found, true) < 1.5 * nrmse(plane, true)
    assert np.mean(np.abs(found - true) < 1.96 * model.std(tests)[:, 0]) > 0.8
    assert np.array_equal(load(model.to_bytes()).predict(tests), model.predict(tests))


def test_observed_curves_that_are_all_too_short_are_refused():
    given = {"points": np.linspace(0, 1, 6)[:, None], "values": np.ones((6, 9))}
    with pytest.raises(InvalidInput, match="in every run"):
        Learner(Box([0], [1]), 0, outputs=[Curve(name="T", size=10)], observations=given)


def test_noise_that_replicates_show_is_no_part_of_a_curves_band():
    rng = np.random.default_rng(0)
    points = np.repeat(rng.uniform(0, 1, (60, 2)), 2, axis=0)
    values = np.sin(points @ rng.normal(size=(2, 12))) + rng.normal(0, 0.1, (120, 12))
    options = {"outputs": [Curve(name="T", size=12)], "seed": 0}
    given = {"points": points, "values": values}
    model = Learner(Box([0, 0], [1, 1]), 0, observations=given, **options).model
    assert model.noise(points).mean() == pytest.approx(0.1, rel=0.15)
    # A mean of two runs has a deviation of 0.07, and the fit averages many more.
    assert model.std(points).mean() < 0.055
