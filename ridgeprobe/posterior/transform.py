"""The map from an output's own units to the scale that it is fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Array, Vector
from ridgeprobe.posterior.composite import Exponential
from ridgeprobe.posterior.predictors import ScalarPredictor
from ridgeprobe.posterior.surrogate import Surrogate
from ridgeprobe.posterior.warps import NEAR_POLE

# A prediction may pass the largest value that is fitted, but not so far that its square overflows.
LARGEST_LOG = float(np.log(100 * limits.MAGNITUDE))


@dataclass(frozen=True)
class OutputTransform:
    """z = (y − offset) / scale, or (log y − offset) / scale if it is ``logarithmic``."""

    logarithmic: bool
    offset: float
    scale: float

    @classmethod
    def standardising(
        cls, values: Vector, logarithmic: bool = False, levels: Sequence[float] = ()
    ) -> "OutputTransform":
        """Return the transform that gives these values median 0 and variance 1.

        Values that are all alike take their scale from any ``levels`` that matter.
        """
        values, others = (
            np.log(each) if logarithmic else each for each in (values, np.array(levels))
        )
        offset = float(np.median(values))
        # Dividing by the span first keeps tiny values' squares above 0.
        span = float(np.ptp(values))
        if not span:
            return cls(logarithmic, offset, float(np.abs(others - offset).max(initial=0)) or 1.0)
        return cls(logarithmic, offset, span * float(np.std((values - offset) / span)))

    def forward(self, values: Array | float) -> Array:
        given = np.log(np.maximum(values, 1e-300)) if self.logarithmic else np.asarray(values)
        return np.asarray((given - self.offset) / self.scale)

    def inverse(self, standard: Array) -> Array:
        given = self.offset + self.scale * standard
        return np.asarray(np.exp(np.minimum(given, LARGEST_LOG)) if self.logarithmic else given)

    def stretch(self, values: Array) -> Array:
        """Return dy/dz at these values of y."""
        return np.asarray(self.scale * (values if self.logarithmic else np.ones_like(values)))

    def latent_stretch(self, values: Array, output_warp: float) -> Array:
        """Return dy/d(latent) at these values of y, for a fit that warps z to its latent scale."""
        warped = np.maximum(1 + output_warp * self.forward(values), NEAR_POLE)
        return np.asarray(np.maximum(self.stretch(values) * warped, 1e-300))

    def predictor(self, fit: Surrogate, floor: float = 0.0) -> ScalarPredictor:
        """Return the predictor of y, given a fit of z, whose variance has a ``floor`` added."""
        if self.logarithmic:
            level = float(np.exp(self.offset))
            # At the median, y over its level has the deviation of log y.
            floor *= self.scale**2
            return ScalarPredictor(Exponential(fit, self.scale), 0.0, level, 1.0, floor)
        return ScalarPredictor(fit, self.offset, self.scale, 1.0, floor)
