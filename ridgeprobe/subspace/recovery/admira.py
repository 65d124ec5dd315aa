"""ADMiRA: atomic decomposition for minimum rank approximation (Lee and Bresler, 2010)."""

import numpy as np

from ridgeprobe.base.arrays import Mask, Matrix, Vector
from ridgeprobe.subspace.recovery.operators import Operator
from ridgeprobe.subspace.recovery.result import Recovery, check_rank, normalised
from ridgeprobe.subspace.recovery.spectral import truncate


def admira(
    operator: Operator,
    measurements: Vector,
    rank: int,
    *,
    tolerance: float = 1e-5,
    max_iterations: int = 1000,
) -> Recovery:
    """Pursue a rank-k matrix greedily, until a step moves it by under ``tolerance`` of its norm."""
    check_rank(operator, rank)

    def solve(data: Vector, _: float) -> tuple[Matrix, int, bool]:
        matrix = np.zeros(operator.shape)
        everything = np.ones(operator.size, bool)
        for iteration in range(1, max_iterations + 1):
            previous = matrix
            matrix = pursue(operator, data, everything, matrix, rank)
            if np.linalg.norm(matrix - previous) <= tolerance * np.linalg.norm(matrix):
                return matrix, iteration, True
        return matrix, max_iterations, False

    return normalised(operator, measurements, solve)


def pursue(operator: Operator, data: Vector, trusted: Mask, matrix: Matrix, rank: int) -> Matrix:
    """Take one step: add 2k atoms from the residual, fit the ``trusted`` data, and prune to k."""
    proxy = operator.adjoint(trusted * (data - operator.apply(matrix)))
    (new_left, _, new_right), (left, _, right) = truncate(proxy, 2 * rank), truncate(matrix, rank)
    left, right = np.hstack([left, new_left]), np.hstack([right, new_right])
    atoms = [operator.apply(np.outer(u, v)) for u, v in zip(left.T, right.T, strict=True)]
    weights = np.linalg.lstsq(np.column_stack(atoms)[trusted], data[trusted])[0]
    left, values, right = truncate((left * weights) @ right.T, rank)
    return np.asarray((left * values) @ right.T)
