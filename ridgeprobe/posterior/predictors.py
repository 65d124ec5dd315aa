"""A fit with its output's units and its calibrated band: of one number, or of a curve."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Array, Matrix, Vector
from ridgeprobe.posterior.composite import Features, Projected
from ridgeprobe.posterior.modes import Modes
from ridgeprobe.posterior.noise import Noise
from ridgeprobe.posterior.surrogate import Surrogate

# The slope of a fit beyond its runs is taken from about this many of them.
SLOPE_SAMPLES = 256


class Predictor(Protocol):
    """m numbers at unit points: offset + scale·c·basis, for R *coefficients* c.

    The (R, m) ``basis`` has orthonormal rows, so a curve can be analysed through its few
    coefficients. A scalar has R = m = 1.
    """

    @property
    def offset(self) -> Vector | float: ...

    @property
    def scale(self) -> float: ...

    @property
    def basis(self) -> Matrix: ...

    @property
    def modes(self) -> Modes:
        """The coefficients, as the function that is quickest to evaluate."""

    @property
    def ridge(self) -> Projected | None:
        """The same, if it is one function of a few features."""

    @property
    def noise(self) -> Noise | None:
        """How runs scatter about it, if they are known to."""

    def coefficient_variances(self, unit: Matrix) -> Matrix:
        """Return the (n, R) calibrated variances. Their sum is that of the entries, over scale²."""

    def stds(self, unit: Matrix) -> Matrix:
        """Return the (n, m) calibrated standard deviations."""

    def paths(self, count: int, rng: Generator) -> Callable[[Matrix], Array]:
        """Draw functions with that mean and band, as one that returns (n, m, count) values."""

    def widened(self, gain: float) -> Self:
        """Return the predictor with its variances multiplied by ``gain``."""


@stored("extent")
@dataclass(frozen=True)
class Extent:
    """The range of ``features`` that the runs span. Beyond it, f may move at this ``slope``."""

    features: Features
    low: Vector
    high: Vector
    slope: float

    @classmethod
    def of(cls, features: Features, runs: Matrix, fit: Surrogate) -> "Extent":
        """Take the fit's own typical slope."""
        spanned = features.of(runs)
        gradients = fit.gradients(runs[:: 1 + len(runs) // SLOPE_SAMPLES])
        slope = float(np.sqrt(np.mean(np.sum(gradients**2, axis=1))))
        return cls(features, spanned.min(axis=0), spanned.max(axis=0), slope)

    def deviations(self, unit: Matrix) -> Matrix:
        """Return the standard deviation that each feature adds, with the sign of its excess."""
        found = self.features.of(unit)
        return np.asarray(self.slope * (found - np.clip(found, self.low, self.high)))


@stored("predictor", surrogate="surface")
@dataclass(frozen=True)
class ScalarPredictor:
    """f̂ = offset + scale·surrogate, with std = scale·√(variance_gain·variance + variance_floor).

    A ``student`` is a quick copy of the surrogate, which answers for its values and gradients.
    Where the runs are no sample of the domain, their ``extent`` adds a variance of its own.
    """

    surrogate: Surrogate
    offset: float
    scale: float
    variance_gain: float
    variance_floor: float
    student: Surrogate | None = None
    extent: Extent | None = None
    noise: Noise | None = None

    @property
    def basis(self) -> Matrix:
        return np.ones((1, 1))

    @property
    def modes(self) -> Modes:
        return Modes.of(self.student or self.surrogate)

    @property
    def ridge(self) -> Projected | None:
        quickest = self.student or self.surrogate
        return quickest if isinstance(quickest, Projected) else None

    def coefficient_variances(self, unit: Matrix) -> Matrix:
        variances = self.variance_gain * self.surrogate.variances(unit) + self.variance_floor
        if self.extent:
            variances += np.sum(self.extent.deviations(unit) ** 2, axis=1)
        return np.asarray(variances[:, None])

    def stds(self, unit: Matrix) -> Matrix:
        return np.asarray(self.scale * np.sqrt(self.coefficient_variances(unit)))

    def paths(self, count: int, rng: Generator) -> Callable[[Matrix], Array]:
        """Nothing is known of the shape of the floor's error, so it shifts a whole path."""
        own = self.surrogate.paths(count, rng, self.variance_gain**0.5)
        shifts = self.variance_floor**0.5 * rng.standard_normal(count)
        tilts = rng.standard_normal((len(self.extent.low) if self.extent else 0, count))

        def paths(unit: Matrix) -> Array:
            found = own(unit) + shifts
            if self.student:
                found += (self.student.values(unit) - self.surrogate.values(unit))[:, None]
            if self.extent:
                found += self.extent.deviations(unit) @ tilts
            return np.asarray(self.offset + self.scale * found[:, None])

        return paths

    def widened(self, gain: float) -> "ScalarPredictor":
        return replace(
            self,
            variance_gain=gain * self.variance_gain,
            variance_floor=gain * self.variance_floor,
            extent=self.extent and replace(self.extent, slope=gain**0.5 * self.extent.slope),
        )


@stored("curve-predictor", modes="coefficients", offset="mean")
@dataclass(frozen=True)
class CurvePredictor:
    """f̂ = offset + scale·modes·basis, with std = profile·√(floor + the modes' summed variances).

    The (m,) ``profile`` comes from held-out curves, so it includes what the basis cannot express.
    """

    modes: Modes
    basis: Matrix
    offset: Vector
    scale: float
    profile: Vector
    floor: float
    noise: Noise | None = None

    @property
    def ridge(self) -> None:
        return None

    def coefficient_variances(self, unit: Matrix) -> Matrix:
        variances = self.modes.column_variances(unit) + self.floor / len(self.basis)
        return np.asarray(variances * np.sum((self.profile / self.scale) ** 2))

    def stds(self, unit: Matrix) -> Matrix:
        variances = self.modes.column_variances(unit).sum(axis=1)
        return np.outer(np.sqrt(variances + self.floor), self.profile)

    def paths(self, count: int, rng: Generator) -> Callable[[Matrix], Array]:
        """Each part errs in the shapes of its own modes, scaled at each entry to the profile."""
        modes = self.modes
        deviations = [
            (part.deviations(len(loadings) * count, rng), self._to_profile(loadings))
            for part, loadings in zip(modes.parts, modes.loadings, strict=True)
        ]
        every = np.vstack(modes.loadings)
        shapes = self._to_profile(every) * (self.floor**0.5 / np.linalg.norm(every))
        shifts = shapes.T @ rng.standard_normal((len(shapes), count))

        def paths(unit: Matrix) -> Array:
            mean = self.offset + self.scale * modes.columns(unit) @ self.basis
            found = mean[:, :, None] + shifts
            for deviation, own in deviations:
                found += own.T @ deviation(unit).reshape(len(unit), len(own), count)
            return np.asarray(found)

        return paths

    def _to_profile(self, loadings: Matrix) -> Matrix:
        """Return ``loadings``·basis, with entry j's column scaled to profileⱼ·‖loadings‖."""
        shapes = loadings @ self.basis
        shapes[0, ~shapes.any(axis=0)] = 1
        lengths = np.linalg.norm(shapes, axis=0)
        return np.asarray(shapes * (self.profile * np.linalg.norm(loadings) / lengths))

    def widened(self, gain: float) -> "CurvePredictor":
        return replace(self, profile=gain**0.5 * self.profile)

    def entry(self, index: int) -> ScalarPredictor:
        """Return one entry's predictor, whose band has the entry's own width on average."""
        mix = self.basis[:, index]
        share = (self.profile[index] / self.scale) ** 2
        own = sum(np.sum((loadings @ mix) ** 2) for loadings in self.modes.loadings)
        gain = (
            share * sum(np.sum(loadings**2) for loadings in self.modes.loadings) / (own or np.inf)
        )
        noise = self.noise and replace(
            self.noise, level=np.resize(self.noise.level, len(self.offset))[[index]]
        )
        head, offset = self.modes.head(mix), float(self.offset[index])
        return ScalarPredictor(head, offset, self.scale, gain, share * self.floor, noise=noise)
