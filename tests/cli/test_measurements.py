"""The table of measurements, and a calibration from it on the command line."""

import numpy as np
import pytest

from ridgeprobe import InvalidInput
from ridgeprobe.base.fields import plain
from ridgeprobe.client.signature import Signature
from ridgeprobe.tables.table import Reading
from ridgeprobe_cli.asking import QuestionFlags
from ridgeprobe_cli.tables.measurements import read_measurements

INPUTS = [{"name": "loss"}, {"name": "power"}, {"name": "finish", "levels": ["bare", "painted"]}]
CURVE = {"name": "T", "size": 3, "axis": {"name": "time", "values": [0, 0.5, 2]}}
SIGNATURE = Signature.of({"domain": {"inputs": INPUTS}, "outputs": ["peak", "mass", CURVE]})


@pytest.mark.parametrize(
    ("text", "std", "data"),
    [
        ("T\n7\n8\n9\n", 0.1, {"T": ([7, 8, 9], [0.1] * 3)}),
        ("Time (s);T (K);sd\n2;9,5;0,2\n0;7;0,1\n", None, {"T": ([7, -1, 9.5], [0.1, -1, 0.2])}),
        (
            "entry,T,peak,T_std,peak_std\n1,8,3,1,2\n2,,,,\n",
            None,
            {"peak": ([3], [2]), "T": ([-1, 8, -1], [-1, 1, -1])},
        ),
        ("output,value,std\nMass [kg],4,0.5\npeak,,\n", None, {"mass": ([4], [0.5])}),
        ("T,t,std\n9,2,1\n8,0.5,1\n7,0,1\n", None, {"T": ([7, 8, 9], [1] * 3)}),
        ("id,T,when,std\n1,8,0.5,1\n2,9,2,1\n3,7,0,1\n", None, {"T": ([7, 8, 9], [1] * 3)}),
        ("time,t\n０,7\n0.5,8\n2,9\n", 1, {"T": ([7, 8, 9], [1] * 3)}),
        ("t (s),T (K),peak\n2,9,\n0.5,8,\n0,7,\n", 1, {"T": ([7, 8, 9], [1] * 3)}),
    ],
)
def test_measurements_in_a_table(tmp_path, text, std, data):
    (path := tmp_path / "data.csv").write_text(text)
    found = read_measurements(path, Reading(), SIGNATURE, std)[0]["data"]
    assert {
        y: tuple(np.nan_to_num(np.ravel(a), nan=-1).tolist() for a in own.values())
        for y, own in found.items()
    } == data


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,T,error\n0,7,1\n", "column 'error': if this is one standard deviation"),
        ("T,std\n7,1\n8,1\n", "2 rows for the 3 entries"),
        ("time,T,std\n2.7,7,1\n", "row 2, column 'time': the simulator's time runs from 0 to 2"),
        ("volts,time,T,std\n1,0,7,1\n2,0,8,1\n", "column 'volts': it seems to be a condition"),
        ("finish,time,T,std\nmatt,0,7,1\n", "row 2.*'matt' is not one of bare, painted"),
        (
            "watts,time,T\n40,0.1,1\n40,1.9,5\n40,2,4\n70,0.2,3\n70,1.8,8\n",
            "column 'watts': it seems",
        ),
        ("powr,time,T,std\n40,0,7,1\n", "column 'powr'.*did you mean 'power'"),
        ("power,time,T,std\n40,0,7,1\n,2,8,1\n", "row 3.*lacks the condition 'power'"),
        ("power,T,std\n40,7,1\n40,8,1\n40,9.5,1\n70,8,1\n", "1 rows for the 3 entries"),
        ("time,peak,std\n0,1,1\n0.5,2,1\n", "column 'time': it seems to be a condition"),
        ("time,T,peak\n0,7,3\n0.5,8,3\n2,9.5,3\n", "'peak' is the same in 3 rows"),
        ("p,std\n1,1\n", "head a column"),
        ("t,Temp,std\n0,7,1\n0.5,8,1\n2,9,1\n", "head a column"),
        ("time_s,T,std\n0,7,1\n1,8,1\n2,9,1\n", "nearest time"),
        ("time,T,std (%)\n0,7,1\n", "in % and in its own units"),
        ("time,T,std\ns,K,[%]\n0,7,1\n", "in % and in K"),
        ("time,T (K),std (mK)\n0,7,100\n", "in K and in mK"),
        ("output,value (kg),std (g)\nmass,7,100\n", "in g and in kg"),
        ("T,t,std\n9,2000,1\n8,500,1\n7,0,1\n", "column 't': the nearest time"),
        ("T,a,b,std\n9,2,0,1\n8,0.5,0.5,1\n7,0,2,1\n", "could be the axis"),
        ("id,T,std\n1,7,1\n2,8,1\nmean,7.5,1\n", "row 4.*summary"),
        ("T,std\n7.13,1\n8.2,1\n9.4,1\n24.73,3\n", "row 5.*summary"),
    ],
)
def test_doubtful_measurements_are_refused(tmp_path, text, cause):
    (path := tmp_path / "data.csv").write_text(text)
    with pytest.raises(InvalidInput, match=cause):
        read_measurements(path, Reading(), SIGNATURE, None)


