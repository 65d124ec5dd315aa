import csv
import signal
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import typer
import umbridge

import ridgeprobe
from ridgeprobe.problem.seeds import run_seeds
from ridgeprobe_cli.main import app
from tests.support import jobs
from tests.support.servers import family, spare_port, until

BOUNDS = "name,lower,upper\n" + "".join(f"p{index},-1,1\n" for index in range(jobs.DIM))
SOLVER = f"""#!/bin/sh
while [ -e "$1/hold" ] && [ "$(wc -l < "$1/calls")" -ge 9 ]; do touch "$1/holding"; sleep 0.05; done
awk 'BEGIN {{ split("{" ".join(map(str, jobs.WEIGHTS))}", w) }} {{ s += w[NR] * $1 }}
     END {{ printf "%.17g\\n", 4 - 2 / (exp(s) + 1) }}'
echo run >> "$1/calls"
"""


@pytest.fixture(autouse=True)
def _files(tmp_path):
    (tmp_path / "inputs.csv").write_text(BOUNDS)
    (tmp_path / "solve").write_text(SOLVER)
    (tmp_path / "solve").chmod(0o755)
    (tmp_path / "calls").touch()


def read_csv(path):
    return list(csv.reader(path.read_text().splitlines()))


@pytest.mark.parametrize(
    ("number", "shell"),
    [
        (signal.SIGINT, "alone"),
        pytest.param(signal.SIGTERM, "served", marks=pytest.mark.thorough),
        pytest.param(signal.SIGHUP, "served", marks=pytest.mark.thorough),
    ],
)
def test_learn_resumes_and_ends_with_a_model_and_a_report(request, tmp_path, number, shell):
    run = request.getfixturevalue(shell)
    learn = ["learn", "inputs.csv", "--budget", 100, "--strategy", "anchor", "-j", 2]
    learn += ["--save", "y.npz", "--report", "y.html", "--command", "./solve", tmp_path]
    (tmp_path / "hold").touch()
    first = run.start("ridgeprobe", *learn)
    until((tmp_path / "holding").exists)
    started = family(first.pid)
    first.send_signal(number)
    assert "Traceback" not in first.communicate()[1]
    until(lambda: not any(p.is_running() and p.status() != "zombie" for p in started), 20)
    (tmp_path / "hold").unlink()
    status = run.json(*learn)
    assert "Resuming job" in run.err and "Not checked: " in run.err
    assert status["runs"]["failed"] == 0
    # The interruption may catch one run between its end and its record.
    assert 0 <= len((tmp_path / "calls").read_text().split()) - status["runs"]["done"] <= 1
    jobs.assert_learnt(ridgeprobe.load(tmp_path / "y.npz"))
    assert "p11" in (tmp_path / "y.html").read_text()
    if shell == "alone":
        assert [job["id"] for job in run.json("jobs")] == [status["id"]]


@pytest.mark.thorough
def test_ask_and_tell_by_file_then_use_the_model(served, tmp_path):
    job = served(
        "create", "inputs.csv", "--budget", 100, "--strategy", "anchor", "--parallelism", 30
    ).strip()
    path, told, seed = tmp_path / "points.csv", {}, served.json("status", job)["spec"]["seed"]
    while served.json("ask", job, "-o", path)["points"]:
        header, *rows = read_csv(path)
        if not told:
            assert "--again" in served("ask", job, "-o", path)
            assert "not stored" in served("ask", job, "-o", path, "--again", code=1)
            assert "no results yet" in served("tell", job, path, code=1)
        for row in rows:
            assert row[-2] == str(run_seeds(seed, [int(row[0])])[0])
            row[-1] = told[tuple(row[:-2])] = repr(float(jobs.ridge(np.array(row[1:-2], float))))
        path.write_text("\n".join(";".join(row) for row in [header, *rows[::-1]]))
        assert served.json("tell", job, path)["accepted"] == len(rows)
    assert served.json("tell", job, path)["repeated"] == len(rows)
    served("runs", job, "-o", "runs.csv")
    assert {tuple(row[:-3]): row[-3] for row in read_csv(tmp_path / "runs.csv")[1:]} == told

    assert "Accurate" in served("status", job)
    served("export", job, "-o", "y.npz")
    predicted = served.json("predict", "y.npz", "runs.csv", "--std")["values"]
    assert predicted == pytest.approx(
        [float(row[-3]) for row in read_csv(tmp_path / "runs.csv")[1:]], abs=0.01
    )
    assert served("predict", job, "runs.csv", "--gradient").startswith("y,d(y)/d(p0),")
    served("report", served.json("status", job)["models"]["y"])
    assert "Sensitivity" in (tmp_path / "report.html").read_text()


