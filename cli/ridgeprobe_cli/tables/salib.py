"""A SALib parameter file whose two numbers are not always bounds."""

import math
from contextlib import suppress
from typing import Any

from ridgeprobe.problem.space.statement import Input
from ridgeprobe.tables.files import Row, Sheet
from ridgeprobe.tables.names import fold, shown
from ridgeprobe.tables.numbers import is_number
from ridgeprobe.tables.table import Table
from ridgeprobe_cli.tables.distributions import made

DISTRIBUTIONS = {"norm", "lognorm", "truncnorm", "triang", "weibull"}


def salib_layout(sheet: Sheet) -> tuple[None, list[Row]] | None:
    """If the rows are SALib's five cells, then no comment above them is a header, as to SALib."""
    rows = [row for row in sheet.rows if not row.comment]
    shaped = all(len(row.cells) <= 5 and sum(map(is_number, row.cells[1:3])) == 2 for row in rows)
    named = any(fold(cell) in DISTRIBUTIONS for row in rows for cell in row.cells[4:])
    return (None, rows) if shaped and named else None


def read_salib(table: Table, column: int) -> list[Input]:
    inputs, numbers = [], table.numbers([1, 2]).tolist()
    rows = zip(table.rows, table.texts(0), table.texts(column), numbers, strict=True)
    for row, name, word, (first, second) in rows:
        fields = None
        with suppress(OverflowError):
            fields = _fields(fold(word), first, second)
        if not fields:
            raise table.refuse(
                f"SALib has no {shown(word)} with just the numbers {first:g} and {second:g}: "
                "correct them, or use the header name, distribution, mean, std, lower, upper",
                row,
            )
        inputs.append(made(table, row, {"name": name, **fields}))
    return inputs


def _fields(distribution: str, first: float, second: float) -> dict[str, Any] | None:
    """Return an input's fields, by SALib's meaning of its two numbers."""
    match distribution:
        case "" | "unif":
            return {"kind": "uniform", "lower": first, "upper": second}
        case "logunif":
            return {"kind": "loguniform", "lower": first, "upper": second}
        case "norm":
            return {"kind": "normal", "mean": first, "std": second}
        case "lognorm" if second > 0:
            mean = math.exp(first + second**2 / 2)
            return {"kind": "lognormal", "mean": mean, "std": mean * math.expm1(second**2) ** 0.5}
        case "triang":
            return {"kind": "triangular", "lower": 0, "mode": first * second, "upper": first}
        case "weibull" if first > 0:
            one, two = math.gamma(1 + 1 / first), math.gamma(1 + 2 / first)
            return {
                "kind": "weibull",
                "mean": second * one,
                "std": second * max(two - one**2, 0) ** 0.5,
            }
    return None
