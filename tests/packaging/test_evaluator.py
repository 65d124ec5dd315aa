"""An evaluator's small install, on a system that lacks POSIX's process groups and signals."""

import sys
from pathlib import Path

import psutil
import pytest
from packaging.requirements import Requirement

from ridgeprobe import load
from tests.cli.conftest import Shell
from tests.support import jobs
from tests.support.installs import python_with, site_of
from tests.support.servers import until

ROOT = Path(__file__).parents[2]
# psutil and asyncio choose their code by platform, so they get to see this one first.
NO_POSIX = """\
import asyncio, multiprocessing.resource_tracker, os, psutil, signal
del os.killpg, os.setsid, os.nice, os.getpgid, signal.SIGHUP
"""
HANGS = """\
import os, subprocess, sys
def run(x):
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
    open(os.environ["PIDS"], "a").write(f"{child.pid} ")
    child.wait()
if __name__ == "__main__":
    run(0)
"""


@pytest.fixture
def slim(tmp_path, service):
    lines = map(Requirement, (ROOT / "requirements/evaluator.txt").read_text().splitlines())
    names = [line.name for line in lines if not line.marker or line.marker.evaluate()]
    python, shell = python_with(tmp_path / "slim", names), Shell(tmp_path, service.url)
    (site_of(tmp_path / "slim") / "sitecustomize.py").write_text(NO_POSIX)
    shell.environment["PYTHONPATH"] = ":".join(str(ROOT / part) for part in ("", "cli", "store"))
    shell.environment["PIDS"] = str(tmp_path / "pids")
    return lambda *words, code=0: shell.program(python, "-m", "ridgeprobe_cli", *words, code=code)


def test_it_asks_tells_evaluates_and_predicts(slim, client, tmp_path):
    job = client.create({"kind": "box", "lower": [0, 0], "upper": [1, 1]}, 14)
    slim("ask", job.id, "--max-points", "1", "-o", "points.csv")
    header, row = (tmp_path / "points.csv").read_text(encoding="utf-8-sig").splitlines()
    first = row.split(",")[header.split(",").index("x0")]
    (tmp_path / "results.csv").write_text(f"id,y\n{row.split(',')[0]},{first}\n")
    slim("tell", job.id, "results.csv")
    slim("evaluate", job.id, "--command", "head -n 1")
    slim("export", job.id, "-o", "y.npz")
    assert load(tmp_path / "y.npz").summary.runs_used == 14
    (tmp_path / "new.csv").write_text("x0,x1\n0.25,0.5\n")
    printed = slim("predict", "y.npz", "new.csv").splitlines()
    found = dict(zip(*(line.split(",") for line in printed), strict=True))
    assert float(found["y"]) == pytest.approx(0.25, abs=1e-3)
    assert "pip install ridgeprobe" in slim("report", "y.npz", code=1)


@pytest.mark.parametrize(
    "how", [("--python", "hangs:run"), ("--command", f"{sys.executable} hangs.py")]
)
def test_a_time_out_ends_all_that_the_run_started(slim, client, tmp_path, how):
    (tmp_path / "hangs.py").write_text(HANGS)
    job = client.create(jobs.BOX, 1)
    slim("evaluate", job.id, *how, "--timeout", "2", code=1)
    (cause,) = job.failures()["causes"]
    assert cause["message"].startswith("timed out after 2 s")
    (pid,) = map(int, (tmp_path / "pids").read_text().split())
    until(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie")
