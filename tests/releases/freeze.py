"""Write a release's fixtures with its own code: ``python -m tests.releases.freeze FOLDER``.

Run it once, on the released commit. What it writes is never rewritten.
"""

import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from ridgeprobe import Ball, Box, Learner
from tests.releases import interface, simulators
from tests.support.deployment import Deployment
from tests.support.servers import family, send, until

CUBE = Box([-1] * 12, [1] * 12)
ANCHOR, REGRESSION = {"kind": "anchor"}, {"kind": "regression"}
LOW_RANK = {"kind": "low_rank", "centres": 3, "measurements": 40}
ENTRIES = {"kind": "low_rank", "sampling": "completion", "centres": 6, "measurements": 60}
# Each live job, and the phase in which it is stopped, with half of that phase's points told.
LIVE = {
    "auto": ({"budget": 260}, "sketch"),
    "anchor": ({"budget": 100, "strategy": ANCHOR}, "gradients"),
    "anchor-link": ({"budget": 100, "strategy": ANCHOR}, "link"),
    "two-outputs": ({"budget": 120, "strategy": ANCHOR, "outputs": ["a", "b"]}, "link"),
    "gradients": ({"budget": 30, "gradients": True}, "regression"),
    "regression": ({"domain": Box([-1, -1], [1, 1]), "budget": 20}, "regression"),
    "low_rank": ({"budget": 220, "rank": 1, "strategy": LOW_RANK}, "measurements"),
    "low_rank-grid": ({"budget": 220, "rank": 1, "strategy": LOW_RANK}, "grid"),
    "low_rank-link": ({"budget": 160, "rank": 1, "strategy": ENTRIES}, "link"),
}
# A client that makes one run more after its service has gone, and is then killed.
CLIENT = """
import pathlib, sys, time
from ridgeprobe import Box
from ridgeprobe import Client
from ridgeprobe.client import jobs
from tests.releases.simulators import ridge

def tell(self, ids, *rest, tell=jobs.RemoteJob.tell):
    if max(ids) > 8:
        pathlib.Path(sys.argv[2], "stuck").touch()
        time.sleep(999)
    return tell(self, ids, *rest)

jobs.RemoteJob.tell = tell
client = Client(sys.argv[1], journal=sys.argv[2] + "/journal")
client.learn(ridge, Box([-1] * 12, [1] * 12), 100, strategy={"kind": "anchor"}, seed=1)
"""


def learnt(f, domain, budget, **options):
    learner = Learner(domain, budget, seed=1, **options)
    while not learner.done:
        ids, points = learner.ask()
        results = [f(x) for x in points]
        learner.tell(ids, *(zip(*results, strict=True) if "gradients" in options else [results]))
    return learner.model


def models():
    rows = np.linalg.qr(np.random.default_rng(0).standard_normal((12, 5)))[0].T
    decay = 1 / np.arange(1, 41)
    mixed = Box(
        [1e3, 2, -1, 0], [1e6, 2, 1, 5], ["Re", "pinned", "é", "=x"], ["log", *["linear"] * 3]
    )

    def regression(f, domain, budget, **options):
        return learnt(f, domain, budget, strategy=REGRESSION, **options)

    def graded(x):
        return np.sum(np.sin(x * decay[:12])), np.cos(x * decay[:12]) * decay[:12]

    def two(x):
        return np.sin(rows[0] @ x) + (rows[1] @ x) ** 2

    yield "constant", regression(lambda x: 192.53, CUBE, 15)
    yield "unvalidated", regression(simulators.bowl, CUBE, 3)
    yield "ridge", learnt(simulators.ridge, CUBE, 100, strategy=ANCHOR)
    yield "ball", learnt(two, Ball(12, 2), 120, strategy=ANCHOR)
    yield (
        "additive",
        learnt(lambda x: np.exp(-((rows[:3] @ x - 0.3) ** 2)).sum(), CUBE, 260, strategy=ANCHOR),
    )
    yield (
        "ridge-networks",
        learnt(lambda x: np.prod(np.tanh(rows @ x) + 1.5), CUBE, 180, strategy=ANCHOR),
    )
    yield "grid", learnt(simulators.ridge, CUBE, 220, rank=1, strategy=LOW_RANK)
    yield "grid-2d", learnt(two, Ball(12), 700, rank=2, strategy={"kind": "low_rank", "centres": 4})
    yield "log-pinned", regression(lambda x: np.log(x[0]) * x[2] + x[3], mixed, 30)
    yield "blend", regression(lambda x: two(x) / 2 + np.sin(3 * x[0]) * x[1], CUBE, 30)
    yield "screened", regression(lambda x: np.sin(2 * x[3]) * np.exp(x[7]), CUBE, 40)
    yield "failures", regression(lambda x: np.nan if x[0] > 0.4 else two(x), CUBE, 50)
    yield "gradients", regression(graded, CUBE, 24, gradients=True)
    yield (
        "distilled",
        regression(lambda x: np.exp(decay @ np.sin(2 * x) / 2), Box([-1] * 40, [1] * 40), 60),
    )


