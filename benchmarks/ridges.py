"""Exact ridge functions with a known subspace. The first three are Tyagi and Cevher's section 6."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ridgeprobe import Ball, Box
from ridgeprobe.problem.ball import on_sphere


@dataclass(frozen=True)
class Ridge:
    """``f`` of (n, d) points, whose subspace has the orthonormal ``basis`` in unit coordinates."""

    domain: Ball | Box
    basis: np.ndarray
    f: Callable[[np.ndarray], np.ndarray]

    def alignment(self, directions):
        return alignment(self.basis, directions)

    def test_points(self, rng, count=500):
        return self.domain.from_unit(self.domain.draw(rng, count, self.basis))


def alignment(basis, directions):
    """Return the paper's ‖AÂᵀ‖²_F / k, over the k leading ``directions``."""
    return float(np.sum((basis @ directions[: len(basis)].T) ** 2) / len(basis))


def haar(rng, rank, dim):
    return np.linalg.qr(rng.standard_normal((dim, rank)))[0].T


def logistic(rng, dim):
    basis = haar(rng, 1, dim)
    return Ridge(Ball(dim), basis, lambda x: 1 / (1 + np.exp(-x @ basis[0])))


def gaussians(rng, dim, rank):
    basis, shift = haar(rng, rank, dim), 0.2 * on_sphere(rng, 1, rank)
    widths = rng.uniform(0.1, 0.5, rank)

    def f(x):
        bumps = np.exp(-0.5 * ((x @ basis.T + shift) / widths) ** 2)
        return bumps @ (1 / (np.sqrt(2 * np.pi) * widths))

    return Ridge(Ball(dim), basis, f)


def quadratic(rng, dim, rank=5):
    basis, target = haar(rng, rank, dim), on_sphere(rng, 1, rank)
    return Ridge(Ball(dim), basis, lambda x: np.sum((x @ basis.T - target) ** 2, axis=1))


def wave(rng, dim, active=None):
    """A rank-2 ridge that is no sum, on a box whose inputs span nine orders of magnitude."""
    basis = np.zeros((2, dim))
    basis[:, rng.choice(dim, active or dim, replace=False)] = haar(rng, 2, active or dim)
    lower = 10 ** rng.uniform(-5, 4, dim)
    upper = lower * rng.uniform(1.5, 4, dim)

    def f(x):
        first, second = basis @ (2 * (x - lower) / (upper - lower) - 1).T
        return 300 + 40 * (np.exp(0.7 * first) * np.cos(1.2 * second) + 0.5 * second)

    return Ridge(Box(lower, upper), basis, f)
