"""Rows that sum the others up, and would pass for runs."""

import re
from dataclasses import replace

import numpy as np

from ridgeprobe.base.arrays import Vector
from ridgeprobe.errors import InvalidInput
from ridgeprobe.tables.files import Row
from ridgeprobe.tables.names import shown
from ridgeprobe.tables.numbers import candidates, is_number, rounding, text_of
from ridgeprobe.tables.table import Table

TOTAL = re.compile(r"(?:grand |sub-?)?totals?:?|sum:?|average:?", re.I)
STATISTIC = re.compile(
    rf"(?:{TOTAL.pattern}|mean|avg|median|count|variance|sd|st\.? ?d(?:ev)?"
    r"|standard ?(?:dev|err)\w*|summe|gesamt\w*|mittelwert"
    r"|moyenne|somme|promedio|suma)(?:[ .:(]\D*)?",
    re.I,
)
LAST_ROWS, LAST_UNLABELLED, FEWEST_RUNS = 8, 3, 3
# A statistic is often printed to three digits.
ROUNDING = 5e-3
# With no label, a row is taken for a sum or a mean if a run would match one less often than this.
COINCIDENCE = 0.01


def refuse_summaries(table: Table, unlabelled: bool = True) -> None:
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
        hidden = unlabelled and place >= len(table.rows) - LAST_UNLABELLED
        if not found and (_sums_up(table, place) or (hidden and _is_sum_or_mean(table, place))):
            found = table.rows[place]
    if found:
        raise _refusal(table, found)


def refuse_total(table: Table) -> None:
    """Refuse a last row of totals, in a table whose rows may well be called `mean` or `std`."""
    if TOTAL.fullmatch(_label(table.rows[-1])):
        raise _refusal(table, table.rows[-1])


def _refusal(table: Table, row: Row) -> InvalidInput:
    advice = "remove it, or if it is none, move it to the top"
    return table.refuse(f"{shown(row.text)} looks like a summary of other rows: {advice}", row)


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
        *values, own = _values(table, column, place)
        matches &= bool(values) and np.isclose(_statistics(np.array(values)), own, ROUNDING, 0)
        if not matches.any():
            break
    # A run may be made twice. But where all rises together, the extremes repeat a run too.
    repeated = any(other.cells[1:] == row.cells[1:] for other in above)
    repeated &= not re.fullmatch(r"m(in|ax)(imum)?\W?", _label(row), re.I)
    return len(columns) > 1 and bool(matches.any()) and not repeated


def _is_sum_or_mean(table: Table, place: int) -> bool:
    """Whether a row holds the sum or the mean of every column, to the digits that it shows."""
    row, above = table.rows[place], replace(table, rows=table.rows[:place])
    chances, same = np.ones(2), np.ones(place, bool)
    for column, cell in enumerate(row.cells):
        if not is_number(cell) or above.is_index(column):
            continue
        *values, own = _values(table, column, place)
        same &= [other == cell for other in above.cells(column)]
        if len(set(values)) > 1:
            slack = rounding(cell, own, ROUNDING) + 1e-12 * np.abs(values).max()
            matches = np.abs(_statistics(np.array(values))[:2] - own) <= slack
            chance = slack / max(np.std(values), abs(own - np.mean(values)))
            chances = np.where(matches, chances * min(chance, 1), np.nan)
        if np.isnan(chances).all():
            return False
    return bool((chances < COINCIDENCE).any()) and not same.any()


def _values(table: Table, column: int, last: int) -> list[float]:
    cells = map(candidates, table.cells(column)[: last + 1])
    return [min(found.values(), key=abs) for found in cells if found]


def _statistics(values: Vector) -> Vector:
    with np.errstate(all="ignore"):
        found = [f(values) for f in (np.sum, np.mean, np.median, np.min, np.max, np.std)]
        return np.array([*found, found[-1] * np.sqrt(np.divide(len(values), len(values) - 1))])
