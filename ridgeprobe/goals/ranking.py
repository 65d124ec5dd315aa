"""Runs in order of merit: within the limits first, and then by their objectives."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ridgeprobe.acquisition.hypervolume import non_dominated
from ridgeprobe.acquisition.quantities import beyond
from ridgeprobe.base.arrays import Indices, Mask, Matrix, Vector
from ridgeprobe.base.measures import robust_std


@dataclass(frozen=True)
class Ranking:
    """Runs' (n, m) ``values``, whose first columns become costs when multiplied by the ``signs``.

    ``limits`` is (2, m). A run that is not ``inside`` the domain informs the fits, but is no
    answer. Where values are estimates, each must be inside its limits by its entry of ``margins``.
    """

    values: Matrix
    signs: Vector
    limits: Matrix
    inside: Mask
    margins: Matrix | float = 0.0

    @cached_property
    def spreads(self) -> Vector:
        """Half of each column's central range; if that is 0, its whole range, or else its size."""
        sizes = [robust_std(self.values), np.ptp(self.values, axis=0), np.abs(self.values[0])]
        return np.asarray(np.select([each > 0 for each in sizes], sizes, 1.0))

    @cached_property
    def violations(self) -> Vector:
        """How far each run is beyond the limits, in its outputs' spreads."""
        excesses = beyond(self.values, self.limits, self.margins)
        return np.asarray(np.sum(excesses / self.spreads, axis=1))

    @cached_property
    def costs(self) -> Matrix:
        return self.signs * self.values[:, : len(self.signs)]

    @cached_property
    def order(self) -> Indices:
        """By the first objective."""
        return np.lexsort([self.costs[:, 0], self.violations, ~self.inside])

    @property
    def admissible(self) -> Indices:
        """The rows that could be an answer."""
        return np.flatnonzero((self.violations == 0) & self.inside)

    @cached_property
    def front(self) -> Indices:
        return self.admissible[non_dominated(self.costs[self.admissible])]

    @property
    def best(self) -> int:
        return int(self.order[0])

    @property
    def feasible(self) -> bool:
        return not self.violations[self.best]

    def lead_over(self, row: int) -> float:
        """Return how far the best run's objective is from this one's, in spreads."""
        return float(abs(self.values[self.best, 0] - self.values[row, 0]) / self.spreads[0])
