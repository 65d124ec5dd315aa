"""The service over loopback. Each function yields (what, figure) rows."""

import http.client
import io
import json
import multiprocessing
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import ridges, simulators
from benchmarks.speed.library import sampled
from benchmarks.speed.measuring import best, largest_peak, processor_seconds, times
from ridgeprobe import Box
from tests.support import jobs
from tests.support.deployment import Deployment
from tests.support.servers import PostgreSQL, spare_port, until

NPY = dict.fromkeys(("Content-Type", "Accept"), "application/x-npy")
JSON = {"Content-Type": "application/json"}
EVALUATORS, PAIRS = 32, 1600


class Wire:
    """A bare connection, so that the client's own cost hides little of the server's."""

    def __init__(self, port):
        self._connection = http.client.HTTPConnection("127.0.0.1", port)

    def post(self, path, body=b"", headers=JSON):
        self._connection.request("POST", path, body, headers)
        content = (reply := self._connection.getresponse()).read()
        assert reply.status == 200, content
        return content


@contextmanager
def deployed(postgres=None):
    with (
        tempfile.TemporaryDirectory() as home,
        Deployment(home, postgres, workers=2, fit="full") as deployment,
    ):
        yield deployment


@contextmanager
def baseline():
    command = [sys.executable, "-m", "benchmarks.speed.baseline", str(port := spare_port())]

    def answers():
        with suppress(OSError):
            return Wire(port).post("/bytes/1")

    with subprocess.Popen(command) as server:
        try:
            until(answers)
            yield port
        finally:
            server.terminate()


def _keep_posting(port, path, body, headers):
    wire = Wire(port)
    for _ in range(1000):
        wire.post(path, body, headers)


def predictions():
    box, points, values = sampled(simulators.darcy, 1000)
    with deployed() as deployment, baseline() as port:
        client = deployment.client()
        job = client.create(
            box, 0, observations={"points": points[:300], "values": values[:300]}, seed=0
        )
        path, model = f"/v1/models/{job.wait()['models']['y']}/predict", job.model()
        one = json.dumps({"points": points[:1].tolist()}).encode()
        ours, empty = (
            partial(Wire(deployment.port).post, path, one),
            partial(Wire(port).post, "/bytes/50", one),
        )
        spans = np.hstack([[times(call, 300) for call in (ours, empty)] for _ in range(6)])
        medians, idle = np.median(spans, axis=1), np.quantile(spans[0], 0.99)
        yield (
            "one point over HTTP, Darcy model",
            f"{medians[0] / medians[1]:.1f}× an empty route ({medians[0] * 1e3:.2f} ms)",
        )

        np.save(many := io.BytesIO(), rows := np.tile(points, (10, 1)))
        bulk, moving, computing = best(
            partial(Wire(deployment.port).post, path, many.getvalue(), NPY),
            partial(Wire(port).post, f"/bytes/{8 * len(rows)}", many.getvalue(), NPY),
            partial(model.predict, rows),
            repeats=9,
        )
        yield (
            "10,000 points as npy",
            f"{bulk / (moving + computing):.2f}× the transfer plus the call in process",
        )

        load = multiprocessing.get_context("spawn").Process(
            target=_keep_posting, args=(deployment.port, path, many.getvalue(), NPY)
        )
        load.start()
        time.sleep(3)
        busy = np.quantile(times(ours, 2000), 0.99)
        load.kill()
        client.create(box, 0, observations={"points": points, "values": values})
        time.sleep(1)
        fitting = np.quantile(times(ours, 2000), 0.99)
        yield (
            "its p99 during large requests; during a fit",
            f"{busy / idle:.1f}× and {fitting / idle:.1f}× idle ({idle * 1e3:.1f} ms)",
        )


def _learn_through(deployment, ridge, budget, **options):
    """Return the job's runs, its batches' sizes, and the server's processor time."""
    sizes = []

    def f(points):
        sizes.append(points.nbytes)
        return ridge.f(points)

    # A first small job sees the workers through their start.
    jobs.serve(deployment.client().create(**jobs.QUICK))
    start = processor_seconds(deployment)
    job = deployment.client().create(ridge.domain, budget, seed=0, **options)
    runs = jobs.serve(job, f)["runs"]["done"]
    seconds = processor_seconds(deployment) - start
    assert ridge.alignment(job.model().directions) > 0.99
    return runs, sizes, seconds


