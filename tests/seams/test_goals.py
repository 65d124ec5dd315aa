"""The contract of `Goal`, on a spec that states each."""

from typing import get_args

import numpy as np
import pytest

from ridgeprobe import Ball, Box
from ridgeprobe.base import archive
from ridgeprobe.engine.search import search
from ridgeprobe.fitting.config import QUICK
from ridgeprobe.fitting.outputs import Situation, fit_outputs
from ridgeprobe.goals import goal_of
from ridgeprobe.problem.blocks import Dense
from ridgeprobe.problem.questions import Question
from ridgeprobe.problem.results import Result
from ridgeprobe.problem.runs import AIMED, CHECK, SPREAD, Group, Runs
from ridgeprobe.problem.spec import Spec
from ridgeprobe.problem.view import JobView

# What 30 runs that it did not place cannot settle.
GOALS = {
    "accuracy": {},
    "probability": {"above": 1.8},
    "optimum": {"minimize": "y"},
    "calibration": {"data": {"y": {"values": 1, "std": 0.1}}},
}
each = pytest.mark.parametrize("kind", GOALS)
anywhere = pytest.mark.parametrize("domain", [Box([-1] * 3, [1] * 3), Ball(3)], ids=["box", "ball"])


def advance(kind, domain, runs, budget, state=None):
    goal = {"kind": kind, **GOALS[kind]}
    spec = Spec(domain=domain, budget=budget, seed=0, goal=goal, tolerance=1e-12)
    points = domain.from_unit(domain.draw(np.random.default_rng(0), runs))
    results = [(id_, Result(point[:1] + 2 * point[1])) for id_, point in enumerate(points)]
    view = JobView(spec, Runs.of([Group(CHECK, 0, Dense(points))], spec.layout, results))
    now = Situation.of(view, search(view, None).findings)
    return goal_of(spec).advance(
        now, lambda _: fit_outputs(now, {}, {}, False, QUICK), state, QUICK
    )


def test_every_goal_is_here():
    kinds = (
        get_args(each.model_fields["kind"].annotation)[0]
        for each in get_args(get_args(Question)[0])
    )
    assert set(kinds) == set(GOALS)


@each
@anywhere
@pytest.mark.parametrize(("runs", "budget"), [(0, 1), (0, 90), (30, 31)])
def test_a_round_is_inside_affordable_and_repeatable(kind, domain, runs, budget):
    first, second = (advance(kind, domain, runs, budget) for _ in range(2))
    points, again = (np.vstack([block.points for _, block in p.asks]) for p in (first, second))
    assert 1 <= len(points) <= budget - runs and first.phase
    assert np.array_equal(points, again) and not domain.outside(points).any()
    assert {label.split("/")[0] for label, _ in first.asks} <= {CHECK, SPREAD, AIMED}
    archive.parse("state", 1, archive.dump("state", 1, [first.state, first.shown]))


@each
def test_at_the_end_of_the_budget_it_says_that_it_is_not_settled(kind):
    progress = advance(kind, Ball(3), 30, 30)
    assert not progress.asks and progress.warnings
    assert kind == "accuracy" or (progress.answer.kind, progress.answer.converged) == (kind, False)
