"""Numbers as spreadsheets, locales and Fortran spell them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal, TypeAlias

# Fortran writes 1.0D+03, and drops the letter from a three-digit exponent: 1.0-100.
NUMBER = re.compile(
    r"[+-]?(?:(?:\d+\.\d*|\.\d+)[+-]\d{3}|(?:\d+\.?\d*|\.\d+)(?:[edq][+-]?\d+)?|nan|inf(?:inity)?)",
    re.IGNORECASE | re.ASCII,
)
# A workbook's numbers arrive as numbers; everything else is text.
Cell: TypeAlias = str | float
Mark: TypeAlias = Literal["point", "comma"]
# A spreadsheet's error value, in any language: #DIV/0!, #¡VALOR!, #NAME?, #N/A, #NV.
ERROR_VALUE = r"#(?:[¡¿]?[^\W\d][\w/.]*[!?]|[^\W\d]/[^\W\d]|NV\b)"
_FAILURE = re.compile(
    r"[+-]?(?:[qs]?nan(?:\(\w*\))?|inf|infinity|∞|1[.,]#(?:inf|ind|[qs]nan)\d*)"
    r"|<?n/?a>?|null|none|missing|fail(?:ed|ure)?|error|crash(?:ed)?|diverged|timeout|timed out"
    rf"|[-–—?]|\*{{3,}}|{ERROR_VALUE}|#[^\W\d]+|[^\W\d]+ ?:5\d\d",
    re.I,
)
_PLAIN = re.compile(r"-?[0-9]+([.,])[0-9]+(?:[eE][+-]?[0-9]+)?")
_SPACED = re.compile(r"(?<=\d)[ \u00a0\u202f\u2009'’](?=\d{3}(?!\d))")
_GROUPED: dict[Mark, re.Pattern[str]] = {
    "point": re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    "comma": re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
# The minus sign, and the full-width forms that East Asian keyboards type.
_ASCII = {ord("−"): "-"} | {code: chr(code - 0xFEE0) for code in range(0xFF0B, 0xFF1A)}
_MARKS: dict[str, tuple[Mark, Mark]] = {".": ("point", "comma"), ",": ("comma", "point")}
_SWAP = str.maketrans(".,", ",.")
# A number with a unit, a sign of currency or a tolerance on it; dates and times are not.
_QUANTITY = re.compile(
    r"(?!\d+[-/:.]\d+[-/:.]\d|\d+:\d)[^\w\s]{0,2}\s*[.,]?\d.*|=.+|(?:[A-Z]{3} |[A-Z]+\$ ?|kr ?)\d.*"
    # As Python prints a number's type, and as a spreadsheet fills a narrow column.
    r"|(?:np\.\w+|array|tensor|Decimal)\(.+\)|#{3,}"
)


def to_float(text: str) -> float:
    """Read a match of :data:`NUMBER`."""
    return float(re.sub(r"(?<=[\d.])(?:[dDqQ]|(?=[+-]\d))", "e", text))


def text_of(cell: Cell) -> str:
    return cell if isinstance(cell, str) else f"{cell:.15g}"


def is_failure(cell: Cell) -> bool:
    return isinstance(cell, str) and bool(_FAILURE.fullmatch(cell))


def readings(cell: Cell) -> dict[Mark, float]:
    """Return what ``cell`` means under each decimal mark that it can be read with."""
    if not isinstance(cell, str):
        return {"point": cell, "comma": cell}
    if usual := _PLAIN.fullmatch(cell):  # The same as below, and far quicker.
        own, other = _MARKS[usual[1]]
        value = {own: float(cell.replace(",", "."))}
        if _GROUPED[other].fullmatch(cell):
            value[other] = float(cell.replace(usual[1], ""))
        return value
    text = _SPACED.sub("", cell.translate(_ASCII).removeprefix("'"))
    found: dict[Mark, float] = {}
    for mark, grouped in _GROUPED.items():
        plain = text if mark == "point" else text.translate(_SWAP)
        plain = plain.replace(",", "") if grouped.fullmatch(text) else plain
        if NUMBER.fullmatch(plain) and not is_failure(plain):
            found[mark] = to_float(plain)
    return found


def is_number(cell: Cell) -> bool:
    return bool(readings(cell))


def is_unreadable(cell: Cell) -> bool:
    """Whether a cell stands for a number that cannot be taken from it: 85%, 12 mm, =A1*2."""
    return isinstance(cell, str) and bool(_QUANTITY.fullmatch(cell)) and not is_number(cell)


def whole_numbers(cells: Iterable[Cell]) -> list[int] | None:
    values = [readings(cell).get("point", 0.5) for cell in cells]
    return [int(value) for value in values] if all(v.is_integer() for v in values) else None


def counts_up(cells: Iterable[Cell]) -> bool:
    """Whether the cells run 0, 1, 2 and so on, or 1, 2, 3."""
    values = whole_numbers(cells) or [-1]
    return values[0] in (0, 1) and values == list(range(values[0], values[0] + len(values)))


def rounding(cell: Cell, value: float, most: float) -> float:
    """Return half a unit of the last digit that ``cell`` shows, or this share of its ``value``."""
    digits = re.sub(r"[edq].*|\D", "", text_of(cell).lower()).lstrip("0")
    return abs(value) * min(0.5 / max(float(digits[:13] or 0), 1), most)


def marks_shown(cells: Iterable[Cell]) -> set[Mark]:
    """Return the decimal marks that some of the cells show beyond doubt."""
    return {mark for cell in cells if len(found := readings(cell)) == 1 for mark in found}


def settle(cell: str, column: set[Mark], table: set[Mark], usual: Mark | None) -> Mark | None:
    """Return the decimal mark of a cell like 1.234 from those shown near it, or None if it is open.

    Columns are often pasted together from different programs. So a mark seen in another column
    can confirm that this one is a decimal mark, but not that it groups thousands.
    """
    own: Mark = "comma" if "," in cell else "point"
    if (column or table) == {own} or (not (column or table) and usual == own):
        return own
    return next(iter(table)) if len(table) == 1 and column == table else None


def candidates(cell: Cell) -> dict[Mark, float]:
    """As :func:`readings`, with one entry unless they differ. It is quick on plain numbers."""
    # Python alone takes 1_2 for twelve.
    if not (isinstance(cell, str) and (cell[-4:-3] == "." or "_" in cell)):
        with suppress(ValueError):
            return {"point": float(cell)}
    found = readings(cell)
    return dict([found.popitem()]) if len(set(found.values())) == 1 else found
