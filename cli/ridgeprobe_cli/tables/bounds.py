"""A table of inputs and their bounds, or a SALib parameter file."""

import re
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from ridgeprobe.base.fields import validated
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem.box import Box
from ridgeprobe.problem.space.shorthand import inputs_of
from ridgeprobe.problem.space.space import Space
from ridgeprobe.problem.space.statement import FIELDS, Input
from ridgeprobe.tables.files import SEPARATORS, read_sheet
from ridgeprobe.tables.names import bare, fold, shown
from ridgeprobe.tables.numbers import readings, text_of, whole_numbers
from ridgeprobe.tables.opening import opened
from ridgeprobe.tables.summaries import refuse_total
from ridgeprobe.tables.table import Reading, Table
from ridgeprobe_cli.tables.distributions import (
    KIND,
    LOWER,
    NAMES,
    SHAPING_NAME,
    UPPER,
    layout_of_kinds,
    read_inputs,
)
from ridgeprobe_cli.tables.salib import DISTRIBUTIONS, read_salib, salib_layout

SCALE = ("scale", "scales", "log", "log scale", "distribution", "dist")
LINEAR = {"", "linear", "lin", "unif", "uniform", "na", "no", "false", "0"}
LOGARITHMIC = {"log", "log10", "ln", "logarithmic", "logunif", "loguniform", "yes", "true", "1"}
CONTINUOUS = {"", "continuous", "cont", "real", "float", "float64", "double", "number", "numeric"}
CHOSEN = {"yes", "y", "true", "1", "1.0", "x", "✓"}
NOT_CHOSEN = {"", "no", "n", "false", "0", "0.0", "-"}
SHAPING_WORD = re.compile(
    r"int(eger|32|64)?|discrete|categorical|choice|bool(ean)?|binary|ordinal|ganzzahl(ig)?"
    r"|(log|trunc)?norm(al)?|gauss(ian)?|triang(ular)?|weibull|gumbel"
)


class InputsTable(NamedTuple):
    """``chosen`` names the inputs that an optimum may choose, if the table marks any."""

    domain: Box | Space
    chosen: list[str]


def read_inputs_table(path: Path, reading: Reading, groups: bool = False) -> InputsTable:
    """The domain is a box if every input is uniform or log-uniform, and no ``groups`` count."""
    # SALib finds a file's separator by Python's sniffer, which knows the colon too.
    sheet = read_sheet(path, reading.sheet, (*SEPARATORS, ":"), (NAMES, KIND))
    salib = salib_layout(sheet)
    kinds = None if salib else layout_of_kinds(sheet, reading)
    with opened(path, reading, (*LOWER, *UPPER), sheet, salib or kinds) as table:
        refuse_total(table)
        marks = _marks(table)
        domain = _space(table, read_inputs(table)) if kinds else _bounded(table, groups)
        return InputsTable(domain, list(compress(domain.labels, marks)))


def _marks(table: Table) -> list[bool]:
    if not table.header or (column := table.find("chosen")) is None:
        return []
    marks = [text.casefold() for text in table.texts(column)]
    for mark, row in zip(marks, table.rows, strict=True):
        if mark not in CHOSEN | NOT_CHOSEN:
            raise table.refuse(
                f"{shown(mark)} is neither yes nor no: write one of those", row, column
            )
    return [mark in CHOSEN for mark in marks]


def _bounded(table: Table, groups: bool) -> Box | Space:
    name, lower, upper, scale = _named(table) if table.header else _by_position(table)
    group = table.find("group") if table.header else 3 if scale != 3 < table.width else None
    if not table.header and scale and set(map(fold, table.cells(scale))) & DISTRIBUTIONS:
        return _space(table, read_salib(table, scale), group)
    box = _box(table, name, lower, upper, scale)
    return _space(table, [Input(**f) for f in inputs_of(box)], group) if groups else box


def _space(table: Table, inputs: list[Input], group: int | None = None) -> Space:
    if group is not None:
        names = (None if text in ("", "NA") else text for text in table.texts(group))
        inputs = [replace(given, group=name) for given, name in zip(inputs, names, strict=True)]
    try:
        return validated(Space, {"inputs": inputs})
    except InvalidInput as error:
        raise table.refuse(str(error)) from None


def _box(table: Table, name: int | None, lower: int, upper: int, scale: int | None) -> Box:
    # Before the numbers, which for other distributions are not bounds.
    scales = None if scale is None else _scales(table, scale)
    bounds = table.numbers([lower, upper])
    names = None if name is None else table.texts(name)
    if table.header:
        _refuse_other_shapes(table)
    seen: dict[str, int] = {}
    for index, row in enumerate(table.rows):
        table.check_units(row, [lower, upper])
        if names and not names[index]:
            raise table.refuse("give this input a name", row)
        if names and (earlier := seen.setdefault(names[index], row.line)) != row.line:
            raise table.refuse(f"{names[index]!r} is in row {earlier} too: rename one", row)
        if bounds[index, 0] > bounds[index, 1]:
            raise table.refuse("the lower bound is above the upper: swap them", row)
        if scales and scales[index] == "log" and bounds[index, 0] <= 0:
            raise table.refuse("an input on a log scale needs positive bounds", row)
    try:
        return validated(
            Box, {"lower": bounds[:, 0], "upper": bounds[:, 1], "names": names, "scales": scales}
        )
    except InvalidInput as error:
        raise table.refuse(str(error)) from None


