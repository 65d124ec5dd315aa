"""The distribution of one run's output, by sampling a model."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.random import Generator
from pydantic import Field

from ridgeprobe.base.arrays import Array, Matrix, Vector
from ridgeprobe.posterior.fitted import Fitted
from ridgeprobe.posterior.posterior import Posterior
from ridgeprobe.posterior.summary import Stated
from ridgeprobe.uq.sampling import (
    BLOCK_NUMBERS,
    Sampler,
    intervals,
    jackknife_errors,
    part_sizes,
    scalars_of,
)

LEVELS = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)
# The histogram's bins. Its first and last also take in what lies beyond this share at each end.
BINS, TAIL = 40, 1e-5
# A curve's statistics take at most this many samples times entries, and this many samples.
CURVE_NUMBERS, CURVE_SAMPLES = 200_000_000, 65_536
# The surrogate's share of an interval is from this many paths, at this many points.
PATHS, PATH_POINTS = 64, 2048
Ends: TypeAlias = tuple[float, float]
# The shape of a curve's band is averaged over so many points.
BAND_POINTS = 8


class Distribution(Stated):
    """Of one run, noise included. Intervals are 95 %, for the surrogate and the sampling."""

    mean: float
    mean_interval: Ends
    std: float
    std_interval: Ends
    quantiles: dict[str, float]
    quantile_intervals: dict[str, Ends]
    edges: list[float] = Field(description="The edges of the histogram's bins.")
    shares: list[float] = Field(description="The share of the runs in each bin.")
    samples: int


class CurveDistribution(Stated):
    """The same for each entry of a curve."""

    mean: list[float]
    mean_interval: list[Ends]
    std: list[float]
    std_interval: list[Ends]
    quantiles: dict[str, list[float]]
    samples: int


def _noise(posterior: Posterior, points: Matrix, rng: Generator) -> Vector:
    """Draw the noise of a run at each point."""
    if not (noise := posterior.predictor.noise):
        return np.zeros(len(points))
    residuals = noise.residuals_at(rng.standard_normal(len(points)))
    return np.asarray(posterior.noise(points)[:, 0] * residuals)


def _figures(means: Matrix, noise: Matrix, weights: Vector, levels: Sequence[float]) -> Matrix:
    """Return rows of the mean, the deviation and the quantiles, for each column of ``means``."""
    mean = np.average(means, axis=0, weights=weights)
    unit = float(np.ptp(means) + np.ptp(noise)) or 1.0
    variance = np.average(
        ((means - mean) / unit) ** 2 + (noise / unit) ** 2, axis=0, weights=weights
    )
    quantiles = np.quantile(means + noise, levels, 0, weights=weights, method="inverted_cdf")
    return np.vstack([mean, unit * np.sqrt(variance), quantiles])


def _changes(
    sampler: Sampler, posterior: Posterior, levels: Sequence[float], rng: Generator
) -> Matrix:
    """Return how far each path moves each of those figures."""
    paths, parts = posterior.paths(PATHS, rng), []
    for (draw,) in sampler.blocks(PATH_POINTS, 1, rng):
        points = draw.points
        values = np.hstack([posterior.mean(points), paths(points)[:, 0]])
        parts.append(np.column_stack([draw.weights(), _noise(posterior, points, rng), values]))
    weights, noise, values = np.hsplit(np.vstack(parts), [1, 2])
    doubt = posterior.predictor.noise.doubt if posterior.predictor.noise else 0.0
    factors = np.exp(doubt * np.append(0, rng.standard_normal(PATHS)))
    figures = _figures(values, noise * factors, weights[:, 0], levels)
    return np.asarray(figures[:, 1:] - figures[:, :1])


def distribution(model: Fitted, samples: int, seed: int, levels: Sequence[float]) -> Distribution:
    rng, posterior = np.random.default_rng(seed), model._posterior
    sampler = Sampler.of(model, rng)

    def drawn(count: int) -> Matrix:
        draws = (draw for (draw,) in sampler.blocks(count, 1, rng))
        rows = (
            [d.weights(), _noise(posterior, d.points, rng), model.predict(d.points)] for d in draws
        )
        return np.hstack(list(rows)).T

    def figures(rows: Matrix, levels: Sequence[float]) -> Vector:
        return _figures(rows[:, 2:], rows[:, 1:2], rows[:, 0], levels)[:, 0]

    parts = list(map(drawn, part_sizes(samples)))
    every = np.vstack(parts)
    by_part = np.array([figures(part, levels) for part in parts])
    *whole, low, high = figures(every, [*levels, TAIL, 1 - TAIL])
    unit = float(np.ptp(by_part)) or 1.0
    errors = unit * (by_part / unit).std(axis=0, ddof=1) / len(parts) ** 0.5
    ends = intervals(np.array(whole), errors, _changes(sampler, posterior, levels, rng)).tolist()
    values = (every[:, 1] + every[:, 2]).clip(low, high)
    shares, edges = np.histogram(values - low, BINS, weights=every[:, 0] / every[:, 0].sum())
    names = list(map(str, levels))
    return Distribution(
        mean=whole[0],
        mean_interval=ends[0],
        std=whole[1],
        std_interval=(max(ends[1][0], 0), ends[1][1]),
        quantiles=dict(zip(names, whole[2:], strict=True)),
        quantile_intervals=dict(zip(names, ends[2:], strict=True)),
        edges=(edges + low).tolist(),
        shares=shares.tolist(),
        samples=samples,
    )


def curve_distribution(
    model: Fitted, samples: int, seed: int, levels: Sequence[float]
) -> CurveDistribution:
    """The surrogate's share of the intervals is one entry's, scaled to each entry's band."""
    rng, posterior = np.random.default_rng(seed), model._posterior
    predictor, sampler = posterior.predictor, Sampler.plain(model)
    basis, scale = predictor.basis, predictor.scale
    samples = min(samples, CURVE_NUMBERS // basis.shape[1], CURVE_SAMPLES)
    sizes = part_sizes(samples)
    draws = (draw for size in sizes for (draw,) in sampler.blocks(size, 1, rng))
    scores = np.vstack([posterior.coefficients(d.points) for d in draws])
    residuals = rng.standard_normal(samples)
    # A curve's noise, and the shape of its band, are much the same at any point.
    some = next(sampler.blocks(BAND_POINTS, 1, rng))[0].points
    noise = posterior.noise(some[:1])[0] / scale
    starts = np.cumsum([0, *sizes[:-1]])

    def figures(entries: slice) -> Array:
        """Return rows of the quantiles, the mean, the deviation, and those two's errors."""
        rows = basis[:, entries].T @ scores.T
        squares = (rows - rows.mean(axis=1, keepdims=True)) ** 2 + noise[entries, None] ** 2
        sums = np.add.reduceat([rows, squares], starts, axis=2).transpose(2, 0, 1)
        left_out = (sums.sum(axis=0) - sums) / (samples - np.array(sizes))[:, None, None]
        left_out[:, 1] **= 0.5
        quantiles = np.quantile(rows + np.outer(noise[entries], residuals), levels, axis=1)
        return np.vstack(
            [quantiles, rows.mean(1), squares.mean(1) ** 0.5, jackknife_errors(left_out)]
        )

    step = BLOCK_NUMBERS // samples
    found = scale * np.hstack([figures(slice(n, n + step)) for n in range(0, basis.shape[1], step)])
    *quantiles, mean = found[:-3] + predictor.offset
    (typical,) = scalars_of(model, 1)
    widths = posterior.std(some).mean(axis=0) / (typical.std(some).mean() or 1)
    changes = _changes(sampler, typical, [0.5], rng)[:2]
    ends = intervals(np.array([mean, found[-3]]), found[-2:], changes[:, None], widths)
    return CurveDistribution(
        mean=mean.tolist(),
        mean_interval=ends[0].tolist(),
        std=found[-3].tolist(),
        std_interval=ends[1].clip(0).tolist(),
        quantiles={str(level): own.tolist() for level, own in zip(levels, quantiles, strict=True)},
        samples=samples,
    )
