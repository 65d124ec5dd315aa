"""The `Goal` seam: which runs are worth making, and when no more are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from ridgeprobe.base.fields import Notice
from ridgeprobe.fitting.outputs import Outcome, Situation
from ridgeprobe.problem.runs import Ask


@dataclass(frozen=True)
class Round:
    """``phase`` is shown to users while the points are out."""

    asks: list[Ask]
    phase: str


class Goal(Protocol):
    """Turns fitted models into the next runs. It keeps no state: the engine does the writing.

    ``now`` holds the job (``now.view``, with its ``spec``, ``domain`` and ``rng``), and
    ``now.left`` says how many points may be asked. An outcome is one output's fit:
    ``outcome.model`` predicts in the user's units, and ``outcome.fit.predictor.surrogate`` gives
    draws in unit coordinates. Draw random numbers from ``now.round_rng()`` alone, since a step may
    be taken twice. The spec's ``tolerance`` belongs to ``Accuracy``; other goals may ignore it.

    To add one, write a class with these methods, add the field that states it to ``Spec``, and
    return it from ``goal_of``. ``tests/seams/test_goals.py`` holds it to this contract.
    """

    def unsettled(self, now: Situation, outcomes: Sequence[Outcome]) -> list[Outcome]:
        """Return the outputs that need more runs. With none, the job ends."""

    def next_round(self, now: Situation, outcomes: Sequence[Outcome]) -> Round:
        """Ask for 1 to ``now.left`` points for these outputs; with no outcomes, for a first design.

        An ask is ``(label, now.view.dense(unit_points))``. Label points ``CHECK`` only if they are
        drawn from the domain's distribution, since the stated error rests on those. Others are
        ``SPREAD``. Both labels are in ``problem/runs.py``.
        """

    def warnings(self, now: Situation, outcome: Outcome) -> list[Notice]:
        """Say where the goal was missed."""
