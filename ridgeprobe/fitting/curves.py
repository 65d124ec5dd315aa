"""Fit one curve or field, as the columns of its principal components."""

from dataclasses import dataclass, replace

import numpy as np

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.fitting.band import band_profile
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.curve_basis import CurveBasis
from ridgeprobe.fitting.curve_planes import Planes, better_planes
from ridgeprobe.fitting.fit import Fit
from ridgeprobe.fitting.fitters import roster
from ridgeprobe.fitting.fitters.multifidelity import BASE, common_scale, low_fidelity_modes
from ridgeprobe.fitting.folds import learns_features, make_folds
from ridgeprobe.fitting.observations import LOUDEST
from ridgeprobe.fitting.prepare.output import Prepared
from ridgeprobe.fitting.schedule import select
from ridgeprobe.fitting.selection import Candidate, Selection
from ridgeprobe.fitting.validation import held_out_error
from ridgeprobe.posterior import Constant, Sum, Surrogate
from ridgeprobe.posterior.diagnostics import CurveDiagnostics
from ridgeprobe.posterior.modes import Modes
from ridgeprobe.posterior.posterior import Posterior
from ridgeprobe.posterior.predictors import CurvePredictor
from ridgeprobe.posterior.surrogate import Certain
from ridgeprobe.posterior.transform import OutputTransform
from ridgeprobe.subspace.findings import Ridge

# A model keeps at most this many numbers of its modes, and of runs to plot.
BASIS_NUMBERS, PLOTTED_NUMBERS, PLOTTED_RUNS = 6_000_000, 100_000, 40
# Directions and sensitivities are estimated from this many random sums of the modes.
SKETCHES = 16
# With no run held out, an entry's band has at least this share of its spread.
UNVALIDATED_SHARE = 1 / 3


@dataclass(frozen=True)
class _Trend:
    """A part of a curve, such as a scaled base: (n, r) ``modes`` times an (r, size) ``basis``."""

    modes: Modes
    basis: Matrix


@dataclass(frozen=True)
class _Attempt:
    """A fit of the ``basis``'s table, which is of the curves less any ``trend``."""

    basis: CurveBasis
    trend: _Trend | None
    candidate: Candidate
    members: dict[str, float]
    ridge: Ridge | None = None
    selection: Selection | None = None

    @property
    def held(self) -> Indices:
        return self.selection.held if self.selection else np.empty(0, np.intp)

    @property
    def misses(self) -> Matrix:
        return np.asarray(self.candidate.predicted - self.basis.table[self.held])

    @property
    def error(self) -> float:
        """The held-out RMS distance, in the curve's units."""
        return self.basis.scale * float(np.linalg.norm(self.misses) / max(len(self.held), 1) ** 0.5)


