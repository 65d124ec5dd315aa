"""The contract of `Goal`, on a spec that states each."""

import numpy as np
import pytest

from ridgeprobe import Ball, Box
from ridgeprobe.engine.search import search
from ridgeprobe.fitting.config import QUICK
from ridgeprobe.fitting.outputs import Situation, fit_outputs
from ridgeprobe.goals import goal_of
from ridgeprobe.problem.blocks import Dense
from ridgeprobe.problem.results import Result
from ridgeprobe.problem.runs import CHECK, SPREAD, Group, Runs
from ridgeprobe.problem.spec import Spec
from ridgeprobe.problem.view import JobView

# The fields that state each goal: one that 30 runs of a plane settle, and one that they cannot.
GOALS = {"accuracy": ({"tolerance": 0.2}, {"tolerance": 1e-12})}
pytestmark = [
    pytest.mark.parametrize("name", GOALS),
    pytest.mark.parametrize("domain", [Box([-1] * 3, [1] * 3), Ball(3)], ids=["box", "ball"]),
]


def situation(domain, fields, runs, budget):
    spec = Spec(domain=domain, budget=budget, seed=0, **fields)
    points = domain.from_unit(domain.draw(np.random.default_rng(0), runs))
    results = {id_: Result(point[:1] + 2 * point[1]) for id_, point in enumerate(points)}
    view = JobView(spec, Runs.of([Group(CHECK, 0, Dense(points))], spec.layout, results.items()))
    now = Situation.of(view, search(view, None).findings)
    return goal_of(spec), now, fit_outputs(now, {}, {}, False, QUICK)


@pytest.mark.parametrize(("runs", "budget"), [(0, 1), (0, 90), (30, 31), (30, 90)])
def test_a_round_is_inside_affordable_and_repeatable(name, domain, runs, budget):
    goal, now, outcomes = situation(domain, GOALS[name][1], runs, budget)
    first, second = (goal.next_round(now, outcomes) for _ in range(2))
    points, again = (np.vstack([block.points for _, block in r.asks]) for r in (first, second))
    assert 1 <= len(points) <= now.left and first.phase
    assert np.array_equal(points, again) and not domain.outside(points).any()
    assert {label for label, _ in first.asks} <= {CHECK, SPREAD}


def test_it_is_settled_or_at_the_end_of_the_budget_says_that_it_is_not(name, domain):
    for fields, settled in zip(GOALS[name], (True, False), strict=True):
        goal, now, outcomes = situation(domain, fields, 30, 30)
        assert (not goal.unsettled(now, outcomes)) == settled
        assert (not goal.warnings(now, outcomes[0])) == settled