def freeze_models(folder):
    folder.mkdir(parents=True)
    expected = {}
    for name, model in models():
        print(name, model.summary.members, flush=True)
        model.save(folder / f"{name}.npz")
        domain, rng = model.domain, np.random.default_rng(0)
        unit = rng.uniform(-1, 1, (4, len(domain.free)))
        points = domain.from_unit(unit)
        expected[name] = {"points": points.tolist(), "summary": model.summary.model_dump()}
        for method in ("predict", "std", "gradient", "reduce"):
            expected[name][method] = getattr(model, method)(points).tolist()
    write(folder / "expected.json", expected)


def serve(job, f, until_phase=None):
    while not (batch := job.ask(500, lease_seconds=1, wait=30)).ended:
        stopping = job.status()["phase"] == until_phase
        ids = batch.ids[: len(batch.ids) // 2] if stopping else batch.ids
        results = [f(x) for x in batch.points[: len(ids)]]
        graded = results and isinstance(results[0], tuple)
        values, gradients = zip(*results, strict=True) if graded else (results, None)
        job.tell(ids, values, gradients=gradients)
        if stopping and batch.id:
            return
    assert until_phase is None, f"the job never reached {until_phase}"


def freeze_jobs(folder, home):
    folder.mkdir(parents=True)
    with Deployment(home) as deployment, deployment.client() as client:

        def create(name, **fields):
            return client.create(**{"domain": CUBE, "budget": 100, "seed": 1} | fields, name=name)

        serve(done := create("done", strategy=ANCHOR), simulators.ridge)
        done.tell([0], [7.5])
        serve(failed := create("failed"), lambda x: None)
        failed.wait()
        (cancelled := create("cancelled")).ask(3, wait=60)
        cancelled.tell([0, 1], [1.5, None], [None, "no mesh"])
        cancelled.cancel()
        for name, (fields, phase) in LIVE.items():
            serve(create(name, **fields), simulators.BY_JOB.get(name, simulators.ridge), phase)
        request = {"domain": {"kind": "ball", "dim": 3}, "budget": 9, "name": "keyed"}
        keyed = deployment.http.post("/v1/jobs", json=request, headers={"Idempotency-Key": "k"})
        client.job(keyed.json()["id"]).cancel()
        interrupted = subprocess.Popen([sys.executable, "-c", CLIENT, deployment.url, home])
        until((home / "stuck").exists)
        interrupted.kill()
        expected = {
            "key": deployment.run("keys", "create", "local").stdout.strip(),
            "request": request,
            "jobs": {
                entry["name"] or "journal": {
                    "id": entry["id"],
                    "state": entry["state"],
                    "models": entry["models"],
                    "runs": list(client.job(entry["id"]).runs()),
                }
                for entry in client.jobs()
            },
        }
        write(folder / "expected.json", expected)
        write(folder.parent / "openapi.json", deployment.http.get("/openapi.json").json())
        deployment.run("backup", folder / "backup.db").check_returncode()
        send(family(deployment.service.pid))
    with closing(sqlite3.connect(home / "data" / "ridgeprobe.db")) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    shutil.copy(home / "data" / "ridgeprobe.db", folder)
    shutil.copytree(home / "journal", folder / "journal", ignore=shutil.ignore_patterns("*.lock"))


def write(path, data, indent=None):
    path.write_text(json.dumps(data, indent=indent) + "\n")


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as scratch:
        freeze_jobs(target / "jobs", Path(scratch))
    freeze_models(target / "models")
    write(target / "interface.json", interface.python_names() | interface.commands(), indent=1)
