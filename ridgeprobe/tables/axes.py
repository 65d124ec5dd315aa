"""Which entry of a curve each row of a table gives."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ridgeprobe.base.arrays import Indices, Mask, Vector
from ridgeprobe.tables.numbers import rounding
from ridgeprobe.tables.table import Table

# A row's place may differ from an entry's by this share of the axis's least step, and by its own
# rounding, up to this share of itself.
STEP_SHARE, PRINTED = 0.05, 1e-3


def is_monotonic(values: Vector) -> bool:
    steps = np.diff(values)
    return len(steps) > 0 and bool((steps > 0).all() or (steps < 0).all())


def output_columns(
    table: Table, outputs: Sequence[str], curves: Mapping[str, Mapping[str, Any]]
) -> list[int | None]:
    """Find outputs by name. A column `t` that only rises or falls may be the time, and not `T`."""
    found = table.find_each(outputs)
    axes = [curve["axis"]["name"] for curve in curves.values() if curve.get("axis")]
    for place, (name, column) in enumerate(zip(outputs, found, strict=True)):
        if column is not None and len(name) == 1 and table.name(column)[0] != name:
            doubtful = table.find(*axes, "entry", taken=[column]) is None
            found[place] = None if doubtful and is_monotonic(table.peek(column)) else column
    return found


def axis_column(table: Table, axis: Mapping[str, Any], offered: Sequence[int]) -> int | None:
    """Return the column that is named for the axis, or else one whose cells all lie on it."""
    named = table.find(axis["name"], taken=set(range(table.width)) - set(offered))
    fits = {}
    for column in offered if named is None else ():
        entries, off = _nearest(table, column, axis)
        if not off.any() and len(set(entries)) == len(entries) > 1:
            fits[tuple(entries)] = column
    if len(fits) > 1:
        listed = table.listed(list(fits.values()))
        raise table.refuse(f"any of {listed} could be the axis: name one {axis['name']!r}")
    return next(iter(fits.values()), named)


def entries_by(table: Table, column: int, axis: Mapping[str, Any]) -> Indices:
    """Place each row by this column. One that lies between two entries is refused."""
    table.numbers([column])
    entries, off = _nearest(table, column, axis)
    if off.any():
        row, nearest = table.rows[int(off.argmax())], axis["values"][entries[off][0]]
        raise table.refuse(
            f"the nearest {axis['name']} of the job's is {nearest:g}: give rows at the job's "
            "values, or leave this column out",
            row,
            column,
        )
    return entries


def places_by(table: Table, column: int, axis: Mapping[str, Any]) -> Vector:
    """Return each row's place on the axis. It may lie between two entries, but not beyond all."""
    given, values = table.numbers([column])[:, 0], np.array(axis["values"], float)
    entries, off = _nearest(table, column, axis)
    if (beyond := off & ((given < values.min()) | (given > values.max()))).any():
        raise table.refuse(
            f"the simulator's {axis['name']} runs from {values.min():g} to {values.max():g}: check "
            "this one's unit, leave the row out, or lengthen the curve",
            table.rows[int(beyond.argmax())],
            column,
        )
    between = _nearest(table, column, axis, step_share=1e-9)[1]
    return np.where(between, given.clip(values.min(), values.max()), values[entries])


def _nearest(
    table: Table, column: int, axis: Mapping[str, Any], step_share: float = STEP_SHARE
) -> tuple[Indices, Mask]:
    """Return each row's nearest entry, and whether it is too far from that."""
    given, values = table.peek(column), np.array(axis["values"], float)
    order = np.argsort(values)
    cells = zip(table.cells(column), given, strict=True)
    slack = np.array([rounding(cell, value, PRINTED) for cell, value in cells])
    slack += step_share * np.diff(values[order]).min(initial=np.inf)
    # In the job's own order, rows need not be printed finely enough to tell them apart.
    if len(given) == len(values) and (np.abs(given - values) <= slack).all():
        entries = np.arange(len(values))
    else:
        entries = order[np.searchsorted((values[order][1:] + values[order][:-1]) / 2, given)]
    return entries, ~(np.abs(values[entries] - given) <= slack)
