import json
import pickle
import re
import signal
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from ridgeprobe import Box, Client, InvalidInput, JobFailed, ServiceError
from ridgeprobe.client.journal import Journal
from tests.support import jobs
from tests.support.deployment import ENVIRONMENT, Deployment
from tests.support.servers import family, send, spare_port, until

CUBE, ANCHOR = Box(jobs.BOX["lower"], jobs.BOX["upper"]), {"strategy": {"kind": "anchor"}}
SCRIPT = """
import sys, time
from pathlib import Path
from ridgeprobe import Client
from tests.support import jobs

url, home = sys.argv[1], Path(sys.argv[2])

def f(x):
    while len(lines := (home / "calls").read_text().splitlines()) == 9 and (home / "hold").exists():
        (home / "holding").touch()
        time.sleep(0.02)
    with open(home / "calls", "a") as calls:
        print(x.tolist(), file=calls)
    return jobs.ridge(x)

jobs.assert_learnt(Client(url, journal=home / "journal").learn(f, **jobs.QUICK, name=home.name))
"""


def test_three_lines_give_a_model_and_leave_no_journal(client, tmp_path):
    jobs.assert_learnt(client.learn(jobs.ridge, CUBE, budget=100, **ANCHOR))
    assert list((tmp_path / "journal").iterdir()) == []


def test_replies_are_typed_and_still_the_dicts_of_their_json(client, service):
    job = client.create(CUBE, 1)
    receipt = job.tell(job.ask(wait=60).ids, [1.5])
    status, (run,) = job.wait(), job.runs()
    assert (receipt.accepted, status.runs.done, run.outputs, run.error) == (1, 1, [1.5], None)
    assert status.warnings[0].code == "not_validated"
    assert status == json.loads(json.dumps(status)) == service.http.get(f"/v1/jobs/{job.id}").json()
    assert pickle.loads(pickle.dumps(status)).runs.done == status["runs"]["done"]
    predicted, plan = (
        client.predict(
            status.models["y"], [run.point], std=True, gradient=True, noise=True, quantiles=[0.5]
        ),
        client.plan(9),
    )
    assert predicted.mean.tolist() == [1.5] and len(list(predicted.values())) == 6
    for reply in (receipt, status, status.runs, run, predicted, plan, plan.strategies[0]):
        assert set(type(reply).__annotations__) - {"_parts"} == set(reply) - {"values"}


def test_threads_serve_several_outputs_by_name(client):
    threads = set()

    def f(x):
        threads.add(threading.get_ident())
        time.sleep(0.01)
        return {"drag": 2 * x[0], "lift": jobs.ridge(x)}

    models = client.learn(f, CUBE, 120, outputs=["lift", "drag"], workers=4, **ANCHOR)
    jobs.assert_learnt(models["lift"])
    assert models["drag"].sensitivity[0] == pytest.approx(1)
    assert len(threads) > 1


def test_a_function_may_return_gradients(client):
    def f(x):
        return jobs.ridge(x), jobs.WEIGHTS / 2 / np.cosh(x @ jobs.WEIGHTS / 2) ** 2

    jobs.assert_learnt(client.learn(f, CUBE, 40, gradients=True, seed=0))


def test_an_exception_is_a_failed_run_with_its_message(client):
    calls = iter(range(1000))

    def f(x):
        if next(calls) == 7:
            raise RuntimeError("mesh failed")
        return jobs.ridge(x)

    job = client.run(f, CUBE, 100, **ANCHOR)
    assert [run["error"] for run in job.runs() if run["error"]] == ["RuntimeError: mesh failed"]
    jobs.assert_learnt(job.model())


@pytest.mark.parametrize("result", [[0.5, 1.25, 7], {"lift": 1.25}])
def test_a_function_of_the_wrong_shape_stops_at_its_first_run_which_is_kept(
    client, tmp_path, result
):
    calls = []
    cause = "returned 3 values, and the job wants 1" if isinstance(result, list) else "'y'"
    with pytest.raises(JobFailed, match=cause):
        client.learn(lambda x: calls.append(x.tolist()) or result, CUBE, 100)
    (run,) = (job := client.job(next(client.jobs())["id"])).runs()
    assert [run["point"]] == calls and "1.25" in run["error"]
    (kept,) = (tmp_path / "journal").glob("*.json")
    assert json.loads(kept.read_text()) == {"point": run["point"], "result": run["error"]}
    job.cancel()


def test_a_wrong_shape_after_good_runs_is_one_failed_run(client):
    calls = iter(range(1000))
    job = client.run(lambda x: [1, 2] if next(calls) == 3 else x[0], Box([0], [1]), 6)
    assert [job.status()["runs"][kind] for kind in ("done", "failed")] == [5, 1]


def test_a_lease_is_renewed_while_the_function_runs(client):
    calls = []

    def slow_at_first(x):
        time.sleep(0 if calls else 5)
        calls.append(x)
        return x[0]

    job = client.create(Box([0], [1]), 3, lease_seconds=2, max_attempts=1)
    watched = []
    watcher = threading.Timer(4, lambda: watched.append(job.status()["runs"]))
    watcher.start()
    assert client.evaluate(job.id, slow_at_first) == 3
    assert watched[0]["failed"] == 0


