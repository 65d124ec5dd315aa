"""The `Surrogate` seam: a fitted function, with what is not known of it."""

from collections.abc import Callable
from typing import Protocol, TypeAlias

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Array, Matrix, Vector

# Work arrays of about this many numbers stay in a core's cache.
CACHE_NUMBERS = 1 << 15
# S functions, as one that maps (n, d) points to (n, S) values.
Paths: TypeAlias = Callable[[Matrix], Matrix]


class Surrogate(Protocol):
    """A posterior over functions of (n, d) points. It never changes, and needs no training code.

    To add one, write a frozen dataclass of arrays, numbers and other surrogates, and mark it
    ``@stored("its-name")``, from ``base/archive.py``: files keep that name for good. With no
    posterior, subclass :class:`Certain`. Import it in ``__init__.py`` and list it in ``__all__``.
    Register its lowering in ``export/lowering.py``, which serves every format of export.
    ``tests/seams/test_posteriors.py`` holds it to this contract.
    """

    def values(self, points: Matrix) -> Vector:
        """Return the prediction. A point's value does not depend on the other points."""

    def gradients(self, points: Matrix) -> Matrix:
        """Return the (n, d) derivative of :meth:`values`."""

    def variances(self, points: Matrix) -> Vector:
        """Return the posterior's variance, or zeros for none. A model calibrates its scale."""

    def paths(self, count: int, rng: Generator, spread: float = 1.0) -> Paths:
        """Draw ``count`` functions from the posterior, with its deviations times ``spread``.

        A point always gives the same values, and the cost is in proportion to the points.
        """


class Certain:
    """The posterior of a fit that knows nothing of its own error."""

    def variances(self, points: Matrix) -> Vector:
        return np.zeros(len(points))

    def paths(self: Surrogate, count: int, rng: Generator, spread: float = 1.0) -> Paths:
        return lambda points: np.repeat(self.values(points)[:, None], count, axis=1)


def deviations_of(surrogate: Surrogate, count: int, rng: Generator, spread: float = 1.0) -> Paths:
    """Return the surrogate's paths less its values."""
    paths = surrogate.paths(count, rng, spread)
    return lambda points: paths(points) - surrogate.values(points)[:, None]


def in_blocks(function: Callable[[Matrix], Array], points: Matrix, rows: int) -> Array:
    """Apply ``function`` to ``rows`` points at a time, in memory that does not grow with n."""
    rows = max(rows, 1)
    first = function(points[:rows])
    if len(points) <= rows:
        return first
    result = np.empty((len(points), *first.shape[1:]), first.dtype)
    result[:rows] = first
    for start in range(rows, len(points), rows):
        result[start : start + rows] = function(points[start : start + rows])
    return result
