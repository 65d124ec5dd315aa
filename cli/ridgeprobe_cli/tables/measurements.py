"""A table of measurements to calibrate against."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from ridgeprobe.base.arrays import Indices, Vector
from ridgeprobe.client.signature import Signature
from ridgeprobe.tables import axes
from ridgeprobe.tables.names import bare, fold
from ridgeprobe.tables.opening import opened
from ridgeprobe.tables.summaries import refuse_summaries
from ridgeprobe.tables.table import COUNTER_NAMES, INDEX_NAMES, Reading, Table

VALUES, DEVIATIONS = ("value", "values", "measured", "data"), ("std", "sd", "sigma", "stdev")


def read_measurements(
    path: Path, reading: Reading, signature: Signature, std: float | None
) -> dict[str, Any]:
    """Read a column for each output, or else a row for each scalar. A blank was not measured."""
    with opened(path, reading, [*signature.outputs, *VALUES, *DEVIATIONS]) as table:
        named = axes.output_columns(table, signature.outputs, signature.curves)
        pairs = zip(signature.outputs, named, strict=True)
        columns = {name: column for name, column in pairs if column is not None}
        values, names = table.find(*VALUES), table.find("output", "name", "quantity")
        if not columns and values is not None and names is not None:
            found = _by_row(table, names, values, signature, std)
        else:
            alone = len(signature.outputs) == 1 and (values is not None or table.width == 1)
            columns = columns or ({signature.outputs[0]: values or 0} if alone else {})
            refuse_summaries(table)
            given = {y: c for y, c in columns.items() if not np.isnan(_read(table, c)).all()}
            spreads = {name: _deviations(table, name, c, std) for name, c in given.items()}
            taken = set(table.used)
            found = {
                name: _by_column(table, name, column, signature, spreads[name], taken)
                for name, column in given.items()
            }
        if not found:
            raise table.refuse(
                f"head a column of numbers with an output's name, such as {signature.outputs[0]!r}"
            )
        return found


def _read(table: Table, column: int) -> Vector:
    return table.numbers([column], gaps=True)[:, 0]


def _deviations(table: Table, name: str | None, values: int, std: float | None) -> Vector:
    own = (
        [spelt for word in DEVIATIONS for spelt in (f"{name}_{word}", f"{word}_{name}")]
        if name
        else []
    )
    if (column := table.find(*own, *DEVIATIONS)) is None and std is None:
        raise table.refuse(
            f"add a column `std` of the deviations of {name or 'the values'!r}, or give --match-std"
        )
    if column is not None and std is not None:
        raise table.refuse("it has the deviations already: leave --match-std out")
    if column is None:
        return np.full(len(table.rows), std)
    for row in table.rows:
        table.check_units(row, [values], [column])
    return _read(table, column)


def _by_row(
    table: Table, names: int, values: int, signature: Signature, std: float | None
) -> dict[str, Any]:
    found: dict[str, Any] = {}
    known = {fold(name): name for name in signature.outputs if name not in signature.curves}
    parts = table.texts(names), _read(table, values), _deviations(table, None, values, std)
    for row, text, value, deviation in zip(table.rows, *parts, strict=True):
        name = text if text in known.values() else known.get(fold(text), known.get(bare(text)))
        if name is None:
            raise table.refuse(f"{text!r} is no scalar output of this job", row)
        if name in found:
            raise table.refuse(f"{name!r} comes twice: give their mean", row)
        if not np.isnan(value):
            found[name] = {"values": value, "std": deviation}
    return found


def _by_column(
    table: Table,
    name: str,
    column: int,
    signature: Signature,
    deviations: Vector,
    taken: Collection[int],
) -> dict[str, Any]:
    values = _read(table, column)
    rows = np.flatnonzero(~np.isnan(values))
    size = signature.layout.size(signature.outputs.index(name))
    if name not in signature.curves:
        if len(rows) != 1:
            raise table.refuse(
                f"{name!r} is one number, and this column has {len(rows)}", None, column
            )
        return {"values": values[rows], "std": deviations[rows]}
    if len(set(entries := _entries(table, signature.curves[name], size, taken)[rows])) < len(rows):
        raise table.refuse(f"two rows measure one entry of {name!r}: give their mean")
    whole = np.full((2, size), np.nan)
    whole[:, entries] = values[rows], deviations[rows]
    return {"values": whole[0], "std": whole[1]}


def _entries(table: Table, curve: Any, size: int, taken: Collection[int]) -> Indices:
    """Place each row by the curve's axis, by a column `entry`, or else by its order."""
    axis, entry = curve.get("axis"), table.find("entry", taken=taken)
    column = table.find(axis["name"], taken=taken) if axis else None
    if column is None and entry is not None:
        axis, column = {"name": "entry", "values": np.arange(size)}, entry
    if column is None and axis and table.header:
        counters = {*INDEX_NAMES, *COUNTER_NAMES, "unnamed0"}
        others = [c for c in range(table.width) if fold(table.name(c)) not in counters]
        others = [c for c in others if c not in taken]
        # A column that only rises or falls may be the axis, in other units or at other places.
        steady = (other for other in others if axes.is_monotonic(table.peek(other)))
        fitting = axes.axis_column(table, axis, others)
        if (column := next(steady, None) if fitting is None else fitting) is not None:
            table.remarks.append(f"took column {table.label(column)} as the axis {axis['name']!r}")
    if column is not None:
        return axes.entries_by(table, column, axis)
    if len(table.rows) != size:
        raise table.refuse(
            f"it has {len(table.rows)} rows for the {size} entries of {curve['name']!r}: "
            f"add a column {axis['name'] if axis else 'entry'!r}"
        )
    return np.arange(size)
