"""Lets a strategy be written as if it could wait for runs, while staying a pure function.

Every request has a label. Asking for a label that the runs hold returns them; asking for a new one
queues its points. :meth:`Session.wait` then stops the step, and a later step replays up to there.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ridgeprobe import limits
from ridgeprobe.arrays import Indices, Matrix
from ridgeprobe.blocks import Block, Dense
from ridgeprobe.runs import Runs, expand
from ridgeprobe.spec import Spec

# The kinds of label whose runs a fit uses: points from the measure that errors are stated in;
# points placed by design; uniform points that filled idle slots; repeats; centres; grid nodes.
CHECK, SPREAD, PAD, AGAIN, CENTRE, GRID = "check", "spread", "pad", "again", "centre", "grid"


class Waiting(Exception):
    """The step cannot go on until the points that are out come back."""


class Unaffordable(Exception):
    """The budget, or a request to finish, rules these points out."""


@dataclass(frozen=True)
class Answer:
    """``values`` is (n, outputs). It is ``complete`` after :meth:`Session.wait`."""

    ids: Indices
    block: Block
    values: Matrix
    complete: bool


class Session:
    def __init__(self, spec: Spec, runs: Runs, finishing: bool) -> None:
        self.spec, self.domain, self.runs, self.finishing = spec, spec.domain, runs, finishing
        self.dim = spec.free_inputs
        self.values = np.where(np.abs(runs.values) <= limits.MAGNITUDE, runs.values, np.nan)
        self.asks: list[tuple[str, Block]] = []
        self.phase = "starting"
        self._answers: dict[str, Answer] = {}
        self._planned = len(runs.ids(CHECK, SPREAD, AGAIN))

    def rng(self, purpose: str) -> Generator:
        return np.random.default_rng([self.spec.seed, zlib.crc32(purpose.encode())])

    @property
    def left(self) -> int:
        """How many more points may be asked for."""
        queued = sum(len(block) for _, block in self.asks)
        return 0 if self.finishing else max(self.spec.budget - self.runs.asked - queued, 0)

    @property
    def room(self) -> int:
        """What the budget held at this point of the survey: the same on every replay."""
        return self.spec.budget - self._planned - self.spare_slots

    @property
    def spare_slots(self) -> int:
        """How many runs may go to filling idle evaluators, where the budget is not tight."""
        roomy = self.spec.parallelism > 1 and self.spec.budget >= 4 * self.dim
        return self.spec.budget // 10 if roomy else 0

    def ask(self, label: str, make: Callable[[], Block]) -> Answer:
        if label not in self._answers:
            self._answers[label] = answer = self._recall(label) or self._queue(label, make())
            self._planned += len(answer.ids)
        return self._answers[label]

    def _recall(self, label: str) -> Answer | None:
        groups = self.runs.by_label.get(label)
        if not groups:
            return None
        ids = np.concatenate([group.ids for group in groups])
        complete = self.finishing or not self.runs.open[ids].any()
        block = groups[0].block if len(groups) == 1 else Dense(self.points(ids))
        return Answer(ids, block, self.values[ids], complete)

    def _queue(self, label: str, block: Block) -> Answer:
        if len(block) > self.left:
            raise Unaffordable
        self.asks.append((label, block))
        nothing = np.full((len(block), len(self.spec.outputs)), np.nan)
        return Answer(np.full(len(block), -1), block, nothing, False)

    def wait(self, phase: str) -> None:
        """Return once everything asked for so far has a result."""
        if not all(answer.complete for answer in self._answers.values()):
            self.phase = phase
            raise Waiting

    def points(self, ids: Indices) -> Matrix:
        return expand(self.runs.groups, ids, self.domain.dim)

    def unit(self, ids: Indices) -> Matrix:
        return self.domain.to_unit(self.points(ids))

    def dense(self, unit: Matrix) -> Dense:
        return Dense(self.domain.from_unit(unit))
