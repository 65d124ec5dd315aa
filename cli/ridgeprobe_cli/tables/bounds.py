"""A table of inputs and their bounds, or a SALib parameter file."""

from pathlib import Path

from ridgeprobe.domain import Box
from ridgeprobe.errors import InvalidInput
from ridgeprobe.fields import validated
from ridgeprobe_cli.tables.table import Reading, Table, fold, read_table

NAMES = ("name", "input", "parameter", "variable", "names", "param", "input name", "label")
LOWER = ("lower", "min", "lower bound", "minimum", "low", "lb", "lo", "lower limit", "from")
UPPER = ("upper", "max", "upper bound", "maximum", "high", "ub", "hi", "upper limit", "to")
SCALE = ("scale", "scales", "log", "log scale", "distribution", "dist")
LINEAR = {"", "linear", "lin", "unif", "uniform", "na", "no", "false", "0"}
LOGARITHMIC = {"log", "log10", "ln", "logarithmic", "logunif", "loguniform", "yes", "true", "1"}


def read_bounds(path: Path, reading: Reading) -> Box:
    table = read_table(path, reading, (*LOWER, *UPPER))
    name, lower, upper, scale = _named(table) if table.header else _by_position(table)
    # Before the numbers, which for other distributions are not bounds.
    scales = None if scale is None else _scales(table, scale)
    bounds = table.numbers([lower, upper])
    names = None if name is None else table.texts(name)
    seen: dict[str, int] = {}
    for index, row in enumerate(table.rows):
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
    words = [column for column in range(table.width) if not table.has_numbers(column)]
    if scale is None:
        scale = next((column for column in words if _holds_scales(table, column)), None)
    if name is None:
        name = next((c for c in words if c != scale and all(table.texts(c))), None)
    return name, lower, upper, scale


def _by_position(table: Table) -> tuple[int | None, int, int, int | None]:
    """SALib's order: name, lower, upper, group, distribution. A scale may stand for the group."""
    if table.width == 2:
        return None, 0, 1, None
    if table.width > 5 or table.width < 2 or (table.width > 3 and table.has_numbers(0)):
        raise table.refuse("add a header row: name, lower, upper and, if you like, scale")
    if table.has_numbers(0) and not table.is_index(0):
        raise table.refuse("its first column holds no names: add a header row")
    if table.width == 5:
        return 0, 1, 2, 4
    if table.width == 4 and table.has_numbers(3) and not table.is_index(3):
        raise table.refuse("it has three columns of numbers: add a header to say which are bounds")
    others = {"norm", "lognorm", "truncnorm", "triang"} & set(map(fold, table.cells(3)))
    return 0, 1, 2, 3 if others or _holds_scales(table, 3) else None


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
                f"{text[:40]!r} is neither `linear` nor `log`: inputs are uniform between bounds, "
                "so give bounds and one of those",
                row,
                column,
            )
    return ["log" if fold(cell) in LOGARITHMIC else "linear" for cell in table.cells(column)]
