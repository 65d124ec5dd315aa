"""The likelihood of measurements, given a posterior of the simulator's residuals from them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ridgeprobe.base.arrays import Array, Mask, Matrix, Vector
from ridgeprobe.fitting.online.forecasts import OnlineFit
from ridgeprobe.posterior.posterior import Posterior


@dataclass(frozen=True)
class SurrogateLikelihood:
    """Residuals, each over its measurement's deviation, come from the fit of ``all_runs``.

    A ``local`` fit takes its place where it is the surer, within ``local_range`` times the span of
    its own runs: it says nothing farther off.
    """

    all_runs: Posterior
    local: OnlineFit[Posterior] | None = None
    local_range: float = 1.0

    def terms(self, points: Matrix) -> Array:
        """Return (n, 2, modes + 1) squared residuals and variances. The last is of all else."""
        fits = list(self._fits(points))
        fitted = [self.all_runs, self.local.posterior] if self.local else [self.all_runs]
        terms = np.zeros((len(points), 2, 1 + max(len(each.predictor.basis) for each in fitted)))
        for posterior, rows in fits:
            predictor = posterior.predictor
            offset = np.asarray(predictor.offset)
            levels = predictor.basis @ offset
            scores = predictor.scale * posterior.coefficients(points[rows]) + levels
            variances = predictor.scale**2 * posterior.coefficient_variances(points[rows])
            terms[rows, 0, : len(levels)] = scores**2
            terms[rows, 1, : len(levels)] = variances
            terms[rows, 0, -1] = offset @ offset - levels @ levels
        return terms

    def residuals(self, points: Matrix) -> Matrix:
        found = np.empty((len(points), self.all_runs.predictor.basis.shape[1]))
        for posterior, rows in self._fits(points):
            found[rows] = posterior.mean(points[rows])
        return found

    def _fits(self, points: Matrix) -> Iterator[tuple[Posterior, Mask]]:
        near = np.zeros(len(points), bool)
        if self.local and (near := self.local.covers(points, self.local_range)).any():
            local, covered = self.local.posterior, points[near]
            near[near] = _total_variances(local, covered) < _total_variances(self.all_runs, covered)
            if near.any():
                yield local, near
        if not near.all():
            yield self.all_runs, ~near


def _total_variances(posterior: Posterior, points: Matrix) -> Vector:
    variances = posterior.coefficient_variances(points).sum(axis=1)
    return np.asarray(posterior.predictor.scale**2 * variances)


def log_likelihoods(power: float, terms: Array) -> Vector:
    """Return −Σ (r² / (1/power + v) + log(1 + power·v)) / 2, over residuals r of variance v.

    So ``power`` tempers the measurements alone. Raising the whole likelihood to it would favour the
    places that the fit knows least of.
    """
    inflations = 1 + power * terms[:, 1]
    return np.asarray(-np.sum(power * terms[:, 0] / inflations + np.log(inflations), axis=1) / 2)
