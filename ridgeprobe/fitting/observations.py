"""The runs, as every fit and every goal sees them."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Array, Indices, Matrix, Vector
from ridgeprobe.posterior import Features
from ridgeprobe.posterior.transform import OutputTransform
from ridgeprobe.subspace.findings import Slopes
from ridgeprobe.subspace.rank import principal

# Values that differ by this few units in the last place are one value, rounded differently.
CONSTANT_ULPS = 16
# A run whose noise is this many times the output's spread says nothing, and more would overflow.
LOUDEST = 1e3
# Directions of the known gradients below this share of the leading one are negligible.
FAINTEST_DIRECTION = 1e-4


@dataclass(frozen=True)
class Derivatives:
    """Of a scalar: directional ``slopes``, and a whole gradient at each of the ``rows``."""

    slopes: Slopes
    rows: Indices
    gradients: Matrix

    @classmethod
    def none(cls, dim: int) -> "Derivatives":
        return cls(Slopes.none(dim), np.empty(0, np.intp), np.empty((0, dim)))

    def renumbered(self, places: Indices) -> "Derivatives":
        """Move row i's to row ``places[i]``, or drop them if that is −1."""
        slopes = self.slopes[places[self.slopes.runs] >= 0]
        kept = places[self.rows] >= 0
        moved = replace(slopes, runs=places[slopes.runs])
        return Derivatives(moved, places[self.rows[kept]], self.gradients[kept])

    def divided(self, by_row: Vector) -> "Derivatives":
        slopes = replace(self.slopes, values=self.slopes.values / by_row[self.slopes.runs])
        return Derivatives(slopes, self.rows, self.gradients / by_row[self.rows, None])

    def active_directions(self, most: int) -> Matrix:
        """Return the leading directions of the gradients, as orthonormal rows."""
        if not len(self.rows):
            return self.gradients
        strengths, directions = principal(self.gradients)
        return np.asarray(directions[strengths > FAINTEST_DIRECTION * strengths[0]][:most])


@dataclass(frozen=True)
class Observations:
    """Distinct (n, d) ``points`` in unit coordinates, with (n, m) ``values``. A scalar has m = 1.

    Row i is the mean of ``counts[i]`` runs, of which the first is ``ids[i]``. ``noise`` holds the
    (n, m) variances that those means are known to have. A likelihood adds the noise that it learns,
    over the count. Rows with one label in ``groups`` are so close that they are held out together.

    ``spans`` is the (2, d) range of the coordinates, unless that is [-1, 1]. ``levels`` are values
    beside the runs', such as thresholds, that a warp of the output must be able to take.

    A fit of the logarithm, or of any warp, of noisy values would be of their median. So where a
    scalar has ``expected`` values, from a pilot fit, warps are taken as linear about those.
    """

    points: Matrix
    values: Matrix
    counts: Indices
    noise: Matrix
    ids: Indices
    groups: Indices
    derivatives: Derivatives
    spans: Matrix | None = None
    levels: tuple[float, ...] = ()
    expected: Vector | None = None

    @classmethod
    def of(cls, points: Matrix, values: Array) -> "Observations":
        """Take single runs of unknown noise, with (n,) or (n, m) values."""
        table = values.reshape(len(points), -1)
        rows = np.arange(len(points))
        none = Derivatives.none(points.shape[1])
        return cls(points, table, np.ones_like(rows), np.zeros(table.shape), rows, rows, none)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def dim(self) -> int:
        return int(self.points.shape[1])

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    @property
    def y(self) -> Vector:
        """A scalar's (n,) values."""
        return self.values.reshape(len(self))

    @property
    def centres(self) -> Vector:
        """A scalar's values about which its warps are linear."""
        return self.y if self.expected is None else self.expected

    def only(self, rows: Indices) -> "Observations":
        places = np.full(len(self), -1)
        places[rows] = np.arange(len(rows))
        return replace(
            self,
            points=self.points[rows],
            values=self.values[rows],
            counts=self.counts[rows],
            noise=self.noise[rows],
            ids=self.ids[rows],
            groups=self.groups[rows],
            expected=None if self.expected is None else self.expected[rows],
            derivatives=self.derivatives.renumbered(places),
        )

    def without(self, rows: Indices) -> "Observations":
        return self.only(np.setdiff1d(np.arange(len(self)), rows))

    def at_most(self, count: int, rng: Generator) -> "Observations":
        """Draw runs and slopes at random, up to ``count`` points in all. A slope takes two."""
        kept = self if len(self) <= count else self.only(rng.permutation(len(self))[:count])
        room, slopes = (count - len(kept)) // 2, kept.derivatives.slopes
        if len(slopes) <= room:
            return kept
        return kept.with_slopes(slopes[rng.permutation(len(slopes))[:room]])

    def with_slopes(self, slopes: Slopes) -> "Observations":
        return replace(self, derivatives=replace(self.derivatives, slopes=slopes))

    def with_values(self, values: Array, noise: Matrix | None = None) -> "Observations":
        """Return the same runs with other values, whose ``noise`` is by default not known."""
        table = values.reshape(len(self), -1)
        noise = np.zeros(table.shape) if noise is None else noise
        none = Derivatives.none(self.dim)
        return replace(self, values=table, noise=noise, derivatives=none, expected=None)

    def at(self, points: Matrix) -> "Observations":
        """Return the same runs in other coordinates, without their derivatives."""
        none = Derivatives.none(points.shape[1])
        return replace(self, points=points, derivatives=none, spans=None)

    def through(self, features: Features, along: Matrix | None = None) -> "Observations":
        """Map to linear ``features``. Whole gradients become slopes ``along`` these directions."""
        given, mapped = self.derivatives, self.at(features.of(self.points))
        slopes = replace(given.slopes, directions=features.moves(given.slopes.directions))
        if along is not None:
            slopes += Slopes(
                np.repeat(given.rows, len(along)),
                np.tile(features.moves(along), (len(given.rows), 1)),
                (given.gradients @ along.T).ravel(),
            )
        return mapped.with_slopes(slopes)

    def standardised(self, logarithmic: bool = False) -> tuple["Observations", OutputTransform]:
        """Return a scalar on the scale that it is fitted on, and the transform to that scale."""
        transform = OutputTransform.standardising(self.y, logarithmic, self.levels)
        # The output's warp is relative to its range, so a subset must keep that to keep the warp.
        levels = np.array([*self.levels, self.y.min(), self.y.max()])
        centres = self.centres[:, None]
        stretch = transform.stretch(centres)
        middles = transform.forward(centres)
        noise = np.minimum(np.sqrt(self.noise), LOUDEST * stretch) / stretch
        standard = replace(
            self,
            values=middles + (self.values - centres) / stretch,
            expected=None if self.expected is None else middles[:, 0],
            noise=noise**2,
            derivatives=self.derivatives.divided(stretch[:, 0]),
            levels=tuple(transform.forward(levels).clip(-LOUDEST, LOUDEST)),
        )
        return standard, transform


def is_constant(values: Array) -> bool:
    return bool(np.ptp(values) <= CONSTANT_ULPS * np.spacing(np.abs(values).max()))