def experiments_in(tmp_path, text, relative=False):
    (path := tmp_path / "data.csv").write_text(text)
    found = plain(read_measurements(path, Reading(), SIGNATURE, None, relative))
    return [(each["conditions"], each["data"]) for each in found]


@pytest.mark.parametrize(
    "text",
    [
        "power,finish,time,T,peak\n40,bare,0.7,7,\n70,painted,1,9,3\n40,bare,0.7,7.2,\n",
        "Test;Power (W);Finish;Time [s];T;peak\nA;40;Bare;0,7;7;\nB;70;PAINTED;1;9;3\n"
        "C;40;bare;0,7;7,2;\n",
        "power,finish,time,T,peak\n40,bare,0.7,7,\n70,painted,1,9,\n70,painted,,,3\n40,bare,0.7,7.2,\n",
        "power,finish,time,output,value\n40,bare,0.7,T,7\n70,painted,1,T,9\n70,painted,,peak,3\n40,bare,0.7,T,7.2\n",
    ],
)
def test_one_table_holds_experiments_repeats_and_readings_between_entries(tmp_path, text):
    assert experiments_in(tmp_path, text) == [
        ({"power": 40, "finish": "bare"}, {"T": {"values": [7, 7.2], "at": [0.7, 0.7]}}),
        (
            {"power": 70, "finish": "painted"},
            {"T": {"values": [9], "at": [1]}, "peak": {"values": [3]}},
        ),
    ]


def test_a_scalars_repeated_readings_are_experiments_and_errors_may_be_shares(tmp_path):
    found = experiments_in(tmp_path, "power,peak,std (%)\n40,3,5\n40,3.5,10\n", relative=True)
    assert found == [
        ({"power": 40}, {"peak": {"values": [value], "std": [share], "relative": True}})
        for value, share in ((3, 0.05), (3.5, 0.1))
    ]


def test_several_files_and_the_options_make_one_goal(tmp_path):
    files = [tmp_path / name for name in ("peak.csv", "mass.csv")]
    for file in files:
        file.write_text(f"power,{file.stem},std\n40,1,1\n70,3,1\n")
    none = dict.fromkeys(QuestionFlags.__dataclass_fields__)
    asked = {"match": files, "no_discrepancy": True, "predict_at": ["power=1e2, finish=Bare"]}
    goal = QuestionFlags(**none | asked).question(SIGNATURE, Reading())
    assert [list(each["data"]) for each in goal["experiments"]] == [["peak", "mass"]] * 2
    assert goal["predict_at"] == [{"power": 100, "finish": "bare"}] and goal["discrepancy"] is False
    for flags, cause in (
        ({"match": files[:1] * 2}, "two files have data of 'peak'"),
        ({"match": files, "predict_at": ["115"]}, "write '115' as power=115"),
        ({"relative": True}, "--relative needs --match"),
    ):
        with pytest.raises(InvalidInput, match=cause):
            QuestionFlags(**none | flags).question(SIGNATURE, Reading())
