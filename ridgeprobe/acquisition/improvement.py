"""Log expected improvement under limits (Ament et al., 2023)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from ridgeprobe.acquisition.quantities import Searchable
from ridgeprobe.base.arrays import Matrix, Vector


@dataclass(frozen=True)
class LatentBound:
    """A latent ``level`` that a posterior should lie above, if ``side`` is 1, or else below."""

    posterior: Searchable
    level: float
    side: int

    @classmethod
    def at(cls, posterior: Searchable, value: float, side: int) -> "LatentBound":
        """Take the level in the user's units."""
        return cls(posterior, float(posterior.to_latent(value)), side)

    def lead(self, unit: Vector) -> float:
        """Return how far past the level one point is predicted to be."""
        return float(self.side * (self.posterior.resolved_moments(unit[None]).mean[0] - self.level))

    def with_pending(self, unit: Vector) -> "LatentBound":
        return replace(self, posterior=self.posterior.with_pending(unit[None]))


@dataclass(frozen=True)
class LogImprovement:
    """log E(gain past the ``objective``'s level) + Σ log P(within each of the ``limits``).

    With z = side·(mean − level) / σ, the expectation is σ·(φ(z) + zΦ(z)) and a probability is Φ(z).
    """

    objective: LatentBound | None
    limits: Sequence[LatentBound]

    def __call__(self, unit: Matrix) -> tuple[Vector, Matrix]:
        """Return its (n,) values at unit points, and their (n, d) gradients."""
        total, gradients = np.zeros(len(unit)), np.zeros(unit.shape)
        for bound in [*filter(None, [self.objective]), *self.limits]:
            mean, std, d_mean, d_std = bound.posterior.resolved_moments(unit)
            z = np.maximum(bound.side * (mean - bound.level) / std, -1e6)
            # Mills's ratio Φ(z) / φ(z) keeps its digits far into the tail.
            mills = np.sqrt(np.pi / 2) * special.erfcx(-np.minimum(z, 25) / np.sqrt(2))
            logs, d_logs_dz = special.log_ndtr(z), 1 / mills
            if bound is self.objective:
                # The mean gain, given that there is one, in deviations. It tends to −1/z.
                gain = np.where(z < -1e3, -1 / np.minimum(z, -1), 1 / mills + z)
                logs, d_logs_dz = logs + np.log(gain * std), 1 / gain
                gradients += d_std / std[:, None]
            total += logs
            gradients += (d_logs_dz / std)[:, None] * (bound.side * d_mean - z[:, None] * d_std)
        # Where an expression is undefined, no run is of use.
        return np.nan_to_num(total, nan=-1e12), np.nan_to_num(gradients)

    def with_pending(self, unit: Vector) -> "LogImprovement":
        """Believe that a run here will come out as predicted (Ginsbourger's kriging believer)."""
        limits = [limit.with_pending(unit) for limit in self.limits]
        if not (objective := self.objective):
            return LogImprovement(None, limits)
        feasible = all(limit.lead(unit) >= 0 for limit in self.limits)
        gain = max(objective.lead(unit), 0) if feasible else 0
        raised = replace(objective, level=objective.level + objective.side * gain)
        return LogImprovement(raised.with_pending(unit), limits)
