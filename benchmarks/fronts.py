"""Trade-offs against Optuna's samplers, as the hypervolume that each front lacks at equal runs.

It is lacking from the front of all the runs that any method made, together with any known front.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import optuna
from scipy.stats import gmean, qmc
from threadpoolctl import threadpool_limits

from benchmarks import questions
from benchmarks.running import Ledger, learn, markdown, seeded_parser
from ridgeprobe import Box
from ridgeprobe.acquisition.hypervolume import hypervolume, non_dominated


@dataclass(frozen=True)
class TradeOff:
    """Every output of ``f`` is a cost. No method is told the ``corner`` of the hypervolume."""

    box: Box
    f: Any
    budget: int
    corner: tuple
    known: Any = ()


def branin_currin():
    def f(x):
        u, v = x.T
        a, b = 15 * u - 5, 15 * v
        valley = b - 5.1 * (a / (2 * np.pi)) ** 2 + 5 * a / np.pi - 6
        branin = valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10
        ratio = np.polyval([2300, 1900, 2092, 60], u) / np.polyval([100, 500, 4, 20], u)
        return np.column_stack([branin, -np.expm1(-0.5 / np.maximum(v, 1e-9)) * ratio])

    return TradeOff(Box([0, 0], [1, 1]), f, 48, (18, 6), f(qmc.Sobol(2, rng=0).random(2**18)))


def airfoil():
    """Drag against lift."""
    case = questions.airfoil()
    return TradeOff(case.domain, lambda x: case.f(x)[:, :2] * [1, -1], 120, (90, -0.2))


def sphere():
    """Three objectives whose front is an eighth of the unit sphere: DTLZ2, moved off the middle."""

    def f(x):
        up, around = x[:, :2].T * np.pi / 2
        radius = 1 + np.sum((x[:, 2:] - 0.3) ** 2, axis=1)
        along = [np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)]
        return np.transpose(radius * np.array(along))

    known = f(np.column_stack([qmc.Sobol(2, rng=0).random(2**11), np.full((2**11, 4), 0.3)]))
    return TradeOff(Box([0] * 6, [1] * 6), f, 80, (1.1, 1.1, 1.1), known)


def ours(case, seed):
    names = [f"y{n}" for n in range(len(case.corner))]
    options = {"goal": {"kind": "pareto", "minimize": names}, "outputs": names, "parallelism": 4}
    front = learn(case.f, case.box, case.budget, seed=seed, **options)[0].answer.front
    return [list(each.values.values()) for each in front]


def by_optuna(sampler, case, seed):
    def objective(trial):
        unit = [trial.suggest_float(f"x{n}", -1, 1) for n in range(case.box.dim)]
        return case.f(case.box.from_unit(np.array([unit])))[0].tolist()

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    directions = ["minimize"] * len(case.corner)
    study = optuna.create_study(directions=directions, sampler=sampler(seed=seed))
    study.optimize(objective, case.budget)
    return [trial.values for trial in study.best_trials]


CASES = (branin_currin, airfoil, sphere)
METHODS = {
    "ridgeprobe": ours,
    "TPE": partial(by_optuna, optuna.samplers.TPESampler),
    "NSGA-II": partial(by_optuna, partial(optuna.samplers.NSGAIISampler, population_size=12)),
}


def played(method, make, seed):
    return {"front": METHODS[method](make(), seed)}


def line(make, rows):
    case, own = make(), [row for row in rows if row["problem"] == make.__name__]
    corner = np.array(case.corner, float)
    every = np.vstack([np.reshape(case.known, (-1, len(corner))), *(row["front"] for row in own)])
    whole = hypervolume(every[non_dominated(every)], corner)
    lacking = (
        [
            1 - hypervolume(np.array(r["front"]), corner) / whole
            for r in own
            if r["method"] == method
        ]
        for method in METHODS
    )
    title = f"{make.__name__} ({case.box.dim}, {len(corner)})"
    return [title, case.budget, *(f"{gmean(each):.1%}" for each in lacking)]


def main():
    arguments = seeded_parser(__doc__, seeds=3).parse_args()
    ledger = Ledger("fronts", arguments.resume)
    threadpool_limits(1)
    for seed in range(arguments.seeds):
        for make in CASES:
            for method in METHODS:
                key = {"problem": make.__name__, "method": method, "seed": seed}
                ledger.measure(key, partial(played, method, make, seed))
    header = ["problem (inputs, objectives)", "runs", *METHODS]
    print(markdown(header, [line(make, ledger.rows) for make in CASES]))


if __name__ == "__main__":
    main()
