import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ridgeprobe import Box, InvalidInput
from ridgeprobe.problem.spec import Spec
from ridgeprobe.tables.table import Reading
from ridgeprobe.tables.writing import write_rows
from ridgeprobe_cli.tables.points import read_points
from ridgeprobe_cli.tables.results import compare, read_told
from ridgeprobe_cli.tables.runs import Choice, read_runs
from tests.support.tables import read_bounds

BOX = Box([0.1, 1e3], [0.45, 1e6], ["länge", "Re"], ["linear", "log"])
SPEC = Spec(domain=BOX, budget=9, outputs=["drag"])
CLEAN = "name,lower,upper,scale\nlänge,0.1,0.45,linear\nRe,1000,1e6,log\n"


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (path := tmp_path / "table.csv").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return path

    return save


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", " , "),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ",").replace("1000", "1.000"),
        "Wing study,,,\nVersion,2,,\n\n"
        + CLEAN.replace("\n", "\n,,,\n")
        + "Source: the 2026 tests\n",
        ',Max,Parameter,Unit,MIN,Scale\n0,4.5D-01,länge,m,.1,\n1,1.0d+06,Re,-,"1,000.0",LOG\n',
        "# name lower upper\nlänge 0.1 0.45 g1 unif\n# a note, 3\nRe\t1000  1000000 g2 logunif\n",
        "# name and type of each input\nlänge, 0.1, 0.45\nRe, 1000, 1e6, log\n",
        "länge,0.1,0.45\nRe,1000,1e6,log\n",
    ],
)
def test_bounds_as_people_save_them(saved, content):
    assert read_bounds(saved(content), Reading()) == BOX


@pytest.mark.parametrize("name", ["chord", "Δp", "温度", "é", "θ²"])
def test_utf_8_is_never_taken_for_another_encoding(saved, name):
    box = read_bounds(saved(f"name,lower,upper\n{name},−2.5,12.25\nb,0,1\n"), Reading())
    assert (box.names, box.lower) == ([name, "b"], [-2.5, 0])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        (b"\0\1\2" * 50, "not text"),
        ("name;lower;upper\na;1;1,234\n", "row 2.*1.234 or 1234|row 2.*1234 or 1.234"),
        ("name,lower,upper\na,0,1\nb,0,5,1,5\n", "row 3.*5 cells"),
        ("name,lower,upper\na,0,1\nb,,1\n", "row 3, column 'lower'.*empty"),
        ("name,lower,upper\na,0,1\nb,low,high\n", "row 3.*not a number"),
        ("name,lower,upper\na,0,1\nb\n", "row 3"),
        ("name,lower,upper\na,0,1\na,0,2\n", "row 3.*row 2"),
        ("name,lower,upper\na,2,1\n", "row 2.*swap"),
        ("name,mean,sd\na,2,1\n", "`lower` and `upper`"),
        ("a 0 1 g unif\nb 0 1 g cauchy\n", "row 2.*'cauchy'"),
        ("a 0.5 0.1 0.9\nb 0.5 0.2 0.7\n", "add a header"),
    ],
)
def test_doubtful_bounds_name_the_row_and_the_cause(saved, content, message):
    with pytest.raises(InvalidInput, match=message):
        read_bounds(saved(content), Reading())


def test_the_decimal_option_settles_a_doubt(saved):
    path = saved("name;lower;upper\na;1;1,234\n")
    assert [read_bounds(path, Reading(mark)).upper for mark in ("comma", "point")] == [
        [1.234],
        [1234],
    ]


