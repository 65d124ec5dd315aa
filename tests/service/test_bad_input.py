import io
import json
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from ridgeprobe_service.app import openapi
from tests.support import jobs
from tests.support.deployment import Deployment
from tests.support.servers import send

SPEC = Path(__file__).parents[2] / "openapi" / "openapi.json"


def refusal(reply, status=422):
    assert (reply.status_code, reply.headers["Content-Type"]) == (
        status,
        "application/problem+json",
    )
    assert len(reply.content) < 3000
    return reply.json()["detail"]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"budgit": 3}, "budgit"),
        ({"budget": -1}, "budget"),
        ({"budget": "300"}, "budget"),
        ({"budget": 10**9}, "budget"),
        ({"budget": 5}, "needs"),
        ({"rank": 13}, "rank"),
        ({"outputs": ["a", "a"]}, "outputs"),
        ({"outputs": list(map(str, range(65)))}, "outputs"),
        ({"noise": {"drag": 1}}, "drag"),
        ({"name": "a\0b"}, "name"),
        ({"name": "\ud800"}, "JSON"),
        ({"domain": {"kind": "ball", "dim": 20_001}}, "dim"),
        ({"domain": jobs.BOX | {"lower": [float("nan")] * 12}}, "lower"),
        ({"observations": {"points": [[0] * 12, [0]], "values": [1, 2]}}, "observations.points"),
        ({"strategy": {"kind": "low_rank", "solver": "rpca"}}, "completion"),
    ],
)
def test_an_invalid_job_names_its_field_and_stores_nothing(service, client, change, named):
    before = len(list(client.jobs()))
    assert named in refusal(service.http.post("/v1/jobs", content=json.dumps(jobs.QUICK | change)))
    assert len(list(client.jobs())) == before


def test_malformed_bodies_are_refused(service):
    for body in (b"{", b"\xff\xfe", b"[" * 100_000, b"[]", b""):
        assert refusal(service.http.post("/v1/jobs", content=body))
    assert "Content-Type" in refusal(service.http.post("/v1/jobs", data={"a": "b"}), 415)
    assert refusal(service.http.get("/v1/jobs/%00"), 404)


def test_arrays_that_lie_are_refused(service, stored_model):
    def npy(array, **header):
        stream = io.BytesIO()
        if header:
            np.lib.format.write_array_header_1_0(
                stream, {"descr": "<f8", "fortran_order": False} | header
            )
        else:
            np.save(stream, array)
        return stream.getvalue()

    for body, named in (
        (npy(None, shape=(2**30, 12)), "header"),
        (npy(None, shape=(2**62, 0)), "header"),
        (npy(None, shape=(2**30, 2**30, 2**30, 0)), "header"),
        (npy(None, shape=(True, 0)), "header"),
        (npy(np.zeros((2, 12), complex)), "complex"),
        (npy(np.zeros((2, 12), object)), "object"),
        (npy(np.zeros((2, 11))), "12 numbers"),
        (npy(np.full((2, 12), np.inf)), "row 0"),
        (b"PK\3\4", "not a .npy"),
    ):
        path, headers = f"/v1/models/{stored_model}/predict", {"Content-Type": "application/x-npy"}
        assert named in refusal(service.http.post(path, content=body, headers=headers))


def test_a_near_miss_of_a_parameter_is_named_and_others_pass(service, stored_model):
    model, body = f"/v1/models/{stored_model}", {"points": [[0] * 12]}
    assert "`samples`" in refusal(service.http.get(f"{model}/sobol?sampels=10"))
    assert "`limit`" in refusal(service.http.get("/v1/jobs?Limit=1"))
    assert "`gradient`" in refusal(service.http.post(f"{model}/predict?gradients=1", json=body))
    assert "body" in refusal(service.http.post("/v1/jobs/any/batches?wait=5"))
    assert service.http.post(f"{model}/predict?_=17&std=1", json=body).json()["std"]


