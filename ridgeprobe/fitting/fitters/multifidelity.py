"""Build on a model of a cheaper simulator: as a mean with a fitted scale, or as one more input."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Matrix
from ridgeprobe.fitting.config import FitConfig, MultiFidelityConfig
from ridgeprobe.fitting.features import input_features, ridge_features
from ridgeprobe.fitting.fitters.fitter import AnyFitter, each_fold
from ridgeprobe.fitting.fitters.gp.single import fit_gp
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.posterior import (
    Constant,
    Exponential,
    Features,
    LowFidelity,
    MultiFidelity,
    Projected,
    Sum,
    Surrogate,
)
from ridgeprobe.posterior.modes import Modes
from ridgeprobe.posterior.multifidelity import Conversion, LowFidelityHeads
from ridgeprobe.posterior.posterior import Posterior
from ridgeprobe.posterior.predictors import ScalarPredictor
from ridgeprobe.problem.domain import Parameterisation
from ridgeprobe.subspace.rank import principal

# A model's members that use a base have names that start so.
BASE = "base_"
# The base's leading directions are read off its gradients at this many points.
GRADIENT_SAMPLES = 256


def low_fidelity(base: Posterior, domain: Parameterisation, logarithmic: bool) -> LowFidelity:
    """Return a scalar's base in the unit coordinates of ``domain``, on the scale that is fitted."""
    assert isinstance(base.predictor, ScalarPredictor)
    surrogate = base.predictor.surrogate
    if logarithmic and isinstance(surrogate, Exponential):
        surrogate = surrogate.logarithm
    return LowFidelity(Conversion.between(domain, base.domain), surrogate)


def low_fidelity_modes(base: Posterior, domain: Parameterisation) -> Modes:
    """Return any base's coefficients in the unit coordinates of ``domain``."""
    conversion = Conversion.between(domain, base.domain)
    modes = base.predictor.modes
    return replace(modes, parts=tuple(LowFidelityHeads(conversion, part) for part in modes.parts))


def common_scale(base: Matrix, runs: Matrix) -> float:
    """Return the ρ for which ρ·``base`` varies most as the ``runs`` do, by least squares."""
    base, runs = base - base.mean(axis=0), runs - runs.mean(axis=0)
    return float(np.vdot(runs, base) / (np.vdot(base, base) or 1))


def base_fitters(base: LowFidelity, probe: Matrix) -> dict[str, AnyFitter]:
    if not np.ptp(base.values(probe)):
        return {}
    return {
        f"{BASE}as_input": each_fold(partial(_as_input, base, probe)),
        f"{BASE}as_mean": each_fold(partial(_as_mean, normalised(base, probe))),
    }


def normalised(base: Surrogate, probe: Matrix) -> Surrogate:
    """Map the base's values at the ``probe`` points onto [-1, 1]."""
    values = base.values(probe)
    low, high = values.min(), values.max()
    return Sum((base, Constant(-(low + high) / 2)), np.full(2, 2 / (high - low or 1)))


def along_base(
    base: LowFidelity, observations: Observations, probe: Matrix, config: MultiFidelityConfig
) -> tuple[Surrogate, Features]:
    """Return the base with fitted gains, and the features: its leading directions and its value."""
    tuned = with_gains(base, observations, config)
    leading = principal(tuned.gradients(probe[:GRADIENT_SAMPLES]))[1][: config.directions]
    directions = np.pad(ridge_features(leading, probe).directions, [(0, 0), (0, 1)])
    return normalised(tuned, probe), Features(directions, np.array([observations.dim]))


def with_gains(
    base: LowFidelity, observations: Observations, config: MultiFidelityConfig
) -> LowFidelity:
    """A cheap simulator misjudges how much each input matters, so fit y ≈ ρ·base(gains·u).

    Each Gauss-Newton step is a Bayesian linear regression on the base's slopes in the gains. Their
    prior is normal about 1, a quadratic in the base is integrated out, and the noise is the
    likeliest.
    """
    points, values = observations.points, observations.y
    ends = base.conversion.of(config.farthest * np.asarray(observations.spans))[0]
    conversion = replace(base.conversion, ends=ends)
    base = replace(base, conversion=conversion)
    effects = np.mean((base.gradients(points) * points) ** 2, axis=0)
    minor = 1 / (1 + effects / (config.minor_share**2 * base.values(points).var() or 1))
    gains, variance = np.ones(observations.dim), config.gain_spread**2
    for _ in range(config.gain_steps):
        given = base.values(points * gains)
        spread = given.std() or 1
        standard = (given - given.mean()) / spread
        rate = standard @ values / len(standard)
        slopes = rate / spread * base.gradients(points * gains) * points
        residuals = values - rate * standard + slopes @ (gains - 1)
        trend = np.column_stack([np.ones(len(points)), standard, standard**2 / 10, slopes @ minor])
        eigenvalues, axes = np.linalg.eigh(variance * slopes @ slopes.T + trend @ trend.T)
        rotated = residuals @ axes
        with_noise = eigenvalues + np.geomspace(1e-6, 1, 25)[:, None]
        likeliest = np.argmin(np.sum(rotated**2 / with_noise + np.log(with_noise), axis=1))
        evidence = (axes @ (rotated / with_noise[likeliest])) @ slopes
        gains = 1 + variance * evidence + minor * (minor @ evidence)
    rates = conversion.rates * gains[conversion.sources]
    return replace(base, conversion=replace(conversion, rates=rates))


def _as_input(
    base: LowFidelity, probe: Matrix, observations: Observations, rng: Generator, config: FitConfig
) -> Surrogate:
    """A Gaussian process of the base's value, and of its leading directions."""
    some = observations.at_most(config.gp.tuning_rows, rng)
    tuned, features = along_base(base, some, probe, config.multifidelity)
    inputs = features.of(np.column_stack([observations.points, tuned.values(observations.points)]))
    return MultiFidelity(tuned, Projected(features, fit_gp(observations.at(inputs), rng, config)))


def _as_mean(
    base: Surrogate, observations: Observations, rng: Generator, config: FitConfig
) -> Surrogate:
    """Kennedy and O'Hagan's (2000) ρ·base + δ, for a Gaussian process δ."""
    given = base.values(observations.points)[:, None]
    rate = common_scale(given, observations.values)
    rest = observations.with_values(observations.values - rate * given, observations.noise)
    rest, transform = rest.standardised()
    features = input_features(rest, config.selection)
    discrepancy = Projected(features, fit_gp(rest.through(features), rng, config))
    weights = np.array([rate, transform.scale, transform.offset])
    return Sum((base, discrepancy, Constant(1.0)), weights)
