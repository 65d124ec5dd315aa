"""How often answers are wrong, over many seeds of many problems.

An answer is *wrong* if the truth lies over twice as far from its value as its interval reaches on
that side. Every answer that a job gives on the way counts towards the interim rate.
"""

import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from benchmarks.running import Ledger, markdown, seeded_parser
from benchmarks.trials import DRAWN, TRIALS
from ridgeprobe import Learner
from ridgeprobe.fitting.config import FULL
from ridgeprobe.fitting.fitters import roster
from ridgeprobe.fitting.fitters.ridge import REFINED

KINDS = {name: kind for kind, trials in TRIALS.items() for name in trials}
# No answer rests on the model that a job publishes at its end, so that gets little effort.
UNUSED = frozenset({roster.MATERN, roster.NETWORKS, roster.PROJECTED, REFINED})
CONFIG = replace(
    FULL,
    without=UNUSED,
    gp=replace(FULL.gp, retuned_runs=0),
    selection=replace(FULL.selection, folds=2),
)


def verdicts(trial, answer):
    """Return the shares of the answer's intervals that hold the truth, and that are wrong."""
    value, lower, upper, truth = np.transpose(trial.judge(answer))
    wrong = (truth < value - 2 * (value - lower)) | (truth > value + 2 * (upper - value))
    return float(np.mean((lower <= truth) & (truth <= upper))), float(wrong.mean())


def play(name, seed, config=CONFIG):
    make, rng, start = TRIALS[KINDS[name]][name], np.random.default_rng(seed), time.process_time()
    trial = make(rng) if KINDS[name] == DRAWN else make()
    learner = Learner(trial.domain, trial.budget, goal=trial.goal, seed=seed, **trial.options)
    interim, made = [], []
    with patch.object(Learner, "_config", config):
        while not learner.done:
            if learner._answer:
                interim.append(verdicts(trial, learner.answer)[0])
            ids, points = learner.ask()
            made += map(tuple, points)
            learner.tell(ids, trial.f(points, rng))
    held, wrong = verdicts(trial, answer := learner.answer)
    return {
        "settled": answer.converged,
        "held": held,
        "wrong": wrong,
        "interim": interim,
        "runs": answer.runs,
        "repeats": len(made) - len(set(made)),
        "figures": [list(map(float, row)) for row in trial.judge(answer)],
        "seconds": round(time.process_time() - start, 1),
    }


def _share(values):
    return f"{np.mean(values):.1%}" if len(values) else "–"


def line(name, rows):
    settled = [row for row in rows if row["settled"]]
    return [
        name,
        len(rows),
        _share([row["settled"] for row in rows]),
        _share([row["wrong"] for row in settled]),
        _share([row["held"] for row in settled]),
        _share([row["held"] for row in rows if not row["settled"]]),
        _share([held for row in rows for held in row["interim"]]),
        *(f"{np.median([row[key] for row in rows]):.0f}" for key in ("runs", "repeats")),
    ]


def table(rows, key):
    groups = {}
    for row in sorted(rows, key=lambda row: list(KINDS).index(row["problem"])):
        groups.setdefault(key(row["problem"]), []).append(row)
    header = ["", "jobs", "settled", "of those, wrong", "hold: settled", "unsettled", "interim"]
    lines = [line(*group) for group in (*groups.items(), ("all", rows))]
    return markdown([*header, "median runs", "repeats"], lines)


def main():
    parser = seeded_parser(__doc__, seeds=20)
    parser.add_argument("problems", nargs="*", help="names or kinds; by default, all")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--processes", type=int, default=2)
    arguments = parser.parse_args()
    ledger = Ledger("rates", arguments.resume)
    names = [n for n, kind in KINDS.items() if {n, kind} & set(arguments.problems or KINDS)]
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    done = {(row["problem"], row["seed"]) for row in ledger.rows}
    with ProcessPoolExecutor(arguments.processes) as pool:
        keys = [(name, seed) for seed in seeds for name in names if (name, seed) not in done]
        jobs = {pool.submit(play, *key): key for key in keys}
        try:
            for job in as_completed(jobs):
                ledger.measure(dict(zip(("problem", "seed"), jobs[job], strict=True)), job.result)
        finally:
            pool.shutdown(cancel_futures=True)
    print(table(ledger.rows, str), table(ledger.rows, KINDS.get), sep="\n\n")


if __name__ == "__main__":
    main()
