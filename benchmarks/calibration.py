"""How true the stated error and the 95% band are, over many small tables of runs.

Each table is fitted as it stands. Its runs are even (a Latin hypercube), clustered (they close in
on a point, as an optimiser's do), or shifted (they leave out half of two inputs' ranges).
"""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import simulators, synthetic
from benchmarks.compare import setting
from benchmarks.running import Ledger, markdown, nrmse, seeded_parser
from ridgeprobe import Learner

CASES = {
    simulators.wing: 40,
    simulators.airfoil: 80,
    synthetic.bumpy: 40,
    synthetic.skewed: 100,
    synthetic.kinked: 120,
}


def even(box, runs, rng):
    return box.draw(rng, runs)


def clustered(box, runs, rng):
    reach = np.geomspace(1, 0.01, runs)[:, None]
    return (1 - reach) * rng.uniform(-0.5, 0.5, box.dim) + reach * box.draw(rng, runs)


def shifted(box, runs, rng):
    unit, axes = box.draw(rng, runs), rng.choice(box.dim, 2, replace=False)
    unit[:, axes] = (unit[:, axes] - 1) / 2
    return unit


DESIGNS = {design.__name__: design for design in (even, clustered, shifted)}


def measure(make, design, seed):
    f, box, tests, true = setting(make)
    points = box.from_unit(design(box, CASES[make], np.random.default_rng(seed)))
    model = Learner(box, 0, observations={"points": points, "values": f(points)}, seed=seed).model
    values = model.predict(tests)
    covered = (np.abs(values - true) <= 1.96 * model.std(tests))[np.argsort(values)]
    tenth = len(covered) // 10
    return {
        "claim": model.error.nrmse / nrmse(values, true),
        "unknown": model.error.over == "runs",
        "covered": covered.mean(),
        "tails": np.r_[covered[:tenth], covered[-tenth:]].mean(),
    }


def table(rows):
    def spread(found, name, style):
        low, middle, high = np.quantile([row[name] for row in found], [0.1, 0.5, 0.9])
        return f"{middle:{style}} ({low:{style}}–{high:{style}})"

    lines = []
    for design in dict.fromkeys(row["design"] for row in rows):
        found = [row for row in rows if row["design"] == design]
        claims = [row["claim"] for row in found if not row["unknown"]]
        within = np.mean(np.abs(np.log(claims)) <= np.log(1.5)) if claims else None
        lines.append(
            [design, len(found), len(found) - len(claims), spread(found, "claim", ".2f")]
            + ["–" if within is None else f"{within:.0%}"]
            + [f"{np.mean([row['covered'] for row in found]):.0%}"]
            + [spread(found, name, ".0%") for name in ("covered", "tails")]
        )
    header = ["design", "fits", "say unknown", "claim ÷ true", "within 1.5×", "mean coverage"]
    return markdown([*header, "coverage", "in the tails"], lines)


def main():
    parser = seeded_parser(__doc__, seeds=10)
    parser.add_argument("designs", nargs="*", default=list(DESIGNS))
    arguments = parser.parse_args()
    ledger = Ledger("calibration", arguments.resume)
    threadpool_limits(1)
    for seed in range(arguments.seeds):
        for design in arguments.designs:
            for make in CASES:
                key = {"problem": make.__name__, "design": design, "seed": seed}
                ledger.measure(key, partial(measure, make, DESIGNS[design], seed))
    print(table(ledger.rows))


if __name__ == "__main__":
    main()
