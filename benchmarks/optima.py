"""Optimisers on the problems of ``optimum_problems.py``, with every peer run live.

Each method has one job of 10 runs an input, which is also read after 5. A *gap* is how far its best
feasible run is from the least value known, over how far the middle of the box is.
"""

import time
from dataclasses import replace
from functools import cache, partial
from importlib.util import find_spec

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

from benchmarks import optimisers, peers
from benchmarks.optimum_problems import HELD_OUT, PROBLEMS
from benchmarks.running import RESULTS, Ledger, markdown, seeded_parser

OURS, RUNS_PER_INPUT = "ridgeprobe", (5, 10)
# Smaller gaps are all alike. A method with no feasible run has the greatest.
LEAST_GAP, GREATEST_GAP = 1e-5, 10
# SciPy's methods reach a limit from beyond it, so a peer may break one by this share of its size.
SLACK = 1e-6
# The data profiles count a problem as solved within these gaps (Moré and Wild, 2009).
TOLERANCES = (1e-1, 1e-2, 1e-3)


def cma_es(case, seed):
    """Runs are ranked by how far they break the limits, and then by their objective."""
    import cma

    options = {"bounds": [-1, 1], "seed": seed + 1, "verbose": -9}
    search = cma.CMAEvolutionStrategy(np.zeros(case.domain.dim), 0.4, options)
    while search.countevals < case.budget:
        values = case.f(case.domain.from_unit(np.array(unit := search.ask())))
        breaches = ((case.limits - values[:, 1:]).clip(0) / np.ptp(values[:, 1:], axis=0)).sum(1)
        search.tell(unit, np.lexsort([values[:, 0], breaches]).argsort().tolist())


def by_scipy(method, case, _):
    optimisers.scipy_optimum(case, method)


# Each method, and the most inputs at which it is run.
METHODS = {
    OURS: (optimisers.our_optimum, np.inf),
    "COBYQA": (partial(by_scipy, "cobyqa"), 100),
    "COBYLA": (partial(by_scipy, "cobyla"), 100),
    "SLSQP": (partial(by_scipy, "slsqp"), np.inf),
    "CMA-ES": (cma_es, np.inf),
    "BoTorch": (partial(peers.fit, optimisers.botorch_optimum), 20 if find_spec("botorch") else 0),
}


@cache
def problem(name):
    case = PROBLEMS[name]()
    return replace(case, budget=max(RUNS_PER_INPUT) * case.domain.dim)


def played(name, method, seed):
    """Return the best feasible value after each whole number of runs an input."""
    case, made, start = problem(name), [], time.process_time()

    def recorded(points):
        made.extend(values := case.f(points))
        return values

    METHODS[method][0](replace(case, f=recorded), seed)
    values, dim = np.array(made), case.domain.dim
    middle = case.f(case.domain.from_unit(np.zeros((1, dim))))[0]
    least = case.limits - (0 if method == OURS else SLACK) * np.maximum(np.abs(middle[1:]), 1)
    feasible = np.where((values[:, 1:] >= least).all(axis=1), values[:, 0], np.inf)
    return {
        "bests": [float(feasible[:runs].min()) for runs in range(dim, case.budget + 1, dim)],
        "middle": float(middle[0]),
        "truth": float(case.truth),
        "inputs": dim,
        "runs": len(made),
        "seconds": round(time.process_time() - start, 1),
    }


def gaps_of(rows):
    """Return each method's gaps by problem, as geometric means over the seeds."""
    found = {}
    for name in dict.fromkeys(row["problem"] for row in rows):
        own = [row for row in rows if row["problem"] == name]
        least = min(min(row["truth"], row["bests"][-1]) for row in own)
        found[name] = {}
        for method in dict.fromkeys(row["method"] for row in own):
            bests = np.array([row["bests"] for row in own if row["method"] == method])
            gaps = (bests - least) / abs(own[0]["middle"] - least)
            found[name][method] = gmean(gaps.clip(LEAST_GAP, GREATEST_GAP))
    return found


def ratios_of(gaps):
    """Return ours over the best peer's, at each of the budgets."""
    best = np.min([each for method, each in gaps.items() if method != OURS], axis=0)
    return (gaps[OURS] / best)[np.subtract(RUNS_PER_INPUT, 1)]


def tables(gaps):
    budgets = [f"÷ best peer at {runs}d" for runs in RUNS_PER_INPUT]
    lines = [
        [name, *(f"{own[m][-1]:.2g}" if m in own else "–" for m in METHODS)]
        + [f"{ratio:.2g}" for ratio in ratios_of(own)]
        for name, own in gaps.items()
    ]
    totals = []
    for title, held in (("developed on", False), ("held out", True)):
        if ratios := [ratios_of(own) for name, own in gaps.items() if (name in HELD_OUT) == held]:
            cells = (
                f"{gmean(r):.2f} ({np.sum(r < 1)} ahead, {np.sum(r > 2)} over twice)"
                for r in np.transpose(ratios)
            )
            totals.append([title, len(ratios), *cells])
    return markdown(["", *METHODS, *budgets], lines), markdown(["", "problems", *budgets], totals)


def plot(gaps):
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    for axes, tolerance in zip(figure.subplots(1, 3, sharey=True), TOLERANCES, strict=True):
        for method in METHODS:
            if solved := [own[method] <= tolerance for own in gaps.values() if method in own]:
                shares = np.sum(solved, axis=0) / len(gaps)
                axes.plot(
                    1 + np.arange(len(shares)), shares, lw=1 + 2 * (method == OURS), label=method
                )
        axes.set(title=f"within a gap of {tolerance:g}", xlabel="runs an input")
    figure.supylabel("share of problems solved")
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside upper center", ncols=6, frameon=False
    )
    figure.savefig(RESULTS / "optima.png", dpi=90)


def main():
    parser = seeded_parser(__doc__, seeds=1)
    parser.add_argument("problems", nargs="*", default=list(PROBLEMS))
    parser.add_argument("--methods", nargs="+", default=list(METHODS))
    arguments = parser.parse_args()
    ledger = Ledger("optima", arguments.resume)
    threadpool_limits(1)
    for seed in range(arguments.seeds):
        for name in arguments.problems:
            for method in arguments.methods:
                if problem(name).domain.dim <= METHODS[method][1]:
                    key = {"problem": name, "method": method, "seed": seed}
                    ledger.measure(key, partial(played, name, method, seed))
    print(*tables(gaps := gaps_of(ledger.rows)), sep="\n\n")
    plot(gaps)


if __name__ == "__main__":
    main()
