"""Writing tables that spreadsheets will open: numbers exact to the bit, and text that stays text."""

import csv
import io
from collections.abc import Iterable
from typing import Any

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _needs_guard(text: str) -> bool:
    return text.lstrip("' ").startswith(_FORMULA_STARTS)


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _needs_guard(text) else text


def unguard(text: str) -> str:
    return text.removeprefix("'") if _needs_guard(text) else text


def csv_text(rows: Iterable[Iterable[object]], separator: str = ",") -> str:
    stream = io.StringIO()
    for row in rows:
        cells = [guard(cell) if isinstance(cell, str) else cell for cell in row]
        # Quotes keep such text in one cell, whichever separator a spreadsheet assumes.
        risky = any(isinstance(cell, str) and set(cell) & set(",;\t\r") for cell in cells)
        quoting: Any = csv.QUOTE_NONNUMERIC if risky else csv.QUOTE_MINIMAL
        csv.writer(stream, delimiter=separator, lineterminator="\n", quoting=quoting).writerow(
            cells
        )
    return stream.getvalue()
