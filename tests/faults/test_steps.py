"""Steps that are slow, paused or fatal."""

import signal
import time
from pathlib import Path

import psutil
import pytest

from tests.support import jobs
from tests.support.deployment import Deployment
from tests.support.servers import until

CLAIM_SECONDS = 2
SABOTAGE = {"PYTHONPATH": str(Path(__file__).parent.parent / "support" / "sabotage")}


pytestmark = pytest.mark.thorough_on_celery


@pytest.fixture(scope="module")
def deployment(backend, tmp_path_factory):
    home = tmp_path_factory.mktemp("steps")
    with Deployment(home, backend, SABOTAGE, claim_seconds=CLAIM_SECONDS, workers=2) as deployment:
        yield deployment


def held_job(client, path):
    """Return a job whose second step waits for the file ``path``.go, and the process in it."""
    job = client.create(**jobs.QUICK, name=f"hold:{path}")
    batch = job.ask(500, wait=60)
    job.tell(batch.ids, jobs.ridge(batch.points))
    return job, psutil.Process(int(until(lambda: path.exists() and path.read_text())))


def events(deployment, name, job):
    return [event for event in deployment.events(name) if event["job"] == job.id]


def test_a_step_longer_than_its_lease_keeps_it_and_delays_no_other_job(deployment, tmp_path):
    client = deployment.client()
    job, _ = held_job(client, tmp_path / "held")
    assert jobs.serve(client.create(**jobs.QUICK))["state"] == "done"
    time.sleep(2 * CLAIM_SECONDS)
    assert job.status()["state"] == "learning"
    (tmp_path / "held.go").touch()
    assert jobs.serve(job)["state"] == "done"
    assert not events(deployment, "step_superseded", job)


def test_a_worker_paused_past_its_lease_cannot_commit(deployment, tmp_path):
    job, worker = held_job(deployment.client(), tmp_path / "held")
    worker.send_signal(signal.SIGSTOP)
    try:
        before = jobs.serve(job)
    finally:
        (tmp_path / "held.go").touch()
        worker.send_signal(signal.SIGCONT)
    until(lambda: events(deployment, "step_superseded", job))
    assert job.status() == before
    jobs.assert_learnt(job.model())


@pytest.mark.parametrize(("name", "cause"), [("raise", "the step went wrong"), ("die", "worker")])
def test_a_step_that_always_crashes_fails_its_job_alone(deployment, name, cause):
    client = deployment.client()
    status = jobs.serve(job := client.create(**jobs.QUICK, name=name))
    assert (status["state"], status["error"]["code"]) == ("failed", "worker_error")
    assert cause in status["error"]["message"]
    assert len(list(job.runs())) == status["runs"]["done"] > 0
    assert jobs.serve(client.create(**jobs.QUICK))["state"] == "done"
