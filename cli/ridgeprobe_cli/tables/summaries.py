"""Rows that sum the others up, and would pass for runs."""

import re

import numpy as np

from ridgeprobe.base.arrays import Vector
from ridgeprobe.errors import InvalidInput
from ridgeprobe_cli.tables.files import Row
from ridgeprobe_cli.tables.names import shown
from ridgeprobe_cli.tables.numbers import candidates, is_number, text_of
from ridgeprobe_cli.tables.table import Table

TOTAL = re.compile(r"(?:grand |sub-?)?totals?:?|sum:?|average:?", re.I)
STATISTIC = re.compile(
    rf"(?:{TOTAL.pattern}|mean|avg|median|count|variance|sd|st\.? ?d(?:ev)?"
    r"|standard ?(?:dev|err)\w*|summe|gesamt\w*|mittelwert"
    r"|moyenne|somme|promedio|suma)(?:[ .:(]\D*)?",
    re.I,
)
LAST_ROWS, FEWEST_RUNS = 8, 3
# A statistic is often printed to three digits.
ROUNDING = 5e-3


def refuse_summaries(table: Table) -> None:
    """Refuse a row that is labelled as a statistic of the others, or whose numbers are one."""
    labelled = [row for row in table.rows if STATISTIC.fullmatch(_label(row))]
    found = labelled[0] if 0 < len(labelled) < len(table.rows) else None
    # A column that gives each row its own label need not be the first.
    *earlier, last = table.rows
    for column, cell in enumerate(last.cells):
        if not found and len(earlier) > 1 and STATISTIC.fullmatch(text_of(cell)):
            labels = table.cells(column)
            found = last if len(set(labels)) == len(labels) else None
    for place in range(max(len(table.rows) - LAST_ROWS, FEWEST_RUNS), len(table.rows)):
        found = found or (table.rows[place] if _sums_up(table, place) else None)
    if found:
        raise _refusal(table, found)


def refuse_total(table: Table) -> None:
    """Refuse a last row of totals, in a table whose rows may well be called `mean` or `std`."""
    if TOTAL.fullmatch(_label(table.rows[-1])):
        raise _refusal(table, table.rows[-1])


def _refusal(table: Table, row: Row) -> InvalidInput:
    return table.refuse(f"{shown(row.text)} looks like a summary of other rows: remove it", row)


def _label(row: Row) -> str:
    return text_of(next(cell for cell in row.cells if cell != ""))


def _sums_up(table: Table, place: int) -> bool:
    """Whether a row that is labelled unlike those above holds one statistic of every column."""
    row, above = table.rows[place], table.rows[:place]
    if re.search(r"\d", text_of(row.cells[0])) or row.cells[0] == above[0].cells[0]:
        return False
    columns = [column for column, cell in enumerate(row.cells) if is_number(cell)]
    matches = np.ones(7, bool)
    for column in columns:
        cells = map(candidates, table.cells(column)[: place + 1])
        *values, own = (min(found.values(), key=abs) for found in cells if found)
        matches &= bool(values) and np.isclose(_statistics(np.array(values)), own, ROUNDING, 0)
        if not matches.any():
            break
    # A run may be made twice. But where all rises together, the extremes repeat a run too.
    repeated = any(other.cells[1:] == row.cells[1:] for other in above)
    repeated &= not re.fullmatch(r"m(in|ax)(imum)?\W?", _label(row), re.I)
    return len(columns) > 1 and bool(matches.any()) and not repeated


def _statistics(values: Vector) -> Vector:
    with np.errstate(all="ignore"):
        found = [f(values) for f in (np.sum, np.mean, np.median, np.min, np.max, np.std)]
        return np.array([*found, found[-1] * np.sqrt(np.divide(len(values), len(values) - 1))])
