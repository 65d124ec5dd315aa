"""Lets a strategy be written as if it could wait for runs, while a step stays a pure function.

A *script* is a generator. It yields what it needs, and :func:`play` answers from the runs. Each
request has a label: one that the runs hold gets their values, and a new one is queued. The script
is left at the first wait for points that are out, and a later step plays it again from the top.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, Literal, NoReturn, TypeAlias, TypeVar

import numpy as np

from ridgeprobe.base.arrays import Indices, Matrix
from ridgeprobe.problem.blocks import Amended, Block, Dense
from ridgeprobe.problem.runs import Ask
from ridgeprobe.problem.view import JobView

Returned = TypeVar("Returned")
Shortage = Literal["budget", "successes"]


@dataclass(frozen=True)
class Answer:
    """``values`` is (n, outputs). It is ``complete`` after :func:`wait`."""

    ids: Indices
    block: Block
    values: Matrix
    complete: bool


@dataclass(frozen=True)
class _BlockRequest:
    label: str
    make: Callable[[], Block]


@dataclass(frozen=True)
class _Wait:
    phase: str


@dataclass(frozen=True)
class _GiveUp:
    shortage: Shortage


# A script yields None to be told its room.
Script: TypeAlias = Generator[_BlockRequest | _Wait | _GiveUp | None, Any, Returned]


def ask_if_affordable(label: str, make: Callable[[], Block]) -> Script[Answer | None]:
    """Ask for the points that ``make`` returns, unless ``label`` has been asked for already."""
    answer: Answer | None = yield _BlockRequest(label, make)
    return answer


def ask(label: str, make: Callable[[], Block]) -> Script[Answer]:
    """As :func:`ask_if_affordable`, for points without which the script cannot go on."""
    return (yield from ask_if_affordable(label, make)) or (yield from give_up("budget"))


def wait(phase: str) -> Script[None]:
    """Go on once everything asked for so far has a result."""
    yield _Wait(phase)


def room() -> Script[int]:
    """Return how many runs the script has left at this line: the same each time it is played."""
    runs: int = yield None
    return runs


def give_up(shortage: Shortage) -> Script[NoReturn]:
    yield _GiveUp(shortage)
    raise AssertionError("a script that has given up is never resumed")


@dataclass(frozen=True)
class Played:
    """A script waits in some ``phase`` for points, or has ended, perhaps by a ``shortage``."""

    asks: list[Ask]
    phase: str | None = None
    shortage: Shortage | None = None


def play(script: Script[None], view: JobView, runs: int) -> Played:
    """Play ``script`` as far as the results allow. ``runs`` is its room at the top."""
    answers: dict[str, Answer] = {}
    asks: list[Ask] = []
    left, reply = view.left, None
    while True:
        try:
            need = script.send(reply)
        except StopIteration:
            return Played([])
        if isinstance(need, _GiveUp):
            return Played([], shortage=need.shortage)
        if isinstance(need, _Wait) and not all(each.complete for each in answers.values()):
            return Played(asks, need.phase)
        if isinstance(need, _BlockRequest) and need.label not in answers:
            answer = _recall(view, need.label)
            if answer is None and len(block := need.make()) <= left:
                asks.append((need.label, block))
                left -= len(block)
                nothing = np.full((len(block), len(view.spec.outputs)), np.nan)
                answer = Answer(np.full(len(block), -1), block, nothing, False)
            if answer:
                answers[need.label], runs = answer, runs - len(answer.ids)
        reply = answers.get(need.label) if isinstance(need, _BlockRequest) else runs


def _recall(view: JobView, label: str) -> Answer | None:
    if not (groups := view.runs.by_label.get(label)):
        return None
    ids = np.concatenate([group.ids for group in groups])
    block = groups[0].block if len(groups) == 1 else Dense(view.points(ids))
    # A strategy knows nothing of the inputs that were filled in for it.
    block = block.base if isinstance(block, Amended) else block
    return Answer(ids, block, view.values[ids], view.finishing or not view.runs.open[ids].any())
