import json

import pytest
import umbridge

from ridgeprobe import ServiceError
from tests.support import jobs
from tests.support.deployment import Deployment

pytestmark = pytest.mark.thorough_on_celery


@pytest.fixture(scope="module")
def shared(backend, tmp_path_factory):
    home = tmp_path_factory.mktemp("shared")
    deployment = Deployment(home, backend, require_keys=True, metrics_owners="ops, thermal")
    deployment.keys = {
        owner: json.loads(deployment.run("keys", "create", owner, "--json").stdout)
        for owner in ("aero", "thermal", "leaver")
    }
    with deployment:
        yield deployment


def bearer(shared, owner):
    return {"Authorization": f"Bearer {shared.keys[owner]['key']}"}


def test_every_job_and_model_route_is_private_to_its_owner(shared):
    job = shared.client(shared.keys["aero"]["key"]).create(**jobs.QUICK)
    batch = job.ask(1, lease_seconds=1, wait=60).id
    status = jobs.serve(job)
    spec, tried = shared.http.get("/openapi.json").json(), 0
    for template, operations in spec["paths"].items():
        for method, operation in operations.items() if "{" in template else ():
            path = template.format(job=job.id, model=status["models"]["y"], batch=batch)
            content = (
                operation.get("requestBody", {}).get("content", {}).get("application/json", {})
            )
            name = content.get("schema", {}).get("$ref", "").rpartition("/")[2]
            body = spec["components"]["schemas"].get(name, {}).get("examples", [None])[0]
            replies = [
                shared.http.request(method, path, json=body, headers=headers).status_code
                for headers in ({}, bearer(shared, "thermal"))
            ]
            assert replies == [401, 404], (method, template)
            tried += 1
    assert tried > 20
    assert job.status() == status
    assert shared.http.get("/v1/jobs", headers=bearer(shared, "thermal")).json()["jobs"] == []
    keyed = shared.url.replace("//", f"//any:{shared.keys['aero']['key']}@")
    assert umbridge.supported_models(f"{keyed}/v1/models/{status['models']['y']}/umbridge") == [
        "forward",
        "y",
    ]


def test_a_job_builds_only_on_its_owners_runs_and_models(shared):
    ours, theirs = (shared.client(shared.keys[owner]["key"]) for owner in ("aero", "thermal"))
    status = jobs.serve(ours.create(**jobs.QUICK))
    for source in ({"runs_from": [status.id]}, {"base": status.models}):
        with pytest.raises(ServiceError, match=f"{min(source)}: there is no"):
            theirs.create(jobs.BOX, 20, **source)
        ours.create(jobs.BOX, 20, **source).cancel()


def test_the_operator_can_keep_a_key_from_the_metrics(shared):
    replies = [shared.http.get("/metrics", headers=bearer(shared, o)) for o in ("thermal", "aero")]
    assert [reply.status_code for reply in replies] == [200, 403]


def test_no_key_reads_the_metrics_unless_the_operator_says(service):
    key = service.run("keys", "create", "local").stdout.strip()
    replies = [service.http.get("/metrics", headers=h) for h in ({}, {"Authorization": key})]
    assert [reply.status_code for reply in replies] == [200, 403]


def test_idempotency_keys_belong_to_their_owner(shared):
    ids = {
        shared.http.post(
            "/v1/jobs", json=jobs.QUICK, headers=bearer(shared, owner) | {"Idempotency-Key": "k"}
        ).json()["id"]
        for owner in ("aero", "leaver", "aero")
    }
    assert len(ids) == 2


def test_keys_are_stored_hashed_and_can_be_revoked(shared, tmp_path):
    key = shared.keys["leaver"]
    assert shared.run("backup", tmp_path / "all.db").returncode == 0
    assert key["key"].encode() not in (tmp_path / "all.db").read_bytes()
    assert shared.run("keys", "revoke", key["id"]).returncode == 0
    assert [row["revoked"] for row in json.loads(shared.run("keys", "list", "--json").stdout)] == [
        False,
        False,
        True,
    ]
    with pytest.raises(ServiceError, match="revoked"):
        list(shared.client(key["key"]).jobs())


@pytest.mark.thorough
def test_a_key_has_a_request_rate(tmp_path):
    deployment = Deployment(tmp_path, requests_per_minute=3, metrics_owners="a")
    headers = {"Authorization": f"Bearer {deployment.run('keys', 'create', 'a').stdout.strip()}"}
    with deployment:
        replies = [deployment.http.get("/v1/jobs", headers=headers) for _ in range(2)]
        replies += [deployment.http.get("/metrics", headers=headers) for _ in range(2)]
    assert [reply.status_code for reply in replies] == [200, 200, 200, 429]
    assert "Retry-After" in replies[-1].headers


def test_serving_beyond_loopback_without_keys_is_refused(tmp_path):
    # An address for documentation, which no machine has: nothing could be bound even by mistake.
    refused = Deployment(tmp_path).run("serve", "--host", "192.0.2.1")
    assert refused.returncode == 1
    assert "keys create" in refused.stderr


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
    ],
)
def test_without_keys_other_sites_cannot_drive_the_service(service, headers):
    assert service.http.post("/v1/jobs", json=jobs.QUICK, headers=headers).status_code == 403
    assert service.http.get("/v1/jobs", headers={"Origin": service.url}).status_code == 200
