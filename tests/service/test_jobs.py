"""The life of a job over HTTP, on both deployments."""

import csv
import io
import json

import numpy as np
import pytest

from ridgeprobe import ServiceError
from tests.support import jobs


@pytest.fixture
def job(either):
    return either.client().create(**jobs.QUICK)


def test_a_job_runs_to_a_model_and_keeps_every_bit(either, job):
    told = {}

    def f(points):
        told.update(zip(map(tuple, points.tolist()), jobs.ridge(points).tolist(), strict=True))
        return jobs.ridge(points)

    status = jobs.serve(job, f)
    assert status["state"] == "done"
    assert status["runs"]["done"] == len(told) <= status["budget"]
    jobs.assert_learnt(job.model())
    assert {tuple(run["point"]): run["values"][0] for run in job.runs()} == told
    header, *rows = csv.reader(
        io.StringIO(either.http.get(f"/v1/jobs/{job.id}/runs?format=csv").text)
    )
    assert header[-3:] == ["y", "status", "error"]
    assert {tuple(map(float, row[1:-3])): float(row[-3]) for row in rows} == told
    listed = either.http.get(f"/v1/jobs/{job.id}/models").json()["models"]
    assert (listed[-1]["id"], listed[-1]["final"]) == (status["models"]["y"], True)


def test_idempotency_keys_return_the_first_reply(either):
    def post(path, body, key):
        return either.http.post(f"/v1{path}", json=body, headers={"Idempotency-Key": key})

    job = post("/jobs", jobs.QUICK, "one").json()["id"]
    assert post("/jobs", jobs.QUICK, "one").json()["id"] == job
    assert post("/jobs", jobs.QUICK | {"budget": 99}, "one").status_code == 422
    first, second = (post(f"/jobs/{job}/batches", {"wait": 60}, "two").json() for _ in range(2))
    assert first == second != []
    observed = {"points": [[0] * jobs.DIM], "values": [3]}
    first, second = (post(f"/jobs/{job}/observations", observed, "three").json() for _ in range(2))
    assert first == second
    assert either.client().job(job).status()["runs"]["observed"] == 1


def test_nan_infinity_and_overflow_are_failed_runs(either, job):
    ids = job.ask(4, wait=60).ids.tolist()
    body = f'{{"ids": {ids}, "values": [NaN, -Infinity, 1e999, null], '
    body += '"errors": ["a\\u0000", null, null, "b"]}'
    assert either.http.post(f"/v1/jobs/{job.id}/results", content=body).json()["accepted"] == 4
    assert [(run["status"], run["values"]) for run in job.runs()] == [("failed", [None])] * 4


@pytest.mark.parametrize(
    "wrong",
    [
        {"ids": [0, 10**6]},
        {"ids": [0, 10**30]},
        {"values": [1]},
        {"values": [1, [1, 2]]},
        {"values": [1, "2"]},
        {"values": [1, True]},
    ],
)
def test_a_bad_tell_stores_nothing(either, job, wrong):
    job.ask(2, wait=60)
    reply = either.http.post(
        f"/v1/jobs/{job.id}/results", json={"ids": [0, 1], "values": [1, 2]} | wrong
    )
    assert reply.status_code == 422
    assert reply.json()["detail"].startswith(next(iter(wrong)))
    assert list(job.runs()) == []


def test_a_lapsed_lease_is_first_in_line_and_its_late_result_is_kept(job):
    lapsing = job.ask(500, lease_seconds=1, wait=60)
    again = job.ask(1, wait=60)
    assert again.points.tobytes() == lapsing.points[0].tobytes()
    assert job.renew(lapsing.id) == []
    assert job.tell(lapsing.ids, jobs.ridge(lapsing.points))["accepted"] == len(lapsing.ids)
    assert job.tell(again.ids, [7.0])["conflicts"] == again.ids.tolist()


def test_finish_extend_cancel_and_delete(either):
    job = either.client().create(jobs.BOX, 60, strategy={"kind": "regression"}, seed=0)
    batch = job.ask(500, wait=60)
    job.tell(batch.ids[:6], jobs.ridge(batch.points[:6]))
    job.finish()
    assert job.wait()["state"] == "done"
    assert job.model().summary.runs_used == 6
    assert job.extend(70)["state"] in ("sampling", "learning")
    assert job.cancel()["state"] == "cancelled"
    assert job.ask(wait=60).ended
    assert job.tell(batch.ids[6:], jobs.ridge(batch.points[6:]))["accepted"] == len(batch.ids) - 6
    with pytest.raises(ServiceError, match="force") as refusal:
        job.delete()
    model = job.status()["models"]["y"]
    job.delete(force=True)
    assert refusal.value.status == 409
    assert [
        either.http.get(p).status_code for p in (f"/v1/jobs/{job.id}", f"/v1/models/{model}")
    ] == [404] * 2


