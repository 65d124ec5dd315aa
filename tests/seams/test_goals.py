"""The contract of `Goal`, on the example that each question gives of itself."""

from dataclasses import FrozenInstanceError
from typing import get_args

import numpy as np
import pytest

from ridgeprobe import Ball, Box
from ridgeprobe.engine.step import step
from ridgeprobe.fitting.config import QUICK
from ridgeprobe.goals import goal_of
from ridgeprobe.problem.blocks import Dense
from ridgeprobe.problem.questions import Answer, Question
from ridgeprobe.problem.questions.question import BaseAnswer
from ridgeprobe.problem.results import Result
from ridgeprobe.problem.runs import CHECK, OF_GOALS, Group, Runs
from ridgeprobe.problem.spec import Spec

QUESTIONS = get_args(get_args(Question)[0])
EXAMPLES = [kind.model_json_schema()["examples"][0] for kind in QUESTIONS]
each = pytest.mark.parametrize("goal", EXAMPLES, ids=lambda goal: goal["kind"])
anywhere = pytest.mark.parametrize("domain", [Box([-1] * 3, [1] * 3), Ball(3)], ids=["box", "ball"])


def decide(goal, domain, runs, budget):
    """Take a step of a job that has made ``runs`` draws of y = x0 + 2·x1."""
    spec = Spec(domain=domain, budget=budget, seed=0, goal=goal, tolerance=1e-12)
    points = domain.from_unit(domain.draw(np.random.default_rng(0), runs))
    results = [(id_, Result(point[:1] + 2 * point[1])) for id_, point in enumerate(points)]
    groups = [Group(CHECK, 0, Dense(points))] if runs else []
    return step(spec, Runs.of(groups, spec.layout, results), None, config=QUICK)


def test_every_question_has_an_answer_of_its_kind():
    kinds = {answer.model_fields["kind"].default for answer in get_args(Answer)}
    assert kinds == {goal["kind"] for goal in EXAMPLES} - {"accuracy"}


def test_an_answer_that_cannot_say_itself_is_a_type_error():
    class Mute(BaseAnswer):
        pass

    with pytest.raises(TypeError, match="abstract"):
        Mute(text="", converged=False, runs=0)


@each
def test_its_config_is_frozen(goal):
    if found := goal_of(Spec(domain=Ball(3), budget=9, goal=goal), QUICK):
        with pytest.raises(FrozenInstanceError):
            found.config.growth = 1
    else:
        assert goal["kind"] == "accuracy"


@each
@anywhere
@pytest.mark.parametrize(("runs", "budget"), [(0, 1), (1, 90), (30, 31)])
def test_a_round_is_inside_affordable_and_repeatable(goal, domain, runs, budget):
    first, second = (decide(goal, domain, runs, budget) for _ in range(2))
    points, again = (np.vstack([block.points for _, block in d.asks]) for d in (first, second))
    assert 1 <= len(points) <= budget - runs and first.phase
    assert np.array_equal(points, again) and not domain.outside(points).any()
    assert {label.split("/")[0] for label, _ in first.asks} <= set(OF_GOALS)


@each
def test_runs_that_it_did_not_place_cannot_settle_it(goal):
    decision = decide(goal, Ball(3), 30, 30)
    assert decision.done and decision.warnings
    if answer := decision.answer:
        assert (answer.kind, answer.converged) == (goal["kind"], False)
        assert {len(point) for point in answer.points()} <= {3}
        page = decision.models[0].report()
        for rows in answer.tables(["x0", "x1", "x2"]):
            assert all(f">{cell}</td>" in page for row in rows for cell in row.values())
    else:
        assert goal["kind"] == "accuracy"
