"""A metric for inputs that come in a meaningful order, as loads, patches and modes often do.

The kernel sees z = xA, with A = diag(r)·normalised(I + c·S + e·11ᵀ/√d). S smooths along the index,
so inputs that stand near each other may act through their sum, and the last term lets all of them.
The logarithms of the relevances r are smoothed along the index too. Where the order means nothing,
the likelihood takes c, e and that smoothing towards 0, which leaves one length scale an input.
"""

from collections.abc import Callable
from dataclasses import astuple
from typing import TypeAlias

import numpy as np
from scipy import linalg, special

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.fitting.config import MetricConfig

# The hyperparameters that the inputs share, in the order of `MetricConfig`.
SHARED_BY_METRIC = 4
# A matrix, and the function that turns a gradient in it into one in what it was made of.
Differentiable: TypeAlias = tuple[Matrix, Callable[[Matrix], Matrix]]


def ordered_metric(log_relevances: Vector, raw: Vector, config: MetricConfig) -> Differentiable:
    """Return A. Its gradient is in the ``log_relevances``, and then in the shared ``raw``."""
    dim = len(log_relevances)
    means, spreads = np.array(astuple(config)).T
    neighbours, common, reach, relevance_reach = np.exp(means + spreads * raw)
    smoother, by_reach = _smoother(reach, dim)
    relevance_smoother, by_relevance_reach = _smoother(relevance_reach, dim)
    mixing, by_mixing = _normalised(np.eye(dim) + neighbours * smoother + common / dim**0.5)
    relevances = np.exp(relevance_smoother @ log_relevances)[:, None]
    matrix = relevances * mixing

    def pull_back(by_matrix: Matrix) -> Vector:
        by_smoothed = np.sum(by_matrix * matrix, axis=1)
        by_sum = by_mixing(relevances * by_matrix)
        shared = [
            neighbours * np.vdot(by_sum, smoother),
            common / dim**0.5 * by_sum.sum(),
            by_reach(neighbours * by_sum),
            by_relevance_reach(np.outer(by_smoothed, log_relevances)),
        ]
        return np.append(by_smoothed @ relevance_smoother, spreads * shared)

    return matrix, pull_back


def _smoother(reach: float, dim: int) -> Differentiable:
    """Return ρ^|i − j| normalised, for ρ = reach / (1 + reach). Its gradient is in log(reach)."""
    ratio, lags = special.expit(np.log(reach)), np.arange(dim)
    smoother, by_powers = _normalised(linalg.toeplitz(ratio**lags))
    rates = linalg.toeplitz(lags * ratio**lags * (1 - ratio))
    return smoother, lambda by_smoother: np.asarray(np.vdot(by_powers(by_smoother), rates))


def _normalised(matrix: Matrix) -> Differentiable:
    """Scale a square matrix so that its rows have a mean squared length of 1."""
    length = np.linalg.norm(matrix) / len(matrix) ** 0.5
    scaled = matrix / length
    return scaled, lambda by: (by - scaled * np.vdot(by, scaled) / len(matrix)) / length
