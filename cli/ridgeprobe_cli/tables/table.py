"""A table within a file: its header, if it has one, and its body."""

import logging
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from statistics import median_high

import numpy as np

from ridgeprobe.arrays import Matrix
from ridgeprobe.errors import InvalidInput
from ridgeprobe_cli.tables import numbers
from ridgeprobe_cli.tables.files import Row, read_rows
from ridgeprobe_cli.tables.numbers import Cell, Mark, is_failure, is_number

log = logging.getLogger("ridgeprobe")
HEAD_ROWS, MARK_CELLS = 50, 50_000
INDEX_NAMES = {
    "",
    "id",
    "index",
    "idx",
    "run",
    "runid",
    "row",
    "no",
    "nr",
    "case",
    "sample",
    "evalid",
}
TOTALS = {"total", "totals", "grandtotal", "subtotal", "sum", "average"}


@dataclass(frozen=True)
class Reading:
    """What the user has said about their files."""

    decimal: Mark | None = None
    sheet: str | None = None


def fold(name: Cell) -> str:
    """Drop what differs between spellings of one name: case, spacing and punctuation."""
    return re.sub(r"[\s_\-.:*%]+", "", unicodedata.normalize("NFKC", text_of(name)).casefold())


def bare(name: Cell) -> str:
    """As :func:`fold`, and without a unit in brackets."""
    return fold(re.sub(r"(?<=\S)\s*[(\[][^()\[\]]*[)\]]$", "", text_of(name)))


def text_of(cell: Cell) -> str:
    return cell if isinstance(cell, str) else f"{cell:.15g}"


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str] | None
    rows: list[Row]
    width: int
    mark: Mark | None

    def refuse(
        self, message: str, row: Row | None = None, column: int | None = None
    ) -> InvalidInput:
        place = [str(self.path)]
        if row:
            place.append(f"row {row.line}")
        if column is not None:
            place.append(f"column {self.label(column)}")
        return InvalidInput(f"{', '.join(place)}: {message}")

    def label(self, column: int) -> str:
        return repr(self.header[column]) if self.header and self.header[column] else str(column + 1)

    @cached_property
    def _spellings(self) -> list[dict[str, list[int]]]:
        lookups: list[dict[str, list[int]]] = [{}, {}, {}]
        for column, name in enumerate(self.header or ()):
            for lookup, key in zip(lookups, (name, fold(name), bare(name)), strict=True):
                lookup.setdefault(key, []).append(column)
        return lookups

    def find(self, *names: str, taken: Collection[int] = ()) -> int | None:
        """Return the column of the first of ``names`` that the header has, however spelt."""
        for name in names:
            for lookup, key in zip(self._spellings, (name, fold(name), fold(name)), strict=True):
                found = [column for column in lookup.get(key, ()) if column not in taken]
                if len(found) > 1:
                    places = " and ".join(str(column + 1) for column in found[:2])
                    raise self.refuse(f"columns {places} could both be {name!r}: rename one")
                if found:
                    return found[0]
        return None

    def find_each(self, names: Sequence[str]) -> list[int | None]:
        """As :meth:`find`, but a column spelt exactly as one name is never another's."""
        exact = {c for name in names for c in self._spellings[0].get(name, ())}
        return [self.find(n, taken=() if n in self._spellings[0] else exact) for n in names]

    def cells(self, column: int) -> list[Cell]:
        return [row.cells[column] if column < len(row.cells) else "" for row in self.rows]

    def texts(self, column: int) -> list[str]:
        return [text_of(cell) for cell in self.cells(column)]

    def has_numbers(self, column: int) -> bool:
        return any(map(is_number, self.cells(column)))

    def is_index(self, column: int) -> bool:
        """Whether a column only numbers the rows."""
        leading = self.cells(column)[:HEAD_ROWS]
        if not all(numbers.readings(cell).get("point", 0.5).is_integer() for cell in leading):
            return False
        if self.header and fold(re.sub(r"^Unnamed: \d+", "", self.header[column])) in INDEX_NAMES:
            return True
        return column == 0 and len(self.rows) > 2 and _counts(self.cells(0))

    def numbers(self, columns: Sequence[int], gaps: bool = False) -> Matrix:
        """Return (rows, columns). With ``gaps``, a blank or a word for failure is NaN."""
        matrix = np.full((len(self.rows), len(columns)), np.nan)
        for place, column in enumerate(columns):
            for index, cell in enumerate(self.cells(column)):
                try:
                    matrix[index, place] = numbers.read(cell, self.mark)
                except ValueError as error:
                    if not (gaps and (cell == "" or is_failure(cell))):
                        raise self.refuse(str(error), self.rows[index], column) from None
        if not gaps and not np.isfinite(matrix).all():
            index, place = np.argwhere(~np.isfinite(matrix))[0].tolist()
            raise self.refuse("give a finite number", self.rows[index], columns[place])
        return matrix


