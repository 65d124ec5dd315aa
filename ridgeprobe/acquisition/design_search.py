"""The best design on a cheap function: SLSQP in continuous inputs, and jumps in the others."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator
from scipy import optimize

from ridgeprobe.acquisition.optimiser import linear_constraints_on
from ridgeprobe.base.arrays import Array, Mask, Matrix, Vector
from ridgeprobe.base.measures import robust_std
from ridgeprobe.problem.domain import Domain

# Maps a point to its cost, and after that to the excess over each limit.
Merits: TypeAlias = Callable[[Vector], Vector]
# So many designs are drawn, to scale the merits and to offer a better start.
DRAWN = 24
# A difference's step in unit coordinates is long enough to pass over a sample's small kinks.
STEP, ITERATIONS, TOLERANCE = 1e-4, 25, 1e-5
# The search keeps this share of a limit's spread inside it, since it is only met to the tolerance.
INSIDE = 1e-4
# What is undefined counts as this many spreads too high.
UNDEFINED = 1e3


class FoundDesign(NamedTuple):
    """Its ``unit`` point, and the ``spreads`` of its merits among designs drawn at random."""

    unit: Vector
    spreads: Vector


def best_design(
    merits: Merits, domain: Domain, chosen: Sequence[int], start: Vector, rng: Generator
) -> FoundDesign:
    """Descend from the unit point ``start``, and from the best other design if it looks better."""
    own = np.isin(domain.free, chosen)

    def at(unit: Vector) -> Vector:
        return merits(domain.from_unit(unit[None])[0])

    drawn = np.where(own, domain.draw(rng, DRAWN), start)
    values = np.array(list(map(at, drawn)))
    spreads = np.array([_spread(column[np.isfinite(column)]) for column in values.T])

    def scaled(unit: Vector) -> Vector:
        return _defined(at(unit) / spreads)

    def rank(found: Vector) -> tuple[float, float]:
        return found[1:].clip(0).sum(), found[0]

    moving = own & ~domain.discrete
    tops = [start, _descended(scaled, domain, start, moving)]
    rival = min(zip(drawn, _defined(values / spreads), strict=True), key=lambda pair: rank(pair[1]))
    if rank(rival[1]) < rank(scaled(tops[1])):
        tops += [rival[0], _descended(scaled, domain, rival[0], moving)]
    if len(jumps := _jumps(domain, tops[1], own, rng)):
        tops += [_descended(scaled, domain, jump, moving) for jump in jumps]
    return FoundDesign(min(tops, key=lambda unit: rank(scaled(unit))), spreads)


def _spread(values: Vector) -> float:
    return float(robust_std(values) or 1) if len(values) else 1.0


def _defined(scaled: Array) -> Array:
    return np.where(np.isfinite(scaled), scaled, UNDEFINED)


def _jumps(domain: Domain, unit: Vector, own: Mask, rng: Generator) -> Matrix:
    """Return a few designs that differ from this one in a discrete input."""
    found = np.where(own, domain.neighbours(rng, unit), unit)
    found = np.unique(found[(found != unit).any(axis=1)], axis=0)
    return np.asarray(rng.permutation(found)[: DRAWN // 4])


def _descended(f: Merits, domain: Domain, start: Vector, moving: Mask) -> Vector:
    if not moving.any():
        return start
    low, high = domain.spans[:, moving]

    def placed(shares: Vector) -> Vector:
        unit = start.copy()
        unit[moving] = low + (high - low) * np.asarray(shares)
        return unit

    @cache
    def values(*shares: float) -> Vector:
        return f(placed(np.array(shares)))

    found = optimize.minimize(  # type: ignore[call-overload]
        lambda shares: values(*shares)[0],
        np.clip((start[moving] - low) / (high - low), 0, 1),
        method="SLSQP",
        bounds=optimize.Bounds(0, 1),
        constraints=[
            # The constant keeps the list of limits from being empty.
            {"type": "ineq", "fun": lambda shares: np.append(1, -values(*shares)[1:] - INSIDE)},
            *linear_constraints_on(domain, moving, placed(np.zeros(len(low))), high - low),
        ],
        options={"maxiter": ITERATIONS, "ftol": TOLERANCE, "eps": STEP},
    )
    return np.asarray(domain.confine(placed(np.nan_to_num(found.x))[None])[0])
