"""A mixture of normals that is fitted to particles, for their moves to be proposed from.

Each component is the standard normal, but along axes where its particles are far narrower. So the
directions that a likelihood says nothing of keep their prior, however many there are.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import special

from ridgeprobe.base.arrays import Indices, Matrix, Vector

# An axis is fitted from no fewer distinct particles than this to each dimension.
PER_DIMENSION = 8
# A component is split in two if that raises its particles' mean log density by this much.
GAIN, MOST_COMPONENTS = 0.3, 8


@dataclass(frozen=True)
class NarrowedNormal:
    """Along the (k, d) ``axes`` it has these ``means`` and ``widths``."""

    axes: Matrix
    means: Vector
    widths: Vector

    @classmethod
    def standard(cls, dim: int) -> "NarrowedNormal":
        return cls(np.empty((0, dim)), np.empty(0), np.empty(0))

    @classmethod
    def of(cls, scores: Matrix) -> "NarrowedNormal":
        """Among few distinct particles some axes are narrow by chance, and those do not count."""
        dim, distinct = scores.shape[1], _distinct(scores)
        if distinct < PER_DIMENSION * dim:
            return cls.standard(dim)
        variances, turn = np.linalg.eigh(np.atleast_2d(np.cov(scores.T)))
        narrow = variances < 0.5 * (1 - np.sqrt(2 * dim / distinct)) ** 2
        axes = turn.T[narrow]
        return cls(axes, axes @ scores.mean(axis=0), np.sqrt(np.maximum(variances[narrow], 1e-20)))

    def logs(self, scores: Matrix) -> Vector:
        """Return the logarithm of its density over the standard normal's."""
        along = scores @ self.axes.T
        squares = np.sum(along**2 - ((along - self.means) / self.widths) ** 2, axis=1)
        return np.asarray(squares / 2 - np.log(self.widths).sum())

    def moved(self, scores: Matrix, lengths: Matrix, rng: Generator) -> Matrix:
        """Take a Crank-Nicolson step, which keeps it. A length of 1 is an independent draw."""
        noise, centre = rng.standard_normal(scores.shape), self.means @ self.axes
        noise += noise @ self.axes.T * (self.widths - 1) @ self.axes
        return np.asarray(centre + np.sqrt(1 - lengths**2) * (scores - centre) + lengths * noise)


@dataclass(frozen=True)
class Mixture:
    components: Sequence[NarrowedNormal]
    shares: Vector

    @classmethod
    def standard(cls, dim: int) -> "Mixture":
        return cls([NarrowedNormal.standard(dim)], np.ones(1))

    @classmethod
    def of(cls, scores: Matrix) -> "Mixture":
        waiting, kept = [(scores, NarrowedNormal.of(scores))], list[tuple[Matrix, NarrowedNormal]]()
        while waiting:
            own, whole = waiting.pop(0)
            room = len(waiting) + len(kept) + 2 <= MOST_COMPONENTS
            if room and (halves := _split(own, whole)):
                waiting += halves
            else:
                kept.append((own, whole))
        return cls([fit for _, fit in kept], np.array([len(own) / len(scores) for own, _ in kept]))

    def logs(self, scores: Matrix) -> Matrix:
        """Return the (n, components) logarithms of each one's part of the density."""
        parts = np.column_stack([each.logs(scores) for each in self.components])
        return np.asarray(parts + np.log(self.shares))

    def moved(self, scores: Matrix, owners: Indices, lengths: Matrix, rng: Generator) -> Matrix:
        found = np.empty(scores.shape)
        for index, component in enumerate(self.components):
            rows = owners == index
            found[rows] = component.moved(scores[rows], lengths[rows], rng)
        return found


def _distinct(scores: Matrix) -> int:
    return len(np.unique(scores[:, 0]))


def _split(scores: Matrix, whole: NarrowedNormal) -> list[tuple[Matrix, NarrowedNormal]]:
    """Cut across the input or the principal axis that is most two-sided, if that fits better.

    That is where kurtosis less squared skewness is least: it is 1 for two points, and 3 for a
    normal.
    """
    dim = scores.shape[1]
    if _distinct(scores) < 2 * PER_DIMENSION * dim:
        return []
    centred = scores - scores.mean(axis=0)
    views = np.hstack([centred, centred @ np.linalg.eigh(centred.T @ centred)[1]])
    views /= np.maximum(views.std(axis=0), 1e-300)
    skews = np.mean(views**2 * views, axis=0)
    best = (np.mean((views**2) ** 2, axis=0) - skews**2).argmin()
    side = views[:, best] > skews[best] / 2
    if min(_distinct(scores[side]), _distinct(scores[~side])) < PER_DIMENSION * dim:
        return []
    halves = [(own, NarrowedNormal.of(own)) for own in (scores[side], scores[~side])]
    both = Mixture([fit for _, fit in halves], np.array([side.mean(), 1 - side.mean()]))
    gain = np.mean(special.logsumexp(both.logs(scores), axis=1) - whole.logs(scores))
    return halves if gain > GAIN else []
