"""Searching the domain: for a model's extremes, and for given reduced coordinates."""

import numpy as np

from ridgeprobe.base.arrays import Matrix
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem.domain import widen
from ridgeprobe.surrogates.fitted import Fitted
from ridgeprobe.surrogates.summary import Stated

STARTS, CANDIDATES, ASCENT_STEPS = 8, 512, 150


class Extreme(Stated):
    point: list[float]
    value: float
    std: float


class Extremes(Stated):
    minimum: Extreme
    maximum: Extreme


def extremes(model: Fitted, seed: int) -> Extremes:
    domain = model.domain
    basis = model.directions[:, domain.free]
    candidates = domain.draw(np.random.default_rng(seed), CANDIDATES, basis)
    order = np.argsort(model.predict(domain.from_unit(candidates)))
    return Extremes(
        minimum=_climb(model, candidates[order[:STARTS]], -1),
        maximum=_climb(model, candidates[order[-STARTS:]], 1),
    )


def _climb(model: Fitted, unit: Matrix, sign: int) -> Extreme:
    """Run projected gradient ascent from every row at once, each with its own step length."""
    domain = model.domain
    heights, lengths = sign * model.predict(domain.from_unit(unit)), np.full(len(unit), 0.3)
    for _ in range(ASCENT_STEPS):
        points = domain.from_unit(unit)
        slopes = sign * model.gradient(points)[:, domain.free] * domain.stretch(points)
        slopes = domain.along_boundary(unit, slopes)
        slopes /= np.maximum(np.linalg.norm(slopes, axis=1, keepdims=True), 1e-300)
        trial = domain.confine(unit + lengths[:, None] * slopes)
        reached = sign * model.predict(domain.from_unit(trial))
        better = reached > heights
        unit[better], heights[better] = trial[better], reached[better]
        lengths *= np.where(better, 1.5, 0.4)
    best = domain.from_unit(unit[[heights.argmax()]])
    value, std = model.predict(best)[0], model.std(best)[0]
    return Extreme(point=best[0].tolist(), value=value, std=std)


def preimage(model: Fitted, targets: Matrix) -> Matrix:
    domain = model.domain
    if targets.ndim != 2 or targets.shape[1] != model.rank:
        raise InvalidInput(f"reduced: give rows of {model.rank} numbers, one for each direction")
    basis = model.directions[:, domain.free]
    missed = ~(np.abs(targets) <= domain.reach(basis) + 1e-9).all(axis=1)
    if not missed.any():
        unit = domain.preimage(basis, targets)
        missed = np.abs(widen(domain, unit) @ model.directions.T - targets).max(1, initial=0) > 1e-6
    if missed.any():
        raise InvalidInput(
            f"reduced: no point of the domain reaches row {int(missed.argmax())}: move it inwards"
        )
    return domain.from_unit(unit)
