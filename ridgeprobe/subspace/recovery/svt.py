"""Singular value thresholding (Cai, Candès and Shen, 2010)."""

import numpy as np

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.subspace.recovery.operators import Operator, operator_norm
from ridgeprobe.subspace.recovery.result import Recovery, normalised
from ridgeprobe.subspace.recovery.spectral import shrink

# The answer nears the least nuclear norm as the threshold grows beside ‖M‖_F, but more slowly.
THRESHOLD = 8.0


def svt(
    operator: Operator,
    measurements: Vector,
    misfit: float = 0.0,
    *,
    tolerance: float = 1e-4,
    max_iterations: int = 5000,
) -> Recovery:
    """Minimise τ‖M‖_* + ½‖M‖²_F subject to Φ(M) = y, stopping once within ``misfit`` of y."""

    def solve(data: Vector, scale: float) -> tuple[Matrix, int, bool]:
        step = 1 / operator_norm(operator) ** 2
        # For measurements of low coherence, ‖M‖_F is about √(entries / m_Φ) · ‖y‖ / ‖Φ‖.
        threshold = THRESHOLD * np.sqrt(step * np.prod(operator.shape) / operator.size)
        dual = previous = np.zeros(operator.size)
        momentum = 0
        for iteration in range(1, max_iterations + 1):
            ahead = dual + momentum / (momentum + 3) * (dual - previous)
            matrix = shrink(operator.adjoint(ahead), threshold)
            residual = data - operator.apply(matrix)
            if np.linalg.norm(residual) <= max(tolerance, misfit / scale):
                return matrix, iteration, True
            previous, dual = dual, ahead + step * residual
            momentum = momentum + 1 if residual @ (dual - previous) > 0 else 0
        return matrix, max_iterations, False

    return normalised(operator, measurements, solve)
