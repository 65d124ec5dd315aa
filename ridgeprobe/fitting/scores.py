"""Measure a fit's error on held-out runs, and the simulator's noise on repeated ones."""

import numpy as np

from ridgeprobe.base.arrays import Indices, Vector
from ridgeprobe.fitting.dataset import Dataset
from ridgeprobe.surrogates.predictor import Predictor
from ridgeprobe.surrogates.summary import Error

# Scatter among fewer repeats than this, beyond each place's first, says too little of the noise.
FEWEST_REPEATS = 4


def held_out_error(dataset: Dataset, held: Indices, predicted: Vector) -> Error:
    """Score against single runs, not the means of their repeats. Each group counts once."""
    values, eligible = dataset.data.values, dataset.eligible
    unit = float(np.ptp(values)) or 1.0  # Dividing first keeps tiny values' squares above 0.
    shares, scatters = 1 / np.bincount(dataset.groups)[dataset.groups], dataset.scatters / unit

    def rms(numbers: Vector, rows: Indices) -> float:
        return float(np.sqrt(np.average(numbers**2, weights=shares[rows])))

    misses = np.hypot((predicted - values[held]) / unit, scatters[held])
    centred = (values[eligible] - np.average(values[eligible], weights=shares[eligible])) / unit
    one_sign = values.min() > 0 or values.max() < 0
    return Error(
        nrmse=rms(misses, held) / (rms(np.hypot(centred, scatters[eligible]), eligible) or 1),
        rmse=rms(misses, held) * unit,
        max=float(misses.max()) * unit,
        relative=rms(np.minimum(misses * unit / abs(values[held]), 1e30), held)
        if one_sign
        else None,
        runs=len(np.unique(dataset.groups[held])),
        over="runs" if dataset.uneven else "domain",
    )


def repeat_noise(dataset: Dataset, predictor: Predictor, error: Error) -> float | None:
    """Pool the scatter within each group of repeats, about the fit's own change across it."""
    repeats, labels = dataset.repeats, np.unique(dataset.repeat_groups, return_inverse=True)[1]
    if (freedom := len(labels) - len(np.unique(labels))) < FEWEST_REPEATS:
        return None
    fitted = predictor.surrogate.values(repeats.points)
    residuals = (repeats.values - predictor.offset) / predictor.scale - fitted
    residuals -= (np.bincount(labels, residuals) / np.bincount(labels))[labels]
    noise = predictor.scale * float(np.sqrt(residuals @ residuals / freedom))
    # Among near-repeats, a scatter far below the fit's error may only be that error's slope.
    return noise if noise > error.rmse / 10 or dataset.scatters.any() else None
