"""Chambolle and Pock's primal-dual method for the least nuclear norm under a constraint."""

from collections.abc import Callable

import numpy as np

from ridgeprobe.base.arrays import Array, Matrix
from ridgeprobe.subspace.recovery.spectral import shrink

RELAXATION = 1.8
# The steps are rebalanced this often, to bring both residuals down together.
REBALANCE_EVERY = 20
# The primal residual may be this many times the dual one: the objective is flat at its optimum.
BALANCE = 100.0


def least_nuclear_norm(
    forward: Callable[[Matrix], Array],
    backward: Callable[[Array], Matrix],
    norm: float,
    target: Array,
    excess: Callable[[Array, float], Array],
    tolerance: float,
    max_iterations: int,
) -> tuple[Matrix, int, bool]:
    """Minimise ‖M‖_* subject to ``forward(M) − target`` lying in a ball.

    ``backward`` is the adjoint of ``forward`` and ``norm`` their operator norm. ``excess(v, s)``
    is the part of v outside that ball enlarged s times.
    """
    matrix = np.zeros_like(backward(target))
    image = np.zeros_like(target)
    dual = np.zeros_like(target)
    pulled = matrix.copy()
    size = float(np.linalg.norm(target))
    primal_step = 0.1 * size / norm
    dual_step = 1 / (primal_step * norm**2)
    for iteration in range(1, max_iterations + 1):
        trial = shrink(matrix - primal_step * pulled, primal_step)
        trial_image = forward(trial)
        trial_dual = excess(dual + dual_step * (2 * trial_image - image - target), dual_step)
        moved = np.linalg.norm(trial - matrix) / primal_step
        violation = np.linalg.norm(trial_dual - dual) / dual_step / size
        if max(moved / BALANCE, violation) < tolerance:
            return trial, iteration, True
        matrix += RELAXATION * (trial - matrix)
        image += RELAXATION * (trial_image - image)
        dual += RELAXATION * (trial_dual - dual)
        pulled = backward(dual)
        if iteration % REBALANCE_EVERY == 0 and moved > 0:
            freedom = 1 + 5 * REBALANCE_EVERY / (iteration + 4 * REBALANCE_EVERY)
            shift = np.clip(np.sqrt(moved / (BALANCE * violation + 1e-300)), 1 / freedom, freedom)
            primal_step, dual_step = primal_step * shift, dual_step / shift
    return matrix, max_iterations, False
