import numpy as np
import pandas as pd
import pytest

from ridgeprobe import InvalidInput, load
from ridgeprobe.tables.table import Reading
from ridgeprobe_cli.stating import outputs_of
from ridgeprobe_cli.tables.runs import Choice, read_runs

ALONG = np.linspace(0, 1, 6)


def f(table):
    return np.sin(table[["a"]].to_numpy() * ALONG) + table[["b"]].to_numpy()


def test_curves_travel_in_files_and_a_finer_job_builds_on_them(served, client, tmp_path):
    (tmp_path / "inputs.csv").write_text("name,lower,upper\na,0,2\nb,0,1\n")
    job = served("create", "inputs.csv", "--budget", 10, "--curve", "p=2x3", "--seed", 0).strip()
    served("ask", job, "-o", "points.csv")
    table = pd.read_csv(tmp_path / "points.csv")
    table[[f"p[{n}]" for n in range(6)]] = f(table)
    table.loc[0, "p[4]"] = np.nan
    table.to_csv(tmp_path / "points.csv", index=False)
    assert "10 results (1 failed" in served("tell", job, "points.csv")
    served("runs", job, "-o", "runs.csv")
    assert "lacks a number at entry 4" in (tmp_path / "runs.csv").read_text()
    client.job(job).wait()
    served("fit", "runs.csv", "--output", "p", "--runs-from", job, "--base", job, "--save", "p.npz")
    served("predict", "p.npz", "points.csv", "--std", "-o", "p.csv")
    predicted = pd.read_csv(tmp_path / "p.csv")
    assert list(predicted)[5:7] == ["p[5]", "p_std[0]"]
    assert predicted.to_numpy()[:, :6] == pytest.approx(f(table), abs=0.1)
    assert load(tmp_path / "p.npz").summary.runs_used == 18


@pytest.mark.parametrize(
    ("header", "entry", "curve"),
    [
        ("t0,t0.5,t2,t3", "T=t0..t3", {"axis": {"name": "t", "values": [0, 0.5, 2, 3]}}),
        ("x=1,x=2,x=3,x=4", "T=x=*", {"axis": {"name": "x", "values": [1, 2, 3, 4]}}),
        ("nw,ne,sw,se", "T=2..5:2x2", {"shape": [2, 2]}),
    ],
)
def test_a_wide_table(tmp_path, header, entry, curve):
    (path := tmp_path / "wide.csv").write_text(f"a,{header},Re=5\n0.1,1,2,3,4,9\n0.7,5,6,7,8,3\n")
    fields = read_runs(path, Reading(), Choice(["Re=5", entry]), None)
    assert fields["outputs"][0] == "Re=5" and fields["domain"].labels == ["a"]
    assert fields["outputs"][1].model_dump() == {"name": "T", "size": 4} | curve
    assert fields["observations"]["values"].tolist() == [[9, 1, 2, 3, 4], [3, 5, 6, 7, 8]]


def test_curves_as_options():
    _, curve, field = outputs_of(["y"], ["T = 3", "p=2x4"], "time=-1..1e1")
    assert (curve.axis.values, field.size, field.axis) == ([-1, 4.5, 10], 8, None)
    for curves, axis, cause in (
        (["T"], None, "NAME=SIZE"),
        (["T=3"], "t", "--axis"),
        (["T=0"], None, "size"),
    ):
        with pytest.raises(InvalidInput, match=cause):
            outputs_of(None, curves, axis)
