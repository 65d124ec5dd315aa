"""Points for a model's statistics, and the intervals that sampling and the surrogate leave."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy
from numpy.random import Generator
from scipy import special

from ridgeprobe.base.arrays import Array, Matrix, Vector
from ridgeprobe.errors import InvalidInput
from ridgeprobe.posterior.fitted import Fitted
from ridgeprobe.posterior.posterior import Posterior
from ridgeprobe.posterior.predictors import CurvePredictor
from ridgeprobe.problem.domain import Domain

BLOCK_NUMBERS = 1 << 20
# A sample has this many independent parts, whose scatter gives its error.
PARTS = 16
# With more inputs than this, Sobol' points are no better than a Latin hypercube.
QUASI_INPUTS = 200
# An input is widened if its mean squared score, weighted by the squared output, is above this. At
# most so many are, since their weights multiply.
HEAVY, MOST_WIDENED = 1.5, 4
PILOT_POINTS, PILOTS = 4096, 2
# Scores are cut off here, where one draw in 25 million lies, and no fit has been tested.
FARTHEST_SCORE = 5.5


def block_rows(model: Fitted) -> int:
    """How many points to hold at once. A choice has a coordinate for each level, a curve modes."""
    modes = len(model._posterior.predictor.basis)
    return max(BLOCK_NUMBERS // max(model.domain.dim, len(model.domain.free), modes), 1)


def part_sizes(samples: int) -> list[int]:
    if samples < 2:
        raise InvalidInput(f"samples: give at least 2, not {samples}")
    return [len(part) for part in np.array_split(np.arange(samples), min(PARTS, samples))]


class Draw(NamedTuple):
    """(n, d) ``points``, with the (n, d) logarithms of each input's weight, or None for none."""

    points: Matrix
    log_weights: Matrix | None

    def weights(self, inputs: Array | slice = slice(None)) -> Vector:
        if self.log_weights is None:
            return np.ones(len(self.points))
        return np.asarray(np.exp(self.log_weights[:, inputs].sum(axis=1)))


@dataclass(frozen=True)
class Sampler:
    """Scrambled Sobol' points, whose normal scores are multiplied by any ``widths``.

    Where a few far-out draws carry the variance, as in a product of lognormals, plain ones would
    miss them, and would not show that they had. They come in blocks of so many ``rows``.
    """

    domain: Domain
    rows: int
    widths: Vector | None = None

    @classmethod
    def plain(cls, model: Fitted) -> "Sampler":
        return cls(model.domain, block_rows(model))

    @classmethod
    def of(cls, model: Fitted, rng: Generator) -> "Sampler":
        return cls.plain(model).widened(model._posterior.coefficients, rng)

    def widened(self, f: Callable[[Matrix], Matrix], rng: Generator) -> "Sampler":
        """Widen the inputs whose tails carry the variance of f's (n, k) values."""
        sampler, distribution = self, self.domain.distribution
        if not (sampler.quasi and distribution.peaked) or distribution.dependent_sets:
            return sampler
        peaked = np.isin(np.arange(distribution.dim), distribution.peaked)
        for _ in range(PILOTS):
            (draw,) = next(sampler.blocks(PILOT_POINTS, 1, rng))
            values = f(draw.points)
            weights = draw.weights()
            squares = weights * np.sum((values - np.average(values, 0, weights)) ** 2, axis=1)
            if not squares.any():
                break
            moments = peaked * np.average(distribution.to_normal(draw.points) ** 2, 0, squares)
            bar = max(HEAVY, np.sort(moments)[-MOST_WIDENED:][0])
            sampler = replace(sampler, widths=np.sqrt(np.where(moments >= bar, moments, 1)))
        return sampler

    @property
    def quasi(self) -> bool:
        distribution = self.domain.distribution
        return not distribution.weighted and distribution.dim <= QUASI_INPUTS

    def blocks(self, count: int, sets: int, rng: Generator) -> Iterator[list[Draw]]:
        """Yield ``count`` points in blocks, for each of some ``sets`` that are independent."""
        domain, rows = self.domain, self.rows
        sizes = [min(rows, count - start) for start in range(0, count, rows)]
        if not self.quasi:
            for size in sizes:
                yield [Draw(domain.from_unit(domain.draw(rng, size)), None) for _ in range(sets)]
            return
        engine = scipy.stats.qmc.Sobol(sets * domain.distribution.dim, rng=rng)
        for size in sizes:
            # It warns of any count that is not a power of 2, which only costs a little accuracy.
            with warnings.catch_warnings(action="ignore"):
                scores = special.ndtri(engine.random(size) + 2.0**-31)
            yield list(map(self._draw, np.hsplit(scores, sets)))

    def _draw(self, scores: Matrix) -> Draw:
        log_weights = None
        if (widths := self.widths) is not None:
            log_weights = np.log(widths) - scores**2 * (widths**2 - 1) / 2
            scores = scores * widths
        scores = scores.clip(-FARTHEST_SCORE, FARTHEST_SCORE)
        return Draw(self.domain.distribution.from_normal(scores)[0], log_weights)


def scalars_of(model: Fitted, count: int) -> list[Posterior]:
    """Return a scalar's posterior or, for a curve, those of entries that stand for its variance."""
    if not isinstance(predictor := model._posterior.predictor, CurvePredictor):
        return [model._posterior]
    curves = model._diagnostics.curves
    shares = np.cumsum((curves.spread if curves else predictor.profile) ** 2)
    entries = np.searchsorted(shares, shares[-1] * (np.arange(count) + 0.5) / count)
    return [Posterior(model.domain, predictor.entry(entry)) for entry in entries.tolist()]


def intervals(value: Array, errors: Array, changes: Array, scale: Array | float = 1.0) -> Array:
    """Return the 95 % ends about ``value``, on a new last axis.

    ``errors`` are sampling's standard errors. ``changes`` has, on its last axis, how far each
    path's figure is from that of their mean, over the ``scale``.
    """
    sampling = special.stdtrit(PARTS - 1, 0.975) * errors
    shift, unit = changes.mean(axis=-1), float(np.abs(changes).max()) or 1.0
    spread = (
        unit * (changes / unit).std(axis=-1, ddof=1) * special.stdtrit(changes.shape[-1] - 1, 0.975)
    )
    below, above = (
        np.hypot(sampling, scale * np.maximum(spread + side * shift, 0)) for side in (-1, 1)
    )
    return np.stack([value - below, value + above], axis=-1)


def jackknife_errors(left_out: Array) -> Array:
    """Return a figure's standard errors, given it without each part in turn, on the first axis."""
    return np.asarray(np.sqrt(len(left_out) - 1) * left_out.std(axis=0))
