"""Accuracy on curves and fields, against peers on principal components; and what a base buys."""

from functools import partial

import numpy as np
from scipy import stats
from scipy.integrate import solve_ivp
from threadpoolctl import threadpool_limits

from benchmarks import peers, simulators
from benchmarks.running import Ledger, learn, markdown, nrmse, seeded_parser
from benchmarks.simulators import rowwise
from ridgeprobe import Curve, Input, Space

NORMAL = Input("normal", mean=0, std=1)
# BoTorch is too slow on a table of more numbers than this.
PEER_COMPONENTS, PEER_NUMBERS = 12, 10_000
# The error after 40 runs varies twofold between seeds, so each base serves several jobs.
JOBS_ON_A_BASE = 6


def darcy():
    return Space([NORMAL] * 100), simulators.darcy(field=True).f


def ignition():
    """Cantera's temperature of igniting hydrogen at 300 times, by 29 rates and its first value."""
    import cantera

    gas, times = cantera.Solution("h2o2.yaml", transport_model=None), np.linspace(1e-6, 3e-4, 300)

    def run(x):
        gas.TPX = x[-1], cantera.one_atm, "H2:2, O2:1, N2:3.76"
        for reaction, multiplier in enumerate(np.exp(x[:-1])):
            gas.set_multiplier(multiplier, reaction)
        network = cantera.ReactorNet(
            [reactor := cantera.IdealGasConstPressureReactor(gas, clone=False)]
        )
        return [(network.advance(time), reactor.T)[1] for time in times]

    return Space([Input("normal", mean=0, std=0.2)] * 29 + [(1060, 1160)]), rowwise(run)


def flows():
    """PYPOWER's flow on the 186 lines of the IEEE 118-bus case, by its 99 loads."""
    from pypower.api import case118, ppoption, runpf
    from pypower.idx_brch import PF
    from pypower.idx_bus import PD, QD

    loaded = np.flatnonzero(case118()["bus"][:, PD] > 0)

    def run(x):
        case = case118()
        case["bus"][np.ix_(loaded, [PD, QD])] *= x[:, None]
        return runpf(case, ppoption(VERBOSE=0, OUT_ALL=0))[0]["branch"][:, PF]

    return Space([Input("lognormal", mean=1, std=0.3)] * len(loaded)), rowwise(run)


def predators():
    """The prey of Lotka and Volterra's equations, over about two cycles. It was held out."""

    def run(x):
        def rates(_, y):
            return [y[0] * (x[0] - x[1] * y[1]), y[1] * (x[2] * y[0] - x[3])]

        return solve_ivp(rates, (0, 12), x[4:], t_eval=np.linspace(0, 12, 200), rtol=1e-8).y[0]

    return Space([(0.85 * x, 1.15 * x) for x in (1, 0.5, 0.4, 1.2, 5, 1.5)]), rowwise(run)


def wall():
    """The heat flux through 20 layers of uncertain conductivity, over time."""

    def run(x):
        links = np.repeat(x, 2) * 1600
        sums, times = links[:-1] + links[1:], np.geomspace(0.01, 1, 100)
        rates, shapes = np.linalg.eigh(np.diag(sums) - np.diag(links[1:-1], 1), "U")
        return (
            -np.expm1(-np.outer(times, rates))
            @ (shapes[0] * shapes[-1] / rates)
            * links[0]
            * links[-1]
            / 40
        )

    return Space([Input("lognormal", mean=1, std=0.5)] * 20), rowwise(run)


BUDGETS = {ignition: 150, flows: 200, darcy: 300, predators: 80, wall: 80}


def sample(space, seed, count):
    return space.from_unit(space.draw(np.random.default_rng(seed), count))


def measure(make, seed):
    (space, f), runs = make(), BUDGETS[make]
    true, values = f(tests := sample(space, 99, 500)), f(points := sample(space, seed, runs))
    model = learn(f, space, runs, outputs=[Curve(name="y", size=true.shape[1])], seed=seed)[0].model
    unit, mean = (
        space.to_unit(np.vstack([points, tests])) / np.abs(space.spans).max(0),
        values.mean(0),
    )
    modes = np.linalg.svd(values - mean, full_matrices=False)[2][:PEER_COMPONENTS]
    scores = [
        peers.fit(peers.botorch_gp, unit[:runs], z)[0](unit[runs:])
        for z in modes @ (values - mean).T
        if runs * space.dim <= PEER_NUMBERS
    ]
    design = np.column_stack([unit, np.ones(len(unit))])
    return {
        "error": (error := nrmse(predicted := model.predict(tests), true)),
        "botorch_gp": nrmse(mean + np.transpose(scores) @ modes, true) if scores else np.inf,
        "linear": nrmse(design[runs:] @ np.linalg.lstsq(design[:runs], values)[0], true),
        "claim": model.error.nrmse / error,
        "covered": np.mean(np.abs(predicted - true) <= 1.96 * model.std(tests) + 1e-9),
    }


def with_bases(seed):
    """Learn Darcy's mean edge pressure from 40 runs: alone, and on models of 400 cheaper ones."""
    space, fine = Space([NORMAL] * 100), simulators.darcy().f
    true, errors = fine(tests := sample(space, 99, 500)), {}
    cheap = {f"{n} cells": simulators.darcy(cells=n).f for n in (6, 16)}
    cheap["useless"] = lambda x: np.tanh(x[:, 70:80].sum(1))
    for name, f in {"none": None, **cheap}.items():
        base = f and learn(f, space, 400, seed=seed)[0].model
        seeds = range(seed * JOBS_ON_A_BASE, (seed + 1) * JOBS_ON_A_BASE)
        models = (learn(fine, space, 40, seed=each, base=base)[0].model for each in seeds)
        errors[name] = [nrmse(model.predict(tests), true) for model in models]
    return {"errors": errors}


def tables(rows):
    lines = []
    for make, runs in BUDGETS.items():
        here = [row for row in rows if row["problem"] == make.__name__]
        *theirs, ours = (
            stats.gmean([row[n] for row in here]) for n in ("botorch_gp", "linear", "error")
        )
        claims, covered = [row["claim"] for row in here], min(row["covered"] for row in here)
        figures = [f"{x:.2g}".replace("inf", "–") for x in (*theirs, ours, ours / min(theirs))]
        lines.append(
            [
                make.__name__,
                runs,
                *figures,
                f"{min(claims):.1f}–{max(claims):.1f}",
                f"{covered:.0%}",
            ]
        )
    header = [
        "problem",
        "runs",
        "botorch_gp",
        "linear",
        "ridgeprobe",
        "ratio",
        "claim ÷ true",
        "band",
    ]
    bases = [row["errors"] for row in rows if row["problem"] == "base"]
    pooled = [np.ravel([errors[name] for errors in bases]) for name in bases[0]]
    means = [f"{stats.gmean(each):.2g} ({each.min():.2g}–{each.max():.2g})" for each in pooled]
    return markdown(header, lines) + "\n\n" + markdown(["base", *bases[0]], [["error", *means]])


def main():
    arguments = seeded_parser(__doc__, seeds=3).parse_args()
    ledger = Ledger("curves", arguments.resume)
    threadpool_limits(1)
    for seed in range(arguments.seeds):
        for make in BUDGETS:
            ledger.measure({"problem": make.__name__, "seed": seed}, partial(measure, make, seed))
        ledger.measure({"problem": "base", "seed": seed}, partial(with_bases, seed))
    print(tables(ledger.rows))


if __name__ == "__main__":
    main()
