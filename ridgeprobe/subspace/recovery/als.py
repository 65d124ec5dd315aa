"""Rank-constrained alternating least squares."""

from functools import partial

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import spsolve

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.subspace.recovery.operators import Operator
from ridgeprobe.subspace.recovery.result import Recovery, check_rank, normalised
from ridgeprobe.subspace.recovery.spectral import truncate

# The ridge penalty starts where it keeps little but the leading direction, and falls by this
# factor a sweep. Following that path avoids the local minima that a cold start falls into.
DECAY = 0.75
SMALLEST_PENALTY = 1e-8
# Small problems can still end in a local minimum. Where one fits poorly, a second path carries
# spare directions until the penalty is this small, which opens a way round them.
FEW_MEASUREMENTS, POOR_FIT, SPARE_RANK, SPARE_UNTIL = 1000, 0.01, 2, 0.003


def als(
    operator: Operator,
    measurements: Vector,
    rank: int,
    *,
    tolerance: float = 1e-4,
    max_iterations: int = 400,
) -> Recovery:
    """Minimise ‖y − Φ(L Rᵀ)‖² + μ(‖L‖² + ‖R‖²) over rank-k factors, as μ falls to nothing.

    It has converged when a sweep moves the matrix by less than ``tolerance`` of its norm.
    """
    check_rank(operator, rank)

    def solve(widest: int, data: Vector, _: float) -> tuple[Matrix, int, bool]:
        left, values, right = truncate(operator.adjoint(data), widest)
        penalty = values[0] / 3
        matrix = (left * values) @ right.T
        matrix /= np.linalg.norm(operator.apply(matrix))
        previous = matrix
        for iteration in range(1, max_iterations + 1):
            # Sweeps crawl along a narrow valley, so each starts ahead of where the last ended.
            ahead = matrix + 0.7 * (matrix - previous)
            width = widest if penalty > SPARE_UNTIL * values[0] else rank
            _left, strengths, right = truncate(ahead, width)
            right = right * np.sqrt(np.maximum(strengths, 1e-3 * penalty))
            left = _ridge(operator.in_left(right), data, penalty).reshape(-1, width)
            right = _ridge(operator.in_right(left), data, penalty).reshape(-1, width)
            previous, matrix = matrix, left @ right.T
            change = np.linalg.norm(matrix - previous) / np.linalg.norm(matrix)
            if change < tolerance and penalty < tolerance * values[0]:
                return matrix, iteration, True
            penalty = max(penalty * DECAY, SMALLEST_PENALTY * values[0])
        return matrix, max_iterations, False

    found = normalised(operator, measurements, partial(solve, rank))
    if found.residual < POOR_FIT or operator.size > FEW_MEASUREMENTS or not found.converged:
        return found
    widest = min(rank + SPARE_RANK, *operator.shape)
    other = normalised(operator, measurements, partial(solve, widest))
    return other if other.converged and other.residual < found.residual else found


def _ridge(design: Matrix | sparse.csr_array, data: Vector, penalty: float) -> Vector:
    if isinstance(design, np.ndarray):
        gram = design.T @ design
        gram.flat[:: len(gram) + 1] += penalty
        factor = linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
        return np.asarray(linalg.cho_solve(factor, design.T @ data, check_finite=False))
    blocks = design.T @ design + penalty * sparse.eye_array(design.shape[1])
    return np.asarray(spsolve(sparse.csc_array(blocks), design.T @ data))
