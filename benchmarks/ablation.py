"""Switch each ingredient of the fits off in turn, and see what it bought.

Each fitter is tried alone, on fixed designs. An entry is the error without the ingredient over the
error with it, as a geometric mean over the seeds: above 1, the ingredient helps.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

from benchmarks import simulators, synthetic
from benchmarks.compare import design, setting
from benchmarks.running import Ledger, markdown, nrmse, seeded_parser
from ridgeprobe.fitting.config import FULL
from ridgeprobe.fitting.fitters.gp.single import fit_gp
from ridgeprobe.fitting.fitters.networks.density import cross_fit_networks
from ridgeprobe.fitting.observations import Observations

CASES = {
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
INGREDIENTS = {
    "gp": {
        "input warps": {"input_warp_spread": 0},
        "output warp": {"output_warp_spread": 0},
        "polynomials": {"degrees": 0},
        "their own sizes": {"additive_spread": 0},
        "degrees above 3": {"degrees": 3},
        "pruning": {"pruned_share": 0},
        "pruning when scarce": {"scarce": 0},
        "second start": {"wavy_inputs": 0},
        "longer searches": {"small_fit_factor": 1},
    },
    "bnn": {
        "relevances": {"relevance_spread": 0},
        "squares": {"squares": 0},
        "output warp": {"output_warp_spread": 0},
    },
}


def fit_networks(data, rng, config):
    return cross_fit_networks(data, [np.empty(0, int)] * 4, rng, config, None).finish()


def error(part, changes, make, seed):
    (_, box, tests, true), (points, values) = setting(make), design(make, CASES[make], seed)
    data = Observations.of(box.to_unit(points), values).standardised()[0]
    config = replace(FULL, **{part: replace(getattr(FULL, part), **changes)})
    fitted = (fit_gp if part == "gp" else fit_networks)(data, np.random.default_rng(seed), config)
    return {"error": nrmse(data.offset + data.scale * fitted.values(box.to_unit(tests)), true)}


def table(rows):
    def mean(part, without, make):
        key = {"part": part, "without": without, "problem": make.__name__}
        return gmean([row["error"] for row in rows if row.items() >= key.items()])

    lines = []
    for part, name in dict.fromkeys(
        (row["part"], row["without"]) for row in rows if row["without"]
    ):
        ratios = [mean(part, name, make) / mean(part, "", make) for make in CASES]
        lines.append([f"{part}: {name}", *(f"{r:.2f}" for r in (*ratios, gmean(ratios)))])
    return markdown(["without", *(make.__name__ for make in CASES), "all"], lines)


def main():
    parser = seeded_parser(__doc__, seeds=3)
    parser.add_argument("parts", nargs="*", default=list(INGREDIENTS))
    arguments = parser.parse_args()
    ledger = Ledger("ablation", arguments.resume)
    threadpool_limits(1)
    for seed in range(arguments.seeds):
        for part in arguments.parts:
            for name, changes in {"": {}, **INGREDIENTS[part]}.items():
                for make in CASES:
                    key = {"part": part, "without": name, "problem": make.__name__, "seed": seed}
                    ledger.measure(key, partial(error, part, changes, make, seed))
    print(table(ledger.rows))


if __name__ == "__main__":
    main()
