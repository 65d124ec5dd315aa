"""Which of a file's rows are the table's header and its body."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from statistics import median_high

from ridgeprobe.tables.files import SEPARATORS, Row, Sheet
from ridgeprobe.tables.names import bare, fold
from ridgeprobe.tables.numbers import counts_up, is_failure, is_number, text_of, whole_numbers
from ridgeprobe.tables.units import UNIT

TAIL_ROWS = 50
# In a line aligned by spaces, a unit in brackets belongs to the name before it.
_NAME_WITH_UNIT = re.compile(r"[^\s(\[]\S*\s+(?:\([^()]*\)|\[[^\[\]]*\])|\S+")
# What stands before the names: a comment's mark, as in MATLAB or Fortran, or a word, as in Tecplot.
_LEAD = re.compile(r"(?:#[#\s]*|(?:%|!|//)\s+)?(?:(?:columns|fields|variables)\s*[:=]\s*)?", re.I)
# Tecplot's and COMSOL's settings, which may by chance have a word for each column.
_SETTING = re.compile(
    r"(?:TITLE|ZONE\b.*|I|DT|DATAPACKING|STRANDID) ?=|% (?!(?i:columns|fields|variables))\w+: "
)


def filled(row: Row) -> int:
    return sum(cell != "" for cell in row.cells)


def numeric(row: Row) -> int:
    return sum(map(is_number, row.cells))


def lay_out(sheet: Sheet, expected: Collection[str]) -> tuple[Row | None, list[Row]]:
    """Return the header and the body. A row with ``expected`` names is likelier the header."""
    data = [row for row in sheet.rows if not row.comment]
    if not any(map(numeric, data)):
        # Rows labelled #1, #2 and so on are the only table that this file can hold.
        data = [row for row in sheet.rows if not row.comment or re.match(r"#\d+\b(?!\.)", row.text)]
    if not (tail := [row for row in data[-TAIL_ROWS:] if numeric(row)]):
        return None, []
    tail = [row for row in tail if not is_units(row)] or tail
    typical, widest = median_high(map(numeric, tail)), median_high(map(filled, tail))
    full = (row for row in data if numeric(row) >= typical and 2 * filled(row) > widest)
    first = next(full, tail[0])
    header = header_above(sheet, first, widest, expected)
    if not header and not whole_numbers(data[-1].cells):
        header = next((r for r in data[:TAIL_ROWS] if r.line <= first.line and _numbered(r)), None)
    if header:  # In files joined end to end, the first copy of the header opens the table.
        header = next((row for row in data if row.cells == header.cells), header)
    body = [
        row
        for row in data
        if not (header and (row.line <= header.line or row.cells == header.cells))
        # Above the first full row, what holds no number is a title.
        and (
            row.line >= first.line or (numeric(row) and not is_units(row)) or _first_run(row, first)
        )
    ]
    while body and is_note(body[-1]):
        body.pop()
    return header, body


def body_below(sheet: Sheet, header: Row) -> list[Row]:
    """Return the body of a table whose header is known, and whose rows need hold no numbers."""
    below = (row for row in sheet.rows if row.line > header.line and row.cells != header.cells)
    body = [row for row in below if not (row.comment or is_note(row))]
    # Units name no row, and `(0, 1)` or `a,t,m` would pass for them.
    unnamed = body and text_of(body[0].cells[0]).strip("()[]-–— ").lower() in ("", "unit", "units")
    return body[1:] if unnamed and is_units(body[0]) else body


def header_above(sheet: Sheet, first: Row, widest: int, names: Collection[str]) -> Row | None:
    """Return the likeliest header above the ``first`` row of a table ``widest`` cells wide."""
    expected = set(map(fold, names))
    above = (as_names(row, first, sheet.separator) for row in sheet.rows if row.line < first.line)
    heads = [
        row
        for row in above
        if 2 * numeric(row) < filled(row)
        and not (_SETTING.match(row.text) or row.cells[:2] == ["VARIABLES", "="])
        and not (numeric(row) and all(is_number(c) or is_failure(c) for c in row.cells if c != ""))
        and filled(row) >= min(widest, max(widest - 2, 2))
        and (not row.comment or len(row.cells) == len(first.cells))
    ]
    columns = [column for column, cell in enumerate(first.cells) if cell != ""]

    def known(row: Row) -> int:
        return sum(fold(cell) in expected or bare(cell) in expected for cell in row.cells)

    def likeness(row: Row) -> tuple[int, ...]:
        # A band above the header has gaps or repeats; a row below it has units or descriptions.
        names = {row.cells[column] for column in columns if column < len(row.cells)} - {""}
        spaced = sum(" " in text_of(name) for name in names)
        whole = len(names) >= len(columns) - (row.cells[:1] == [""])
        return known(row), not row.comment, whole, not is_units(row), len(names), -spaced, row.line

    # Names such as m, g and T read as units too; then the upper of two such rows holds the names.
    header = max(heads, key=likeness, default=None)
    if header and is_units(header):
        header = max(heads, key=lambda row: likeness(row)[:3])
    doubtful = header and (header.comment or numeric(header)) and expected and not known(header)
    return None if doubtful else header


def as_names(row: Row, first: Row, separator: str | None) -> Row:
    """Split a line above the data as a header would be, which is not always as the data are."""
    cells = [text_of(row.cells[0]).lstrip("# "), *row.cells[1:]] if row.comment else row.cells
    if row.comment and separator == " ":
        cells = [cell for cell in cells if cell != ""]
    text = _LEAD.sub("", row.text, count=1)
    # Between commas or tabs, `% carbon` is a name.
    led = row.comment or (text != row.text and (separator == " " or row.text[0] != "%"))
    if led and len(quoted := re.findall(r'"([^"]*)"', text)) == len(first.cells):
        return replace(row, cells=list(quoted))
    if separator and '"' not in text and (separator == " " or separator not in text or led):
        for names in _splits(text.strip(), separator):
            if len(names) == len(first.cells):
                return replace(row, cells=[name.strip() for name in names])
        if separator == " ":
            return replace(row, cells=list(_NAME_WITH_UNIT.findall(text)))
    # `#` alone heads a column of row numbers, and `# of blades` an input.
    named = row.comment and separator != " " and re.match(r"#(?: of |$)", text_of(row.cells[0]))
    return replace(row, comment=False) if named else replace(row, cells=cells)


def _splits(text: str, separator: str) -> Iterator[list[str]]:
    if separator != " " and re.match(rf"of |{re.escape(separator)}", text):
        return
    yield from (text.split(other) for other in SEPARATORS if other != " " and other in text)
    yield re.split(r"\s{2,}", text)
    yield _NAME_WITH_UNIT.findall(text)


def is_units(row: Row) -> bool:
    """Whether a row gives units, where 1 marks a pure number."""
    words = [text for cell in row.cells if (text := text_of(cell)) not in ("", "1")]
    units = [word for word in words if UNIT.fullmatch(word)]
    return 2 * len(units) >= len(words) > 0 and not any(map(is_number, words))


def _first_run(row: Row, following: Row) -> bool:
    """`1,-` reads as units, but above a row numbered 2 it is a run."""
    return (text_of(row.cells[0]), text_of(following.cells[0])) == ("1", "2")


def is_note(row: Row) -> bool:
    return filled(row) == 1 and " " in text_of(row.cells[-1]) and not numeric(row)


def _numbered(row: Row) -> bool:
    """pandas numbers the columns of a frame that has no names, from 0."""
    labels = row.cells[1:] if row.cells[0] == "" else row.cells
    written = list(map(text_of, labels)) == list(map(str, range(len(labels))))
    return len(labels) > 2 and (written or (row.cells[0] == "" and counts_up(labels)))
