"""The probability that a run is past a threshold, by any of several modes, with its uncertainty."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.random import Generator
from scipy import special

from ridgeprobe.base.arrays import Mask, Matrix, Vector
from ridgeprobe.fitting.band import Z95
from ridgeprobe.fitting.prepare.censoring import Threshold
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.problem.domain import NormalSpace
from ridgeprobe.uq.rare import LEAST_PROBABILITY, RareRegion, sample_region

# The sampled region reaches this many deviations beyond the predicted limit state.
REACH = 2.5
# The spread of a probability is taken from this many paths, at this share of the draws: the
# doubtful ones. It takes at least so many.
PATHS, PATH_SHARE, PATH_POINTS = 500, 0.03, 700
# A path has little left if its probability is under this share of the mean's.
LITTLE_LEFT = 0.3
# The draws that `particles` is stated for. Beyond so many inputs, there are fewer of each.
USUAL_DRAWS, DRAWN_INPUTS, CHAINED_INPUTS = 20_000, 40, 100


@dataclass(frozen=True)
class SamplingConfig:
    # The chains of subset simulation grow as the root of the draws, up to half as many again as
    # this.
    particles: int = 1200
    fewest_particles: int = 300
    fewest_draws: int = 2000


@dataclass(frozen=True)
class WithNoise:
    """The ``inputs``, and after them the normal scores of a run's noise in ``count`` outputs."""

    inputs: NormalSpace
    count: int

    @property
    def dim(self) -> int:
        return self.inputs.dim + self.count

    def from_normal(self, scores: Matrix) -> tuple[Matrix, Vector]:
        own, noise = np.hsplit(scores, [self.inputs.dim])
        points, log_weights = self.inputs.from_normal(own)
        return np.hstack([points, noise]), log_weights


class FailureMode(Protocol):
    """One way to fail, as far as posteriors know it. Points may be those of :class:`WithNoise`."""

    def margins(self, points: Matrix) -> tuple[Vector, Vector]:
        """Return a margin that is positive where it fails, and its deviation."""

    def chances(self, points: Matrix) -> Vector:
        """Return the belief that each point fails."""

    def path_failures(self, points: Matrix, count: int, rng: Generator) -> Mask:
        """Mark the (n, count) points that would fail, were each path the function."""

    def run_scores(self, inputs: Matrix) -> Vector:
        """Return by how many deviations a run would fail, allowing for twice its noise."""

    def least_known(self, points: Matrix) -> GaussianPosterior:
        """Return the posterior that leaves the most doubt at these points."""


@dataclass(frozen=True)
class LimitState:
    """Where a ``posterior`` meets a ``threshold``. Margins are latent, and positive past it.

    It is a :class:`FailureMode`. A run's noise moves the threshold that the function must pass.
    """

    posterior: GaussianPosterior
    threshold: Threshold

    def margins(self, points: Matrix) -> tuple[Vector, Vector]:
        mean, std = self.posterior.latent_moments(self.inputs(points))
        levels, doubts = self._levels(points, mean, std)
        return self.threshold.side * (mean - levels), np.maximum(np.hypot(std, doubts), 1e-100)

    def chances(self, points: Matrix) -> Vector:
        return np.asarray(special.ndtr(np.divide(*self.margins(points))))

    def path_failures(self, points: Matrix, count: int, rng: Generator) -> Mask:
        posterior, inputs = self.posterior, self.inputs(points)
        latent = posterior.to_latent(posterior.paths(count, rng)(inputs)[:, 0])
        levels, doubts = self._levels(points, *posterior.latent_moments(inputs))
        moved = levels[:, None] + np.outer(doubts, rng.standard_normal(count))
        return np.asarray(self.threshold.side * (latent - moved) > 0)

    def run_scores(self, inputs: Matrix) -> Vector:
        margins, deviations = self.margins(inputs)
        return np.asarray(margins / np.hypot(deviations, 2 * self.posterior.latent_noise(inputs)))

    def least_known(self, points: Matrix) -> GaussianPosterior:
        return self.posterior

    def inputs(self, points: Matrix) -> Matrix:
        return points[:, : self.posterior.domain.dim]

    def _levels(self, points: Matrix, latent: Vector, stds: Vector) -> tuple[Vector, Vector]:
        """Return the latent threshold at each point, and how far the noise's doubt may move it."""
        posterior = self.posterior
        inputs = self.inputs(points)
        level = self.threshold.level
        if not (noise := posterior.predictor.noise) or inputs.shape == points.shape:
            return np.full(len(points), posterior.to_latent(level)), np.zeros(len(points))
        unit = posterior.domain.to_unit(inputs)
        means = posterior.from_latent(latent)
        shifts = noise.stds(unit, means[:, None])[:, 0] * noise.residuals_at(points[:, -1])
        doubts = shifts * noise.log_doubts(unit) / posterior.stretch(means)
        together = 2 * np.maximum(noise.coupling * doubts, 0) * stds
        return posterior.to_latent(level - shifts), np.copysign(
            np.sqrt(doubts**2 + together), doubts
        )


