"""Run the chosen recovery solver, with its parameters and the rank read from the data."""

import numpy as np

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Vector
from ridgeprobe.problem.spec import ROBUST_SOLVERS, LowRank
from ridgeprobe.subspace import recovery, theory
from ridgeprobe.subspace.recovery import Operator, Recovery
from ridgeprobe.subspace.recovery.dantzig import bound_for_noise

# Up to this many entries CVXPY solves the Dantzig selector within a second or so.
CVXPY_ENTRIES = 60
# SpaRCS is told to expect this share of gross errors; too high a figure only costs measurements.
OUTLIER_SHARE = 0.04
# Convex solvers crawl when asked to fit the last digits, which are Taylor error anyway.
LEAST_MISFIT = 2e-3
# A further direction must cut the misfit by this factor.
WORTHWHILE = 2.0


def solve(
    operator: Operator, data: Vector, options: LowRank, rank: int | None, noise: float | None
) -> tuple[Recovery, int]:
    """Return the recovered gradient matrix and its rank, which is ``rank`` if that is given."""
    if options.solver in ROBUST_SOLVERS:
        return _robust(operator, data, options, rank)
    fitted, rank = (
        (recovery.als(operator, data, rank), rank) if rank else _search_rank(operator, data)
    )
    misfit = max(_misfit(operator, fitted, rank), LEAST_MISFIT) * float(np.linalg.norm(data))
    match options.solver:
        case "admira":
            return recovery.admira(operator, data, rank), rank
        case "nuclear":
            return recovery.nuclear(operator, data, misfit), rank
        case "svt":
            return recovery.svt(operator, data, misfit), rank
        case "dantzig":
            if options.smoothness:
                sizes = operator.shape[0], rank, operator.shape[1], operator.size
                bound = theory.dantzig_bound(
                    *sizes, options.step or 0, options.smoothness, noise or 0
                )
            else:
                bound = bound_for_noise(operator, misfit / np.sqrt(operator.size))
            small = np.prod(operator.shape) <= CVXPY_ENTRIES
            return (recovery.dantzig_cvxpy if small else recovery.dantzig)(
                operator, data, bound
            ), rank
    return fitted, rank


def _spare(operator: Operator, rank: int) -> float:
    """The share of the measurements that a matrix of this rank cannot absorb."""
    return 1 - rank * (sum(operator.shape) - rank) / operator.size


def _misfit(operator: Operator, fitted: Recovery, rank: int) -> float:
    return float(fitted.residual / np.sqrt(max(_spare(operator, rank), 0.05)))


def _search_rank(operator: Operator, data: Vector) -> tuple[Recovery, int]:
    """Raise the rank while the measurements can test it; keep the last that paid for itself."""
    best, chosen = recovery.als(operator, data, 1), 1
    for rank in range(2, min(*operator.shape, limits.RANK) + 1):
        solved = _misfit(operator, best, chosen) < LEAST_MISFIT
        too_large = rank * max(operator.shape) > limits.SCHEME_UNKNOWNS
        if solved or too_large or _spare(operator, rank) < 0.1:
            break
        fitted = recovery.als(operator, data, rank)
        if _misfit(operator, fitted, rank) * WORTHWHILE < _misfit(operator, best, chosen):
            best, chosen = fitted, rank
    return best, chosen


def _robust(
    operator: Operator, data: Vector, options: LowRank, rank: int | None
) -> tuple[Recovery, int]:
    if isinstance(operator, recovery.EntryOperator) and (options.solver == "rpca" or not rank):
        start = recovery.rpca(operator, data)
        values = np.linalg.svd(start.matrix, compute_uv=False)
        floored = np.maximum(np.append(values, 0), LEAST_MISFIT * values[0] + 1e-300)
        rank = rank or int(np.argmax(floored[:-1] / floored[1:])) + 1
        if options.solver == "rpca":
            return start, rank
    rank = rank or _search_rank(operator, data)[1]
    return recovery.sparcs(operator, data, rank, int(OUTLIER_SHARE * operator.size)), rank
