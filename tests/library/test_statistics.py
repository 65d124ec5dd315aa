"""The goal of statistics: estimates of expressions, each with its interval."""

import numpy as np
import pytest
from scipy import special

from benchmarks.running import learn
from ridgeprobe import Box, Curve, Learner, Space
from tests.library.test_goals import NORMAL

PLANE = Space([NORMAL] * 2)


def estimated(f, domain, budget, of, **options):
    goal = {"kind": "statistics", "of": list(of)}
    return learn(f, domain, budget, goal=goal, seed=0, **options)[0]


def near(estimate, true):
    """One interval in twenty may miss, but none by as much again."""
    return abs(estimate.value - true) <= np.ptp(estimate.interval)


def test_the_statistics_of_a_lognormal_settle_at_their_closed_forms():
    mean = np.exp(0.125)
    std = mean * np.expm1(0.25) ** 0.5
    truths = {
        "mean(y)": mean,
        "std(y)": std,
        "quantile(y, 0.9)": np.exp(0.5 * special.ndtri(0.9)),
        "mean(y) + 2 * std(y)": mean + 2 * std,
        "mean(log(y) * x0)": 0.3,
        "probability(y > 4)": special.ndtr(-2 * np.log(4)),
    }
    learner = estimated(lambda x: np.exp(x @ [0.3, 0.4]), PLANE, 90, truths)
    answer = learner.answer
    assert answer.converged and answer.runs < 90 and list(answer.estimates) == list(truths)
    assert all(near(answer.estimates[text], true) for text, true in truths.items())
    assert np.ptp(answer.estimates["mean(y)"].interval) < 0.02 * std
    assert "quantile(y, 0.9)</td>" in learner.model.report()


@pytest.mark.thorough
def test_they_are_of_one_run_and_of_numbers_from_curves():
    rng = np.random.default_rng(0)

    def f(x):
        return np.column_stack([rng.normal(x[:, 0], 1), np.outer(x[:, 1], [1, 3, 2])])

    truths = {"std(y)": 2**0.5, "mean(max(abs(T)))": 3 * np.sqrt(2 / np.pi), "std(T[2])": 2}
    answer = estimated(f, PLANE, 60, truths, outputs=["y", Curve(name="T", size=3)]).answer
    assert all(near(answer.estimates[text], true) for text, true in truths.items())
    assert not answer.converged and answer.estimates["std(y)"].interval[0] > 1


def test_a_region_of_crashes_is_left_out_and_the_answer_says_so():
    def f(x):
        return np.where(x[:, 0] > 0.7, np.nan, x[:, 0] + x[:, 1])

    answer = estimated(f, Box([0, 0], [1, 1]), 50, ["mean(y)"]).answer
    assert answer.estimates["mean(y)"].value == pytest.approx(0.85, abs=0.04)
    assert "of the runs that do not crash" in answer.text


def test_a_fixed_input_may_stand_alone_and_what_is_undefined_gets_no_number():
    points = np.column_stack([np.linspace(0, 1, 20), np.full(20, 2)])
    goal = {"kind": "statistics", "of": ["log(mean(y))", "mean(y) / x1"]}
    runs = {"points": points, "values": -2 * points[:, 0]}
    answer = Learner(Box([0, 2], [1, 2]), 0, goal=goal, observations=runs, seed=0).answer
    assert answer.text.startswith("log(mean(y)) is undefined; ")
    assert {t: e.value for t, e in answer.estimates.items()} == pytest.approx(
        {"mean(y) / x1": -0.5}, abs=0.01
    )


def test_a_moment_that_is_undefined_withholds_no_other():
    of = ["mean(y)", "mean(log(0 - y))"]
    answer = estimated(lambda x: 2 + x.sum(axis=1), Box([0, 0], [1, 1]), 40, of).answer
    assert list(answer.estimates) == ["mean(y)"] and "(0 - y)) is undefined" in answer.text
    assert answer.estimates["mean(y)"].value == pytest.approx(3, abs=0.01)


def test_only_a_real_probability_needs_a_space_that_can_be_weighed():
    narrow = Space([(0, 1)] * 3, constraints="x0 + x1 <= 0.02")
    options = {"outputs": ["probability_of_loss"]}
    Learner(narrow, 30, goal={"kind": "statistics", "of": ["mean(probability_of_loss)"]}, **options)
    with pytest.raises(ValueError, match="too little to sample"):
        Learner(narrow, 30, goal={"kind": "statistics", "of": ["probability(y > 1)"]})


def test_a_curve_has_no_average_along_an_axis_that_turns_back():
    curve = Curve(name="T", axis={"name": "time", "values": [0, 2, 1]})
    with pytest.raises(ValueError, match="both rises and falls"):
        Learner(PLANE, 30, outputs=[curve], goal={"kind": "statistics", "of": ["mean(average(T))"]})


def test_an_interval_allows_for_where_the_crashes_begin():
    def f(x):
        return np.where(x[:, 0] > 0.7, np.nan, x[:, 0] + 0.1 * x[:, 1])

    truths = {"mean(y)": 0.4, "quantile(y, 0.9)": 0.68}
    for budget in (20, 50):
        answer = estimated(f, Box([0, 0], [1, 1]), budget, truths).answer
        assert all(near(answer.estimates[text], true) for text, true in truths.items())
    assert np.ptp(answer.estimates["mean(y)"].interval) < 0.03
