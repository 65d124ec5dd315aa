"""The probability that a posterior's function is past a threshold, with its uncertainty."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import special

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.fitting.prepare.censoring import Threshold
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.problem.domain import InputDistribution
from ridgeprobe.uq.rare import LEAST_PROBABILITY, RareRegion, sample_region

# The spread of a probability is taken from this many paths, at this many doubtful points.
PATHS, PATH_POINTS = 500, 700
# The draws that `particles` is stated for. Beyond this many inputs, there are fewer of both.
USUAL_DRAWS, USUAL_INPUTS = 20_000, 40


@dataclass(frozen=True)
class SamplingConfig:
    # The sampled region reaches this many deviations beyond the predicted limit state.
    doubt: float = 2.5
    # The chains of subset simulation grow as the root of the draws, up to half as many again as
    # this.
    particles: int = 3000
    fewest_particles: int = 300
    fewest_draws: int = 2000


@dataclass(frozen=True)
class LimitState:
    """Where a ``posterior`` meets a ``threshold``. Margins are latent, and positive past it."""

    posterior: GaussianPosterior
    threshold: Threshold

    def margins(self, points: Matrix) -> tuple[Vector, Vector]:
        """Return the mean margin of one run at each point, and its deviation."""
        mean, std = self.posterior.latent_moments(points)
        return self._from_latent(mean), np.hypot(std, self._noise_std)

    def path_chances(self, points: Matrix, count: int, rng: Generator) -> Matrix:
        """Return the (n, count) chances of a run being past it, were each path the function."""
        latent = self.posterior.to_latent(self.posterior.paths(count, rng)(points)[:, 0])
        return np.asarray(special.ndtr(self._from_latent(latent) / self._noise_std))

    @property
    def _noise_std(self) -> float:
        return float(max(self.posterior.noise**0.5, 1e-100))

    def _from_latent(self, latent: Vector) -> Vector:
        level = self.posterior.to_latent(self.threshold.level)
        return np.asarray(self.threshold.side * (latent - level))


@dataclass(frozen=True)
class FailureSample:
    """A weighted sample of the ``region`` that could be failing, as ``points`` with ``chances``.

    The ``probability`` is Σ weights·chances, or 0 if that is too small to measure. Sampling gives
    its logarithm the ``log_variance``. ``ratios`` holds each path's own probability, over it.
    """

    region: RareRegion
    points: Matrix
    chances: Vector
    probability: float
    log_variance: float
    ratios: Vector


def sample_failures(
    limit: LimitState,
    distribution: InputDistribution,
    draws: int,
    config: SamplingConfig,
    rng: Generator,
) -> FailureSample:
    def hopeful(points: Matrix) -> Vector:
        margins, deviations = limit.margins(points)
        return margins + config.doubt * deviations

    share = min(USUAL_INPUTS / distribution.dim, 1)
    particles = int(config.particles * min(share * (draws / USUAL_DRAWS) ** 0.5, 1.5))
    particles = max(particles, config.fewest_particles)
    draws = max(int(draws * share), config.fewest_draws)
    region = sample_region(distribution, hopeful, particles, draws, rng)
    points = distribution.from_normal(region.scores)[0]
    chances = special.ndtr(np.divide(*limit.margins(points)))
    terms = region.weights * chances
    if (probability := min(float(terms.sum()), 1.0)) < LEAST_PROBABILITY:
        return FailureSample(region, points, chances, 0.0, 0.0, np.ones(PATHS))
    log_variance = region.log_variance
    if region.draws:
        log_variance = max(float(terms @ terms) / probability**2 - 1 / region.draws, 0)
    changes = _changes(limit, points, region.weights, chances, rng)
    ratios = np.maximum(1 + changes / probability, 1e-9)
    return FailureSample(region, points, chances, probability, log_variance, ratios)


def _changes(
    limit: LimitState, points: Matrix, weights: Vector, chances: Vector, rng: Generator
) -> Vector:
    """Return how far each path moves the probability, by importance sampling of doubtful points."""
    spreads = np.sqrt(chances * (1 - chances))
    if not (total := weights @ spreads):
        return np.zeros(PATHS)
    rows = rng.choice(len(points), PATH_POINTS, p=weights * spreads / total)
    changes = limit.path_chances(points[rows], PATHS, rng) - chances[rows, None]
    return np.asarray(total / len(rows) * (1 / spreads[rows]) @ changes)
