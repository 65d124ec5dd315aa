"""Judge whether a table's runs could be a sample of the domain.

Held-out runs speak for the domain only if no sizeable part of it is much emptier than chance would
leave it. Each test needs an effect that matters, and that chance alone would rarely give.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from ridgeprobe.base.arrays import Indices, Mask, Matrix, Vector
from ridgeprobe.posterior import Features
from ridgeprobe.posterior.kernel import half_squared_distances

# The chance that one kind of test, over all the inputs, rejects a true sample.
FALSE_ALARM = 1e-3
# The least effects that matter: an empty share of an input's range; a shift in its first or second
# moment, in standard deviations; a correlation; and a ratio of distances to the nearest run.
GAP, SHIFT, CORRELATION, FARTHER = 0.05, 0.15, 0.4, 1.2
# A combination of inputs is nearly fixed if it varies under this share of what chance would leave.
THIN = 0.2
# The tests that compare every pair of inputs, or of runs, take at most this many.
MOST_PAIRED = 2000


@dataclass(frozen=True)
class Unevenness:
    """``lopsided`` inputs lack runs in part of their range, and ``dependent`` ones move together.

    The runs hardly vary along the ``thin`` directions. With none of these, they are clustered.
    """

    lopsided: Indices
    dependent: Indices
    thin: Matrix

    @property
    def features(self) -> Features:
        """The coordinates in which the runs may fall short of the domain."""
        return Features(self.thin, np.arange(self.thin.shape[1]))


def find_unevenness(runs: Matrix, sample: Matrix, tied: Mask | bool = False) -> Unevenness | None:
    """Compare distinct ``runs`` with a ``sample`` of the domain, both in unit coordinates.

    The ``tied`` coordinates are meant to move together.
    """
    if len(runs) < 2:
        return None
    lopsided = _lopsided(runs, sample)
    (dependent, thin) = _dependence(np.where(tied, 0, runs))
    if len(lopsided) or len(dependent) or _clustered(runs[:MOST_PAIRED], sample[:256]):
        return Unevenness(lopsided, dependent, thin)
    return None


def _beyond_chance(tests: float) -> float:
    return float(-ndtri(FALSE_ALARM / tests))


def _lopsided(runs: Matrix, sample: Matrix) -> Indices:
    count, dim = runs.shape
    pairs = zip(np.sort(sample, axis=0).T, runs.T, strict=True)
    sides = [(np.searchsorted(known, x), np.searchsorted(known, x, "right")) for known, x in pairs]
    # A discrete value stands for its whole share, so it gets a rank anywhere within that.
    below, above = np.array(sides).swapaxes(0, 1) / len(sample)
    ranks = below + (above - below) * np.random.default_rng(0).random(below.shape)
    ranks.sort(axis=1)
    gaps = np.diff(ranks, prepend=0, append=1).max(axis=1) - 2 / len(sample)
    empty = gaps > max(GAP, 1 - (FALSE_ALARM / dim / count) ** (1 / count))
    centred = 2 * ranks - 1
    # Runs that lean towards both ends of a range hide no error, so the second test is one-sided.
    shifts = np.abs(centred.mean(axis=1)) * 3**0.5, np.mean(1 - 3 * centred**2, axis=1) * 5**0.5 / 2
    bar = max(SHIFT, _beyond_chance(3 * dim) / np.sqrt(count))
    return np.flatnonzero(empty | (np.maximum(*shifts) > bar))


def _dependence(runs: Matrix) -> tuple[Indices, Matrix]:
    dim, spreads = runs.shape[1], runs.std(axis=0)
    varied = np.flatnonzero(spreads > 1e-9)[:MOST_PAIRED]
    # Where most runs crowd together, the few far ones decide a correlation: Kish's effective size.
    weights = np.sum(((runs - runs.mean(axis=0))[:, varied] / spreads[varied]) ** 2, axis=1)
    if len(varied) < 2 or (count := weights.sum() ** 2 / (weights @ weights)) < 5:
        return varied[:0], np.empty((0, dim))
    correlations = np.corrcoef(runs[:, varied].T)
    bar = np.tanh(_beyond_chance(len(varied) ** 2) / np.sqrt(count - 3))
    others = np.abs(correlations - np.eye(len(varied)))
    paired = np.flatnonzero(others.max(axis=1) > max(CORRELATION, bar))
    partners, axes = others.argmax(axis=1)[paired], np.eye(len(varied))
    combinations = axes[paired] - np.sign(correlations[paired, partners])[:, None] * axes[partners]
    if count > 2 * len(varied) + 5:
        # Marchenko and Pastur's law gives the least eigenvalue of independent inputs.
        variances, vectors = np.linalg.eigh(correlations)
        fixed = vectors.T[variances < THIN * (1 - np.sqrt(len(varied) / count)) ** 2]
        combinations = np.vstack([combinations, fixed])
    involved = np.abs(combinations) > np.abs(combinations).max(axis=1, keepdims=True) / 4
    thin = np.zeros((len(combinations), dim))
    thin[:, varied] = combinations / spreads[varied]
    return varied[involved.any(axis=0)], thin / np.linalg.norm(thin, axis=1, keepdims=True)


def _clustered(runs: Matrix, sample: Matrix) -> bool:
    """Whether a run's nearest neighbour is nearer than a point of the domain's nearest run."""
    among = half_squared_distances(runs, runs)
    np.fill_diagonal(among, np.inf)
    near, far = _log_distances(among), _log_distances(half_squared_distances(sample, runs))
    # Two runs are often each other's nearest, so they count for about one.
    chance = np.sqrt(2 * far.var() / len(near) + far.var() / len(far))
    return bool(far.mean() - near.mean() > max(np.log(FARTHER), _beyond_chance(1) * chance))


def _log_distances(halves: Matrix) -> Vector:
    return np.asarray(np.log(halves.min(axis=1) + 1e-24) / 2)
