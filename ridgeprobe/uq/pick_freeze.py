"""Sobol indices by Saltelli's estimator (2010) for first-order ones, and Jansen's for totals."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Array, Indices, Matrix, Vector
from ridgeprobe.posterior.fitted import Fitted
from ridgeprobe.problem.domain import InputDistribution
from ridgeprobe.uq.sampling import Draw, Sampler, jackknife_errors, part_sizes, scalars_of

# The surrogate's share of an interval is from this many paths, at about this many points, for the
# leading sets up to this many. A curve has this many entries stand for it.
PATHS, PATH_POINTS, PATH_SETS, PATH_ENTRIES = 32, 10_000, 150, 3
# Sums the products of two (n, R) tables over their rows, for each of k outputs.
Products = Callable[[Matrix, Matrix], Vector]


@dataclass(frozen=True)
class Estimates:
    """First-order and total ``indices``, as (2, sets, 1 + entries), the whole output's first.

    ``errors`` holds the whole output's (2, sets) standard errors, and ``stds`` all the deviations.
    """

    indices: Array
    errors: Matrix
    stds: Vector


@dataclass(frozen=True)
class _Sums:
    """Weighted sums over some points: of 1, f, its squares, and the (2, sets) estimators."""

    count: float
    values: Matrix
    squares: Vector
    estimators: Array

    @classmethod
    def of(cls, parts: Iterable["_Sums"]) -> "_Sums":
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(sum, fields))  # type: ignore[arg-type]

    def indices(self, products: Products) -> tuple[Array, Vector]:
        """Return the indices, and the variances."""
        squares = np.maximum(self.squares - products(self.values, self.values) / self.count, 0)
        # An entry that never varies has only rounding to share out.
        live = squares > 1e-20 * squares.max()
        return self.estimators * live / np.where(live, squares, 1), squares / self.count


def _sums(
    f: Callable[[Matrix], Matrix],
    products: Products,
    distribution: InputDistribution,
    sets: list[Indices],
    pair: list[Draw],
    rng: Generator,
) -> _Sums:
    (base, other), found = (draw.points for draw in pair), []
    at_base, at_other = f(base), f(other)
    base_weights, other_weights = (draw.weights()[:, None] for draw in pair)
    for inputs in sets:
        moved = next(distribution.redrawn(rng, base, other, [inputs]))
        shared = change = f(moved) - at_base
        ties = (tie for tie in distribution.dependent_sets if np.isin(tie, inputs).any())
        if len(block := np.concatenate([inputs, *ties])) > len(inputs):
            # These inputs must be `other`'s, and those tied to them drawn to suit.
            rest = np.setdiff1d(block, inputs)
            moved[:, block] = next(distribution.redrawn(rng, other, base, [rest]))[:, block]
            shared = f(moved) - at_base
        first = products(base_weights * other_weights * at_other, shared)
        total = products(base_weights * pair[1].weights(inputs)[:, None] * change, change) / 2
        found.append([first, total])
    both = np.vstack([at_base, at_other])
    weights = np.vstack([base_weights, other_weights]) / 2
    return _Sums(
        weights.sum(), weights.T @ both, products(weights * both, both), np.swapaxes(found, 0, 1)
    )


def indices_of(
    model: Fitted,
    sampler: Sampler,
    sets: list[Indices],
    samples: int,
    rng: Generator,
    entries: Indices,
) -> Estimates:
    posterior, distribution = model._posterior, model.domain.distribution
    basis = posterior.predictor.basis[:, entries]
    (pilot,) = next(sampler.blocks(256, 1, rng))
    level = np.average(posterior.coefficients(pilot.points), 0, pilot.weights())

    def f(points: Matrix) -> Matrix:
        return np.asarray(posterior.coefficients(points) - level)

    def products(first: Matrix, second: Matrix) -> Vector:
        moments = first.T @ second
        return np.append(np.trace(moments), np.sum(moments @ basis * basis, axis=0))

    parts = [
        _Sums.of(
            _sums(f, products, distribution, sets, pair, rng)
            for pair in sampler.blocks(size, 2, rng)
        )
        for size in part_sizes(samples)
    ]
    others = (_Sums.of(parts[:n] + parts[n + 1 :]) for n in range(len(parts)))
    errors = jackknife_errors(np.array([each.indices(products)[0][:, :, 0] for each in others]))
    indices, variances = _Sums.of(parts).indices(products)
    indices = indices.clip(0, 1)
    if not distribution.dependent_sets:
        indices[0] = indices.min(axis=0)
    return Estimates(indices, errors, posterior.predictor.scale * np.sqrt(variances))


def path_changes(
    model: Fitted, sampler: Sampler, sets: list[Indices], totals: Vector, rng: Generator
) -> Array:
    """Return how far each path moves the indices, as (2, sets, paths).

    Of very many sets, those that are left out are taken to move as the least of the others does.
    """
    leading = np.argsort(-totals, kind="stable")[:PATH_SETS]
    posteriors = scalars_of(model, PATH_ENTRIES)
    paths = [posterior.paths(PATHS, rng) for posterior in posteriors]
    (pilot,) = next(sampler.blocks(64, 1, rng))
    levels = [np.average(each.mean(pilot.points), 0, pilot.weights()) for each in posteriors]

    def f(points: Matrix) -> Matrix:
        """Each scalar has a column for its mean, and then one for each path."""
        parts = zip(posteriors, paths, levels, strict=True)
        columns = [
            np.hstack([own.mean(points), path(points)[:, 0]]) - level for own, path, level in parts
        ]
        return np.asarray(np.hstack(columns) / model._posterior.predictor.scale)

    def products(first: Matrix, second: Matrix) -> Vector:
        return np.asarray(np.sum(first * second, axis=0).reshape(-1, 1 + PATHS).sum(axis=0))

    some = [sets[n] for n in leading]
    distribution = model.domain.distribution
    pairs = sampler.blocks(PATH_POINTS // len(posteriors) // (len(some) + 2), 2, rng)
    indices = _Sums.of(_sums(f, products, distribution, some, pair, rng) for pair in pairs).indices(
        products
    )[0]
    rows = np.full(len(sets), len(leading) - 1)
    rows[leading] = np.arange(len(leading))
    return np.asarray((indices[:, :, 1:] - indices[:, :, :1])[:, rows])
