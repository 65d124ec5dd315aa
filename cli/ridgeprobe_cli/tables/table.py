"""A table within a file, and the account of what was made of it.

Readers take a column's cells through :meth:`Table.numbers` or :meth:`Table.texts`. Whatever lines
and columns they did not take are found by difference, and named when the reading ends.
"""

import logging
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from statistics import median_high

import numpy as np

from ridgeprobe.base.arrays import Matrix
from ridgeprobe.errors import InvalidInput
from ridgeprobe_cli.tables import numbers
from ridgeprobe_cli.tables.files import Row, Sheet, read_sheet
from ridgeprobe_cli.tables.layout import lay_out, numeric
from ridgeprobe_cli.tables.names import bare, fold, shown
from ridgeprobe_cli.tables.numbers import Cell, Mark, Spelling, is_failure, is_number, text_of

log = logging.getLogger("ridgeprobe")
MARK_CELLS, NAMES_SHOWN = 50_000, 6
INDEX_NAMES = {"", "id", "index", "idx", "run", "runid", "case", "caseid", "evalid"}
# These name quantities too, such as nitric oxide, so their cells must bear them out.
COUNTER_NAMES = {"no", "nr", "row", "sample", "#"}


@dataclass(frozen=True)
class Reading:
    """What the user has said about their files."""

    decimal: Mark | None = None
    sheet: str | None = None
    quiet: bool = False


@dataclass
class Table:
    path: Path
    sheet: Sheet
    header: list[str] | None
    rows: list[Row]
    width: int
    decimal: Mark | None
    # The lines that are neither header nor body; the columns taken; why others were not.
    passed_over: list[Row]
    used: set[int] = field(default_factory=set)
    reasons: dict[int, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)

    def refuse(
        self, message: str, row: Row | None = None, column: int | None = None
    ) -> InvalidInput:
        place = [str(self.path)]
        if row:
            place.append(f"row {row.line}")
        if column is not None:
            place.append(f"column {self.label(column)}")
        return InvalidInput(f"{', '.join(place)}: {message}")

    def name(self, column: int) -> str:
        return self.header[column] if self.header and column < len(self.header) else ""

    def label(self, column: int) -> str:
        return shown(name) if (name := self.name(column)) else str(column + 1)

    def listed(self, columns: Sequence[int]) -> str:
        return _some(list(map(self.label, columns)))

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
        """As :meth:`find`, but no column is two names', and an exact spelling comes first."""
        exact = {c for name in names for c in self._spellings[0].get(name, ())}
        found = [self.find(n, taken=() if n in self._spellings[0] else exact) for n in names]
        owners: dict[int, str] = {}
        for name, column in zip(names, found, strict=True):
            if column is not None and (other := owners.setdefault(column, name)) != name:
                raise self.refuse(f"it could be {other!r} or {name!r}: spell it so", None, column)
        return found

    def cells(self, column: int) -> list[Cell]:
        """Look at a column, without taking it."""
        return [row.cells[column] if column < len(row.cells) else "" for row in self.rows]

    def has_numbers(self, column: int) -> bool:
        return any(map(is_number, self.cells(column)))

    def is_index(self, column: int) -> bool:
        """Whether a column only numbers the rows."""
        name = fold(re.sub(r"^Unnamed: \d+", "", self.name(column))) if self.header else None
        if column and name not in INDEX_NAMES | COUNTER_NAMES:
            return False
        if not (values := numbers.whole_numbers(cells := self.cells(column))):
            return False
        if name in COUNTER_NAMES:
            return len(set(values)) == len(values) > (max(values) - min(values)) / 2
        return name in INDEX_NAMES or (len(values) > 2 and numbers.counts_up(cells))

    def texts(self, column: int) -> list[str]:
        self.used.add(column)
        return [text_of(cell) for cell in self.cells(column)]

    def numbers(self, columns: Sequence[int], gaps: bool = False) -> Matrix:
        """Return (rows, columns). With ``gaps``, a blank or a word for failure is NaN."""
        self.used.update(columns)
        matrix = np.full((len(self.rows), len(columns)), np.nan)
        for place, column in enumerate(columns):
            spelling = None
            for index, cell in enumerate(cells := self.cells(column)):
                found = numbers.candidates(cell)
                if len(found) > 1:
                    spelling = spelling or Spelling.of(cells)
                    if mark := self._mark(str(cell), spelling):
                        found = {mark: found[mark]}
                if len(found) == 1:
                    matrix[index, place] = found.popitem()[1]
                elif not (gaps and (cell == "" or is_failure(cell))):
                    raise self.refuse(fault(str(cell)), self.rows[index], column)
        if not gaps and not np.isfinite(matrix).all():
            index, place = np.argwhere(~np.isfinite(matrix))[0].tolist()
            raise self.refuse("give a finite number", self.rows[index], columns[place])
        return matrix

    @cached_property
    def _spelling(self) -> Spelling:
        return Spelling.of(islice((cell for row in self.rows for cell in row.cells), MARK_CELLS))

    def _mark(self, cell: str, column: Spelling) -> Mark | None:
        usual: Mark | None = None if self.sheet.separator == ";" else "point"
        return self.decimal or numbers.settle(cell, column, self._spelling, usual)

    def unused(self) -> list[int]:
        """Return the columns that hold something, and that no reader has taken."""
        others = (column for column in range(self.width) if column not in self.used)
        return [column for column in others if any(cell != "" for cell in self.cells(column))]

    def account(self) -> Iterator[str]:
        """Say what was left out, and any choice of the reader's that the user should check."""
        yield from self.remarks
        if self.sheet.others:
            yield f"left out sheet {_some(list(map(shown, self.sheet.others)))}, with no numbers"
        doubtful = [row for row in self.passed_over if row.comment and self._has_shape(row)]
        lines = {row.line for row in doubtful}
        for rows, advice in (
            ([row for row in self.passed_over if row.line not in lines], ""),
            (doubtful, ". A line that starts with # is a comment: if it is a row, remove the #"),
        ):
            if rows:
                yield f"left out {_some([f'row {r.line} {shown(r.text)}' for r in rows])}{advice}"
        groups: dict[str, list[str]] = {}
        for column in self.unused():
            groups.setdefault(self.reasons.get(column, ""), []).append(self._described(column))
        for reason, labels in groups.items():
            yield f"left out column {_some(labels)}{reason and f': {reason}'}"

    def _has_shape(self, row: Row) -> bool:
        return numeric(row) > 0 and abs(len(row.cells) - self.width) <= 1

    def _described(self, column: int) -> str:
        """Label a column, with its rarest text: that is what would single a row out."""
        rows: dict[str, list[int]] = {}
        for row, cell in zip(self.rows, self.cells(column), strict=True):
            if isinstance(cell, str) and cell and not numbers.candidates(cell):
                rows.setdefault(cell, []).append(row.line)
        if not rows:
            return self.label(column)
        text = min(rows, key=lambda text: len(rows[text]))
        kind = "unreadable as a number" if numbers.is_unreadable(text) else "text"
        return f"{self.label(column)} ({kind}: {shown(text)} in row {rows[text][0]})"


