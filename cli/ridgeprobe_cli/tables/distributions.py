"""A table of inputs with a distribution on each row, as in a spreadsheet or a SALib file."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ridgeprobe.base.fields import validated
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem.space.statement import FIELDS, Input
from ridgeprobe_cli.tables.files import Row, Sheet
from ridgeprobe_cli.tables.layout import is_note, is_units
from ridgeprobe_cli.tables.names import bare, fold, shown
from ridgeprobe_cli.tables.numbers import is_failure, is_number, text_of
from ridgeprobe_cli.tables.parameters import arguments, listed
from ridgeprobe_cli.tables.table import Reading, Table

NAMES = ("name", "input", "parameter", "variable", "names", "param", "input name", "label")
LOWER = ("lower", "min", "lower bound", "minimum", "low", "lb", "lo", "lower limit", "from")
UPPER = ("upper", "max", "upper bound", "maximum", "high", "ub", "hi", "upper limit", "to")
KIND = ("distribution", "dist", "kind", "type", "pdf", "law", "family", "distribution type")
# A box's table has `linear` or `log` here, which are kinds too.
SCALE = "scale"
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
# Other columns whose names say that they would shape an input.
SHAPING = re.compile(
    r"step(size)?|increment|constraints?|correlation|variance|var|shape|loc|rate|alpha|beta"
    r"|lambda|p(ar(am(eter)?)?)?\d|active|enabled|use|fixed|(is)?(integer|discrete)|log(scale)?"
    r"|trunc.*|offset|shift"
)


def _kind(cell: str) -> str | None:
    return KINDS.get(fold(re.sub(r"(?i)distribution", "", cell.partition("(")[0])))


def described(path: Path, sheet: Sheet, reading: Reading) -> Table | None:
    """Return the sheet as a table, if a column of kinds names more than a box's."""
    rows = [row for row in sheet.rows if not row.comment]
    for place, header in enumerate(rows[:50]):
        names = list(map(text_of, header.cells))
        if len(names) < 2 or any(map(is_number, header.cells)):
            continue
        body = [row for row in rows[place + 1 :] if row.cells != header.cells and not is_note(row)]
        body = (
            body[1:]
            if body and is_units(body[0]) and not any(map(_kind, map(text_of, body[0].cells)))
            else body
        )
        others = [row for row in sheet.rows if row is not header]
        table = Table(path, sheet, names, body, len(names), reading.decimal, others)
        cells = [text_of(cell) for column in _kind_columns(table) for cell in table.cells(column)]
        if any(
            _kind(cell) not in (None, "uniform", "loguniform")
            or ("(" in cell and (_kind(cell) or table.find(*LOWER) is None))
            for cell in cells
        ):
            lines = {row.line for row in body}
            table.passed_over = [row for row in others if row.line not in lines]
            return table
    return None


def _kind_columns(table: Table) -> list[int]:
    return sorted({column for name in (*KIND, SCALE) if (column := table.find(name)) is not None})


def read_inputs(table: Table) -> list[Input]:
    if (name := table.find(*NAMES)) is None:
        raise table.refuse("name a column `name`")
    for row in (row for row in table.rows if len(row.cells) > table.width):
        raise table.refuse(
            "it has more cells than the header: quote any that holds the separator", row
        )
    columns = {field: table.find(*names) for field, names in (NUMBERS | LISTS).items()}
    _check_units(table, columns["mean"], columns["std"])
    given: list[dict[str, Any]] = [{"name": text} for text in table.texts(name)]
    for field, column in columns.items():
        if column is not None:
            for fields, found in zip(given, _cells(table, field, column), strict=True):
                fields |= {} if found is None else {field: found}
    if (group := table.find("group")) is not None:
        for fields, text in zip(given, table.texts(group), strict=True):
            fields["group"] = text or None
    kinds = zip(*map(table.texts, _kind_columns(table)), strict=True)
    inputs = [_input(table, *parts) for parts in zip(table.rows, kinds, given, strict=True)]
    for column in (c for c in table.unused() if SHAPING.fullmatch(bare(table.name(c)))):
        raise table.refuse(
            "it cannot be honoured: state each input by its mean, std, lower, mode, upper, value "
            "or levels, and remove this column",
            None,
            column,
        )
    return inputs


def _cells(table: Table, field: str, column: int) -> list[Any]:
    rows = list(zip(table.rows, table.texts(column), strict=True))
    if field in LISTS:
        return [
            None if text.casefold() in BLANKS else listed(table, row, text, field == "weights")
            for row, text in rows
        ]
    for row, text in rows:
        if is_failure(text) and text.casefold().lstrip("+-") not in {
            *BLANKS,
            "inf",
            "infinity",
            "∞",
        }:
            raise table.refuse(f"{shown(text)} is not a number", row, column)
    numbers = table.numbers([column], gaps=True)[:, 0]
    numbers /= 100 if field == "cov" and "%" in table.name(column) else 1
    return [number if math.isfinite(number) else None for number in numbers]


def _check_units(table: Table, mean: int | None, std: int | None) -> None:
    """Other units in a header only name the input's own."""
    names = ["" if column is None else table.name(column) for column in (mean, std)]
    if any(re.search(r"(?i)\b(ln|log)", name) for name in names) or (
        "%" in names[1] and "%" not in names[0]
    ):
        raise table.refuse(
            "give `mean` and `std` of the input itself, in its own units, or a column `cov (%)`"
        )


def _input(table: Table, row: Row, cells: Sequence[str], fields: dict[str, Any]) -> Input:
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
    # A nominal value or a mean often stands beside the bounds, only to inform.
    if idle := sorted(set(fields) - used - {"levels", "weights"}):
        table.remarks.append(f"left out {', '.join(idle)} in row {row.line}: it is {kind}")
    return made(table, row, {"kind": kind} | {k: v for k, v in fields.items() if k not in idle})


def made(table: Table, row: Row, fields: dict[str, Any]) -> Input:
    try:
        return validated(Input, fields)
    except InvalidInput as error:
        raise table.refuse(str(error), row) from None
