"""A table of inputs with a distribution on each row, as in a spreadsheet or a SALib file."""

import math
import re
from collections.abc import Sequence
from typing import Any

from ridgeprobe.base.fields import validated
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem.space.statement import FIELDS, Input
from ridgeprobe.tables.files import Row, Sheet
from ridgeprobe.tables.layout import as_names, body_below, numeric
from ridgeprobe.tables.names import bare, fold, shown
from ridgeprobe.tables.numbers import text_of
from ridgeprobe.tables.table import Reading, Table
from ridgeprobe_cli.tables.parameters import arguments, listed

NAMES = ("name", "input", "parameter", "variable", "names", "param", "input name", "label")
LOWER = ("lower", "min", "lower bound", "minimum", "low", "lb", "lo", "lower limit", "from")
UPPER = ("upper", "max", "upper bound", "maximum", "high", "ub", "hi", "upper limit", "to")
KIND = ("distribution", "dist", "kind", "type", "pdf", "law", "family", "distribution type")
# A box's table has `linear` or `log` here, which are kinds too.
SCALE = "scale"
HEADER_ROWS = 50
NUMBERS = {
    "mean": ("mean", "mu", "μ", "average"),
    "std": ("std", "sd", "std dev", "stdev", "standard deviation", "sigma", "σ"),
    "cov": ("cov", "cv", "coefficient of variation"),
    "lower": LOWER,
    "mode": ("mode", "most likely", "peak"),
    "upper": UPPER,
    "value": ("value", "fixed value", "nominal"),
}
LISTS = {
    "levels": ("levels", "values", "choices", "options"),
    "weights": ("weights", "probabilities", "weight", "probability"),
}
BLANKS = ("", "-", "–", "—", "na", "n/a", "nan")
_SPELLINGS = {
    "uniform": "unif continuous cont real float double linear lin",
    "loguniform": "logunif log",
    "integer": "int int32 int64 whole discreteuniform",
    "normal": "norm gauss gaussian truncnorm truncatednormal",
    "lognormal": "lognorm",
    "gumbel": "gumbelmax",
    "exponential": "exp expon",
    "triangular": "triang triangle",
    "choice": "categorical category",
    "fixed": "constant const deterministic",
}
KINDS = {word: kind for kind in FIELDS for word in (kind, *_SPELLINGS.get(kind, "").split())}
# The names of other columns, and the words in any, that would change which points may be asked.
SHAPING_NAME = re.compile(
    r"(data|var|variable|input|d)?type|kind|(is)?(int|integer|discrete|fixed|active|enabled)|use"
    r"|step(size)?|increment|levels|values|choices|options|constraints?|correlation|pdf|prior"
    r"|mean|mu|sd|std(dev)?|sigma|mode|transform"
)
SHAPING_PARAMETER = re.compile(
    r"variance|var|shape|loc|rate|alpha|beta|lambda|p(ar(am(eter)?)?)?\d|log(scale)?|trunc.*"
    r"|offset|shift"
)


def _kind(cell: str) -> str | None:
    return KINDS.get(fold(re.sub(r"(?i)distribution", "", cell.partition("(")[0])))


def layout_of_kinds(sheet: Sheet, reading: Reading) -> tuple[Row, list[Row]] | None:
    """Return the header and body, if a column of kinds names more than a box's."""
    for row in sheet.rows[:HEADER_ROWS]:
        header = as_names(row, row, sheet.separator)
        named = {fold(name) for name in (*KIND, SCALE)} & set(map(bare, header.cells))
        if named and not numeric(header) and (body := body_below(sheet, header)):
            table = Table.of("", sheet, header, body, reading)
            cells = [text_of(cell) for c in _kind_columns(table) for cell in table.cells(c)]
            if any(
                _kind(cell) not in (None, "uniform", "loguniform")
                or ("(" in cell and (_kind(cell) or table.find(*LOWER) is None))
                for cell in cells
            ):
                return header, body
    return None


def _kind_columns(table: Table) -> list[int]:
    return sorted({column for name in (*KIND, SCALE) if (column := table.find(name)) is not None})


