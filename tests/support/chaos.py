"""Run jobs while faults strike at random, then audit what the service acknowledged."""

import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from ridgeprobe_store import broker
from tests.support import jobs
from tests.support.servers import family, send, until

CLAIM_SECONDS = 2


def kill_service(deployment, rng):
    """Kill the service alone, or with all its children."""
    processes = family(deployment.service.pid)
    send(processes[: rng.choice([1, None])])
    deployment.service.wait()
    deployment.start_service()


def kill_worker_child(deployment, rng):
    send([rng.choice(until(deployment.stepping_processes))])


def pause_workers(deployment, rng):
    paused = until(deployment.stepping_processes)
    send(paused, signal.SIGSTOP)
    time.sleep(CLAIM_SECONDS * 1.5)
    send(paused, signal.SIGCONT)


def kill_worker(deployment, rng):
    send(family((worker := deployment.workers.pop()).pid))
    worker.wait()
    deployment.start_worker()


def _restart_ended_workers(deployment):
    """As Compose would. Celery itself gives up if a child dies while the pool is starting."""
    for worker in [worker for worker in deployment.workers if worker.poll() is not None]:
        deployment.workers.remove(worker)
        deployment.start_worker()


def flush_redis(deployment, rng):
    deployment.redis.client.flushall()


def freeze_redis(deployment, rng):
    deployment.redis.process.send_signal(signal.SIGSTOP)
    time.sleep(rng.uniform(1, 3))
    deployment.redis.process.send_signal(signal.SIGCONT)


def restart_redis(deployment, rng):
    deployment.redis.close()
    deployment.redis.start()


def restart_postgres(deployment, rng):
    deployment.postgres.crash()
    time.sleep(rng.uniform(0, 1))
    deployment.postgres.start()


def duplicate_tasks(deployment, rng):
    with broker.connect(deployment.redis.url, patient=True) as app:
        for job in 5 * deployment.http.get("/v1/jobs?limit=5").json().get("jobs", []):
            app.send_task(broker.ADVANCE, [job["id"]], ignore_result=True)


FAULTS = (kill_service, kill_worker_child, pause_workers)
CELERY_FAULTS = (
    kill_worker, flush_redis, freeze_redis, restart_redis, restart_postgres, duplicate_tasks,
)  # fmt: skip


@dataclass
class Audit:
    faults: Counter = field(default_factory=Counter)
    acknowledged: dict = field(default_factory=dict)
    jobs: list = field(default_factory=list)
    lost: int = 0
    repeated_steps: int = 0
    over: bool = False


def _evaluate(client, audit, stop, seed):
    ramp = np.linspace(1, 2, 500)
    while not stop.is_set():
        # The first evaluator's jobs have a curve too.
        curves = [] if seed else [{"name": "curve", "size": 500}]
        job = client.create(**jobs.QUICK | {"seed": seed + len(audit.jobs)}, outputs=["y", *curves])
        audit.jobs.append(job)
        while not audit.over:
            if (batch := job.ask(3, lease_seconds=600, wait=2)).ended:
                # Four kills in a row can strike one long step. Its user then extends the job.
                if (status := job.status())["state"] != "failed":
                    break
                assert status["error"]["message"].startswith("A step failed 4 times: its worker")
                job.extend(status["budget"])
            if batch.id:
                values = [
                    [y, (y * ramp).tolist()][: 1 + len(curves)]
                    for y in jobs.ridge(batch.points).tolist()
                ]
                job.tell(batch.ids, values)
                for id_, value in zip(batch.ids.tolist(), values, strict=True):
                    audit.acknowledged[job.id, id_] = value
                time.sleep(0.02)


def storm(deployment, seed, rounds, evaluators=3):
    """Inject every fault ``rounds`` times, in random order. Every job must end in a right model."""
    rng, audit, stop = random.Random(seed), Audit(), threading.Event()
    faults = rounds * [*FAULTS, *(CELERY_FAULTS if deployment.postgres else ())]
    rng.shuffle(faults)

    def await_(condition):
        until(lambda: _restart_ended_workers(deployment) or condition(), 200)

    with deployment.client() as client, ThreadPoolExecutor(evaluators) as pool:
        running = [pool.submit(_evaluate, client, audit, stop, 1000 * n) for n in range(evaluators)]
        try:
            for fault in faults:
                # Each fault meets a system that has got going again since the last.
                before = len(audit.acknowledged)
                await_(lambda before=before: len(audit.acknowledged) > before)
                await_(deployment.stepping_processes)
                time.sleep(rng.uniform(0, 1.5))
                fault(deployment, rng)
                audit.faults[fault.__name__] += 1
            stop.set()
            await_(lambda: all(evaluator.done() for evaluator in running))
        finally:
            stop.set()
            audit.over = True
        for evaluator in running:
            evaluator.result()
        stored = {}
        for job in audit.jobs:
            assert (status := job.status())["state"] == "done", status["error"]
            jobs.assert_learnt(job.model("y"))
            runs = list(job.runs(include_open=True))
            assert len(runs) <= status["budget"]
            stored |= {(job.id, run["id"]): run["values"] for run in runs}
            # A step that was committed twice would have asked for its points twice.
            audit.repeated_steps += len({tuple(run["point"]) for run in runs}) < len(runs)
    audit.lost = sum(stored.get(key) != value for key, value in audit.acknowledged.items())
    commits = Counter(
        (event["job"], event["fence"]) for event in deployment.events("step_committed")
    )
    audit.repeated_steps += sum(count - 1 for count in commits.values())
    return audit