def test_requeue_mends_a_job_whose_evaluator_was_broken(job):
    status = jobs.serve(job, lambda points: np.full(len(points), np.nan))
    assert status["error"]["code"] == "all_runs_failed"
    job.requeue([run["id"] for run in job.runs()])
    assert jobs.serve(job)["state"] == "done"
    jobs.assert_learnt(job.model())


def test_observations_alone_are_fitted_and_outside_ones_flagged(either):
    points = np.random.default_rng(0).uniform(-1, 1, (30, 2)) * [1, 1.1]
    box = {"kind": "box", "lower": [-1, -1], "upper": [1, 1], "names": ["=cmd()", "id"]}
    job = either.client().create(box, 0, observations={"points": points, "values": points @ [1, 2]})
    assert "outside_domain" in [warning["code"] for warning in job.wait()["warnings"]]
    assert job.model().predict([0.5, 0.25]) == pytest.approx(1, abs=1e-2)
    table = either.http.get(f"/v1/jobs/{job.id}/runs?format=csv").text
    assert table.startswith("id_,'=cmd(),id,y,")


def test_jobs_and_runs_are_paged(either, job):
    jobs.serve(job)
    either.client().create(**jobs.QUICK)
    for path, field in (("/v1/jobs", "jobs"), (f"/v1/jobs/{job.id}/runs", "runs")):
        first, both = (either.http.get(path, params={"limit": limit}).json() for limit in (1, 2))
        second = either.http.get(path, params={"limit": 1, "cursor": first["next"]}).json()
        assert [row["id"] for row in first[field] + second[field]] == [
            row["id"] for row in both[field]
        ]


def test_logs_are_json_with_job_ids_and_metrics_count_requests(either, job):
    jobs.serve(job)
    assert job.id in [event["job"] for event in either.events("step_committed")]
    assert all(
        json.loads(line)["timestamp"] for line in (either.home / "log").read_text().splitlines()
    )
    metrics = either.http.get("/metrics").text
    assert 'route="tell"' in metrics
    assert 'state="done"' in metrics


def test_a_large_batch_arrives_exactly(client):
    job = client.create({"kind": "ball", "dim": 3000}, 900, strategy={"kind": "regression"}, seed=0)
    pilot = job.ask(500, wait=60)
    job.tell(pilot.ids, pilot.points[:, 0])
    batch = job.ask(60, wait=60)
    job.cancel()
    job.tell(batch.ids, batch.points[:, 0])
    stored = {run["id"]: run["point"] for run in job.runs()}
    assert batch.points.shape == (60, 3000)
    assert batch.points.tolist() == [stored[id_] for id_ in batch.ids]


def test_differences_sent_as_steps_are_the_same_points(service, client):
    job = client.create(
        {"kind": "box", "lower": [-1] * 30, "upper": [1] * 30},
        150,
        seed=0,
        strategy={"kind": "anchor"},
    )
    path, stepped = f"/v1/jobs/{job.id}/batches", 0
    for key in map(str, range(200)):
        if (batch := job.ask(17, wait=10, key=job.id + key)).ended or stepped == 3:
            break
        if not batch.id:
            continue
        whole, short = (
            service.http.post(
                path,
                json={"max_points": 17, "lease_seconds": None},
                headers={"Idempotency-Key": job.id + key, "Accept": accept},
            )
            for accept in ("application/json", "application/x-npz; steps=1")
        )
        assert whole.json()["points"] == batch.points.tolist()
        stepped += b"centres.npy" in short.content
        job.tell(batch.ids, np.sin(batch.points.mean(axis=1)) + batch.points[:, ::2].mean(1) ** 2)
    assert stepped == 3
    job.cancel()


def test_a_stated_failure_value_is_among_the_causes(client):
    runs = {"points": [[0.1], [0.5], [0.9]], "values": [1, -9999, 3]}
    box = {"kind": "box", "lower": [0], "upper": [1]}
    (cause,) = client.create(box, 0, observations=runs, failure_values=[-9999]).failures()["causes"]
    assert (cause["ids"], cause["message"]) == ([1], "its value was taken to mean failure")


def test_the_causes_say_when_there_are_more(client):
    job = client.create(jobs.BOX, 40, strategy={"kind": "regression"}, parallelism=12)
    ids = job.ask(12, wait=60).ids
    job.tell(ids, [None] * 12, [f"no {letter}" for letter in "abcdefghijkl"])
    assert (len(job.failures()["causes"]), job.failures()["unlisted"]) == (10, 2)
    job.cancel()
