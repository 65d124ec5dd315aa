import io
import sys

import numpy as np
import pytest
import umbridge

from ridgeprobe import Box, Curve, ServiceError
from ridgeprobe.client import dakota
from ridgeprobe.client.command import Command
from ridgeprobe.client.curve_files import table_results
from ridgeprobe.client.evaluator import recover
from ridgeprobe.client.journal import Journal
from ridgeprobe.client.signature import Signature
from ridgeprobe.client.simulators import Function, RunFailed, Task, outcome
from ridgeprobe.client.umbridge import UMBridge
from tests.support import jobs

T = {"name": "T", "size": 3, "axis": {"name": "time", "values": [0, 0.5, 2]}}
POINTS = np.random.default_rng(0).uniform(-1, 1, (6, jobs.DIM))


def signature(*outputs):
    return Signature.of({"domain": {"dim": 1}, "outputs": outputs})


def read(text, *outputs):
    found = signature(*outputs)
    row, cause = found.layout.read_run(table_results(text, found), "values")
    return cause or row.tolist()


@pytest.mark.parametrize(
    "text",
    [
        "7\n9\n8\n",
        "iteration 1\n5\nresult\n7 9 8\ndone\n",
        "[7., 9.\n 8.]\n",
        "0 7\r\n0.5 9\r\n\r\n2 8\r\n",
        "# time [s]  T [K]  q\n0 7.0D0 1\n.5 9 1\n2 8 1\n",
        '"q";"T (K)"\n4;7\n1;9\n3;8\n',
        "0;7,0\n0,5;9\n2;8\n",
        "time\tT\n0\t7\n0,5\t9,0\n2\t8\n",
        "T q\nK W\n7 1\n9 2\n8 3\n",
        "T t\n8 2\n9 0.5\n7 0\n",
        "t Temp\n0 7\n0.5 9\n2 8\n",
        "   T  q\n0  7  1\n1  9  5\n2  8  3\n",
        "| time | T |\n|---|---|\n| 0 | 7 |\n| 0.5 | 9 |\n| 2 | 8 |\n",
        "[[0, 7],\n [0.5, 9],\n [2, 8]]\n",
        'it is 5" long\ntime, T\n0, 7\n0.5, 9\n2, 8\n',
        "Time step,T,Heat flux\n-------\n1,7,4\n2,9,4\n3,8,4\n",
    ],
)
def test_a_curve_as_programs_write_it(text):
    assert read(text, T) == [7, 9, 8]


def test_several_outputs_and_a_field():
    q, field = {"name": "q", "size": 3}, {"name": "p", "shape": [3, 2]}
    assert read("peak = 9\nq T\n1 7\n2 9\n3 8\n", "peak", T, q) == [9, 7, 9, 8, 1, 2, 3]
    assert read("0 7 1\n.5 9 2\n2 8 3\npeak: 9\n", T, "peak", q) == [7, 9, 8, 9, 1, 2, 3]
    assert read("9\n7\n9\n8\n", "peak", T) == [9, 7, 9, 8]
    assert read("1 2\n3 4\n5 6\n", field) == [1, 2, 3, 4, 5, 6]
    assert "shape (2, 3)" in read("1 2 3\n4 5 6\n", field)
    assert read("0 7\n1 9\n2 8\n3 1\n", T) == "'T' has 4 numbers, and the job wants 3"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("7,5\n9,5\n8,5\n", "decimal point"),
        ("0 7\n0.7 9\n2 8\n", "row 2, column 1: the nearest time of the job's is 0.5"),
        ("T time\n7 0\n9 0.7\n8 2\n", "column 'time': the nearest time"),
        ("T;q\n1,250;1\n2,500;3\n3,750;2\n", "write a decimal point"),
        ("t a b\n0 7 1\n0.5 9 2\n2 8 3\n", "head the one for 'T'"),
        ("diverged\n", "no table"),
    ],
)
def test_a_doubtful_table_is_a_failed_run(text, cause):
    with pytest.raises(RunFailed, match=cause):
        read(text, T)


@pytest.mark.parametrize("size", [3, 2])
def test_a_program_may_write_an_npy_and_a_short_one_keeps_its_files(tmp_path, size):
    code = f"import numpy; numpy.save('T.npy', numpy.arange({size}))"
    run = outcome(
        Command([sys.executable, "-c", code], tmp_path, result="T.npy"),
        Task(0, np.ones(1), 77),
        signature(T),
    )
    if size == 3:
        assert run["value"].tolist() == [0, 1, 2] and not list(tmp_path.iterdir())
    else:
        assert "has 2 numbers" in run["error"] and list(tmp_path.glob("*/T.npy"))


def test_dakotas_field_responses():
    both = signature("peak", T)
    assert "ASV_4:T_3" in dakota.parameters(0, np.ones(1), both, "standard")
    for text in ("9 7 9 8", "9 peak\n7 T\n9 T\n8 T", "7 T_1\n9 T_2\n8 T_3\n9 peak"):
        assert dakota.results(text, both) == [9, 7, 9, 8]
    for text, cause in (("9 7 9", "has 3 values"), ("7\n9\n8\n9 peak", "contradict")):
        with pytest.raises(RunFailed, match=cause):
            dakota.results(text, both)


