"""Runs for a probability: where the side of the threshold is in doubt, and the density is high."""

import numpy as np
from numpy.random import Generator

from ridgeprobe.acquisition.variance_reduction import by_covariance
from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.posterior.gaussian import GaussianPosterior

# The runs of a round are picked from about this many points, whose covariance is taken in full.
CANDIDATES = 700


def near_limit_state(
    posterior: GaussianPosterior,
    points: Matrix,
    weights: Vector,
    chances: Vector,
    count: int,
    rng: Generator,
) -> Matrix:
    """Pick from ``points`` with sampling ``weights``, which are past it with these ``chances``."""
    misjudged = np.minimum(chances, 1 - chances)
    doubts = weights * misjudged
    # Gumbel's trick draws in proportion to the doubts without repeats, and falls back on any point.
    keys = np.log(doubts + 1e-300) + rng.gumbel(size=len(doubts))
    rows = np.argsort(-keys)[: max(CANDIDATES, 3 * count)]
    rows = rows[np.sort(np.unique(points[rows], axis=0, return_index=True)[1])]
    # Where the draw took in most of the doubt it is no longer in proportion, so weights make up.
    taken = np.sort(doubts)[::-1][: len(rows)].sum() / (doubts.sum() or 1)
    covariance = posterior.latent_covariance(points[rows])
    return points[rows[by_covariance(covariance, misjudged[rows] ** taken + 1e-300, count)]]
