"""Each kind of surrogate as array operations. Its own ``values`` is the definition to match."""

import math
from functools import singledispatch

import numpy as np
from numpy.polynomial import legendre
from scipy.interpolate import BSpline

from ridgeprobe import posterior as kinds
from ridgeprobe.base.arrays import Array
from ridgeprobe.export.domains import indexed, inside, unit_of, zero_if_defined
from ridgeprobe.export.program import Program, Value, apply, join
from ridgeprobe.posterior import additive, modes, multifidelity
from ridgeprobe.posterior.composite import LARGEST_LOGARITHM
from ridgeprobe.posterior.kernel import TAME_DEGREE, Expansion
from ridgeprobe.posterior.networks import HYPERBOLA_MEAN
from ridgeprobe.posterior.predictors import Predictor, ScalarPredictor
from ridgeprobe.posterior.warps import LARGEST_EXPONENT
from ridgeprobe.problem.domain import FeasibleSet

# Beyond this, tanh is 1 to the last digit.
SATURATED = 20.0


def program_of(predictor: Predictor, domain: FeasibleSet) -> Program:
    given = Value("input", domain.dim)
    point = indexed(domain, given)
    unit = unit_of(domain, point)
    undefined = zero_if_defined(domain, point, unit)
    if isinstance(predictor, ScalarPredictor):
        standard = lower(predictor.student or predictor.surrogate, unit)
        values = standard * predictor.scale + predictor.offset + undefined
    else:
        scores = lower(predictor.modes, unit) * predictor.scale + undefined
        values = scores.linear(predictor.basis, predictor.offset)
    return Program(given, values, inside(domain, point))


@singledispatch
def lower(part: object, x: Value) -> Value:
    """Return what a surrogate, or a part of one, makes of the point ``x``."""
    raise NotImplementedError(f"{type(part).__name__} has no lowering")


@lower.register
def _(part: kinds.Constant, x: Value) -> Value:
    return x[:1] * 0 + part.level


@lower.register
def _(part: kinds.Linear, x: Value) -> Value:
    return x.linear(part.slopes[:, None])


@lower.register
def _(part: kinds.Features, x: Value) -> Value:
    own = x[part.columns]
    if part.spans is not None:
        widths = np.ptp(part.spans, axis=0)
        own = own * (2 / widths) - part.spans.sum(axis=0) / widths
    return join([x.linear(part.directions.T, 0 if part.centres is None else -part.centres), own])


@lower.register
def _(part: kinds.Projected, x: Value) -> Value:
    return lower(part.link, lower(part.features, x))


@lower.register
def _(part: kinds.Blend | kinds.Sum, x: Value) -> Value:
    return join([lower(member, x) for member in part.members]).linear(part.weights[:, None])


@lower.register
def _(part: kinds.Exponential, x: Value) -> Value:
    return apply("exp", apply("minimum", lower(part.logarithm, x) * part.rate, LARGEST_LOGARITHM))


@lower.register
def _(part: kinds.MultiFidelity, x: Value) -> Value:
    return lower(part.link, join([x, lower(part.base, x)]))


@lower.register
def _(part: kinds.LowFidelity | multifidelity.LowFidelityHeads, x: Value) -> Value:
    change = part.conversion
    found = x[change.sources] * change.rates + change.shifts
    groups = list(map(np.flatnonzero, (~change.exps & ~change.logs, change.exps, change.logs)))
    plain, grown, shrunk = (found[group] for group in groups)
    parts = [plain, apply("exp", grown), apply("log", apply("maximum", shrunk, multifidelity.TINY))]
    ordered = join(parts)[np.argsort(np.concatenate(groups))]
    unit = (ordered - change.centres) / change.scales
    return lower(part.base, unit if change.ends is None else unit.clip(*change.ends))


@lower.register
def _(part: modes.Single, x: Value) -> Value:
    return lower(part.surrogate, x)


@lower.register
def _(part: modes.Modes, x: Value) -> Value:
    if not part.parts:
        return x[:1].linear(np.zeros((1, len(part.offset))), part.offset)
    heads = join([lower(each, x) for each in part.parts])
    return heads.linear(np.vstack(part.loadings), part.offset)


@lower.register
def _(part: modes.SharedGP, x: Value) -> Value:
    return _posterior_means(part.expansion, lower(part.features, x))


@lower.register
def _(part: kinds.GaussianProcess, x: Value) -> Value:
    return _unwarped(_posterior_means(part.expansion, x), part.output_warp)


def _unwarped(latent: Value, warp: Array | float) -> Value:
    return apply("expm1", apply("minimum", latent * warp, LARGEST_EXPONENT)) / warp


