"""A fitted curve or field in the user's units, and what a report shows of it."""

from dataclasses import dataclass

import numpy as np

from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Array, Matrix, Vector
from ridgeprobe.problem.domain import Domain
from ridgeprobe.surrogates.modes import Modes
from ridgeprobe.surrogates.predictor import Predictor, in_unit_blocks


@stored("curve-predictor")
@dataclass(frozen=True)
class CurvePredictor:
    """f̂ = mean + scale·coefficients·basis, for an (R, size) ``basis`` with orthonormal rows.

    Its std is profile·√(floor + the coefficients' summed variances). The ``profile`` comes from
    held-out curves, so it includes what the basis cannot express.
    """

    coefficients: Modes
    basis: Matrix
    mean: Vector
    scale: float
    profile: Vector
    floor: float

    def scores(self, domain: Domain, points: Matrix) -> Matrix:
        """Return the (n, R) coefficients."""
        return in_unit_blocks(self.coefficients.columns, domain, points)

    def values(self, domain: Domain, points: Matrix) -> Matrix:
        values: Matrix = (self.scale * self.scores(domain, points)) @ self.basis
        values += self.mean
        return values

    def std(self, domain: Domain, points: Matrix) -> Matrix:
        variances = in_unit_blocks(self.coefficients.column_variances, domain, points).sum(axis=1)
        return np.outer(np.sqrt(variances + self.floor), self.profile)

    def gradients(self, domain: Domain, points: Matrix) -> Array:
        """Return the (n, size, d) Jacobians."""
        heads = map(self.coefficients.head, np.eye(len(self.basis)))
        slopes = [Predictor(h, 0.0, self.scale, 0.0, 0.0).gradients(domain, points) for h in heads]
        return np.asarray(self.basis.T @ np.stack(slopes, axis=1))

    def entry(self, index: int) -> Predictor:
        """Return one entry's predictor. It has no std."""
        head = self.coefficients.head(self.basis[:, index])
        return Predictor(head, float(self.mean[index]), self.scale, 0.0, 0.0)


@stored("curve-evidence")
@dataclass(frozen=True)
class CurveDiagnostics:
    """Some ``runs``; some ``held_out`` ones, from best to worst, with their ``predicted`` values
    and ``std``; each entry's held-out ``rmse`` and ``spread``; each mode's share of the variance.
    """

    runs: Matrix
    held_out: Matrix
    predicted: Matrix
    std: Matrix
    rmse: Vector
    spread: Vector
    shares: Vector
