"""Learn how runs scatter: the noise's size, how that varies, and its shape.

A pilot fit of the mean and a fit of the noise take turns, as in Kersting and others' (2007) most
likely heteroscedastic process. Replicates and left-out residuals both speak of the noise.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial import hermite_e
from numpy.random import Generator
from scipy import special

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.base.measures import usual_range
from ridgeprobe.fitting.config import FitConfig, NoiseConfig
from ridgeprobe.fitting.features import features_for
from ridgeprobe.fitting.fitters.gp.likelihood import MarginalLikelihood, inverse, tune
from ridgeprobe.fitting.fitters.gp.single import scouting
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.posterior import Features, Projected, Surrogate
from ridgeprobe.posterior.noise import Noise
from ridgeprobe.posterior.transform import OutputTransform
from ridgeprobe.posterior.warps import unwarp_output

# The steps of Fisher scoring for a level, and the most that one run may ask of the log variance.
SCORING_STEPS, LARGEST_STEP = 8, 8.0
# The table of the noise's quantiles has this many rows.
KNOTS = 41
# A term of its shape is shrunk to 0 where its square is this share of one that stands out.
SHRINKAGE = 0.25


@dataclass(frozen=True)
class Scatter:
    """What each row shows of the noise, in multiples of the output's range.

    The mean of its ``counts`` runs has this left-out ``miss``, of which the pilot's doubt explains
    the variance ``doubts``. Its runs' squares about that mean sum to ``squares``.
    """

    misses: Vector
    doubts: Vector
    squares: Vector
    counts: Vector

    def cost(self, variances: Vector) -> float:
        """Return minus the log likelihood, were a run's noise normal with these variances."""
        totals = self.doubts + variances / self.counts
        of_means = self.misses**2 / totals + np.log(totals)
        within = self.squares / variances + (self.counts - 1) * np.log(variances)
        return float(np.sum(of_means + within) / 2)

    def scoring(self, variances: Vector) -> tuple[Vector, Vector]:
        """Return each row's score in its log variance, and its Fisher information."""
        totals = self.doubts + variances / self.counts
        shares, freedoms = 1 - self.doubts / totals, self.counts - 1
        scores = shares * (self.misses**2 / totals - 1) + self.squares / variances - freedoms
        return scores / 2, (shares**2 + freedoms) / 2 + 1e-9

    def scaled(self, variances: Vector) -> Vector:
        """Return the likeliest multiple of these variances."""
        for _ in range(SCORING_STEPS):
            scores, information = self.scoring(variances)
            variances = variances * np.exp(np.clip(scores.sum() / information.sum(), -2, 2))
        return variances


@dataclass(frozen=True)
class _Pilot:
    """A quick fit of the mean, in the user's units. ``means`` are its predictions at every row.

    ``left_out`` holds its leave-one-out predictions of the rows that it was fitted to, and ``stds``
    their standard deviations. ``others`` are the means from which the noise's size is taken: the
    left-out ones, where a row's neighbours predict it well. Otherwise a high run would raise its
    own mean, and so its own noise, and count for less than a low one.
    """

    means: Vector
    others: Vector
    left_out: Vector
    stds: Vector

    @classmethod
    def of(
        cls,
        likelihood: MarginalLikelihood,
        raw: Vector,
        transform: OutputTransform,
        points: Matrix,
        seen: Indices,
    ) -> "_Pilot":
        gp, factor, weights = likelihood.solve(raw)
        means = transform.inverse(gp.values(points))
        precisions = inverse(factor).diagonal()
        doubts = np.maximum(1 / precisions - gp.run_noises, 0)
        # The warps are undone exactly. Along their tangent at a run from the noise's long tail,
        # its miss would count several times over.
        latent = likelihood.stencil.warped(np.array([gp.output_warp])).values - weights / precisions
        left_out = transform.inverse(unwarp_output(latent, gp.output_warp)[0])
        # The truth may lie anywhere between the two predictions, so the steeper tangent is taken.
        stretches = transform.latent_stretch(np.array([means[seen], left_out]), gp.output_warp)
        others = means.copy()
        others[seen] = np.where(doubts * precisions < 0.5, left_out, means[seen])
        return cls(means, others, left_out, stretches.max(axis=0) * np.sqrt(doubts))