def test_fit_finds_the_direction_in_a_bare_table(alone, tmp_path):
    points = np.random.default_rng(0).uniform(-1, 1, (60, jobs.DIM))
    np.savetxt(tmp_path / "runs.txt", np.c_[points, jobs.ridge(points)])
    summary = alone.json("fit", "runs.txt", "--bounds", "inputs.csv")["summaries"]["y13"]
    assert abs(summary["directions"][0] @ jobs.WEIGHTS) > 0.99


def test_a_broken_evaluator_is_fixed_by_requeue(served):
    job = served("create", "inputs.csv", "--budget", 100, "--strategy", "anchor").strip()
    served("evaluate", job, "--command", "sh", "--", "-c", "echo no licence >&2; exit 2", code=1)
    assert "no licence" in served.out
    served("requeue", job, "--failed")
    assert served.json("evaluate", job, "--command", f"./solve {served.home}")["state"] == "done"
    assert served.json("extend", job, "--budget", 120)["budget"] == 120
    assert served.json("finish", job)["state"] == "done"
    assert "force" in served("delete", job, code=1)
    served("delete", job, "--force")


def test_learn_from_a_umbridge_server(served, service, stored_model):
    url = f"{service.url}/v1/models/{stored_model}/umbridge"
    found = served.json("learn", "inputs.csv", "--budget", 30, "--umbridge", url, "--gradients")
    assert abs(found["summaries"]["y"]["directions"][0] @ jobs.WEIGHTS) > 0.9999


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("learn inputs.csv --budget 9", "give one of"),
        ("learn inputs.csv --budget 9 --command ./missing", "cannot run"),
        ("learn inputs.csv --budget 9 --python nowhere:f", "No module named"),
        ("learn inputs.csv --budget 9 --command ./solve --report no/r.html", "no folder"),
        ("learn inputs.csv --budget 9 --command ./solve --rank 50", "rank"),
        ("learn inputs.csv --budget 9 --command ./solve --report inputs.csv", "would be lost"),
        ("learn inputs.csv --budget 9 --command ./solve --save m.onnx", "does not write .onnx"),
        ("export any -o m.mat", "name a .npz, .c, .py, .onnx or .fmu file"),
        ("report any -o r.pdf", "does not write .pdf"),
        ("status ../jobs", "no job|not found"),
        ("predict inputs.csv inputs.csv", "npz"),
        ("report nothing", "no file, job or model"),
        ("plan --inputs 3 --rank 4", "rank"),
        ("worker", "RIDGEPROBE_BROKER_URL"),
    ],
)
def test_mistakes_get_a_message_and_make_no_job(served, client, words, message):
    before = len(list(client.jobs()))
    error = served(*words.split(), code=1)
    assert any(part.lower() in error.lower() for part in message.split("|"))
    assert len(list(client.jobs())) == before


def test_data_beside_a_server_gets_a_message(served):
    served("jobs", "--data", "elsewhere")
    assert "--data" in served.err and "--server" in served.err


def test_a_failures_text_cannot_drive_the_terminal(served, client):
    job = client.create(jobs.BOX, 1)
    job.tell(job.ask(wait=60).ids, [None], ["\x1b]0;title\x07\x1b[2J\x9b"])
    job.wait()
    for command in ("runs", "status"):
        assert r"\x1b]0;title\x07\x1b[2J\x9b" in served(command, job.id)


