"""What every solver returns, and the scaling that they all share."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.errors import InvalidInput
from ridgeprobe.subspace.recovery.operators import Operator


@dataclass(frozen=True)
class Recovery:
    """The recovered ``matrix``. ``residual`` is ‖y − Φ(matrix)‖ / ‖y‖, outliers included."""

    matrix: Matrix
    iterations: int
    residual: float
    converged: bool


def normalised(
    operator: Operator,
    measurements: Vector,
    solve: Callable[[Vector, float], tuple[Matrix, int, bool]],
) -> Recovery:
    """Run ``solve(y / ‖y‖, ‖y‖)``, so that its tolerances need no units, and scale the answer."""
    data = np.asarray(measurements, dtype=float)
    if data.shape != (operator.size,) or not np.isfinite(data).all():
        raise InvalidInput(f"measurements: give {operator.size} finite numbers")
    scale = float(np.linalg.norm(data))
    if not scale:
        return Recovery(np.zeros(operator.shape), 0, 0.0, True)
    matrix, iterations, converged = solve(data / scale, scale)
    residual = float(np.linalg.norm(data / scale - operator.apply(matrix)))
    return Recovery(scale * matrix, iterations, residual, converged)


def check_rank(operator: Operator, rank: int) -> None:
    if not 1 <= rank <= min(operator.shape):
        raise InvalidInput(f"rank: give 1 to {min(operator.shape)}, not {rank}")
