"""Runs that take the most off a posterior's variance, summed over many points (Cohn, 1996)."""

from functools import partial

import numpy as np
from numpy.random import Generator

from ridgeprobe.acquisition.placement import CANDIDATE_NUMBERS, avoiding
from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.fitting.prepare.failures import FailureRegion
from ridgeprobe.problem.domain import Domain

FEWEST_CANDIDATES = 2000
# So few paths span little of the true posterior. The rest acts as noise of this share of it.
UNSPANNED = 0.5
# Scores change slowly, so a large round is ranked anew only about this many times.
RANKINGS = 150
# Below this share of its prior, a variance is down to rounding.
ROUNDING = 1e-6


def candidates(domain: Domain, count: int, region: FailureRegion | None, rng: Generator) -> Matrix:
    """Draw the unit points from which a round of ``count`` is picked, and on which it is judged."""
    most = CANDIDATE_NUMBERS // len(domain.free)
    size = max(min(max(FEWEST_CANDIDATES, 5 * count), most), 2 * count)
    return avoiding(region, partial(domain.draw, rng), size)


def by_paths(paths: Matrix, count: int, noises: Vector, worths: Vector) -> Indices:
    """Pick rows of the (n, S) ``paths``, conditioning on each pick before the next.

    With deviations D and a covariance C of the paths' weights, a run at row d takes
    dᵀC·DᵀD·Cd / (dᵀCd + noise) off the summed variance. That is multiplied by its entry of
    ``worths``.
    """
    deviations = paths - paths.mean(axis=1, keepdims=True)
    typical = np.mean(deviations**2) or 1
    deviations /= np.sqrt(typical * paths.shape[1])
    gram, unexplained = deviations.T @ deviations, UNSPANNED + noises / typical
    covariance, picks = np.eye(len(gram)), np.empty(count, np.intp)
    for turn in range(count):
        if turn % (1 + count // RANKINGS) == 0:
            shaped = deviations @ covariance
            variances = np.sum(shaped * deviations, axis=1)
            gains = worths * np.sum(shaped @ gram * shaped, axis=1) / (variances + unexplained)
        gains[picks[:turn]] = -np.inf
        picks[turn] = pick = gains.argmax()
        column = covariance @ deviations[pick]
        covariance -= np.outer(column, column) / (column @ deviations[pick] + unexplained[pick])
    return picks


def by_covariance(covariance: Matrix, weights: Vector, count: int, noises: Vector) -> Indices:
    """The same from an exact covariance, for Σᵢ weightsᵢ·(the share of point i's variance).

    A point whose run has a variance in ``noises`` may be picked again.
    """
    scales = np.sqrt(covariance.diagonal())
    picks = np.empty(min(count, len(weights)), np.intp)
    left, noises = covariance / np.outer(scales, scales), noises / scales**2
    for turn in range(len(picks)):
        # Where the variance is down to rounding, the matrix is no longer positive.
        np.clip(left, -1, 1, out=left)
        gains = weights @ left**2 / np.maximum(left.diagonal() + noises, ROUNDING)
        gains[picks[:turn][noises[picks[:turn]] == 0]] = -np.inf
        picks[turn] = pick = gains.argmax()
        left -= np.outer(left[pick], left[pick]) / (
            max(left[pick, pick], 0) + noises[pick] + ROUNDING
        )
    return picks