def fit_curve(
    prepared: Prepared,
    curves: Matrix,
    probe: Matrix,
    seed: int,
    config: FitConfig,
    base: Posterior | None,
) -> Fit:
    """``curves`` has a row for each run's id. A ``base`` is used if it cuts the held-out error."""
    most = min(config.shared.components, BASIS_NUMBERS // curves.shape[1])
    config = replace(config, shared=replace(config.shared, components=most))
    alone = _attempt(prepared, curves, None, probe, seed, config)
    best = alone
    if base:
        with_base = _attempt(prepared, curves, _trend(base, prepared, curves), probe, seed, config)
        best = min(with_base, alone, key=lambda attempt: attempt.error)
    predictor = _predictor(best, most, prepared.observations.points)
    held = best.held
    scale = best.basis.scale
    misses = best.basis.lift(best.misses)
    planes = better_planes(prepared, curves, held, _rms(misses) * scale) if len(held) else None
    if planes:
        misses[:, planes.entries] = planes.misses / scale
        predictor = _with_planes(predictor, planes, prepared.observations.points)
    signs = np.random.default_rng(seed).choice([-1.0, 1.0], (SKETCHES, len(predictor.basis)))
    diagnostics = _diagnostics(prepared, curves, predictor)
    fit = Fit(
        replace(predictor, profile=UNVALIDATED_SHARE * diagnostics.spread, floor=1.0),
        _Sketch.of(predictor.modes, signs),
        best.members | ({f"{BASE}model": 1.0} if best.trend else {}),
        best.ridge,
        prepared.noise,
        curves=diagnostics,
    )
    if not best.selection:
        return fit
    if not (best.trend or planes):
        padded = np.pad(signs, [(0, 0), (0, best.basis.table.shape[1] - signs.shape[1])])
        variants = [_Sketch.of(fold, padded) for fold in best.candidate.folds]
        fit = replace(fit, variants=variants, jackknife_factor=best.selection.jackknife_factor)

    values = alone.basis.table * (alone.basis.scale / scale)
    error = held_out_error(prepared, held, misses, values, best.basis.scatters(), scale)
    predictor = _with_band(predictor, best, prepared, misses, config)
    order = np.argsort(np.einsum("ij,ij->i", misses, misses))
    shown = order[[len(held) // 10, len(held) // 2, -1]]
    actual = prepared.averaged(curves, held[shown], np.arange(curves.shape[1]))
    widths = np.sqrt(best.candidate.variances[shown].sum(axis=1) + predictor.floor)
    diagnostics = replace(
        diagnostics,
        held_out=actual,
        predicted=actual + scale * misses[shown],
        std=np.outer(widths, predictor.profile),
        rmse=scale * _rms(misses),
    )
    return replace(fit, predictor=predictor, error=error, curves=diagnostics)


def _rms(misses: Matrix) -> Vector:
    return np.asarray(np.sqrt(np.einsum("ij,ij->j", misses, misses) / len(misses)))


def _trend(base: Posterior, prepared: Prepared, curves: Matrix) -> _Trend:
    modes = low_fidelity_modes(base, prepared.domain)
    basis = base.predictor.basis
    runs = prepared.averaging @ np.array([basis @ curves[id_] for id_ in prepared.runs.ids])
    rate = common_scale(modes.columns(prepared.observations.points), runs)
    return _Trend(modes @ (rate * np.eye(len(basis))), basis)


def _attempt(
    prepared: Prepared,
    curves: Matrix,
    trend: _Trend | None,
    probe: Matrix,
    seed: int,
    config: FitConfig,
) -> _Attempt:
    given = prepared.observations
    ridge = prepared.ridge
    rng = np.random.default_rng(seed)
    less = (trend.modes.columns(given.points), trend.basis) if trend else None
    basis = CurveBasis(curves, prepared, less)
    noise = (min(prepared.stated_noise, LOUDEST * basis.scale) / basis.scale) ** 2 / given.counts
    observations = given.with_values(basis.table, np.outer(noise, np.ones(basis.table.shape[1])))
    folds = make_folds(observations, prepared.eligible, learns_features(given, config), rng, config)
    if not folds:
        name, modes = roster.unvalidated(observations, ridge, rng, config)
        nothing = basis.table[:0]
        return _Attempt(basis, trend, Candidate([], lambda: modes, nothing, nothing), {name: 1.0})
    selection = Selection(observations, folds, probe, seed, config)
    if basis.constant:
        selection = selection.with_fitters({roster.CONSTANT: roster.constant})
    else:
        selection, ridge = select(selection, ridge, prepared.eligible)
    found = _Attempt(basis, trend, selection.blend, selection.weights, ridge, selection)
    squares = np.sum(found.misses**2, axis=0)
    if observations.width > 1 and squares[0] > config.shared.leading_share * squares.sum():
        return _with_leading_mode(found, selection, prepared)
    return found


def _with_leading_mode(attempt: _Attempt, selection: Selection, prepared: Prepared) -> _Attempt:
    """Where the leading mode holds much of the error, let every scalar fitter try it too."""
    column = selection.column(0)
    # The prepared score is this one but for its scale and level, which a logarithm needs.
    scores = column.observations.values
    level = prepared.observations.values.mean()
    rate = common_scale(scores, prepared.observations.values) or 1.0
    levelled = column.observations.with_values(
        rate * scores + level, rate**2 * column.observations.noise
    )
    logarithmic = prepared.logarithmic and not attempt.trend and levelled.values.min() > 0
    standard, transform = levelled.standardised(logarithmic)
    empty = replace(column, observations=standard, candidates={})
    scalar = select(empty, attempt.ridge, prepared.eligible)[0]
    alone = _in_table(scalar.blend, transform, level, rate)

    pick = np.eye(selection.observations.width)[:1]
    rivals = replace(column, candidates={"together": attempt.candidate @ pick.T, "alone": alone})
    if not (share := rivals.weights.get("alone")):
        return attempt
    rest = np.eye(pick.size) - share * pick.T @ pick
    members = {f"{name} (leading mode)": share * weight for name, weight in scalar.weights.items()}
    candidate = attempt.candidate @ rest + alone @ (share * pick)
    return replace(attempt, candidate=candidate, members=attempt.members | members)


def _in_table(fit: Candidate, transform: OutputTransform, level: float, rate: float) -> Candidate:
    """Return (y − level) / rate, given a fit of y through the ``transform``."""

    def in_table(standard: Surrogate) -> Surrogate:
        predictor = transform.predictor(standard)
        weights = np.array([predictor.scale, predictor.offset - level]) / rate
        return Sum((predictor.surrogate, Constant(1.0)), weights)

    predicted = transform.inverse(fit.predicted)
    return fit.through(in_table, (predicted - level) / rate, transform.stretch(predicted) / rate)


def _predictor(attempt: _Attempt, most: int, points: Matrix) -> CurvePredictor:
    """Return the fit of the ``most`` leading components, with any trend, and with no band yet."""
    scale = attempt.basis.scale
    axes = np.eye(attempt.basis.table.shape[1])[:most]
    modes = attempt.candidate.whole() @ axes.T
    basis = attempt.basis.lift(axes)
    predictor = CurvePredictor(
        modes, basis, attempt.basis.mean, scale, np.zeros(basis.shape[1]), 0.0
    )
    return _plus(predictor, attempt.trend, points) if attempt.trend else predictor


def _with_planes(predictor: CurvePredictor, planes: Planes, points: Matrix) -> CurvePredictor:
    basis = predictor.basis.copy()
    offset = predictor.offset.copy()
    entries = planes.entries
    offset[entries] = planes.means
    basis[:, entries] = 0
    return _plus(
        replace(predictor, basis=basis, offset=offset), _Trend(planes.modes, planes.basis), points
    )


def _plus(predictor: CurvePredictor, trend: _Trend, points: Matrix) -> CurvePredictor:
    count = len(predictor.basis)
    own, lent = np.split(np.eye(count + len(trend.basis)), [count])
    orthonormal, triangle = np.linalg.qr(np.vstack([predictor.basis, trend.basis]).T)
    modes = (predictor.modes @ own + trend.modes @ (lent / predictor.scale)) @ triangle.T
    # Turn the modes so that they lead with the most variance, as principal components do.
    turn = np.linalg.svd(modes.columns(points), full_matrices=len(points) < len(triangle))[2]
    return replace(predictor, modes=modes @ turn.T, basis=turn @ orthonormal.T)


def _with_band(
    predictor: CurvePredictor,
    attempt: _Attempt,
    prepared: Prepared,
    misses: Matrix,
    config: FitConfig,
) -> CurvePredictor:
    variances = attempt.candidate.variances.sum(axis=1)
    scale = predictor.scale
    # Most of what the posterior leaves out, the cut-off modes included, is alike everywhere.
    floor = config.shared.even_share * float(variances.mean()) + 1e-100
    # The misses hold the noise of the held-out means, which is no part of the band.
    noise = prepared.scatter.level if prepared.scatter else np.array([prepared.noise or 0])
    noise = noise * np.mean(1 / prepared.observations.counts[attempt.held]) ** 0.5
    profile = scale * band_profile(misses, np.sqrt(variances + floor), noise / scale)
    if attempt.trend:
        # The base's own variance had no part in the folds, so it only says where the band is wide.
        points = prepared.observations.points[attempt.held]
        lent = predictor.modes.column_variances(points).sum(axis=1).mean()
        profile *= np.sqrt((variances.mean() + floor) / (variances.mean() + floor + lent))
        floor += variances.mean()
    return replace(predictor, profile=profile, floor=floor)


def _diagnostics(prepared: Prepared, curves: Matrix, predictor: CurvePredictor) -> CurveDiagnostics:
    """Return what can be plotted with no run held out."""
    scores = predictor.modes.columns(prepared.observations.points[:1000])
    scores -= scores.mean(axis=0)
    covariance, basis = scores.T @ scores / len(scores), predictor.basis
    spread = predictor.scale * np.sqrt(np.abs(np.sum(covariance @ basis * basis, axis=0)))
    shares = covariance.diagonal() / (np.trace(covariance) or 1)
    count = int(np.clip(PLOTTED_NUMBERS // curves.shape[1], 1, PLOTTED_RUNS))
    runs, none = curves[prepared.runs.ids[:count]], curves[:0]
    return CurveDiagnostics(runs, none, none, none, spread[:0], spread, shares)


@dataclass(frozen=True)
class _Sketch(Certain):
    """Takes each point through one of several sums of the modes, with random signs.

    Over many points, its squared gradient and its variance are those of the whole curve, as in
    Hutchinson's (1989) estimator of a trace.
    """

    sums: list[Surrogate]

    @classmethod
    def of(cls, modes: Modes, signs: Matrix) -> "_Sketch":
        return cls(list(map(replace(modes, offset=np.zeros_like(modes.offset)).head, signs)))

    def values(self, points: Matrix) -> Vector:
        values = np.empty(len(points))
        for turn, each in enumerate(self.sums[: len(points)]):
            values[turn::SKETCHES] = each.values(points[turn::SKETCHES])
        return values

    def gradients(self, points: Matrix) -> Matrix:
        gradients = np.empty(points.shape)
        for turn, each in enumerate(self.sums[: len(points)]):
            gradients[turn::SKETCHES] = each.gradients(points[turn::SKETCHES])
        return gradients