@pytest.fixture(scope="module")
def wave(service):
    def f(x):
        return jobs.wave(x)[: 29 if x[0] > 0.97 else None]

    with service.client() as client:
        yield client.run(f, jobs.BOX, 110, outputs=[Curve(**jobs.WAVE)], seed=0)


def test_curves_come_back_exactly_and_short_ones_as_failures(wave):
    runs = list(wave.runs())
    assert {run.error for run in runs if run.point[0] > 0.97} == {
        "'T' has 29 numbers, and the job wants 30"
    }
    good = [run for run in runs if run.point[0] <= 0.97]
    assert [run.outputs for run in good] == [
        [jobs.wave(np.array(run.point)).tolist()] for run in good
    ]


def test_predictions_in_every_format(wave, service, client):
    path, model = f"/v1/models/{wave.status().models['T']}", wave.model()
    assert model.predict(POINTS) == pytest.approx(jobs.wave(POINTS), abs=0.02)
    body = {"points": POINTS.tolist(), "std": True, "gradient": True}
    reply = service.http.post(f"{path}/predict", json=body).json()
    assert [np.shape(reply[name]) for name in ("values", "std", "gradients")] == [
        (6, 30),
        (6, 30),
        (6, 30, 12),
    ]
    streamed = service.http.post(
        f"{path}/predict", json=body, headers={"Accept": "application/x-npy"}
    )
    assert np.load(io.BytesIO(streamed.content)) == pytest.approx(model.predict(POINTS))
    assert client.predict(model._id, POINTS, std=True).std == pytest.approx(model.std(POINTS))
    many = service.http.post(f"{path}/predict", json=body | {"points": POINTS.tolist() * 5000})
    assert many.status_code == 413 and "x-npy" in many.text
    assert len(service.http.get(f"{path}/sobol?samples=64").json()["along"]["total"][0]) == 30
    assert len(service.http.get(f"{path}/distribution?samples=64").json()["mean"]) == 30
    assert service.http.get(f"{path}/extremes").status_code == 422


def test_umbridge_serves_the_vector_and_is_read_as_a_curve(wave, service):
    url, expected = (
        f"{service.url}/v1/models/{wave.status().models['T']}/umbridge",
        wave.model().predict(POINTS[0]),
    )
    assert umbridge.HTTPModel(url, "forward")([POINTS[0].tolist()])[0] == pytest.approx(expected)
    (simulator := UMBridge(url)).check(wave._signature())
    assert outcome(simulator, Task(0, POINTS[0], 77), wave._signature())["value"] == pytest.approx(
        expected
    )


def test_over_http_a_short_curve_is_a_failed_run_and_a_later_one_mends_it(client, service):
    job = client.create(Box([0], [1]), 3, outputs=["peak", T])
    ids = job.ask(3, wait=60).ids.tolist()
    told = {"ids": ids[:2], "values": [[1, [1, 2]], [2, [1, None, 3]]]}
    assert service.http.post(f"/v1/jobs/{job.id}/results", json=told).json()["accepted"] == 2
    assert [(run.outputs, run.error[:9]) for run in job.runs()] == [
        ([1, None], "'T' has 2"),
        ([2, None], "'T' lacks"),
    ]
    assert job.tell(ids[:1], [[1, [4, 5, 6]]]).accepted == 1
    assert job.tell(ids[:1], [[1, [4, 5, 7]]]).conflicts == ids[:1]
    header, first, _ = service.http.get(f"/v1/jobs/{job.id}/runs?format=csv").text.splitlines()
    assert "peak,T[0],T[1],T[2],status" in header and "1.0,4.0,5.0,6.0,done" in first


def test_a_journalled_curve_outlives_its_evaluator(client, tmp_path):
    job = client.create(jobs.BOX, 20, outputs=[jobs.WAVE], strategy={"kind": "regression"})
    batch, journal = job.ask(1, wait=60), Journal.start(tmp_path, job.id)
    journal.write(
        outcome(Function(jobs.wave), Task(int(batch.ids[0]), batch.points[0], 77), job._signature())
    )
    journal.close(keep=True)
    recover(job, tmp_path)
    assert [run.outputs for run in job.runs()] == [[jobs.wave(batch.points[0]).tolist()]]


def test_a_job_keeps_what_it_took_from_one_that_is_deleted(client):
    source = client.run(jobs.ridge, **jobs.QUICK)
    reusing = client.create(jobs.BOX, 0, runs_from=source)
    based = client.create(jobs.BOX, 14, base=source.model(), seed=0)
    runs = source.status().runs.done
    source.delete(force=True)
    assert reusing.wait().runs.observed == runs and reusing.model().rank == 1
    jobs.serve(based, lambda x: 2 * jobs.ridge(x))
    assert based.model().predict(POINTS) == pytest.approx(2 * jobs.ridge(POINTS), abs=0.02)
    with pytest.raises(ServiceError, match="runs_from: there is no job"):
        client.create(jobs.BOX, 9, runs_from=[source])
