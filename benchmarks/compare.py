"""ridgeprobe against its peers, at equal budgets, on one core."""

import time
from functools import cache, partial

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import gmean, qmc
from threadpoolctl import threadpool_limits

from benchmarks import held_out, peers, simulators, synthetic
from benchmarks.running import RESULTS, Ledger, learn, markdown, nrmse, seeded_parser
from ridgeprobe import Box

OURS, TEST_POINTS = "ridgeprobe", 500
# From so many runs a peer takes minutes, and its error varies little: it gets only one seed.
SLOW_RUNS = 900
BUDGETS = {
    simulators.wing: (50, 150),
    simulators.welch: (100, 300),
    simulators.airfoil: (100, 300),
    simulators.grid: (297, 990),
    simulators.darcy: (300, 1000),
    simulators.ignition: (975, 2000),
    synthetic.additive: (120, 400),
    synthetic.sparse: (100, 300),
    synthetic.power_law: (90, 300),
    synthetic.beam: (180, 400),
    synthetic.kinked: (150, 400),
    held_out.piston: (50, 150),
    held_out.robot_arm: (80, 240),
    held_out.voltage: (80, 240),
    held_out.reformer: (50, 150),
}
KINDS = {make.__name__: make.__module__.rpartition(".")[2] for make in BUDGETS}
KINDS |= dict.fromkeys(("wing", "welch"), "test functions")


def _finite(f, points):
    values = f(points)
    return points[np.isfinite(values)], values[np.isfinite(values)]


@cache
def setting(make):
    problem = make()
    shape = TEST_POINTS, len(problem.lower)
    points = np.random.default_rng(2024).uniform(problem.lower, problem.upper, shape)
    return problem.f, Box(problem.lower, problem.upper), *_finite(problem.f, points)


@cache
def design(make, runs, seed):
    f, box, _, _ = setting(make)
    return _finite(f, box.from_unit(2 * qmc.LatinHypercube(box.dim, rng=seed).random(runs) - 1))


def run_peer(peer, make, runs, seed):
    """Score a peer's best setting by test error, which flatters it."""
    (_, box, tests, true), (points, values) = setting(make), design(make, runs, seed)
    start = time.process_time()
    predictors = peers.fit(peer, box.to_unit(points), values)
    seconds = time.process_time() - start
    return {
        "error": min(nrmse(p(box.to_unit(tests)), true) for p in predictors),
        "seconds": seconds,
    }


def run_ours(make, runs, seed):
    f, box, tests, true = setting(make)
    start, simulating = time.process_time(), []

    def timed(points):
        simulating.append(-time.process_time())
        values = f(points)
        simulating.append(time.process_time())
        return values

    model = learn(timed, box, runs, seed=seed)[0].model
    seconds, misses = time.process_time() - start - sum(simulating), model.predict(tests) - true
    return {
        "error": nrmse(true + misses, true),
        "claimed": model.error.nrmse,
        "seconds": seconds,
    }


def _means(rows, problem, runs):
    """Return each method's geometric mean error over the seeds."""
    here = [row for row in rows if (row["problem"], row["runs"]) == (problem, runs)]
    methods = dict.fromkeys(row["method"] for row in here)
    return {m: gmean([row["error"] for row in here if row["method"] == m]) for m in methods}


def table(rows):
    lines, ratios = [], {}
    for problem, runs in dict.fromkeys((r["problem"], r["runs"]) for r in rows if "claimed" in r):
        means = _means(rows, problem, runs)
        ours = [r for r in rows if (r["problem"], r["runs"], r["method"]) == (problem, runs, OURS)]
        ratio = means[OURS] / min(means.get(peer, np.inf) for peer in peers.PEERS)
        ratios.setdefault(KINDS[problem], []).append(ratio)
        claims = [row["claimed"] / row["error"] for row in ours]
        lines.append(
            [f"{problem} ({ours[0]['inputs']})", runs]
            + [f"{means[m]:.2g}" if m in means else "–" for m in (*peers.PEERS, OURS)]
            + [f"{ratio:.2g}", f"{min(claims):.1f}–{max(claims):.1f}"]
        )
    header = ["problem (inputs)", "runs", *peers.PEERS, OURS, "÷ best peer", "claim ÷ true"]
    means = ", ".join(f"{kind} {gmean(some):.2f}" for kind, some in ratios.items())
    return f"{markdown(header, lines)}\n\nGeometric means of the ratios: {means}"


def plot(rows):
    problems = list(dict.fromkeys(row["problem"] for row in rows))
    figure = Figure((12, 2.7 * -(-len(problems) // 4)), layout="constrained")
    colours = dict(zip((OURS, *peers.PEERS), ("black", "C0", "C1", "C2", "C3", "C4"), strict=True))
    handles = {}
    for place, problem in enumerate(problems, 1):
        axes = figure.add_subplot(-(-len(problems) // 4), 4, place, title=problem, xlabel="runs")
        budgets = sorted({row["runs"] for row in rows if row["problem"] == problem})
        for method, colour in colours.items():
            errors = [_means(rows, problem, runs).get(method, np.nan) for runs in budgets]
            (handles[method],) = axes.semilogy(budgets, errors, "o-", color=colour)
        axes.set_xticks(budgets)
    figure.supylabel("RMSE ÷ standard deviation")
    figure.legend(handles.values(), handles, loc="outside upper center", ncols=6, frameon=False)
    figure.savefig(RESULTS / "peers.png", dpi=90)


def main():
    parser = seeded_parser(__doc__, seeds=3)
    parser.add_argument("problems", nargs="*", help=", ".join(m.__name__ for m in BUDGETS))
    parser.add_argument("--methods", nargs="+", default=[*peers.PEERS, OURS])
    arguments = parser.parse_args()
    ledger = Ledger("compare", arguments.resume)
    chosen = [m for m in BUDGETS if m.__name__ in arguments.problems or not arguments.problems]
    cases = [(make, runs) for make in chosen for runs in BUDGETS[make]]
    for seed in range(arguments.seeds):
        for make, runs in cases:
            dim = setting(make)[1].dim
            key = {"problem": make.__name__, "inputs": dim, "runs": runs, "seed": seed}
            for method in arguments.methods:
                peer, largest = peers.PEERS.get(method, (None, np.inf))
                run = partial(run_peer, peer) if peer else run_ours
                if runs**2 * dim <= largest and not (peer and seed and runs >= SLOW_RUNS):
                    with threadpool_limits(1):
                        ledger.measure(key | {"method": method}, partial(run, make, runs, seed))
    if OURS in arguments.methods:
        print(table(ledger.rows))
        plot(ledger.rows)


if __name__ == "__main__":
    main()
