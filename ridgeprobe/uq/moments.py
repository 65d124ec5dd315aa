"""Means, deviations and quantiles of expressions of one run, with all that they could be."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Mask, Matrix, Vector
from ridgeprobe.base.measures import rms
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.problem.domain import Domain
from ridgeprobe.problem.expressions.evaluation import evaluate
from ridgeprobe.problem.expressions.terms import Statistic, columns_of
from ridgeprobe.uq.sampling import BLOCK_NUMBERS, PARTS, Sampler

# The surrogate's share is from this many paths at this many points. A figure has so many draws.
PATHS, PATH_POINTS, DRAWS = 200, 4096, 4000
# A quantile feels the points within about this share of the quantity's deviation of it.
NEAR_QUANTILE = 0.05
# It stands for a column's name, none of which has a control character.
CRASH_REGION = "\0crashes"


@dataclass(frozen=True)
class Moment:
    """A statistic's ``value``, and ``draws`` of what it could be. Its quantity has this ``std``.

    ``surrogate`` and ``sampling`` are the standard errors that those leave. ``doubts`` holds each
    of the sample's points' share of the first, which is mostly that of the ``column``'s
    fit, or else of the ``CRASH_REGION``.
    """

    value: float
    draws: Vector
    std: float
    surrogate: float
    sampling: float
    doubts: Vector
    column: str


class _Sample(NamedTuple):
    """(n, d) ``points`` with their ``weights``, and each column's (n, 1) mean and noise.

    A run is expected to give a value where it ``survives``.
    """

    points: Matrix
    weights: Vector
    survives: Mask
    means: dict[str, Matrix]
    noises: dict[str, Matrix]

    def quantity(self, statistic: Statistic) -> Matrix:
        runs = {name: mean + self.noises[name] for name, mean in self.means.items()}
        values = evaluate(statistic.operands[0], self.points, runs)
        return np.where(self.survives[:, None], values, np.nan)


class MomentSampler:
    """Takes ``statistics`` on the same points, so that their errors move together.

    Points count for nothing where ``crashes`` is positive, or where a quantity is undefined. Each
    path has its own region of crashes, and its band is scaled by a lognormal factor, whose
    logarithm has the deviation ``band_doubt``.
    """

    def __init__(
        self,
        statistics: Sequence[Statistic],
        domain: Domain,
        posteriors: Mapping[str, GaussianPosterior],
        crashes: GaussianPosterior | None,
        band_doubt: float,
        rng: Generator,
    ) -> None:
        self._statistics, self._crashes, self._rng = statistics, crashes, rng
        self._posteriors = {name: posteriors[name] for name in columns_of(*statistics)}
        plain = Sampler(domain, max(BLOCK_NUMBERS // max(domain.dim, len(domain.free)), 1))
        self._sampler = plain.widened(self._standardised, rng)
        self._sample = next(self._samples(PATH_POINTS))
        self.points = self._sample.points
        self._paths = {name: self._drawn(name, band_doubt) for name in self._posteriors}
        self._surviving = crashes.paths(PATHS, rng)(self.points)[:, 0] <= 0 if crashes else None

    def moments(self, samples: int) -> dict[str, Moment]:
        """Return them by text. One whose quantity is hardly anywhere defined is NaN."""
        parts = [self._part(samples // PARTS) for _ in range(PARTS)]
        whole = np.vstack(parts)
        paths = self._rng.integers(PATHS, size=DRAWS)
        found = {}
        for column, statistic in enumerate(self._statistics, 1):
            value = figures_of(statistic, whole[:, [column]], whole[:, 0])[0]
            by_part = [figures_of(statistic, part[:, [column]], part[:, 0])[0] for part in parts]
            plain = self._sample.quantity(statistic)
            drawn = evaluate(statistic.operands[0], self.points, self._paths)
            drawn = np.broadcast_to(drawn, (len(plain), PATHS))
            masked = np.where(self._sample.survives[:, None], drawn, np.nan)
            by_path = figures_of(statistic, np.hstack([plain, masked]), self._sample.weights)
            if not np.isfinite([value, *by_part, *by_path]).all():
                nothing, doubtless = np.full(DRAWS, np.nan), np.zeros(len(self.points))
                found[statistic.text] = Moment(np.nan, nothing, 0, 0, 0, doubtless, "")
                continue
            std = _deviations(*_defined(whole[:, [column]], whole[:, 0]))[0]
            changes = by_path[1:] - by_path[0]
            doubts, name = self._doubts(statistic, drawn, value, std)
            if self._surviving is not None:
                masked = np.where(self._surviving, drawn, np.nan)
                both = figures_of(statistic, masked, self._sample.weights) - by_path[0]
                both = np.where(np.isfinite(both), both, changes)
                if _std(both - changes) > _std(changes):
                    doubts, name = self._crash_doubts(statistic, drawn, value, std), CRASH_REGION
                changes = both
            sampling = _std(np.array(by_part)) / (PARTS - 1) ** 0.5
            draws = value + changes[paths] + sampling * self._rng.standard_t(PARTS - 1, DRAWS)
            middle = float(value + np.median(changes))
            found[statistic.text] = Moment(
                middle, draws, std, _std(changes), sampling, doubts, name
            )
        return found

    def _at(self, points: Matrix, weights: Vector) -> _Sample:
        means, noises = {}, {}
        for name, posterior in self._posteriors.items():
            means[name] = posterior.mean(points)
            noises[name] = np.zeros(means[name].shape)
            if noise := posterior.predictor.noise:
                residuals = noise.residuals_at(self._rng.standard_normal((len(points), 1)))
                noises[name] = noise.stds(posterior.domain.to_unit(points), means[name]) * residuals
        survives = np.ones(len(points), bool)
        if self._crashes:
            survives = self._crashes.mean(points)[:, 0] <= 0
        return _Sample(points, weights, survives, means, noises)

    def _samples(self, count: int) -> Iterator[_Sample]:
        for (draw,) in self._sampler.blocks(count, 1, self._rng):
            yield self._at(draw.points, draw.weights())

    def _part(self, count: int) -> Matrix:
        """Return rows of a weight, and each statistic's quantity."""
        return np.vstack(
            [
                np.column_stack([sample.weights, *map(sample.quantity, self._statistics)])
                for sample in self._samples(count)
            ]
        )

    def _standardised(self, points: Matrix) -> Matrix:
        sample = self._at(points, np.ones(len(points)))
        values, _ = _defined(
            np.hstack(list(map(sample.quantity, self._statistics))), sample.weights
        )
        return np.asarray(values / np.maximum(np.ptp(values, axis=0), 1e-300))

    def _drawn(self, name: str, band_doubt: float) -> Matrix:
        """Return (n, paths) runs. The size of their noise is in doubt too."""
        posterior = self._posteriors[name]
        doubt = posterior.predictor.noise.doubt if posterior.predictor.noise else 0.0
        noises = self._sample.noises[name] * np.exp(doubt * self._rng.standard_normal(PATHS))
        latent = posterior.to_latent(posterior.paths(PATHS, self._rng)(self.points)[:, 0])
        middle = posterior.latent_moments(self.points)[0][:, None]
        factors = self._rng.lognormal(sigma=band_doubt, size=PATHS)
        return np.asarray(posterior.from_latent(middle + factors * (latent - middle)) + noises)

    def _doubts(
        self, statistic: Statistic, drawn: Matrix, value: float, std: float
    ) -> tuple[Vector, str]:
        """Weigh each point's variance by the square of its influence on the statistic."""
        scores = np.nan_to_num((drawn - np.nanmedian(drawn)) / (std or 1)).clip(-1e6, 1e6)
        variances = scores.var(axis=1)
        doubts = self._sample.weights * self._sample.survives * variances
        if statistic.method == "std":
            doubts *= np.mean(scores**2, axis=1)
        elif statistic.method == "quantile":
            gaps = scores.mean(axis=1) - (value - np.nanmedian(drawn)) / (std or 1)
            squares = variances + NEAR_QUANTILE**2
            doubts *= np.exp(-(gaps**2) / squares / 2) / squares
        deviations = scores - scores.mean(axis=1, keepdims=True)

        def share(name: str) -> float:
            own = self._paths[name] - self._paths[name].mean(axis=1, keepdims=True)
            own /= np.maximum(np.abs(own).max(axis=1, keepdims=True), 1e-300)
            explained = np.mean(own * deviations, axis=1) ** 2 / (own.var(axis=1) + 1e-300)
            return float(doubts @ (explained / (variances + 1e-300)))

        return doubts / (doubts.sum() or 1), max(columns_of(statistic), key=share, default="")

    def _crash_doubts(
        self, statistic: Statistic, drawn: Matrix, value: float, std: float
    ) -> Vector:
        """Weigh the doubt of whether each point crashes by the square of its influence."""
        assert self._surviving is not None
        values = np.nan_to_num(drawn.mean(axis=1), nan=value)
        if statistic.method == "quantile":
            influences = (values <= value) - statistic.level
        elif statistic.method == "std":
            mean = np.average(values, weights=self._sample.weights)
            influences = (((values - mean) / (std or 1)).clip(-1e6, 1e6)) ** 2 - 1
        else:
            influences = ((values - value) / (std or 1)).clip(-1e6, 1e6)
        doubts = self._sample.weights * self._surviving.var(axis=1) * influences**2
        return np.asarray(doubts / (doubts.sum() or 1))


def _defined(values: Matrix, weights: Vector) -> tuple[Matrix, Matrix]:
    """Return (n, k) values and weights, both 0 where a value is undefined."""
    defined = np.isfinite(values)
    return np.where(defined, values, 0), weights[:, None] * defined


def _std(values: Vector) -> float:
    return float(rms(values - values.mean()))


def _deviations(values: Matrix, weights: Matrix) -> Vector:
    centred = values - np.average(values, 0, weights)
    unit = float(np.abs(centred).max()) or 1.0
    return np.asarray(unit * np.sqrt(np.average((centred / unit) ** 2, 0, weights)))


def figures_of(statistic: Statistic, given: Matrix, weights: Vector) -> Vector:
    """Return the statistic of each column."""
    values, shares = _defined(given, weights)
    if not shares.any(axis=0).all():
        return np.full(values.shape[1], np.nan)
    if statistic.method == "quantile":
        return np.quantile(values, statistic.level, 0, weights=shares, method="inverted_cdf")
    if statistic.method == "std":
        return _deviations(values, shares)
    return np.asarray(np.average(values, 0, shares))
