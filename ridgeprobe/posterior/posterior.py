"""The `Posterior`: what is known of an output, in the user's units."""

from collections.abc import Callable
from copy import copy
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy import special

from ridgeprobe.base.arrays import Array, Matrix, Vector
from ridgeprobe.errors import InvalidInput
from ridgeprobe.posterior.predictors import Predictor
from ridgeprobe.posterior.surrogate import CACHE_NUMBERS, in_blocks
from ridgeprobe.problem.domain import FeasibleSet, Parameterisation, check_mappable, widen

# A fit's fixed costs are spread over about this many numbers of input, and rows, at a time.
BLOCK_NUMBERS, MOST_ROWS = 1 << 18, 4096
# A million domain widths out, no fit means anything, and its polynomial terms near overflow.
FARTHEST = 1e6


class Posterior:
    """The noise-free function behind an output's runs, with a calibrated band.

    It takes (n, d) points in the user's units, with a level's index for a choice, and gives m
    numbers at each: 1 for a scalar. Its working memory does not grow with n. Every published model
    holds one, and so does every goal. ``tests/seams/test_posteriors.py`` holds each kind to this.

    A point with a unit coordinate beyond ``farthest`` is refused, as :class:`Unmappable`.
    """

    def __init__(self, domain: FeasibleSet, predictor: Predictor, farthest: float = np.inf) -> None:
        self.domain = domain
        self.predictor = predictor
        self._farthest = farthest

    def mean(self, points: Matrix) -> Matrix:
        """Return the (n, m) prediction. It is the mean of runs that scatter."""
        values = self.coefficients(points)
        values *= self.predictor.scale
        if (basis := self.predictor.basis).shape != (1, 1) or basis[0, 0] != 1:
            values = values @ basis
        values += self.predictor.offset
        return values

    def std(self, points: Matrix) -> Matrix:
        """Return the (n, m) standard deviation of the function about the prediction."""
        return self._in_blocks(self.predictor.stds, points)

    def noise(self, points: Matrix) -> Matrix:
        """Return the (n, m) standard deviation of one run about the mean: 0 if none is known."""
        means = self.mean(points)
        if not (noise := self.predictor.noise):
            return np.zeros(means.shape)
        return noise.stds(self.domain.to_unit(points), means)

    def quantiles(self, points: Matrix, levels: Vector) -> Array:
        """Return the (n, m, levels) quantiles of one run, for its noise and the band together.

        The band is normal, so it dilutes the noise's own shape as it would its third cumulant.
        """
        noise, scores = self.noise(points)[..., None], special.ndtri(levels)
        totals = np.hypot(noise, self.std(points)[..., None])
        if shape := self.predictor.noise:
            shares = (noise / np.maximum(totals, 1e-300)) ** 3
            scores = scores + shares * (shape.residuals_at(scores) - scores)
        return np.asarray(self.mean(points)[..., None] + totals * scores)

    def jacobian(self, points: Matrix) -> Array:
        """Return the prediction's (n, m, d) derivatives, along the directions that are valid."""
        domain, predictor = self.domain, self.predictor
        coefficients = list(map(predictor.modes.column, range(len(predictor.basis))))

        def block(rows: Matrix) -> Array:
            unit = _unit(domain, rows, self._farthest)
            slopes = np.stack([domain.tangent(each.gradients(unit)) for each in coefficients])
            by_input = widen(domain, predictor.scale * slopes / domain.stretch(rows))
            return np.asarray(predictor.basis.T @ by_input.swapaxes(0, 1))

        return in_blocks(block, points, _rows(domain))

    def paths(self, count: int, rng: Generator) -> Callable[[Matrix], Array]:
        """Draw ``count`` functions, as one that maps points to (n, m, count) values.

        They have this mean and band. A point always gives the same values, and the cost is in
        proportion to the points.
        """
        paths = self.predictor.paths(count, rng)
        return lambda points: self._in_blocks(paths, points)

    def coefficients(self, points: Matrix) -> Matrix:
        """Return the predictor's (n, R) coefficients, which vary as the output does."""
        domain, ridge = self.domain, self.predictor.ridge
        if ridge is None:
            return self._in_blocks(self.predictor.modes.columns, points)

        # The projection is bound by memory and the link by calls, so their blocks differ.
        def project(rows: Matrix) -> Matrix:
            return ridge.features.of(domain.to_unit(rows))

        def link(rows: Matrix) -> Matrix:
            with np.errstate(all="ignore"):
                reduced = in_blocks(project, rows, CACHE_NUMBERS // _width(domain))
            return ridge.link.values(_near(reduced, self._farthest))[:, None]

        return in_blocks(link, points, MOST_ROWS)

    def coefficient_variances(self, points: Matrix) -> Matrix:
        return self._in_blocks(self.predictor.coefficient_variances, points)

    def widened(self, gain: float) -> Self:
        """Return the posterior with its variances multiplied by ``gain``."""
        other = copy(self)
        other.predictor = self.predictor.widened(gain)
        return other

    def _in_blocks(self, function: Callable[[Matrix], Array], points: Matrix) -> Array:
        def block(rows: Matrix) -> Array:
            return function(_unit(self.domain, rows, self._farthest))

        return in_blocks(block, points, _rows(self.domain))


class Unmappable(InvalidInput):
    """Some row has no usable unit coordinates; :func:`explain_unmappable` finds which."""


def explain_unmappable(domain: Parameterisation, points: Matrix) -> InvalidInput:
    check_mappable(domain, points)
    row = int(np.abs(domain.to_unit(points)).max(axis=1).argmax())
    return InvalidInput(f"points: row {row} lies far outside the domain: check its units")


def check_near(domain: Parameterisation, points: Matrix) -> None:
    """Refuse the points that a model would."""
    try:
        in_blocks(lambda rows: _unit(domain, rows, FARTHEST)[:, :0], points, _rows(domain))
    except Unmappable:
        raise explain_unmappable(domain, points) from None


def _rows(domain: Parameterisation) -> int:
    return min(BLOCK_NUMBERS // _width(domain), MOST_ROWS)


def _width(domain: Parameterisation) -> int:
    return max(domain.dim, len(domain.free))


def _unit(domain: Parameterisation, points: Matrix, farthest: float) -> Matrix:
    with np.errstate(all="ignore"):
        return _near(domain.to_unit(points), farthest)


def _near(coordinates: Matrix, farthest: float) -> Matrix:
    if not np.abs(coordinates).max(initial=0) <= farthest:
        raise Unmappable
    return coordinates
