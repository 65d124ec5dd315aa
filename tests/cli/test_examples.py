import json
import math
import re
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

from ridgeprobe import load
from tests.support import jobs

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


def first_example(alone, service, name, figure):
    page = (ROOT / f"docs/{name}.md").read_text().replace("http://127.0.0.1:8000", service.url)
    python = re.search(r"```python\n(.*?)```", page, re.S)[1]
    return float(alone.program("python", "-c", f"{python}print({figure})"))


def test_the_tutorial(served, tmp_path):
    printed = served.program("sh", EXAMPLES / "power_grid" / "run.sh")
    assert float(re.search(r"above 4.5 is (\S+) ", printed)[1]) == pytest.approx(1.87e-3, rel=0.1)
    predicted, simulated = map(float, re.findall(r"([\d.]+) MW", printed))
    assert predicted == pytest.approx(simulated, rel=0.02)
    assert "bus8" in (tmp_path / "losses.html").read_text()


def test_the_bracket(served, tmp_path):
    printed = served.program("sh", EXAMPLES / "bracket" / "run.sh")
    sag, space = runpy.run_path(tmp_path / "bracket.py")["sag"], load(tmp_path / "sag.npz").domain
    points = space.coding.decode(space.from_unit(space.draw(np.random.default_rng(0), 20_000)))
    true = np.quantile([sag(x) for x in points], 0.99)
    assert float(re.search(r"under ([\d.]+) mm", printed)[1]) == pytest.approx(true, rel=0.07)
    assert "Output by weave" in (tmp_path / "sag.html").read_text()


def test_the_optimum_and_the_calibration(served, tmp_path):
    printed = served.program("sh", EXAMPLES / "questions" / "run.sh")
    assert float(re.search(r"within the limits is ([\d.]+)", printed)[1]) == pytest.approx(
        3.26824, rel=0.002
    )
    for bus, true in (("bus5", 75), ("bus7", 120), ("bus9", 140)):
        mean, std = map(float, re.search(rf"{bus} = ([\d.]+) ± (\d+\.?\d*)", printed).groups())
        assert abs(mean - true) < 3 * std < 4
    assert float(re.search(r"the noise of flow is (\d+\.?\d*)", printed)[1]) == pytest.approx(
        1, abs=0.3
    )

    job, runs = re.findall(r"job +(\w+)\n.*\nruns +(\d+) done", printed)[-1]
    served("extend", job, "--predict-at", "generator2=120", "--predict-at", "generator2=240")
    assert "generator2 = 240" in served("answer", job, "--predictions", "flows.csv")
    served("answer", job, "--predictions", "flows.csv")  # It may replace its own file.
    assert re.search(rf"state +done\nruns +{runs} done", served("status", job))
    columns = {"delimiter": ",", "skiprows": 10, "usecols": (3, 4, 5), "unpack": True}
    mean, lower, upper = np.loadtxt(tmp_path / "flows.csv", **columns)
    real = runpy.run_path(tmp_path / "grid.py")["flows"]([75, 120, 140, 240])
    assert (np.abs(mean - real) < upper - lower).all() and (upper - lower).max() < 6


def test_the_design_under_uncertainty(served, tmp_path):
    printed = served.program("sh", EXAMPLES / "questions" / "design.sh")
    design = [float(re.search(rf"generator{n} = ([\d.]+)", printed)[1].rstrip(".")) for n in (2, 3)]
    # The first generator makes up the loads' sum, so its 99th percentile is where that sum's is.
    stds = np.array([9, 10, 12.5])
    loads = [90, 100, 125] + 2.326 * stds**2 / np.linalg.norm(stds)
    slack = runpy.run_path(tmp_path / "grid.py")["plan"]([*design, *loads])["slack"]
    assert 147 < slack < 150.7
    report = (tmp_path / "design-losses.html").read_text()
    assert "at its limit" in printed and "at its limit" in report


def test_the_trade_off(served, tmp_path):
    printed = served.program("sh", EXAMPLES / "questions" / "trade_off.sh")
    front = np.genfromtxt(tmp_path / "front.csv", delimiter=",", names=True)
    assert front.dtype.names == ("generator2", "generator3", "losses", "slack")
    assert f"The front has {len(front)} runs" in printed and len(front) > 12
    assert (np.diff(front["losses"]) > 0).all() and (np.diff(front["slack"]) < 0).all()
    dispatch = runpy.run_path(tmp_path / "grid.py")["dispatch"]
    for *outputs, losses, slack in front:
        assert dispatch(outputs) == pytest.approx({"losses": losses, "slack": slack})
    report = (tmp_path / "trade-losses.html").read_text()
    assert "An input that changes along the front" in report and "best slack" in report