def test_mistakes_are_named():
    with pytest.raises(InvalidInput, match="http://"):
        Client("localhost:8000")
    with pytest.raises(ServiceError, match="no answer"):
        Client(f"http://127.0.0.1:{spare_port()}", patience=0).plan(3)


def held_client(deployment, home):
    """Start a client, and return it once it is inside its tenth run."""
    (home / "calls").touch()
    (home / "hold").touch()
    process = start_client(deployment, home)
    until((home / "holding").exists)
    return process


def start_client(deployment, home):
    command = [sys.executable, "-c", SCRIPT, deployment.url, home]
    return subprocess.Popen(command, cwd=Path(__file__).parents[2], env=ENVIRONMENT)


def assert_no_run_was_made_twice(deployment, home):
    (job,) = (job for job in deployment.client().jobs() if job["name"] == home.name)
    calls = (home / "calls").read_text().splitlines()
    assert len(calls) == len(set(calls)) == job["runs"]["done"]
    assert job["runs"]["failed"] == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_client_resumes_and_repeats_nothing(service, tmp_path, number):
    process = held_client(service, tmp_path)
    process.send_signal(number)
    assert process.wait() != 0
    if number == signal.SIGINT:
        counts = next(service.client().jobs())["runs"]
        assert (counts["leased"], counts["done"]) == (0, 9)
    (tmp_path / "hold").unlink()
    assert start_client(service, tmp_path).wait() == 0
    assert_no_run_was_made_twice(service, tmp_path)


@pytest.mark.parametrize("client_dies", [False, pytest.param(True, marks=pytest.mark.thorough)])
def test_a_result_finished_during_an_outage_is_kept(tmp_path, client_dies):
    with Deployment(tmp_path, workers=1) as deployment:
        process = held_client(deployment, tmp_path)
        send(family(deployment.service.pid))
        (tmp_path / "hold").unlink()
        until(lambda: len((tmp_path / "calls").read_text().splitlines()) > 9)
        time.sleep(1)
        if client_dies:
            process.kill()
            process.wait()
        deployment.start_service()
        assert (start_client(deployment, tmp_path) if client_dies else process).wait() == 0
        assert_no_run_was_made_twice(deployment, tmp_path)


def test_importing_the_client_and_the_commands_loads_nothing_heavy():
    code = "import sys, ridgeprobe_cli.main; from ridgeprobe import Client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "cvxpy", "matplotlib", "pydantic", "sqlalchemy"} & set(loaded)


class Wing:
    def __init__(self, mach, stop_at=None):
        self.mach, self.calls, self.stop_at = mach, [], stop_at

    def __call__(self, x):
        self.calls.append(x)
        if len(self.calls) == self.stop_at:
            raise KeyboardInterrupt
        return self.mach * x[0]


def test_a_job_is_resumed_by_its_own_simulator_and_by_no_other(client, caplog):
    learn = partial(client.run, domain=Box([0], [1]), budget=12, progress=False)
    with pytest.raises(KeyboardInterrupt):
        learn(first := Wing(0.3, stop_at=5))
    interrupted = next(client.jobs())["id"]
    assert learn(Wing(0.8)).id != interrupted
    assert f"Not resuming job {interrupted}" in caplog.text
    assert learn(first).id == interrupted
    assert len(first.calls) == 13


def test_a_resume_says_what_it_could_not_check_and_a_changed_default_starts_anew(client, caplog):
    def interrupted(mach, **options):
        def f(x, *, mach=mach, lock=threading.Lock()):  # noqa: B008
            raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            client.learn(f, Box([0], [1]), 12, **options)
        return next(client.jobs())["id"]

    assert interrupted(0.3) == interrupted(0.3) != interrupted(0.8)
    assert re.search("Resuming job.*Not checked: the files.*objects of type lock", caplog.text)
    assert interrupted(0.3, name="wing") == interrupted(0.8, name="wing")
    assert "HAS CHANGED" in caplog.text


def test_a_journal_states_its_version_and_a_newer_one_is_refused_and_kept(client, tmp_path):
    job = client.create(Box([0], [1]), 3)
    (journal := Journal.start(tmp_path / "journal", job.id)).close(keep=True)
    assert json.loads(journal.path.read_text()) == {"version": 2}
    journal.path.write_text('{"version": 3}\n{"run": 0}')
    with pytest.raises(InvalidInput, match="newer"):
        client.evaluate(job.id, sum)
    assert journal.path.exists()
    job.cancel()


def test_results_past_the_body_limit_go_in_parts(tmp_path):
    with Deployment(tmp_path, workers=1, max_body_bytes=5000) as deployment:
        job = deployment.client().create(Box([0], [1]), 10)
        ids = job.ask(10, wait=60).ids
        assert job.tell(ids, [None] * 10, ["x" * 1500] * 10)["accepted"] == 10
        # The job has failed for want of a value, and late numbers revive it.
        assert job.wait()["state"] == "failed"
        job.tell(ids, np.arange(10.0))
        assert job.wait()["state"] == "done"