def test_a_405_allows_every_method_of_its_path(service):
    for path, allowed in (("/v1/jobs", "GET, POST"), ("/v1/jobs/any", "DELETE, GET")):
        assert refusal(reply := service.http.put(path), 405)
        assert reply.headers["Allow"] == allowed


def test_quotation_marks_are_no_part_of_an_idempotency_key(service, client):
    ids = [
        service.http.post("/v1/jobs", json=jobs.QUICK, headers={"Idempotency-Key": key}).json()[
            "id"
        ]
        for key in ('"a\\"bc"', 'a"bc', "abc")
    ]
    assert ids[0] == ids[1] != ids[2]
    for id_ in ids[1:]:
        client.job(id_).cancel()


def test_limits_on_bodies_and_live_jobs(tmp_path):
    with Deployment(tmp_path, max_body_bytes=5000, max_live_jobs=1, workers=1) as deployment:
        for content in (b" " * 6000, iter([b" " * 3000] * 2)):
            assert "5000" in refusal(deployment.http.post("/v1/jobs", content=content), 413)
        job = deployment.client().create(**jobs.QUICK)
        assert "live jobs" in refusal(deployment.http.post("/v1/jobs", json=jobs.QUICK), 429)
        job.cancel()
        assert deployment.http.post("/v1/jobs", json=jobs.QUICK).status_code == 201


def test_the_published_spec_is_current():
    assert json.loads(SPEC.read_text()) == openapi(), "run `make openapi`"


@pytest.mark.thorough
def test_schemathesis_finds_no_500_and_no_reply_off_the_schema(tmp_path):
    with Deployment(tmp_path, workers=1) as deployment:
        client = deployment.client()
        model, job = (
            jobs.serve(client.create(**jobs.QUICK))["models"]["y"],
            client.create(**jobs.QUICK),
        )
        batch = job.ask(1, wait=60).id
        # Real ids take it past the 404s. With them, waits must be short and the job kept.
        (tmp_path / "schemathesis.toml").write_text(
            f'[parameters]\n"path.job" = "{job.id}"\n"path.model" = "{model}"\n'
            f'"path.batch" = "{batch}"\n"query.wait" = 0\n"query.force" = false\n'
        )
        job.tell([0], [1.0])
        # Random jobs could keep a worker fitting for hours, and an ended job answers asks at once.
        send(deployment.stepping_processes(), signal.SIGSTOP)
        job.cancel()
        checks = "not_a_server_error,status_code_conformance,"
        checks += "content_type_conformance,response_schema_conformance"
        command = ["schemathesis", "run", SPEC, "--url", deployment.url, "--checks", checks]
        command += [
            "--phases",
            "examples,fuzzing",
            "--max-examples",
            "8",
            "--seed",
            "1",
            "--no-color",
        ]
        # With its workers stopped, the service rightly says after a while that it is not ready.
        command += ["--exclude-path", "/readyz"]
        # What would reopen the job goes last, after every ask.
        reopening = "^(extend|finish|requeue).*"
        for choice in ("--exclude-operation-id-regex", "--include-operation-id-regex"):
            done = subprocess.run(
                [*command, choice, reopening],
                cwd=tmp_path,
                env=deployment.environment,
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, done.stdout[-6000:]


def test_fields_and_runs_are_counted_however_they_are_spelt(service, client):
    spaced = "{" + ",".join(f'"k{n}\\\\" :1' for n in range(10_001)) + "}"
    assert "fields" in refusal(service.http.post("/v1/jobs", content=spaced), 413)
    job = client.create(jobs.BOX, 10, strategy={"kind": "regression"})
    route, ids = f"/v1/jobs/{job.id}/results", job.ask(wait=60).ids.tolist()
    quoting = {"ids": ids, "values": [None], "errors": ['"k": 1, ' * 10_001]}
    assert service.http.post(route, json=quoting).json()["accepted"] == 1
    many = {"ids": ids * 100_001, "values": [1] * 100_001}
    assert "in parts" in refusal(service.http.post(route, json=many), 413)
