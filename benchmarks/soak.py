"""Inject faults into both deployments while jobs run, and count the results lost."""

import argparse
import tempfile
from contextlib import closing

from benchmarks.running import markdown
from tests.support import chaos
from tests.support.deployment import Deployment
from tests.support.servers import PostgreSQL


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15, help="how often each fault strikes")
    parser.add_argument("--seed", type=int, default=0)
    arguments, lines = parser.parse_args(), []
    with closing(PostgreSQL()) as server:
        for name, postgres in (("SQLite, embedded workers", None), ("PostgreSQL, Celery", server)):
            with (
                tempfile.TemporaryDirectory() as home,
                Deployment(
                    home, postgres, claim_seconds=chaos.CLAIM_SECONDS, workers=2
                ) as deployment,
            ):
                audit = chaos.storm(deployment, arguments.seed, arguments.rounds)
            counts = audit.faults.total(), len(audit.jobs), len(audit.acknowledged)
            lines.append([name, *counts, audit.lost, audit.repeated_steps])
    header = [
        "deployment",
        "faults",
        "jobs",
        "results acknowledged",
        "lost",
        "steps committed twice",
    ]
    print(markdown(header, lines))


if __name__ == "__main__":
    main()