def _some(items: list[str]) -> str:
    if len(items) > 2 * NAMES_SHOWN:
        items[NAMES_SHOWN:-NAMES_SHOWN] = [f"{len(items) - 2 * NAMES_SHOWN} more"]
    return ", ".join(items)


def fault(cell: str) -> str:
    """Say why a cell gives no one number."""
    if found := numbers.readings(cell):
        return (
            f"{cell!r} could be {found['point']:g} or {found['comma']:g}: "
            "say which with --decimal point or --decimal comma"
        )
    if cell.startswith("="):
        return f"the formula {shown(cell)} has no saved value: save it from a spreadsheet program"
    if numbers.is_unreadable(cell):
        return f"{shown(cell)} is not a number: move any unit or % into the header"
    return f"{shown(cell)} is not a number" if cell else "the cell is empty"


@contextmanager
def opened(
    path: Path,
    reading: Reading,
    expected: Sequence[str] = (),
    sheet: Sheet | None = None,
) -> Iterator[Table]:
    """Yield the file's table, whose header may hold ``expected`` names; then give its account."""
    sheet = sheet or read_sheet(path, reading.sheet)
    header, body = lay_out(sheet, expected)
    if not body:
        raise InvalidInput(f"{path} has no rows of numbers: check that it is the right file")
    names = header and [text_of(cell) for cell in header.cells]
    if (
        names
        and all(len(row.cells) == len(names) + 1 for row in body)
        and numbers.counts_up(row.cells[0] for row in body)
        # `id,y` over `1,0,5` may as well hold a decimal comma.
        and not (sheet.separator == "," and all(re.match(r"\d.*,\d+$", r.text) for r in body))
    ):
        names = ["", *names]  # R writes no header over its row names.
    taken = {row.line for row in (header, *body) if row}
    others = [row for row in sheet.rows if row.line not in taken]
    width = len(names) if names else _width(body)
    table = Table(path, sheet, names or None, body, width, reading.decimal, others)
    if header and numeric(header) == len(header.cells):
        table.remarks.append(f"took row {header.line} {shown(header.text)} as the header")
    _check_alignment(table)
    if names:
        _check_later_headers(table, names)
    else:
        _check_order(table, expected)
        _check_headless(table)
    yield table
    give_account(table, reading)


def give_account(table: Table, reading: Reading) -> None:
    for line in () if reading.quiet else table.account():
        log.warning("%s: %s", table.path, line)


def _width(body: list[Row]) -> int:
    """Return the usual width, or that of a row which only adds words to it."""
    usual = median_high(len(row.cells) for row in body)
    return max(len(row.cells) for row in body if not any(map(is_number, row.cells[usual:])))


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
