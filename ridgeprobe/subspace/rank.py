"""Reading a rank off a matrix of gradients."""

from collections.abc import Sequence

import numpy as np

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.problem.domain import Domain
from ridgeprobe.subspace.findings import Ridge

# The fall between singular values that shows a rank. The last value of a matrix is often small by
# chance, so with one spare row the fall must be steep; down to the noise floor, a slight one does.
STEEP_GAP, CLEAR_GAP, GAP_TO_NOISE = 200.0, 30.0, 4.0
# What may be left beyond the rank, beside the leading value. Centres on a sphere all lie near
# Ax = 0, where real directions look faint.
BOX_TAIL, BALL_TAIL, NOISY_TAIL = 1e-2, 1e-3, 3e-2
# Beyond this share of the leading one, a direction of several outputs' ridges is a new one.
NEW_DIRECTION = 1e-2


def principal(rows: Matrix) -> tuple[Vector, Matrix]:
    """Return the singular values of ``rows`` and their right singular vectors, largest first."""
    _, strengths, directions = np.linalg.svd(rows, full_matrices=False)
    return strengths, directions


def rank_holding(energies: Vector, share: float) -> int:
    """Return how many of the ``energies``, largest first, hold this share of their sum."""
    return int(np.searchsorted(np.cumsum(energies), share * energies.sum())) + 1


def negligible_tail(domain: Domain) -> float:
    return BALL_TAIL if domain.concentrates_measure else BOX_TAIL


def clear_rank(domain: Domain, rows: Matrix, error: float) -> tuple[int | None, float]:
    """Return the rank of ``rows``, whose entries err by ``error``, and the gap that shows it."""
    values: Vector = np.linalg.svd(rows, compute_uv=False)
    if values[0] <= error * sum(np.sqrt(rows.shape)):
        return None, 0.0
    best: tuple[int | None, float] = None, 0.0
    negligible = negligible_tail(domain)
    for rank in range(1, len(values)):
        tail = max(values[rank], 1e-15 * values[0])
        spare = len(values) - rank
        gap = float(values[rank - 1] / tail)
        floor = 1.5 * error * sum(np.sqrt(np.array(rows.shape) - rank))
        at_floor = tail <= min(floor, NOISY_TAIL * values[0]) and values[rank - 1] > floor
        needed = STEEP_GAP if spare == 1 else GAP_TO_NOISE if at_floor else CLEAR_GAP
        if (at_floor or tail <= negligible * values[0]) and gap >= max(needed, best[1]):
            best = rank, gap
    return best


def joint_ridge(ridges: Sequence[Ridge | None]) -> Ridge | None:
    """Return the subspace that holds those of several outputs."""
    if not (found := [ridge for ridge in ridges if ridge]):
        return None
    strengths, directions = principal(np.vstack([ridge.basis for ridge in found]))
    basis = directions[strengths > NEW_DIRECTION * strengths[0]]
    return Ridge(basis, np.zeros(len(basis)), found[0].binding)
