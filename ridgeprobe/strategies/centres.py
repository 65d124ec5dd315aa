"""Evaluated centres. A failed centre would void its differences, so each is run before them."""

from functools import partial

import numpy as np

from ridgeprobe.base.arrays import Indices
from ridgeprobe.problem.blocks import Block
from ridgeprobe.problem.runs import CENTRE
from ridgeprobe.problem.view import JobView
from ridgeprobe.strategies.moves import Centre
from ridgeprobe.strategies.script import Answer, Script, ask_if_affordable, give_up, wait

# Give up on differences once this many centres, and twice those wanted, have failed.
PATIENCE = 6


class Centres:
    """Centres lie where the domain draws them, moved inwards by ``margin``."""

    def __init__(self, view: JobView, margin: float) -> None:
        self._view, self._margin = view, margin
        self._drawn = 0
        self._good: list[Centre] = []
        self.outputs: Indices = np.arange(len(view.spec.outputs))

    def _draw(self, number: int) -> Block:
        unit = self._view.convex.draw_centres(self._view.rng(f"centre {number}"), 1)
        return self._view.dense((1 - self._margin) * unit)

    def order(self, count: int) -> Script[list[Answer | None]]:
        """Ask for the centres that :meth:`first` will need, so that they share this round."""
        answers = []
        for n in range(self._drawn, self._drawn + count - len(self._good)):
            answers.append((yield from ask_if_affordable(f"{CENTRE}/{n}", partial(self._draw, n))))
        return answers

    def first(self, count: int) -> Script[list[Centre]]:
        """Return ``count`` centres at which every one of ``self.outputs`` has a value."""
        while len(self._good) < count:
            if self._drawn - len(self._good) > PATIENCE + 2 * count:
                yield from give_up("successes")
            ordered = yield from self.order(count)
            if len(answers := [answer for answer in ordered if answer]) < len(ordered):
                yield from give_up("budget")
            yield from wait("centres")
            alive = ~np.isnan(np.vstack([answer.values for answer in answers])).all(axis=0)
            if not self._good and alive.any():
                # An output that never has a value must not hold up the others.
                self.outputs = np.flatnonzero(alive)
            for number, answer in enumerate(answers, self._drawn):
                values = answer.values[0, self.outputs]
                if not np.isnan(values).any():
                    unit = self._view.unit(answer.ids)[0]
                    self._good.append(Centre(number, int(answer.ids[0]), unit, values))
            self._drawn += len(answers)
        return self._good[:count]
