"""Build on a model of a cheaper simulator: as a mean with a fitted scale, or as one more input."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Matrix
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.data import Data
from ridgeprobe.fitting.fitter import Fitter, each_fold
from ridgeprobe.fitting.fitters import screen, spanning
from ridgeprobe.fitting.gp.fitter import fit_gp
from ridgeprobe.problem.domain import Domain
from ridgeprobe.subspace.rank import principal
from ridgeprobe.surrogates import (
    Borrowed,
    Constant,
    Exponential,
    Features,
    Informed,
    Projected,
    Sum,
    Surrogate,
)
from ridgeprobe.surrogates.borrowed import BorrowedHeads, Conversion
from ridgeprobe.surrogates.curves import CurvePredictor
from ridgeprobe.surrogates.fitted import Fitted

# How many of the base's leading directions a link sees beside its value.
LENT_DIRECTIONS = 2
# The prior deviation of the gain on each of its inputs. Those that move it by less than the share
# `MINOR` of its spread also have a gain in common, since a coarse mesh garbles fine detail alike.
GAIN_SPREAD, MINOR, GAIN_STEPS = 0.3, 0.1, 3
# Gains take the base at most this many times as far as the domain does: its polynomials run away.
REACH = 1.25


def borrowed(base: Fitted, domain: Domain, logarithmic: bool) -> Borrowed | CurvePredictor:
    """Return the base in the unit coordinates of ``domain``, on the scale that is fitted."""
    conversion, predictor = Conversion.between(domain, base.domain), base._predictor
    if isinstance(predictor, CurvePredictor):
        parts = tuple(BorrowedHeads(conversion, part) for part in predictor.coefficients.parts)
        return replace(predictor, coefficients=replace(predictor.coefficients, parts=parts))
    surrogate = predictor.surrogate
    if logarithmic and isinstance(surrogate, Exponential):
        surrogate = surrogate.logarithm
    return Borrowed(conversion, surrogate)


def base_fitters(base: Borrowed, probe: Matrix) -> dict[str, Fitter]:
    if not np.ptp(base.values(probe)):
        return {}
    return {
        "base_as_input": each_fold(partial(_as_input, base, probe)),
        "base_as_mean": each_fold(partial(_as_mean, _spanned(base, probe))),
    }


def _spanned(base: Surrogate, probe: Matrix) -> Surrogate:
    """Map the base's values to about [-1, 1]."""
    low, high = np.min(values := base.values(probe)), np.max(values)
    return Sum((base, Constant(-(low + high) / 2)), np.full(2, 2 / (high - low or 1)))


def _with_gains(base: Borrowed, data: Data) -> Borrowed:
    """A cheap simulator misjudges how much each input matters, so fit base(gains·u).

    These are Gauss-Newton steps, under a normal prior about 1 and the likeliest noise.
    """
    points, gains = data.points, np.ones(data.points.shape[1])
    ends = base.conversion.of(REACH * np.asarray(data.spans))[0]
    base = replace(base, conversion=(conversion := replace(base.conversion, ends=ends)))
    effects = np.mean((base.gradients(points) * points) ** 2, axis=0)
    minor = 1 / (1 + effects / (MINOR**2 * base.values(points).var() or 1))
    for _ in range(GAIN_STEPS):
        given = base.values(points * gains)
        scaled = (given - given.mean()) / (given.std() or 1)
        rate = scaled @ data.values / len(scaled)
        slopes = rate / (given.std() or 1) * base.gradients(points * gains) * points
        rest = data.values - rate * scaled + slopes @ (gains - 1)
        trend = np.column_stack([scaled**0, scaled, scaled**2 / 10, slopes @ minor])
        sizes, axes = np.linalg.eigh(GAIN_SPREAD**2 * slopes @ slopes.T + trend @ trend.T)
        totals, turned = sizes + np.geomspace(1e-6, 1, 25)[:, None], rest @ axes
        total = totals[np.argmin(np.sum(turned**2 / totals + np.log(totals), axis=1))]
        pulls = (axes @ (turned / total)) @ slopes
        gains = 1 + GAIN_SPREAD**2 * pulls + minor * (minor @ pulls)
    rates = conversion.rates * gains[conversion.sources]
    return replace(base, conversion=replace(conversion, rates=rates))


def _as_input(
    base: Borrowed, probe: Matrix, data: Data, rng: Generator, config: FitConfig
) -> Surrogate:
    """A process of the base's value, and of its leading directions."""
    tuned = _with_gains(base, data.at_most(config.gp.tuning_rows, rng))
    lent = spanning(principal(tuned.gradients(probe[:256]))[1][:LENT_DIRECTIONS], probe).directions
    features = Features(np.pad(lent, [(0, 0), (0, 1)]), np.array([lent.shape[1]]))
    spanned = _spanned(tuned, probe)
    points = features.of(np.column_stack([data.points, spanned.values(data.points)]))
    link = fit_gp(Data.plain(points, data.values), rng, config)
    return Informed(spanned, Projected(features, link))


def _as_mean(base: Surrogate, data: Data, rng: Generator, config: FitConfig) -> Surrogate:
    """Kennedy and O'Hagan's (2000) ρ·base + δ."""
    given = base.values(data.points)
    rate = np.linalg.lstsq(np.column_stack([given, given**0]), data.values)[0][0]
    rest = Data.plain(data.points, data.values - rate * given).standardised()
    kept = screen(rest, config.selection.screen_to)
    features = Features(data.points[:0], kept).within(data.spans)
    process = Projected(features, fit_gp(rest.through(features, data.points[:0]), rng, config))
    return Sum((base, process, Constant(1.0)), np.array([rate, rest.scale, rest.offset]))
