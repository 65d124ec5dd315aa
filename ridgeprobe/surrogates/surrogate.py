"""The `Surrogate` seam: a fitted function, with what is not known of it."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Array, Matrix, Vector

# Work arrays of about this many numbers stay in a core's cache.
CACHE_NUMBERS = 1 << 15


class Surrogate(Protocol):
    """A posterior over functions of (n, d) points. It never changes, and needs no training code.

    To add one, write a frozen dataclass of arrays, numbers and other surrogates, and mark it
    ``@stored("its-name")``, from ``base/archive.py``: files keep that name for good. With no
    posterior, subclass :class:`Certain`. Import it in ``__init__.py`` and list it in ``__all__``.
    Register its lowering in ``export/lowering.py``, which serves every format of export.
    ``tests/seams/test_surrogates.py`` holds it to this contract.
    """

    def values(self, points: Matrix) -> Vector:
        """Return the prediction. A point's value does not depend on the other points."""

    def gradients(self, points: Matrix) -> Matrix:
        """Return the (n, d) derivative of :meth:`values`."""

    def variances(self, points: Matrix) -> Vector:
        """Return the posterior's variance, or zeros for none. A model calibrates its scale."""

    def draws(self, points: Matrix, rng: Generator) -> Matrix:
        """Return (n, S) joint draws with about that mean and variance. S is its own to choose."""


class Certain:
    """The posterior of a fit that knows nothing of its own error."""

    def variances(self, points: Matrix) -> Vector:
        return np.zeros(len(points))

    def draws(self: Surrogate, points: Matrix, rng: Generator) -> Matrix:
        return self.values(points)[:, None]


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
