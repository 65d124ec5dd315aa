"""Evaluated centres. A failed centre would void its differences, so each is run before them."""

from functools import partial

import numpy as np

from ridgeprobe import geometry
from ridgeprobe.arrays import Indices
from ridgeprobe.blocks import Block
from ridgeprobe.domain import Ball
from ridgeprobe.strategies.moves import Centre
from ridgeprobe.strategies.session import CENTRE, Answer, Session

# Give up on differences once this many centres, and twice those wanted, have failed.
PATIENCE = 6


class TooManyFailures(Exception):
    """Differences cannot be taken where so few runs succeed."""


class Centres:
    """Centres lie on the sphere, or uniformly in the box, drawn in by ``margin``."""

    def __init__(self, session: Session, margin: float) -> None:
        self._session, self._margin = session, margin
        self._drawn = 0
        self._good: list[Centre] = []
        self.outputs: Indices = np.arange(len(session.spec.outputs))

    def _draw(self, number: int) -> Block:
        session, rng = self._session, self._session.rng(f"centre {number}")
        if isinstance(session.domain, Ball):
            unit = geometry.sphere(rng, 1, session.dim)
        else:
            unit = rng.uniform(-1, 1, (1, session.dim))
        return session.dense((1 - self._margin) * unit)

    def order(self, count: int) -> list[Answer]:
        """Ask for the centres that :meth:`first` will need, so that they share this round."""
        numbers = range(self._drawn, self._drawn + count - len(self._good))
        return [self._session.ask(f"{CENTRE}/{n}", partial(self._draw, n)) for n in numbers]

    def first(self, count: int) -> list[Centre]:
        """Return ``count`` centres at which every one of ``self.outputs`` has a value."""
        while len(self._good) < count:
            if self._drawn - len(self._good) > PATIENCE + 2 * count:
                raise TooManyFailures
            answers = self.order(count)
            self._session.wait("centres")
            alive = ~np.isnan(np.vstack([answer.values for answer in answers])).all(axis=0)
            if not self._good and alive.any():
                # An output that never has a value must not hold up the others.
                self.outputs = np.flatnonzero(alive)
            for number, answer in enumerate(answers, self._drawn):
                values = answer.values[0, self.outputs]
                if not np.isnan(values).any():
                    unit = self._session.unit(answer.ids)[0]
                    self._good.append(Centre(number, int(answer.ids[0]), unit, values))
            self._drawn += len(answers)
        return self._good[:count]
