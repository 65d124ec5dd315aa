"""Fit one output: choose among the candidates by held-out error, and calibrate the band."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.fitting import fitters
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.data import Data, is_constant
from ridgeprobe.fitting.selection import Selection, make_folds
from ridgeprobe.subspace.findings import Ridge
from ridgeprobe.surrogates import Constant, Surrogate
from ridgeprobe.surrogates.predictor import Predictor
from ridgeprobe.surrogates.summary import Error

# The share of the band's variance that is uniform. Fits know only roughly where they err.
LEVEL_SHARE = 0.3


@dataclass(frozen=True)
class Fit:
    """``variants`` are fits that might as well have come out; they differ by 1/``inflation`` of
    a standard error. ``committee`` is the posterior of networks that guides later rounds.
    """

    predictor: Predictor
    members: dict[str, float]
    ridge: Ridge | None = None
    error: Error | None = None
    held_out: Vector = field(default_factory=lambda: np.empty(0))
    predicted: Vector = field(default_factory=lambda: np.empty(0))
    variants: Sequence[Surrogate] = ()
    inflation: float = 1.0
    committee: Sequence[Surrogate] = ()


def fit(
    raw: Data,
    eligible: Indices,
    ridge: Ridge | None,
    noise: float | None,
    probe: Matrix,
    seed: int,
    config: FitConfig,
) -> Fit:
    """Fit ``raw``, holding out only ``eligible`` runs. ``probe`` points sample the domain."""
    if is_constant(raw.values) and not np.any(raw.gradients):
        return _constant(raw.values)
    data, rng = raw.standardised(), np.random.default_rng(seed)
    # Features that are learnt from the runs need some that no fold holds.
    learnt = ridge is None and (
        len(data.graded) or data.points.shape[1] > config.selection.screen_above
    )
    folds = make_folds(eligible, len(data), 0.5 if learnt else 1.0, rng, config.selection)
    if not folds:
        surrogate = fitters.unvalidated(data, ridge.basis if ridge else None, rng, config)
        predictor = Predictor(surrogate, data.offset, data.scale, 1.0, 0.1)
        return Fit(predictor, {fitters.GP: 1.0}, ridge)

    spread, selection = float(data.values[eligible].std()) or 1.0, None
    if ridge is not None:
        selection = Selection.among(fitters.links(data, ridge, config), data, folds, seed, config)
    error = selection.rmse(selection.weights()) if selection else np.inf
    if not (ridge and (ridge.binding or error < config.selection.ridge_good_enough * spread)):
        rivals = Selection.among(
            fitters.regressions(data, folds, config), data, folds, seed, config
        )
        if rivals.rmse(rivals.weights()) < config.selection.clearly * error:
            selection, ridge = rivals, None
    assert selection is not None
    weights = selection.weights()
    surrogate, variants = selection.finish(weights, probe), selection.fold_surrogates(weights)
    actual, predicted = data.values[selection.held], selection.predicted(weights)
    misses = predicted - actual
    variances = np.concatenate(
        [
            variant.variances(data.points[fold])
            for variant, fold in zip(variants, folds, strict=True)
        ]
    )
    level = _band_variance(misses, variances, (noise or 0) / data.scale)
    typical = float(surrogate.variances(probe).mean())
    gain, floor = ((1 - LEVEL_SHARE) / typical, LEVEL_SHARE) if typical > 1e-200 else (0, 1)
    rmse = selection.rmse(weights)
    networks = selection.fits.get(fitters.NETWORKS)
    return Fit(
        Predictor(surrogate, data.offset, data.scale, level * gain, level * floor),
        weights,
        ridge,
        Error(
            nrmse=rmse / spread,
            rmse=rmse * data.scale,
            max=float(np.abs(misses).max()) * data.scale,
            runs=len(misses),
        ),
        data.offset + data.scale * actual,
        data.offset + data.scale * predicted,
        variants,
        # The jackknife's factor, for fits that each leave out one fold.
        float(np.sqrt(len(data) / len(folds[0]) - 1)),
        networks.folds if networks else (),
    )


def _constant(values: Vector) -> Fit:
    level, scatter = float(np.median(values)), float(np.ptp(values))
    error = Error(nrmse=0, rmse=scatter, max=scatter, runs=len(values) - 1)
    predictor = Predictor(Constant(0.0), level, 1.0, 0.0, scatter**2)
    return Fit(predictor, {"constant": 1.0}, error=error if len(values) > 1 else None)


def _band_variance(misses: Vector, variances: Vector, noise: float) -> float:
    """Return the mean variance at which the band covers 95 % of the held-out runs, less noise."""
    relative = variances / variances.mean() if variances.any() else np.ones(len(misses))
    scores = np.abs(misses) / np.sqrt((1 - LEVEL_SHARE) * relative + LEVEL_SHARE)
    deviation = max(np.sqrt(np.mean(scores**2)), np.quantile(scores, 0.95) / 1.96)
    # A measured noise is itself uncertain, so it never removes the whole band.
    return float(max(deviation**2 - min(noise, deviation) ** 2, deviation**2 / 3))
