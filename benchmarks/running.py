"""What the benchmarks share: learning in process, scoring, and where results go."""

import argparse
import json
from pathlib import Path

import numpy as np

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
