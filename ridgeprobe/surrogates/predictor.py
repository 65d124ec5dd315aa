"""A fitted surrogate in the user's units, evaluated in blocks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Array, Matrix, Vector
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem.domain import Domain, check_mappable, widen
from ridgeprobe.surrogates import Features, Projected, Surrogate
from ridgeprobe.surrogates.surrogate import CACHE_NUMBERS, in_blocks

# A link's fixed costs are spread over about this many numbers of input at a time.
LINK_NUMBERS, LINK_ROWS = 1 << 18, 4096
# A million domain widths out, no fit means anything, and its polynomial terms near overflow.
FARTHEST = 1e6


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
        spanned, slopes = features.of(runs), fit.gradients(runs[:: 1 + len(runs) // 256])
        slope = float(np.sqrt(np.mean(np.sum(slopes**2, axis=1))))
        return cls(features, spanned.min(axis=0), spanned.max(axis=0), slope)

    def variances(self, points: Matrix) -> Vector:
        found = self.features.of(points)
        beyond = found - np.clip(found, self.low, self.high)
        return np.asarray(self.slope**2 * np.sum(beyond**2, axis=1))


@stored("predictor", surrogate="surface")
@dataclass(frozen=True)
class Predictor:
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

    def values(self, domain: Domain, points: Matrix) -> Vector:
        surrogate = self.student or self.surrogate
        if not isinstance(surrogate, Projected):
            standard = in_unit_blocks(surrogate.values, domain, points)
        else:
            # The projection is bound by memory and the link by calls, so their blocks differ.
            def project(rows: Matrix) -> Matrix:
                return surrogate.features.of(domain.to_unit(rows))

            def link(rows: Matrix) -> Vector:
                with np.errstate(all="ignore"):
                    reduced = in_blocks(project, rows, CACHE_NUMBERS // _width(domain))
                return surrogate.link.values(_near(reduced))

            standard = in_blocks(link, points, LINK_ROWS)
        standard *= self.scale
        standard += self.offset
        return standard

    def std(self, domain: Domain, points: Matrix) -> Vector:
        def block(rows: Matrix) -> Vector:
            unit = _unit(domain, rows)
            variances = self.variance_gain * self.surrogate.variances(unit)
            variances += self.extent.variances(unit) if self.extent else 0
            return np.asarray(self.scale * np.sqrt(variances + self.variance_floor))

        return in_blocks(block, points, _rows(domain))

    def gradients(self, domain: Domain, points: Matrix) -> Matrix:
        def block(rows: Matrix) -> Matrix:
            unit = (self.student or self.surrogate).gradients(_unit(domain, rows))
            return widen(domain, self.scale * domain.tangent(unit) / domain.stretch(rows))

        return in_blocks(block, points, _rows(domain))


def in_unit_blocks(function: Callable[[Matrix], Array], domain: Domain, points: Matrix) -> Array:
    return in_blocks(lambda rows: function(_unit(domain, rows)), points, _rows(domain))


class Unmappable(InvalidInput):
    """Some row has no usable unit coordinates; :func:`explain_unmappable` finds which."""


def explain_unmappable(domain: Domain, points: Matrix) -> InvalidInput:
    check_mappable(domain, points)
    row = int(np.abs(domain.to_unit(points)).max(axis=1).argmax())
    return InvalidInput(f"points: row {row} lies far outside the domain: check its units")


def check_near(domain: Domain, points: Matrix) -> None:
    """Refuse the points that a prediction would."""
    try:
        in_unit_blocks(lambda unit: unit[:, :0], domain, points)
    except Unmappable:
        raise explain_unmappable(domain, points) from None


def _rows(domain: Domain) -> int:
    return min(LINK_NUMBERS // _width(domain), LINK_ROWS)


def _width(domain: Domain) -> int:
    return max(domain.dim, len(domain.free))


def _unit(domain: Domain, points: Matrix) -> Matrix:
    with np.errstate(all="ignore"):
        return _near(domain.to_unit(points))


def _near(coordinates: Matrix) -> Matrix:
    if not np.abs(coordinates).max(initial=0) <= FARTHEST:
        raise Unmappable
    return coordinates