def test_one_model_is_served_to_umbridge_clients_at_the_root(alone, tmp_path, model):
    model.save(tmp_path / "y.npz")
    server = alone.start("ridgeprobe", "umbridge", "y.npz", "--port", port := spare_port())
    try:
        assert f":{port}" in server.stderr.readline()
        remote, point = umbridge.HTTPModel(f"http://127.0.0.1:{port}", "forward"), [0.25] * 12
        assert remote([point]) == [[model.predict(point)]]
        assert remote.gradient(0, 0, [point], [1]) == model.gradient(point).tolist()
    finally:
        server.terminate()
    assert server.wait() == 0


def test_plan_needs_no_service(alone):
    assert "396 runs" in alone("plan", "--inputs", 200, "--rank", 2)


def test_every_command_has_examples():
    commands = typer.main.get_command(app).commands
    commands |= commands.pop("keys").commands
    assert all("Examples:" in command.epilog for command in commands.values())


def test_failure_values_are_found_declared_or_denied(served, tmp_path):
    points = np.random.default_rng(0).uniform(-1, 1, (60, 2))
    table = np.c_[points, np.where(points[:, 0] > 0.7, -9999, points.sum(axis=1))]
    np.savetxt(tmp_path / "runs.csv", table, delimiter=",", header="a,b,y", comments="")
    printed = served("fit", "runs.csv")
    assert "exactly -9999" in printed and "as shares of the mean squared gradient" in printed
    for flags, failed in ((["--failure-value", -9999], True), (["--no-failure-values"], False)):
        summary = served.json("fit", "runs.csv", *flags)["summaries"]["y"]
        assert summary["failures"]["count"] == failed * np.sum(points[:, 0] > 0.7)
    both = served("fit", "runs.csv", "--failure-value", 1, "--no-failure-values", code=1)
    assert "not both" in both


@pytest.mark.parametrize("stated", [[-9999], None], ids=["stated", "found"])
def test_requeue_takes_runs_whose_value_means_failure(served, client, stated):
    def f(x):
        return np.where(np.sin(40 * x[:, 0]) > 0.6, -9999, np.sin(3 * x[:, 0]))

    job = client.create({"kind": "box", "lower": [0], "upper": [1]}, 30, failure_values=stated)
    jobs.serve(job, f)
    failed = sum(run.outputs == [-9999] for run in job.runs())
    assert served.json("requeue", job.id, "--failed")["runs"]["waiting"] == failed > 0
    job.cancel()


def test_predictions_can_be_matched_to_rows_and_an_export_needs_its_suffix(served, model, tmp_path):
    model.save(tmp_path / "m.npz")
    zeros = ",".join(["0"] * jobs.DIM)
    (tmp_path / "points.csv").write_text(f"{zeros}\n# {zeros}\n{zeros}\n")
    header, *rows = served("predict", "m.npz", "points.csv").splitlines()
    assert (header, [row.split(",")[1] for row in rows]) == ("y,row", ["1", "3"])
    assert "name a .npz" in served("export", "m.npz", "-o", "m.xyz", code=1)
    assert not (tmp_path / "m.xyz").exists()


def test_a_key_for_another_service_does_not_stop_a_local_command(alone):
    alone.environment = alone.environment | {"RIDGEPROBE_KEY": "rp_0000_0000"}
    assert alone.json("jobs") == []


def test_a_backup_of_nothing_and_a_restore_of_another_database_are_refused(alone, tmp_path):
    assert "no database" in alone("backup", "b.db", "--data", "typo", code=1)
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("create table notes (text)")
    assert "not a ridgeprobe backup" in alone("restore", "other.db", code=1)


@pytest.mark.parametrize(
    ("line", "cause"), [("workers = 4", "workers: unknown"), ("outputs = [{size = 3}]", "name")]
)
def test_a_job_file_with_a_bad_field_is_refused(alone, tmp_path, line, cause):
    (tmp_path / "job.toml").write_text(f"budget = 9\n{line}\n[inputs]\na = [1, 2, 3]\n")
    assert cause in alone("learn", "job.toml", "--python", "math:fsum", code=1)
