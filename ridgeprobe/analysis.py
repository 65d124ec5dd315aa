"""Questions put to a surrogate in the simulator's place. Answers are as good as its error."""

from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from ridgeprobe import geometry
from ridgeprobe.arrays import Matrix, Vector
from ridgeprobe.domain import Ball, widen
from ridgeprobe.errors import InvalidInput
from ridgeprobe.summary import Stated

if TYPE_CHECKING:
    from ridgeprobe.model import Model

LEVELS = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)
BINS = 40
BLOCK_NUMBERS = 1 << 20
STARTS, CANDIDATES, ASCENT_STEPS = 8, 512, 150


class Sobol(Stated):
    first: list[float] = Field(description="The share of variance from each input alone.")
    total: list[float] = Field(description="The same, with the input's interactions.")
    samples: int


class Distribution(Stated):
    mean: float
    std: float
    quantiles: dict[str, float]
    edges: list[float] = Field(description="The edges of the histogram's bins.")
    shares: list[float] = Field(description="The share of the domain in each bin.")
    samples: int


class Extreme(Stated):
    point: list[float]
    value: float
    std: float


class Extremes(Stated):
    minimum: Extreme
    maximum: Extreme


def _values(model: "Model", unit: Matrix) -> Vector:
    return model.predict(model.domain.from_unit(unit))


def _block_sizes(model: "Model", samples: int) -> list[int]:
    if samples < 2:
        raise InvalidInput(f"samples: give at least 2, not {samples}")
    rows = max(BLOCK_NUMBERS // model.domain.dim, 1)
    return [min(rows, samples - start) for start in range(0, samples, rows)]


def sobol(model: "Model", samples: int, seed: int) -> Sobol:
    """Use Saltelli's estimator (2010) for first-order indices and Jansen's for total ones."""
    domain, rng = model.domain, np.random.default_rng(seed)
    if isinstance(domain, Ball):
        raise InvalidInput("Sobol indices need independent inputs, and a ball's are not: use a box")
    level = _values(model, geometry.uniform(domain, rng, 256)).mean()
    first, total, seen = np.zeros(domain.dim), np.zeros(domain.dim), []
    for size in _block_sizes(model, samples):
        base, other = (domain.from_unit(geometry.uniform(domain, rng, size)) for _ in range(2))
        at_base, at_other = model.predict(base) - level, model.predict(other) - level
        seen += [at_base, at_other]
        for axis in domain.free:
            kept, base[:, axis] = base[:, axis].copy(), other[:, axis]
            change = model.predict(base) - level - at_base
            base[:, axis] = kept
            first[axis] += at_other @ change
            total[axis] += change @ change / 2
    scale = samples * np.concatenate(seen).var() or 1
    return Sobol(first=(first / scale).tolist(), total=(total / scale).tolist(), samples=samples)


def distribution(model: "Model", samples: int, seed: int) -> Distribution:
    rng = np.random.default_rng(seed)
    draws = (geometry.uniform(model.domain, rng, size) for size in _block_sizes(model, samples))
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


def extremes(model: "Model", seed: int) -> Extremes:
    domain = model.domain
    basis = model.directions[:, domain.free]
    candidates = geometry.uniform(domain, np.random.default_rng(seed), CANDIDATES, basis)
    order = np.argsort(_values(model, candidates))
    return Extremes(
        minimum=_climb(model, candidates[order[:STARTS]], -1),
        maximum=_climb(model, candidates[order[-STARTS:]], 1),
    )


def _climb(model: "Model", unit: Matrix, sign: int) -> Extreme:
    """Run projected gradient ascent from every row at once, each with its own step length."""
    domain = model.domain
    heights, lengths = sign * _values(model, unit), np.full(len(unit), 0.3)
    for _ in range(ASCENT_STEPS):
        points = domain.from_unit(unit)
        slopes = sign * model.gradient(points)[:, domain.free] * domain.stretch(points)
        if not isinstance(domain, Ball):
            slopes[(np.abs(unit) >= 1) & (slopes * unit > 0)] = 0
        slopes /= np.maximum(np.linalg.norm(slopes, axis=1, keepdims=True), 1e-300)
        trial = geometry.confine(domain, unit + lengths[:, None] * slopes)
        reached = sign * _values(model, trial)
        better = reached > heights
        unit[better], heights[better] = trial[better], reached[better]
        lengths *= np.where(better, 1.5, 0.4)
    best = domain.from_unit(unit[[heights.argmax()]])
    value, std = model.predict(best)[0], model.std(best)[0]
    return Extreme(point=best[0].tolist(), value=value, std=std)


def preimage(model: "Model", targets: Matrix) -> Matrix:
    domain = model.domain
    if targets.ndim != 2 or targets.shape[1] != model.rank:
        raise InvalidInput(f"reduced: give rows of {model.rank} numbers, one for each direction")
    basis = model.directions[:, domain.free]
    missed = ~(np.abs(targets) <= geometry.reach(domain, basis) + 1e-9).all(axis=1)
    if not missed.any():
        unit = geometry.preimage(domain, basis, targets)
        missed = np.abs(widen(domain, unit) @ model.directions.T - targets).max(1, initial=0) > 1e-6
    if missed.any():
        raise InvalidInput(
            f"reduced: no point of the domain reaches row {int(missed.argmax())}: move it inwards"
        )
    return domain.from_unit(unit)
