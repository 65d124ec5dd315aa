"""Numbers as spreadsheets, locales and Fortran spell them."""

import re
from collections.abc import Iterable
from typing import Literal, TypeAlias

from ridgeprobe.client.exchange import NUMBER, to_float

# A workbook's numbers arrive as numbers; everything else is text.
Cell: TypeAlias = str | float
Mark: TypeAlias = Literal["point", "comma"]
_FAILURE = re.compile(
    r"[+-]?(nan|inf|infinity)|n/?a|null|none|fail(ed|ure)?|error|[-–—?]|\*{3,}|#[\w/]+[!?]?", re.I
)
_SPACED = re.compile(r"(?<=\d)[ \u00a0\u202f\u2009'’](?=\d{3}(?!\d))")
_GROUPED: dict[Mark, re.Pattern[str]] = {
    "point": re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    "comma": re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
_SWAP = str.maketrans(".,", ",.")


def is_failure(cell: Cell) -> bool:
    return isinstance(cell, str) and bool(_FAILURE.fullmatch(cell))


def readings(cell: Cell) -> dict[Mark, float]:
    """Return what ``cell`` means under each decimal mark that it can be read with."""
    if not isinstance(cell, str):
        return {"point": cell, "comma": cell}
    text = _SPACED.sub("", cell.replace("−", "-").removeprefix("'"))
    found: dict[Mark, float] = {}
    for mark, grouped in _GROUPED.items():
        plain = text if mark == "point" else text.translate(_SWAP)
        plain = plain.replace(",", "") if grouped.fullmatch(text) else plain
        if NUMBER.fullmatch(plain) and not is_failure(plain):
            found[mark] = to_float(plain)
    return found


def is_number(cell: Cell) -> bool:
    return bool(readings(cell))


def mark_of(cells: Iterable[Cell], usual: Mark | None) -> Mark | None:
    """Return the decimal mark that the cells show, or ``usual`` if they show none."""
    shown: set[Mark] = set()
    for cell in cells:
        if len(found := readings(cell)) == 1:
            shown.update(found)
        elif found and isinstance(cell, str) and "," in cell:
            usual = None
    return usual if not shown else shown.pop() if len(shown) == 1 else None


def read(cell: Cell, mark: Mark | None) -> float:
    """Return the number, or raise ValueError with what to do."""
    if mark == "point":
        try:
            return float(cell)
        except ValueError:
            pass
    found = readings(cell)
    if mark in found:
        return found[mark]
    if not found:
        raise ValueError(f"{str(cell)[:40]!r} is not a number" if cell else "the cell is empty")
    if len(set(found.values())) > 1:
        raise ValueError(
            f"{cell!r} could be {found['point']:g} or {found['comma']:g}: "
            "say which with --decimal point or --decimal comma"
        )
    return found.popitem()[1]
