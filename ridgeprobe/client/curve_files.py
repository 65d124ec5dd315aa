"""The files in which a program leaves a curve or a field: a column, a table, or an ``.npy``."""

import csv
import re
from pathlib import Path
from typing import Any

import numpy as np

from ridgeprobe.base import archive
from ridgeprobe.client.exchange import named_results
from ridgeprobe.client.signature import Signature
from ridgeprobe.client.simulators import RunFailed
from ridgeprobe.errors import InvalidInput
from ridgeprobe.tables import axes
from ridgeprobe.tables.files import SAMPLE_ROWS, Row, split
from ridgeprobe.tables.layout import header_above
from ridgeprobe.tables.numbers import NUMBER
from ridgeprobe.tables.table import Reading, Table

ARRAY_SUFFIXES = (".npy", ".npz")
# So many lines above the numbers may hold their names, their units and a rule.
HEADING_LINES = 4
_WORD = re.compile(r"""[^\s,;|\[\]"']+""")
# As languages print arrays and tables: brackets, rules, and a space after each separator.
_PUNCTUATION = re.compile(r"[\[\]|]|[,;](?=\s|$)")


def array_results(path: Path) -> Any:
    """An ``.npz`` holds each output under its name."""
    read = archive.read_npz if path.suffix.lower() == ".npz" else archive.read_npy
    try:
        return read(path.read_bytes())
    except InvalidInput as error:
        raise RunFailed(f"{path.name}: {error}") from None


def table_results(text: str, signature: Signature) -> Any:
    """Read the text's last table. Scalars stand in ``name = value`` lines, or among its numbers."""
    scalars = [name for name in signature.outputs if name not in signature.curves]
    named = named_results(text, scalars) if scalars else []
    try:
        table = _last_table(text, signature)
        if named is not None:
            values = [*named, *_curves(table, signature)]
            return dict(zip([*scalars, *signature.curves], values, strict=True))
        numbers = table.numbers(range(table.width), gaps=True)
    except (InvalidInput, csv.Error) as error:
        raise RunFailed(str(error)) from None
    if numbers.size != signature.layout.width or min(numbers.shape) > 1:
        raise RunFailed(
            f"the output should have a line `{scalars[0]} = NUMBER`, or all its "
            f"{signature.layout.width} numbers in the outputs' order, in a row or a column"
        )
    return numbers.ravel()


def _last_table(text: str, signature: Signature) -> Table:
    """Blank lines and comments do not end a table. Numbers in a row, or wrapped, make a column."""
    heading: list[str] = []
    lines: list[str] = []
    for line in reversed(text.splitlines()):
        words = _WORD.findall(data := line.partition("#")[0])
        if words and all(map(NUMBER.fullmatch, words)):
            if not all(above.lstrip().startswith("#") for above in heading):
                break
            heading = []
            lines.append(_PUNCTUATION.sub(" ", data).strip())
        elif lines and re.search(r"\w", line):
            heading.append(line.replace("|", "  ").strip())
    if not lines:
        raise RunFailed(f"the output has no table of numbers for {next(iter(signature.curves))!r}")
    separator = split("\n".join(lines[::-1][:SAMPLE_ROWS])).separator or " "
    heading = [line for line in heading[:HEADING_LINES] if not line.count('"') % 2]
    sheet = split("\n".join([*lines, *heading][::-1]), [separator])
    body = sheet.rows[-len(lines) :]
    header = header_above(sheet, body[0], len(body[0].cells), signature.outputs)
    if len(body) == 1 or len({len(row.cells) for row in body}) > 1:
        header = None
        body = [Row(row.line, [cell], "") for row in body for cell in row.cells]
    table = Table.of("the output's last table", sheet, header, body, Reading(printed=True))
    if table.width != len(body[0].cells):
        return Table.of(table.source, sheet, None, body, table.reading)
    return table


def _curves(table: Table, signature: Signature) -> list[Any]:
    names = list(signature.curves)
    count = len(table.rows)
    width = table.width
    sizes = [signature.layout.size(output) for output in signature.layout.curves]
    shape = signature.curves[names[0]].get("shape") if len(names) == 1 else None
    led = count > 2 and axes.is_monotonic(table.peek(0))
    found = axes.output_columns(table, names, signature.curves)
    if None not in found:
        columns = [column for column in found if column is not None]
    elif count * width == sum(sizes) and (shape or width != len(names)):
        numbers = table.numbers(range(width), gaps=True)
        if shape and len(shape) == 2:
            return [numbers]
        return list(np.split(numbers.ravel(), np.cumsum(sizes)[:-1]))
    else:
        columns = list(range(width))[-len(names) :]
        in_order = all(own in (None, column) for own, column in zip(found, columns, strict=False))
        if not in_order or width not in (len(names), len(names) + led):
            raise RunFailed(
                f"the output's table has {width} columns and {count} rows: head the one for "
                f"{names[found.index(None)]!r} with that name, or write it alone, with a decimal "
                "point"
            )
    others = [column for column in range(width) if column not in columns]
    curves = zip(signature.curves.values(), table.numbers(columns, gaps=True).T, strict=True)
    return [values[_order(table, curve.get("axis"), others, led)] for curve, values in curves]


def _order(table: Table, axis: Any, others: list[int], led: bool) -> Any:
    """A solver that chooses its own steps would pass them off as the job's."""
    if not axis or len(table.rows) != len(axis["values"]):
        return slice(None)
    column = axes.axis_column(table, axis, others)
    if column is None and led and 0 in others and not (np.diff(table.peek(0)) == 1).all():
        column = 0
    if column is None:
        return slice(None)
    if len(set(entries := axes.entries_by(table, column, axis))) < len(entries):
        raise table.refuse(f"two rows have one {axis['name']}: print more digits", None, column)
    return np.argsort(entries)
