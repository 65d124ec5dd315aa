"""Read directions, sensitivities and their uncertainty off a fit's gradients."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.fitting.fit import Fit
from ridgeprobe.posterior import Surrogate
from ridgeprobe.problem.domain import Domain
from ridgeprobe.subspace.rank import principal, rank_holding

PROBE_NUMBERS = 2_000_000
# Each fold's directions are read off its gradients at this many points.
VARIANT_POINTS = 256
# A regression's rank leaves out directions that together hold less of the squared gradient than
# twice its squared error, and in any case the last thousandth. It leaves out a tenth at most.
LEAST_TAIL, MOST_TAIL = 1e-3, 0.1


@dataclass(frozen=True)
class Structure:
    """Over the free inputs, in unit coordinates. ``energies`` are the eigenvalues of E[∇f̂∇f̂ᵀ]."""

    directions: Matrix
    energies: Vector
    total: float
    sensitivity: Vector
    ridge_share: float
    directions_std: Matrix | None = None
    sensitivity_std: Vector | None = None


def probe_points(domain: Domain, rng: Generator, basis: Matrix | None) -> Matrix:
    count = int(np.clip(PROBE_NUMBERS // len(domain.free), 128, 1024))
    return domain.draw(rng, count, basis)


def read_structure(
    domain: Domain, fit: Fit, probe: Matrix, rank: int | None, rng: Generator
) -> Structure:
    """``rank`` is the user's, if they gave one."""
    surrogate, dim = fit.surrogate, len(domain.free)
    # A link keeps every discrete input, whether or not it matters.
    basis = fit.ridge.basis if fit.ridge and not domain.discrete.any() else None
    # In a ball the points follow the basis, and a regression may have replaced the fit's ridge.
    points = probe_points(domain, rng, basis) if domain.concentrates_measure else probe
    gradients = _slopes(domain, surrogate, points)
    if not gradients.any():
        return Structure(np.empty((0, dim)), np.empty(0), 0.0, np.zeros(dim), 1.0)
    energies, directions = _eigenpairs(gradients, basis)
    if basis is None:
        tail = np.clip(2 * fit.error.nrmse**2 if fit.error else 0, LEAST_TAIL, MOST_TAIL)
        rank = rank or min(rank_holding(energies, 1 - tail), limits.RANK)
        if domain.concentrates_measure:
            points = probe_points(domain, rng, directions[:rank])
            gradients = surrogate.gradients(points)
            energies, directions = _eigenpairs(gradients, None)
        energies, directions = energies[:rank], directions[:rank]
    leading = np.abs(directions).argmax(axis=1)
    directions = directions * np.sign(directions[np.arange(len(directions)), leading])[:, None]
    squares = np.mean(gradients**2, axis=0)
    total, sensitivity = float(squares.sum()), squares / squares.sum()
    # Even for an exact fit, a mean over the probe points has a sampling error.
    influences = gradients**2 - np.sum(gradients**2, axis=1, keepdims=True) * sensitivity
    sampling = influences.std(axis=0) / total / np.sqrt(len(points))
    share = _ridge_share(surrogate, points, directions)
    if fit.ridge is not None:
        errors = np.sqrt((directions @ fit.ridge.basis.T) ** 2 @ fit.ridge.errors**2)
        direction_errors = np.broadcast_to(errors[:, None], directions.shape)
        sensitivity_errors = 2 * np.linalg.norm(
            (energies * errors / total)[:, None] * directions, axis=0
        )
    elif len(fit.variants) > 1:
        readings = zip(
            *(_variant(domain, v, points[:VARIANT_POINTS], directions) for v in fit.variants),
            strict=True,
        )
        turned, sensitivity_errors = (
            fit.jackknife_factor * np.std(part, axis=0) for part in readings
        )
        direction_errors = np.minimum(turned, 1)
    else:
        return Structure(directions, energies, total, sensitivity, share)
    sensitivity_std = np.hypot(sensitivity_errors, sampling)
    return Structure(
        directions, energies, total, sensitivity, share, direction_errors, sensitivity_std
    )


def _slopes(domain: Domain, surrogate: Surrogate, points: Matrix) -> Matrix:
    return domain.slopes(surrogate.values, points, surrogate.gradients(points))


def _eigenpairs(gradients: Matrix, basis: Matrix | None) -> tuple[Vector, Matrix]:
    strengths, directions = principal(gradients if basis is None else gradients @ basis.T)
    return strengths**2 / len(gradients), directions if basis is None else directions @ basis


def _variant(
    domain: Domain, surrogate: Surrogate, points: Matrix, directions: Matrix
) -> tuple[Matrix, Vector]:
    """Return a variant's subspace, rotated to match ``directions``, and its sensitivities."""
    gradients = _slopes(domain, surrogate, points)
    own = principal(gradients)[1][: len(directions)]
    left, _, right = np.linalg.svd(directions @ own.T, full_matrices=False)
    squares = np.sum(gradients**2, axis=0)
    return left @ right @ own, squares / (squares.sum() or 1)


def _ridge_share(surrogate: Surrogate, points: Matrix, directions: Matrix) -> float:
    """Swap the points' components outside the subspace, and see how much f̂ changes."""
    others = np.roll(points, 1, axis=0)
    swapped = others + (points - others) @ directions.T @ directions
    values = surrogate.values(points)
    change = np.mean((values - surrogate.values(swapped)) ** 2) / 2
    return float(np.clip(1 - change / (values.var() or 1), 0, 1))
