"""Fit one curve or field: its principal components together, with an error and a band."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.fitting.band import band_gain
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.data import Data
from ridgeprobe.fitting.dataset import Dataset
from ridgeprobe.fitting.entries import Entries
from ridgeprobe.fitting.fit import Fit, fit
from ridgeprobe.fitting.scouting import is_smoother_in_logarithm
from ridgeprobe.fitting.tables import Table, TableFit, table_folds
from ridgeprobe.subspace.findings import Ridge
from ridgeprobe.subspace.rank import principal
from ridgeprobe.surrogates import Surrogate
from ridgeprobe.surrogates.curves import CurveDiagnostics, CurvePredictor
from ridgeprobe.surrogates.modes import Modes, Single
from ridgeprobe.surrogates.predictor import Predictor
from ridgeprobe.surrogates.summary import Error
from ridgeprobe.surrogates.surrogate import Certain

BASE = "base_model"
# A model keeps at most this many numbers of its modes, and of runs to plot.
BASIS_NUMBERS, PLOTTED_NUMBERS, PLOTTED_RUNS = 6_000_000, 100_000, 40
# The band's width is judged on at most this many entries of each held-out run.
JUDGED_ENTRIES = 2000
MIXES = 16


@dataclass(frozen=True)
class CurveFit:
    """``fit`` stands for the curve where directions, errors and warnings are read."""

    fit: Fit
    predictor: CurvePredictor
    diagnostics: CurveDiagnostics


def fit_curve(
    dataset: Dataset,
    curves: Matrix,
    ridge: Ridge | None,
    noise: float | None,
    probe: Matrix,
    seed: int,
    config: FitConfig,
    base: CurvePredictor | None,
) -> CurveFit:
    """``curves`` has a row for each id. A ``base`` takes this dataset's unit coordinates."""
    rng = np.random.default_rng(seed)
    folds, attempts = table_folds(dataset, rng, config), []
    most = min(config.shared.components, BASIS_NUMBERS // curves.shape[1])
    for mean in [None, _scaled(base, dataset, curves)] if base else [None]:
        scores = mean and mean.scale * mean.coefficients.columns(dataset.data.points)
        entries = Entries(
            curves, dataset, None if mean is None else (np.asarray(scores), mean.basis)
        )
        table = Table(dataset, entries.table, most, folds, seed, config)
        found, kept = table.fit(ridge)
        found = _with_leading_mode(table, found, kept, probe)
        misses = np.linalg.norm(found.predicted - table.values[table.held]) * entries.scale
        attempts.append((misses, mean is None, entries, table, found, kept, mean))
    _, _, entries, table, found, kept, mean = min(attempts, key=lambda attempt: attempt[:2])
    predictor = _predictor(entries, table, found.whole, mean)
    members = found.members | ({BASE: 1.0} if mean else {})
    signs = rng.choice([-1.0, 1.0], (MIXES, len(predictor.basis)))
    mixed = Predictor(_Mixed.of(predictor.coefficients, signs), 0.0, entries.scale, 0.0, 0.0)
    summary = Fit(mixed, members, kept, noise=noise)
    if folds and not mean:
        turned = signs @ _axes(table)
        inflation = float(np.sqrt(len(table.values) / len(folds[0]) - 1))
        variants = [_Mixed.of(fold, turned) for fold in found.folds]
        summary = replace(summary, variants=variants, inflation=inflation)
    return _validated(
        CurveFit(summary, predictor, _unvalidated(dataset, curves, predictor)),
        entries,
        table,
        found,
        curves,
    )


@dataclass(frozen=True)
class _Mixed(Certain):
    """Takes each point through one of several sums of the modes, with random signs.

    Over many points, its squared gradient and its variance are those of the whole curve.
    """

    heads: list[Surrogate]

    @classmethod
    def of(cls, modes: Modes, signs: Matrix) -> "_Mixed":
        return cls(list(map(replace(modes, offset=0 * modes.offset).head, signs)))

    def values(self, points: Matrix) -> Vector:
        values = np.empty(len(points))
        for turn, head in enumerate(self.heads[: len(points)]):
            values[turn::MIXES] = head.values(points[turn::MIXES])
        return values

    def gradients(self, points: Matrix) -> Matrix:
        gradients = np.empty(points.shape)
        for turn, head in enumerate(self.heads[: len(points)]):
            gradients[turn::MIXES] = head.gradients(points[turn::MIXES])
        return gradients


def _scaled(base: CurvePredictor, dataset: Dataset, curves: Matrix) -> CurvePredictor:
    """Scale the base's variation to the runs', by least squares."""
    theirs = base.coefficients.columns(dataset.data.points)
    ours = np.array([base.basis @ curves[id_] for id_ in dataset.used])
    ours, theirs = dataset.averaging @ (ours - ours.mean(axis=0)), theirs - theirs.mean(axis=0)
    return replace(base, scale=float(np.vdot(ours, theirs) / (np.vdot(theirs, theirs) or 1)))


def _axes(table: Table) -> Matrix:
    return principal(table.values)[1][: table.most]


def _with_leading_mode(
    table: Table, found: TableFit, ridge: Ridge | None, probe: Matrix
) -> TableFit:
    """Where the leading mode holds much of the error, try every scalar fit on it too."""
    dataset, config, axis = table.dataset, table.config, _axes(table)[0]
    misses = found.predicted - table.values[table.held]
    if np.sum((misses @ axis) ** 2) <= config.shared.leading_share * np.sum(misses**2):
        return found
    # The scouted score is this one but for its scale and level, which decide its logarithm.
    scores, scouted = table.values @ axis, dataset.data.values
    rate = scores @ scouted / (scores @ scores) or 1.0
    data = Data.plain(dataset.data.points, rate * scores + scouted.mean())
    logarithmic = is_smoother_in_logarithm(data, np.random.default_rng(table.seed), config.gp)
    own = replace(dataset, data=replace(data, spans=dataset.data.spans), logarithmic=logarithmic)
    single = fit(own, ridge, 0.0, probe, table.seed, config, None, folds=table.folds)
    if not len(single.predicted):
        return found
    predicted, predictor = (single.predicted - scouted.mean()) / rate, single.predictor
    share = table.stacked([predicted, found.predicted @ axis], scores[table.held])[0]
    if not share:
        return found

    def modes(surrogate: Surrogate) -> Modes:
        offset = (predictor.offset - scouted.mean()) / rate
        return Modes(
            (Single(surrogate),), (np.array([[predictor.scale / rate]]),), np.array([offset])
        )

    variances = single.variances[:, None] / rate**2
    members = {f"{name} (leading mode)": share * weight for name, weight in single.members.items()}
    alone = TableFit(
        modes(predictor.surrogate),
        list(map(modes, single.variants)),
        predicted[:, None],
        variances,
        members,
    )
    along: Matrix = share * axis[None]
    rest: Matrix = np.eye(len(axis)) - axis[:, None] @ along
    return found.through(rest) + alone.through(along)


def _predictor(
    entries: Entries, table: Table, whole: Modes, base: CurvePredictor | None
) -> CurvePredictor:
    axes = _axes(table)
    coefficients, basis = whole @ axes.T, entries.lift(axes)
    if base:
        own, lent = np.split(np.eye(len(basis) + len(base.basis)), [len(basis)])
        coefficients = coefficients @ own + base.coefficients @ (base.scale / entries.scale * lent)
        frame, triangle = np.linalg.qr(np.vstack([basis, base.basis]).T)
        # Turn the modes so that they lead with the most variance, as principal components do.
        turn = np.linalg.svd((coefficients @ triangle.T).columns(table.dataset.data.points))[2]
        coefficients, basis = coefficients @ (triangle.T @ turn.T), turn @ frame.T
    return CurvePredictor(
        coefficients, basis, entries.mean, entries.scale, np.zeros(entries.size), 0.0
    )


def _unvalidated(dataset: Dataset, curves: Matrix, predictor: CurvePredictor) -> CurveDiagnostics:
    count = int(np.clip(PLOTTED_NUMBERS // curves.shape[1], 1, PLOTTED_RUNS))
    scores = predictor.coefficients.columns(dataset.data.points[:1000])
    scores -= scores.mean(axis=0)
    moments = scores.T @ scores / len(scores)
    spread = predictor.scale * np.sqrt(
        np.abs(np.sum(moments @ predictor.basis * predictor.basis, 0))
    )
    shares, none = moments.diagonal() / (np.trace(moments) or 1), curves[:0]
    return CurveDiagnostics(
        curves[dataset.used[:count]], none, none, none, spread[:0], spread, shares
    )


def _validated(
    done: CurveFit, entries: Entries, table: Table, found: TableFit, curves: Matrix
) -> CurveFit:
    dataset, held, scale, plain = table.dataset, table.held, entries.scale, done.predictor
    if not len(held):
        return replace(
            done,
            predictor=replace(plain, profile=np.maximum(done.diagnostics.spread / 3, 0), floor=1.0),
        )
    misses = entries.lift(found.predicted - table.values[held])
    # Score against single runs: the first of any repeats.
    single = dataset.used[dataset.averaging.argmax(axis=1)]
    for row in np.flatnonzero(dataset.counts[held] > 1):
        repeats = dataset.averaging[[held[row]]]
        misses[row] += (
            repeats.data @ curves[dataset.used[repeats.indices]] - curves[single[held[row]]]
        ) / scale
    squares = np.einsum("ij,ij->i", misses, misses)
    sample = Entries(curves, dataset, None) if BASE in done.fit.members else entries
    spread = np.sum(sample.table[dataset.eligible].var(axis=0)) * (sample.scale / scale) ** 2
    error = Error(
        nrmse=float(np.sqrt(squares.mean() / spread)) if spread else 0.0,
        rmse=scale * float(np.sqrt(squares.mean() / entries.size)),
        max=scale * float(max(misses.max(), -misses.min())),
        runs=len(np.unique(dataset.groups[held])),
        over="runs" if dataset.uneven else "domain",
    )
    variances = found.variances.sum(axis=1)
    # Most of what the posterior leaves out, the cut-off modes included, is alike everywhere.
    floor = table.config.shared.even_share * float(variances.mean()) + 1e-100
    widths = np.sqrt(variances + floor)
    profile = scale * _profile(misses, widths, (done.fit.noise or 0) / scale)
    if BASE in done.fit.members:
        # The base's own variance had no part in the folds, so it only says where the band is wide.
        lent = plain.coefficients.column_variances(dataset.data.points[held]).sum(axis=1).mean()
        shrink = np.sqrt((variances.mean() + floor) / (variances.mean() + floor + lent))
        profile, floor = profile * shrink, floor + variances.mean()
    shown = np.argsort(squares)[[len(held) // 10, len(held) // 2, -1]]
    actual = curves[single[held[shown]]]
    diagnostics = replace(
        done.diagnostics,
        held_out=actual,
        predicted=actual + scale * misses[shown],
        std=np.outer(widths[shown], profile),
        rmse=scale * np.sqrt(np.einsum("ij,ij->j", misses, misses) / len(held)),
    )
    return CurveFit(
        replace(done.fit, error=error), replace(plain, profile=profile, floor=floor), diagnostics
    )


def _profile(misses: Matrix, widths: Vector, noise: float) -> Vector:
    """Return each entry's factor on the ``widths``, at which the band covers 95 % of misses."""
    squares = np.einsum("ij,ij,i->j", misses, misses, widths**-2.0) / len(widths)
    live = np.flatnonzero(squares > 1e-12 * squares.max())
    if not len(live := live[:: 1 + len(live) // JUDGED_ENTRIES]):
        return np.zeros(len(squares))
    variances = np.outer(widths**2, squares[live]).ravel()
    gain = band_gain(misses[:, live].ravel(), variances, np.zeros(1), posterior=False)
    squares *= gain * (special.stdtrit(len(widths), 0.975) / 1.96) ** 2
    known = min(noise, float(np.abs(misses[:, live]).max())) ** 2 / np.mean(widths**2)
    return np.asarray(np.sqrt(np.maximum(squares - known, squares / 3)))
