"""The `Goal` seam: which runs are worth making, what they answer, and when no more are needed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

from ridgeprobe.base.arrays import Array
from ridgeprobe.base.fields import Notice
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.outputs import Outcome, Situation
from ridgeprobe.problem.answers import Answer
from ridgeprobe.problem.runs import Ask

# Fits and validates every output over the domain, in full if asked to. The engine publishes them.
Fits: TypeAlias = Callable[[bool], list[Outcome]]


@dataclass(frozen=True)
class Progress:
    """With no ``asks`` the job ends. ``phase`` is shown to users while they are out.

    ``state`` comes back in the next round, and ``shown`` holds what a report plots of the answer.
    """

    asks: list[Ask]
    phase: str
    answer: Answer | None = None
    warnings: list[Notice] = field(default_factory=list)
    state: Any = None
    shown: dict[str, Array] = field(default_factory=dict)


class Goal(Protocol):
    """Turns the runs so far into an answer and the next runs. The engine does the writing.

    ``now`` holds the job (``now.view``, with its ``spec`` and ``domain``) and its finished runs
    (``now.pool``). Draw random numbers from ``now.round_rng()`` alone, since a step may be taken
    twice. A goal must do without its ``state`` if that is None, and may store any tree that
    ``base/archive.py`` can.

    To add one, write a class with this method, add the record that states it to ``Question`` in
    ``problem/questions.py``, and return it from ``goal_of``. ``tests/seams/test_goals.py`` holds it
    to this contract.
    """

    def advance(self, now: Situation, fits: Fits, state: Any, config: FitConfig) -> Progress:
        """Ask for up to ``now.left`` points. If that is 0 and the goal is missed, warn of it.

        An ask is ``(label, now.view.dense(unit_points))``. Label points ``CHECK`` only if they are
        drawn from the domain's distribution, since the stated error rests on those. Others are
        ``SPREAD`` if they serve the whole domain, and else ``AIMED``. See ``problem/runs.py``.
        """
