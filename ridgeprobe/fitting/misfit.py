"""A quick fit of how far a simulator is from measurements, with the likelihood that it implies."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Array, Mask, Matrix, Vector
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.gp.shared import Components, SharedLikelihood
from ridgeprobe.surrogates import Features
from ridgeprobe.surrogates.modes import Modes

# Modes that vary by less than this many of the measurements' deviations cannot move a posterior.
FAINTEST, MOST_MODES = 0.01, 40
# A fit answers out to this many times the span of its runs.
REACH = 1.3


@stored("misfit")
@dataclass(frozen=True)
class Misfit:
    """Residuals, each over its measurement's deviation, are ``mean`` + ``modes`` · ``axes``.

    The modes' variances are multiplied by ``gain``. ``cut`` is the variance that the axes leave
    out, in all. A fit of runs that have gathered says nothing far from them, so beyond their
    span an ``outer`` fit of all the runs answers.
    """

    modes: Modes
    axes: Matrix
    mean: Vector
    features: Features
    gain: float = 1.0
    cut: float = 0.0
    outer: "Misfit | None" = None

    @classmethod
    def of(cls, unit: Matrix, residuals: Matrix, features: Features, config: FitConfig) -> "Misfit":
        mean, shared = residuals.mean(axis=0), config.shared
        whole = Components.of(residuals - mean, MOST_MODES, shared)
        count = max(int(np.sum(whole.sizes > FAINTEST)), 1)
        axes, components = whole.axes[:count], Components(whole.sizes[:count], np.eye(count))
        gp = replace(config.gp, degrees=3)
        table, directions = (residuals - mean) @ axes.T, min(shared.directions, count)
        likelihood = SharedLikelihood(unit, table, components, features, directions, gp, shared)
        return cls(
            likelihood.solve(likelihood.minimised(likelihood.start(), gp.evaluations)),
            axes,
            mean,
            features,
        )

    def _parts(self, unit: Matrix) -> Iterator[tuple["Misfit", Mask]]:
        near = np.ones(len(unit), bool)
        if self.outer:
            near = np.abs(self.features.of(unit)).max(axis=1) <= REACH
        yield from (
            (fit, rows) for fit, rows in ((self, near), (self.outer, ~near)) if fit and rows.any()
        )

    def terms(self, unit: Matrix) -> Array:
        """Return (n, 2, modes + 1) squared residuals and variances. The last is beyond the axes."""
        terms = np.zeros((len(unit), 2, 1 + max(len(self.axes), len((self.outer or self).axes))))
        for fit, rows in self._parts(unit):
            level, own = fit.axes @ fit.mean, slice(len(fit.axes))
            terms[rows, 0, own] = (fit.modes.columns(unit[rows]) + level) ** 2
            terms[rows, 1, own] = self.cut / len(level) + self.gain * fit.modes.column_variances(
                unit[rows]
            )
            terms[rows, 0, -1] = fit.mean @ fit.mean - level @ level
        return terms

    def predicted(self, unit: Matrix) -> tuple[Matrix, Vector]:
        """Return the residuals, and the sum of their variances before any ``gain``."""
        residuals, variances = np.empty((len(unit), len(self.mean))), np.empty(len(unit))
        for fit, rows in self._parts(unit):
            residuals[rows] = fit.mean + fit.modes.columns(unit[rows]) @ fit.axes
            variances[rows] = fit.modes.column_variances(unit[rows]).sum(axis=1)
        return residuals, variances

    def judged(self, unit: Matrix, residuals: Matrix) -> Matrix:
        """For runs that it has not seen: their squared miss, the part cut off, and its variance."""
        predicted, variances = self.predicted(unit)
        squares = np.sum((misses := residuals - predicted) ** 2, axis=1)
        cut = squares - np.sum((misses @ (self.outer or self).axes.T) ** 2, axis=1)
        return np.column_stack([squares, np.maximum(cut, 0), variances])


def log_likelihoods(power: float, terms: Array) -> Vector:
    """The covariance is the surrogate's, plus the measurements' over ``power``.

    Raising the whole likelihood to a power would favour the places that the fit knows least of.
    """
    inflations = 1 + power * terms[:, 1]
    return np.asarray(-np.sum(power * terms[:, 0] / inflations + np.log(inflations), axis=1) / 2)
