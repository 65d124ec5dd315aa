"""Robust PCA by principal component pursuit (Candès, Li, Ma and Wright, 2011)."""

import numpy as np

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.errors import InvalidInput
from ridgeprobe.subspace.recovery.operators import EntryOperator, Operator
from ridgeprobe.subspace.recovery.result import Recovery, normalised
from ridgeprobe.subspace.recovery.spectral import shrink

GROWTH = 1.05


def rpca(
    operator: Operator,
    measurements: Vector,
    *,
    tolerance: float = 1e-6,
    max_iterations: int = 1000,
) -> Recovery:
    """Minimise ‖L‖_* + λ‖S‖₁ subject to L + S matching the observed entries, and return L."""
    if not isinstance(operator, EntryOperator):
        raise InvalidInput("`rpca` needs single entries: use completion sampling")

    def solve(data: Vector, _: float) -> tuple[Matrix, int, bool]:
        observed = operator.adjoint(data)
        # Unobserved entries carry no penalty, so the sparse part absorbs them.
        weight = np.sqrt(observed.size / operator.size / max(operator.shape))
        weights = operator.adjoint(np.full(operator.size, weight))
        penalty = 1 / float(np.linalg.norm(observed, 2))
        low, dual = np.zeros(operator.shape), np.zeros(operator.shape)
        for iteration in range(1, max_iterations + 1):
            rest = observed - low + dual / penalty
            outliers = np.sign(rest) * np.maximum(np.abs(rest) - weights / penalty, 0)
            low = shrink(observed - outliers + dual / penalty, 1 / penalty)
            gap = observed - low - outliers
            if np.linalg.norm(gap) <= tolerance * np.linalg.norm(low):
                return low, iteration, True
            dual += penalty * gap
            penalty *= GROWTH
        return low, max_iterations, False

    return normalised(operator, measurements, solve)