def test_a_workbook_with_several_tables_needs_its_sheet_named(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes only"])
    for title, upper in (("Old", 1), ("New", 2)):
        for row in (["Name", "Lower", "Upper"], ["a", 0, upper]):
            (book[title] if title in book else book.create_sheet(title)).append(row)
    book.save(path := tmp_path / "bounds.xlsx")
    assert read_bounds(path, Reading(sheet="new")).upper == [2]
    with pytest.raises(InvalidInput, match="--sheet"):
        read_bounds(path, Reading())


finite = st.floats(-1e150, 1e150)


@given(
    st.lists(st.tuples(finite, finite), min_size=1, max_size=5),
    st.sampled_from(["csv", "tsv", "xlsx"]),
    st.sampled_from(["=1+1", "-x", "@a;b", 'say "a, b"', "#1"]),
)
def test_what_is_written_reads_back_to_the_bit(tmp_path_factory, rows, suffix, name):
    write_rows(
        path := tmp_path_factory.getbasetemp() / f"points.{suffix}", [["other", name], *rows]
    )
    found, _ = read_points(path, Reading(), Box([0, 0], [1, 1], [name, "other"]))
    assert found[:, ::-1].tolist() == [list(row) for row in rows]
    if suffix == "xlsx":
        assert openpyxl.load_workbook(path).active["B1"].data_type == "s"
    else:
        assert name[0] not in "=-@" or f"'{name}" in path.read_text()


def test_points_are_matched_by_name_or_position(saved):
    for content in ("Run,RE,Länge (m),note\n1,2e3,0.2,a\n2,3e3,0.3,b", "0.2 2000\n0.3 3000"):
        assert read_points(saved(content), Reading(), BOX)[0].tolist() == [[0.2, 2e3], [0.3, 3e3]]
    with pytest.raises(InvalidInput, match="no column 'Re'"):
        read_points(saved("länge,mach\n0.2,0.8\n"), Reading(), BOX)


def test_results_tell_blank_from_failed(saved):
    told = read_told(
        saved("Drag;ID;error\n1,5D-3;4;\n;5;\nNaN;6;\n#DIV/0!;7;\n;8;no mesh\n"), Reading(), SPEC
    )
    assert (told.ids, told.ready) == ([4, 5, 6, 7, 8], [True, False, True, True, True])
    assert np.array_equal(told.values[:, 0], [0.0015, *[np.nan] * 4], equal_nan=True)
    assert told.errors[-1] == "no mesh"
    assert read_told(saved("4 0.5\n5 0.25\n"), Reading(), SPEC).values.tolist() == [[0.5], [0.25]]


def test_inputs_in_a_results_file_are_checked_against_the_points_asked(saved):
    asked = {0: [0.2000004, 2e3], 1: [0.2000014, 2e3], 2: [0.4, 9e5]}

    def check(rows):
        return compare(read_told(saved(f"id,länge,Re,drag\n{rows}"), Reading(), SPEC), SPEC, asked)

    assert check("0,0.2000004,2000,1\n2,0.4000001,9e5,1") is None
    assert "rounded by 40%" in check("0,0.2,2000,1")
    for rows, message in (("2,0.2,2000,1", "out of step"), ("3,0.2,2000,1", "no point 3")):
        with pytest.raises(InvalidInput, match=message):
            check(rows)


@pytest.mark.parametrize(
    ("header", "choice", "names", "gradients"),
    [
        ("Run,a,b,c,y,da,db,dc", Choice(outputs=["y"]), ["a", "b", "c"], False),
        ("Run,a,b,c,y,dy01,dy02,dy03", Choice(["Y"], gradients=["dy*"]), ["a", "b", "c"], True),
        ("id,a,b,c,y,d(y)/d(a),d(y)/d(b),d(y)/d(c)", Choice(["y"]), ["a", "b", "c"], True),
        ("Run,a,z,c,y,dz1,dz2,dz3", Choice(["y"], ignored=["z"]), ["a", "c"], False),
        (",a,b,c,y,p,dp,q", Choice(["y"], ignored=["b,c"]), ["a", "p", "dp", "q"], False),
        (",0,1,2,3,4,5,6", Choice(["3"], inputs=["0..2"]), ["0", "1", "2"], False),
        ("", Choice(["5"], inputs=["2-4"]), ["x2", "x3", "x4"], False),
    ],
)
def test_the_columns_of_a_table_of_runs(saved, header, choice, names, gradients):
    table = np.c_[np.arange(6), np.random.default_rng(0).random((6, 7))]
    text = "\n".join([header, *(",".join(map(repr, row)) for row in table.tolist())])
    fields = read_runs(saved(text), Reading(), choice, None)
    assert (fields["domain"].names, fields["gradients"]) == (names, gradients)
    assert np.array_equal(fields["observations"]["points"][:, 0], table[:, 1])
    assert np.array_equal(fields["observations"]["values"][:, 0], table[:, 4])


def test_an_input_sampled_by_decades_gets_a_log_scale_unless_told(saved):
    path = saved("a,b,y\n" + "".join(f"{10 ** (n / 8)},{n + 0.01},{n % 7}\n" for n in range(40)))
    scales = [
        read_runs(path, Reading(), c, None)["domain"].scales
        for c in (Choice(), Choice(linear=["a"]))
    ]
    assert scales == [["log", "linear"], ["linear", "linear"]]


def test_a_row_of_totals_is_never_a_run(saved):
    with pytest.raises(InvalidInput, match=r"row 4.*Total"):
        read_runs(saved("case,a,y\nA,1,2\nB,2,3.5\nTotal,3,5.5\n"), Reading(), Choice(), None)


def test_points_may_leave_out_a_pinned_input_and_name_a_bad_row(saved):
    box = Box([1, 5, 0], [9, 5, 1], ["re", "mach", "a"], ["log", "linear", "linear"])
    assert read_points(saved("a,re\n0.5,2\n"), Reading(), box)[0].tolist() == [[2, 5, 0.5]]
    with pytest.raises(InvalidInput, match=r"row 3.*positive"):
        read_points(saved("a,re\n0.5,2\n0.5,-1\n"), Reading(), box)


def test_a_workbook_is_written_whole_or_refused_first(tmp_path):
    write_rows(path := tmp_path / "runs.xlsx", [["error", "y"], ["a\uffffb\x07", float("inf")]])
    with pytest.raises(InvalidInput, match="1,048,576 rows"):
        write_rows(path, [[1]] * 1_048_577)
    assert list(openpyxl.load_workbook(path).active.values)[1] == ("a b ", "inf")
    with pytest.raises(InvalidInput, match=r"does not write \.xlsm"):
        write_rows(tmp_path / "runs.xlsm", [["y"], [1]])


@pytest.mark.parametrize(
    ("header", "output"),
    [("a,b,y,d(y)/d(a),d(y)/d(b)", "y"), ("a,b,T[0],T[1],T[2]", "T")],
)
def test_fit_finds_the_output_of_a_file_of_runs(saved, header, output):
    rng = np.random.default_rng(0)
    rows = "".join(f"{n},{','.join(map(str, rng.random(5)))},done,\n" for n in range(8))
    fields = read_runs(saved(f"id,{header},status,error\n{rows}"), Reading(), Choice(), None)
    assert fields["domain"].labels == ["a", "b"]
    assert [getattr(each, "name", each) for each in fields["outputs"]] == [output]


def test_digits_about_an_underscore_are_no_number(saved):
    with pytest.raises(InvalidInput, match="1_2"):
        read_points(saved("länge,Re\n0.2,2000\n0.3,1_2\n0.4,3000\n"), Reading(), BOX)