def _named(table: Table) -> tuple[int | None, int, int, int | None]:
    lower, upper = table.find(*LOWER), table.find(*UPPER)
    if lower is None or upper is None:
        found = ", ".join(map(table.label, range(min(table.width, 8))))
        raise table.refuse(f"name two columns `lower` and `upper`; the header has {found}")
    name, scale = table.find(*NAMES), table.find(*SCALE)
    others = (column for column in range(table.width) if column != table.find("chosen"))
    words = [column for column in others if not table.has_numbers(column)]
    if scale is None:
        scale = next((column for column in words if _holds_scales(table, column)), None)
    if name is None:
        name = next((c for c in words if c != scale and all(table.cells(c))), None)
    return name, lower, upper, scale


def _refuse_other_shapes(table: Table) -> None:
    """Refuse a column that says an input is anything but continuous and uniform."""
    for column in table.unused():
        name = bare(table.name(column))
        plain = CONTINUOUS | (
            {"yes", "true", "1"} if name in ("active", "enabled", "use") else LINEAR
        )
        for row, cell in zip(table.rows, table.cells(column), strict=True):
            named = SHAPING_NAME.fullmatch(name) and fold(cell) not in plain
            if named or (SHAPING_WORD.fullmatch(fold(cell)) and name != "group"):
                raise table.refuse(
                    f"{shown(text_of(cell))} cannot be honoured: state it in a column named "
                    "`distribution`, or remove this one",
                    row,
                    column,
                )


def _by_position(table: Table) -> tuple[int | None, int, int, int | None]:
    """SALib's order: name, lower, upper, group, distribution. A scale may stand for the group."""
    if len(ends := list(map(fold, table.cells(0)))) == 2 and ends[0] in LOWER and ends[1] in UPPER:
        raise table.refuse("give each input a row, not a column: name, lower, upper", table.rows[0])
    if table.width == 2:
        return None, 0, 1, None
    if table.width > 5 or table.width < 2 or (table.width > 3 and table.has_numbers(0)):
        raise table.refuse("add a header row: name, lower, upper and, if you like, scale")
    if table.has_numbers(0) and not table.is_index(0):
        raise table.refuse("its first column holds no names: add a header row")
    table.reasons[3] = "SALib's groups count only with --groups"
    if table.width == 5:
        return 0, 1, 2, 4
    if table.has_numbers(3) and not _numbers_groups(table):
        raise table.refuse("it has three columns of numbers: add a header to say which are bounds")
    words = set(map(fold, table.cells(3)))
    shapes = words <= (LINEAR - {"na", "0"}) | LOGARITHMIC | DISTRIBUTIONS
    if shapes and (words & DISTRIBUTIONS or _holds_scales(table, 3)):
        table.remarks.append("took column 4 as the scale, not as SALib's group")
        return 0, 1, 2, 3
    if all(word in CONTINUOUS or SHAPING_WORD.fullmatch(word) for word in words):
        _refuse_other_shapes(table)
    return 0, 1, 2, None


def _numbers_groups(table: Table) -> bool:
    """Whether column 4 can only be groups, and not the top of `lower, nominal, upper`."""
    cells = [cell for cell in table.cells(3) if readings(cell)]
    if not (groups := whole_numbers(cells)):
        return False
    lower, upper = table.numbers([1, 2]).T
    tops = [readings(cell).get("point", -float("inf")) for cell in table.cells(3)]
    return max(groups) <= len(table.rows) or not ((lower < upper) & (upper < tops)).all()


def _holds_scales(table: Table, column: int) -> bool:
    return any(
        word.startswith("log") and word in LOGARITHMIC for word in map(fold, table.cells(column))
    )


def _scales(table: Table, column: int) -> list[str]:
    flags = table.header is not None and fold(table.header[column]).startswith("log")
    for row, text in zip(table.rows, table.texts(column), strict=True):
        word = fold(text)
        if word not in LINEAR | LOGARITHMIC or (word in ("1", "yes", "true") and not flags):
            raise table.refuse(
                f"{text[:40]!r} is neither `linear` nor `log`. For a distribution, give a header "
                f"with a column `distribution`, and one of {', '.join(FIELDS)}",
                row,
                column,
            )
    return ["log" if fold(cell) in LOGARITHMIC else "linear" for cell in table.cells(column)]
