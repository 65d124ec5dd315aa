"""Trade-offs: dominance, hypervolumes, and fronts of runs and of designs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from benchmarks.running import learn
from ridgeprobe import Box, Input, InvalidInput, Learner, Space
from ridgeprobe.acquisition.hypervolume import Undominated, hypervolume, non_dominated
from ridgeprobe.acquisition.improvement import ExpectedGain
from ridgeprobe.acquisition.quantities import Quantity
from ridgeprobe.posterior.gaussian_process import MomentsWithGradients
from tests.library.test_goals import codes

SQUARE = Box([-1, -1], [1, 1])
BOTH = {"kind": "pareto", "minimize": ["a", "b"]}
# Whole costs tie often, and their hypervolume is a count of cells.
COSTS = arrays(float, st.tuples(st.integers(0, 12), st.integers(1, 4)), elements=st.integers(0, 5))


def distances(x):
    """Their front is √a + √b = 1, along x0 from −½ to ½."""
    return np.column_stack([(x[:, 0] + side) ** 2 + x[:, 1] ** 2 for side in (0.5, -0.5)])


def figures(answer, *texts):
    return np.array([[each.estimates[text].value for text in texts] for each in answer.front])


@given(COSTS)
def test_a_hypervolume_counts_the_cells_that_are_dominated(costs):
    reference = np.full(costs.shape[1], 5.0)
    cells = np.indices([5] * len(reference)).reshape(len(reference), -1).T
    dominated = (costs[:, None] <= cells).all(axis=2).any(axis=0)
    assert hypervolume(costs, reference) == pytest.approx(dominated.sum())
    assert Undominated.by(costs, reference).gain(0 * reference) == np.sum(~dominated)


@given(COSTS)
def test_a_front_is_the_least_set_that_matches_or_beats_every_row(costs):
    front = costs[non_dominated(costs)]
    assert (front[:, None] <= costs).all(axis=2).any(axis=0).all()
    assert (front[:, None] <= front).all(axis=2).sum() == len(front)


class Normal:
    """Its mean is one unit coordinate, and its deviation the next."""

    to_latent = from_latent = Quantity.from_latent

    def __init__(self, axis):
        self.axis = axis

    def resolved_moments(self, unit):
        slopes = np.eye(unit.shape[1])[self.axis : self.axis + 2, None]
        return MomentsWithGradients(*unit.T[self.axis : self.axis + 2], *slopes)


def test_the_expected_gain_is_that_of_draws_and_has_its_gradient():
    rng, signs = np.random.default_rng(0), np.array([1.0, -1, 1])
    boxes = Undominated.by(rng.random((12, 3)), np.full(3, 1.1))
    gain = ExpectedGain([Normal(0), Normal(2), Normal(4)], signs, boxes)
    point = np.array([0.4, 0.2, -0.3, 0.1, 0.5, 0.3])
    (log,), (gradient,) = gain(point[None])
    draws = signs * rng.normal(point[::2], point[1::2], (20_000, 3))
    assert np.exp(log) == pytest.approx(np.mean(list(map(boxes.gain, draws))), rel=0.03)
    assert (gain(point + 1e-6 * np.eye(6))[0] - log) / 1e-6 == pytest.approx(gradient, rel=1e-3)


def test_a_front_is_of_feasible_runs_and_nearly_whole():
    goal = BOTH | {"subject_to": [{"output": "a", "upper": 0.64}]}
    learner = learn(distances, SQUARE, 40, goal=goal, outputs=["a", "b"], parallelism=4, seed=0)[0]
    answer = learner.answer
    points, values = np.array(answer.points()), figures(answer, "a", "b")
    assert np.array_equal(values, distances(points)) and values[:, 0].max() <= 0.64
    assert non_dominated(values).tolist() == list(range(len(values)))
    true = distances(np.linspace([-0.5, 0], [0.3, 0], 500))
    assert hypervolume(values, np.ones(2)) > 0.95 * hypervolume(true, np.ones(2))
    volumes = [step.value for step in answer.history]
    assert (np.diff(volumes) > -1e-12).all() and answer.changing[0] == 0
    assert volumes[-1] == pytest.approx(hypervolume(values, np.array([*answer.reference.values()])))
    assert "The front" in learner.model.report()


def test_a_front_of_skewed_outputs_reaches_both_ends():
    goal, f = {"kind": "pareto", "maximize": ["a", "b"]}, lambda x: np.exp(-8 * distances(x))
    answer = learn(f, SQUARE, 32, goal=goal, outputs=["a", "b"], parallelism=4, seed=0)[0].answer
    assert figures(answer, "a", "b").max(axis=0).min() > 0.9


@pytest.mark.parametrize("scales", [(1e110, 1e110, 1e110), (1, 1, 0)], ids=["huge", "constant"])
def test_a_hypervolume_is_finite_and_positive(scales):
    points = np.linspace([-1, 0], [1, 0.5], 9)
    runs = {"points": points, "values": 3 + np.c_[distances(points), points[:, 0]] * scales}
    goal = BOTH | {"maximize": ["c"]}
    model = Learner(SQUARE, 0, goal=goal, outputs=["a", "b", "c"], observations=runs).models["a"]
    assert 0 < model.answer.history[-1].value < np.inf


@pytest.mark.parametrize(
    "goal", [BOTH, {"kind": "optimum", "minimize": "a"}], ids=["front", "best"]
)
def test_new_results_for_old_runs_unsettle_the_answer(goal):
    learner, made = Learner(Box([-1], [1]), 200, goal=goal, outputs=["a", "b"], seed=0), []
    for best in (0.3, -0.64):
        while not learner.done:
            ids, points = learner.ask()
            learner.tell(ids, (points - best) ** 2 * [1, 2] + 1)
            made += list(ids)
        assert learner.answer.converged
        assert learner.answer.points()[0] == pytest.approx([best], abs=0.005)
        learner.requeue(sorted(set(made)))


def test_a_front_takes_choices_expressions_crashes_and_either_direction():
    space = Space({"x": (0, 1), "alloy": Input("choice", levels=["lead", "steel", "tin"])})

    def f(points):
        x, steel = points[:, 0].astype(float), points[:, 1] == "steel"
        return np.where(x > 0.9, np.nan, np.sqrt(x) * np.where(steel, 2, 1))

    goal = {"kind": "pareto", "minimize": ["3 * x"], "maximize": ["y"]}
    learner = learn(f, space, 30, goal=goal, seed=0)[0]
    answer = learner.answer
    alloys = [each.point[1] for each in answer.front if each.point[0] > 0.05]
    assert alloys.count("steel") >= max(0.8 * len(alloys), 6)
    assert answer.extremes == {"3 * x": 0, "y": len(answer.front) - 1}
    header, *rows = answer.written(["x", "alloy"])
    assert header == ["x", "alloy", "y", "3 * x"] and rows[-1][1] == "steel"
    assert "best y" in learner.model.report()


def test_a_noisy_front_is_of_means_and_not_of_luck():
    rng = np.random.default_rng(0)
    options = {"goal": BOTH, "outputs": ["a", "b"], "parallelism": 4, "seed": 0}
    answer = learn(lambda x: rng.normal(distances(x), 0.1), SQUARE, 60, **options)[0].answer
    true = distances(np.array(answer.points()))
    assert np.sqrt(np.mean((figures(answer, "a", "b") - true) ** 2)) < 0.06
    assert np.median(np.sqrt(true).sum(axis=1)) < 1.1 and "mean a" in answer.text
    assert answer.written(["x0", "x1"])[0][2:] == ["a", "b", "mean(a)", "mean(b)"]


def test_objectives_that_agree_leave_one_run_and_limits_out_of_reach_none():
    runs = {"points": (points := np.linspace([-1, 0], [1, 0.5], 9)), "values": points}
    asked = {"outputs": ["a", "b"], "observations": runs}
    answer = Learner(SQUARE, 0, goal=BOTH, **asked).answer
    assert [each.id for each in answer.front] == [0] and answer.text.startswith("One run is best")
    learner = Learner(SQUARE, 0, goal=BOTH | {"subject_to": [{"output": "a", "lower": 5}]}, **asked)
    assert not learner.answer.front and "infeasible" in codes(learner)
    assert "there is no front" in learner.model.report()


@pytest.mark.thorough
def test_a_front_of_designs_trades_a_mean_against_its_spread():
    space = Space({"w": (0, 1), "load": Input("normal", mean=0, std=1)})
    goal = {"kind": "pareto", "over": ["w"], "minimize": ["mean(y)", "std(y)"]}
    learner = learn(
        lambda x: x[:, 0] ** 2 + (1.2 - x[:, 0]) * x[:, 1], space, 40, goal=goal, seed=0
    )[0]
    answer = learner.answer
    w = np.array([each.design["w"] for each in answer.front])
    assert figures(answer, "mean(y)", "std(y)") == pytest.approx(np.c_[w**2, 1.2 - w], abs=0.01)
    assert len(w) == 10 and w[0] < 0.05 and w[-1] > 0.99 and np.diff(w**2).max() < 0.25
    assert {each.id for each in answer.front} == {None} and "designs" in learner.model.report()


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ({"minimize": ["a"]}, "one is an `optimum`"),
        ({"minimize": ["a"], "maximize": ["a"]}, "'a' is an objective twice"),
        ({"minimize": ["a", "b", "x0"], "maximize": ["x1", "-a"]}, "2 to 4 objectives"),
        ({"minimize": ["a"], "maximize": ["c"]}, "goal.maximize"),
        ({"minimize": ["x0", "x1"]}, "names no output"),
        ({"minimize": ["a", "mean(b)"], "over": ["x0"]}, "a differs from run to run"),
    ],
)
def test_a_bad_trade_off_is_refused(goal, message):
    with pytest.raises(InvalidInput, match=message):
        Learner(SQUARE, 9, outputs=["a", "b"], goal={"kind": "pareto", **goal})
