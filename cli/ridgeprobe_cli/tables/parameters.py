"""Cells that hold several things: a list of levels or weights, or a distribution's parameters."""

import re

from ridgeprobe.base.levels import Level, level_text
from ridgeprobe.problem.space.statement import FIELDS
from ridgeprobe.tables.files import Row
from ridgeprobe.tables.names import shown
from ridgeprobe.tables.numbers import is_number
from ridgeprobe.tables.table import Table

# The kinds whose numbers may go by position, as in `normal(10, 2)`; and the names for them under
# which SciPy or SALib would take the same numbers in another order.
ORDERED_KINDS = ("uniform", "loguniform", "integer", "normal", "triangular", "fixed")
_DISPUTED = re.compile(r"trunc|triang\b", re.I)
_CALL = re.compile(r"([^()]*)(?:\((.*)\))?", re.S)
# These read as numbers, but are labels: 007, 1Q27 or 3e100.
_CODE = re.compile(r"[+-]?0\d.*|.*[dq].*|.*(?:e[+-]?|\d[+-])\d{3}", re.I)


def _split(table: Table, row: Row, text: str) -> list[str]:
    """Split at the first separator that is there, or else at spaces."""
    mark = next((mark for mark in ";|\n," if mark in text), None)
    commas = "comma" in table.marks or (table.sheet.separator == ";" and not table.reading.decimal)
    uneven = re.search(r"\d,\s|\d\s+[+-]?\d", text)
    if mark == "," and (commas or uneven) and re.search(r"\d,\d", text):
        raise table.refuse(f"a comma in {shown(text)} may be a decimal mark: separate by |", row)
    words = (word.strip() for word in text.split(mark))
    return [re.sub(r"""^(["'])(.*)\1$""", r"\2", word) for word in words if word]


def _numbers(table: Table, row: Row, words: list[str]) -> list[float]:
    read, numbers = table.reader(words, words), []
    for word in words:
        if (number := read(word)) is None:
            raise table.refuse(table.fault(word), row)
        numbers.append(number)
    return numbers


def listed(table: Table, row: Row, text: str, weights: bool = False) -> list[Level]:
    """Levels are numbers only if all are. Say how they were read, unless it is as written."""
    text = re.sub(r"^[\[{]([^\[\]{}]*)[\]}]$", r"\1", text)
    words = _split(table, row, text.replace("%", "") if weights else text)
    levels: list[Level] = [*words]
    if all(is_number(word) and not _CODE.fullmatch(word) for word in words):
        levels = [int(x) if x.is_integer() else x for x in _numbers(table, row, words)]
    if not weights and (list(map(level_text, levels)) != words or not set(text) & set(";|,\n")):
        table.remarks.append(f"took {shown(text)} in row {row.line} as the levels {levels[:8]}")
    return levels


def arguments(table: Table, row: Row, kind: str, cell: str) -> dict[str, object]:
    """Read the brackets of `normal(10, 2)`, `gumbel(mean=1500, std=350)` or `choice(a, b)`."""
    if not (call := _CALL.fullmatch(cell)):
        raise table.refuse(f"{shown(cell)}: close its brackets", row)
    if not call[2] or kind == "choice":
        return {"levels": listed(table, row, call[2])} if call[2] else {}
    order = FIELDS[kind][0] if kind in ORDERED_KINDS and not _DISPUTED.match(call[1]) else ()
    names, texts = [], []
    for place, part in enumerate(_split(table, row, call[2])):
        name, _, text = (side.strip() for side in part.rpartition("="))
        names.append(name.lower() or "".join(order[place : place + 1]))
        texts.append(text)
    if len(set(names)) < len(names) or set(names) - {*FIELDS[kind][0], *FIELDS[kind][1]}:
        fields = FIELDS[kind][0] + FIELDS[kind][1] * cell.lower().startswith("trunc")
        wanted = ", ".join(f"{field}=…" for field in fields)
        raise table.refuse(f"{shown(cell)}: write it as {kind}({wanted})", row)
    return dict(zip(names, _numbers(table, row, texts), strict=True))
