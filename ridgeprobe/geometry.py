"""Placing points in unit coordinates: uniformly, or at chosen reduced coordinates z = Au."""

import numpy as np
from numpy.random import Generator

from ridgeprobe.arrays import Indices, Matrix, Vector
from ridgeprobe.domain import Ball, Domain

# Newton's method on a piecewise-linear map ends in a few steps wherever a preimage exists.
PREIMAGE_STEPS = 50


def sphere(rng: Generator, count: int, dim: int) -> Matrix:
    rows = rng.standard_normal((count, dim))
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def ball(rng: Generator, count: int, dim: int) -> Matrix:
    return sphere(rng, count, dim) * rng.random((count, 1)) ** (1 / dim)


def uniform(domain: Domain, rng: Generator, count: int, basis: Matrix | None = None) -> Matrix:
    """Draw from the measure that errors and sensitivities are stated in.

    A box is sampled by a Latin hypercube. Uniform points of a ball crowd at Au = 0, so given a
    (k, d) ``basis`` they are uniform in Au instead.
    """
    dim = len(domain.free)
    if not isinstance(domain, Ball):
        strata = np.tile(np.arange(count), (dim, 1))
        rng.permuted(strata, axis=1, out=strata)
        points = rng.random((count, dim))
        points += strata.T
        points /= max(count, 1) / 2
        points -= 1
        return points
    rest = ball(rng, count, dim)
    if basis is None or len(basis) in (0, dim):
        return rest
    reduced = ball(rng, count, len(basis))
    rest -= rest @ basis.T @ basis
    return np.asarray(reduced @ basis + np.sqrt(1 - np.sum(reduced**2, axis=1))[:, None] * rest)


def confine(domain: Domain, unit: Matrix, margin: float = 0.0) -> Matrix:
    """Return the nearest points that lie at least ``margin`` inside the domain."""
    if isinstance(domain, Ball):
        norms = np.linalg.norm(unit, axis=1, keepdims=True) / (1 - margin)
        return np.asarray(unit / np.maximum(norms, 1))
    return np.clip(unit, margin - 1, 1 - margin)


def reach(domain: Domain, basis: Matrix) -> Vector:
    """Return the largest value that each row of ``basis`` takes over the domain."""
    return np.asarray(np.linalg.norm(basis, 2 if isinstance(domain, Ball) else 1, axis=1))


def preimage(domain: Domain, basis: Matrix, reduced: Matrix) -> Matrix:
    """Return the least-norm points of the domain with Au = z, for each row z of ``reduced``.

    In a box that point is clip(Aᵀλ) for some λ. Where no point has Au = z the result lies on the
    boundary: compare ``result @ basis.T`` with ``reduced`` to tell.
    """
    if isinstance(domain, Ball):
        return confine(domain, reduced @ basis)
    multipliers = reduced.astype(float)
    damping = 1e-9 * np.eye(len(basis))
    for multiplier, target in zip(multipliers, reduced, strict=True):
        for _ in range(PREIMAGE_STEPS):
            raw = multiplier @ basis
            gap = target - basis @ np.clip(raw, -1, 1)
            if np.abs(gap).max(initial=0) < 1e-12:
                break
            loose = basis[:, np.abs(raw) < 1]
            step = np.linalg.solve(loose @ loose.T + damping, gap)
            # Near a vertex few inputs are loose, and an undamped step would overshoot.
            multiplier += step * min(1, (1 + np.linalg.norm(multiplier)) / 2 / np.linalg.norm(step))
    return np.asarray(np.clip(multipliers @ basis, -1, 1))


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


def principal(rows: Matrix) -> tuple[Vector, Matrix]:
    """Return the singular values of ``rows`` and their right singular vectors, largest first."""
    _, strengths, directions = np.linalg.svd(rows, full_matrices=False)
    return strengths, directions
