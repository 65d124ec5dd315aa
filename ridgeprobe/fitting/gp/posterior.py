"""A Gaussian process's posterior before its output's warp, where it is normal."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from ridgeprobe.base.arrays import Array, Matrix, Vector
from ridgeprobe.surrogates import Features, GaussianProcess
from ridgeprobe.surrogates.gaussian_process import JITTER
from ridgeprobe.surrogates.surrogate import in_blocks
from ridgeprobe.surrogates.warps import unwarp_output, warp_inputs

# A value beyond the pole of the output's warp is taken to be this near it.
NEAR_POLE = 1e-4


@dataclass(frozen=True)
class Posterior:
    """It takes unit points. Its *latent* values are warped (y − offset) / scale, or of log y.

    Its deviations are multiplied by ``gain``. ``pending`` features will be run, so the variance
    already conditions on them.
    """

    process: GaussianProcess
    features: Features
    offset: float
    scale: float
    logarithmic: bool
    gain: float = 1.0
    pending: Matrix | None = None

    def latent(self, values: Array | float) -> Array:
        given = np.log(np.maximum(values, 1e-300)) if self.logarithmic else np.asarray(values)
        warp = self.process.output_warp
        return np.asarray(
            np.log1p(np.maximum(warp * (given - self.offset) / self.scale, NEAR_POLE - 1)) / warp
        )

    def values(self, latent: Array) -> Array:
        given = self.offset + self.scale * unwarp_output(latent, self.process.output_warp)[0]
        return np.asarray(np.exp(np.minimum(given, 300)) if self.logarithmic else given)

    def expecting(self, unit: Matrix) -> "Posterior":
        more = self._warped(unit)[0]
        return replace(
            self, pending=more if self.pending is None else np.vstack([self.pending, more])
        )

    def _warped(self, unit: Matrix) -> tuple[Matrix, Matrix]:
        return warp_inputs(self.features.of(unit), self.process.kernel.input_warps)

    @cached_property
    def _known(self) -> tuple[Matrix, Matrix, Matrix]:
        """The places conditioned on, their scaled polynomials, and an inverse Cholesky factor."""
        process, kernel = self.process, self.process.kernel
        known = process.centres[: process.runs]
        known = known if self.pending is None else np.vstack([known, self.pending])
        covariance = kernel.between(known, known)
        covariance.flat[:: len(known) + 1] += (
            process.nugget + 10 * JITTER * covariance.diagonal().max()
        )
        root = linalg.solve_triangular(
            np.linalg.cholesky(covariance), np.eye(len(known)), lower=True
        )
        return known, kernel.features(known) * kernel.additive.ravel(), root

    def _parts(
        self, warped: Matrix, pulls: bool = False
    ) -> tuple[Vector, Vector, Matrix, Matrix, Matrix]:
        process, kernel, (known, terms, root) = self.process, self.process.kernel, self._known
        own, runs = kernel.features(warped), process.runs
        radial, pull = kernel.radial(warped, np.vstack([known, process.centres[runs:]]), pulls)
        weights = np.insert(process.weights, runs, np.zeros(len(known) - runs))
        mean = radial @ weights + weights.sum() + own @ process.expansion.coefficients
        solved = (radial[:, : len(known)] + own @ terms.T + 1) @ root.T
        prior = own**2 @ kernel.additive.ravel() + kernel.smooth + kernel.rough + 1
        variance = np.maximum(prior - np.sum(solved**2, axis=1), JITTER * prior)
        return mean, variance, solved, pull, own

    def moments(self, unit: Matrix) -> tuple[Vector, Vector]:
        """Return a run's latent mean and deviation. What the process takes for noise is in it."""

        def block(rows: Matrix) -> Matrix:
            mean, variance, *_ = self._parts(self._warped(rows)[0])
            return np.column_stack([mean, self.gain * np.sqrt(variance + self.process.nugget)])

        mean, deviation = in_blocks(block, unit, 256).T
        return mean, deviation

    def covariance(self, unit: Matrix) -> Matrix:
        solved = self._parts(warped := self._warped(unit)[0])[2]
        covariance = self.process.kernel.between(warped, warped) - solved @ solved.T
        covariance.flat[:: len(unit) + 1] = self.moments(unit)[1] ** 2 / self.gain**2
        return np.asarray(self.gain**2 * covariance)

    def sloped(self, unit: Matrix) -> tuple[Vector, Vector, Matrix, Matrix]:
        """Return the noise-free mean and deviation, and their gradients."""
        process, kernel, (known, terms, root) = self.process, self.process.kernel, self._known
        warped, slopes = self._warped(unit)
        mean, variance, solved, pull, own = self._parts(warped, pulls=True)
        places, shape = np.vstack([known, process.centres[process.runs :]]), kernel.additive.shape

        def gradients(pulled: Matrix, coefficients: Array) -> Matrix:
            radial = pulled @ places[: pulled.shape[1]] - pulled.sum(axis=1)[:, None] * warped
            inner = radial * kernel.relevances**2 + kernel.slopes(warped, coefficients)
            return self.features.pull_back(inner * slopes)

        weights = np.insert(process.weights, process.runs, np.zeros(len(known) - process.runs))
        kriging, deviation = solved @ root, np.sqrt(variance)
        rest = (own * kernel.additive.ravel() - kriging @ terms).reshape(len(unit), *shape)
        widening = gradients(-pull[:, : len(known)] * kriging, rest) / deviation[:, None]
        rising = gradients(pull * weights, process.expansion.coefficients.reshape(shape))
        return mean, self.gain * deviation, rising, self.gain * widening
