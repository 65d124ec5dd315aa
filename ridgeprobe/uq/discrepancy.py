"""How far readings may lie from a simulator: noise, and a discrepancy that is integrated out.

After Kennedy and O'Hagan (2001), one output's N residuals, each over its stated deviation, are

    r ~ N(0, σ²·(I + g·K)).

σ is 1 if the deviations are known, and otherwise has Jeffreys' prior. K is the covariance of a
smooth function of the axis and the conditions, and √g is that function's size over the noise. Half
the prior is on g = 0. The rest is on a grid of *cells*, each with one g and one pair of length
scales.

With K = U·diag(λ)·Uᵀ of low rank, a cell needs only ‖r‖² and the projections Uᵀr:

    Q = rᵀ(I + gK)⁻¹r = ‖r‖² − Σ (Uᵀr)²·gλ / (1 + gλ),    log|I + gK| = Σ log(1 + gλ).
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import linalg, special

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.posterior.kernel import half_squared_distances
from ridgeprobe.problem.domain import Domain, middle_point
from ridgeprobe.problem.experiments import Experiments, Readings

# Directions with under this share of a kernel's variance are left out.
FAINT = 1e-6


@dataclass(frozen=True)
class DiscrepancyConfig:
    # The belief, before any data, that the simulator is wrong at all.
    belief: float = 0.5
    # Its size over the noise then has a Student's t prior with these degrees of freedom: heavy
    # enough for data to overrule, and light enough that what they cannot see does not swamp the
    # posterior.
    freedom: float = 3
    sizes: tuple[float, ...] = tuple(2 ** np.arange(-2, 10.5, 0.5))
    # Length scales, as shares of the curve's length and of each condition's range. Longer ones
    # the parameters mimic, so no data rule them out, and they widen a right simulator's posterior.
    along: tuple[float, ...] = (0.1, 0.3)
    across: tuple[float, ...] = (0.25, 0.6)
    # A kernel's rank is at most this, so that the cost is in proportion to the readings.
    rank: int = 100
    # Unknown noise is at least this share of its nominal size, or exact data would have no
    # posterior.
    least_noise: float = 0.01


class Misfit(NamedTuple):
    """All that matters of n vectors of residuals: (n,) ``squares`` and (n, F) ``projections``."""

    squares: Vector
    projections: Matrix


@dataclass(frozen=True)
class _Expansion:
    """A squared-exponential kernel by Nyström's method, in the features that the readings make
    orthogonal. ``axes`` is U, and ``strengths`` are the roots of λ.
    """

    lengths: Vector
    centres: Matrix
    mixing: Matrix
    axes: Matrix
    strengths: Vector

    @classmethod
    def of(cls, places: Matrix, lengths: Vector, gains: Vector, rank: int) -> "_Expansion":
        """The centres are the pivots of a Cholesky factorisation, which stops at the ``rank``."""
        scaled, pivots = places / lengths, list[int]()
        factor, left = np.zeros((min(rank, len(places)), len(places))), np.ones(len(places))
        while len(pivots) < len(factor) and left.max() > FAINT:
            done, pivot = len(pivots), int(left.argmax())
            row = _kernel(scaled[[pivot]], scaled)[0] - factor[:done, pivot] @ factor[:done]
            factor[done] = row / np.sqrt(left[pivot])
            left -= factor[done] ** 2
            pivots.append(pivot)
        factor = factor[: len(pivots)]
        axes, strengths, turn = np.linalg.svd(factor.T * gains[:, None], full_matrices=False)
        mixing = linalg.solve_triangular(factor[:, pivots], turn.T)
        return cls(lengths, scaled[pivots], mixing, axes, strengths)

    def features(self, places: Matrix) -> Matrix:
        return np.asarray(_kernel(places / self.lengths, self.centres) @ self.mixing)


def _kernel(first: Matrix, second: Matrix) -> Matrix:
    return np.asarray(np.exp(-half_squared_distances(first, second)))


class ReadingErrors:
    """One output's. ``settings`` are the experiments' conditions, each scaled to a range of 1."""

    def __init__(
        self, readings: Readings, settings: Matrix, discrepancy: bool, config: DiscrepancyConfig
    ) -> None:
        self.readings, count = readings, len(readings.values)
        self.least_noise = config.least_noise
        self._floor = count * config.least_noise**2
        along = np.asarray(readings.weights @ along_curve(readings))
        self.places = np.hstack([along, settings[readings.settings]])
        widths = along.shape[1], settings.shape[1]
        pairs = product(config.along, config.across) if discrepancy else ()
        lengths = dict.fromkeys(tuple(np.repeat(pair, widths)) for pair in pairs)
        gains = readings.usual_std(readings.values) / readings.std
        self._kernels = [
            _Expansion.of(self.places, np.array(n), gains, config.rank) for n in lengths
        ]
        self.axes = np.hstack([np.empty((count, 0)), *(each.axes for each in self._kernels)])

        # The first cell has no discrepancy. The others go by kernel, and then by size.
        self._ratios = np.square(config.sizes)
        gained = [np.outer(each.strengths**2, self._ratios) for each in self._kernels]
        by_cell = linalg.block_diag(np.empty((0, 1)), *gained)
        self._shrinkages = by_cell / (1 + by_cell)
        density = config.sizes * (1 + self._ratios / config.freedom) ** (-(config.freedom + 1) / 2)
        shares = np.tile(density, len(gained))
        prior = np.append(1 - config.belief, config.belief * shares / (shares.sum() or 1))
        self._log_weights = np.log(prior) - np.log1p(by_cell).sum(axis=0) / 2

    def misfit(self, residuals: Matrix) -> Misfit:
        return Misfit(np.sum(residuals**2, axis=1), residuals @ self.axes)

    def log_likelihoods(self, misfit: Misfit) -> Vector:
        logs = self._cells(misfit)[1]
        top = logs.max(axis=1)
        return np.asarray(top + np.log(np.exp(logs - top[:, None]).sum(axis=1)))

    def unexplained(self, misfit: Misfit) -> Vector:
        """Return the mean of Q over the cells. It is χ² with N degrees of freedom, times σ²."""
        squares, logs = self._cells(misfit)
        return np.asarray(np.sum(special.softmax(logs, axis=1) * squares, axis=1))

    def noises(self, misfit: Misfit) -> Vector:
        """Return the likeliest σ."""
        if self.readings.known:
            return np.ones(len(misfit.squares))
        return np.asarray(np.sqrt((self.unexplained(misfit) + self._floor) / len(self.places)))

    def draws(self, misfit: Misfit, rng: Generator) -> "ErrorDraws":
        """Draw a cell, σ and the discrepancy, given each of the residuals."""
        squares, logs = self._cells(misfit)
        count = len(squares)
        cells = np.argmax(logs + rng.gumbel(size=logs.shape), axis=1)
        noises = np.ones(count)
        if not self.readings.known:
            own = squares[np.arange(count), cells] + self._floor
            noises = np.sqrt(own / rng.chisquare(len(self.places), count))
        kernels, sizes = np.divmod(cells - 1, len(self._ratios))
        ends, parts = np.cumsum([len(each.strengths) for each in self._kernels]), []
        for index, kernel in enumerate(self._kernels):
            rows = np.flatnonzero(kernels == index)
            projections = np.split(misfit.projections[rows], ends[:-1], axis=1)[index]
            ratios = self._ratios[sizes[rows], None]
            variances = ratios / (1 + ratios * kernel.strengths**2)
            scatter = np.sqrt(variances) * rng.standard_normal(variances.shape)
            weights = noises[rows, None] * scatter - variances * kernel.strengths * projections
            rests = noises[rows, None] * np.sqrt(ratios) * rng.standard_normal((len(rows), 1))
            parts.append(_Part(kernel, rows, weights, rests))
        belief = 1 - special.softmax(logs, axis=1)[:, 0].mean()
        return ErrorDraws(noises, float(belief), parts)

    def _cells(self, misfit: Misfit) -> tuple[Matrix, Matrix]:
        """Return Q, and the log of the prior times the likelihood, as (n, cells)."""
        explained = misfit.projections**2 @ self._shrinkages
        squares = np.maximum(misfit.squares[:, None] - explained, 0)
        if self.readings.known:
            return squares, self._log_weights - squares / 2
        return squares, self._log_weights - len(self.places) / 2 * np.log(squares + self._floor)


class _Part(NamedTuple):
    """The draws of these ``rows``: the features' ``weights``, and a size for all that they lack."""

    kernel: _Expansion
    rows: Indices
    weights: Matrix
    rests: Matrix


