"""Size Tyagi and Cevher's sampling scheme: fill in what the user left out, or refuse."""

import math

import numpy as np

from ridgeprobe.base import limits
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem.domain import Convex
from ridgeprobe.problem.spec import ROBUST_SOLVERS, LowRank
from ridgeprobe.strategies.costs import link_runs

# Affine measurements for each degree of freedom k(d + m_X − k) at which a solver is dependable.
OVERSAMPLING = {"als": 1.3, "dantzig": 3, "nuclear": 3, "svt": 3.2, "admira": 6, "sparcs": 7}
# In a small scheme, that factor alone leaves too few measurements to rule out a false minimum.
LEAST_SPARE = 25
# Single entries say less than sums do; solvers that expect outliers want most of the matrix.
COMPLETION_FACTOR, ROBUST_SHARE = 2.5, 0.9
PAPER_CENTRES = 20
CLEAN_STEP, NOISY_STEP = 1e-3, 0.1
# The scheme leaves this share of the budget for ĝ where it can.
LINK_SHARE = 0.15


def scheme_runs(options: LowRank) -> int:
    centres, measurements = options.centres or 0, options.measurements or 0
    if options.sampling == "affine":
        return centres * (measurements + 1)
    return centres * (3 if options.solver in ROBUST_SOLVERS else 1) + measurements


def margin(options: LowRank, domain: Convex) -> float:
    """How far a step reaches, as a share of the way from the domain's middle to its boundary."""
    step = options.step or 0
    if options.sampling == "completion":
        return step
    signs = float(domain.norm(np.ones((1, len(domain.free))))[0])
    return step * signs / math.sqrt(options.measurements or 1)


def sized(options: LowRank, dim: int, rank: int, centres: int) -> LowRank:
    freedom = rank * (dim + centres - rank)
    if options.sampling == "affine":
        wanted = max(OVERSAMPLING[options.solver] * freedom, freedom + LEAST_SPARE)
    elif options.solver in ROBUST_SOLVERS:
        wanted = ROBUST_SHARE * dim * centres
    else:
        wanted = min(COMPLETION_FACTOR * OVERSAMPLING[options.solver] * freedom, dim * centres)
    measurements = options.measurements or math.ceil(wanted)
    return options.model_copy(update={"centres": centres, "measurements": measurements})


def complete(
    options: LowRank, domain: Convex, rank: int | None, budget: int, noisy: bool
) -> LowRank:
    """Return ``options`` with the centres, measurements and step chosen to fit ``budget``."""
    dim = len(domain.free)
    if options.solver == "rpca" and options.sampling == "affine":
        raise InvalidInput(
            'strategy.solver: `rpca` needs single entries: set "sampling": "completion", '
            "or use `sparcs`"
        )
    options = options.model_copy(
        update={"step": options.step or (NOISY_STEP if noisy else CLEAN_STEP)}
    )
    # Without a rank, prepare for the largest one up to 3 that the budget can pay for.
    schemes = [
        sized(options, dim, k, centres)
        for k in ([rank] if rank else range(min(3, dim), 0, -1))
        for centres in _centre_counts(options, k)
    ]
    reserve = link_runs(rank or 1)
    roomy = budget - max(reserve, LINK_SHARE * budget)
    chosen = next(
        (s for s in schemes if scheme_runs(s) <= roomy and _fits_memory(s, dim)), schemes[-1]
    )
    _check(chosen, domain, rank or 1)
    if (needed := scheme_runs(chosen) + reserve) > budget:
        raise InvalidInput(
            f"budget: `low_rank` needs {needed} runs for {chosen.centres} centres and "
            f"{chosen.measurements} measurements, not {budget}: raise it, or use `auto`"
        )
    return chosen


def _centre_counts(options: LowRank, rank: int) -> range:
    if options.centres:
        return range(options.centres, options.centres + 1)
    fewest = rank + 2 if options.sampling == "affine" else 6 * rank
    return range(max(PAPER_CENTRES, 3 * rank, fewest), fewest - 1, -1)


def _fits_memory(options: LowRank, dim: int) -> bool:
    entries = dim * (options.centres or 0)
    signs = entries * (options.measurements or 0) if options.sampling == "affine" else 0
    return signs <= limits.SCHEME_SIGNS and entries <= limits.BATCH_NUMBERS


def _check(options: LowRank, domain: Convex, rank: int) -> None:
    dim = len(domain.free)
    centres = options.centres or 0
    measurements = options.measurements or 0
    freedom = rank * (dim + centres - rank)
    if centres < rank:
        raise InvalidInput(f"strategy.centres: rank {rank} needs at least {rank}, not {centres}")
    if measurements < freedom:
        raise InvalidInput(
            f"strategy.measurements: a {dim} × {centres} matrix of rank {rank} has {freedom} "
            f"degrees of freedom: take at least that many, not {measurements}"
        )
    if options.sampling == "completion" and measurements > dim * centres:
        raise InvalidInput(
            f"strategy.measurements: the matrix has {dim * centres} entries: take at most that many"
        )
    if not _fits_memory(options, dim):
        most = min(limits.SCHEME_SIGNS // (dim * measurements), limits.BATCH_NUMBERS // dim)
        raise InvalidInput(
            f"strategy: this scheme is past the memory limit of {limits.SCHEME_SIGNS} signs: with "
            f"{measurements} measurements take at most {most} centres, or use `anchor`"
        )
    unknowns = rank * max(dim, centres)
    if options.sampling == "affine" and (
        unknowns > limits.SCHEME_UNKNOWNS or unknowns * measurements > 2 * limits.DENSE_NUMBERS
    ):
        raise InvalidInput(
            f"strategy: {unknowns} unknowns and {measurements} measurements are past the memory "
            f"limit of {limits.SCHEME_UNKNOWNS} unknowns and {2 * limits.DENSE_NUMBERS} for their "
            "product: use `completion` sampling, or `anchor`"
        )
    if (reach := margin(options, domain)) > 0.9:
        longest = 0.9 * (options.step or 0) / reach
        raise InvalidInput(f"strategy.step: that would leave the domain: use at most {longest:.3g}")
