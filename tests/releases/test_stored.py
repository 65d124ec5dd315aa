"""What users stored with a release opens, whole. Never rewrite the files under ``v*``."""

import html
import json
import re
import shutil
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import groupby

import numpy as np
import pytest
from scipy import stats

import ridgeprobe
from ridgeprobe.base import archive
from ridgeprobe.client.simulators import Function
from ridgeprobe.engine.step import STATE_VERSION
from tests.releases import cases, simulators
from tests.releases.freeze import serve
from tests.releases.test_interface import RELEASES
from tests.support.deployment import Deployment

SURROGATES = {"constant", "process", "networks", "additive-splines", "grid-spline", "blend"}
LIVE = cases.LIVE | cases.LIVE_IN_SPACES | cases.LIVE_AFTER_A_ROUND
STATE_CHUNKS = "SELECT job, data FROM blobs WHERE name = 'state' ORDER BY job, part"
# A variance is a small difference of large numbers, and so varies more with the processor.
ROUNDING = {"predict": 1e-6, "gradient": 1e-5, "reduce": 1e-9, "std": 1e-2}


def within(stored, current):
    """Whether ``current`` holds all that ``stored`` does. A release may add fields."""
    if isinstance(stored, dict):
        return all(within(value, current[key]) for key, value in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(current) and all(map(within, stored, current))
    return stored == current


@RELEASES
def test_every_kind_of_model_opens_and_predicts_the_same(release):
    headers = ""
    for name, expected in json.loads((release / "models/expected.json").read_text()).items():
        model = ridgeprobe.load(path := release / "models" / f"{name}.npz")
        for copy in (model, ridgeprobe.load(model.to_bytes())):
            assert within(expected["summary"], copy.summary.model_dump()), name
            assert within(expected.get("answer"), copy.answer and copy.answer.model_dump()), name
            for method, share in ROUNDING.items():
                wanted, found = (
                    np.array(expected[method]),
                    getattr(copy, method)(expected["points"]),
                )
                slack = share * np.abs(wanted).max(initial=0)
                assert found == pytest.approx(wanted, rel=0, abs=slack), (name, method)
        assert name not in cases.QUESTIONS or model.answer.text in html.unescape(model.report())
        headers += np.load(path)["header"].tobytes().decode()
    assert set(re.findall(r'"class": "([\w-]+)"', headers)) >= SURROGATES
    assert '"student": {' in headers


def resume(client, name, stored):
    """Serve a stored job to its end; return it, and the points that it asked for."""
    job, f, asked = client.job(stored["id"]), simulators.BY_JOB.get(name, simulators.ridge), []
    serve(job, lambda x: asked.append(x.tolist()) or f(x))
    return job, asked


@RELEASES
def test_every_saved_state_is_read(release):
    """A job would go on without its state, so only this test would notice one that is lost."""
    uri = f"{(release / 'jobs/backup.db').as_uri()}?immutable=1"
    with closing(sqlite3.connect(uri, uri=True)) as database:
        chunks = database.execute(STATE_CHUNKS).fetchall()
    states = [b"".join(data for _, data in own) for _, own in groupby(chunks, lambda row: row[0])]
    assert len(states) >= len(cases.LIVE)
    assert all(archive.parse("state", STATE_VERSION, state).budget >= 0 for state in states)


@RELEASES
@pytest.mark.thorough_on_celery
def test_a_database_opens_whole_and_each_job_goes_on_from_its_runs(release, backend, tmp_path):
    folder, deployment = release / "jobs", Deployment(tmp_path, backend)
    expected = json.loads((folder / "expected.json").read_text())
    jobs = expected["jobs"]
    if backend:
        assert deployment.run("restore", folder / "backup.db").returncode == 0
    else:
        (tmp_path / "data").mkdir()
        shutil.copy(folder / "ridgeprobe.db", tmp_path / "data")
    shutil.copytree(folder / "journal", tmp_path / "journal")
    with deployment, deployment.client(expected["key"]) as client, ThreadPoolExecutor(3) as pool:
        for stored in jobs.values():
            check_unchanged(client, stored)
        again = deployment.http.post(
            "/v1/jobs", json=expected["request"], headers={"Idempotency-Key": "k"}
        )
        assert again.json()["id"] == jobs["keyed"]["id"]

        live = [name for name in LIVE if name in jobs]
        ended = pool.map(lambda name: resume(client, name, jobs[name]), live)
        for name, (job, asked) in zip(live, ended, strict=True):
            check_ended(job, name, jobs[name]["runs"], asked)

        for name in (name for name in jobs if name.startswith("journal")):
            check_journal(client, name, jobs[name], tmp_path / "journal")


def check_unchanged(client, stored):
    job = client.job(stored["id"])
    assert within(stored["runs"], list(job.runs()))
    kept = {key: stored[key] for key in ("state", "models", "spec") if key in stored}
    assert within(kept, job.status())
    assert "answer" not in stored or within(stored["answer"], job.answer().model_dump())
    assert all(client.model(id_).summary.runs_used for id_ in stored["models"].values())


def check_ended(job, name, before, asked):
    fields, status = LIVE[name][0], job.status()
    assert (status["state"], status["runs"]["done"]) == ("done", len(before) + len(asked)), name
    # The check for noise makes up to three runs again. No other is.
    assert sum(run["point"] in asked for run in before) <= 3, name
    if "goal" in fields:
        CHECK_ANSWER[name](job.answer())
        return
    wanted = fields.get("strategy", cases.ANCHOR if name == "auto" else cases.REGRESSION)
    for output in status["models"]:
        summary = job.model(output).summary
        assert summary.strategy == wanted["kind"], name
        assert summary.error.nrmse < 0.05, name


def check_probability(answer):
    """P(load > 200 area), by quadrature over the area."""
    scores, weights = np.polynomial.hermite_e.hermegauss(20)
    variance = np.log1p(0.2**2)
    load = stats.lognorm(variance**0.5, scale=100 * np.exp(-variance / 2))
    exact = np.average(load.sf(200 * (1 + 0.05 * scores)), weights=weights)
    assert answer.probability == pytest.approx(exact, rel=0.15)


def check_optimum(answer):
    """The bowl's centre, (0.3, -0.2), lies 0.2 / √2 beyond the limit."""
    assert answer.feasible and answer.values["cost"] == pytest.approx(0.02, abs=0.005)


def check_optimum_of_random_inputs(answer):
    assert answer.values["y"] < -0.7


def check_calibration(answer):
    assert answer.mean == pytest.approx([1.2, 0.7], abs=0.03)


CHECK_ANSWER = {
    "probability": check_probability,
    "optimum": check_optimum,
    "optimum-of-random-inputs": check_optimum_of_random_inputs,
    "calibration": check_calibration,
}


def check_journal(client, name, stored, folder):
    """What an interrupted call's journal holds reaches its job, and is not run again."""
    lines = next(folder.glob(f"{stored['id']}-*.jsonl")).read_text().split()
    held = {entry["id"] for entry in map(json.loads, lines) if "id" in entry}
    assert len(held) > len(stored["runs"])
    simulator = name.partition("-")[2] or "ridge"
    f, made, run = getattr(simulators, simulator), [], Function.run

    def counted(self, task, signature):
        made.append(task.id)
        return run(self, task, signature)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Function, "run", counted)
        job = client.run(f, **cases.JOURNALLED[simulator])
        # A journal with no digest of the code, or one of another Python's, cannot vouch for `f`.
        assert (job.id == stored["id"]) == (name != "journal" and sys.version_info[:2] == (3, 11))
        if job.id != stored["id"]:
            assert held <= {run["id"] for run in client.job(stored["id"]).runs()}
            made.clear()
            client.evaluate(stored["id"], f)
    assert sorted([*held, *made]) == [run["id"] for run in client.job(stored["id"]).runs()]
