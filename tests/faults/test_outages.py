"""A database that is away or full, and a service that is told to stop."""

import resource
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import jobs
from tests.support.deployment import Deployment
from tests.support.servers import family, until


def refused_then_kept(deployment, break_it, fix_it, cause):
    job = deployment.client().create(**jobs.QUICK)
    batch = job.ask(2, wait=60)
    values = jobs.ridge(batch.points).tolist()
    job.tell(batch.ids[:1], values[:1])
    told = {"ids": batch.ids.tolist(), "values": values}
    break_it()
    try:
        reply = deployment.http.post(f"/v1/jobs/{job.id}/results", json=told)
        ready = deployment.http.get("/readyz")
    finally:
        fix_it()
    assert reply.status_code == 503
    assert (ready.status_code, ready.json()["database"]) == (503, False)
    assert cause in reply.json()["detail"] and cause in ready.json()["cause"]
    assert reply.headers["Retry-After"].isdecimal()
    assert reply.headers["Content-Type"] == "application/problem+json"
    assert job.tell(**told) == {"accepted": 1, "repeated": 1, "conflicts": []}
    jobs.serve(job)
    jobs.assert_learnt(job.model())


def test_while_postgres_is_away_requests_get_503(celery_backend, tmp_path):
    with Deployment(tmp_path, celery_backend, claim_seconds=2) as deployment:

        def crash():
            celery_backend.crash()
            for _ in range(20):
                assert deployment.http.get("/v1/jobs").status_code == 503
            # One line for each cause: the connection was lost, and then refused.
            assert 1 <= len(deployment.events("unavailable")) <= 3

        refused_then_kept(deployment, crash, celery_backend.start, "cannot be reached")


@pytest.mark.thorough_on_celery
def test_a_full_disk_refuses_results_and_loses_none(backend, tmp_path, require):
    require(hasattr(resource, "prlimit"), "prlimit")
    with Deployment(tmp_path, backend, claim_seconds=2) as deployment:
        writer = backend.process if backend else deployment.service

        def limit(size):
            # Every write to a file then fails, as on a full disk.
            for process in family(writer.pid):
                (backend.limit_files if backend else limit_files)(process.pid, size)

        def fix():
            if backend:
                backend.crash()
                backend.start()
            else:
                limit(resource.RLIM_INFINITY)

        # PostgreSQL shuts down when it cannot write its log.
        refused_then_kept(deployment, lambda: limit(1), fix, "cannot be" if backend else "disk")


def limit_files(pid, size):
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@pytest.mark.thorough_on_celery
def test_sigterm_answers_waiting_clients_and_leaves_no_process(backend, tmp_path):
    with Deployment(tmp_path, backend) as deployment, ThreadPoolExecutor() as pool:
        job = deployment.client().create(**jobs.QUICK)
        held = job.ask(500, wait=60)
        waiting = pool.submit(
            deployment.http.post, f"/v1/jobs/{job.id}/batches", json={"wait": 100}
        )
        time.sleep(1)
        tops = [deployment.service, *deployment.workers]
        processes = [process for top in tops for process in family(top.pid)]
        for top in tops:
            top.terminate()
        assert waiting.result().json()["ids"] == []
        assert [top.wait(60) for top in tops] == [0] * len(tops)
        until(lambda: not any(p.is_running() and p.status() != "zombie" for p in processes))
        deployment.start_service()
        assert job.renew(held.id) == held.ids.tolist()


@pytest.mark.parametrize("part", [pytest.param("broker", marks=pytest.mark.thorough), "worker"])
def test_readiness_names_the_part_that_is_down(celery_backend, tmp_path, part):
    with Deployment(tmp_path, celery_backend, claim_seconds=2) as deployment:
        until(lambda: deployment.http.get("/readyz").is_success)
        deployment.redis.close() if part == "broker" else deployment.workers[0].terminate()
        until(lambda: not deployment.http.get("/readyz").is_success)
        assert deployment.http.get("/readyz").json()[part] is False
        assert deployment.http.post("/v1/jobs", json=jobs.QUICK).status_code == 201
