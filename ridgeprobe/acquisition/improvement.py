"""Log expected improvement under limits, of one objective or of several (Ament et al., 2023)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from ridgeprobe.acquisition.hypervolume import Undominated
from ridgeprobe.acquisition.quantities import Searchable, means_at
from ridgeprobe.base.arrays import Array, Indices, Matrix, Vector

# No level counts as more deviations away than this.
FARTHEST = 1e6
# A difference is taken over at least this share of a latent level.
SHORT = 1e-4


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

    def __call__(self, unit: Matrix) -> tuple[Vector, Matrix]:
        """Return log Φ(z) with z = side·(mean − level) / σ, and its gradients."""
        mean, std, d_mean, d_std = self.posterior.resolved_moments(unit)
        z = np.maximum(self.side * (mean - self.level) / std, -FARTHEST)
        slopes = (self.side * d_mean - z[:, None] * d_std) / (_mills(z) * std)[:, None]
        return special.log_ndtr(z), slopes

    def lead(self, unit: Vector) -> float:
        """Return how far past the level one point is predicted to be."""
        return float(self.side * (self.posterior.resolved_moments(unit[None]).mean[0] - self.level))

    def with_pending(self, unit: Vector) -> "LatentBound":
        return replace(self, posterior=self.posterior.with_pending(unit[None]))


def _mills(z: Array) -> Array:
    """Mills's ratio Φ(z) / φ(z) keeps its digits far into the tail."""
    return np.asarray(np.sqrt(np.pi / 2) * special.erfcx(-np.minimum(z, 25) / np.sqrt(2)))


@dataclass(frozen=True)
class ExpectedGain:
    """The logarithm of the hypervolume that a run is expected to add, within some ``boxes``.

    A cost is a posterior's value times its entry of ``signs``. On the latent scale, with
    h(z) = φ(z) + zΦ(z), a box from l to u gives Πⱼ σⱼ·(h((uⱼ − μⱼ) / σⱼ) − h((lⱼ − μⱼ) / σⱼ)), and
    each side is then stretched back to the user's units. One objective has one box, below its best
    value, and then this is the usual expected improvement.
    """

    posteriors: Sequence[Searchable]
    signs: Vector
    boxes: Undominated

    @classmethod
    def past(cls, posterior: Searchable, sign: float, best: float) -> "ExpectedGain":
        """Of one objective, with this ``best`` value."""
        below = Undominated.by(np.empty((0, 1)), np.array([sign * best]))
        return cls([posterior], np.array([sign]), below)

    def __call__(self, unit: Matrix) -> tuple[Vector, Matrix]:
        logs, parts = np.zeros((len(unit), len(self.boxes.lower))), []
        for posterior, sign, (levels, ends, stretches) in zip(
            self.posteriors, self.signs, self._sides, strict=True
        ):
            mean, std, d_mean, d_std = posterior.resolved_moments(unit)
            z = np.maximum((levels - sign * mean[:, None]) / std[:, None], -FARTHEST)
            # The mean gain h / Φ, given that there is one, in deviations. It tends to −1/z.
            gain = np.where(z < -1e3, -1 / np.minimum(z, -1), 1 / (mills := _mills(z)) + z)
            at_levels = np.array([special.log_ndtr(z) + np.log(gain), 1 / gain, 1 / gain / mills])
            lower, upper = at_levels[..., ends[0]], at_levels[..., ends[1]]
            ratio = np.exp(np.minimum(lower[0] - upper[0], -1e-12))
            logs += np.log(np.outer(std, stretches)) + upper[0] + np.log1p(-ratio)
            rates = (upper[1:] - ratio * lower[1:]) / (1 - ratio) / std[:, None]
            parts.append((rates, np.array([-sign * d_mean, d_std])))
        total = np.logaddexp.reduce(logs, axis=1)
        shares = np.exp(logs - total[:, None])
        gradients = [np.sum(shares * rates, axis=2, keepdims=True) * by for rates, by in parts]
        return total, np.sum(gradients, axis=(0, 1))

    def with_pending(self, unit: Vector, feasible: bool) -> "ExpectedGain":
        means = means_at(self.posteriors, unit[None])[0]
        return ExpectedGain(
            [each.with_pending(unit[None]) for each in self.posteriors],
            self.signs,
            self.boxes.without(self.signs * means) if feasible else self.boxes,
        )

    @cached_property
    def _sides(self) -> list["_Sides"]:
        ends = np.stack([self.boxes.lower.T, self.boxes.upper.T], axis=1)
        return list(map(_Sides.of, self.posteriors, self.signs, ends))


class _Sides(NamedTuple):
    """The boxes along one cost: its latent ``levels``, and the (2, boxes) places of their ``ends``.

    ``stretches`` holds each side's length in the user's units, over its latent one.
    """

    levels: Vector
    ends: Indices
    stretches: Vector

    @classmethod
    def of(cls, posterior: Searchable, sign: float, sides: Matrix) -> "_Sides":
        """The lowest level is −∞. A side that runs to it is stretched as from the next."""
        costs, ends = np.unique(sides, return_inverse=True)
        levels = np.append(-np.inf, sign * posterior.to_latent(sign * costs[1:]))
        top = levels[ends[1]]
        step = SHORT * np.maximum(np.abs(top), SHORT)
        bottom = np.minimum(levels[np.maximum(ends[0], 1)], top - step)
        lengths = sign * (posterior.from_latent(sign * top) - posterior.from_latent(sign * bottom))
        return cls(levels, ends, np.maximum(lengths / (top - bottom), 1e-150))


@dataclass(frozen=True)
class LogImprovement:
    """The log expected ``gain``, if there is one yet, + Σ log P(within each of the ``limits``)."""

    gain: ExpectedGain | None
    limits: Sequence[LatentBound]

    def __call__(self, unit: Matrix) -> tuple[Vector, Matrix]:
        """Return its (n,) values at unit points, and their (n, d) gradients."""
        total, gradients = np.zeros(len(unit)), np.zeros(unit.shape)
        with np.errstate(invalid="ignore"):
            factors = [limit(unit) for limit in self.limits]
            factors += [self.gain(unit)] if self.gain else []
        for logs, slopes in factors:
            total, gradients = total + logs, gradients + slopes
        # Where an expression is undefined, no run is of use.
        return np.nan_to_num(total, nan=-1e12), np.nan_to_num(gradients)

    def with_pending(self, unit: Vector) -> "LogImprovement":
        """Believe that a run here will come out as predicted (Ginsbourger's kriging believer)."""
        feasible = all(limit.lead(unit) >= 0 for limit in self.limits)
        return LogImprovement(
            self.gain and self.gain.with_pending(unit, feasible),
            [limit.with_pending(unit) for limit in self.limits],
        )
