"""What the benchmarks share: learning in process, scoring, and where results go."""

import argparse
import json
import time
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from ridgeprobe import Learner

RESULTS = Path(__file__).parent / "results"


def learn(f, domain, budget, **options):
    """Run a job to its end on a function of (n, d) points; return the learner and its runs."""
    learner, runs = Learner(domain, budget, **options), 0
    while not learner.done:
        ids, points = learner.ask(2000)
        learner.tell(ids, f(points))
        runs += len(ids)
    return learner, runs


def timed_answer(case, seed, **options):
    """Return the answer, with its runs, and the seconds of the slowest round before the last."""
    learner, spans = Learner(case.domain, case.budget, seed=seed, **options), []
    while True:
        start = time.process_time()
        if learner.done:
            return learner.answer, {
                "runs": learner.answer.runs,
                "round": max(spans),
            }
        spans.append(time.process_time() - start)
        ids, points = learner.ask()
        learner.tell(ids, case.f(points))


def nrmse(predicted, true):
    return float(np.sqrt(np.mean((predicted - true) ** 2)) / np.sqrt(np.var(true, axis=0).mean()))


class Ledger:
    """A long benchmark's measurements, kept on disk so that ``resume`` can carry it on."""

    def __init__(self, name, resume):
        RESULTS.mkdir(exist_ok=True)
        self.path = RESULTS / f"{name}.jsonl"
        if not resume:
            self.path.unlink(missing_ok=True)
        self.path.touch()

    @property
    def rows(self):
        return [json.loads(line) for line in self.path.read_text().splitlines()]

    def measure(self, key, make):
        """Record ``make()`` under ``key``, unless it is recorded already."""
        if not any(row.items() >= key.items() for row in self.rows):
            line = json.dumps(key | make())
            print(line, flush=True)
            with self.path.open("a") as file:
                file.write(line + "\n")


def seeded_parser(description, seeds):
    """Return a parser with the options of a benchmark that keeps a :class:`Ledger` over seeds."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seeds", type=int, default=seeds)
    parser.add_argument("--resume", action="store_true", help="keep what was measured before")
    return parser


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def _span(rows, name):
    values = [row[name] for row in rows if name in row]
    if values and isinstance(values[0], bool):
        return f"{sum(values)} of {len(values)}"
    ends = (f"{end(values):.{5 if min(values) > 10 else 3}g}" for end in (min, max) if values)
    return " to ".join(dict.fromkeys(ends)) or "–"


def by_problem(name, description, tables):
    """Run ``tables``, which map each ``measure(make, seed)`` to its problems and its columns.

    An entry is the range over the seeds.
    """
    parser = seeded_parser(description, seeds=3)
    parser.add_argument("problems", nargs="*", help="by default, all")
    arguments = parser.parse_args()
    ledger = Ledger(name, arguments.resume)
    threadpool_limits(1)
    for seed in range(arguments.seeds):
        for measure, (cases, _) in tables.items():
            for make in cases:
                if make.__name__ in arguments.problems or not arguments.problems:
                    key = {"problem": make.__name__, "seed": seed}
                    ledger.measure(key, partial(measure, make, seed))
    for cases, columns in tables.values():
        lines = []
        for make in cases:
            rows = [row for row in ledger.rows if row["problem"] == make.__name__]
            lines.append([make.__name__, *(_span(rows, column) for column in columns)])
        print(markdown(["problem", *columns], lines), end="\n\n")
