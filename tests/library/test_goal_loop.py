"""What every goal gets from the preparation that it shares with the published fits."""

import itertools
import re

import numpy as np
import pytest
from scipy import special

from benchmarks.running import learn
from ridgeprobe import Box, Curve, Input, Learner, Space
from tests.library.test_goals import codes

CUBE, NORMAL = Box([0] * 3, [1] * 3), Input("normal", mean=0, std=1)
LEAST = {"kind": "optimum", "minimize": "y"}


def bowl(x):
    return np.sum((x - 0.3) ** 2, axis=1)


def spoilt(f, turn, value):
    """Return ``f``, but for one run that gives a wrong ``value``."""
    turns = itertools.count(1)
    return lambda x: np.array([value + 0 * y if next(turns) == turn else y for y in f(x)])


@pytest.mark.parametrize(("turn", "value"), [(3, -40), (15, -40), (15, -0.1), (22, -3)])
def test_one_wrong_value_is_asked_again_and_is_no_optimum(turn, value):
    learner = learn(spoilt(bowl, turn, value), CUBE, 50, goal=LEAST, seed=0)[0]
    answer = learner.answer
    assert 0 <= answer.values["y"] == bowl(np.array([answer.point]))[0] < 0.01
    (message,) = (w.message for w in learner.warnings if w.code == "wild_values")
    assert re.search(rf"\b{turn - 1}\b", message)


def test_one_wrong_value_does_not_move_a_probability():
    goal, f = {"kind": "probability", "above": 3}, spoilt(lambda x: x.sum(1) / 2**0.5, 9, 60)
    answer = learn(f, Space([NORMAL] * 2), 60, goal=goal, seed=0)[0].answer
    assert answer.converged and answer.probability == pytest.approx(special.ndtr(-3), rel=0.08)


def test_wild_values_that_hide_each_other_at_first_are_found_later():
    def f(x):
        return 3 - x.sum(axis=1) / 2

    for turn, value in ((5, 26), (8, -60), (13, 76)):
        f = spoilt(f, turn, value)
    goal = {"kind": "probability", "below": 0}
    answer = learn(f, Space([NORMAL] * 4), 100, goal=goal, seed=0)[0].answer
    assert answer.probability == pytest.approx(special.ndtr(-3), rel=0.1)


def test_one_wrong_curve_does_not_move_a_posterior():
    goal = {"kind": "calibration", "data": {"y": {"values": [0.3, 0.6, 0.9], "std": 0.02}}}
    goal["discrepancy"] = False
    f, outputs = spoilt(lambda x: x[:, [0]] * [1, 2, 3], 9, 60), [Curve(name="y", size=3)]
    answer = learn(f, Box([0], [1]), 60, goal=goal, outputs=outputs, seed=0)[0].answer
    assert answer.converged and answer.mean == pytest.approx([0.3], abs=0.001)
    assert answer.std == pytest.approx([0.02 / 14**0.5], rel=0.1)


def test_a_best_run_that_cannot_be_repeated_is_kept_and_doubted():
    points = np.random.default_rng(0).random((30, 3))
    runs = {"points": points, "values": spoilt(bowl, 7, -40)(points)}
    learner = Learner(CUBE, 0, goal=LEAST, observations=runs, seed=0)
    assert (learner.answer.id, learner.answer.converged) == (6, False)
    assert "unconfirmed_runs" in codes(learner)
    learner.extend(3)
    while not learner.done:
        ids, asked = learner.ask()
        learner.tell(ids, bowl(asked))
    assert learner.answer.values["y"] >= 0 and "unconfirmed_runs" not in codes(learner)


def test_an_optimum_goes_by_the_mean_of_replicates():
    points = np.repeat(np.linspace(0, 1, 6), 12)[:, None]
    values = (points[:, 0] - 0.4) ** 2 + np.tile([-0.05, 0.05], 36)
    values[48:50] += [-0.3, 0.3]
    runs = {"points": points, "values": values}
    answer = Learner(Box([0], [1]), 0, goal=LEAST, observations=runs, seed=0).answer
    assert points[values.argmin()] == 0.8 and answer.point == pytest.approx([0.4])


def wavy(x):
    return np.sin(5 * x[:, 0]) * np.cos(4 * x[:, 1]) + np.sin(6 * x[:, 0] * x[:, 1])


@pytest.fixture(scope="module")
def base():
    return learn(wavy, Box([0, 0], [2, 1]), 140, seed=0)[0].model


def test_a_probability_builds_on_a_base(base):
    def f(x):
        return 2 * wavy(x) + x[:, 0] / 5

    draws = base.domain.from_unit(base.domain.draw(np.random.default_rng(0), 400_000))
    goal, true = {"kind": "probability", "above": 2.8}, np.mean(f(draws) > 2.8)
    alone, helped = (
        learn(f, base.domain, 30, goal=goal, base=given, seed=0)[0].answer for given in (None, base)
    )
    assert helped.probability == pytest.approx(true, rel=0.1)
    assert np.ptp(helped.interval) < np.ptp(alone.interval) / 2


def test_an_optimum_builds_on_a_base(base):
    def f(x):
        return 2 * wavy(x) + x[:, 0] / 5

    least = f(base.domain.from_unit(base.domain.draw(np.random.default_rng(0), 400_000))).min()
    found = [learn(f, base.domain, 18, goal=LEAST, base=base, seed=n)[0].answer for n in range(3)]
    assert np.median([answer.values["y"] for answer in found]) < least + 0.01


def test_a_calibration_builds_on_a_base(base):
    goal = {"kind": "calibration", "data": {"y": {"values": 3.2, "std": 0.1}}}
    goal["discrepancy"] = False
    misses = []
    for given in (None, base):
        answer = learn(lambda x: 2 * wavy(x), base.domain, 20, goal=goal, base=given, seed=0)[
            0
        ].answer
        misses.append(np.median(np.abs(2 * wavy(np.array(answer.samples)) - 3.2)))
    assert misses[1] < 0.15 and misses[1] < misses[0] / 2


def test_priors_over_decades_give_the_exact_width_in_few_runs():
    times, true = np.linspace(0, 10, 11), np.array([1e4, 1.1])

    def f(x):
        return x[:, :1] * np.exp(-x[:, 1:] * times)

    data = f(true[None])[0]
    space = Space([Input("loguniform", lower=a, upper=b) for a, b in ((1e2, 1e6), (0.01, 10))])
    goal = {"kind": "calibration", "data": {"y": {"values": data, "std": 0.1 * data}}}
    goal["discrepancy"] = False
    learner, runs = learn(f, space, 80, goal=goal, outputs=[Curve(name="y", size=11)], seed=0)
    # In logarithms it is a straight line through points that are each good to 0.1.
    design = np.column_stack([np.ones(11), times]) / 0.1
    exact = np.sqrt(np.linalg.inv(design.T @ design).diagonal()) * [true[0], 1]
    assert learner.answer.converged and runs < 65
    assert learner.answer.std == pytest.approx(exact, rel=0.15)
