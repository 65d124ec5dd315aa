"""Whether a simulator gives the same result when a point is run again."""

from dataclasses import dataclass

import numpy as np

from ridgeprobe.base.arrays import Indices, Vector

# Values within this share of the output's range are the same, but for the order of a parallel sum.
SAME_VALUE = 1e-7
# One replicate that differs may be a wild value. So many show that runs scatter.
DIFFERING = 2


@dataclass(frozen=True)
class Replication:
    """Of the ``count`` runs that repeat an earlier one, so many were ``differing``.

    ``std`` is their pooled standard deviation, and ``scale`` the range of the usual values.
    """

    count: int
    differing: int
    std: float
    scale: float

    @classmethod
    def of(cls, values: Vector, twins: Indices) -> "Replication":
        """Runs at one point share a label in ``twins``. NaN is no value."""
        known = np.flatnonzero(~np.isnan(values))
        if not len(known):
            return cls(0, 0, 0.0, 0.0)
        order = known[np.lexsort([values[known], twins[known]])]
        values, twins = values[order], twins[order]
        scale = float(np.ptp(np.quantile(values, [0.1, 0.9])))
        gaps = np.diff(values)[np.diff(twins) == 0]
        std = float(np.hypot.reduce(about_means(values, twins)) / max(len(gaps), 1) ** 0.5)
        return cls(len(gaps), int(np.sum(gaps > SAME_VALUE * scale)), abs(std), scale)

    @property
    def scatters(self) -> bool:
        return self.differing >= DIFFERING


def about_means(values: Vector, labels: Indices) -> Vector:
    """Return each value less the mean of those with its label: exactly 0 where they are equal."""
    _, firsts, places = np.unique(labels, return_index=True, return_inverse=True)
    offsets = values - values[firsts][places]
    return np.asarray(offsets - (np.bincount(places, offsets) / np.bincount(places))[places])
