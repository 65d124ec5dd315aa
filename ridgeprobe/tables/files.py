"""Rows of cells, from delimited text and workbooks."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from bs4.dammit import UnicodeDammit

from ridgeprobe.base.fields import first_repeat
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem.spreadsheet import unguard
from ridgeprobe.tables.names import bare
from ridgeprobe.tables.numbers import ERROR_VALUE, Cell, is_number, text_of

FILE_BYTES = 1 << 28
WORKBOOKS, OTHER_WORKBOOKS = (".xlsx", ".xlsm"), (".xls", ".ods", ".numbers")
ENCODINGS = ["utf-8", "windows-1252"]
# Ties go to the earlier: a comma may be a decimal mark, and a space part of a name.
SEPARATORS = ("\t", ";", "|", ",", " ")
SAMPLE_ROWS, SAMPLE_CELLS = 40, 200
_DIGIT = re.compile(r"\d")


@dataclass(frozen=True)
class Row:
    """``cells`` has no blanks at its end. ``comment`` marks a line that starts with ``#``."""

    line: int
    cells: list[Cell]
    text: str
    comment: bool = False


@dataclass(frozen=True)
class Sheet:
    """The rows that are not blank; the separator, if the file is text; any sheets passed over."""

    rows: list[Row]
    separator: str | None = None
    others: Sequence[str] = ()


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        data = file.read(FILE_BYTES + 1)
    if len(data) > FILE_BYTES:
        raise InvalidInput(f"{path} is over {FILE_BYTES >> 20} MiB: split it")
    return data


def read_text(path: Path) -> str:
    return UnicodeDammit(_read(path), user_encodings=ENCODINGS).unicode_markup or ""


