"""Every cell is used as it was meant, or named as left out, or the file is refused."""

import logging
import re

import numpy as np
import openpyxl
import pytest
from SALib.util import read_param_file

from ridgeprobe import Box, InvalidInput
from ridgeprobe.problem.spec import Spec
from ridgeprobe.tables.table import Reading
from ridgeprobe_cli.tables.points import read_points
from ridgeprobe_cli.tables.results import read_told
from ridgeprobe_cli.tables.runs import Choice, read_runs
from tests.support.tables import read_bounds

WING = Box([0, 0, 0], [9, 9, 9], ["chord", "angle", "load"])
NAN = float("nan")


def fit(path, **choice):
    fields = read_runs(path, Reading(), Choice(**choice), None)
    rows = np.column_stack([*fields["observations"].values()])
    return [*fields["domain"].names, *fields["outputs"]], rows.tolist()


def tell(path, outputs=("y",), ignored=()):
    spec = Spec(domain=WING, budget=9, outputs=list(outputs))
    return read_told(path, Reading(), spec, *[ignored] * bool(ignored)).values.ravel().tolist()


def tell_two(path):
    return tell(path, ["drag", "lift"])


def predict(path):
    return read_points(path, Reading(), WING)[0].tolist()


def bounds(path):
    box = read_bounds(path, Reading())
    return box.names, box.lower, box.upper, box.logarithmic.tolist()


@pytest.fixture
def saved(tmp_path, caplog):
    caplog.set_level(logging.WARNING)

    def save(text):
        (path := tmp_path / "table.csv").write_text(text.replace(" / ", "\n"), encoding="utf-8")
        return path

    return save


ABY = ["a", "b", "y"], [[1.1, 2.5, 8], [2.1, 1.5, 7]]
BODY = "1.1,2.5,8 / 2.1,1.5,7"
THREE = [*ABY[1], [3, 1, 6]]
SALIB = ["a", "b"], [1, 1], [10, 20], [False, False]


