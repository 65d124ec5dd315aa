"""Measure a fit's error on held-out runs, and the simulator's noise on repeated ones."""

from dataclasses import replace

import numpy as np

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.base.measures import rms
from ridgeprobe.fitting.band import band_gain, error_trend
from ridgeprobe.fitting.fit import Fit
from ridgeprobe.fitting.fitters.multifidelity import BASE
from ridgeprobe.fitting.fitters.roster import NETWORKS
from ridgeprobe.fitting.prepare.output import Prepared
from ridgeprobe.fitting.prepare.repeatability import about_means
from ridgeprobe.fitting.selection import Selection
from ridgeprobe.posterior.noise import Noise
from ridgeprobe.posterior.predictors import Extent, ScalarPredictor
from ridgeprobe.posterior.summary import Error
from ridgeprobe.posterior.transform import OutputTransform

# Scatter among fewer near-repeats than this, beyond each group's first, says too little.
FEWEST_REPLICATES = 4
# Noise below this share of a fit's error makes no difference to it.
FAINT_NOISE = 0.1


def held_out_error(
    prepared: Prepared, held: Indices, misses: Matrix, values: Matrix, scatters: Vector, unit: float
) -> Error:
    """Score the (h, m) ``misses`` against single runs, not against the means of replicates.

    ``values`` are all the rows, in any orthonormal basis. ``scatters`` holds the RMS distance of
    each row's runs from it. All are in multiples of ``unit``. Each group of rows counts once.
    """
    groups, sample = prepared.observations.groups, prepared.eligible
    shares = 1 / np.bincount(groups)[groups]

    def mean_square(differences: Matrix, rows: Indices) -> float:
        squares = np.einsum("ij,ij->i", differences, differences) + scatters[rows] ** 2
        return float(np.average(squares, weights=shares[rows]))

    size, error = misses.shape[1], mean_square(misses, held)
    centred = values[sample] - np.average(values[sample], axis=0, weights=shares[sample])
    largest = np.maximum(misses.max(axis=1), -misses.min(axis=1))
    return Error(
        nrmse=(error / (mean_square(centred, sample) or 1)) ** 0.5,
        rmse=unit * (error / size) ** 0.5,
        max=unit * float(np.hypot(largest, scatters[held] / size**0.5).max()),
        runs=len(np.unique(groups[held])),
        over="runs" if prepared.uneven else "domain",
    )


def validated(prepared: Prepared, transform: OutputTransform, selection: Selection) -> Fit:
    """Return the blend of a scalar's ``selection``, with its error and its calibrated band."""
    blend, held, standard = selection.blend, selection.held, selection.observations
    whole = blend.whole().column(0)
    predictor = transform.predictor(whole)
    predicted = transform.inverse(blend.predicted[:, 0])
    error = _scalar_error(prepared, held, predicted)
    noise = _repeat_noise(prepared, predictor, error) if prepared.noise is None else prepared.noise

    # A fit with no posterior of its own has one width everywhere.
    flat = not np.all(blend.variances > 0)
    known = np.zeros(len(held)) if flat else standard.noise[held, 0]
    variances = np.ones(len(held)) if flat else blend.variances[:, 0] + known
    misses = blend.predicted[:, 0] - standard.y[held]
    stretch = transform.stretch(predicted)
    # Noise that the likelihood was not told of is in the nugget. A stated one may dwarf the misses.
    noise_std = np.minimum(noise or 0, np.abs(misses).max() * stretch) / stretch
    untold = np.maximum(noise_std**2 / standard.counts[held] - known, 0)
    if prepared.scatter and not flat:
        untold = np.zeros(len(held))
    usual = None if flat else selection.config.band
    gain = band_gain(misses / np.sqrt(variances), usual, float(np.mean(untold / variances)))
    if flat:
        predictor = replace(transform.predictor(whole, floor=gain), variance_gain=0.0)
    elif prepared.uneven:
        predictor = predictor.widened(gain)
    else:
        predictor, error = _reconciled(predictor, gain, error, selection)
    if prepared.uneven:
        extent = Extent.of(prepared.uneven.features, standard.points, predictor.surrogate)
        predictor = replace(predictor, extent=extent)

    scores = np.hypot(misses, prepared.scatters[held] / stretch) / np.sqrt(variances)
    # The networks know nothing of a base, and would spend runs on what that already says.
    based = any(name.startswith(BASE) for name in selection.weights)
    networks = None if based else selection.candidates.get(NETWORKS)
    return Fit(
        predictor,
        predictor.surrogate,
        selection.weights,
        noise=noise,
        error=error,
        held_out=prepared.observations.y[held],
        predicted=predicted,
        variants=[transform.predictor(fold.column(0)).surrogate for fold in blend.folds],
        jackknife_factor=selection.jackknife_factor,
        committee=[fold.column(0) for fold in networks.folds] if networks else (),
        trend=error_trend(scores, np.hstack([standard.points[held], blend.predicted])),
    )


