"""Open a file's table, refuse it if its cells may be out of place, and give its account."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ridgeprobe.errors import InvalidInput
from ridgeprobe.tables.files import Row, Sheet, read_sheet
from ridgeprobe.tables.layout import lay_out, numeric
from ridgeprobe.tables.names import fold, shown
from ridgeprobe.tables.numbers import is_failure, is_number
from ridgeprobe.tables.table import Reading, Table

log = logging.getLogger("ridgeprobe")


@contextmanager
def opened(
    path: Path,
    reading: Reading,
    expected: Sequence[str] = (),
    sheet: Sheet | None = None,
    layout: tuple[Row | None, list[Row]] | None = None,
) -> Iterator[Table]:
    """Yield the file's table, whose header may hold ``expected`` names; then give its account.

    A caller that has read the ``sheet``, or knows its header and body, passes those.
    """
    sheet = sheet or read_sheet(path, reading.sheet)
    header, body = layout or lay_out(sheet, expected)
    if not body:
        raise InvalidInput(f"{path} has no rows of numbers: check that it is the right file")
    table = Table.of(str(path), sheet, header, body, reading)
    if header and numeric(header) == len(header.cells):
        table.remarks.append(f"took row {header.line} {shown(header.text)} as the header")
    _check_alignment(table)
    if table.header:
        _check_later_headers(table, table.header)
    else:
        _check_order(table, expected)
        _check_headless(table)
    yield table
    for line in () if reading.quiet else table.account():
        log.warning("%s: %s", path, line)


def _check_alignment(table: Table) -> None:
    """Refuse rows whose cells may not stand under the columns that they were meant for."""
    for row in table.rows:
        if len(row.cells) > table.width:
            raise table.refuse(
                f"it has {len(row.cells)} cells, and the table {table.width} columns: name every "
                "column, and quote any cell that holds the separator",
                row,
            )
    if table.sheet.separator == " ":
        # Only words at the end of a line can be left off without doubt.
        needed = table.width
        while needed and _holds_only_words(table, needed - 1):
            needed -= 1
        if short := next((row for row in table.rows if 1 < len(row.cells) < needed), None):
            raise table.refuse(
                f"it has {len(short.cells)} cells for {table.width} columns, and spaces do not "
                "show which is missing: write nan there, or separate the cells with commas",
                short,
            )
    if table.header and table.sheet.separator == "\t" and "" in table.header[1:]:
        column, last = table.header.index("", 1), table.width - 1
        if table.has_numbers(column) and not any(table.cells(last)):
            raise table.refuse("it has no name: put just one tab between cells", None, column)


def _holds_only_words(table: Table, column: int) -> bool:
    cells = [cell for cell in table.cells(column) if cell != ""]
    return not any(map(is_number, cells)) and not all(map(is_failure, cells))


def _check_order(table: Table, expected: Sequence[str]) -> None:
    """With no header, columns go by position. Refuse if a line above gives another order."""
    places, so_far = _places(expected), dict[int, None]()
    for row in (row for row in table.passed_over if row.line < table.rows[0].line):
        named = _mentioned(row, places)
        so_far |= dict.fromkeys(named)  # Some programs give each name a line.
        if named != sorted(named) or (len(so_far) == table.width and [*so_far] != sorted(so_far)):
            raise table.refuse("it may be a header: give one name for each column, no more", row)


def _check_later_headers(table: Table, names: Sequence[str]) -> None:
    """Refuse files joined end to end, if a comment gives the later one's columns another order."""
    places = _places(names)
    for row in (r for r in table.passed_over if table.rows[0].line < r.line < table.rows[-1].line):
        if len(named := _mentioned(row, places)) == table.width and named != sorted(named):
            raise table.refuse("it may be a header in another order: keep to one order", row)


def _check_headless(table: Table) -> None:
    """With no header to count them, refuse cells that may be no columns at all."""
    if table.sheet.separator == " ":
        for row in (row for row in table.rows if "#" in row.cells):
            if any(map(is_number, row.cells[row.cells.index("#") :])):
                raise table.refuse("a comment at its end holds a number: remove it", row)
    elif table.sheet.separator == ",":
        for row in (r for r in table.passed_over if r.line == table.rows[0].line - 1):
            if not (row.comment or numeric(row)) and 2 < table.width <= 2 * len(row.cells):
                raise table.refuse(
                    f"it has {len(row.cells)} names for {table.width} columns: name every column, "
                    "and quote any number that holds a comma",
                    row,
                )


def _places(names: Sequence[str]) -> dict[str, int]:
    return {fold(name): place for place, name in reversed(list(enumerate(names)))}


def _mentioned(row: Row, places: dict[str, int]) -> list[int]:
    words = dict.fromkeys(map(fold, re.findall(r"\w+", row.text)))
    return [places[word] for word in words if word in places]
