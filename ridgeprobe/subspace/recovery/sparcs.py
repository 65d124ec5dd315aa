"""SpaRCS: a low-rank matrix beside gross errors (Waters, Sankaranarayanan, Baraniuk, 2011)."""

import numpy as np

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.errors import InvalidInput
from ridgeprobe.subspace.recovery.admira import pursue
from ridgeprobe.subspace.recovery.operators import EntryOperator, Operator
from ridgeprobe.subspace.recovery.result import Recovery, check_rank, normalised
from ridgeprobe.subspace.recovery.rpca import rpca


def sparcs(
    operator: Operator,
    measurements: Vector,
    rank: int,
    outliers: int,
    *,
    tolerance: float = 1e-5,
    max_iterations: int = 1000,
) -> Recovery:
    """Fit y = Φ(L) + s, where L has rank k and s at most ``outliers`` entries, and return L.

    Steps of ADMiRA for L alternate with a greedy choice of the support of s. From a cold start
    large outliers capture the first atoms, so single entries start from robust PCA's answer.
    """
    check_rank(operator, rank)
    if not 0 <= outliers < operator.size:
        raise InvalidInput(f"outliers: give 0 to {operator.size - 1}, not {outliers}")

    def solve(data: Vector, _: float) -> tuple[Matrix, int, bool]:
        entries = isinstance(operator, EntryOperator)
        matrix = rpca(operator, data).matrix if entries else np.zeros(operator.shape)
        for iteration in range(1, max_iterations + 1):
            trusted = np.ones(operator.size, bool)
            trusted[np.argsort(-np.abs(data - operator.apply(matrix)))[:outliers]] = False
            previous = matrix
            matrix = pursue(operator, data, trusted, matrix, rank)
            if np.linalg.norm(matrix - previous) <= tolerance * np.linalg.norm(matrix):
                return matrix, iteration, True
        return matrix, max_iterations, False

    return normalised(operator, measurements, solve)
