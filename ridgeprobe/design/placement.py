"""Where to put spread-out runs."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.fitting.failures import Region
from ridgeprobe.problem.blocks import Dense
from ridgeprobe.problem.domain import Domain
from ridgeprobe.problem.runs import AIMED, CHECK, SPREAD, Ask
from ridgeprobe.surrogates import Surrogate

CANDIDATE_NUMBERS = 4_000_000


def avoiding(region: Region | None, draw: Callable[[int], Matrix], count: int) -> Matrix:
    """Return ``count`` points from ``draw``, passing over those more likely to fail than not."""
    points = draw(count)
    for _ in range(20 if region and count else 0):
        assert region is not None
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
        if label.split("/")[0] in (CHECK, SPREAD, AIMED):
            points = []
            for point in map(tuple, block.expand(np.arange(len(block))).tolist()):
                points.append(point if point in spare else next(iter(spare)))
                del spare[points[-1]]
            block = Dense(np.array(points))
        fresh.append((label, block))
    return fresh


def covering(
    domain: Domain, basis: Matrix, taken: Matrix, count: int, region: Region | None, rng: Generator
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


def informative(
    domain: Domain,
    committee: Sequence[Surrogate],
    chart: Domain,
    count: int,
    region: Region | None,
    rng: Generator,
) -> Matrix:
    """Pick the points that would most shrink the committee's variance over the whole domain.

    Its members take the unit coordinates of their ``chart``.
    """
    pool = max(min(max(2000, 5 * count), CANDIDATE_NUMBERS // len(domain.free)), 2 * count)
    candidates = avoiding(region, lambda size: domain.draw(rng, size), pool)
    seen = chart.to_unit(domain.from_unit(candidates)) if len(domain.charts) > 1 else candidates
    draws = [member.draws(seen, rng) for member in committee]
    return candidates[_most_informative(np.hstack(draws), count)]


def _most_informative(draws: Matrix, count: int) -> Indices:
    """Cohn's criterion on (n, S) posterior draws, conditioning on each pick before the next."""
    deviations = draws - draws.mean(axis=1, keepdims=True)
    deviations /= np.sqrt(np.mean(np.sum(deviations**2, axis=1))) or 1
    # The draws span little of the true posterior; the rest acts as noise of about this variance.
    noise = 0.5
    gram = deviations.T @ deviations
    covariance, picks = np.eye(len(gram)), np.empty(count, np.intp)
    for turn in range(count):
        # Scores change slowly, so a large round takes several picks from each ranking.
        if turn % (1 + count // 150) == 0:
            shaped = deviations @ covariance
            gains = np.sum(shaped @ gram * shaped, 1) / (np.sum(shaped * deviations, 1) + noise)
        gains[picks[:turn]] = -np.inf
        picks[turn] = pick = gains.argmax()
        column = covariance @ deviations[pick]
        covariance -= np.outer(column, column) / (column @ deviations[pick] + noise)
    return picks


def most_telling(covariance: Matrix, weights: Vector, count: int) -> Indices:
    """Pick the points whose runs take the most off the others' ``weights``, by their variance."""
    scales, picks = np.sqrt(covariance.diagonal()), np.empty(min(count, len(weights)), np.intp)
    left = covariance / np.outer(scales, scales)
    for turn in range(len(picks)):
        # Where the variance is down to rounding, the matrix is no longer positive.
        np.clip(left, -1, 1, out=left)
        gains = weights @ left**2 / np.maximum(left.diagonal(), 1e-6)
        gains[picks[:turn]] = -np.inf
        picks[turn] = pick = gains.argmax()
        left -= np.outer(left[pick], left[pick]) / (max(left[pick, pick], 0) + 1e-6)
    return picks