@pytest.mark.parametrize(
    ("read", "text", "expected", "said"),
    [
        (
            tell,
            "id,y,message / 5,1.5, / 6,999,nicht gut",
            [1.5, 999],
            "'message'.*'nicht gut' in row 3",
        ),
        (tell, "id,y,error / 5,1.5,none / 6,999,no mesh", [1.5, NAN], ""),
        (tell, "id,y,Status / 5,1.5,OK / 6,999,Not converged", [1.5, NAN], ""),
        (tell, "id,time / 5,1.5", [1.5], "took column 'time'"),
        (tell, "id;y / 1;0,5 / 2;#¡DIV/0! / 3;Err:502 / 4;-nan(ind)", [0.5, NAN, NAN, NAN], ""),
        (tell, "y,id / 0.5,1 / #NV,2 / 1.#INF,3 / #ЗНАЧ!,4", [0.5, NAN, NAN, NAN], ""),
        (tell, "id y error / 1 0.5 / 2 nan no_mesh / 3", [0.5, NAN, NAN], ""),
        (
            fit,
            "a,b,y,status / 1.1,2.5,8,ok / 2.1,1.5,0,failed",
            (ABY[0], [ABY[1][0], [2.1, 1.5, NAN]]),
            "",
        ),
        (fit, f"Inputs,,Outputs / a,b,y / {BODY}", ABY, "row 1 'Inputs,,Outputs'"),
        (fit, f"Geometry,Load,Result / a,b,y / m,kN,N/mm2 / {BODY}", ABY, "row 1.*row 3"),
        (fit, f"a,b,y / m,1,N / {BODY}", ABY, "row 2 'm,1,N'"),
        (fit, f"m,g,T / kg,m/s2,K / {BODY}", (["m", "g", "T"], ABY[1]), "row 2"),
        (fit, "a [m]  b (N)  y / 1.1 2.5 8 / 2.1 1.5 7", (["a [m]", "b (N)", "y"], ABY[1]), ""),
        (fit, "wing span  b  y / 1.1 2.5 8 / 2.1 1.5 7", (["wing span", "b", "y"], ABY[1]), ""),
        (fit, "a,b,y,run / 1.1,2.5,8,1 / 2.1,1.5,7,2", ABY, "column 'run'"),
        (fit, "case,a,b,y / #1,1.1,2.5,8 / #2,2.1,1.5,7", ABY, "column 'case'"),
        (fit, "#,a,b,y / 1,1.1,2.5,8 / 2,2.1,1.5,7", ABY, "column '#'"),
        (fit, f"a,b,y / # 9,9,9 / {BODY}", ABY, "row 2 '# 9,9,9'.*comment"),
        (fit, "t,a,b,y / 3 mm,1.1,2.5,8 / 4 mm,2.1,1.5,7", ABY, "'t' \\(unreadable"),
        (fit, "a,b,y,when,notes / 1.1,2.5,8,2026-01-02, / 2.1,1.5,7,2026-01-03,", ABY, "'when'"),
        (fit, "CO,NO,y / 11,25,8 / 21,15,7", (["CO", "NO", "y"], [[11, 25, 8], [21, 15, 7]]), ""),
        (fit, "No.,a,b,y / 7,1.1,2.5,8 / 9,2.1,1.5,7", ABY, "'No.': it numbers the rows"),
        (fit, "0,1.1,2.5,8 / 1,2.1,1.5,7 / 2,3,1,6", (["x2", "x3", "y4"], THREE), "column 1"),
        (fit, "a,y / 4,1 / 2,5 / 7,3", (["a", "y"], [[4, 1], [2, 5], [7, 3]]), ""),
        (fit, "% a b y / 1.1 2.5 8 / 2.1 1.5 7", ABY, ""),
        (fit, f"! a,b,y / {BODY}", ABY, ""),
        (fit, 'VARIABLES = "a", "b", "y" / ZONE I=2, F=POINT / 1.1 2.5 8 / 2.1 1.5 7', ABY, "ZONE"),
        (fit, f"a,b,y / meter,degrees,newton / {BODY}", ABY, "row 2"),
        (fit, f"Inputs,,Outputs / h,t,F / {BODY}", (["h", "t", "F"], ABY[1]), "row 1"),
        (fit, "a,failure / 1,3.5 / 3,4.5", (["a", "failure"], [[1, 3.5], [3, 4.5]]), ""),
        (tell, "id,y,error / 1,0.7,0.01 / 2,0.5,nan", [0.7, 0.5], "column 'error'"),
        (tell, "id,y,error / 1,0.7,2% / 2,0.5,3%", [0.7, 0.5], "column 'error'"),
        (tell, "id,y,error / 1,0.7,0 / 2,0.5,no mesh / 3,1,<NA>", [0.7, NAN, 1], ""),
        (tell, "id,y,status / 1,0.7,0 errors / 2,0.5,2 errors", [0.7, NAN], ""),
        (tell, "id,y / 1,nan / id,y / 2,0.5 / 3,0.6", [NAN, 0.5, 0.6], "row 3"),
        (fit, "% Table: Table 1 / % a b y / 1.1 2.5 8 / 2.1 1.5 7", ABY, "row 1"),
        (fit, f"% a,b,y / {BODY}", (["% a", "b", "y"], ABY[1]), ""),
        (tell, "id\ty / 1\t1.250 / 2\t2.500", [1.25, 2.5], ""),
        (fit, "a\ty / 0.5\t1.250 / 3\t980", (["a", "y"], [[0.5, 1.25], [3, 980]]), ""),
        (fit, "a,y / 0,1 / 2,5 / 4,9 / 2,4", (["a", "y"], [[0, 1], [2, 5], [4, 9], [2, 4]]), ""),
        (bounds, "name,lower (LB),upper (UB) / a,1,10 / b,1,20", SALIB, ""),
        (tell, "id,y / 1,- / 2,0.5", [NAN, 0.5], ""),
        (predict, "# angle,chord,load / 1.0 2.0 3.0", [[2, 1, 3]], ""),
        (predict, "# angle chord load / 1.0,2.0,3.0", [[2, 1, 3]], ""),
        (predict, "# Columns: angle; chord; load / 1,5\t2\t3", [[2, 1.5, 3]], ""),
        (predict, "1,2,3 / 1.5,2.5,3.5", [[1, 2, 3], [1.5, 2.5, 3.5]], ""),
        (predict, "0,1,2 / 1.5,2.5,3.5", [[1.5, 2.5, 3.5]], "took row 1"),
        (
            bounds,
            "name,lower,upper / a,1,10 / # of blades,2,6 / b,1,20",
            SALIB,
            "row 3 '# of blades",
        ),
        (bounds, 'name,lower,upper / a,1,10 / "# b",1,20', (["a", "# b"], *SALIB[1:]), ""),
        (
            bounds,
            "name,lower,upper,unit,type / a,1,10,m,real / b,1,20,s,real",
            SALIB,
            "'unit'.*'type'",
        ),
    ],
)
def test_a_file_is_read_as_meant_and_what_is_left_out_is_named(
    saved, caplog, read, text, expected, said
):
    np.testing.assert_equal(read(saved(text)), expected)
    account = " ".join(line for line in caplog.messages if "table.csv" in line)
    assert re.search(said, account) if said else not account


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (tell, "id,y,message / 5,1.5, / 6,999,did not converge", "row 3, column 'message'"),
        (tell, "id,y,converged / 5,1.5,1 / 6,999,0 / 7,2,1", "row 3, column 'converged'"),
        (tell, "id,y,status / 5,1.5,ok / 6,999,running", "row 3.*'running'"),
        (tell, "id;chord;y / 1;0,5;1.234 / 2;0,1;2.345", "row 2.*1.234 or 1234"),
        (tell, 'id,chord,y / 1,0.5,"1,234"', "row 2.*1234 or 1.234"),
        (tell, "id,y / 1,10-100 / 2,0.5", "row 2.*not a number"),
        (tell, 'id,y,note / 1,0.5,"a / 2,0.6,b / 3,0.7,"c', "quotation opens in row 2"),
        (tell_two, "id drag lift / 1 0.5 1.2 / 2     1.3", "row 3.*which is missing"),
        (tell_two, "id drag lift / 1     1.2 / 2     1.3", "row 2.*which is missing"),
        (tell_two, "id\t\tdrag\tlift / 1\t0.5\t1.2", "one tab"),
        (fit, "a;b;y / 1,1;2,5;3,2 / #NV;1,5;1,1", "row 3, column 'a'"),
        (fit, "a,b,y / 1.1,2.5,85% / 2.1,1.5,70%", "row 2, column 'y'.*'85%'"),
        (fit, "a,b,y / 1.1,2.5,85 N / 2.1,1.5,$70", "row 2, column 'y'.*'85 N'"),
        (fit, "a,b,y / 1.1,2.5, / 2.1,1.5,", "column 'y'.*no number"),
        (fit, "a,b,y,success / 1.1,2.5,8,True / 2.1,1.5,0,False", "column 'success'"),
        (fit, "case,a,y / r1,1,2 / r2,2,3.5 / Mean,1.5,2.75 / Std,0.5,0.75", "row 4.*Mean"),
        (fit, "case,a,y / r1,1,2 / r2,2,3.5 / r3,6,1 / Keskiarvo,3,2.17", "row 5.*summary"),
        (fit, "case,a,y / r1,1,2 / r2,2,3.5 / r3,6,1 / ,9,6.5", "row 5.*summary"),
        (fit, "case,a,y / r1,1,2 / r2,2,3.5 / r3,6,1 / Stabw,2.65,1.26", "row 5.*summary"),
        (fit, "case,a,y / r1,1,2 / r2,2,3.5 / r3,6,5 / Max,6,5", "row 5.*summary"),
        (fit, "a,y,case / 1,2,r1 / 2,3.5,r2 / 1.5,2.75,Mean", "row 4.*summary"),
        (fit, "a,y / 1,2 / 2,3.5 / 6,1 / 9,6.5", "row 5.*summary"),
        (fit, "a,y / 1,2 / 2,3.5 / 6,1 / 3,2.167", "row 5.*summary"),
        (fit, "id,a,y / 1,1,2 / 2,2,3.5 / 3,6,1 / 4,9,6.5", "row 5.*summary"),
        (fit, "id,a,y / 1,1,2 / 2,2,3.5 / 3,6,1 / 2,3,2.167 / 6,9,6.5", "row 5.*summary"),
        (tell, "id,y / 0,2.25 / 1,3.5 / 2,1.5 / 3,7.25", "row 5.*summary"),
        (fit, "a\ty / 1\t1.250 / 3\t980", "row 2.*1.25 or 1250"),
        (fit, "a|y / 1|1.250 / 3|980", "row 2.*1.25 or 1250"),
        (fit, "a y / 1 1.250 / 3 980", "row 2.*1.25 or 1250"),
        (bounds, "name\tlower\tupper / a\t1\t1.250", "row 2.*1.25 or 1250"),
        (fit, "1.5,nan,nan / 2,3,4 / 4,1,5", "row 1, column 2"),
        (fit, "a,b,y / 1,5,2,5,3,5 / 2,5,1,5,4,5", "row 1.*3 names for 6"),
        (fit, "1.1 2.5 8 # run 1 / 2.1 1.5 7 # run 2", "row 1.*comment"),
        (fit, "a,b,y / 1,2,np.float64(3.5) / 2,3,np.float64(4.0)", "row 2, column 'y'"),
        (fit, "a,b,y / 1,2,##### / 2,3,#####", "row 2, column 'y'"),
        (fit, f"# a,b,y / {BODY} / # y,a,b / {BODY}", "row 4.*another order"),
        (tell, "id;chord;y / 1;1.000,5;1.001", "row 2.*1.001 or 1001"),
        (tell, "id,y / 1,0,5 / 2,1,7", "row 2.*3 cells"),
        (tell, "id,y,converged / 5,999,False", "row 2, column 'converged'"),
        (tell, "id,y,exit_code / 5,999,139", "row 2, column 'exit_code'"),
        (predict, 'VARIABLES = "load" / "chord" / "angle" / ZONE I=1 / 1 2 3', "row 3.*header"),
        (bounds, "lower,0,1 / upper,2,3", "row 1.*each input a row"),
        (predict, "# the order is angle, chord and load / 1 2 3", "row 1.*header"),
        (bounds, "name,lower,upper,type / ribs,2,6,ordinal", "row 2, column 'type'"),
        (bounds, "name,lower,upper,step / ribs,2,6,1", "row 2, column 'step'"),
        (bounds, "name,lower,upper,Art / a,0,1,real / ribs,2,6,integer", "row 3, column 'Art'"),
        (bounds, "a,0,1,real / ribs,2,6,int", "row 2, column 4"),
        (bounds, "a 1 5 10 / b 2 6 12", "add a header"),
    ],
)
def test_a_file_with_two_readings_is_refused_with_the_place(saved, read, text, message):
    with pytest.raises(InvalidInput, match=message):
        read(saved(text))


