"""Sizes of samples that neither overflow nor give way to a few wild values."""

import numpy as np

from ridgeprobe.base.arrays import Array


def rms(values: Array, axis: int = 0) -> Array:
    """Return the root mean square, which neither overflows nor underflows as squares might."""
    return np.asarray(np.hypot.reduce(np.abs(values), axis=axis) / values.shape[axis] ** 0.5)


def usual_range(values: Array) -> Array:
    """Return each column's range from its 10th to its 90th percentile."""
    return np.asarray(np.ptp(np.quantile(values, [0.1, 0.9], axis=0), axis=0))


def robust_std(values: Array) -> Array:
    """Return half the range of each column's middle 68 %: for a normal, its standard deviation."""
    return np.asarray(np.ptp(np.quantile(values, [0.16, 0.84], axis=0), axis=0) / 2)
