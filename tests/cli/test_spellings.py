"""However a table is spelt, each reader gives the same numbers, or a refusal with the place."""

import re
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from ridgeprobe import Box, InvalidInput
from ridgeprobe.client.curve_files import table_results
from ridgeprobe.client.signature import Signature
from ridgeprobe.client.simulators import RunFailed
from ridgeprobe.tables.table import Reading
from ridgeprobe_cli.stating import Ties, read_job
from ridgeprobe_cli.tables.measurements import read_measurements
from ridgeprobe_cli.tables.points import read_points

pytestmark = pytest.mark.quick
SPELLINGS = {
    "point": "{:.3f}".format,
    "comma": lambda x: f"{x:.3f}".replace(".", ","),
    "short": lambda x: f"{x:.10g}",
    "short comma": lambda x: f"{x:.10g}".replace(".", ","),
    "grouped": "{:,.3f}".format,
    "grouped comma": lambda x: f"{x:,.3f}".translate(str.maketrans(",.", ".,")),
    "fortran": lambda x: f"{x:.9e}".replace("e", "D"),
}
ASIDES = ["Wing study", "# made by hand", "Version|2", "Inputs||Outputs"]
DOUBT = re.compile(r"row \d+.*(--decimal|may be a decimal mark)")


@dataclass(frozen=True)
class Style:
    spellings: list
    separator: str
    order: list
    above: list
    extras: set
    encoding: str

    def line(self, cells, label):
        cells = [*[label] * ("labels" in self.extras), *(cells[column] for column in self.order)]
        return self.separator.join(f'"{c}"' if self.separator[0] in c else c for c in cells)

    def spelt(self, row):
        pairs = zip(row, self.spellings, strict=True)
        return [x if isinstance(x, str) else SPELLINGS[spelling](x) for x, spelling in pairs]

    def lines(self, header, units, rows, labels="case"):
        """Return the file's lines, and those among them that are no part of the table."""
        asides = [text.replace("|", self.separator) for text in self.above]
        lines = [*asides, "# " * ("commented" in self.extras) + self.line(header, labels)]
        for name, text in (("units", self.line(units, "-")), ("gap", ""), ("note", "# checked")):
            if name in self.extras:
                lines.append(text)
                asides += [text] * bool(text)
        return lines + [self.line(self.spelt(row), f"r{n}") for n, row in enumerate(rows)], asides

    def save(self, folder, *table, **options):
        lines, asides = self.lines(*table, **options)
        (path := folder / "table.csv").write_text("\r\n".join(lines), self.encoding, newline="")
        return path, asides


def styles(spellings=SPELLINGS, extras=("commented", "units", "labels", "note", "gap")):
    return st.builds(
        Style,
        st.lists(st.sampled_from(list(spellings)), min_size=3, max_size=3),
        st.sampled_from([",", ";", "\t", "  ", "|", ", "]),
        st.permutations(range(3)),
        st.lists(st.sampled_from(ASIDES), max_size=2, unique=True),
        st.sets(st.sampled_from(extras)),
        st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    )


ANY = st.one_of(st.integers(-9999, 9999), st.integers(-(10**8), 10**8)).map(lambda n: n / 1000)
POSITIVE = ANY.map(abs).filter(bool)
many = settings(max_examples=300, suppress_health_check=list(HealthCheck))


@many
@example(
    points=[(0.0, 0.0, 0.0)],
    style=Style(["point"] * 3, ",", [0, 1, 2], ASIDES[::2], {"commented", "units"}, "utf-8"),
    hole=False,
)
@given(st.lists(st.tuples(ANY, ANY, ANY), min_size=1, max_size=5), styles(), st.booleans())
def test_points(tmp_path, caplog, points, style, hole):
    wing, rows = Box([0] * 3, [9] * 3, ["chord", "angle", "load"]), list(map(list, points))
    if hole:
        rows[-1][style.order[1]] = ""
    path, asides = style.save(tmp_path, wing.names, ["m", "1", "kN"], rows)
    caplog.clear()
    try:
        found, _ = read_points(path, Reading(), wing)
    except InvalidInput as error:
        assert hole or DOUBT.search(str(error))
        assert re.search(r"row \d+|column", str(error))
    else:
        assert not hole and found.tolist() == rows
        assert all(repr(text) in caplog.text for text in asides)
        assert ("column 'case'" in caplog.text) == ("labels" in style.extras)


@many
@given(st.lists(st.tuples(POSITIVE, POSITIVE), min_size=1, max_size=4), styles(), st.booleans())
def test_distributions(tmp_path, moments, style, relative):
    style.extras.update(["labels", *["units"] * relative])
    header = ["distribution", "mean", "cov" if relative else "std"]
    units, rows = ["-", "kN", "%" if relative else "kN"], [["normal", *pair] for pair in moments]
    path, _ = style.save(tmp_path, header, units, rows, labels="name")
    try:
        inputs = read_job(path, Reading(), Ties())["domain"].inputs
    except InvalidInput as error:
        assert DOUBT.search(str(error))
    else:
        meant = [(mean, spread / 100 * mean if relative else spread) for mean, spread in moments]
        assert [(each.mean, each.std) for each in inputs] == meant


@many
@given(st.lists(POSITIVE, min_size=2, max_size=4, unique=True), styles(), st.sampled_from(";|"))
def test_levels_and_arguments(tmp_path, numbers, style, mark):
    style.extras.add("labels")
    words = list(map(SPELLINGS[style.spellings[0].replace("fortran", "short")], numbers))
    rows = [["choice", f"{mark} ".join(words), "-"], [f"normal({mark.join(words[:2])})", "-", "-"]]
    path, _ = style.save(tmp_path, ["kind", "levels", "lower"], ["-"] * 3, rows, labels="name")
    try:
        choice, normal = read_job(path, Reading(), Ties())["domain"].inputs
    except InvalidInput as error:
        assert DOUBT.search(str(error))
    else:
        assert (choice.levels, [normal.mean, normal.std]) == (numbers, numbers[:2])


TIMES = [0, 0.5, 2, 2.25]
CURVE = {"name": "T", "size": 4, "axis": {"name": "time", "values": TIMES}}
SIGNATURE = Signature.of({"domain": {"dim": 1}, "outputs": [CURVE]})
four = {"min_size": 4, "max_size": 4}


@many
@given(st.lists(st.tuples(ANY, POSITIVE), **four), styles(), st.permutations(range(4)))
def test_measurements(tmp_path, measured, style, order):
    rows = [[TIMES[entry], *measured[entry]] for entry in order]
    path, _ = style.save(tmp_path, ["time", "T", "std"], ["s", "K", "K"], rows)
    try:
        found = read_measurements(path, Reading(), SIGNATURE, None)[0]["data"]["T"]
    except InvalidInput as error:
        assert DOUBT.search(str(error))
    else:
        assert list(zip(found["values"], found["std"], strict=True)) == measured


@many
@given(
    st.lists(st.tuples(ANY, ANY), **four),
    styles(["point", "short", "fortran", "comma"], ["commented", "units", "note", "gap"]),
    st.permutations(range(4)),
)
def test_a_programs_table(printed, style, order):
    rows = [[TIMES[entry], *printed[entry]] for entry in order]
    lines, _ = style.lines(["time", "T", "flux"], ["s", "K", "W"], rows)
    try:
        found = table_results("\n".join(["step 1", "0.5", "done", *lines]), SIGNATURE)["T"]
    except RunFailed as error:
        assert "comma" in style.spellings and "decimal point" in str(error)
    else:
        assert np.array_equal(found, [value for value, _ in printed])
