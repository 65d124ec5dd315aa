"""Weighted samples of a rare region, and its likeliest points. All is in normal scores."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import special
from scipy.cluster.vq import kmeans2

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.posterior.kernel import half_squared_distances
from ridgeprobe.problem.domain import NormalSpace
from ridgeprobe.uq.particles import Particles, effective_count

LEAST_PROBABILITY = 1e-12
# The chains' moves at each level, and the sizes of mixture that are tried.
MOVES, CLUSTERS = 6, (1, 2, 4, 8)
# Weights that count for fewer draws than this are not relied on.
PILOT_COUNT = 50
# Samples are kept up to this many numbers at a time.
BLOCK_NUMBERS = 2_000_000
# Design points closer than this are one. Slopes are taken for at most this many inputs.
SAME_POINT, SLOPED_INPUTS = 1.0, 300
# The steps towards a design point, and the bisections along each ray.
TURNS, BISECTIONS = 12, 10
# At most so many hints are followed: those where the mixture has this many times too few draws.
LOST_PARTS, UNREACHED = 6, 30


@dataclass(frozen=True)
class RareRegion:
    """``scores`` whose ``weights`` sum to its probability, whose logarithm has a ``log_variance``.

    If that is out of reach, the weights are 0 and the scores are the nearest that were found.
    ``draws`` is how many independent draws they are from, or 0 if they are from chains. For
    independent draws ``log_variance`` is 0, since the weights tell it.
    """

    scores: Matrix
    weights: Vector
    log_variance: float
    draws: int
    centres: Matrix

    def variance_of(self, terms: Vector) -> float:
        """Return sampling's variance of the sum of ``terms``: its weights, times any function."""
        squared, count = float(terms.sum()) ** 2, self.draws or len(terms)
        return max(float(terms @ terms) - squared / count, 0) + self.log_variance * squared


