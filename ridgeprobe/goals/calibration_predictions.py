"""Predictions of the real system: the simulator over the posterior, and its discrepancy."""

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.fitting.online.residuals import Residuals
from ridgeprobe.goals.calibration_answer import ENDS, Explanation
from ridgeprobe.problem.curve import Curve
from ridgeprobe.problem.expressions.scope import Scope
from ridgeprobe.problem.questions.calibration_answer import Band, Prediction
from ridgeprobe.uq.discrepancy import along_curve, scaled_settings
from ridgeprobe.uq.likelihood import FitPair

# All the predictions together take about this many numbers, though no fewer than so many draws.
DRAWN_NUMBERS, FEWEST_DRAWS = 10_000_000, 200
# A band is never expected to be narrower than this share of the prediction's size.
FINEST_BAND = 1e-3


def predictions(
    scope: Scope, target: Residuals, fits: FitPair, explained: Explanation, rng: Generator
) -> tuple[list[Prediction], Vector]:
    """Return them, and for each the fits' greatest share of the variance of any output's band."""
    experiments = target.experiments
    count = max(
        DRAWN_NUMBERS // (scope.layout.width * len(experiments.predicted) or 1), FEWEST_DRAWS
    )
    samples = explained.samples[:count]
    ends = np.cumsum([len(each.entries) for each in target.scaled.values()])[:-1]
    found, shares = [], np.zeros(len(experiments.predicted))
    for row, setting in enumerate(experiments.predicted):
        scaled = scaled_settings(scope.domain, experiments, setting[None])
        means, stds = (
            np.split(each, ends, axis=1)
            for each in _moments(fits, experiments.under(setting[None], samples))
        )
        bands = {}
        for (name, columns), mean, std in zip(target.scaled.items(), means, stds, strict=True):
            real, std = columns.level + columns.scale * mean, columns.scale * std
            if readings := experiments.readings.get(name):
                along = along_curve(readings)
                places = np.hstack([along, np.tile(scaled, (len(along), 1))])
                real += explained.draws[name].at(places, len(samples)) * readings.usual_std(real)
            draws = real + std * rng.standard_normal((len(real), 1))
            bands[name] = _band(real.mean(axis=0), draws, scope.curves.get(name))
            doubt, least = np.mean(std**2), FINEST_BAND**2 * np.mean(real**2) + 1e-300
            shares[row] = max(shares[row], doubt / (doubt + real.var(axis=0).mean() + least))
        values = {name: bands[name] for name in scope.layout.names}
        found.append(Prediction(conditions=experiments.predict_at[row], values=values))
    return found, shares


def _moments(fits: FitPair, points: Matrix) -> Matrix:
    """Return the (2, n, columns) means and deviations."""
    found = np.empty((2, len(points), fits.all_runs.predictor.basis.shape[1]))
    for index, rows, _ in fits.choices(points, 1):
        posterior = fits.posteriors[index]
        found[:, rows] = posterior.mean(points[rows]), posterior.std(points[rows])
    return found


def _band(mean: Vector, draws: Matrix, curve: Curve | None) -> Band:
    figures = np.vstack([mean, np.quantile(draws, ENDS, axis=0)])
    middle, lower, upper = (figures if curve else figures[:, 0]).tolist()
    return Band(
        mean=middle,
        lower=lower,
        upper=upper,
        at=curve.axis.values if curve and curve.axis else None,
    )
