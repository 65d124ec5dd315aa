"""A posterior that is normal on some scale, so that acquisition functions have closed forms."""

from dataclasses import replace

import numpy as np

from ridgeprobe.base.arrays import Array, Matrix, Vector
from ridgeprobe.posterior.composite import Features, Projected
from ridgeprobe.posterior.gaussian_process import GaussianProcess, MomentsWithGradients
from ridgeprobe.posterior.multifidelity import MultiFidelity
from ridgeprobe.posterior.noise import Noise
from ridgeprobe.posterior.posterior import Posterior
from ridgeprobe.posterior.predictors import ScalarPredictor
from ridgeprobe.posterior.surrogate import Surrogate
from ridgeprobe.posterior.transform import OutputTransform
from ridgeprobe.posterior.warps import unwarp_output, warp_output
from ridgeprobe.problem.domain import FeasibleSet


class GaussianPosterior(Posterior):
    """One Gaussian process of a scalar. Its *latent* scale is the transformed, warped output.

    The ``gp`` reads the ``features`` of the unit coordinates, to which a ``base`` adds its value as
    one more.
    """

    predictor: ScalarPredictor

    def __init__(
        self,
        domain: FeasibleSet,
        gp: GaussianProcess,
        features: Features,
        transform: OutputTransform,
        base: Surrogate | None = None,
        noise: Noise | None = None,
    ) -> None:
        self._gp, self._features, self._transform = gp, features, transform
        link = Projected(features, gp)
        self._multifidelity = MultiFidelity(base, link) if base else None
        predictor = transform.predictor(self._multifidelity or link)
        super().__init__(domain, replace(predictor, noise=noise))

    def to_latent(self, values: Array | float) -> Array:
        return warp_output(self._transform.forward(values), self._gp.output_warp)

    def from_latent(self, latent: Array) -> Array:
        return self._transform.inverse(unwarp_output(latent, self._gp.output_warp)[0])

    def latent_moments(self, points: Matrix) -> tuple[Vector, Vector]:
        """Return the function's (n,) latent mean and standard deviation."""
        mean, variance = self._gp.latent_moments(self._inputs(self.domain.to_unit(points)))
        return mean, np.sqrt(self.predictor.variance_gain * variance)

    def latent_noise(self, points: Matrix) -> Vector:
        """Return the (n,) standard deviation of one run's noise, on the latent scale."""
        if not self.predictor.noise:
            return np.zeros(len(points))
        return np.asarray(self.noise(points)[:, 0] / self.stretch(self.mean(points)[:, 0]))

    def stretch(self, values: Array) -> Array:
        """Return dy/d(latent) at these values of y."""
        return self._transform.latent_stretch(values, self._gp.output_warp)

    def latent_covariance(self, points: Matrix) -> Matrix:
        inputs = self._inputs(self.domain.to_unit(points))
        return self.predictor.variance_gain * self._gp.latent_covariance(inputs)

    def resolved_moments(self, unit: Matrix) -> MomentsWithGradients:
        """Return the latent moments of what the kernel resolves, for a search to climb.

        A search relaxes integers, so this takes unit points, and its gradients are in those.
        """
        found = self._gp.resolved_moments(self._inputs(unit))
        spread = self.predictor.variance_gain**0.5
        d_mean, d_std = (self._pull_back(unit, each) for each in (found.d_mean, found.d_std))
        return MomentsWithGradients(found.mean, spread * found.std, d_mean, spread * d_std)

    def with_pending(self, unit: Matrix) -> "GaussianPosterior":
        """Return the posterior once runs at these unit points have come out as predicted."""
        noises = self.latent_noise(self.domain.from_unit(unit)) ** 2
        gp = self._gp.with_pending(self._inputs(unit), noises)
        return self._with(gp, self._multifidelity.base if self._multifidelity else None)

    def _with(self, gp: GaussianProcess, base: Surrogate | None) -> "GaussianPosterior":
        """Return a posterior with the same noise and calibration."""
        other = GaussianPosterior(
            self.domain, gp, self._features, self._transform, base, self.predictor.noise
        )
        other.predictor = replace(other.predictor, variance_gain=self.predictor.variance_gain)
        return other

    def _inputs(self, unit: Matrix) -> Matrix:
        if self._multifidelity:
            unit = self._multifidelity.with_base(unit)
        return self._features.of(unit)

    def _pull_back(self, unit: Matrix, gradients: Matrix) -> Matrix:
        gradients = self._features.pull_back(gradients)
        return self._multifidelity.pull_back(unit, gradients) if self._multifidelity else gradients
