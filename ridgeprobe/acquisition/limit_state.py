"""Runs for a probability: where the side of the threshold is in doubt, and the density is high."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from ridgeprobe.acquisition.variance_reduction import by_covariance
from ridgeprobe.base.arrays import Indices, Mask, Matrix, Vector
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.problem.domain import FAR_SCORE, NormalSpace

# The runs of a round are picked from about this many points, whose covariance is taken in full.
CANDIDATES = 700
# With noise, the latest so many runs may be picked again.
REPLICABLE = 150
# So many candidates are slid along their rays, by these factors and then by so many bisections.
SLID, FACTORS, BISECTIONS = 150, np.geomspace(0.5, 6, 14), 8


def doubtful(weights: Vector, chances: Vector, most: int, rng: Generator) -> tuple[Indices, Vector]:
    """Draw rows by weight times the chance of being misjudged; return what each counts for."""
    misjudged = np.minimum(chances, 1 - chances)
    doubts = weights * misjudged
    # Gumbel's trick draws in proportion to the doubts without repeats, and falls back on any point.
    rows = np.argsort(-np.log(doubts + 1e-300) - rng.gumbel(size=len(doubts)))[:most]
    # Where the draw took in most of the doubt it is no longer in proportion, so weights make up.
    taken = np.sort(doubts)[::-1][: len(rows)].sum() / (doubts.sum() or 1)
    return rows, misjudged[rows] ** taken + 1e-300


def most_informative(
    posterior: GaussianPosterior, points: Matrix, worths: Vector, made: Matrix, count: int
) -> Matrix:
    """Pick what takes most off the ``points``' variance: them or, with noise, a run ``made``."""
    firsts = np.sort(np.unique(points, axis=0, return_index=True)[1])
    made = made if posterior.predictor.noise else made[:0]
    points = np.vstack([made, points[firsts]])
    worths = np.append(np.zeros(len(made)), worths[firsts])
    noises = posterior.latent_noise(points) ** 2
    return points[by_covariance(posterior.latent_covariance(points), worths, count, noises)]


def slid_to(
    posterior: GaussianPosterior,
    distribution: NormalSpace,
    scores: Matrix,
    deviations: float,
    masked: Callable[[Matrix], Mask],
) -> Matrix:
    """Move normal scores along their rays, until the margin is so many ``deviations`` above 0.

    A safe run says little of a hidden mode, so its runs are put where it is likelier to show. It
    would not show at the points that are ``masked``, so they stop short of those.
    """

    def at(factors: Vector) -> tuple[Matrix, Vector]:
        points, log_weights = distribution.from_normal(
            (factors[:, None] * scores).clip(-FAR_SCORE, FAR_SCORE)
        )
        mean, std = posterior.latent_moments(points)
        showing = np.isfinite(log_weights) & ~masked(points)
        return points, np.where(showing, mean / std - deviations, -np.inf)

    leads = np.array([at(np.full(len(scores), factor))[1] for factor in FACTORS])
    reached = (leads >= 0).any(axis=0)
    # A ray that never gets there is used only if none does, where it comes nearest.
    high = FACTORS[np.where(reached, (leads >= 0).argmax(axis=0), leads.argmax(axis=0))]
    for turn in range(1, BISECTIONS + 1):
        lower = high * (FACTORS[0] / FACTORS[1]) ** (0.5**turn)
        high = np.where(at(lower)[1] >= 0, lower, high)
    return np.asarray(at(high)[0][reached if reached.any() else slice(None)])
