import numpy as np
import pytest
from scipy import special

from benchmarks.running import learn, nrmse
from ridgeprobe import Ball, Box, Curve, Input, InvalidInput, JobFailed, Learner, Space, load
from ridgeprobe.acquisition.improvement import ExpectedGain, LatentBound, LogImprovement
from ridgeprobe.fitting.config import FULL
from ridgeprobe.fitting.fitters.gp.likelihood import MarginalLikelihood
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.posterior import Features
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.posterior.transform import OutputTransform
from ridgeprobe.problem.runs import CHECK, PAD
from ridgeprobe.uq.rare import sample_region

RNG, NORMAL = np.random.default_rng(0), Input("normal", mean=0, std=1)
SQUARE = Box([-1, -1], [1, 1])


def codes(learner):
    return {warning.code for warning in learner.warnings}


def test_two_failing_regions_are_found_and_a_settled_job_ends_early():
    goal = {"kind": "probability", "above": 3.5**2}
    learner, runs = learn(
        lambda x: (x[:, 0] + x[:, 1]) ** 2 / 2, Space([NORMAL] * 3), 150, goal=goal, seed=0
    )
    answer, true = learner.answer, 2 * special.ndtr(-3.5)
    lower, upper = answer.interval
    # One interval in twenty may miss, but none by as much again.
    assert abs(answer.probability - true) < upper - lower and upper < 1.2 * lower
    assert answer.converged and runs < 150
    points = np.array(sorted(answer.design_points))
    assert points == pytest.approx(np.outer([-1, 1], [2.475, 2.475, 0]), abs=0.08)
    assert answer.importance == pytest.approx([0.5, 0.5, 0], abs=0.03)
    model = load(learner.model.to_bytes())
    drawn = learner._runs().ids(CHECK, PAD)
    assert model.answer == answer and model.error.runs == len(drawn) < runs / 2
    page = model.report()
    assert page.index(answer.text) < page.index("The limit state") < page.index('id="verdict"')


def test_a_simulator_too_rough_to_settle_says_so():
    def f(x):
        return x[:, 0] + np.sin(40 * x[:, 1] + 37 * x[:, 0])

    true, held = np.mean(special.ndtr(-3 - np.sin(np.linspace(0, 2 * np.pi, 200)))), 0
    for seed in range(6):
        goal = {"kind": "probability", "below": -3}
        learner, _ = learn(f, Space([NORMAL] * 2), 34, goal=goal, seed=seed)
        assert not learner.answer.converged and "not_settled" in codes(learner)
        lower, upper = learner.answer.interval
        held += lower < true < upper
    # With so few runs, about five intervals in six hold.
    assert held >= 3


def test_a_threshold_that_cannot_be_reached():
    goal = {"kind": "probability", "above": 5}
    answer = learn(lambda x: x.sum(axis=1), SQUARE, 20, goal=goal, seed=0)[0].answer
    assert (answer.probability, answer.design_points) == (0, []) and "under 1e-12" in answer.text


@pytest.mark.parametrize(
    ("domain", "margin", "true"),
    [
        (Space([NORMAL] * 20), lambda x: x.sum(axis=1) / 20**0.5 - 5.6, special.ndtr(-5.6)),
        (
            Space([NORMAL] * 2, {("x0", "x1"): 0.5}),
            lambda x: x.sum(1) - 6,
            special.ndtr(-6 / 3**0.5),
        ),
        (Space([(0, 1)] * 3, None, ["x0 + x1 + x2 = 1"]), lambda x: x[:, 0] - 0.97, 0.03**2),
        (
            Space([Input("exponential", mean=1)] * 2, None, ["x0 - x1 = 0"]),
            lambda x: x[:, 0] - 3,
            np.exp(-6),
        ),
        (
            # Given their sum, the third has variance 1 − 0.5² / 2.
            Space([NORMAL] * 3, {("x0", "x2"): 0.5}, ["x0 + x1 = 0"]),
            lambda x: x[:, 2] - 3.5,
            special.ndtr(-3.5 / (1 - 0.5**2 / 2) ** 0.5),
        ),
        (Space([(0, 1), range(4)], None, ["x0 + x1 <= 2.5"]), lambda x: x.sum(1) - 2.4, 0.04),
        (Box([0] * 3, [1] * 3), lambda x: x.sum(axis=1) - 2.99, 0.01**3 / 6),
        (Ball(3), lambda x: x[:, 0] - 0.95, 0.05**2 * 2.95 / 4),
        (
            Box([1, 5], [100, 5], scales=["log", "linear"]),
            lambda x: x[:, 0] - 99,
            np.log10(100 / 99) / 2,
        ),
    ],
)
def test_rare_regions_are_measured_in_every_domain(domain, margin, true):
    space = domain.distribution
    space.check_weights()
    region = sample_region(space, margin, 2000, 100_000, np.random.default_rng(0))
    assert region.weights.sum() == pytest.approx(true, rel=0.08)
    assert not domain.outside(space.from_normal(region.scores[:500])[0]).any()


