"""`auto` against `anchor` and `regression` on rank-2 ridges, over inputs and budgets.

A nearly exact ridge has a bowl added, in every input, of 1% of the output's spread.
"""

from functools import partial
from itertools import product

import numpy as np
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

from benchmarks import ridges
from benchmarks.running import Ledger, learn, markdown, nrmse, seeded_parser
from ridgeprobe import InvalidInput

STRATEGIES = ("auto", "anchor", "regression")
RUNS_PER_INPUT, BOWLS = (3, 6, 20), {"exact": 0.0, "nearly": 0.01}


def measure(dim, runs, bowl, strategy, seed):
    wave = ridges.wave(rng := np.random.default_rng(seed), dim)
    tests = wave.test_points(rng)

    def squares(x):
        return np.sum(wave.domain.to_unit(x) ** 2, axis=1)

    size = bowl * wave.f(tests).std() / squares(tests).std()

    def f(x):
        return wave.f(x) + size * squares(x)

    try:
        learner, _ = learn(f, wave.domain, runs, strategy={"kind": strategy}, seed=seed)
    except InvalidInput:  # `anchor` refuses a budget that cannot pay for it.
        return {"error": None}
    return {"error": nrmse(learner.model.predict(tests), f(tests))}


def table(rows):
    def cell(**key):
        def mean(strategy):
            here = [row for row in rows if row.items() >= (key | {"strategy": strategy}).items()]
            errors = [row["error"] for row in here if row["error"]]
            return f"{gmean(errors):.1g}" if errors else "–"

        return " / ".join(map(mean, STRATEGIES))

    lines = [
        [ridge, dim, *(cell(ridge=ridge, inputs=dim, runs=each * dim) for each in RUNS_PER_INPUT)]
        for ridge, dim in sorted({(row["ridge"], row["inputs"]) for row in rows})
    ]
    return markdown(["ridge", "d", *(f"{each}d runs" for each in RUNS_PER_INPUT)], lines)


def main():
    parser = seeded_parser(__doc__, seeds=1)
    parser.add_argument("inputs", nargs="*", type=int, default=[8, 24, 60, 200])
    arguments = parser.parse_args()
    ledger = Ledger("cliffs", arguments.resume)
    threadpool_limits(1)
    cases = product(range(arguments.seeds), arguments.inputs, RUNS_PER_INPUT, BOWLS, STRATEGIES)
    for seed, dim, each, ridge, strategy in cases:
        key = {
            "ridge": ridge,
            "inputs": dim,
            "runs": each * dim,
            "strategy": strategy,
            "seed": seed,
        }
        ledger.measure(key, partial(measure, dim, each * dim, BOWLS[ridge], strategy, seed))
    print(table(ledger.rows))


if __name__ == "__main__":
    main()
