"""Multi-fidelity surrogates: they hold a *base*, the model of a cheaper simulator."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Indices, Mask, Matrix, Vector
from ridgeprobe.posterior.modes import Heads
from ridgeprobe.posterior.surrogate import Certain, Paths, Surrogate
from ridgeprobe.problem.domain import Parameterisation, middle_point

TINY = 1e-300


@stored("conversion")
@dataclass(frozen=True)
class Conversion:
    """Maps one domain's unit coordinates to another's, each from one of the ``sources``.

    That is scaled by ``rates`` and moved by ``shifts``, put through exp or log where ``exps`` or
    ``logs`` says so, standardised by ``centres`` and ``scales``, and held within any ``ends``.
    """

    sources: Indices
    rates: Vector
    shifts: Vector
    exps: Mask
    logs: Mask
    centres: Vector
    scales: Vector
    ends: Matrix | None = None

    @classmethod
    def between(cls, own: Parameterisation, other: Parameterisation) -> "Conversion":
        """Match inputs and levels by name. One that is pinned here is a constant there."""
        ours, theirs = own.frame, other.frame
        pinned = dict(
            zip(own.labels, own.coding.decode(middle_point(own))[0].tolist(), strict=True)
        )
        places = {key: place for place, key in enumerate(_keys(own))}
        sources = np.array([places.get(key, -1) for key in _keys(other)], np.intp)
        found, logged = sources >= 0, ours.logs[sources] & (sources >= 0)
        moving = {label for label, _ in places}
        constants = [
            pinned[label] if level is None else label not in moving and pinned[label] == level
            for label, level in _keys(other)
        ]
        return cls(
            np.maximum(sources, 0),
            np.where(found, ours.scales[sources], 0),
            np.where(found, ours.centres[sources], constants),
            logged & ~theirs.logs,
            theirs.logs & ~logged,
            theirs.centres,
            theirs.scales,
        )

    def of(self, points: Matrix) -> tuple[Matrix, Matrix]:
        """Return the other domain's coordinates, and each one's slope in its source."""
        found = self.shifts + self.rates * points[:, self.sources]
        slopes = np.tile(self.rates / self.scales, (len(points), 1))
        found[:, self.exps] = np.exp(found[:, self.exps])
        slopes[:, self.exps] *= found[:, self.exps]
        slopes[:, self.logs] /= (positive := np.maximum(found[:, self.logs], TINY))
        found[:, self.logs] = np.log(positive)
        found = (found - self.centres) / self.scales
        held = found if self.ends is None else found.clip(*self.ends)
        return held, slopes * (held == found)


def _keys(domain: Parameterisation) -> list[tuple[str, object]]:
    frame, labels, levels = domain.frame, domain.labels, domain.coding.levels
    pairs = zip(frame.inputs.tolist(), frame.levels.tolist(), strict=True)
    return [(labels[n], levels[n][level] if level >= 0 else None) for n, level in pairs]


@stored("borrowed")
@dataclass(frozen=True)
class LowFidelity(Certain):
    """A ``base`` surrogate from another domain. Its error is for the fit that uses it to learn."""

    conversion: Conversion
    base: Surrogate

    def values(self, points: Matrix) -> Vector:
        return self.base.values(self.conversion.of(points)[0])

    def gradients(self, points: Matrix) -> Matrix:
        converted, slopes = self.conversion.of(points)
        pulled = np.zeros(points.shape)
        np.add.at(pulled.T, self.conversion.sources, (self.base.gradients(converted) * slopes).T)
        return pulled


@stored("borrowed-heads")
@dataclass(frozen=True)
class LowFidelityHeads:
    """The same for a part of a curve's modes. Its variance says where the base is in doubt."""

    conversion: Conversion
    base: Heads

    def columns(self, points: Matrix) -> Matrix:
        return self.base.columns(self.conversion.of(points)[0])

    def variances(self, points: Matrix) -> Vector:
        return self.base.variances(self.conversion.of(points)[0])

    def deviations(self, count: int, rng: Generator) -> Paths:
        deviations = self.base.deviations(count, rng)
        return lambda points: deviations(self.conversion.of(points)[0])

    def head(self, mix: Vector) -> Surrogate:
        return LowFidelity(self.conversion, self.base.head(mix))


@stored("informed")
@dataclass(frozen=True)
class MultiFidelity:
    """f(u) = link(u, base(u)): the base's value is one more input (Perdikaris et al., 2017)."""

    base: Surrogate
    link: Surrogate

    def with_base(self, points: Matrix) -> Matrix:
        return np.column_stack([points, self.base.values(points)])

    def pull_back(self, points: Matrix, gradients: Matrix) -> Matrix:
        """Turn gradients in the link's inputs into gradients in the points, by the chain rule."""
        return np.asarray(gradients[:, :-1] + gradients[:, -1:] * self.base.gradients(points))

    def values(self, points: Matrix) -> Vector:
        return self.link.values(self.with_base(points))

    def gradients(self, points: Matrix) -> Matrix:
        return self.pull_back(points, self.link.gradients(self.with_base(points)))

    def variances(self, points: Matrix) -> Vector:
        return self.link.variances(self.with_base(points))

    def paths(self, count: int, rng: Generator, spread: float = 1.0) -> Paths:
        paths = self.link.paths(count, rng, spread)
        return lambda points: paths(self.with_base(points))