def test_an_optimum_is_a_run_within_its_limits_with_choices_and_failures():
    space = Space(
        {"a": (0, 1), "b": (0, 1), "c": (0, 1), "n": range(1, 8), "m": ["p", "q", "r"]},
        None,
        ["a + b + c = 1"],
    )
    made = {}

    def f(points):
        a, b, c, n, m = space.coding.encode(points).T
        values = np.column_stack([(a - 0.6) ** 2 + c + (n - 3) ** 2 / 20 + (m != 1) / 2, b])
        values[c > 0.7] = np.nan
        made.update(zip(map(tuple, points.tolist()), values.tolist(), strict=True))
        return values

    goal = {"kind": "optimum", "minimize": "cost", "subject_to": [{"output": "b", "lower": 0.5}]}
    learner = learn(f, space, 48, outputs=["cost", "b"], goal=goal, parallelism=4, seed=0)[0]
    answer = learner.answer
    assert made[tuple(answer.point)] == list(answer.values.values()) and answer.point[3:] == [
        3,
        "q",
    ]
    assert answer.values["b"] >= 0.5 and answer.values["cost"] < 0.0115 and answer.active == ["b"]
    assert "Active limit on b" in learner.models["cost"].report()


def test_limits_that_nothing_meets_give_the_nearest_run():
    goal = {"kind": "optimum", "maximize": "y", "subject_to": [{"output": "z", "upper": -2}]}
    learner = learn(lambda x: x, SQUARE, 16, outputs=["y", "z"], goal=goal, seed=0)[0]
    assert not learner.answer.feasible and learner.answer.values["z"] == -1
    assert "infeasible" in codes(learner)


def test_with_noise_the_answer_is_not_the_luckiest_run():
    points = np.linspace(-1, 1, 41)[:, None]
    values = points[:, 0] ** 2 + 0.05 * np.cos(2.3 * np.arange(41) ** 2)
    values[27] = -0.06
    options = {
        "goal": {"kind": "optimum", "minimize": "y"},
        "observations": {"points": points, "values": values},
        "seed": 0,
    }
    lucky, sound = (
        Learner(Box([-1], [1]), 0, noise=noise, **options).answer for noise in (None, 0.05)
    )
    assert lucky.id == 27 and abs(sound.point[0]) < 0.11 and sound.values["y"] == values[sound.id]


def test_runs_placed_for_a_goal_do_not_flatter_the_stated_error():
    def f(x):
        return np.sum(x**2, axis=1) + np.sin(7 * x[:, 0]) * x[:, 1] ** 2 * 2

    model = learn(f, SQUARE, 44, goal={"kind": "optimum", "minimize": "y"}, parallelism=4, seed=0)[
        0
    ].model
    tests = RNG.uniform(-1, 1, (500, 2))
    assert model.error.runs <= 14 and model.error.nrmse > 0.5 * nrmse(
        model.predict(tests), f(tests)
    )


def test_a_finished_job_takes_another_question():
    learner = learn(lambda x: x[:, 0], SQUARE, 16, seed=0)[0]
    with pytest.raises(JobFailed, match="no goal"):
        _ = learner.answer
    learner.extend(goal={"kind": "probability", "above": 0.9})
    assert learner.answer.probability == pytest.approx(0.05, rel=0.03)
    learner.extend(goal={"kind": "optimum", "maximize": "y"})
    assert learner.answer.values["y"] == learner.answer.point[0] > 0.8
    with pytest.raises(InvalidInput, match="'z' is no output"):
        learner.extend(goal={"kind": "optimum", "maximize": "z"})


@pytest.mark.parametrize(
    ("goal", "cause"),
    [
        ({"kind": "probability", "above": 1}, "name its `output`"),
        ({"kind": "probability", "output": "y", "above": 1, "below": 2}, "either"),
        ({"kind": "probability", "output": "T", "above": 1}, "is a curve"),
        ({"kind": "optimum", "minimize": "drag"}, "'drag' is no output"),
        (
            {
                "kind": "optimum",
                "minimize": "y",
                "subject_to": [{"output": "y", "lower": 2}, {"output": "y", "upper": 1}],
            },
            "no room",
        ),
        (
            {"kind": "calibration", "data": {"T": {"values": [1, 2], "std": 1}}},
            "have 2 values, and it has 3",
        ),
        (
            {"kind": "calibration", "data": {"T": {"values": [1, 2, 3], "std": [1, 2]}}},
            "2 numbers for 3",
        ),
        ({"kind": "calibration", "data": {"y": {"values": 1, "std": 0}}}, "std"),
    ],
)
def test_a_goal_that_cannot_be_met_is_refused_before_any_run(goal, cause):
    with pytest.raises(InvalidInput, match=cause):
        Learner(SQUARE, 50, outputs=["y", Curve(name="T", size=3)], goal=goal)


