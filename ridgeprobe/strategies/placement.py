"""Where to put spread-out runs."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from ridgeprobe import geometry
from ridgeprobe.arrays import Indices, Matrix
from ridgeprobe.domain import Ball, Domain
from ridgeprobe.fitting.failures import Region
from ridgeprobe.links import Networks, Projected, Surface

CANDIDATE_NUMBERS = 8_000_000
UNIFORM_DEVIATION = 3**-0.5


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


def covering(
    domain: Domain, basis: Matrix, taken: Matrix, count: int, region: Region | None, rng: Generator
) -> Matrix:
    """Fill the gaps between the ``taken`` points' reduced coordinates, out to where Au is rare."""
    rank, dim = basis.shape
    pool = max(min(20 * count, CANDIDATE_NUMBERS // dim), 2 * count)

    def draw(size: int) -> Matrix:
        if isinstance(domain, Ball):
            # Pushing candidates onto the sphere covers the rim, where the paper's bound holds too.
            return geometry.confine(domain, 1.1 * geometry.ball(rng, size, rank)) @ basis
        radius = min(UNIFORM_DEVIATION * (np.sqrt(rank) + 2.6), 1.1 * np.sqrt(dim))
        points = geometry.uniform(domain, rng, size)
        reduced = radius * geometry.ball(rng, size, rank) if rank <= 3 else 1.3 * points @ basis.T
        for _ in range(4):
            points += (reduced - points @ basis.T) @ basis
            np.clip(points, -1, 1, out=points)
        return points

    candidates = avoiding(region, draw, pool)
    return candidates[geometry.farthest_first(candidates @ basis.T, taken @ basis.T, count)]


def informative(
    domain: Domain, committee: Sequence[Surface], count: int, region: Region | None, rng: Generator
) -> Matrix:
    """Pick the points that would most shrink the committee's variance over the whole domain."""
    pool = max(min(max(2000, 5 * count), CANDIDATE_NUMBERS // len(domain.free)), 2 * count)
    candidates = avoiding(region, lambda size: geometry.uniform(domain, rng, size), pool)
    draws = []
    for member in committee:
        assert isinstance(member, Projected) and isinstance(member.link, Networks)
        draws.append(member.link.draws(member.features.of(candidates)))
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
