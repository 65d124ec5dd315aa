"""Write rows of cells. Numbers are exact, and text is never a formula."""

import io
import math
import re
from collections.abc import Sequence
from pathlib import Path

from ridgeprobe.base.suffixes import check_suffix
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem.spreadsheet import csv_text

WORKBOOK_ROWS, WORKBOOK_COLUMNS = 1_048_576, 16_384
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_rows(path: Path, rows: Sequence[Sequence[object]]) -> None:
    """Write CSV, or by suffix TSV or xlsx. A refusal leaves the file as it was."""
    check_suffix(path, ".csv", ".tsv", ".xlsx")
    if (suffix := path.suffix.lower()) == ".xlsx":
        path.write_bytes(_workbook(rows))
    else:
        path.write_text(csv_text(rows, "\t" if suffix == ".tsv" else ","), encoding="utf-8")


def _workbook(rows: Sequence[Sequence[object]]) -> bytes:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    if len(rows) > WORKBOOK_ROWS or len(rows[0]) > WORKBOOK_COLUMNS:
        raise InvalidInput(
            f"a workbook holds {WORKBOOK_ROWS:,} rows and {WORKBOOK_COLUMNS:,} columns at most: "
            "write a .csv"
        )
    book = openpyxl.Workbook(write_only=True)
    page = book.create_sheet()

    def typed(value: object) -> object:
        # Given a float, openpyxl would keep 16 of its 17 digits.
        cell = WriteOnlyCell(page, _NOT_XML.sub(" ", str(value)))
        cell.data_type = "n" if isinstance(value, int | float) and math.isfinite(value) else "s"
        return cell

    for row in rows:
        page.append([None if value is None else typed(value) for value in row])
    book.save(packed := io.BytesIO())
    return packed.getvalue()
