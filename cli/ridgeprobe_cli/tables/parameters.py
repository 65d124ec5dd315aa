"""Cells that hold several things: a list of levels or weights, or a distribution's parameters."""

import re

from ridgeprobe.base.levels import Level, level_text
from ridgeprobe.problem.space.statement import FIELDS
from ridgeprobe_cli.tables.files import Row
from ridgeprobe_cli.tables.names import shown
from ridgeprobe_cli.tables.table import Table

# What the numbers in `normal(10, 2)` are, where every convention agrees.
IN_ORDER = ("uniform", "loguniform", "integer", "normal", "triangular", "fixed")
_CALL = re.compile(r"([^()]*)(?:\((.*)\))?", re.S)
# With a leading zero, as in 007, it is a code.
_NUMBER = re.compile(r"[+-]?(?:(?:0|[1-9]\d*)(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d{1,2})?")


def _split(table: Table, row: Row, text: str) -> list[str]:
    """Split at the first separator that is there, or else at spaces."""
    mark = next((mark for mark in ";|\n," if mark in text), None)
    commas = table.decimal == "comma" or (table.sheet.separator == ";" and not table.decimal)
    if mark == "," and commas and re.search(r"\d,\d", text):
        raise table.refuse(f"a comma in {shown(text)} may be a decimal mark: separate by |", row)
    words = (word.strip() for word in text.split(mark))
    return [re.sub(r"""^(["'])(.*)\1$""", r"\2", word) for word in words if word]


def _number(word: str) -> float | None:
    return float(word.replace(",", ".")) if _NUMBER.fullmatch(word) else None


def listed(table: Table, row: Row, text: str, weights: bool = False) -> list[Level]:
    """Levels are numbers only if all are. Say how they were read, unless it is as written."""
    text = re.sub(r"^[\[{]([^\[\]{}]*)[\]}]$", r"\1", text)
    words = _split(table, row, text.replace("%", "") if weights else text)
    numbers = [number for word in words if (number := _number(word)) is not None]
    levels: list[Level] = [*words]
    if len(numbers) == len(words):
        levels = [int(number) if number.is_integer() else number for number in numbers]
    if not weights and (list(map(level_text, levels)) != words or not set(text) & set(";|,\n")):
        table.remarks.append(f"took {shown(text)} in row {row.line} as the levels {levels[:8]}")
    return levels


def arguments(table: Table, row: Row, kind: str, cell: str) -> dict[str, object]:
    """Read the brackets of `normal(10, 2)`, `gumbel(mean=1500, std=350)` or `choice(a, b)`."""
    if not (call := _CALL.fullmatch(cell)):
        raise table.refuse(f"{shown(cell)}: close its brackets", row)
    if not call[2] or kind == "choice":
        return {"levels": listed(table, row, call[2])} if call[2] else {}
    found: dict[str, object] = {}
    order = FIELDS[kind][0] if kind in IN_ORDER else ()
    for place, part in enumerate(_split(table, row, call[2])):
        name, _, text = (side.strip() for side in part.rpartition("="))
        name, number = name.lower() or "".join(order[place : place + 1]), _number(text)
        if name not in (*FIELDS[kind][0], *FIELDS[kind][1]) or number is None:
            wanted = ", ".join(f"{field}=…" for field in FIELDS[kind][0])
            raise table.refuse(f"{shown(cell)}: write it as {kind}({wanted})", row)
        found[name] = number
    return found