def test_constraints_that_cannot_be_sampled_are_refused():
    blend = Space([(0, 1)] * 12, None, [" + ".join(f"x{n}" for n in range(12)) + " = 1"])
    with pytest.raises(InvalidInput, match="too little to sample"):
        Learner(blend, 50, goal={"kind": "probability", "above": 1})


@pytest.mark.parametrize("gp", [FULL.gp, FULL.matern], ids=["smooth", "rough"])
def test_the_improvements_gradient_matches_differences(gp):
    points = RNG.uniform(-1, 1, (15, 3))
    likelihood = MarginalLikelihood(
        Observations.of(points, np.sin(3 * points).sum(1)).standardised()[0], gp
    )
    raw = likelihood.prior.start(relevance=1, noise=1)
    process = likelihood.solve(raw + RNG.normal(0, 0.3, len(raw)))[0]
    box, same = Box([-1] * 3, [1] * 3), OutputTransform(False, 0, 1)
    plain = GaussianPosterior(box, process, Features(points[:0], np.arange(3)), same)
    on_base = GaussianPosterior(
        box, process, Features(np.eye(4)[:0], np.arange(1, 4)), same, process
    )
    f = LogImprovement(ExpectedGain.past(plain, 1, -1), [LatentBound(on_base.widened(2), -3, 1)])
    f = f.with_pending(np.zeros(3))
    at = RNG.uniform(-0.9, 0.9, (4, 3))
    changes = np.transpose([f(at + h)[0] - f(at - h)[0] for h in 1e-5 * np.eye(3)])
    assert f(at)[1] == pytest.approx(changes / 2e-5, rel=1e-3, abs=1e-5)


def test_a_probability_among_choices_is_found_across_their_ties():
    space = Space([Input("choice", levels=["a", "b"], weights=[0.95, 0.05])] * 3).distribution
    region = sample_region(space, lambda x: x.sum(1) - 2.5, 2000, 50_000, np.random.default_rng(0))
    assert region.weights.sum() == pytest.approx(0.05**3, rel=0.1)


def test_a_far_off_value_past_the_threshold_counts_and_old_runs_do_not_spare_the_tails():
    def f(x):
        return np.where(x[:, 0] > 1.2, 1e4, x[:, 0] + x[:, 1] / 10)

    points = np.random.default_rng(0).normal(size=(60, 2))
    goal, runs = {"kind": "probability", "above": 6}, {"points": points, "values": f(points)}
    learner = learn(f, Space([NORMAL] * 2), 24, goal=goal, observations=runs, seed=0)[0]
    assert learner.answer.probability == pytest.approx(special.ndtr(-1.2), rel=0.3)
    assert "failures_near_limit" in codes(learner) and "spread/wide" in learner._runs().by_label


def test_a_goal_whose_output_always_fails_stops_early():
    goal, outputs = {"kind": "optimum", "minimize": "b"}, ["a", "b"]
    with pytest.raises(JobFailed, match=r"All [23]\d runs failed in the goal's outputs"):
        learn(lambda x: x * [1, np.nan], SQUARE, 200, goal=goal, outputs=outputs, seed=0)


def test_a_value_on_the_threshold_is_safe():
    goal = {"kind": "probability", "above": 0}
    answer = learn(lambda x: np.maximum(x.sum(1) - 1, 0), SQUARE, 30, goal=goal, seed=0)[0].answer
    assert answer.interval[0] < 0.125 < answer.interval[1]
    assert answer.probability == pytest.approx(0.125, rel=0.3)
    space = Space({"n": range(3), "m": range(2)})
    answer = learn(lambda x: x.sum(1) - 2, space, 9, goal=goal, seed=0)[0].answer
    assert answer.converged and answer.probability == pytest.approx(1 / 6, rel=0.03)


def test_an_observation_neither_unsettles_an_optimum_nor_shifts_its_forecasts():
    goal = {"kind": "optimum", "minimize": "y"}
    learner = learn(lambda x: np.sum(x**2, axis=1), SQUARE, 80, goal=goal, seed=0, parallelism=4)[0]
    learner.observe([[0.5, 0.5]], [0.5])
    assert learner.done and learner.answer.converged
    learner.extend(90)
    ids, runs = learner.ask()[0], learner._runs()
    assert runs.asked_at(np.arange(runs.asked)[-len(ids) :]).tolist() == ids.tolist()


def test_an_optimum_chooses_no_random_input_unless_it_is_told_to():
    space = Space({"area": (1, 2), "load": Input("normal", mean=500, std=100), "g": 9.81})
    least = {"kind": "optimum", "minimize": "y"}
    for over, cause in (
        (None, "'load'.*`over`"),
        (["area"], "y differs from run to run"),
        (["x"], "'x'"),
    ):
        with pytest.raises(InvalidInput, match=cause):
            Learner(space, 9, goal=least | {"over": over})
    with pytest.raises(InvalidInput, match="`over`"):
        Learner(space, 9).extend(goal=least)
    assert len(Learner(space, 9, goal=least | {"over": ["load", "area"]}).ask()[0])