@pytest.mark.parametrize("odd", ["CAST IRON", "cast  iron"])
def test_spellings_of_a_level_are_one_level(saved, odd):
    metals = [odd, *["steel", "cast iron", "brass"] * 5][:15]
    rows = " / ".join(f"{metal},{n * n},{n % 4}.5" for n, metal in enumerate(metals))
    domain = read_runs(saved(f"metal,a,y / {rows}"), Reading(), Choice(), None)["domain"]
    assert domain.inputs[0].levels == ["brass", "cast iron", "steel"]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("Wing study / chord,angle,load / 1,2,3 / 4,5,6 / checked by hand", None),
        ("chord,angle,load / 1,2,3 / # 9,9,9 / 4,5,6", [2, 4]),
        ("chord,angle,load / 1,2,3 / ,, / 4,5,6", [2, 4]),
        ("chord,angle,load / n/a,n/a,n/a / 1,2,3 / 4,5,6", [3, 4]),
        ("unknown / 1,2,3 / 4,5,6", [2, 3]),
    ],
)
def test_points_that_are_out_of_step_with_their_rows_come_with_the_rows(saved, text, lines):
    points, found = read_points(saved(text), Reading(), WING)
    assert (points.tolist(), found) == ([[1, 2, 3], [4, 5, 6]], lines)


