"""A table within a file, and the account of what was made of it.

Readers take a column's cells through :meth:`Table.numbers` or :meth:`Table.texts`. Whatever lines
and columns they did not take are found by difference, and named when the reading ends.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import islice
from statistics import median_high

import numpy as np

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.base.names import IN_A_NAME
from ridgeprobe.errors import InvalidInput
from ridgeprobe.tables import numbers, units
from ridgeprobe.tables.files import Row, Sheet
from ridgeprobe.tables.layout import as_names, filled, is_units, numeric
from ridgeprobe.tables.names import bare, fold, shown
from ridgeprobe.tables.numbers import Cell, Mark, is_failure, is_number, text_of

MARK_CELLS, RELATED_COLUMNS, NAMES_SHOWN = 50_000, 8, 6
INDEX_NAMES = {"", "id", "index", "idx", "run", "runid", "case", "caseid", "evalid"}
# These name quantities too, such as nitric oxide, so their cells must bear them out.
COUNTER_NAMES = {"no", "nr", "row", "sample", "#"}
# All but one in 2,000 of a job's seeds are above this.
LARGE_SEED = 10**6


@dataclass(frozen=True)
class Reading:
    """What the user has said about their files. A program's text is ``printed``, never grouped."""

    decimal: Mark | None = None
    sheet: str | None = None
    quiet: bool = False
    printed: bool = False


