"""The mean and the 95th percentile of stochastic simulators, against hetGPy and BoTorch.

Each peer gets as many runs as ridgeprobe, and is scored on the better of two designs: a Latin
hypercube, and one of a quarter the size with every point run four times. That flatters it.
"""

from functools import cache, partial

import numpy as np
from scipy import special
from scipy.stats import gmean, qmc
from threadpoolctl import threadpool_limits

from benchmarks import peers
from benchmarks.running import Ledger, learn, markdown, nrmse, seeded_parser
from ridgeprobe import Box

LEVEL, TEST_POINTS, TRUE_RUNS = 0.95, 200, 2000
REPLICATES = (1, 4)


def queue(x, rng):
    """The mean wait of 200 customers at one server, by Lindley's recursion."""
    load, service, variation = (x * [0.6, 2, 1] + [0.3, 1, 0.3]).T
    wait, total = np.zeros((2, len(x)))
    for _ in range(200):
        work = rng.gamma(variation**-2, service * variation**2)
        wait = np.maximum(wait + work - rng.exponential(service / load), 0)
        total += wait
    return total / 200


def epidemic(x, rng):
    """The peak of the infected, in a chain-binomial SIR model of 2,000 people."""
    contact, recovery, first, immune = (x * [0.5, 0.2, 25, 0.4] + [0.3, 0.1, 5, 0]).T
    infected = first.astype(int)
    susceptible, peak = (2000 * (1 - immune)).astype(int) - infected, infected
    for _ in range(100):
        new = rng.binomial(susceptible, -np.expm1(-contact * infected / 2000))
        infected = infected + new - rng.binomial(infected, recovery)
        susceptible, peak = susceptible - new, np.maximum(peak, infected)
    return 1.0 * peak


def option(x, rng):
    """A Monte Carlo price of an Asian call, from 50 paths of 12 steps."""
    spot, strike, volatility, rate, years = (x * [40, 20, 0.4, 0.08, 1.5] + [85, 90, 0.1, 0, 0.5]).T
    shocks = rng.standard_normal((50, 12, len(x))) * volatility * np.sqrt(years / 12)
    prices = spot * np.exp(np.cumsum((rate - volatility**2 / 2) * years / 12 + shocks, axis=1))
    return np.exp(-rate * years) * np.maximum(prices.mean(axis=1) - strike, 0).mean(axis=0)


def friedman(x, rng):
    """Friedman's function of five inputs among eight, with noise that grows along a sixth."""
    mean = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + x[:, 3:5] @ [10, 5]
    return rng.normal(mean, 0.4 * 6 ** x[:, 5])


def inventory(x, rng):
    """The daily cost of an (s, S) stock policy over 100 days. No setting was chosen on it."""
    low, extra, demand, shortage = (x * [40, 60, 10, 8] + [10, 20, 10, 2]).T
    stock, cost = low + extra, np.zeros(len(x))
    for _ in range(100):
        stock = stock - rng.exponential(demand)
        cost += np.where(stock > 0, 0.5 * stock, -shortage * stock) + 30 * (stock < low)
        stock = np.where(stock < low, low + extra, stock)
    return cost / 100


# Each simulator's inputs, and its budget.
CASES = {
    queue: (3, 150),
    epidemic: (4, 160),
    option: (5, 200),
    friedman: (8, 240),
    inventory: (4, 160),
}


@cache
def truth(f):
    rng = np.random.default_rng(99)
    tests = rng.random((TEST_POINTS, CASES[f][0]))
    runs = np.array([f(np.tile(point, (TRUE_RUNS, 1)), rng) for point in tests])
    return tests, runs.mean(axis=1), np.quantile(runs, LEVEL, axis=1)


def errors(f, means, quantiles):
    _, true_means, true_quantiles = truth(f)
    return {"mean": nrmse(means, true_means), "percentile": nrmse(quantiles, true_quantiles)}


def ours(f, seed):
    (dim, budget), rng, tests = CASES[f], np.random.default_rng(seed), truth(f)[0]
    model = learn(lambda x: f(x, rng), Box([0] * dim, [1] * dim), budget, seed=seed)[0].model
    found = errors(f, model.predict(tests), model.quantiles(tests, [LEVEL])[:, 0])
    covered = np.abs(model.predict(tests) - truth(f)[1]) <= 1.96 * model.std(tests)
    return found | {"claim": model.error.of_mean / found["mean"], "covered": covered.mean()}


def hetgpy(points, values, tests):
    from hetgpy import hetGP

    model = hetGP()
    model.mleHetGP(X=points, Z=values, covtype="Matern5_2", settings={"trace": -1})
    found = model.predict(tests)
    return found["mean"], found["sd2"] + found["nugs"]


def botorch(points, values, tests):
    import torch
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.set_num_threads(1)
    model = SingleTaskGP(torch.tensor(points), torch.tensor(values[:, None]))
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    found = model.posterior(torch.tensor(tests), observation_noise=True)
    return found.mean.detach().numpy()[:, 0], found.variance.detach().numpy()[:, 0]


def theirs(peer, f, seed):
    (dim, budget), rng, found = CASES[f], np.random.default_rng(seed), []
    for count in REPLICATES:
        points = np.repeat(qmc.LatinHypercube(dim, rng=rng).random(budget // count), count, axis=0)
        means, variances = peers.fit(peer, points, f(points, rng), truth(f)[0])
        found.append(errors(f, means, means + special.ndtri(LEVEL) * np.sqrt(variances)))
    return {"designs": found}


METHODS = {
    "ridgeprobe": ours,
    "hetgpy": partial(theirs, hetgpy),
    "botorch": partial(theirs, botorch),
}


def table(rows):
    lines, ratios = [], []
    for name in (f.__name__ for f in CASES):
        own = {m: [r for r in rows if (r["problem"], r["method"]) == (name, m)] for m in METHODS}
        line = [name]
        for measure in ("mean", "percentile"):
            found = [gmean([row[measure] for row in own["ridgeprobe"]])]
            for peer in ("hetgpy", "botorch"):
                designs = [[each[measure] for each in row["designs"]] for row in own[peer]]
                found.append(gmean(designs, axis=0).min())
            ratios.append(found[0] / min(found[1:]))
            line += [*(f"{error:.3f}" for error in found), f"{ratios[-1]:.2f}"]
        claims, covered = np.transpose([(r["claim"], r["covered"]) for r in own["ridgeprobe"]])
        lines.append([*line, f"{claims.min():.1f}–{claims.max():.1f}", f"{covered.mean():.0%}"])
    header = ["problem", "mean: ours", "hetGPy", "BoTorch", "ratio"]
    header += ["95th percentile: ours", "hetGPy", "BoTorch", "ratio", "claim ÷ true", "band"]
    overall = gmean(np.reshape(ratios, (-1, 2)))
    return f"{markdown(header, lines)}\n\nmean {overall[0]:.2f}, percentile {overall[1]:.2f}"


def main():
    parser = seeded_parser(__doc__, seeds=5)
    parser.add_argument("methods", nargs="*", default=list(METHODS))
    arguments = parser.parse_args()
    ledger = Ledger("noise", arguments.resume)
    threadpool_limits(1)
    for seed in range(arguments.seeds):
        for f in CASES:
            for name in arguments.methods:
                key = {"problem": f.__name__, "method": name, "seed": seed}
                ledger.measure(key, partial(METHODS[name], f, seed))
    if {row["method"] for row in ledger.rows} == set(METHODS):
        print(table(ledger.rows))


if __name__ == "__main__":
    main()