def large_jobs():
    with deployed() as deployment, baseline() as port:
        runs, sizes, seconds = _learn_through(
            deployment, ridges.wave(np.random.default_rng(0), 10_000), 20_500
        )
        wire = Wire(port)
        sending = times(lambda: [wire.post(f"/bytes/{size}") for size in sizes], 3).min()
        stored = sum(path.stat().st_size for path in (deployment.home / "data").iterdir())
        yield (
            f"rank 2, d = 10,000, through the service ({runs:,} runs)",
            f"server time {seconds / sending:.1f}× that of sending the points ({seconds:.1f} s); "
            f"largest process {largest_peak(deployment):.2f} GiB; "
            f"database {stored / 2**20:.0f} MiB",
        )
    with deployed() as deployment:
        strategy = {"kind": "low_rank", "centres": 20, "measurements": 4350}
        ridge = ridges.logistic(np.random.default_rng(0), 3000)
        runs, _, seconds = _learn_through(deployment, ridge, 87_200, rank=1, strategy=strategy)
        yield (
            f"`low_rank`, d = 3,000 ({runs:,} runs)",
            f"largest process {largest_peak(deployment):.2f} GiB ({seconds:.0f} s)",
        )


def _rate(make_pair):
    """Return ask-and-tell pairs a second, from many evaluators at once."""
    with ThreadPoolExecutor(EVALUATORS) as pool:
        each = PAIRS // EVALUATORS
        return (
            PAIRS
            / times(
                lambda: list(pool.map(lambda _: times(make_pair(), each), range(EVALUATORS))), 1
            )[0]
        )


def _waiting_job(deployment, waiting, told=0):
    strategy = {"kind": "low_rank", "centres": 10, "measurements": (waiting + told) // 10}
    job = deployment.client().create(
        Box([0] * 20, [1] * 20), waiting + told + 999, rank=1, strategy=strategy
    )
    while job.status()["phase"] != "measurements":
        batch = job.ask(10, wait=1, lease_seconds=60)
        job.tell(batch.ids, batch.points.sum(axis=1))
    while told > 0:
        batch = job.ask(told)
        told -= job.tell(batch.ids, batch.points.sum(axis=1))["accepted"]

    def make_pair():
        wire = Wire(deployment.port)

        def pair():
            ids = json.loads(wire.post(f"/v1/jobs/{job.id}/batches", b'{"max_points": 1}'))["ids"]
            wire.post(
                f"/v1/jobs/{job.id}/results", json.dumps({"ids": ids, "values": [1.0]}).encode()
            )

        return pair

    return make_pair


def _optuna(url):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    engine = {"connect_args": {"timeout": 600}} if url.startswith("sqlite") else {}
    storage = optuna.storages.RDBStorage(url, engine_kwargs={"pool_size": EVALUATORS, **engine})
    study = optuna.create_study(storage=storage, sampler=optuna.samplers.RandomSampler())
    space = {"x": optuna.distributions.FloatDistribution(0, 1)}
    return lambda: lambda: study.tell(study.ask(space), 1.0)


def ask_and_tell():
    with closing(PostgreSQL()) as server, tempfile.TemporaryDirectory() as home:
        for name, postgres in (("SQLite", None), ("PostgreSQL", server)):
            with deployed(postgres) as deployment:
                ours = _rate(_waiting_job(deployment, PAIRS + 100))
                pairs = (_waiting_job(deployment, 500, told)() for told in (500, 100_000))
                small, large = best(*(partial(times, pair, 80) for pair in pairs))
            url = (
                server.new_database().replace(":", "+psycopg:", 1)
                if postgres
                else f"sqlite:///{Path(home, 'optuna.db')}"
            )
            yield (
                f"ask and tell, 32 evaluators, {name}",
                f"{ours / _rate(_optuna(url)):.1f}× Optuna's rate ({ours:.0f} a second)",
            )
            yield f"ask and tell at 100,000 runs, {name}", f"{large / small:.2f}× the time at 1,000"
