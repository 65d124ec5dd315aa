"""Many evaluators, many jobs, several services and workers."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ridgeprobe import Client
from tests.support import jobs
from tests.support.servers import spare_port


def clients_of(deployment):
    """With PostgreSQL, add a second service and a second worker."""
    if not deployment.postgres:
        return [deployment.client()]
    if len(deployment.workers) == 1:
        deployment.start_worker()
        deployment.second_port = spare_port()
        deployment.serve_on(deployment.second_port)
    return [deployment.client(), Client(f"http://127.0.0.1:{deployment.second_port}")]


@pytest.mark.thorough_on_celery
def test_256_evaluators_never_share_a_point(either):
    clients, dim = clients_of(either), 300
    box = {"kind": "box", "lower": [-1] * dim, "upper": [1] * dim}
    job = clients[0].create(box, 420, strategy={"kind": "anchor"}, parallelism=1, seed=2)

    def evaluate(number):
        mine, remote = [], clients[number % len(clients)].job(job.id)
        while not (batch := remote.ask(1, wait=30)).ended:
            if batch.id:
                mine += batch.ids.tolist()
                receipt = remote.tell(batch.ids, np.sin(batch.points.mean(axis=1) * 9))
                # The client sends a tell again if its reply is lost, and that is a repeat.
                assert receipt.accepted + receipt.repeated == 1 and not receipt.conflicts
        return mine

    with ThreadPoolExecutor(256) as pool:
        shares = list(pool.map(evaluate, range(256)))
    handed, status = Counter(id_ for share in shares for id_ in share), job.status()
    assert set(handed.values()) == {1}
    assert (status["state"], status["runs"]["done"]) == ("done", len(handed))
    assert sum(map(bool, shares)) > 20


@pytest.mark.thorough
def test_100_jobs_at_once_all_finish(either):
    clients, box = clients_of(either), {"kind": "box", "lower": [0], "upper": [1]}

    def run(number):
        job = clients[number % len(clients)].create(box, 3, seed=number)
        status = jobs.serve(job, lambda points: points[:, 0] + number)
        return status["state"], [run["values"][0] - run["point"][0] for run in job.runs()]

    with ThreadPoolExecutor(100) as pool:
        for number, (state, offsets) in enumerate(pool.map(run, range(100))):
            assert state == "done"
            assert np.allclose(offsets, [number] * 3)