def read_inputs(table: Table) -> list[Input]:
    if (name := table.find(*NAMES)) is None:
        raise table.refuse("name a column `name`")
    found = {field: table.find(*names) for field, names in (NUMBERS | LISTS).items()}
    columns = {field: column for field, column in found.items() if column is not None}
    given: list[dict[str, Any]] = [{"name": text} for text in table.texts(name)]
    _add_numbers(table, {f: column for f, column in columns.items() if f in NUMBERS}, given)
    for field in columns.keys() & LISTS:
        for fields, row, text in zip(given, table.rows, table.texts(columns[field]), strict=True):
            if text.casefold() not in BLANKS:
                fields[field] = listed(table, row, text, field == "weights")
    if (group := table.find("group")) is not None:
        for fields, text in zip(given, table.texts(group), strict=True):
            fields["group"] = text or None
    kinds = zip(*map(table.texts, _kind_columns(table)), strict=True)
    inputs = [
        _input(table, columns, *parts) for parts in zip(table.rows, kinds, given, strict=True)
    ]
    shaping = re.compile(f"{SHAPING_NAME.pattern}|{SHAPING_PARAMETER.pattern}")
    for column in (c for c in table.unused() if shaping.fullmatch(bare(table.name(c)))):
        raise table.refuse(
            "it cannot be honoured: state each input by its mean, std, lower, mode, upper, value "
            "or levels, and remove this column",
            None,
            column,
        )
    return inputs


def _add_numbers(table: Table, columns: dict[str, int], given: list[dict[str, Any]]) -> None:
    numbers = table.numbers(list(columns.values()), gaps=True)
    for fields, row, values in zip(given, table.rows, numbers.tolist(), strict=True):
        for (field, column), value in zip(columns.items(), values, strict=True):
            text = "".join(map(text_of, row.cells[column : column + 1]))
            if math.isfinite(value):
                fields[field] = (
                    value / _cov_divisor(table, row, column) if field == "cov" else value
                )
            elif text.casefold().lstrip("+-") not in (*BLANKS, "inf", "infinity", "∞"):
                raise table.refuse(f"{shown(text)} is not a number", row, column)


def _cov_divisor(table: Table, row: Row, column: int) -> float:
    if (units := table.units(column, row)) - {"%"}:
        raise table.refuse(f"give it as a share or in %, not in {max(units - {'%'})}", row, column)
    return 100 if units else 1


def _check_units(table: Table, row: Row, columns: dict[str, int]) -> None:
    """``columns`` are those that this row's input is made from."""
    if any(re.search(r"(?i)\b(ln|log)", table.name(column)) for column in columns.values()):
        raise table.refuse("give `mean` and `std` of the input itself, not of its logarithm", row)
    values = [c for field, c in columns.items() if field not in ("std", "cov", "weights")]
    table.check_units(row, values, [columns["std"]] if "std" in columns else [])


def _input(
    table: Table, columns: dict[str, int], row: Row, cells: Sequence[str], fields: dict[str, Any]
) -> Input:
    filled = set(fields)
    for cell in (cell for cell in cells if cell and not _kind(cell)):
        raise table.refuse(f"{shown(cell)} is none of {', '.join(FIELDS)}", row)
    # Beside a distribution, a type such as `continuous` adds nothing.
    stated = {_kind(cell): cell for cell in cells if cell}
    if len(kinds := set(stated) - {"uniform"}) > 1:
        raise table.refuse(f"it cannot be both {' and '.join(sorted(map(str, kinds)))}", row)
    kind = next(iter(kinds), None) or "uniform"
    for name, value in arguments(table, row, kind, stated.get(kind, "")).items():
        if fields.setdefault(name, value) != value:
            raise table.refuse(f"its brackets and its column disagree on `{name}`: keep one", row)
    if "cov" in fields:
        std = fields.pop("cov") * abs(fields.get("mean", 0))
        if not math.isclose(fields.setdefault("std", std), std, rel_tol=0.05):
            raise table.refuse("its two spreads disagree: give `std` or `cov`", row)
    if kind == "fixed" and "value" not in fields and "mean" in fields:
        fields["value"] = fields.pop("mean")
    greek = {"mu", "μ", "sigma", "σ"} & {bare(name) for name in table.header or ()}
    if kind == "lognormal" and greek:
        raise table.refuse(
            f"{min(greek)!r} could be the logarithm's: give the input's own `mean` and `std`", row
        )
    used = {"name", "group", *FIELDS[kind][0], *FIELDS[kind][1]}
    _check_units(table, row, {f: c for f, c in columns.items() if f in filled & used})
    truncated = any(fold(cell).startswith("trunc") for cell in cells)
    if truncated and not fields.keys() & {"lower", "upper"}:
        raise table.refuse("it is truncated: give its `lower`, its `upper` or both", row)
    # A nominal value or a mean often stands beside the bounds, only to inform.
    if idle := sorted(set(fields) - used - {"levels", "weights"}):
        table.remarks.append(f"left out {', '.join(idle)} in row {row.line}: it is {kind}")
    return made(table, row, {"kind": kind} | {k: v for k, v in fields.items() if k not in idle})


def made(table: Table, row: Row, fields: dict[str, Any]) -> Input:
    try:
        return validated(Input, fields)
    except InvalidInput as error:
        raise table.refuse(str(error), row) from None