def _posterior_means(expansion: Expansion, x: Value) -> Value:
    weights = expansion.weights.reshape(len(expansion.centres), -1)
    kernel = expansion.kernel
    warps = expansion.kernel.input_warps
    near = x.clip(-1, 1)
    shifted, scale = near * warps, 1 / np.arctanh(warps)
    curved = apply("log1p", shifted) - np.log1p(-(warps**2)) / 2
    warped = (curved + (x - near) * warps / (shifted + 1)) * scale
    own, centres = warped * kernel.relevances, expansion.centres * kernel.relevances
    crossed = own.linear(-centres.T, np.sum(centres**2, axis=1) / 2).of_runs()
    halves = apply("maximum", crossed + (own * own).total() / 2, 0)
    radial = [apply("expm1", halves * -1) * kernel.smooth] if kernel.smooth else []
    if kernel.rough:
        scaled = apply("sqrt", halves * (2 * kernel.sharpness**2))
        radial.append(((scaled + 1) * apply("expm1", scaled * -1) + scaled) * kernel.rough)
    means = sum(radial[1:], radial[0]).linear(weights, expansion.level)
    if not (degrees := len(kernel.additive)):
        return means
    # Row n holds the coefficients of the Legendre feature of degree n + 1, by power.
    by_power = np.zeros((degrees, degrees + 1))
    for n in range(1, degrees + 1):
        by_power[n - 1, : n + 1] = np.sqrt(2 * n + 1) * legendre.leg2poly(np.eye(n + 1)[n])
    coefficients = expansion.coefficients.reshape(degrees, x.size, -1)
    if not kernel.polynomial_limit or degrees <= TAME_DEGREE:
        return means + _power_series(warped, np.tensordot(by_power.T, coefficients, 1))
    tame = np.tensordot(by_power[:TAME_DEGREE, : TAME_DEGREE + 1].T, coefficients[:TAME_DEGREE], 1)
    wild = np.tensordot(by_power[TAME_DEGREE:].T, coefficients[TAME_DEGREE:], 1)
    held = warped.clip(-kernel.polynomial_limit, kernel.polynomial_limit)
    return means + _power_series(warped, tame) + _power_series(held, wild)


def _power_series(x: Value, terms: Array) -> Value:
    """``terms`` is (powers from 0, inputs, outputs)."""
    powers = [x]
    while len(powers) < len(terms) - 1:
        powers.append(powers[-1] * x)
    return join(powers).linear(terms[1:].reshape(-1, terms.shape[2]), terms[0].sum(axis=0))


@lower.register
def _(part: kinds.Networks, x: Value) -> Value:
    """Each layer is laid out as (units, draws)."""
    draws, _, dim = part.projections.shape

    def activated(sums: Value) -> Value:
        half = sums.size // draws // 2 * draws
        # One exponential is several times quicker than tanh.
        grown = apply("exp", sums[:half].clip(-SATURATED, SATURATED) * 2)
        bowls = sums[half:]
        return join([(grown - 1) / (grown + 1), apply("sqrt", bowls * bowls + 1) - HYPERBOLA_MEAN])

    reduced = x.linear(part.projections.T.reshape(dim, -1))
    first = activated(reduced[:-draws].linear(part.first.T, part.first_bias.T))
    second = activated(first.linear(part.second.T, part.second_bias.T))
    squares = (x * x - 1 / 3).linear(part.squares.T)
    latent = second.linear(part.last.T, part.level) + reduced[-draws:] + squares
    return _unwarped(latent, part.output_warp.ravel()).total() / int(draws)


@lower.register
def _(part: kinds.AdditiveSplines, x: Value) -> Value:
    """Add up how much each piece's cubic rises as far as x. The end pieces are straight."""
    pieces, level = [], 0.0
    for axis, (knots, weights) in enumerate(zip(part.knots, part.coefficients, strict=True)):
        spline = BSpline(knots, weights, additive.DEGREE)
        ends = knots[additive.DEGREE : -additive.DEGREE]
        level += float(spline(ends[0]))
        pieces += [
            (axis, start, 0, width, *(spline(start, nu=n) / math.factorial(n) for n in (1, 2, 3)))
            for start, width in zip(ends, np.diff(ends), strict=False)
        ]
        pieces += [
            (axis, end, *sorted([0, scaled]), spline(end, nu=1), 0, 0)
            for end, scaled in zip(ends[[0, -1]], [-1e300, 1e300], strict=True)
        ]
    axes, starts, low, high, first, second, third = np.array(pieces, float).T
    gone = (x[axes.astype(np.intp)] - starts).clip(low, high)
    rises: Value = ((gone * third + second) * gone + first) * gone
    return rises.total() + level


@lower.register
def _(part: kinds.GridSpline, x: Value) -> Value:
    cells = ((x - part.origin) / part.step).clip(0, np.array(part.nodes.shape) - 1)

    def splines(axis: int) -> Value:
        away = apply("abs", cells[[axis]] - np.arange(-1, part.nodes.shape[axis] + 1)) * -1
        outer, inner = (apply("maximum", away + scaled, 0) for scaled in (1.5, 0.5))
        return outer * outer * 0.5 - inner * inner * 1.5

    found = splines(0).linear(part.padded.reshape(len(part.padded), -1)).of_runs()
    for axis, count in enumerate(part.padded.shape[1:], 1):
        rest = found.size // count
        found = (found * splines(axis)[np.repeat(np.arange(count), rest)]).total(rest)
    return found