def _reconciled(
    predictor: ScalarPredictor, gain: float, error: Error, selection: Selection
) -> tuple[ScalarPredictor, Error]:
    """Widen the band by up to ``gain``, and make it agree with the error, over the domain.

    One wild run, missed by a fold that was sure of itself, can ask for any gain. And a close fit
    may err most in corners that no held-out run lay in, but that its band knows of.
    """
    config = selection.config.band
    raw = float(rms(predictor.stds(selection.probe)[:, 0]))
    if not (raw and error.rmse):
        return predictor.widened(gain), error
    widest = max(config.usual_deviation, config.widest * error.rmse / raw)
    deviation = min(gain**0.5, widest)
    factor = max(deviation * raw / error.rmse - (config.widest - 1), 1)
    raised = {"nrmse": factor * error.nrmse, "rmse": factor * error.rmse}
    raised["max"] = max(error.max, raised["rmse"])
    return predictor.widened(deviation**2), error.model_copy(update=raised)


def with_scatter(fit: Fit, prepared: Prepared, probe: Matrix) -> Fit:
    """Give a fit its noise, and say how much of its error is the model's own.

    That is the held-out error less the noise, which few runs measure poorly where the noise is the
    greater. So within that measurement's standard error, the band decides.
    """
    predictor, error = fit.predictor, fit.error
    if not (noise := prepared.scatter or (fit.noise and Noise.constant(fit.noise))):
        return fit
    coefficients = predictor.modes.columns(probe)
    size = predictor.basis.shape[1]
    stds = noise.level
    if size == 1:
        stds = noise.stds(
            probe, predictor.offset + predictor.scale * coefficients @ predictor.basis
        )
    std = float(rms(stds.ravel()))
    fit = replace(fit, predictor=replace(predictor, noise=noise), noise=std)  # type: ignore[type-var]
    if not error or std < error.rmse * FAINT_NOISE:
        return fit
    # These are shares of the held-out mean square.
    unit = (predictor.scale / (error.rmse or 1)) ** 2 / size
    measured, slack = 1 - min(std / (error.rmse or std), 1) ** 2, (2 / error.runs) ** 0.5
    banded = unit * predictor.coefficient_variances(probe).sum(axis=1).mean()
    own = float(np.clip(banded, measured - slack, min(measured + slack, 1)))
    of_mean = (own / (own + unit * coefficients.var(axis=0).sum() or 1)) ** 0.5
    return replace(fit, error=error.model_copy(update={"of_mean": float(of_mean)}))


def _scalar_error(prepared: Prepared, held: Indices, predicted: Vector) -> Error:
    values, groups = prepared.observations.values, prepared.observations.groups
    # Dividing first keeps tiny values' squares above 0.
    unit = float(np.ptp(values)) or 1.0
    misses, scatters = (predicted[:, None] - values[held]) / unit, prepared.scatters / unit
    error = held_out_error(prepared, held, misses, (values - values[0]) / unit, scatters, unit)
    if values.min() <= 0 <= values.max():
        return error
    shares = np.minimum(unit * np.hypot(misses[:, 0], scatters[held]) / abs(values[held, 0]), 1e30)
    relative = np.sqrt(np.average(shares**2, weights=1 / np.bincount(groups)[groups[held]]))
    return error.model_copy(update={"relative": float(relative)})


def _repeat_noise(prepared: Prepared, predictor: ScalarPredictor, error: Error) -> float | None:
    """Pool the scatter within each group of near-repeats, about the fit's own change across it."""
    repeats = prepared.near_repeats
    if (freedom := len(repeats) - len(np.unique(repeats.groups))) < FEWEST_REPLICATES:
        return None
    standard = (repeats.y - predictor.offset) / predictor.scale
    residuals = about_means(standard - predictor.surrogate.values(repeats.points), repeats.groups)
    noise = predictor.scale * float(np.sqrt(residuals @ residuals / freedom))
    # Among near-repeats, a scatter far below the fit's error may only be that error's slope.
    return noise if noise > error.rmse * FAINT_NOISE or prepared.scatters.any() else None
