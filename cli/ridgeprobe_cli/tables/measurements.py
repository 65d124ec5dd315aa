"""A table of measurements to calibrate against."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ridgeprobe.base.arrays import Indices
from ridgeprobe.client.signature import Signature
from ridgeprobe_cli.tables.names import bare, fold
from ridgeprobe_cli.tables.numbers import is_number
from ridgeprobe_cli.tables.table import COUNTER_NAMES, INDEX_NAMES, Reading, Table, opened

VALUES, DEVIATIONS = ("value", "values", "measured", "data"), ("std", "sd", "sigma", "stdev")
# A row's place may differ from an entry's by this share of the axis's least step.
STEP_SHARE = 0.05


def read_measurements(
    path: Path, reading: Reading, signature: Signature, std: float | None
) -> dict[str, Any]:
    """Read a column for each output, or else a row for each scalar. A blank was not measured."""
    with opened(path, reading, [*signature.outputs, *VALUES, *DEVIATIONS]) as given:
        table = _with_axis_named(given, signature)
        pairs = zip(signature.outputs, table.find_each(signature.outputs), strict=True)
        columns = {name: column for name, column in pairs if column is not None}
        values, names = table.find(*VALUES), table.find("output", "name", "quantity")
        if not columns and values is not None and names is not None:
            found = _by_row(table, names, values, signature, std)
        else:
            alone = len(signature.outputs) == 1 and (values is not None or table.width == 1)
            columns = columns or ({signature.outputs[0]: values or 0} if alone else {})
            found = {
                name: _by_column(table, name, column, signature, std)
                for name, column in columns.items()
                if not np.isnan(table.numbers([column], gaps=True)).all()
            }
        if not found:
            raise table.refuse(
                f"head a column of numbers with an output's name, such as {signature.outputs[0]!r}"
            )
        return found


def _with_axis_named(table: Table, signature: Signature) -> Table:
    """A first column that only rises or falls is the axis, whatever else it is called."""
    axes = [curve["axis"]["name"] for curve in signature.curves.values() if curve.get("axis")]
    if not axes or not table.header or table.width < 2 or table.find(*axes, "entry") is not None:
        return table
    name = re.sub(r"\s*[(\[].*", "", table.header[0])
    known = {*map(fold, VALUES + DEVIATIONS), *INDEX_NAMES, *COUNTER_NAMES, "", "unnamed0"}
    if name in signature.outputs or fold(name) in known or not all(map(is_number, table.cells(0))):
        return table
    steps = np.diff(replace(table, used=set()).numbers([0])[:, 0])
    if not len(steps) or not ((steps > 0).all() or (steps < 0).all()):
        return table
    table.remarks.append(f"took column {table.label(0)} as the axis {axes[0]!r}")
    return replace(table, header=[axes[0], *table.header[1:]])


def _deviations(table: Table, name: str | None, std: float | None) -> Any:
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
    units = [row.cells[column] for row in table.passed_over if len(row.cells) == table.width]
    if "%" in table.name(column) or "%" in units:
        raise table.refuse("give deviations in the output's own units, not in %", None, column)
    return table.numbers([column], gaps=True)[:, 0]


def _by_row(
    table: Table, names: int, values: int, signature: Signature, std: float | None
) -> dict[str, Any]:
    found: dict[str, Any] = {}
    known = {fold(name): name for name in signature.outputs if name not in signature.curves}
    parts = (
        table.rows,
        table.texts(names),
        table.numbers([values], gaps=True)[:, 0],
        _deviations(table, None, std),
    )
    for row, text, value, deviation in zip(*parts, strict=True):
        name = text if text in known.values() else known.get(fold(text), known.get(bare(text)))
        if name is None:
            raise table.refuse(f"{text!r} is no scalar output of this job", row)
        if name in found:
            raise table.refuse(f"{name!r} comes twice: give their mean", row)
        if not np.isnan(value):
            found[name] = {"values": value, "std": deviation}
    return found


def _by_column(
    table: Table, name: str, column: int, signature: Signature, std: float | None
) -> dict[str, Any]:
    values, deviations = table.numbers([column], gaps=True)[:, 0], _deviations(table, name, std)
    size, rows = (
        signature.layout.size(signature.outputs.index(name)),
        np.flatnonzero(~np.isnan(values)),
    )
    if name not in signature.curves:
        if len(rows) != 1:
            raise table.refuse(
                f"{name!r} is one number, and this column has {len(rows)}", None, column
            )
        return {"values": values[rows], "std": deviations[rows]}
    if len(set(entries := _entries(table, signature.curves[name], size)[rows])) < len(rows):
        raise table.refuse(f"two rows measure one entry of {name!r}: give their mean")
    whole = np.full((2, size), np.nan)
    whole[:, entries] = values[rows], deviations[rows]
    return {"values": whole[0], "std": whole[1]}


def _entries(table: Table, curve: Any, size: int) -> Indices:
    """Place each row by the curve's axis, by a column `entry`, or else by its order."""
    axis = curve.get("axis")
    if not axis or (column := table.find(axis["name"])) is None:
        axis, column = {"name": "entry", "values": np.arange(size)}, table.find("entry")
    if column is None:
        if len(table.rows) != size:
            named = (curve.get("axis") or axis)["name"]
            raise table.refuse(
                f"it has {len(table.rows)} rows for the {size} entries of {curve['name']!r}: "
                f"add a column {named!r}"
            )
        return np.arange(size)
    given, order = table.numbers([column])[:, 0], np.argsort(axis["values"])
    known = np.array(axis["values"], float)[order]
    nearest = np.searchsorted((known[1:] + known[:-1]) / 2, given)
    if (
        off := np.abs(known[nearest] - given) > STEP_SHARE * np.diff(known).min(initial=np.inf)
    ).any():
        cause = f"the nearest {axis['name']} that the simulator gives is {known[nearest[off][0]]:g}"
        raise table.refuse(cause, table.rows[int(off.argmax())], column)
    return order[nearest]
