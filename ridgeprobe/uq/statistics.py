"""The output's distribution, by sampling a model."""

import numpy as np
from pydantic import Field

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.errors import InvalidInput
from ridgeprobe.posterior.fitted import Fitted
from ridgeprobe.posterior.summary import Stated

LEVELS = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)
BINS = 40
BLOCK_NUMBERS = 1 << 20
# A curve's statistics take at most this many samples times entries, and this many samples.
CURVE_NUMBERS, CURVE_SAMPLES = 200_000_000, 65_536


class Distribution(Stated):
    mean: float
    std: float
    quantiles: dict[str, float]
    edges: list[float] = Field(description="The edges of the histogram's bins.")
    shares: list[float] = Field(description="The share of the domain in each bin.")
    samples: int


class CurveDistribution(Stated):
    """The same for each entry of a curve."""

    mean: list[float]
    std: list[float]
    quantiles: dict[str, list[float]]
    samples: int


def _values(model: Fitted, unit: Matrix) -> Vector:
    return model.predict(model.domain.from_unit(unit))


def block_rows(model: Fitted) -> int:
    """How many points to hold at once. A choice has a coordinate for each level, a curve modes."""
    modes = len(model._posterior.predictor.basis)
    return max(BLOCK_NUMBERS // max(model.domain.dim, len(model.domain.free), modes), 1)


def block_sizes(model: Fitted, samples: int) -> list[int]:
    if samples < 2:
        raise InvalidInput(f"samples: give at least 2, not {samples}")
    rows = block_rows(model)
    return [min(rows, samples - start) for start in range(0, samples, rows)]


def distribution(model: Fitted, samples: int, seed: int) -> Distribution:
    rng = np.random.default_rng(seed)
    draws = (model.domain.draw(rng, size) for size in block_sizes(model, samples))
    values = np.concatenate([_values(model, unit) for unit in draws])
    counts, edges = np.histogram(values - values[0], BINS)
    return Distribution(
        mean=float(values.mean()),
        std=float(values.std()),
        quantiles={str(level): float(np.quantile(values, level)) for level in LEVELS},
        edges=(edges + values[0]).tolist(),
        shares=(counts / samples).tolist(),
        samples=samples,
    )


def curve_distribution(model: Fitted, samples: int, seed: int) -> CurveDistribution:
    rng, domain, posterior = np.random.default_rng(seed), model.domain, model._posterior
    basis = posterior.predictor.basis
    samples = min(samples, CURVE_NUMBERS // basis.shape[1], CURVE_SAMPLES)
    draws = (domain.from_unit(domain.draw(rng, size)) for size in block_sizes(model, samples))
    scores = np.vstack([posterior.coefficients(points) for points in draws])
    parts, step = [], BLOCK_NUMBERS // samples
    for start in range(0, basis.shape[1], step):
        rows = basis[:, start : start + step].T @ scores.T
        parts.append(np.vstack([rows.std(1), rows.mean(1), np.quantile(rows, LEVELS, axis=1)]))
    std, *levels = posterior.predictor.scale * np.hstack(parts)
    mean, *quantiles = (np.array(levels) + posterior.predictor.offset).tolist()
    named = dict(zip(map(str, LEVELS), quantiles, strict=True))
    return CurveDistribution(mean=mean, std=std.tolist(), quantiles=named, samples=samples)
