"""Curves in a wide table, with a column for each entry."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ridgeprobe.base.fields import validated
from ridgeprobe.problem.curve import Curve
from ridgeprobe.tables.table import Table
from ridgeprobe_cli.tables.selecting import select

_PLACE = re.compile(r"(\D*?)(-?\d+(?:\.\d+)?(?:e[+-]?\d+)?)(\D*)", re.I)
_ENTRY = re.compile(r"(.+)\[(\d+)\]")


def select_outputs(table: Table, entries: Sequence[str]) -> list[tuple[Curve | None, list[int]]]:
    """Return each output's columns, and its curve unless it is a scalar."""
    found: list[tuple[Curve | None, list[int]]] = []
    for entry in entries:
        parts = re.fullmatch(r"([^=]+)=(.+?)(?::(\d+(?:x\d+)+))?", entry)
        if own := _as_written(table, entry):
            found.append((_curve(table, entry, own, None), own))
        elif parts and not _is_selection(table, entry):
            columns = select(table, [parts[2].strip()])
            found.append((_curve(table, parts[1].strip(), columns, parts[3]), columns))
        else:
            scalars = ((None, [column]) for column in select(table, [entry]))
            found += [scalar for scalar in scalars if scalar not in found]
    return found


def _is_selection(table: Table, entry: str) -> bool:
    """Whether the equals sign is part of a column's name, as in `Re=1e6`."""
    start = entry.partition("=")[0].casefold()
    rest = entry.partition("=")[2].casefold()
    names = [name.casefold() for name in table.header or ()]
    return any(n.startswith(f"{start}=") for n in names) and not rest.startswith(f"{start}=")


def _as_written(table: Table, name: str) -> list[int]:
    """Find the columns T[0], T[1], … of a curve T, as ``ridgeprobe runs`` writes them."""
    header = table.header or []
    if name in header:
        return []
    parts = (_ENTRY.fullmatch(label) for label in header)
    own = {int(part[2]): column for column, part in enumerate(parts) if part and part[1] == name}
    return [own[entry] for entry in sorted(own)] if len(own) > 1 else []


def output_ending_in(table: Table, column: int) -> tuple[Curve | None, list[int]]:
    """Return the curve whose last entry is in this column, as in T[299], or else the scalar."""
    entry = _ENTRY.fullmatch(table.name(column))
    if entry and (own := _as_written(table, entry[1]))[-1:] == [column]:
        return _curve(table, entry[1], own, None), own
    return None, [column]


def _curve(table: Table, name: str, columns: list[int], shape: str | None) -> Curve:
    """Names such as t0.5, t1.0 and t2.0 give the axis too."""
    fields: dict[str, Any] = {"name": name, "size": len(columns)}
    places = [_PLACE.fullmatch(table.header[column]) for column in columns] if table.header else []
    if shape:
        fields["shape"] = list(map(int, shape.split("x")))
    elif len(places) > 1 and all(places):
        values = np.array([float(place[2]) for place in places if place])
        label = next(place[1] for place in places if place).strip(" _=[(@")
        if np.all(np.diff(values) > 0) or np.all(np.diff(values) < 0):
            fields["axis"] = {
                "name": label if label and label != name else "entry",
                "values": values,
            }
    return validated(Curve, fields)
