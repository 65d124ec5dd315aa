"""Switch each ingredient of the fits and the goals off in turn, and see what it bought.

An entry is a measure without the ingredient over that with it, as a geometric mean over the seeds:
above 1, the ingredient helps. Every part measures an error, and a goal that can settle its runs
too.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from unittest.mock import patch

import numpy as np
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

from benchmarks import (
    curves,
    held_out,
    optima,
    posterior_problems,
    posteriors,
    questions,
    rates,
    simulators,
    synthetic,
    trials,
)
from benchmarks.compare import design, setting
from benchmarks.running import Ledger, markdown, nrmse, seeded_parser, timed_answer
from ridgeprobe import Learner, Space
from ridgeprobe.acquisition.trust_region import TrustRegionConfig
from ridgeprobe.fitting.config import FULL
from ridgeprobe.fitting.fitters import roster
from ridgeprobe.fitting.fitters.gp.single import fit_gp
from ridgeprobe.fitting.fitters.networks.density import cross_fit_networks
from ridgeprobe.fitting.fitters.ridge import REFINED
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.goals.calibration import CalibrationConfig
from ridgeprobe.goals.local_contest import ContestConfig
from ridgeprobe.goals.optimum import OptimumConfig
from ridgeprobe.goals.probability import ProbabilityConfig

RUNS = {
    simulators.wing: 50,
    simulators.welch: 100,
    simulators.airfoil: 100,
    simulators.darcy: 200,
    synthetic.additive: 160,
    synthetic.sparse: 100,
    synthetic.power_law: 90,
    synthetic.kinked: 150,
    synthetic.waves: 200,
}
SELECTED = {
    simulators.airfoil: 60,
    simulators.grid: 200,
    simulators.darcy: 200,
    held_out.piston: 50,
    held_out.robot_arm: 80,
    held_out.voltage: 80,
    synthetic.power_law: 90,
    synthetic.skewed: 50,
}
EXACT = {synthetic.exact_ridge: 150}
# A probability is not claimed to better than a few per cent, so smaller errors count as this.
LEAST_LOG_ERROR = 0.01


def fit_networks(runs, rng, config):
    return cross_fit_networks(runs, [np.empty(0, int)] * 4, rng, config, None).finish()


def one_fitter(fit, make, seed):
    (_, box, tests, true), (points, values) = setting(make), design(make, RUNS[make], seed)
    runs, transform = Observations.of(box.to_unit(points), values).standardised()
    fitted = fit(runs, np.random.default_rng(seed), Learner._config)
    return {"error": nrmse(transform.inverse(fitted.values(box.to_unit(tests))), true)}


def table_model(domain, points, values, seed, base=None):
    runs = {"points": points, "values": values}
    return Learner(domain, 0, observations=runs, seed=seed, base=base).model


def whole_selection(runs, make, seed):
    _, box, tests, true = setting(make)
    model = table_model(box, *design(make, runs[make], seed), seed)
    return {"error": nrmse(model.predict(tests), true)}


@cache
def darcy_on(cells):
    """Return the space, test points with their values, and a model of a mesh of so many cells."""
    space = Space([curves.NORMAL] * 100)
    points, tests = curves.sample(space, 98, 300), curves.sample(space, 99, 300)
    with patch.object(Learner, "_config", FULL):
        base = table_model(space, points, simulators.darcy(cells=cells).f(points), 0)
    return space, tests, simulators.darcy().f(tests), base


def coarse_mesh():
    return darcy_on(6)


def on_base(make, seed):
    space, tests, true, base = make()
    points = curves.sample(space, seed, 40)
    model = table_model(space, points, simulators.darcy().f(points), seed, base)
    return {"error": nrmse(model.predict(tests), true)}


def optimum(name, seed):
    """The error is the gap of ``optima.py``, as a geometric mean over its two budgets."""
    row = optima.played(name, optima.OURS, seed) | {"problem": name, "method": optima.OURS}
    gaps = optima.gaps_of([row])[name][optima.OURS]
    return {"error": gmean(gaps[np.subtract(optima.RUNS_PER_INPUT, 1)])}


def probability(make, seed):
    answer, _ = timed_answer(case := make(), seed, goal={"kind": "probability", "below": 0})
    error = abs(np.log(max(answer.probability, 1e-30) / case.truth))
    return {"error": max(error, LEAST_LOG_ERROR), "runs": answer.runs}


def width(make, seed):
    """The error is that which the answer claims: the logarithm of its interval's ratio."""
    found = rates.play(make.__name__, seed, Learner._config)
    _, lower, upper, _ = found["figures"][0]
    return {"error": np.log(upper / max(lower, 1e-30)), "runs": found["runs"]}


def interim(make, seed):
    """The error is the share of a job's interim intervals that miss, by Laplace's rule."""
    found = rates.play(make.__name__, seed, Learner._config)
    held = found["interim"]
    return {"error": (len(held) - sum(held) + 1) / (len(held) + 2), "runs": found["runs"]}


def calibration(make, seed):
    found = posteriors.against_exact(make, seed)
    widths = max(found["widest"], 1 / found["narrowest"]) - 1
    return {"error": max(found["shift"], widths), "runs": found["runs"]}