def learn_noise(
    observations: Observations,
    deviations: Vector,
    rows: Indices,
    basis: Matrix | None,
    logarithmic: bool,
    rng: Generator,
    config: FitConfig,
) -> tuple[Observations, Noise] | None:
    """Return a scalar's observations with their known noise and expected values, and the noise.

    Run i lies ``deviations[i]`` from the mean of its row, ``rows[i]``. ``basis`` is any ridge's.
    Return None if the replicates show that the pilot's residuals are mostly its own misfit.
    """
    settings = config.noise
    span = float(np.ptp(observations.y) + np.ptp(deviations))
    counts, gp = observations.counts, scouting(config.gp)
    features = features_for(observations, basis, config.selection)
    seen = np.argsort(-counts + rng.random(len(counts)))[: settings.rows]
    unit = observations.points
    squares = np.bincount(rows, (deviations / span) ** 2)
    mapped = observations.at(features.of(unit))
    # At first only part of the replicates' noise is taken as known: they may lie where it is loud.
    pooled = squares.sum() / np.sum(counts - 1)
    variances = np.full(len(counts), settings.first_share * pooled)
    raw = None
    for _ in range(settings.passes):
        mapped = replace(mapped, noise=(span**2 * variances / counts)[:, None])
        standard, transform = mapped.only(seen).standardised(logarithmic)
        likelihood = MarginalLikelihood(standard, gp)
        if raw is None:
            raw = tune(standard, rng, gp)
        else:
            tuned = MarginalLikelihood(standard.at_most(gp.tuning_rows, rng), gp)
            raw = tuned.minimised(raw, config.online.evaluations)
        pilot = _Pilot.of(likelihood, raw, transform, mapped.points, seen)
        means, others = pilot.means, pilot.others
        misses = (mapped.y[seen] - pilot.left_out) / span
        scatter = Scatter(misses, (pilot.stds / span) ** 2, squares[seen], 1.0 * counts[seen])
        found = _fitted(scatter, mapped.only(seen), others[seen], pooled, features, settings)
        if found is None:
            return None
        noise = found
        variances = noise.stds(unit, others[:, None])[:, 0] ** 2
        centres = means
        if logarithmic:
            # About a mean that is smaller than its noise, the logarithm's tangent is so steep that
            # one high run would land among the largest values.
            centres = np.maximum(means, span * np.sqrt(variances / counts))
        mapped = replace(mapped, expected=centres)

    # A run lies from the pilot without its row by its row's miss, and by its own deviation.
    misses, doubts = np.full((2, len(counts)), np.inf)
    misses[seen], doubts[seen] = scatter.misses, scatter.doubts
    own = (doubts < variances)[rows]
    residuals = (misses[rows] + deviations / span)[own] / np.sqrt(doubts + variances)[rows][own]
    noise = _shaped(replace(noise, level=span * noise.level), residuals, settings)
    known = (span**2 * variances / counts)[:, None]
    return replace(observations, noise=known, expected=centres), noise


def excess(
    variances: Vector, weights: Vector, measured: float, count: float, config: NoiseConfig
) -> float:
    """Return the rows' learnt ``variances`` over the most that one ``measured`` on runs allows.

    Those ``count`` runs were spread over the rows as the ``weights`` are. An excess is what the
    pilot could not follow, such as a ridge across many inputs: in its residuals, that passes for
    noise.
    """
    largest = variances.max()
    mean, square = (np.average((variances / largest) ** k, weights=weights) for k in (1, 2))
    # Satterthwaite's degrees of freedom: a few loud rows decide a sum of squares.
    freedom = count * mean**2 / square
    allowed = measured * freedom / special.chdtri(freedom, config.roughness_level)
    return float(largest * mean / allowed) if allowed else np.inf


def _fitted(
    scatter: Scatter,
    runs: Observations,
    means: Vector,
    start: float,
    features: Features,
    config: NoiseConfig,
) -> Noise | None:
    """Try Taylor's power law in the mean, and then a smooth factor in the inputs on top of it."""
    laws = [
        (scatter.scaled(start * law.growth(means) ** 2), law) for law in _power_laws(means, config)
    ]
    variances, noise = min(
        laws,
        key=lambda pair: (
            scatter.cost(pair[0])
            + config.evidence * (bool(pair[1].power) + bool(pair[1].origin) / 2)
        ),
    )
    factor = _log_factor(scatter, runs, variances, config)
    shape = noise.growth(means) ** 2
    if factor:
        shape = shape * np.exp(2 * factor.values(runs.points))
    variances = scatter.scaled(shape * np.exp(np.mean(np.log(variances / shape))))

    # What the replicates rule out as noise is the simulator's own roughness.
    if freedom := np.sum(scatter.counts - 1):
        pooled = scatter.squares.sum() / freedom
        if excess(variances, scatter.counts - 1, pooled, freedom, config) > config.misfit:
            return None
        most = np.sum(scatter.squares / variances) / special.chdtri(freedom, config.roughness_level)
        variances = variances * min(most, 1)
    scores, information = scatter.scoring(variances)
    # The sandwich estimate allows for long tails. A power is a second thing to estimate.
    doubt = np.sqrt(max(scores @ scores, information.sum())) / information.sum() / 2
    doubt *= np.sqrt(1 + bool(noise.power))
    return replace(
        noise,
        level=np.sqrt(variances[:1] / shape[:1]),
        log_factor=factor and Projected(features, factor),
        doubt=float(min(doubt, 1)),
    )


