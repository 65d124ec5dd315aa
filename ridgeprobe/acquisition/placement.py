"""Space-filling runs, kept away from failures and from points that have been run."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Indices, Matrix
from ridgeprobe.fitting.prepare.failures import FailureRegion
from ridgeprobe.problem.blocks import Dense
from ridgeprobe.problem.domain import Domain
from ridgeprobe.problem.runs import AIMED, CHECK, PROBE, SPREAD, Ask

# The candidates for a round hold about this many numbers.
CANDIDATE_NUMBERS = 4_000_000
# A point that is likely to fail is drawn again at most this many times.
REDRAWS = 20


def avoiding(region: FailureRegion | None, draw: Callable[[int], Matrix], count: int) -> Matrix:
    """Return ``count`` points from ``draw``, passing over those more likely to fail than not."""
    points = draw(count)
    if region is None or not count:
        return points
    for _ in range(REDRAWS):
        doomed = region.risk(points) > 0.5
        if not doomed.any():
            break
        points[doomed] = draw(int(doomed.sum()))
    return points


def without_repeats(asks: list[Ask], untried: Matrix | None) -> list[Ask]:
    """In a domain of finitely many points, put ``untried`` ones in the place of any others."""
    if untried is None:
        return asks
    spare, fresh = dict.fromkeys(map(tuple, untried.tolist())), []
    for label, block in asks:
        if label.split("/")[0] in (CHECK, SPREAD, AIMED, PROBE):
            points = []
            for point in map(tuple, block.expand(np.arange(len(block))).tolist()):
                points.append(point if point in spare else next(iter(spare)))
                del spare[points[-1]]
            block = Dense(np.array(points))
        fresh.append((label, block))
    return fresh


def covering(
    domain: Domain,
    basis: Matrix,
    taken: Matrix,
    count: int,
    region: FailureRegion | None,
    rng: Generator,
) -> Matrix:
    """Fill the gaps between the ``taken`` points' reduced coordinates, out to where Au is rare."""
    pool = max(min(20 * count, CANDIDATE_NUMBERS // basis.shape[1]), 2 * count)
    candidates = avoiding(region, partial(domain.draw_across, rng, basis=basis), pool)
    return candidates[farthest_first(candidates @ basis.T, taken @ basis.T, count)]


def farthest_first(candidates: Matrix, taken: Matrix, count: int) -> Indices:
    """Pick ``count`` rows of ``candidates``, each the farthest from ``taken`` and earlier picks."""
    lengths = np.sum(candidates**2, axis=1)
    nearest = np.full(len(candidates), np.inf)
    for point in taken:
        np.minimum(nearest, lengths - 2 * candidates @ point + point @ point, out=nearest)
    picks = np.empty(min(count, len(candidates)), np.intp)
    for turn in range(len(picks)):
        picks[turn] = pick = nearest.argmax()
        np.minimum(
            nearest, lengths - 2 * candidates @ candidates[pick] + lengths[pick], out=nearest
        )
        nearest[pick] = -np.inf
    return picks
