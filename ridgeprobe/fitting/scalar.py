"""Fit one scalar output."""

from dataclasses import replace

import numpy as np

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.fit import Fit
from ridgeprobe.fitting.fitters import roster
from ridgeprobe.fitting.fitters.multifidelity import base_fitters, low_fidelity
from ridgeprobe.fitting.folds import learns_features, make_folds
from ridgeprobe.fitting.observations import is_constant
from ridgeprobe.fitting.prepare.output import Prepared
from ridgeprobe.fitting.schedule import select
from ridgeprobe.fitting.selection import Selection
from ridgeprobe.fitting.validation import validated
from ridgeprobe.fitting.warm import Warm, resumed
from ridgeprobe.posterior import Constant
from ridgeprobe.posterior.posterior import Posterior
from ridgeprobe.posterior.predictors import ScalarPredictor
from ridgeprobe.posterior.summary import Error
from ridgeprobe.posterior.transform import OutputTransform
from ridgeprobe.subspace.findings import Ridge

# With no run held out, a band has at least this share of the output's variance everywhere.
UNVALIDATED_VARIANCE = 0.1


def fit_scalar(
    prepared: Prepared,
    probe: Matrix,
    seed: int,
    config: FitConfig,
    warm: Warm | None,
    base: Posterior | None,
) -> Fit:
    """``probe`` points sample the domain. ``warm`` is where the last fit left off."""
    given = prepared.observations
    ridge = prepared.ridge
    rng = np.random.default_rng(seed)
    if is_constant(given.values) and not np.any(given.derivatives.gradients):
        return _constant(given.y, prepared.noise)
    observations, transform = given.standardised(prepared.logarithmic)
    learnt = learns_features(observations, config)
    folds, starts = resumed(prepared, None if learnt else warm, config)
    # Unless a ridge is binding, a regression may yet be tried, and must learn its features.
    reserve = learnt and not (ridge and ridge.binding)
    folds = folds or make_folds(observations, prepared.eligible, reserve, rng, config)
    if not folds:
        name, modes = roster.unvalidated(observations, ridge, rng, config)
        predictor = transform.predictor(modes.column(0), floor=UNVALIDATED_VARIANCE)
        return Fit(predictor, predictor.surrogate, {name: 1.0}, ridge, prepared.noise)

    empty = Selection(observations, folds, probe, seed, config)
    selection, kept = select(empty, _on_scale(ridge, transform), prepared.eligible, starts)
    if base and not (kept and kept.grid):
        cheap = low_fidelity(base, prepared.domain, prepared.logarithmic)
        alone = selection
        selection = alone.with_fitters(base_fitters(cheap, probe))
        kept = kept if selection.weights.keys() <= alone.candidates.keys() else None
    fit = validated(prepared, transform, selection)
    if kept:
        return replace(fit, ridge=ridge)
    if learnt:
        return fit
    left_off = Warm(
        ids=observations.ids,
        cold=warm.cold if warm and starts else len(observations),
        folds=tuple(observations.ids[fold] for fold in folds),
        logarithmic=prepared.logarithmic,
        states={name: candidate.state for name, candidate in selection.candidates.items()},
        spans=observations.spans,
    )
    return replace(fit, warm=left_off)


def _on_scale(ridge: Ridge | None, transform: OutputTransform) -> Ridge | None:
    if not (ridge and ridge.grid):
        return ridge
    return replace(ridge, grid=replace(ridge.grid, nodes=transform.forward(ridge.grid.nodes)))


def _constant(values: Vector, noise: float | None) -> Fit:
    level, scatter = float(np.median(values)), float(np.ptp(values))
    error = Error(nrmse=0, rmse=scatter, max=scatter, runs=len(values) - 1)
    predictor = ScalarPredictor(Constant(0.0), level, 1.0, 0.0, scatter**2)
    members = {roster.CONSTANT: 1.0}
    return Fit(predictor, predictor.surrogate, members, None, noise, error if error.runs else None)