def _counts(cells: Sequence[Cell]) -> bool:
    values = [numbers.readings(cell).get("point") for cell in cells]
    return values in (list(range(len(cells))), list(range(1, len(cells) + 1)))


def _filled(row: Row) -> int:
    return sum(cell != "" for cell in row.cells)


def _numeric(row: Row) -> int:
    return sum(map(is_number, row.cells))


def read_table(path: Path, reading: Reading, expected: Collection[str] = ()) -> Table:
    """Read a table. A row with one of the ``expected`` names is likelier its header."""
    rows, separator = read_rows(path, reading.sheet)
    if separator == " ":
        rows = [Row(r.line, [c for c in r.cells if c != ""], r.comment) for r in rows]
    header, body = _split(rows, {fold(name) for name in expected})
    if not body:
        raise InvalidInput(f"{path} has no rows of numbers: check that it is the right file")
    names = header and [text_of(cell) for cell in header.cells]
    body = [row for row in body if not header or row.cells != header.cells]
    while _filled(last := body[-1]) == 1 and " " in text_of(last.cells[-1]) and not _numeric(last):
        log.warning("%s, row %d: left out as a note", path, body.pop().line)
    if (
        names
        and all(len(r.cells) == len(names) + 1 for r in body)
        and _counts([r.cells[0] for r in body])
    ):
        names = ["", *names]  # R writes no header over its row names.
    cells = islice((cell for row in body for cell in row.cells), MARK_CELLS)
    mark = reading.decimal or numbers.mark_of(cells, None if separator == ";" else "point")
    width = len(names) if names else median_high(len(row.cells) for row in body)
    table = Table(path, names or None, body, width, mark)
    _check(table)
    return table


def _split(rows: list[Row], expected: set[str]) -> tuple[Row | None, list[Row]]:
    """Find the header among any titles, comments and units, and return it with the rows below."""
    data = [row for row in rows if not row.comment]
    counts = [count for row in data[-HEAD_ROWS:] if (count := _numeric(row))]
    if not counts:
        return None, []
    typical = median_high(counts)
    widest = median_high(_filled(row) for row in data[-HEAD_ROWS:] if _numeric(row))
    first = next(row for row in data if _numeric(row) >= typical and 2 * _filled(row) > widest)
    heads = [
        row
        for row in rows
        if row.line < first.line
        and 2 * _numeric(row) < _filled(row)
        and _filled(row) >= min(widest, max(widest - 2, 2))
        and (not row.comment or len(row.cells) == len(first.cells))
    ]

    def likeness(row: Row) -> tuple[int, bool, int]:
        known = sum(fold(cell) in expected or bare(cell) in expected for cell in row.cells)
        return known, not row.comment, -abs(len(row.cells) - len(first.cells))

    header = max(heads, key=likeness, default=None)
    if header and (header.comment or _numeric(header)) and expected and not likeness(header)[0]:
        header = None
    if not header and _has_fractions(data):
        # pandas numbers the columns of a frame that has no names.
        header = next((r for r in data[:HEAD_ROWS] if r.line <= first.line and _numbered(r)), None)
    below = [row for row in data if not header or row.line > header.line]
    # Above the first full row, what holds no number is a title, or units.
    return header, [row for row in below if row.line >= first.line or _numeric(row)]


def _numbered(row: Row) -> bool:
    labels = row.cells[1:] if row.cells[0] == "" else row.cells
    return len(labels) > 2 and _counts(labels)


def _has_fractions(rows: list[Row]) -> bool:
    values = (v for cell in rows[-1].cells for v in numbers.readings(cell).values())
    return not all(value.is_integer() for value in values)


def _check(table: Table) -> None:
    for row in table.rows:
        if len(row.cells) > table.width:
            raise table.refuse(
                f"it has {len(row.cells)} cells, and the table {table.width} columns: name every "
                "column, and quote any cell that holds the separator",
                row,
            )
    last = table.rows[-1]
    if fold(label := next(cell for cell in last.cells if cell != "")) in TOTALS:
        raise table.refuse(f"{label!r} looks like a sum of the other rows: remove it", last)
