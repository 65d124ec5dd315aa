"""One output's runs, as a fit sees them."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Array, Indices, Matrix, Vector
from ridgeprobe.subspace.findings import Slopes
from ridgeprobe.subspace.rank import principal
from ridgeprobe.surrogates import Features

# A warp's logarithm stays this far from its pole at the data's extremes.
WARP_MARGIN = 0.98
# Values that differ by this few units in the last place are one value, rounded differently.
CONSTANT_ULPS = 16


@dataclass(frozen=True)
class Data:
    """(n, d) ``points`` in unit coordinates, and ``values`` as (y − offset) / scale.

    ``graded`` lists the runs with a whole gradient, one a row of ``gradients``. ``spans`` is the
    (2, d) range of the coordinates, unless that is [-1, 1]. ``reach`` holds values beside the runs'
    that a warp of the output must be able to take.
    """

    points: Matrix
    values: Vector
    slopes: Slopes
    graded: Indices
    gradients: Matrix
    offset: float = 0.0
    scale: float = 1.0
    spans: Matrix | None = None
    reach: tuple[float, ...] = ()

    @classmethod
    def plain(cls, points: Matrix, values: Vector) -> "Data":
        none = Slopes.none(points.shape[1])
        return cls(points, values, none, none.runs, none.directions)

    def __len__(self) -> int:
        return len(self.values)

    def standardised(self) -> "Data":
        offset = float(np.median(self.values))
        span = float(np.ptp(self.values))  # Dividing first keeps tiny values' squares above 0.
        scale = span * float(np.std((self.values - offset) / span)) if span else 1.0
        slopes = replace(self.slopes, values=self.slopes.values / scale)
        values = (self.values - offset) / scale
        return replace(
            self,
            values=values,
            slopes=slopes,
            gradients=self.gradients / scale,
            offset=offset,
            scale=scale,
        )

    def logarithm(self) -> "Data":
        """Take the logarithm of positive values that are not yet standardised."""
        slopes = replace(self.slopes, values=self.slopes.values / self.values[self.slopes.runs])
        gradients = self.gradients / self.values[self.graded, None]
        return replace(self, values=np.log(self.values), slopes=slopes, gradients=gradients)

    def only(self, runs: Indices) -> "Data":
        place = np.full(len(self), -1)
        place[runs] = np.arange(len(runs))
        slopes, kept = self.slopes[place[self.slopes.runs] >= 0], place[self.graded] >= 0
        return replace(
            self,
            points=self.points[runs],
            values=self.values[runs],
            slopes=replace(slopes, runs=place[slopes.runs]),
            graded=place[self.graded[kept]],
            gradients=self.gradients[kept],
        )

    def without(self, runs: Indices) -> "Data":
        return self.only(np.setdiff1d(np.arange(len(self)), runs))

    def at_most(self, count: int, rng: Generator) -> "Data":
        """Keep about ``count`` rows of a stencil, drawing runs and slopes at random."""
        data = self if len(self) <= count else self.only(rng.permutation(len(self))[:count])
        room = (count - len(data)) // 2
        if len(data.slopes) <= room:
            return data
        return replace(data, slopes=data.slopes[rng.permutation(len(data.slopes))[:room]])

    def active_directions(self, most: int) -> Matrix:
        """Return the leading directions of the known gradients, less any that are negligible."""
        if not len(self.graded):
            return self.gradients
        strengths, directions = principal(self.gradients)
        return np.asarray(directions[strengths > 1e-4 * strengths[0]][:most])

    def through(self, features: Features, along: Matrix) -> "Data":
        """Map to ``features``, turning the gradients into slopes ``along`` some directions."""
        mapped = replace(self.slopes, directions=features.moves(self.slopes.directions))
        derived = Slopes(
            np.repeat(self.graded, len(along)),
            np.tile(features.moves(along), (len(self.graded), 1)),
            (self.gradients @ along.T).ravel(),
        )
        plain = Data.plain(features.of(self.points), self.values)
        return replace(plain, slopes=mapped + derived, offset=self.offset, scale=self.scale)


class Stencil:
    """Runs and slopes as linear readings of a function at one list of points.

    A slope is read as a central difference over ``step``, so a fit needs no second derivatives.
    """

    def __init__(self, data: Data, step: float, warp_spread: float) -> None:
        slopes, self.runs, self.step = data.slopes, len(data), step
        self._warp_spread = warp_spread
        centres, moves = data.points[slopes.runs], step * slopes.directions
        self.points = np.vstack([data.points, centres + moves, centres - moves])
        self.owners = np.concatenate([np.arange(len(data)), slopes.runs])
        self._levels, self._slopes = data.values[self.owners], slopes.values
        highest, lowest = (
            max(data.values.max(), 0.1, *data.reach),
            min(data.values.min(), -0.1, *data.reach),
        )
        self._warp_range = float(-WARP_MARGIN / highest), float(-WARP_MARGIN / lowest)

    def read(self, values: Array) -> Array:
        """Map values at the points, along the last axis, to readings."""
        if len(self.points) == self.runs:
            return values
        ahead, behind = np.split(values[..., self.runs :], 2, axis=-1)
        return np.concatenate([values[..., : self.runs], (ahead - behind) / (2 * self.step)], -1)

    def spread(self, readings: Array) -> Array:
        """The adjoint of :meth:`read`."""
        if len(self.points) == self.runs:
            return readings
        halves = readings[..., self.runs :] / (2 * self.step)
        return np.concatenate([readings[..., : self.runs], halves, -halves], -1)

    def output_warp(self, raw: Array) -> tuple[Array, Array]:
        """Map any real to a warp that suits the data, 0 to none; return it and its derivative."""
        low, high = self._warp_range
        share = (1 + np.tanh(self._warp_spread * raw + float(np.log(-low / high)) / 2)) / 2
        output_warp = low + (high - low) * share
        return np.where(np.abs(output_warp) < 1e-6, 1e-6, output_warp), 2 * self._warp_spread * (
            high - low
        ) * share * (1 - share)

    def targets(self, output_warp: Array) -> tuple[Array, Array, Array, Array]:
        """Return the warped readings, and minus the log of the warp's slope at each.

        Both are followed by their derivatives in the (…, 1) ``output_warp``.
        """
        levels, runs = self._levels.astype(output_warp.dtype), self.runs
        logs = np.log1p(output_warp * levels)
        growth = levels / (1 + output_warp * levels)
        warped = logs / output_warp
        change = np.where(
            np.abs(output_warp) < 1e-3, -levels * levels / 2, (growth - warped) / output_warp
        )
        warped[..., runs:] = self._slopes / (1 + output_warp * levels[runs:])
        change[..., runs:] = -warped[..., runs:] * growth[..., runs:]
        return warped, change, logs, growth


def is_constant(values: Vector) -> bool:
    return bool(np.ptp(values) <= CONSTANT_ULPS * np.spacing(np.abs(values).max()))
