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
from itertools import chain
from pathlib import Path

import numpy as np

from ridgeprobe import Ball, Box, Curve, Learner, Space
from tests.releases import cases, interface, simulators
from tests.releases.cases import ANCHOR, CUBE, LOW_RANK, REGRESSION, SQUARE
from tests.support.deployment import Deployment
from tests.support.servers import family, send, until

# A client that makes one run more after its service has gone, and is then killed.
CLIENT = """
import pathlib, sys, time
from ridgeprobe import Client
from ridgeprobe.client import jobs
from tests.releases import cases, simulators

url, home, name = sys.argv[1:]

def tell(self, ids, *rest, tell=jobs.RemoteJob.tell, **options):
    if max(ids) > 8:
        pathlib.Path(home, name).write_text(self.id)
        time.sleep(999)
    return tell(self, ids, *rest, **options)

jobs.RemoteJob.tell = tell
Client(url, journal=home + "/journal").learn(getattr(simulators, name), **cases.JOURNALLED[name])
"""


def finished(f, domain, budget, **options):
    learner = Learner(domain, budget, seed=1, **options)
    while not learner.done:
        ids, points = learner.ask()
        results = [f(x) for x in points]
        learner.tell(ids, *(zip(*results, strict=True) if "gradients" in options else [results]))
    return learner


def learnt(f, domain, budget, **options):
    return finished(f, domain, budget, **options).model


def scalar_models():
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


def composed_models():
    """Over spaces, of curves and of several outputs, on a base, and with an answer."""
    part = Space(*(cases.PART[field] for field in ("inputs", "correlation", "constraints")))
    yield "space", learnt(simulators.part, part, 50, strategy=REGRESSION)
    yield "space-ridge", learnt(simulators.stress, cases.BAR, 60, strategy=ANCHOR)
    yield "space-tails", learnt(lambda x: np.sin(4 * x[0]) + x[1] ** 4, cases.NORMALS, 30)
    yield "logarithmic", learnt(lambda x: np.exp(6 * simulators.bowl(x)), SQUARE, 24)
    corner = np.random.default_rng(0).uniform(0.2, 1, (40, 2))
    runs = {"points": corner, "values": list(map(simulators.bowl, corner))}
    yield "uneven", Learner(SQUARE, 0, observations=runs, seed=1).model

    history = {"outputs": [cases.HISTORY]}
    yield "curve", (curve := learnt(simulators.cooling, cases.RATES, 24, **history))
    yield "field", learnt(simulators.plate, SQUARE, 30, outputs=[Curve(name="p", shape=[3, 4])])
    yield (
        "curve-ridge",
        learnt(lambda x: np.sin(simulators.ridge(x) * simulators.TIMES), CUBE, 90, **history),
    )
    yield (
        "curve-with-a-jump",
        learnt(lambda x: np.abs(x[0] - 0.2) + x[1] * simulators.TIMES / 9, SQUARE, 30, **history),
    )
    several = finished(simulators.six, SQUARE, 24, outputs=cases.SIX).models
    yield from ((f"six-outputs-{name}", several[name]) for name in "af")

    def wavy(x):
        return np.sin(4 * x[0]) * np.cos(3 * x[1])

    base = learnt(wavy, SQUARE, 60)
    yield "base-as-mean", learnt(lambda x: 5 - 2 * wavy(x) + x[1] / 3, SQUARE, 16, base=base)
    yield "base-as-input", learnt(lambda x: np.tanh(2 * wavy(x)), SQUARE, 16, base=base)
    yield (
        "curve-on-a-base",
        learnt(lambda x: 1.5 * simulators.cooling(x), cases.RATES, 8, base=curve, **history),
    )
    for kind, fields in cases.QUESTIONS.items():
        yield kind, learnt(simulators.BY_JOB[kind], **fields)


def freeze_models(folder):
    folder.mkdir(parents=True)
    expected = {}
    for name, model in chain(scalar_models(), composed_models()):
        print(name, model.summary.members, flush=True)
        model.save(folder / f"{name}.npz")
        domain = model.domain
        points = domain.coding.decode(domain.from_unit(domain.draw(np.random.default_rng(0), 4)))
        expected[name] = {"points": points.tolist(), "summary": model.summary.model_dump()}
        for method in ("predict", "std", "gradient", "reduce"):
            expected[name][method] = getattr(model, method)(points).tolist()
        if model.answer:
            expected[name]["answer"] = model.answer.model_dump()
    write(folder / "expected.json", expected)


def serve(job, f, until_phase=None, whole_rounds=0):
    """Run a job to its end, or stop it halfway through a round of ``until_phase``."""
    while not (batch := job.ask(500, lease_seconds=1, wait=30)).ended:
        in_phase = bool(batch.id) and job.status()["phase"] == until_phase
        stopping = in_phase and not whole_rounds
        whole_rounds -= in_phase
        ids = batch.ids[: len(batch.ids) // 2] if stopping else batch.ids
        results = [f(x) for x in batch.points[: len(ids)]]
        graded = results and isinstance(results[0], tuple)
        values, gradients = zip(*results, strict=True) if graded else (results, None)
        job.tell(ids, values, gradients=gradients)
        if stopping:
            return
    assert until_phase is None, f"{job.status().name} never reached {until_phase}"


def interrupt(url, home, name):
    """Kill a call of ``learn`` that has a result in its journal, and return its job's id."""
    process = subprocess.Popen([sys.executable, "-c", CLIENT, url, home, name])
    job = until(lambda: (home / name).exists() and (home / name).read_text())
    process.kill()
    return job


def as_stored(job):
    status = job.status()
    stored = {key: status[key] for key in ("id", "state", "models", "spec")}
    answer = {"answer": job.answer().model_dump()} if status.get("answer") else {}
    return stored | answer | {"runs": list(job.runs())}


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
        for name, (fields, phase) in (cases.LIVE | cases.LIVE_IN_SPACES).items():
            serve(create(name, **fields), simulators.BY_JOB.get(name, simulators.ridge), phase)
        for kind, fields in cases.QUESTIONS.items():
            serve(create(f"{kind}-done", **fields), simulators.BY_JOB[kind])
        coarse = create("coarse", domain=SQUARE, budget=24, failure_values=[-9999])
        serve(coarse, lambda x: -9999 if x[0] > 0.9 else simulators.bowl(x))
        create("reused", domain=SQUARE, budget=0, runs_from=[coarse]).wait()
        for name, (fields, phase) in cases.LIVE_AFTER_A_ROUND.items():
            base = {"base": coarse} if name == "on-a-base" else {}
            serve(create(name, **fields, **base), simulators.BY_JOB[name], phase, whole_rounds=1)
        request = {"domain": {"kind": "ball", "dim": 3}, "budget": 9, "name": "keyed"}
        keyed = deployment.http.post("/v1/jobs", json=request, headers={"Idempotency-Key": "k"})
        client.job(keyed.json()["id"]).cancel()
        journalled = {
            interrupt(deployment.url, home, name): f"journal-{name}" for name in cases.JOURNALLED
        }
        expected = {
            "key": deployment.run("keys", "create", "local").stdout.strip(),
            "request": request,
            "jobs": {
                entry["name"] or journalled[entry["id"]]: as_stored(client.job(entry["id"]))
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
    write(target / "interface.json", interface.documented(), indent=1)
