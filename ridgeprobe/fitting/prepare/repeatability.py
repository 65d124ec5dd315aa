"""Whether a simulator gives the same result when a point is run again."""

from dataclasses import dataclass

import numpy as np

from ridgeprobe.base.arrays import Indices, Vector
from ridgeprobe.base.measures import usual_range

# Values within this share of the output's range are the same, but for the order of a parallel sum.
SAME_VALUE = 1e-7
# One replicate may be a wild value, or agree by chance. So many show what runs do.
TELLING = 2


@dataclass(frozen=True)
class Replication:
    """Of the ``count`` runs that repeat an earlier one, so many were ``differing``.

    So many were ``exact``: the same, at a value that no other point has, which noise never gives.
    They are ``threefold`` if some point has three different values, as one wild run cannot make it.
    ``std`` is their pooled standard deviation, and ``scale`` the range of the usual values.
    """

    count: int
    differing: int
    exact: int
    threefold: bool
    std: float
    scale: float

    @classmethod
    def of(cls, values: Vector, twins: Indices) -> "Replication":
        """Runs at one point share a label in ``twins``. NaN is no value."""
        known = np.flatnonzero(~np.isnan(values))
        if not len(known):
            return cls(0, 0, 0, False, 0.0, 0.0)
        order = known[np.lexsort([values[known], twins[known]])]
        values, twins = values[order], twins[order]
        scale = float(usual_range(values))
        repeats = np.diff(twins, prepend=-1) == 0
        same = repeats & (np.diff(values, prepend=0) <= SAME_VALUE * scale)
        distinct, points = np.unique(values[~same], return_counts=True)
        exact = same & ~np.isin(values, distinct[points > 1])
        std = float(np.hypot.reduce(about_means(values, twins)) / max(repeats.sum(), 1) ** 0.5)
        count = int(repeats.sum())
        threefold = bool(np.bincount(twins[~same]).max() >= 3)
        return cls(count, count - int(same.sum()), int(exact.sum()), threefold, abs(std), scale)

    @property
    def scatters(self) -> bool:
        return self.threefold or self.differing >= max(TELLING, self.exact)

    @property
    def deterministic(self) -> bool:
        """If so, any replicates that differ are wild values, and no noise."""
        return self.exact >= TELLING and not self.scatters


def about_means(values: Vector, labels: Indices) -> Vector:
    """Return each value less the mean of those with its label: exactly 0 where they are equal."""
    _, firsts, places = np.unique(labels, return_index=True, return_inverse=True)
    offsets = values - values[firsts][places]
    return np.asarray(offsets - (np.bincount(places, offsets) / np.bincount(places))[places])
