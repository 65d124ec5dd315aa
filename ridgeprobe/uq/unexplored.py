"""What the runs have ruled out, whatever any fit says: failure modes that no trend points to.

In normal scores, a smooth mode of probability Φ(−b) is close to a half-space w·z > b. One safe run
inside that rules it out. So the test is of a fixed set of directions w, and the *depth* of each is
how far the safe runs reach along it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.random import Generator
from scipy import special

from ridgeprobe.base.arrays import Mask, Matrix
from ridgeprobe.problem.domain import FAR_SCORE, InputDistribution

# So many directions and candidates are tried, and fewer where they would hold over these numbers.
DIRECTIONS, CANDIDATES, NUMBERS = 2000, 600, 1_000_000
# Candidates are moved at random by up to this share of the cube's half-width.
JITTER = 0.01
# A mode may lie along one input, a few, or all of them.
SPARSITIES = (1, 2, 4, None, None, None)


@dataclass(frozen=True)
class SearchConfig:
    # Modes are sought down to this share of the estimate. A smaller one would hardly move it.
    share: float = 0.05
    # A probe takes each input this many times as far out as such a mode's design point lies.
    reach: float = 1.1
    # Probes are made while they could rule out this share of the directions, and each must rule out
    # that one.
    unexplored: float = 0.02
    least_gain: float = 0.004
    # Until then, the interval allows for a mode just beyond the runs, in a direction whose depth is
    # at this quantile.
    shallow: float = 0.1


@dataclass(frozen=True)
class Unexplored:
    """A mode of this ``probability`` is ``ruled_out`` in this share of the directions.

    ``probes`` would rule out the rest, as far as any run could. Until they are made, one as likely
    as the ``allowance`` may have been missed.
    """

    probability: float
    ruled_out: float
    probes: Matrix
    allowance: float


def unexplored(
    distribution: InputDistribution,
    safe: Matrix,
    fails: Callable[[Matrix], Mask],
    estimate: float,
    config: SearchConfig,
    rng: Generator,
) -> Unexplored:
    """``safe`` holds the points of the safe runs. ``fails`` marks points in the known modes."""
    depth = min(-special.ndtri(config.share * estimate), FAR_SCORE / config.reach)

    def hidden(scores: Matrix) -> tuple[Matrix, Mask]:
        points, log_weights = distribution.from_normal(scores)
        return points, np.isfinite(log_weights) & ~fails(points)

    directions = _directions(distribution.dim)
    directions = directions[hidden(depth * directions)[1]]
    probability, none = float(special.ndtr(-depth)), safe[:0]
    if not len(directions):
        return Unexplored(probability, 1.0, none, 0.0)
    depths = (directions @ distribution.to_normal(safe).T).max(axis=1, initial=0)
    open_, ruled_out = depths <= depth, float(np.mean(depths > depth))
    if open_.mean() < config.unexplored:
        return Unexplored(probability, ruled_out, none, 0.0)

    points, useful = hidden(config.reach * depth * _candidates(directions[open_], rng))
    points = points[useful]
    covers = distribution.to_normal(points) @ directions.T > depth
    picks, left = [], open_.copy()
    while len(points) and (gains := covers[:, left].sum(axis=1)).max() > config.least_gain * len(
        left
    ):
        picks.append(gains.argmax())
        left &= ~covers[picks[-1]]
    if np.mean(open_ & ~left) < config.unexplored:
        return Unexplored(probability, ruled_out, none, 0.0)
    shallow = np.quantile(np.where(left, depth, depths), config.shallow)
    return Unexplored(probability, ruled_out, points[picks], float(special.ndtr(-shallow)))


@lru_cache(2)
def _directions(dim: int) -> Matrix:
    """Return unit rows. They are the same in every round, so that probes are not asked anew."""
    rng = np.random.default_rng(0)
    count = min(DIRECTIONS, max(NUMBERS // dim, 200))
    sizes = np.resize([size or dim for size in SPARSITIES], count)
    ranks = rng.random((count, dim)).argsort(axis=1)
    rows = rng.standard_normal((count, dim)) * (ranks < sizes[:, None])
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def _candidates(directions: Matrix, rng: Generator) -> Matrix:
    """Return corners of the cube [-1, 1], other points on its faces, and their opposites.

    In any dimension, a corner is deeper than 1 in about one direction in six. Smaller moves, down
    to the ``directions`` themselves, serve where a corner lies in a mode that is known.
    """
    dim = directions.shape[1]
    count = min(CANDIDATES, max(NUMBERS // dim, 120)) // 6
    own = directions[rng.integers(len(directions), size=count)]
    corners = rng.choice([-1.0, 1.0], (count, dim))
    faces = (own / np.abs(own).max(axis=1, keepdims=True) * rng.uniform(1, 3, (count, 1))).clip(
        -1, 1
    )
    # Of equally good probes the first is picked, so the nearest come first.
    every = np.vstack([own, -own, faces, -faces, corners, -corners])
    # A mode of one input would give many corners one value, as a simulator's code for failure does.
    return np.asarray(every + rng.uniform(-JITTER, JITTER, every.shape))