def within(part, **changes):
    return replace(FULL, **{part: replace(getattr(FULL, part), **changes)})


def of_goal(kind, **changes):
    return replace(FULL, goals=(kind(**changes),))


@dataclass(frozen=True)
class Part:
    """``measure(case, seed)`` is taken on the ``cases``, and ``without`` each ingredient."""

    measure: Callable
    cases: list
    without: dict


PARTS = {
    "gp": Part(
        partial(one_fitter, fit_gp),
        list(RUNS),
        {
            "input warps": within("gp", input_warp_spread=0),
            "output warp": within("gp", output_warp_spread=0),
            "polynomials": within("gp", degrees=0),
            "their own sizes": within("gp", additive_spread=0),
            "degrees above 3": within("gp", degrees=3),
            "pruning": within("gp", pruned_share=0),
            "pruning when scarce": within("gp", scarce=0),
            "second start": within("gp", wavy_inputs=0),
            "longer searches": within("gp", small_fit_factor=1),
        },
    ),
    "bnn": Part(
        partial(one_fitter, fit_networks),
        list(RUNS),
        {
            "relevances": within("bnn", relevance_spread=0),
            "squares": within("bnn", squares=0),
            "output warp": within("bnn", output_warp_spread=0),
        },
    ),
    "selection": Part(
        partial(whole_selection, SELECTED),
        list(SELECTED),
        {
            "Matérn fit": replace(FULL, without=frozenset({roster.MATERN})),
            "its metric": replace(FULL, metric=None),
            "blend": within("selection", blend=False),
        },
    ),
    "ridge": Part(
        partial(whole_selection, EXACT),
        list(EXACT),
        {"refinement": replace(FULL, without=frozenset({REFINED}))},
    ),
    "base": Part(
        on_base,
        [coarse_mesh],
        {
            "gains": within("multifidelity", gain_steps=0),
            "minor inputs' common gain": within("multifidelity", minor_share=1e-9),
        },
    ),
    "optimum": Part(
        optimum,
        ["BDQRTIC", "DIXMAANG", "GENROSE", "HS113", "HS117", "bbob2_10", "bbob15_10", "airfoil"],
        {
            "local polynomials": of_goal(OptimumConfig, contest=ContestConfig(inputs=(1, 0))),
            "several radii": of_goal(OptimumConfig, region=TrustRegionConfig(multiples=(1.0,) * 4)),
            "doubled band": of_goal(OptimumConfig, least_gain=0.25),
            "rough kernel": of_goal(OptimumConfig, kernels=("smooth",)),
        },
    ),
    "probability": Part(
        probability,
        [questions.four_branches, questions.exponential_sum, questions.lognormal_product],
        {
            "rough kernel": of_goal(ProbabilityConfig, kernels=("smooth", "plain")),
            "plain kernel": of_goal(ProbabilityConfig, kernels=("smooth", "rough")),
            "second parameterisation": of_goal(ProbabilityConfig, reparameterise=False),
            "runs in the tails": of_goal(
                ProbabilityConfig,
                initial=replace(ProbabilityConfig.initial, sampled_share=1, least_placed=0),
            ),
        },
    ),
    "kinks": Part(
        width,
        [trials.stripes, trials.switch],
        {
            "turned axes": within("online", turned_inputs=0),
            "regimes": within("online", regime_inputs=0),
        },
    ),
    "interim": Part(
        interim, [trials.switch], {"last move": of_goal(ProbabilityConfig, move_share=0)}
    ),
    "calibration": Part(
        calibration,
        [posterior_problems.spill, posterior_problems.twins],
        {
            "local fit": of_goal(CalibrationConfig, local_range=0),
            "powers of the inputs": within("online", powers=()),
            "wider runs": of_goal(CalibrationConfig, run_precision=1),
        },
    ),
}


def name_of(case):
    return getattr(case, "__name__", case)


def table(name, rows):
    cases, lines = list(map(name_of, PARTS[name].cases)), []
    found = {(r["without"], r["problem"], r["seed"]): r for r in rows if r["part"] == name}

    def ratio(without, case, measure):
        keys = [key for key in found if key[:2] == (without, case)]
        return gmean([found[key][measure] / found[("", *key[1:])][measure] for key in keys])

    for without in PARTS[name].without:
        for measure in (each for each in ("error", "runs") if each in found[("", cases[0], 0)]):
            ratios = [ratio(without, case, measure) for case in cases]
            lines.append([without, measure, *(f"{r:.2f}" for r in (*ratios, gmean(ratios)))])
    return markdown([f"{name} without", "measure", *cases, "all"], lines)


def main():
    parser = seeded_parser(__doc__, seeds=3)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    arguments = parser.parse_args()
    ledger = Ledger("ablation", arguments.resume)
    threadpool_limits(1)
    for seed in range(arguments.seeds):
        for name in arguments.parts:
            for without, config in {"": FULL, **PARTS[name].without}.items():
                for make in PARTS[name].cases:
                    key = {"part": name, "without": without, "problem": name_of(make), "seed": seed}
                    with patch.object(Learner, "_config", config):
                        ledger.measure(key, partial(PARTS[name].measure, make, seed))
    print("\n\n".join(table(name, ledger.rows) for name in arguments.parts))


if __name__ == "__main__":
    main()
