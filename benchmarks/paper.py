"""Redraw the four figures of Tyagi and Cevher (2014): measurements needed, by solver.

The points come from the `low_rank` strategy itself. Only the link is left out, as in the paper.
"""

import argparse
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from benchmarks import ridges
from benchmarks.running import RESULTS, Ledger, learn, markdown
from benchmarks.subspaces import subspace_found
from ridgeprobe import InvalidInput

# The search for the fewest measurements climbs by this factor.
LADDER = 1.12


@dataclass(frozen=True)
class Experiment:
    """``solvers`` maps each to the largest size that it is run at, and the ladder's first rung,
    in measurements for each degree of freedom."""

    title: str
    axis: str
    sizes: tuple[int, ...]
    make: Callable
    alignment: float
    options: dict
    solvers: dict[str, tuple[int, float]]
    noise: Callable = lambda rng, count, dim: 0
    paper: Callable | None = None


EXPERIMENTS = {
    "logistic": Experiment(
        "Logistic, k = 1",
        "d",
        (200, 500, 1000, 2000, 3000),
        ridges.logistic,
        0.99**2,
        {"centres": 20, "step": 1e-3},
        {"als": (3000, 1.2), "dantzig": (500, 1.5), "svt": (500, 1.5), "admira": (500, 1.9)},
        paper=lambda dim: 1.45 * dim,
    ),
    "gaussians": Experiment(
        "Sum of Gaussians, d = 100",
        "k",
        (2, 4, 8, 16, 24, 32),
        lambda rng, rank: ridges.gaussians(rng, 100, rank),
        0.99,
        {"centres": 100, "step": 1e-3},
        {"als": (16, 1.12), "dantzig": (8, 1.7)},
    ),
    "noise": Experiment(
        "Gaussian noise, k = 5",
        "d",
        (30, 60, 90, 120),
        ridges.quadratic,
        0.99,
        {"centres": 30, "step": 0.1},
        {"als": (120, 1.0), "dantzig": (120, 1.5), "nuclear": (120, 1.5)},
        noise=lambda rng, count, dim: 0.01 / dim**1.5 * rng.standard_normal(count),
    ),
    "outliers": Experiment(
        "Sparse noise, k = 5",
        "d",
        (30, 60, 90, 120),
        ridges.quadratic,
        0.95,
        {"centres": 30, "step": 0.1, "sampling": "completion"},
        {"sparcs": (120, 1.5), "rpca": (120, 1.9)},
        noise=lambda rng, n, dim: 0.01 * rng.standard_normal(n) * (rng.random(n) < 0.01),
        paper=lambda dim: 0.9 * 30 * dim,
    ),
}


def _problem(experiment, size, trial):
    rng = np.random.default_rng([size, trial])
    ridge = experiment.make(rng, size)
    return ridge, lambda x: ridge.f(x) + experiment.noise(rng, len(x), ridge.domain.dim)


def _holds(experiment, size, trials, **options):
    """Whether the mean alignment over the trials reaches the paper's bar."""
    lost = 0.0
    for trial in range(trials):
        ridge, f = _problem(experiment, size, trial)
        strategy = {"kind": "low_rank", **experiment.options, **options}
        lost += 1 - ridge.alignment(
            subspace_found(f, ridge.domain, len(ridge.basis), strategy, trial)
        )
        if lost > trials * (1 - experiment.alignment):
            return False
    return True


def fewest_measurements(experiment, solver, size, trials):
    ridge, centres = _problem(experiment, size, 0)[0], experiment.options["centres"]
    rank, dim = ridge.basis.shape
    count = experiment.solvers[solver][1] * rank * (dim + centres - rank)
    while True:
        measurements = min(math.ceil(count), dim * centres)
        try:
            if _holds(experiment, size, trials, solver=solver, measurements=measurements):
                each = 1 if "sampling" in experiment.options else centres
                return {"measurements": measurements, "runs": centres + each * measurements}
        except InvalidInput:
            break
        if measurements == dim * centres:
            break
        count *= LADDER
    return {"measurements": None, "runs": None}


