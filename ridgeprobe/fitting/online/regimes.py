"""Find the value of one input at which a simulator switches to another formula."""

import numpy as np

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.posterior.switch import Switch

# Each side needs this many runs more than its regression has terms.
SPARE_RUNS = 4
# This is added to the diagonal of the normal equations, and to each sum of squares.
RIDGE = 1e-9
# A place for the switch is not ruled out if it leaves up to this many times the best's squares.
NEARLY_AS_GOOD = 2


def regime_of(standard: Observations, least_gain: float) -> Switch | None:
    """Return a switch along the input at which the runs fall into two regimes.

    A quadratic without cross terms on each side must leave a sum of squares that is ``least_gain``
    times less than one of all the runs does. The switch lies between the sides' nearest runs. A run
    where the two formulas happen to agree could be on either side, and so does not narrow that gap.
    """
    points, count = standard.points, len(standard)
    terms = np.column_stack([np.ones(count), points, points**2])
    fewest = terms.shape[1] + SPARE_RUNS
    if count < 2 * fewest:
        return None
    sizes = np.arange(fewest, count - fewest + 1)
    best, found = _squares(terms, standard.y, np.array([count]))[0] / least_gain, None
    for axis, order in enumerate(np.argsort(points, axis=0).T):
        below = _squares(terms[order], standard.y[order], sizes)
        above = _squares(terms[order[::-1]], standard.y[order[::-1]], count - sizes)
        gaps = points[order[[sizes - 1, sizes]], axis]
        totals = np.where(gaps[0] < gaps[1], below + above, np.inf)
        if totals.min() < best:
            best = totals.min()
            possible = gaps[:, totals <= NEARLY_AS_GOOD * best]
            found = Switch(axis, possible.min(), possible.max())
    return found


def _squares(terms: Matrix, y: Vector, sizes: Vector) -> Vector:
    """Return yᵀy − yᵀX(XᵀX)⁻¹Xᵀy for the first rows, in each of these numbers."""
    grams = np.cumsum(terms[:, :, None] * terms[:, None], axis=0)[sizes - 1]
    moments = np.cumsum(terms * y[:, None], axis=0)[sizes - 1]
    weights = np.linalg.solve(grams + RIDGE * np.eye(terms.shape[1]), moments[..., None])[..., 0]
    left = np.cumsum(y**2)[sizes - 1] - np.sum(weights * moments, axis=1)
    return np.asarray(left.clip(0) + RIDGE * sizes)
