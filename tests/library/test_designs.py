"""Optima of expressions, and designs under uncertainty."""

import numpy as np
import pytest
from scipy import special

from benchmarks import designs
from benchmarks.running import learn
from ridgeprobe import Ball, Box, Curve, Input, InvalidInput, Learner, Space, load
from tests.library.test_goals import NORMAL, codes


def least(text, *limits, **fields):
    return {"kind": "optimum", "minimize": text, "subject_to": list(limits), **fields}


def test_a_known_cost_and_a_limit_on_inputs_need_no_outputs_of_their_own():
    box = Box([0.2, 0.2], [3, 3], names=["w", "t"])
    limits = {"output": "max(sag) * 2", "upper": 1}, {"output": "t^2 / w", "upper": 2}

    def f(x):
        return np.outer(1 / (x[:, 0] * x[:, 1] ** 2), [0.2, 1, 0.5])

    outputs, goal = [Curve(name="sag", size=3)], least("w * t", *limits)
    learner = learn(f, box, 36, outputs=outputs, goal=goal, parallelism=2, seed=0)[0]
    answer = learner.answer
    w, t = answer.point
    assert answer.design == {"w": w, "t": t} and answer.estimates["w * t"].value == w * t
    assert w * t**2 >= 2 and t**2 / w <= 2 and w * t == pytest.approx(2**0.5, rel=0.01)
    assert answer.active == ["max(sag) * 2", "t^2 / w"]
    assert "Active limit on t^2 / w" in learner.model.report()


def test_the_short_column_is_cheapest_and_truly_within_its_risk():
    case = designs.short_column()
    learner = learn(case.f, case.space, case.budget, goal=case.goal, seed=0)[0]
    answer = load(learner.model.to_bytes()).answer
    cost, risk = case.truths(answer.design).values()
    assert answer.feasible and cost < 1.015 * case.best and risk < 1.1 * 0.00621
    assert (answer.id, list(answer.design)) == (None, ["b", "h"])
    assert answer.active == ["probability(y < 0)"] and "at its limit" in learner.model.report()


@pytest.mark.thorough
def test_a_robust_design_among_choices_with_noise():
    space = Space({"a": (0, 2), "grade": ["soft", "hard"], "load": NORMAL})
    rng = np.random.default_rng(0)

    def f(x):
        a, hard, load = space.coding.encode(x).T
        return rng.normal((a - 1.5) ** 2 + hard / 2 + (1 + a - 0.9 * hard) * load, 0.05)

    goal = least("mean(y) + 2 * std(y)", over=["a", "grade"])
    answer = learn(f, space, 50, goal=goal, parallelism=4, seed=0)[0].answer
    assert answer.design["grade"] == answer.point[1] == "hard"
    assert answer.design["a"] == pytest.approx(0.5, abs=0.15)
    assert answer.estimates[goal["minimize"]].value == pytest.approx(2.7, abs=0.1)


@pytest.mark.thorough
def test_with_every_input_chosen_a_statistic_is_over_the_noise():
    rng = np.random.default_rng(0)
    goal = least("x0", {"output": "probability(y < 0)", "upper": 0.1})
    answer = learn(
        lambda x: rng.normal(x[:, 0] - 1, 0.5), Box([0], [4]), 50, goal=goal, parallelism=6, seed=0
    )[0].answer
    assert 0.01 < special.ndtr((1 - answer.design["x0"]) / 0.5) < 0.2


def test_a_risk_that_no_design_can_meet_is_said_to_be_so():
    goal = least("x0", {"output": "probability(y < 0)", "upper": 1e-4}, over=["x0"])
    learner = learn(lambda x: x.sum(axis=1), Space([(0, 2), NORMAL]), 16, goal=goal, seed=0)[0]
    assert not learner.answer.feasible and "infeasible" in codes(learner)
    assert learner.answer.design["x0"] == pytest.approx(2)


def of_table(f, dim, goal):
    points = np.random.default_rng(0).random((60, dim))
    runs = {"points": points, "values": f(*points.T)}
    return Learner(Box([0] * dim, [1] * dim), 0, goal=goal, observations=runs, seed=0).answer


def test_a_crash_is_no_success():
    goal = least("-x0", {"output": "probability(y < 1)", "lower": 0.6}, over=["x0"])
    answer = of_table(lambda a, b: np.where(b > 0.8, np.nan, a + b), 2, goal)
    assert answer.feasible and 0.33 < answer.design["x0"] <= 0.41


def test_a_limit_is_broken_where_it_is_undefined():
    goal = least("x0", {"output": "log(mean(y))", "lower": -1}, over=["x0"])
    answer = of_table(lambda a, b: a + b - 0.7, 2, goal)
    assert answer.feasible and answer.design["x0"] == pytest.approx(0.2 + np.exp(-1), abs=0.01)
    assert not of_table(lambda a, b: a + b - 3, 2, goal).feasible


def test_a_limit_of_0_on_inputs_alone_is_met_and_active():
    goal = least("mean(y)", {"output": "x0^2 - x1", "upper": 0}, over=["x0", "x1"])
    answer = of_table(lambda a, b, c: b - a + c, 3, goal)
    assert answer.feasible and answer.active == ["x0^2 - x1"]
    assert answer.design == pytest.approx({"x0": 0.5, "x1": 0.25}, abs=0.02)


LOADS = {"w": (1, 2), "load": Input("normal", mean=5, std=1)}


@pytest.mark.parametrize(
    ("domain", "goal", "cause"),
    [
        (Space(LOADS), least("w * load + mean(y)", over=["w"]), "load differs from run to run"),
        (
            Space(LOADS),
            least("w", {"output": "y", "upper": 1}, over=["w"]),
            "subject_to.*y differs",
        ),
        (Space(LOADS), least("w", over=["w"]), "names no output"),
        (Space(LOADS), least("mean(y)", over=[]), "name an input"),
        (Space(LOADS, None, ["w + load <= 7"]), least("mean(y)", over=["w"]), "ties it to 'load'"),
        (Ball(2), least("mean(y)", over=["x0"]), "a box or a space"),
    ],
)
def test_a_design_that_is_ill_stated_is_refused_before_any_run(domain, goal, cause):
    with pytest.raises(InvalidInput, match=cause):
        Learner(domain, 50, goal=goal)


def test_random_inputs_that_cannot_be_sampled_are_refused_before_any_run():
    space = Space([(0, 1)] * 13, constraints=" + ".join(f"x{n}" for n in range(12)) + " = 1")
    with pytest.raises(InvalidInput, match="too little to sample"):
        Learner(space, 50, goal=least("probability(y > 1)", over=["x12"]))


def test_a_limit_that_is_undefined_is_broken_and_the_design_says_so():
    space, limit = Space({"w": (0, 1), "load": NORMAL}), {"output": "mean(log(0 - y))", "upper": 1}
    goal = least("mean(y)", limit, over=["w"])
    answer = learn(lambda x: 50 + x.sum(axis=1), space, 30, goal=goal, seed=0)[0].answer
    assert not answer.feasible and "undefined" in answer.text


def test_no_first_point_is_another_drawn_in():
    learner = Learner(Box([-1] * 4, [1] * 4), 100, goal=least("y"), noise=0, seed=0)
    rays = np.empty((0, 4))
    for _ in range(2):
        ids, points = learner.ask()
        learner.tell(ids, np.sum(points**2, axis=1) + np.sin(3 * points[:, 0]))
        rays = np.vstack([rays, points[points.any(axis=1)]])
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    assert np.triu(rays @ rays.T, 1).max() < 1 - 1e-9
