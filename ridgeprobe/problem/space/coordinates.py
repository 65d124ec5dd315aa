"""The map between a space's points and its unit coordinates."""

from collections.abc import Sequence

import numpy as np

from ridgeprobe.base.arrays import Matrix
from ridgeprobe.base.levels import level_text
from ridgeprobe.problem.space.statement import Chart, Input


class Coordinates:
    """An input that varies has one coordinate, as its ``chart`` says. A choice has one a level.

    A level's coordinate is √(levels / 3) times its indicator less its probability, so that each
    varies about as much as any other. ``free`` gives each coordinate's input, and ``choices`` maps
    an input to its coordinates.
    """

    def __init__(self, inputs: Sequence[Input], labels: Sequence[str], chart: Chart) -> None:
        self.support = np.array([given.support for given in inputs], float).T
        owners = np.repeat(np.arange(len(inputs)), [len(given.levels or [0]) for given in inputs])
        self.columns = np.flatnonzero(np.less(*self.support)[owners])
        self.free = owners[self.columns]
        self.labels = [
            f"{label}={level_text(level)}" if given.levels else label
            for label, given in zip(labels, inputs, strict=True)
            for level in given.levels or [0]
        ]
        self.centres, self.scales = np.array([chart.centres, chart.scales])[:, self.free]
        self.logs = np.flatnonzero(np.array(chart.logarithmic)[self.free])
        self.whole = np.array([given.kind in ("integer", "choice") for given in inputs])
        self.discrete = self.whole[self.free]
        self.choices = {}
        for index, given in enumerate(inputs):
            if given.levels and len(given.levels) > 1:
                self.choices[index] = own = np.flatnonzero(self.free == index)
                weights = np.array(given.weights or np.ones(len(own)))
                self.centres[own], self.scales[own] = weights / weights.sum(), (3 / len(own)) ** 0.5
        self._plain = len(self.free) == len(inputs) and not self.choices

    def to_unit(self, points: Matrix) -> Matrix:
        """What is no level's index, or has no logarithm, becomes NaN."""
        unit = points.copy() if self._plain else points[:, self.free]
        unit[:, self.logs] = np.log(unit[:, self.logs])
        for index, own in self.choices.items():
            marks = points[:, [index]] == np.arange(len(own))
            unit[:, own] = np.where(marks.any(axis=1, keepdims=True), marks, np.nan)
        unit -= self.centres
        unit /= self.scales
        return unit

    def from_unit(self, unit: Matrix) -> Matrix:
        straight = self.centres + self.scales * unit
        straight[:, self.logs] = np.exp(straight[:, self.logs])
        points = np.tile(self.support[0], (len(unit), 1))
        points[:, self.free] = straight
        for index, own in self.choices.items():
            points[:, index] = straight[:, own].argmax(axis=1)
        points[:, self.whole] = np.round(points[:, self.whole]) + 0.0
        return np.asarray(np.clip(points, *self.support, out=points))

    def stretch(self, points: Matrix) -> Matrix:
        """A choice has no slope, as if its coordinates were stretched without end."""
        stretch = np.tile(self.scales, (len(points), 1))
        stretch[:, self.logs] *= points[:, self.free[self.logs]]
        for own in self.choices.values():
            stretch[:, own] = np.inf
        return stretch

    def spans(self, ends: Matrix) -> Matrix:
        """Return the (2, free) range of the coordinates, given the inputs' own."""
        spans = self.to_unit(ends)
        for own in self.choices.values():
            spans[:, own] = ([[0], [1]] - self.centres[own]) / self.scales[own]
        return spans
