"""Rows of cells, from and to delimited text and workbooks."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from bs4.dammit import UnicodeDammit

from ridgeprobe.errors import InvalidInput
from ridgeprobe.spreadsheet import csv_text, unguard
from ridgeprobe_cli.tables.numbers import Cell, is_number

FILE_BYTES, WORKBOOK_COLUMNS = 1 << 28, 16_384
WORKBOOKS, OTHER_WORKBOOKS = (".xlsx", ".xlsm"), (".xls", ".ods", ".numbers")
ENCODINGS = ["utf-8", "windows-1252"]
# Ties go to the earlier: a comma may be a decimal mark, and a space part of a name.
SEPARATORS = ("\t", ";", "|", ",", " ")
SAMPLE_ROWS, SAMPLE_CELLS = 40, 200


@dataclass(frozen=True)
class Row:
    """``cells`` has no blanks at its end. ``comment`` marks a line that starts with ``#``."""

    line: int
    cells: list[Cell]
    comment: bool = False


def read_rows(path: Path, sheet: str | None) -> tuple[list[Row], str | None]:
    """Return the rows that are not blank, and the separator if the file is text."""
    if path.suffix.lower() in OTHER_WORKBOOKS:
        raise InvalidInput(f"{path}: save it as .xlsx or .csv")
    with path.open("rb") as file:
        data = file.read(FILE_BYTES + 1)
    if len(data) > FILE_BYTES:
        raise InvalidInput(f"{path} is over {FILE_BYTES >> 20} MiB: split it")
    if path.suffix.lower() in WORKBOOKS:
        return _sheet_rows(path, data, sheet), None
    text = UnicodeDammit(data, user_encodings=ENCODINGS).unicode_markup or ""
    if "\0" in text:
        raise InvalidInput(f"{path} is not text: save it as CSV in UTF-8, or name it .xlsx")

    def numbers_found(separator: str) -> int:
        try:
            sample = list(islice(_text_rows(text, separator), SAMPLE_ROWS))
        except csv.Error:
            return 0
        return sum(is_number(cell) for row in sample for cell in row.cells[:SAMPLE_CELLS])

    separator = max(SEPARATORS, key=numbers_found)
    try:
        return list(_text_rows(text, separator)), separator
    except csv.Error as error:
        raise InvalidInput(f"{path}: {error}: check its quotation marks") from None


def _text_rows(text: str, separator: str) -> Iterator[Row]:
    lines: Iterable[str] = io.StringIO(text.rstrip("\x1a"), newline=None)
    if separator == " ":
        lines = (line.replace("\t", " ") for line in lines)
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    for cells in reader:
        if any(cell.count("\n") > 1 and separator in cell for cell in cells[-1:]) and (
            text.count('"') % 2
        ):
            raise csv.Error(f"a quotation opens in row {start} and never closes")
        if row := _row(start, cells):
            yield row
        start = reader.line_num + 1


def _row(line: int, raw: Iterable[object]) -> Row | None:
    cells = [_cell(value) for value in raw]
    while cells and cells[-1] == "":
        cells.pop()
    if not cells:
        return None
    first = cells[0]
    # A spreadsheet's error values, such as #N/A, start as comments do.
    if not isinstance(first, str) or not re.match(r"#(?!N/A|[A-Z/0]+[!?])", first):
        return Row(line, cells)
    return Row(line, [first.lstrip("# "), *cells[1:]], comment=True)


def _cell(value: object) -> Cell:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    return unguard(str("" if value is None else value).replace("\ufeff", "").strip())


def _sheet_rows(path: Path, data: bytes, sheet: str | None) -> list[Row]:
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        if size > FILE_BYTES:
            raise InvalidInput(f"{path} unpacks to over {FILE_BYTES >> 20} MiB: split it")
        with warnings.catch_warnings(action="ignore"):
            sheets = {}
            for page in openpyxl.load_workbook(io.BytesIO(data), True, data_only=True).worksheets:
                page.reset_dimensions()
                rows = (_row(line, values) for line, values in enumerate(page.values, 1))
                sheets[page.title] = [row for row in rows if row]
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
            "name one that holds numbers with --sheet"
        )
    return sheets[tables[0]]


def write_rows(path: Path, rows: Sequence[Sequence[object]]) -> None:
    """Write CSV, or by suffix TSV or xlsx. Numbers are exact, and text is never a formula."""
    suffix = path.suffix.lower()
    if suffix not in WORKBOOKS:
        path.write_text(csv_text(rows, "\t" if suffix == ".tsv" else ","), encoding="utf-8")
        return
    import openpyxl
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    if len(rows[0]) > WORKBOOK_COLUMNS:
        raise InvalidInput(f"a workbook holds {WORKBOOK_COLUMNS} columns at most: write a .csv")
    book = openpyxl.Workbook(write_only=True)
    page = book.create_sheet()

    def typed(value: object) -> object:
        if value is None:
            return None
        # Given a float, openpyxl would keep 16 of its 17 digits.
        cell = WriteOnlyCell(page, ILLEGAL_CHARACTERS_RE.sub(" ", str(value)))
        cell.data_type = "s" if isinstance(value, str) else "n"
        return cell

    with path.open("wb") as file:
        for row in rows:
            page.append([typed(value) for value in row])
        book.save(file)
