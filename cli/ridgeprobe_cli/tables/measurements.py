"""A table of measurements to calibrate against."""

from pathlib import Path
from typing import Any

import numpy as np

from ridgeprobe.base.arrays import Indices
from ridgeprobe.client.signature import Signature
from ridgeprobe_cli.tables.table import Reading, Table, opened

VALUES, DEVIATIONS = ("value", "values", "measured", "data"), ("std", "sd", "sigma", "stdev")
# A row's place may differ from an entry's by this share of the axis's least step.
STEP_SHARE = 0.05


def read_measurements(
    path: Path, reading: Reading, signature: Signature, std: float | None
) -> dict[str, Any]:
    """Read a column for each output, or else a row for each scalar. A blank was not measured."""
    with opened(path, reading, [*signature.outputs, *VALUES, *DEVIATIONS]) as table:
        pairs = zip(signature.outputs, table.find_each(signature.outputs), strict=True)
        columns = {name: column for name, column in pairs if column is not None}
        values, names = table.find(*VALUES), table.find("output", "name", "quantity")
        if not columns and values is not None and names is not None:
            return _by_row(table, names, values, signature, std)
        if not columns and len(signature.outputs) == 1 and (values is not None or table.width == 1):
            columns = {signature.outputs[0]: values or 0}
        if not columns:
            raise table.refuse(
                f"head a column with an output's name, such as {signature.outputs[0]!r}"
            )
        return {
            name: _by_column(table, name, column, signature, std)
            for name, column in columns.items()
        }


def _deviations(table: Table, name: str | None, std: float | None) -> Any:
    own = (
        [spelt for word in DEVIATIONS for spelt in (f"{name}_{word}", f"{word}_{name}")]
        if name
        else []
    )
    if (column := table.find(*own, *DEVIATIONS)) is None and std is None:
        raise table.refuse(
            "add a column `std` of the measurements' deviations, or give --match-std"
        )
    if column is not None and std is not None:
        raise table.refuse("it has the deviations already: leave --match-std out")
    return np.full(len(table.rows), std) if column is None else table.numbers([column], True)[:, 0]


def _by_row(
    table: Table, names: int, values: int, signature: Signature, std: float | None
) -> dict[str, Any]:
    found: dict[str, Any] = {}
    known = {name.casefold(): name for name in signature.outputs if name not in signature.curves}
    parts = (
        table.rows,
        table.texts(names),
        table.numbers([values])[:, 0],
        _deviations(table, None, std),
    )
    for row, text, value, deviation in zip(*parts, strict=True):
        if (name := text if text in known.values() else known.get(text.casefold())) in (
            None,
            *found,
        ):
            raise table.refuse(f"{text!r} is no scalar output of this job, or comes twice", row)
        found[name or ""] = {"values": value, "std": deviation}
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