@dataclass(frozen=True)
class FailureSample:
    """A weighted sample of the ``region`` in which a ``limit`` could be failing.

    Its ``points`` are past it with these ``chances``. Their ``weights`` are 0 where an earlier mode
    has failed. ``by_path`` holds each path's probability, and sampling adds the ``variance``.
    """

    limit: FailureMode
    region: RareRegion
    points: Matrix
    weights: Vector
    chances: Vector
    by_path: Vector
    variance: float


def sample_modes(
    limits: Sequence[FailureMode],
    distribution: NormalSpace,
    failed: Matrix,
    draws: int,
    config: SamplingConfig,
    rng: Generator,
) -> list[FailureSample]:
    """Sample each mode apart, since no one search would find both a steep and a shallow one.

    Their probabilities add up. ``failed`` holds the normal scores of the runs that have failed.
    """
    share = min(CHAINED_INPUTS / distribution.dim, 1)
    particles = int(config.particles * min(share * (draws / USUAL_DRAWS) ** 0.5, 1.5))
    particles = max(particles, config.fewest_particles)
    draws = max(int(draws * min(DRAWN_INPUTS / distribution.dim, 1)), config.fewest_draws)
    samples = []
    for place, limit in enumerate(limits):

        def hopeful(points: Matrix, limit: FailureMode = limit) -> Vector:
            margins, deviations = limit.margins(points)
            return margins + REACH * deviations

        region = sample_region(distribution, hopeful, particles, draws, rng, failed)
        points = distribution.from_normal(region.scores)[0]
        weights = region.weights
        for earlier in limits[:place]:
            weights = weights * (earlier.margins(points)[0] <= 0)
        samples.append(_measured(limit, region, points, weights, rng))
    return samples


def _measured(
    limit: FailureMode, region: RareRegion, points: Matrix, weights: Vector, rng: Generator
) -> FailureSample:
    """Weigh where the mean fails; then how far each path differs, at a draw of doubtful points."""
    chances = limit.chances(points)
    terms, mean_fails = weights * chances, chances > 0.5
    by_path = np.full(PATHS, weights @ mean_fails)
    if terms.sum() < LEAST_PROBABILITY:
        return FailureSample(limit, region, points, weights, chances, np.zeros(PATHS), 0.0)
    spreads = np.sqrt(chances * (1 - chances))
    if total := weights @ spreads:
        count = max(int(PATH_SHARE * region.draws), PATH_POINTS)
        rows = rng.choice(len(points), count, p=weights * spreads / total)
        failures = limit.path_failures(points[rows], PATHS, rng)
        shares = total / len(rows) / spreads[rows]
        moved = by_path + shares @ (1.0 * failures - mean_fails[rows, None])
        # Where little is left, the error of a difference would swamp it. It is then added up anew.
        by_path = np.where(moved < LITTLE_LEFT * by_path, shares @ failures, moved)
    by_path = by_path.clip(0, 1)
    # The answer is the median over the paths. Where a few paths fail far more widely than the rest,
    # it rests only on the points where the mean fails, so their sampling error may be the greater.
    median, failing = float(np.median(by_path)), weights * mean_fails
    variance = max(
        region.variance_of(terms * (median / terms.sum())),
        region.variance_of(failing * (median / max(failing.sum(), median, LEAST_PROBABILITY))),
    )
    return FailureSample(limit, region, points, weights, chances, by_path, variance)


@dataclass(frozen=True)
class ProbabilityReading:
    """A probability, its 95 % interval, and the greater ``factor`` to its ends, sampling apart."""

    value: float
    lower: float
    upper: float
    factor: float = 1.0
    log_variance: float = 0.0


def reading_of(
    samples: Sequence[FailureSample],
    last: tuple[float, float] | None,
    rng: Generator,
    move_share: float,
    least_factor: float,
) -> ProbabilityReading:
    """Add up the modes, and spread the paths' totals by what they cannot show.

    Three lognormal factors do that: the ``move_share`` of the squared move since the ``last`` value
    and log variance; sampling; and the ``least_factor`` that a few fresh runs cannot vouch beyond.
    """
    by_path = np.minimum(np.sum([each.by_path for each in samples], axis=0), 1)
    if (value := float(np.median(by_path))) < LEAST_PROBABILITY:
        upper = max(LEAST_PROBABILITY, sum(float(each.weights.sum()) for each in samples))
        return ProbabilityReading(
            0.0, 0.0, min(upper, 1), 1.0 if upper == LEAST_PROBABILITY else np.inf
        )

    def spread(values: Vector, log_variance: float) -> Vector:
        return np.asarray(values * np.exp(log_variance**0.5 * rng.standard_normal(len(values))))

    sampling = sum(each.variance for each in samples) / value**2
    if last and last[0] > 0:
        move = np.log(last[0] / value) ** 2 - 4 * (sampling + last[1])
        by_path = spread(by_path, np.clip(move_share * move, 0, 1))
    low, high = np.quantile(by_path, [0.025, 0.975])
    unseen = (np.log(least_factor) / Z95) ** 2
    lower, upper = np.quantile(spread(by_path, sampling + unseen), [0.025, 0.975])
    factor = max(value / max(low, 1e-300), high / value)
    return ProbabilityReading(value, min(lower, value), np.clip(upper, value, 1), factor, sampling)