@dataclass(frozen=True)
class ErrorDraws:
    """n draws of σ, as ``noises``, and of the discrepancy, with the ``belief`` that it is not 0."""

    noises: Vector
    belief: float
    parts: list[_Part]

    def at(self, places: Matrix, count: int) -> Matrix:
        """Return the first draws of the real system less the simulator, in usual deviations."""
        found = np.zeros((count, len(places)))
        for kernel, rows, weights, rests in self.parts:
            features = kernel.features(places)
            lacking = np.sqrt(np.maximum(1 - np.sum(features**2, axis=1), 0))
            own = rows < count
            found[rows[own]] = weights[own] @ features.T + rests[own] * lacking
        return found


def along_curve(readings: Readings) -> Matrix:
    """Return each entry's place, from 0 to 1 in each dimension. A scalar has no dimension.

    It goes by the entries' order, since people space an axis so that a curve is smooth in that.
    """
    if (curve := readings.curve) is None:
        return np.empty((1, 0))
    if curve.axis:
        ranks = np.argsort(np.argsort(curve.axis.values, kind="stable"))
        return np.asarray(ranks[:, None] / max(curve.size - 1, 1))
    shape = np.array(curve.shape or [curve.size])
    return np.asarray(
        np.indices(shape.tolist()).reshape(len(shape), -1).T / np.maximum(shape - 1, 1)
    )


def scaled_settings(domain: Domain, experiments: Experiments, settings: Matrix) -> Matrix:
    """Return the settings' unit coordinates, scaled so that each condition has a range of 1."""
    own = np.isin(domain.free, experiments.conditions)
    unit = domain.to_unit(experiments.under(settings, middle_point(domain)))
    return np.asarray(unit[:, own] / np.ptp(domain.spans[:, own], axis=0))