def _power_laws(means: Vector, config: NoiseConfig) -> Iterator[Noise]:
    """Yield even noise, and noise that grows with the mean's distance from an origin beyond it.

    A count's origin is 0. That of a margin, such as a limit less a noisy load, is the limit.
    """
    yield (even := Noise.constant(1.0))
    gaps = np.multiply(config.origins, usual_range(means))
    for origin in (0.0, *(means.min() - gaps), *(means.max() + gaps)):
        distances = means - origin
        if distances.min() > 0 or distances.max() < 0:
            reference = float(np.median(distances))
            least = float(np.min(distances / reference)) / 2
            for power in config.powers:
                yield replace(even, power=power, origin=origin, reference=reference, least=least)


def _log_factor(
    scatter: Scatter, runs: Observations, base: Vector, config: NoiseConfig
) -> Surrogate | None:
    """Fit half the log of the variances over their ``base``, if that predicts left-out rows better.

    Each step of Fisher scoring is a Gaussian process fitted to working values.
    """
    logs, raw = np.zeros(len(base)), None
    for _ in range(config.steps):
        scores, information = scatter.scoring(base * np.exp(2 * logs))
        dispersion = max(scores @ scores / information.sum(), 1) if raw is not None else 1
        values = logs + np.clip(scores / information, -LARGEST_STEP, LARGEST_STEP) / 2
        working = runs.with_values(values, (dispersion / information / 4)[:, None])
        likelihood = MarginalLikelihood(working, config.gp)
        start = likelihood.prior.start() if raw is None else raw
        first = raw is None
        raw = likelihood.minimised(start, config.gp.evaluations)
        gp, factor, weights = likelihood.solve(raw)
        left_out = values - weights / inverse(factor).diagonal()
        gain = scatter.cost(base) - scatter.cost(scatter.scaled(base * np.exp(2 * left_out)))
        if first and gain < config.evidence:
            return None
        logs = gp.values(runs.points)
    return replace(gp, nugget=0.0) if gain >= config.evidence else None


def _shaped(noise: Noise, residuals: Vector, config: NoiseConfig) -> Noise:
    """Expand the residuals' quantiles in Hermite polynomials, and keep the terms that stand out.

    Among n normal residuals, the coefficient of the orthonormal Hₖ has variance 1 / ((k + 1)·n).
    """
    of_shape = max(count := len(residuals), config.fewest_shaped) ** -0.5
    normal = replace(noise, doubt=float(np.hypot(noise.doubt, config.normal_doubt * of_shape)))
    if count < config.fewest_shaped:
        return normal
    degrees = np.arange(config.shape_degree + 1)

    def basis(scores: Vector) -> Vector:
        return hermite_e.hermevander(scores, degrees[-1]) / np.sqrt(special.factorial(degrees))

    scores = special.ndtri((np.arange(count) + 0.5) / count)
    ranked = np.sort(residuals - residuals.mean()) / residuals.std()
    # Among so few scores the polynomials are far from orthogonal, and a joint fit would be erratic.
    projections = (ranked - scores / scores.std()) @ basis(scores) / count
    excess = (projections**2 * (degrees + 1) * count)[2:] / config.shape_deviations**2
    if excess.max() < 1:
        return normal
    terms = projections / np.mean(basis(scores) ** 2, axis=0)
    terms[2:] *= 1 - SHRINKAGE / np.maximum(excess, SHRINKAGE)
    terms[:2] = 0, 1 + terms[1]
    # The last few residuals would decide the tails' slopes, so the table stops short of them.
    knots = np.linspace(scores[2], scores[-3], KNOTS)
    quantiles = basis(knots) @ terms / np.linalg.norm(terms)
    quantiles = (
        np.maximum.accumulate(quantiles) + np.minimum.accumulate(quantiles[::-1])[::-1]
    ) / 2
    doubt = float(np.hypot(noise.doubt, of_shape))
    return replace(noise, scores=knots, residuals=quantiles + 1e-3 * knots, doubt=doubt)