def read_json(text: str) -> Any:
    """Refuse a key that comes twice, of which the first would be lost."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if twice := first_repeat([key for key, _ in pairs]):
            raise InvalidInput(f"the key {twice!r} comes twice: join the two, or keep one")
        return dict(pairs)

    return json.loads(text, object_pairs_hook=unique)


def read_sheet(
    path: Path,
    sheet: str | None,
    separators: Sequence[str] = SEPARATORS,
    names: Sequence[Collection[str]] = (),
) -> Sheet:
    if path.suffix.lower() in OTHER_WORKBOOKS:
        raise InvalidInput(f"{path}: save it as .xlsx or .csv")
    if path.suffix.lower() in WORKBOOKS:
        return _workbook_sheet(path, _read(path), sheet)
    text = read_text(path)
    if "\0" in text:
        raise InvalidInput(f"{path} is not text: save it as CSV in UTF-8, or name it .xlsx")
    try:
        return split(text, separators, names)
    except csv.Error as error:
        raise InvalidInput(f"{path}: {error}: check its quotation marks") from None


def split(
    text: str, separators: Sequence[str] = SEPARATORS, names: Sequence[Collection[str]] = ()
) -> Sheet:
    """A line that has one of each set of ``names`` shows the separator better than numbers do."""
    lines = io.StringIO(text.rstrip("\x1a"), newline=None).readlines()
    # Comments say nothing of how the rows are written, unless every row starts as one.
    spoken = [line for line in lines if not line.startswith("#")]
    sample = spoken if any(map(_DIGIT.search, spoken[1:])) else lines

    def parsed(some: Sequence[str], separator: str) -> list[list[Cell]]:
        try:
            return [row.cells for row in islice(_text_rows(some, separator), SAMPLE_ROWS)]
        except csv.Error:
            return [list(map(_cell, line.split(separator))) for line in some[:SAMPLE_ROWS]]

    def fit(separator: str) -> tuple[bool, int, int]:
        """Look for a header; then count the cells that come out as numbers, and those garbled."""
        rows = parsed(sample, separator)
        cells = [cell for row in rows for cell in row[:SAMPLE_CELLS]]
        digits = sum(bool(_DIGIT.search(str(cell))) for cell in cells)
        found = sum(map(is_number, cells))
        # A comment may be the header, if it is as wide as the table.
        comments = parsed([line[1:] for line in lines[:SAMPLE_ROWS] if line[0] == "#"], separator)
        rows += [row for row in comments if len(row) == max(map(len, rows), default=0)]
        if any(_has_all(row, names) for row in rows):
            return True, 0, 0
        return False, found, (found - digits) * bool(found)

    separator = max(separators, key=fit)
    return Sheet(list(_text_rows(lines, separator)), separator)


def _has_all(cells: Sequence[Cell], names: Sequence[Collection[str]]) -> bool:
    return bool(names) and all(set(map(bare, cells)) & set(map(bare, some)) for some in names)


def _text_rows(lines: Sequence[str], separator: str) -> Iterator[Row]:
    spaced = (line.replace("\t", " ") for line in lines) if separator == " " else lines
    reader = csv.reader(spaced, delimiter=separator, skipinitialspace=True)
    start = 0
    for cells in reader:
        text = "".join(lines[start : reader.line_num])
        if reader.line_num > start + 1 and (
            text.count('"') % 2 or _swallows_rows(cells, separator)
        ):
            raise csv.Error(f"a quotation opens in row {start + 1} and does not close there")
        if row := _row(start + 1, filter(None, cells) if separator == " " else cells, text.strip()):
            yield row
        start = reader.line_num


def _swallows_rows(cells: Sequence[str], separator: str) -> bool:
    """Whether a stray quotation mark has made one cell of several rows."""
    lines = (line.split(separator) for cell in cells for line in cell.splitlines()[1:])
    return any(sum(map(is_number, line)) > max(len(line) / 2, 1) for line in lines)


def _row(line: int, raw: Iterable[object], text: str | None = None) -> Row | None:
    cells = [_cell(value) for value in raw]
    while cells and cells[-1] == "":
        cells.pop()
    if not cells:
        return None
    text = ", ".join(map(text_of, cells)) if text is None else text
    marked = text_of(cells[0]).startswith("#") and not re.match(ERROR_VALUE, text_of(cells[0]))
    quoted = text.startswith('"') and len(cells) > 1
    return Row(line, cells, text, marked and not quoted)


def _cell(value: object) -> Cell:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    return unguard(str("" if value is None else value).replace("\ufeff", "").strip())


def _workbook_sheet(path: Path, data: bytes, sheet: str | None) -> Sheet:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        if size > FILE_BYTES:
            raise InvalidInput(f"{path} unpacks to over {FILE_BYTES >> 20} MiB: split it")
        with warnings.catch_warnings(action="ignore"):
            sheets = dict(_workbook_rows(data))
    except InvalidInput:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file.
        raise InvalidInput(f"{path} is not a readable workbook ({error}): save it again") from None
    tables = [
        name
        for name, rows in sheets.items()
        if name.casefold() == (sheet or name).casefold()
        and any(is_number(cell) for row in rows for cell in row.cells)
    ]
    if len(tables) != 1:
        raise InvalidInput(
            f"{path}: {len(tables)} of its sheets ({', '.join(sheets)}) fit: "
            "name one that holds numbers with --sheet. That is for the command's first file: "
            "for any other, save the sheet alone"
        )
    others = [name for name, rows in sheets.items() if rows and name != tables[0] and not sheet]
    return Sheet(sheets[tables[0]], others=others)


def _workbook_rows(data: bytes) -> Iterator[tuple[str, list[Row]]]:
    """Yield each sheet. A formula gives its saved value, or if it has none its own text."""
    import openpyxl

    def cells(page: Any) -> Iterator[tuple[tuple[int, int], Any]]:
        page.reset_dimensions()
        return (((r, c), cell) for r, row in enumerate(page.rows) for c, cell in enumerate(row))

    for page in openpyxl.load_workbook(io.BytesIO(data), True).worksheets:
        grid: defaultdict[int, dict[int, object]] = defaultdict(dict)
        formulas = set()
        for (row, column), cell in cells(page):
            grid[row][column] = getattr(cell.value, "text", cell.value)
            if cell.data_type == "f":
                formulas.add((row, column))
        if formulas:
            book = openpyxl.load_workbook(io.BytesIO(data), True, data_only=True)
            saved = {place: cell for place, cell in cells(book[page.title]) if place in formulas}
            # XlsxWriter, which computes nothing, saves 0 for every formula.
            computed = len(saved) == 1 or any(cell.value != 0 for cell in saved.values())
            for (row, column), cell in saved.items():
                if computed and (cell.value is not None or cell.data_type != "n"):
                    grid[row][column] = cell.value
        rows = (_row(index + 1, values.values()) for index, values in grid.items())
        yield page.title, [row for row in rows if row]
