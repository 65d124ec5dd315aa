"""Searching the domain: for a model's extremes, and for given reduced coordinates."""

from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import WithJsonSchema

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.errors import InvalidInput
from ridgeprobe.posterior.fitted import Fitted
from ridgeprobe.posterior.summary import Stated

STARTS, CANDIDATES, ASCENT_STEPS, JUMPS = 8, 512, 150, 100
FIRST_STEP, LAST_STEP = 0.3, 1e-9
NUMBERS = WithJsonSchema({"type": "array", "items": {"type": "number"}})


class Extreme(Stated):
    # Over HTTP a choice is its index. In Python it is its level.
    point: Annotated[list[float | int | str], NUMBERS]
    value: float
    std: float


class Extremes(Stated):
    minimum: Extreme
    maximum: Extreme


def extremes(whole: Fitted, seed: int, entry: int | None) -> Extremes:
    model, domain = whole._entry(entry), whole.domain
    basis = model.directions[:, domain.columns]
    rng = np.random.default_rng(seed)
    candidates = domain.confine(domain.draw(rng, CANDIDATES, basis))
    order = np.argsort(model.predict(domain.from_unit(candidates)))

    def extreme(starts: Indices, sign: int) -> Extreme:
        point = _best(model, candidates[starts], sign, rng)
        value, std = (f(point).ravel()[entry or 0] for f in (whole.predict, whole.std))
        return Extreme(point=point[0].tolist(), value=value, std=std)

    return Extremes(minimum=extreme(order[:STARTS], -1), maximum=extreme(order[-STARTS:], 1))


def _best(model: Fitted, starts: Matrix, sign: int, rng: Generator) -> Matrix:
    """Climb, then take any jump in a discrete input that gains, until none does."""
    domain, best = model.domain, _climb(model, starts, sign)
    for _ in range(JUMPS):
        options = np.vstack([best, domain.neighbours(rng, best)])
        if not (jump := np.argmax(sign * model.predict(domain.from_unit(options)))):
            break
        best = _climb(model, options[[jump]], sign)
    return domain.from_unit(best[None])


def _climb(model: Fitted, unit: Matrix, sign: int) -> Vector:
    """Run projected gradient ascent from every row at once, each with its own step length."""
    domain = model.domain
    heights = sign * model.predict(domain.from_unit(unit))
    lengths = np.full(len(unit), FIRST_STEP)
    for _ in range(ASCENT_STEPS):
        points = domain.from_unit(unit)
        stretch = np.nan_to_num(domain.stretch(points), posinf=0)
        slopes = sign * model.gradient(points)[:, domain.free] * stretch
        # Once steps are too short to change an integer, its slope would only shorten the others'.
        slopes[np.ix_(lengths < FIRST_STEP, domain.discrete)] = 0
        slopes = domain.along_boundary(unit, slopes)
        slopes /= np.maximum(np.linalg.norm(slopes, axis=1, keepdims=True), 1e-300)
        trial = domain.confine(unit + lengths[:, None] * slopes)
        reached = sign * model.predict(domain.from_unit(trial))
        better = reached > heights
        unit[better], heights[better] = trial[better], reached[better]
        lengths *= np.where(better, 1.5, 0.4)
        if lengths.max() < LAST_STEP:
            break
    return np.asarray(unit[heights.argmax()])


def preimage(model: Fitted, targets: Matrix) -> Matrix:
    domain = model.domain
    if targets.ndim != 2 or targets.shape[1] != model.rank:
        raise InvalidInput(f"reduced: give rows of {model.rank} numbers, one for each direction")
    basis = model.directions[:, domain.columns]
    missed = ~(np.abs(targets) <= domain.reach(basis) + 1e-9).all(axis=1)
    if not missed.any():
        unit = domain.preimage(basis, targets)
        missed = np.abs(unit @ basis.T - targets).max(1, initial=0) > 1e-6
    if missed.any():
        raise InvalidInput(
            f"reduced: no point of the domain reaches row {int(missed.argmax())}: move it inwards"
        )
    return domain.from_unit(unit)