def anchor_runs(experiment, size, trials):
    """Return the least budget on the ladder at which `anchor` finds rank and subspace by itself."""
    rank, dim = _problem(experiment, size, 0)[0].basis.shape
    budget, order = rank * dim + 40, list(range(trials))
    while budget < 12 * rank * dim:
        alignments, spent = [], []
        try:
            for trial in order:
                ridge, f = _problem(experiment, size, trial)
                learner, runs = learn(
                    f, ridge.domain, budget, strategy={"kind": "anchor"}, seed=trial
                )
                alignments.append(ridge.alignment(learner.model.directions))
                spent.append(runs)
                if sum(1 - a for a in alignments) > trials * (1 - experiment.alignment):
                    # The worst trial is likeliest to fail at the next budget, so it goes first.
                    order.insert(0, order.pop(np.argmin(alignments)))
                    break
            else:
                return {"measurements": None, "runs": max(spent)}
        except InvalidInput:
            pass
        budget = math.ceil(budget * LADDER)
    return {"measurements": None, "runs": None}


def _series(rows, name, method, column):
    here = [r for r in rows if (r["figure"], r["method"]) == (name, method) and r[column]]
    return [row["size"] for row in here], [row[column] for row in here]


def plot(rows):
    figure = Figure((13, 6.4), layout="constrained")
    for (name, experiment), (top, bottom) in zip(
        EXPERIMENTS.items(), figure.subplots(2, 4).T, strict=True
    ):
        if experiment.paper:
            top.plot(
                experiment.sizes, [*map(experiment.paper, experiment.sizes)], "k--", label="paper"
            )
        for solver in experiment.solvers:
            top.plot(*_series(rows, name, solver, "measurements"), "o-", label=solver)
            bottom.semilogy(*_series(rows, name, solver, "runs"), "o-", label=solver)
        bottom.semilogy(*_series(rows, name, "anchor", "runs"), "ks-", label="anchor")
        top.set(title=experiment.title, ylabel="measurements $m_\\Phi$", ylim=(0, None))
        bottom.set(xlabel=experiment.axis, ylabel="simulator runs")
        top.legend(frameon=False), bottom.legend(frameon=False, fontsize="small", ncols=2)
    figure.savefig(RESULTS / "paper.png", dpi=90)


def table(rows, name):
    experiment = EXPERIMENTS[name]
    found = {(row["method"], row["size"]): row for row in rows if row["figure"] == name}
    sizes = sorted({size for _, size in found})
    lines = [["paper", *(round(experiment.paper(s)) for s in sizes)]] if experiment.paper else []
    for method in (*experiment.solvers, "anchor"):
        column = "runs" if method == "anchor" else "measurements"
        cells = [
            (found[method, s][column] or "fails") if (method, s) in found else "–" for s in sizes
        ]
        lines.append([f"`{method}`" + ", total runs" * (method == "anchor"), *cells])
    return markdown([experiment.axis, *sizes], lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "figures", nargs="*", default=list(EXPERIMENTS), help=", ".join(EXPERIMENTS)
    )
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--quick", action="store_true", help="one trial at the smallest size")
    parser.add_argument("--resume", action="store_true", help="keep what was measured before")
    arguments = parser.parse_args()
    ledger, trials = Ledger("paper", arguments.resume), 1 if arguments.quick else arguments.trials
    for name in arguments.figures:
        experiment = EXPERIMENTS[name]
        for size in experiment.sizes[: 1 if arguments.quick else None]:
            searches = {
                solver: partial(fewest_measurements, experiment, solver, size, trials)
                for solver, (largest, _) in experiment.solvers.items()
                if size <= largest
            } | {"anchor": partial(anchor_runs, experiment, size, trials)}
            for method, search in searches.items():
                with threadpool_limits(1):
                    ledger.measure({"figure": name, "size": size, "method": method}, search)
        print(table(ledger.rows, name))
    plot(ledger.rows)


if __name__ == "__main__":
    main()