def test_the_clinic(served, tmp_path):
    printed = served.program("sh", EXAMPLES / "clinic" / "run.sh")
    day = runpy.run_path(tmp_path / "clinic.py")["mean_wait"]
    waits = np.array([day(5, 8, seed) for seed in range(4000)])
    header, row = (tmp_path / "forecast.csv").read_text(encoding="utf-8-sig").split()
    assert header == "wait,wait_noise,wait_q0.95"
    mean, noise, percentile = map(float, row.split(","))
    assert mean == pytest.approx(waits.mean(), rel=0.25)
    assert noise == pytest.approx(waits.std(), rel=0.45)
    assert 0.87 < np.mean(waits < percentile) < 0.99
    assert re.search(r"Noise is \d\d% of a run's variance", printed)


@pytest.mark.thorough
def test_the_line_flows(served, tmp_path):
    printed = served.program("sh", EXAMPLES / "line_flows" / "run.sh")
    error, claimed = map(
        float, re.search(r"error ([\d.e-]+), claimed ([\d.e-]+)", printed).groups()
    )
    assert error < 0.02 and error / 3 < claimed < 3 * error
    assert "Which inputs matter where" in (tmp_path / "flows.html").read_text()


@pytest.mark.parametrize("name", ["spaces", "curves"])
def test_a_pages_first_example(alone, service, name):
    assert first_example(alone, service, name, "model.error.nrmse") < 0.05


def test_the_python_pages_ways_to_learn(alone, service):
    page = (ROOT / "docs/python.md").read_text().replace("http://127.0.0.1:8000", service.url)
    studies = [each for each in re.findall(r"```python\n(.*?)```", page, re.S) if "model =" in each]
    check = "print('error', abs(model.predict([1.0, 2e6]) / drag([1.0, 2e6]) - 1))\n"
    printed = alone.program("python", "-c", check.join([*studies, ""]))
    assert [float(each) < 0.01 for each in re.findall(r"error (\S+)", printed)] == [True] * 3


def test_the_goals_pages_first_example(alone, service):
    scores, weights = special.roots_hermitenorm(40)
    load = stats.lognorm(np.log(1.04) ** 0.5, scale=100 / 1.04**0.5)
    true = np.average(load.sf(200 * (1 + 0.05 * scores)), weights=weights)
    found = first_example(alone, service, "goals", "answer.probability")
    assert found == pytest.approx(true, rel=0.1)


def test_the_curl_script(alone, service, require):
    require(shutil.which("curl") and shutil.which("jq"), "curl or jq")
    reply = json.loads(alone.program("sh", EXAMPLES / "curl.sh", service.url))
    assert reply["values"] == [pytest.approx(math.e, abs=0.02)]


def test_the_slurm_script_as_a_plain_process(served, client):
    job = client.create(jobs.BOX, 12)
    served.program("sh", EXAMPLES / "evaluate.sbatch", job.id, "head", "-n", "1")
    assert [run["values"][0] - run["point"][0] for run in job.runs()] == [0] * 12


def test_the_readmes_client_and_curl_lines(alone, service, require):
    require(shutil.which("curl") and shutil.which("jq"), "curl or jq")
    readme = (ROOT / "README.md").read_text().replace("http://127.0.0.1:8000", service.url)
    alone.environment["no_proxy"] = "127.0.0.1"
    python = re.search(r"```python\n(.*?)```", readme, re.S)[1]
    assert "rank 1" in alone.program("python", "-c", f"{python}print(model)")
    curl = next(block for block in re.findall(r"```sh\n(.*?)```", readme, re.S) if "curl" in block)
    assert '"accepted":1' in alone.program("sh", "-ec", curl)


def test_the_papers_pages_library_example(alone):
    example = re.findall(r"```python\n(.*?)```", (ROOT / "docs/papers.md").read_text(), re.S)[-1]
    assert alone.program("python", "-c", example).splitlines() == re.findall("# (.*)", example)
