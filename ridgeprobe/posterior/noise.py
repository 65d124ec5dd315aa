"""How single runs scatter about an output's mean."""

from dataclasses import dataclass, field

import numpy as np

from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Array, Matrix, Vector
from ridgeprobe.posterior.surrogate import Surrogate

# Far from the runs, the noise is held within e to this power of its usual level.
LARGEST_LOG_FACTOR = 5.0


def _identity() -> Vector:
    return np.array([-1.0, 1.0])


@stored("noise")
@dataclass(frozen=True)
class Noise:
    """A run at x is μ(x) + σ(x)·ε, where σ = level·ratio^power·exp(log_factor(x)).

    The ratio is (μ − origin) / reference, and at least ``least``.
    ``level`` is one number, or one for each entry of a curve. ε has mean 0 and variance 1, and its
    quantiles at the normal ``scores`` are the ``residuals``. ``doubt`` is the standard error of log
    σ, beside the ``log_factor``'s own.
    """

    level: Vector
    power: float = 0.0
    origin: float = 0.0
    reference: float = 1.0
    least: float = 1.0
    log_factor: Surrogate | None = None
    scores: Vector = field(default_factory=_identity)
    residuals: Vector = field(default_factory=_identity)
    doubt: float = 0.0

    @classmethod
    def constant(cls, std: float) -> "Noise":
        return cls(np.array([std]))

    @property
    def coupling(self) -> float:
        """The correlation of the errors in μ and in σ, which a few runs of a long tail both move.

        It is γ / √(2 + 1.5γ²) for a skewness γ, which is ε's quantiles at ±2 added together.
        """
        skewness = self.residuals_at(np.array([-2.0, 2.0])).sum()
        return float(skewness / np.sqrt(2 + 1.5 * skewness**2))

    def growth(self, means: Array) -> Array:
        """Return the factor by which σ follows the mean."""
        ratios = np.maximum((means - self.origin) / self.reference, self.least)
        return np.asarray(ratios**self.power)

    def stds(self, unit: Matrix, means: Matrix) -> Matrix:
        """Return the (n, m) σ at these unit points, where the output has these (n, m) ``means``."""
        stds = self.level * self.growth(means)
        if self.log_factor:
            logs = self.log_factor.values(unit).clip(-LARGEST_LOG_FACTOR, LARGEST_LOG_FACTOR)
            stds *= np.exp(logs)[:, None]
        return np.asarray(stds)

    def log_doubts(self, unit: Matrix) -> Vector:
        """Return the (n,) standard errors of log σ."""
        variances = self.log_factor.variances(unit) if self.log_factor else np.zeros(len(unit))
        return np.asarray(np.minimum(np.sqrt(variances + self.doubt**2), LARGEST_LOG_FACTOR))

    def residuals_at(self, scores: Array) -> Array:
        """Return ε's quantiles. Beyond the table its tails go on as a normal's would."""
        inside = np.clip(scores, self.scores[0], self.scores[-1])
        slopes = np.diff(self.residuals) / np.diff(self.scores)
        beyond = (scores - inside) * np.where(scores < 0, slopes[0], slopes[-1])
        return np.asarray(np.interp(inside, self.scores, self.residuals) + beyond)