def sample_region(
    distribution: NormalSpace,
    f: Callable[[Matrix], Vector],
    particles: int,
    draws: int,
    rng: Generator,
    hints: Matrix | None = None,
) -> RareRegion:
    """Sample where f > 0: find it by subset simulation, and measure it by importance sampling.

    Chains follow f's slope, and so lose a part that it does not lead to. ``hints`` are scores that
    may lie in one. So may a point in any direction, a little farther out than the chains got.
    """
    chains = Particles(distribution, f, particles, rng)
    probability, variance = chains.descend(MOVES, LEAST_PROBABILITY)
    centres = _centres(chains.scores, rng)
    found = RareRegion(
        chains.scores, np.full(particles, probability / particles), variance, 0, centres
    )
    shares, centres = (
        (_shares(chains.scores, centres), centres) if probability else (np.empty(0), centres[:0])
    )
    around = _all_around(chains.scores, rng)
    hints = around if hints is None else np.vstack([hints, around])
    centres, shares = _with_lost_parts(
        _margins(distribution, f), hints, centres, shares, probability
    )
    if not len(centres):
        return found

    def drawn(total: int) -> tuple[Matrix, Vector]:
        kept, logs, rows = [], [], max(BLOCK_NUMBERS // distribution.dim, 1)
        for start in range(0, total, rows):
            count = min(rows, total - start)
            scores = rng.choice(centres, count, p=shares) + rng.standard_normal(
                (count, distribution.dim)
            )
            points, weights = distribution.from_normal(scores)
            kept.append(scores[inside := (f(points) >= 0) & np.isfinite(weights)])
            logs.append(weights[inside] - log_ratios(kept[-1], centres, shares) - chains.mass)
        return np.vstack(kept), np.concatenate(logs)

    # Chains' means are noisy in the inputs that do not matter, so a pilot sample corrects them.
    scores, logs = drawn(draws // 4)
    labels = half_squared_distances(scores, centres).argmin(axis=1)
    for label in np.unique(labels):
        if effective_count(own := logs[labels == label]) > PILOT_COUNT:
            centres[label] = np.average(scores[labels == label], 0, np.exp(own - own.max()))
    scores, logs = drawn(draws)
    # Where the region is far from any mixture of shifted normals, a few weights take over.
    if not len(logs) or effective_count(logs) < PILOT_COUNT:
        return found
    return RareRegion(scores, np.exp(logs) / draws, 0.0, draws, centres)


def _margins(
    distribution: NormalSpace, f: Callable[[Matrix], Vector]
) -> Callable[[Matrix], Vector]:
    def margins(scores: Matrix) -> Vector:
        points, log_weights = distribution.from_normal(scores)
        return np.where(np.isfinite(log_weights), f(points), -np.inf)

    return margins


def _all_around(scores: Matrix, rng: Generator) -> Matrix:
    """Return points in random directions, where the density is the scores' over ``UNREACHED``."""
    directions = rng.standard_normal(scores.shape)
    squares = np.sum(scores**2, axis=1) + 2 * np.log(UNREACHED)
    return np.asarray(directions * np.sqrt(squares / np.sum(directions**2, axis=1))[:, None])


def _with_lost_parts(
    margins: Callable[[Matrix], Vector],
    hints: Matrix,
    centres: Matrix,
    shares: Vector,
    probability: float,
) -> tuple[Matrix, Vector]:
    """Add a centre at the design point of each part with a hint that the mixture hardly reaches.

    A good mixture has about 1 / probability times the normal density, all over the region.
    """
    hints = hints[margins(hints) >= 0]
    masses = shares * probability
    for _ in range(LOST_PARTS):
        if len(centres) and len(hints):
            reach = log_ratios(hints, centres, masses / masses.sum()) + np.log(masses.sum())
            hints = hints[reach < -np.log(UNREACHED)]
        if not len(hints):
            break
        nearest = np.sum(hints**2, axis=1).argmin()
        centre = _nearest(margins, hints[[nearest]])
        hints = np.delete(hints, nearest, axis=0)
        mass = special.ndtr(-np.linalg.norm(centre))
        if mass > max(masses.sum() / UNREACHED**2, LEAST_PROBABILITY):
            centres = np.vstack([centres, centre])
            masses = np.append(masses, max(mass, masses.sum() / UNREACHED))
    return centres, masses / (masses.sum() or 1)


def _shares(scores: Matrix, centres: Matrix) -> Vector:
    """Give each centre its share of the particles, and none next to nothing."""
    labels = half_squared_distances(scores, centres).argmin(axis=1)
    shares = np.bincount(labels, minlength=len(centres)) / len(scores) + 0.05
    return np.asarray(shares / shares.sum())


def log_ratios(scores: Matrix, centres: Matrix, shares: Vector) -> Vector:
    """Return the logarithm of a mixture's density over the standard normal's."""
    return np.asarray(
        special.logsumexp(scores @ centres.T - np.sum(centres**2, 1) / 2, 1, b=shares)
    )


def _centres(scores: Matrix, rng: Generator) -> Matrix:
    """Cluster half of the particles, in as many parts as suits the other half best."""
    seen, others = np.array_split(scores, 2)
    with warnings.catch_warnings(action="ignore"):
        tried = [kmeans2(seen, count, 6, minit="points", rng=rng)[0] for count in CLUSTERS]
    costs = [-log_ratios(others, each, np.full(len(each), 1 / len(each))).mean() for each in tried]
    best = tried[int(np.argmin(np.array(costs) + 0.02 * np.arange(len(tried))))]
    labels = half_squared_distances(scores, best).argmin(axis=1)
    return np.array([scores[labels == label].mean(axis=0) for label in np.unique(labels)])


def design_points(
    distribution: NormalSpace,
    f: Callable[[Matrix], Vector],
    scores: Matrix,
    weights: Vector,
    centres: Matrix,
) -> tuple[Matrix, Vector]:
    """Return the point nearest the origin in each part of f > 0, with its share of ``weights``."""
    margins = _margins(distribution, f)
    labels = half_squared_distances(scores, centres).argmin(axis=1)
    found = []
    shares = []
    failing = margins(scores) >= 0
    for label in np.unique(labels[failing]):
        own = scores[failing & (labels == label)]
        point = _nearest(margins, np.vstack([own.mean(axis=0), own[np.sum(own**2, 1).argmin()]]))
        found.append(point)
        shares.append(weights[labels == label].sum())
    merged: dict[int, float] = {}
    for index in np.argsort([point @ point for point in found]).tolist():
        same = (n for n in merged if np.linalg.norm(found[n] - found[index]) < SAME_POINT)
        first = next(same, index)
        merged[first] = merged.get(first, 0) + shares[index]
    return np.reshape([found[n] for n in merged], (-1, distribution.dim)), np.array(
        [*merged.values()]
    )


def _nearest(margins: Callable[[Matrix], Vector], starts: Matrix) -> Vector:
    """Turn towards the gradient, as Hasofer and Lind do, and slide along each ray to the limit."""

    def slid(rays: Matrix) -> Vector | None:
        """Return the nearest point at which any of the rays first fails."""
        grid = np.linspace(0, 1.5, 16)
        along = (grid[:, None, None] * rays).reshape(-1, rays.shape[1])
        failing = margins(along).reshape(len(grid), -1) >= 0
        reached = failing.any(axis=0)
        if not reached.any():
            return None
        rays, high = rays[reached], grid[failing[:, reached].argmax(axis=0)]
        for step in grid[1] / 2 ** np.arange(1, BISECTIONS + 1):
            lower = np.maximum(high - step, 0)
            high = np.where(margins(lower[:, None] * rays) >= 0, lower, high)
        points = high[:, None] * rays
        return np.asarray(points[np.sum(points**2, axis=1).argmin()])

    best = slid(starts)
    best = starts[-1] if best is None else best
    for _ in range(TURNS if len(best) <= SLOPED_INPUTS else 0):
        values = margins(np.vstack([best, best + 1e-3 * np.eye(len(best))]))
        slopes = np.where(np.isfinite(values[1:]), values[1:] - values[0], 0)
        if not (size := np.linalg.norm(slopes)):
            break
        turn = slopes * (np.linalg.norm(best) / size) - best
        moved = slid(best + np.outer([1, 0.4, 0.15, 0.04], turn))
        if moved is None or moved @ moved > best @ best - 1e-3:
            break
        best = moved
    return best
