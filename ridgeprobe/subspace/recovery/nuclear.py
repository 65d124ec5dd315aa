"""Nuclear-norm minimisation."""

import numpy as np

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.subspace.recovery.operators import Operator, operator_norm
from ridgeprobe.subspace.recovery.result import Recovery, normalised
from ridgeprobe.subspace.recovery.splitting import least_nuclear_norm


def nuclear(
    operator: Operator,
    measurements: Vector,
    misfit: float = 0.0,
    *,
    tolerance: float = 1e-4,
    max_iterations: int = 5000,
) -> Recovery:
    """Minimise ‖M‖_* subject to ‖y − Φ(M)‖₂ ≤ ``misfit``."""

    def solve(data: Vector, scale: float) -> tuple[Matrix, int, bool]:
        def excess(vector: Vector, enlargement: float) -> Vector:
            length = float(np.linalg.norm(vector)) or 1
            return vector * max(0, 1 - enlargement * misfit / scale / length)

        norm = operator_norm(operator)
        return least_nuclear_norm(
            operator.apply, operator.adjoint, norm, data, excess, tolerance, max_iterations
        )

    return normalised(operator, measurements, solve)
