"""The matrix Dantzig selector (Tyagi and Cevher, eq. 4.1), first-order and in CVXPY."""

import numpy as np

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.subspace.recovery.operators import Operator, operator_norm
from ridgeprobe.subspace.recovery.result import Recovery, normalised
from ridgeprobe.subspace.recovery.spectral import shrink
from ridgeprobe.subspace.recovery.splitting import least_nuclear_norm


def dantzig(
    operator: Operator,
    measurements: Vector,
    bound: float,
    *,
    tolerance: float = 1e-4,
    max_iterations: int = 5000,
) -> Recovery:
    """Minimise ‖M‖_* subject to ‖Φ*(y − Φ(M))‖ ≤ ``bound``, the paper's λ, in spectral norm."""

    def gram(matrix: Matrix) -> Matrix:
        return operator.adjoint(operator.apply(matrix))

    def solve(data: Vector, scale: float) -> tuple[Matrix, int, bool]:
        def excess(matrix: Matrix, enlargement: float) -> Matrix:
            return shrink(matrix, enlargement * bound / scale)

        norm, target = operator_norm(operator) ** 2, operator.adjoint(data)
        return least_nuclear_norm(gram, gram, norm, target, excess, tolerance, max_iterations)

    return normalised(operator, measurements, solve)


def dantzig_cvxpy(operator: Operator, measurements: Vector, bound: float) -> Recovery:
    """Solve the same problem as a semidefinite programme.

    This forms Φ*Φ densely, so it suits matrices of a few hundred entries.
    """
    import cvxpy

    def solve(data: Vector, scale: float) -> tuple[Matrix, int, bool]:
        dense = operator.in_left(np.eye(operator.shape[1]))
        matrix = cvxpy.Variable(operator.shape)
        correlation = dense.T @ (data - dense @ cvxpy.vec(matrix, order="C"))
        spectral = cvxpy.sigma_max(cvxpy.reshape(correlation, operator.shape, order="C"))
        problem = cvxpy.Problem(cvxpy.Minimize(cvxpy.normNuc(matrix)), [spectral <= bound / scale])
        problem.solve(solver=cvxpy.SCS, eps=1e-6)
        return matrix.value, problem.solver_stats.num_iters, problem.status == cvxpy.OPTIMAL

    return normalised(operator, measurements, solve)


def bound_for_noise(operator: Operator, deviation: float) -> float:
    """Return a λ from the data's noise: about the largest ‖Φ*(e)‖ for e ~ N(0, deviation²)."""
    draws = np.random.default_rng(0).standard_normal((5, operator.size))
    return deviation * max(float(np.linalg.norm(operator.adjoint(draw), 2)) for draw in draws)
