"""What a round hands back to the engine, which does the writing."""

from dataclasses import dataclass, field
from typing import Any

from ridgeprobe.base.arrays import Array
from ridgeprobe.base.fields import Notice
from ridgeprobe.problem.questions import Answer
from ridgeprobe.problem.runs import Ask


@dataclass(frozen=True)
class Progress:
    """With no ``asks`` the job ends. ``phase`` is shown to users while they are out.

    ``state`` comes back in the next round, and ``plot_data`` is what a report shows of the answer.
    """

    asks: list[Ask]
    phase: str
    answer: Answer | None = None
    warnings: list[Notice] = field(default_factory=list)
    state: Any = None
    plot_data: dict[str, Array] = field(default_factory=dict)