def test_the_user_can_set_a_doubtful_column_aside(saved, caplog):
    path = saved("id,y,message / 5,1.5,failed over to node 2")
    assert tell(path, ignored=["message"]) == [1.5]
    assert "left out column 'message'" in caplog.text


def test_a_formula_with_no_saved_value_is_named(tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "chord", "angle", "y"], [1, 1.5, 2, "=B2*C2"], [2, 2.5, 3, "=B3*C3"]):
        book.active.append(row)
    book.save(path := tmp_path / "runs.xlsx")
    for read in (fit, tell):
        with pytest.raises(InvalidInput, match=r"row 2, column 'y'.*no saved value"):
            read(path)


@pytest.mark.parametrize(
    "text",
    [
        "a 1 10 1 / b 1 20 2",
        "a,1,10,7,unif / b,1,20,9,logunif",
        "a,1,10,log / b,1,20,geometry",
        "a,1,10,norm / b,1,20,NA",
        "a:1:10 / b:1:20",
        "a:0.5:10:g1:unif / #c:0:1:g1:unif / b:1:20:g2:unif",
    ],
)
def test_salib_files_are_read_as_salib_reads_them(saved, text):
    theirs = read_param_file(path := saved(text))
    logs = [name == "logunif" for name in theirs["dists"] or ["unif"] * 2]
    assert bounds(path) == (theirs["names"], *np.transpose(theirs["bounds"]).tolist(), logs)
