"""What users stored with a release opens, whole. Never rewrite the files under ``v*``."""

import json
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ridgeprobe
from ridgeprobe.client.simulators import Function
from tests.releases import simulators
from tests.releases.freeze import ANCHOR, CUBE, LIVE, serve
from tests.releases.test_interface import RELEASES
from tests.support.deployment import Deployment

SURROGATES = {"constant", "process", "networks", "additive-splines", "grid-spline", "blend"}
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
            for method, share in ROUNDING.items():
                wanted, found = (
                    np.array(expected[method]),
                    getattr(copy, method)(expected["points"]),
                )
                slack = share * np.abs(wanted).max(initial=0)
                assert found == pytest.approx(wanted, rel=0, abs=slack), (name, method)
        headers += np.load(path)["header"].tobytes().decode()
    assert set(re.findall(r'"class": "([\w-]+)"', headers)) >= SURROGATES
    assert '"student": {' in headers


def resume(client, name, stored):
    """Serve a stored job to its end; return it, and the points that it asked for."""
    job, f, asked = client.job(stored["id"]), simulators.BY_JOB.get(name, simulators.ridge), []
    serve(job, lambda x: asked.append(x.tolist()) or f(x))
    return job, asked


@RELEASES
def test_a_database_opens_whole_and_each_job_goes_on_from_its_runs(release, backend, tmp_path):
    folder, deployment = release / "jobs", Deployment(tmp_path, backend)
    expected = json.loads((folder / "expected.json").read_text())
    if backend:
        assert deployment.run("restore", folder / "backup.db").returncode == 0
    else:
        (tmp_path / "data").mkdir()
        shutil.copy(folder / "ridgeprobe.db", tmp_path / "data")
    shutil.copytree(folder / "journal", tmp_path / "journal")
    with deployment, deployment.client(expected["key"]) as client, ThreadPoolExecutor(3) as pool:
        for stored in expected["jobs"].values():
            job = client.job(stored["id"])
            assert within(stored["runs"], list(job.runs()))
            assert [job.status()[key] for key in ("state", "models")] == [
                stored["state"],
                stored["models"],
            ]
            assert all(client.model(id_).summary.runs_used for id_ in stored["models"].values())
        again = deployment.http.post(
            "/v1/jobs", json=expected["request"], headers={"Idempotency-Key": "k"}
        )
        assert again.json()["id"] == expected["jobs"]["keyed"]["id"]

        ended = pool.map(lambda name: resume(client, name, expected["jobs"][name]), LIVE)
        for name, (job, asked) in zip(LIVE, ended, strict=True):
            status, before = job.status(), expected["jobs"][name]["runs"]
            assert (status["state"], status["runs"]["done"]) == ("done", len(before) + len(asked))
            assert not [run["id"] for run in before if run["point"] in asked], name
            summary = job.model(status["spec"]["outputs"][0]).summary
            wanted = LIVE[name][0].get("strategy", ANCHOR if name == "auto" else {})
            assert summary.strategy == wanted.get("kind", "regression"), name
            assert summary.error.nrmse < 0.05, name

        check_journal(client, expected["jobs"]["journal"], tmp_path / "journal")


def check_journal(client, stored, folder):
    """The interrupted call finds its job again, and makes no run that its journal holds."""
    lines = next(folder.glob(f"{stored['id']}-*.jsonl")).read_text().split()
    held = {entry["id"] for entry in map(json.loads, lines) if "id" in entry}
    assert len(held) > len(stored["runs"])
    made, run = [], Function.run

    def counted(self, id_, *rest):
        made.append(id_)
        return run(self, id_, *rest)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Function, "run", counted)
        # Bytecode, and so an unnamed function's digest, differs between versions of Python.
        if sys.version_info[:2] == (3, 11):
            assert (
                client.run(simulators.ridge, CUBE, 100, strategy=ANCHOR, seed=1).id == stored["id"]
            )
        else:
            client.evaluate(stored["id"], simulators.ridge)
    assert sorted([*held, *made]) == [run["id"] for run in client.job(stored["id"]).runs()]