@dataclass
class Table:
    """``source`` names it in messages. ``top`` is the header's line, or 0 if there is none."""

    source: str
    sheet: Sheet
    header: list[str] | None
    top: int
    rows: list[Row]
    width: int
    reading: Reading
    # The lines that are neither header nor body; the columns taken; why others were not.
    passed_over: list[Row]
    used: set[int] = field(default_factory=set)
    reasons: dict[int, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls, source: str, sheet: Sheet, header: Row | None, body: list[Row], reading: Reading
    ) -> "Table":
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
        top, width = header.line if header else 0, len(names) if names else _width(body)
        return cls(source, sheet, names or None, top, body, width, reading, others)

    def refuse(
        self, message: str, row: Row | None = None, column: int | None = None
    ) -> InvalidInput:
        place = [self.source]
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
        """The columns by name: as written, folded, less a unit, and both."""
        lookups: list[dict[str, list[int]]] = [{}, {}, {}, {}]
        for column, name in enumerate(self.header or ()):
            keys = name, fold(name), IN_A_NAME.sub("", name), bare(name)
            for lookup, key in zip(lookups, keys, strict=True):
                lookup.setdefault(key, []).append(column)
        return lookups

    def find(self, *names: str, taken: Collection[int] = ()) -> int | None:
        """Return the column of the first of ``names`` that the header has, however spelt."""
        for name in names:
            for lookup, key in zip(self._spellings, [name, fold(name)] * 2, strict=True):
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

    def peek(self, column: int) -> Vector:
        """Look at a column's numbers, with NaN for any other cell."""
        cells = self.cells(column)
        return np.array(list(map(self.reader(cells, cells), cells)), float)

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

    def is_seed(self, column: int) -> bool:
        """Whether a column holds the runs' random seeds: whole numbers, so named or mostly huge."""
        if not (values := numbers.whole_numbers(self.cells(column))):
            return False
        if self.header:
            return fold(self.name(column)) == "seed"
        return min(values) >= 0 and max(values) > LARGE_SEED

    def texts(self, column: int) -> list[str]:
        self.used.add(column)
        return [text_of(cell) for cell in self.cells(column)]

    def numbers(self, columns: Sequence[int], gaps: bool = False) -> Matrix:
        """Return (rows, columns). With ``gaps``, a blank or a word for failure is NaN."""
        self.used.update(columns)
        matrix = np.full((len(self.rows), len(columns)), np.nan)
        for place, column in enumerate(columns):
            # Programs align by spaces, and may well print one column's numbers unlike another's.
            related = [column] if self.sheet.separator == " " else columns[:RELATED_COLUMNS]
            cells = self.cells(column)
            read = self.reader(cells, (cell for other in related for cell in self.cells(other)))
            for index, cell in enumerate(cells):
                if (value := read(cell)) is not None:
                    matrix[index, place] = value
                elif not (gaps and (cell == "" or is_failure(cell))):
                    raise self.refuse(self.fault(str(cell)), self.rows[index], column)
        if not gaps and not np.isfinite(matrix).all():
            index, place = np.argwhere(~np.isfinite(matrix))[0].tolist()
            raise self.refuse("give a finite number", self.rows[index], columns[place])
        return matrix

    @cached_property
    def marks(self) -> set[Mark]:
        """The decimal marks that the user states, or else that the table's cells show."""
        cells = islice((cell for row in self.rows for cell in row.cells), MARK_CELLS)
        return {self.reading.decimal} if self.reading.decimal else numbers.marks_shown(cells)

    def reader(
        self, alike: Sequence[Cell], related: Iterable[Cell]
    ) -> Callable[[Cell], float | None]:
        """Return what reads one of some cells that are written ``alike``, or gives None.

        Where no cell shows the decimal mark, 1.250 is taken to have a point only if the file
        cannot be a spreadsheet's with grouped thousands, in which a ``related`` cell would be 980.
        """

        @cache
        def context() -> tuple[set[Mark], set[Mark], Mark | None]:
            ungrouped = any(re.fullmatch(r"[+-]?[1-9]\d{0,2}", text_of(cell)) for cell in related)
            doubtful = self.sheet.separator == ";" or (ungrouped and self.sheet.separator != ",")
            usual: Mark | None = None if doubtful and not self.reading.printed else "point"
            return numbers.marks_shown(alike), self.marks, usual

        def read(cell: Cell) -> float | None:
            if len(found := numbers.candidates(cell)) < 2:
                return next(iter(found.values()), None)
            mark = self.reading.decimal or numbers.settle(str(cell), *context())
            return found[mark] if mark else None

        return read

    def fault(self, cell: str) -> str:
        """Say why a cell gives no one number."""
        if found := numbers.readings(cell):
            option = "say which with --decimal point or --decimal comma"
            advice = "write a decimal point" if self.reading.printed else option
            return f"{cell!r} could be {found['point']:g} or {found['comma']:g}: {advice}"
        if cell.startswith("="):
            return f"the formula {shown(cell)} has no saved value: save it from a spreadsheet"
        if numbers.is_unreadable(cell):
            return f"{shown(cell)} is not a number: move any unit or % into the header"
        return f"{shown(cell)} is not a number" if cell else "the cell is empty"

    def units(self, column: int, row: Row) -> set[str]:
        """Return what is given as a cell's unit: in its name, under that, or in the next column."""
        name = self.name(column)
        found = IN_A_NAME.findall(name) or re.findall("%", name)
        for cells in (each.cells for each in self._rows_of_units):
            found += map(text_of, cells[column : column + 1])
        if column + 1 in self._columns_of_units:
            found += map(text_of, row.cells[column + 1 : column + 2])
        return set(map(units.normalised, found)) - {""}

    @cached_property
    def _rows_of_units(self) -> list[Row]:
        first = self.rows[0]
        near = (row for row in self.passed_over if self.top - 1 <= row.line < first.line)
        rows = (as_names(row, first, self.sheet.separator) for row in near)
        return [row for row in rows if is_units(row) and (row.line > self.top or filled(row) > 1)]

    @cached_property
    def _columns_of_units(self) -> list[int]:
        """One such column is the whole row's, and so cannot disagree with itself."""
        found = [c for c in range(self.width) if re.search(r"^unit|units?$", fold(self.name(c)))]
        return found if len(found) > 1 else []

    def check_units(self, row: Row, values: Sequence[int], spreads: Sequence[int] = ()) -> None:
        """Refuse a row whose columns of one quantity, or of its spread, are in different units."""
        given = ([u for c in columns for u in self.units(c, row)] for columns in (values, spreads))
        if differing := units.disagreement(*given):
            raise self.refuse(
                f"{self.listed([*values, *spreads])} are in {' and in '.join(differing)}: give "
                "them all in one unit, since none is converted",
                row,
            )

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


def _width(body: list[Row]) -> int:
    """Return the usual width, or that of a row which only adds words to it."""
    usual = median_high(len(row.cells) for row in body)
    return max(len(row.cells) for row in body if not any(map(is_number, row.cells[usual:])))
