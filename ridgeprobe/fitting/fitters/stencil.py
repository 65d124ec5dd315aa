"""What the likelihoods of one column share: readings, their noise, and the output's warp."""

from typing import NamedTuple

import numpy as np

from ridgeprobe.base.arrays import Array
from ridgeprobe.fitting.observations import Observations

# A warp's logarithm stays this far from its pole at the data's extremes.
WARP_MARGIN = 0.98


class WarpedReadings(NamedTuple):
    """Readings under the warp log(1 + w·y) / w, along the last axis, and their derivatives in w.

    ``log_stretch`` is log(1 + w·y), which is minus the log of the warp's slope. ``noise_std`` is
    each run's known noise on the warped scale, so the derivative of its log is −``d_log_stretch``.
    """

    values: Array
    d_values: Array
    log_stretch: Array
    d_log_stretch: Array
    noise_std: Array


class Stencil:
    """Runs and then slopes, as linear *readings* of a function at one list of ``points``.

    A slope is read as a central difference over ``step``, so a fit needs no second derivatives.
    ``owners`` gives each reading's row, and ``counts`` how many runs each of the ``runs`` averages.
    """

    def __init__(self, observations: Observations, step: float, warp_spread: float) -> None:
        slopes, values = observations.derivatives.slopes, observations.centres
        self.runs, self.counts, self.step = len(observations), observations.counts, step
        centres = observations.points[slopes.runs]
        moves = step * slopes.directions
        self.points = np.vstack([observations.points, centres + moves, centres - moves])
        self.owners = np.concatenate([np.arange(self.runs), slopes.runs])
        self._levels = values[self.owners]
        # What a warp only stretches: each run's distance from its level, and the slopes.
        self._linear = np.concatenate([observations.y - values, slopes.values])
        self._noise_std = np.sqrt(observations.noise[:, 0])
        highest = max(values.max(), 0.1, *observations.levels)
        lowest = min(values.min(), -0.1, *observations.levels)
        self._warp_range = float(-WARP_MARGIN / highest), float(-WARP_MARGIN / lowest)
        self._warp_spread = warp_spread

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
        warp = low + (high - low) * share
        d_warp = 2 * self._warp_spread * (high - low) * share * (1 - share)
        return np.where(np.abs(warp) < 1e-6, 1e-6, warp), d_warp

    def warped(self, warp: Array) -> WarpedReadings:
        """Return the readings under each of the (…, 1) ``warp``, in its precision."""
        levels, runs = self._levels.astype(warp.dtype), self.runs
        stretch = 1 + warp * levels
        log_stretch = np.log1p(warp * levels)
        d_log_stretch = levels / stretch
        values = log_stretch / warp
        # Near w = 0 the exact derivative cancels, so it is taken from the series.
        d_values = np.where(
            np.abs(warp) < 1e-3, -levels * levels / 2, (d_log_stretch - values) / warp
        )
        values[..., runs:], d_values[..., runs:] = 0, 0
        linear = self._linear.astype(warp.dtype) / stretch
        values, d_values = values + linear, d_values - linear * d_log_stretch
        noise_std = self._noise_std.astype(warp.dtype) / stretch[..., :runs]
        return WarpedReadings(values, d_values, log_stretch, d_log_stretch, noise_std)
