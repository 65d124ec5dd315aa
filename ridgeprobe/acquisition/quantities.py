"""An expression of one run, with the moments that a search climbs: by the delta method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from ridgeprobe.base.arrays import Array, Matrix, Vector
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.posterior.gaussian_process import MomentsWithGradients
from ridgeprobe.problem.domain import Domain
from ridgeprobe.problem.expressions.evaluation import evaluate
from ridgeprobe.problem.expressions.terms import Column, InputTerm, Term, columns_of

# The step of a difference, on the latent scale and in unit coordinates.
STEP = 1e-6
# What is known exactly gets this share of its spread as a deviation, so that it has a smooth edge.
SOFTNESS = 1e-4


class Searchable(Protocol):
    """What a search needs of a :class:`GaussianPosterior`."""

    def mean(self, points: Matrix) -> Matrix: ...

    def std(self, points: Matrix) -> Matrix: ...

    def to_latent(self, values: Array | float) -> Array: ...

    def from_latent(self, latent: Array) -> Array: ...

    def resolved_moments(self, unit: Matrix) -> MomentsWithGradients: ...

    def with_pending(self, unit: Matrix) -> "Searchable": ...


def searchable(
    term: Term, domain: Domain, posteriors: Mapping[str, GaussianPosterior], spread: float
) -> Searchable:
    if isinstance(term, Column):
        return posteriors[term.name]
    own = {name: posteriors[name] for name in columns_of(term)}
    return Quantity(term, domain, own, SOFTNESS * spread)


def means_at(posteriors: Sequence[Searchable], unit: Matrix) -> Matrix:
    """Return a column of values in the user's units for each. Integers may be relaxed."""
    return np.column_stack([p.from_latent(p.resolved_moments(unit).mean) for p in posteriors])


def deviations(
    term: Term, points: Matrix, values: Mapping[str, Matrix], stds: Mapping[str, Array]
) -> Vector:
    """Return the term's, if its columns have these ``values`` and independent ``stds``."""
    total = np.zeros(len(points))
    for name in columns_of(term):
        low, high = (
            evaluate(term, points, {**values, name: values[name] + side * stds[name]})
            for side in (-1, 1)
        )
        total = np.hypot(total, np.nan_to_num(high - low)[:, 0] / 2)
    return total


@dataclass(frozen=True)
class Quantity:
    """g(x, y) of inputs x and modelled columns y, with variance Σⱼ (∂g/∂yⱼ)²·σⱼ² + ``floor``²."""

    term: Term
    domain: Domain
    posteriors: Mapping[str, GaussianPosterior]
    floor: float

    def mean(self, points: Matrix) -> Matrix:
        return evaluate(self.term, points, self._means(points))

    def std(self, points: Matrix) -> Matrix:
        stds = {name: each.std(points) for name, each in self.posteriors.items()}
        return deviations(self.term, points, self._means(points), stds)[:, None]

    def to_latent(self, values: Array | float) -> Array:
        return np.asarray(values)

    def from_latent(self, latent: Array) -> Array:
        return latent

    def resolved_moments(self, unit: Matrix) -> MomentsWithGradients:
        """The deviation's gradient takes each ∂g/∂yⱼ as constant."""
        points = self.domain.from_unit(unit)
        found = {name: each.resolved_moments(unit) for name, each in self.posteriors.items()}
        values = {
            n: self.posteriors[n].from_latent(each.mean)[:, None] for n, each in found.items()
        }
        mean = evaluate(self.term, points, values)[:, 0]
        d_mean = self._input_slopes(points, values, mean)
        std, d_variance = np.full(len(unit), self.floor), np.zeros(unit.shape)
        for name, each in found.items():
            moved = self.posteriors[name].from_latent(each.mean + STEP)[:, None]
            slopes = (evaluate(self.term, points, values | {name: moved})[:, 0] - mean) / STEP
            d_mean += slopes[:, None] * each.d_mean
            std = np.hypot(std, slopes * each.std)
            d_variance += 2 * (slopes**2 * each.std)[:, None] * each.d_std
        return MomentsWithGradients(mean, std, d_mean, d_variance / (2 * std[:, None]))

    def with_pending(self, unit: Matrix) -> "Quantity":
        return replace(
            self, posteriors={n: p.with_pending(unit) for n, p in self.posteriors.items()}
        )

    def _means(self, points: Matrix) -> dict[str, Matrix]:
        return {name: each.mean(points) for name, each in self.posteriors.items()}

    def _input_slopes(self, points: Matrix, values: Mapping[str, Matrix], mean: Vector) -> Matrix:
        """Return the gradient in the unit coordinates, with the columns held. A choice has none."""
        domain = self.domain
        slopes = np.zeros((len(points), len(domain.free)))
        stretch = np.broadcast_to(domain.stretch(points), slopes.shape)
        places = {each.place for each in self.term.parts(InputTerm)} - domain.coding.levels.keys()
        for axis in np.flatnonzero(np.isin(domain.free, list(places))).tolist():
            moved = points.copy()
            moved[:, domain.free[axis]] += STEP * stretch[:, axis]
            slopes[:, axis] = (evaluate(self.term, moved, values)[:, 0] - mean) / STEP
        return slopes


def beyond(values: Array, limits: Matrix, margins: Array | float = 0.0) -> Array:
    """Return how far each value is past its column's (2, m) ``limits``, drawn in by ``margins``."""
    lower, upper = limits
    return np.asarray((np.maximum(lower - values, values - upper) + margins).clip(0))
