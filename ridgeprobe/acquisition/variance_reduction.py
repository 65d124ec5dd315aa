"""Runs that take the most off a posterior's variance, summed over many points (Cohn, 1996)."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

from ridgeprobe.acquisition.placement import CANDIDATE_NUMBERS, avoiding
from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.fitting.prepare.failures import FailureRegion
from ridgeprobe.posterior import Surrogate
from ridgeprobe.problem.domain import Domain, Parameterisation

# The paths taken from each member of a committee, and the fewest candidates that they judge.
PATHS, FEWEST_CANDIDATES = 24, 2000
# So few paths span little of the true posterior. The rest acts as noise of this share of it.
UNSPANNED = 0.5
# Scores change slowly, so a large round is ranked anew only about this many times.
RANKINGS = 150
# Below this share of its prior, a variance is down to rounding.
ROUNDING = 1e-6


def over_domain(
    domain: Domain,
    committee: Sequence[Surrogate],
    coordinates: Parameterisation,
    count: int,
    region: FailureRegion | None,
    rng: Generator,
) -> Matrix:
    """Return the unit points that would most shrink the committee's variance over the domain.

    Its members take the unit points of their own ``coordinates``.
    """
    most = CANDIDATE_NUMBERS // len(domain.free)
    size = max(min(max(FEWEST_CANDIDATES, 5 * count), most), 2 * count)
    seen = candidates = avoiding(region, partial(domain.draw, rng), size)
    if len(domain.parameterisations) > 1:
        seen = coordinates.to_unit(domain.from_unit(candidates))
    paths = np.hstack([member.paths(PATHS, rng)(seen) for member in committee])
    return candidates[by_paths(paths, count)]


def by_paths(paths: Matrix, count: int) -> Indices:
    """Pick rows of the (n, S) ``paths``, conditioning on each pick before the next.

    With deviations D and a covariance C of the paths' weights, a run at row d takes
    dᵀC·DᵀD·Cd / (dᵀCd + noise) off the summed variance.
    """
    deviations = paths - paths.mean(axis=1, keepdims=True)
    deviations /= np.sqrt(np.mean(np.sum(deviations**2, axis=1))) or 1
    gram = deviations.T @ deviations
    covariance, picks = np.eye(len(gram)), np.empty(count, np.intp)
    for turn in range(count):
        if turn % (1 + count // RANKINGS) == 0:
            shaped = deviations @ covariance
            variances = np.sum(shaped * deviations, axis=1)
            gains = np.sum(shaped @ gram * shaped, axis=1) / (variances + UNSPANNED)
        gains[picks[:turn]] = -np.inf
        picks[turn] = pick = gains.argmax()
        column = covariance @ deviations[pick]
        covariance -= np.outer(column, column) / (column @ deviations[pick] + UNSPANNED)
    return picks


def by_covariance(covariance: Matrix, weights: Vector, count: int) -> Indices:
    """The same from an exact covariance, for Σᵢ weightsᵢ·(the share of point i's variance)."""
    scales, picks = np.sqrt(covariance.diagonal()), np.empty(min(count, len(weights)), np.intp)
    left = covariance / np.outer(scales, scales)
    for turn in range(len(picks)):
        # Where the variance is down to rounding, the matrix is no longer positive.
        np.clip(left, -1, 1, out=left)
        gains = weights @ left**2 / np.maximum(left.diagonal(), ROUNDING)
        gains[picks[:turn]] = -np.inf
        picks[turn] = pick = gains.argmax()
        left -= np.outer(left[pick], left[pick]) / (max(left[pick, pick], 0) + ROUNDING)
    return picks
