"""A table of measurements to calibrate against, with a row for each reading."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ridgeprobe.base.arrays import Indices, Vector
from ridgeprobe.client.signature import Signature
from ridgeprobe.tables import axes
from ridgeprobe.tables.names import bare, fold
from ridgeprobe.tables.opening import opened
from ridgeprobe.tables.summaries import refuse_summaries
from ridgeprobe.tables.table import COUNTER_NAMES, INDEX_NAMES, Reading, Table
from ridgeprobe_cli.tables.conditions import Setting, read_settings, refuse_unknown_conditions

VALUES = ("value", "values", "measured", "data")
DEVIATIONS = ("std", "sd", "sigma", "stdev", "stddev")
# These may be a deviation, twice that or a bound, so only the user can say.
VAGUE = ("error", "err", "stderr", "sem", "uncertainty", "unc", "tolerance", "±")
Key = TypeVar("Key")


@dataclass(frozen=True)
class _Readings:
    """The ``rows`` that are of one output, and every row's value and deviation, if it has any."""

    rows: Indices
    values: Vector
    std: Vector | None


def read_measurements(
    path: Path, reading: Reading, signature: Signature, std: float | None, relative: bool = False
) -> list[dict[str, Any]]:
    """Return the experiments. The table has a column for each output, or one that names each row's.

    A blank was not measured. With ``relative``, a deviation is a share of its value.
    """
    with opened(path, reading, [*signature.outputs, *VALUES, *DEVIATIONS]) as table:
        if not (outputs := _outputs(table, signature, std, relative)):
            raise table.refuse(
                f"head a column of numbers with an output's name, such as {signature.outputs[0]!r}"
            )
        settings = read_settings(table, signature, table.used)
        taken, repeats, sweeps = set(table.used), [], []
        found: dict[tuple[Setting, int], dict[str, Any]] = {}
        for name, own in outputs.items():
            groups = _grouped(own.rows, [settings[row] for row in own.rows])
            curve = signature.curves.get(name)
            axis = _axis(curve, signature.layout.size(signature.outputs.index(name)))
            places = np.zeros(len(settings))
            if curve:
                places = _places(table, curve, axis, own, list(groups.values()), taken)
            for setting, rows in groups.items():
                rows = rows[~np.isnan(own.values[rows])]
                sweeps += [_sweeps(rows, places[rows])] if curve else []
                repeats += [
                    same.tolist() for same in _grouped(rows, places[rows]).values() if len(same) > 1
                ]
                for turn, measurement in enumerate(
                    _measurements(table, name, own, rows, places, curve and axis)
                ):
                    shares = {"relative": True} if relative else {}
                    found.setdefault((setting, turn), {})[name] = measurement | shares
        refuse_unknown_conditions(table, signature, repeats, sweeps)
        if repeats:
            table.remarks.append(f"took {sum(map(len, repeats))} values as repeated readings")
        firsts = {setting: place for place, setting in enumerate(dict.fromkeys(settings))}
        order = sorted(found, key=lambda key: firsts[key[0]])
        return [{"conditions": dict(key[0]), "data": found[key]} for key in order]


def _sweeps(rows: Indices, places: Vector) -> list[Indices]:
    """Split the rows wherever the axis starts again."""
    steps = np.diff(places)
    backwards = steps * np.sign(np.sum(np.sign(steps))) < 0
    return np.split(rows, 1 + np.flatnonzero(backwards))


def _grouped(rows: Indices, keys: Sequence[Key] | Vector) -> dict[Key, Indices]:
    groups: dict[Any, list[int]] = {}
    for row, key in zip(rows.tolist(), keys, strict=True):
        groups.setdefault(key, []).append(row)
    return {key: np.array(own) for key, own in groups.items()}


def _outputs(
    table: Table, signature: Signature, std: float | None, relative: bool
) -> dict[str, _Readings]:
    named = axes.output_columns(table, signature.outputs, signature.curves)
    pairs = zip(signature.outputs, named, strict=True)
    columns = {name: column for name, column in pairs if column is not None}
    values, names = table.find(*VALUES), table.find("output", "name", "quantity")
    every = np.arange(len(table.rows))
    if not columns and values is not None and names is not None:
        numbers, deviations = _read(table, values), _deviations(table, None, values, std, relative)
        groups = _grouped(every, list(_output_names(table, names, signature)))
        found = {name: _Readings(rows, numbers, deviations) for name, rows in groups.items()}
        return {name: own for name, own in found.items() if not np.isnan(numbers[own.rows]).all()}
    alone = len(signature.outputs) == 1 and (values is not None or table.width == 1)
    columns = columns or ({signature.outputs[0]: values or 0} if alone else {})
    refuse_summaries(table)
    given = {name: _read(table, column) for name, column in columns.items()}
    return {
        name: _Readings(every, numbers, _deviations(table, name, columns[name], std, relative))
        for name, numbers in given.items()
        if not np.isnan(numbers).all()
    }


def _output_names(table: Table, column: int, signature: Signature) -> Iterator[str]:
    known = {fold(name): name for name in signature.outputs}
    for row, text in zip(table.rows, table.texts(column), strict=True):
        name = text if text in signature.outputs else known.get(fold(text), known.get(bare(text)))
        if name is None:
            raise table.refuse(f"{text!r} is no output of this job", row)
        yield name


def _read(table: Table, column: int) -> Vector:
    return table.numbers([column], gaps=True)[:, 0]


def _deviations(
    table: Table, name: str | None, values: int, std: float | None, relative: bool
) -> Vector | None:
    """Return None if they are to be inferred."""

    def find(words: Sequence[str], taken: Collection[int] = ()) -> int | None:
        own = [spelt for word in words for spelt in (f"{name}_{word}", f"{word}_{name}") if name]
        return table.find(*own, *words, taken=taken)

    if (column := find(DEVIATIONS)) is None:
        if std is None and (vague := find(VAGUE, table.used)) is not None:
            raise table.refuse(
                "if this is one standard deviation, name it `std`. Otherwise convert or remove it",
                None,
                vague,
            )
        return None if std is None else np.full(len(table.rows), std)
    if std is not None:
        raise table.refuse("it has the deviations already: leave --match-std out")
    if relative:
        units = table.units(column, table.rows[0])
        if units - {"%"}:
            raise table.refuse("with --relative, give it as a share or in %", None, column)
        return _read(table, column) / (100 if units else 1)
    for row in table.rows:
        table.check_units(row, [values], [column])
    return _read(table, column)


def _measurements(
    table: Table, name: str, own: _Readings, rows: Indices, places: Vector, axis: Any
) -> Iterator[dict[str, Any]]:
    """Yield one setting's. Each repeated reading of a scalar, which has no ``axis``, is one."""
    fields = {"values": own.values} | ({} if own.std is None else {"std": own.std})
    if not axis:
        if len(rows) > 2 and not np.ptp(own.values[rows]):
            raise table.refuse(
                f"{name!r} is the same in {len(rows)} rows: if that is one reading, give it once",
                table.rows[rows[1]],
            )
        yield from ({key: column[[row]] for key, column in fields.items()} for row in rows)
    elif len(rows):
        entries = {place: entry for entry, place in enumerate(axis["values"])}
        at = places[rows].tolist()
        if len(set(at)) < len(at) or not entries.keys() >= set(at):
            yield {key: column[rows] for key, column in fields.items()} | {"at": at}
            return
        whole = np.full((len(fields), len(entries)), np.nan)
        whole[:, [entries[place] for place in at]] = [column[rows] for column in fields.values()]
        yield dict(zip(fields, whole, strict=True))


def _axis(curve: Any, size: int) -> dict[str, Any]:
    """A curve whose axis repeats a value, or that has none, goes by its entries."""
    axis: dict[str, Any] | None = curve and curve.get("axis")
    if axis and len(set(axis["values"])) == size:
        return axis
    return {"name": "entry", "values": range(size)}


def _places(
    table: Table,
    curve: Any,
    axis: Any,
    readings: _Readings,
    groups: Sequence[Indices],
    taken: Collection[int],
) -> Vector:
    """Place each row by the curve's axis, by a column `entry`, or else by its order in its group.

    Only a column that is named for the axis may lie between the simulator's values.
    """
    values, stated = np.array(axis["values"], float), curve.get("axis")
    rows = readings.rows[~np.isnan(readings.values[readings.rows])]
    own, places = replace(table, rows=[table.rows[row] for row in rows]), np.zeros(len(table.rows))
    column = table.find(stated["name"], taken=taken) if stated else None
    if column is not None and stated is axis:
        places[rows] = axes.places_by(own, column, axis)
    elif column is None and (entry := table.find("entry", taken=taken)) is not None:
        places[rows] = values[axes.entries_by(own, entry, _axis(None, len(values)))]
    elif (
        stated
        and (column := _guessed_axis(table, stated, groups[0], taken) if column is None else column)
        is not None
    ):
        places[rows] = values[axes.entries_by(own, column, stated)]
    else:
        for group in groups:
            if len(group) != len(values):
                raise table.refuse(
                    f"it has {len(group)} rows for the {len(values)} entries of {curve['name']!r}: "
                    f"add a column {axis['name']!r}"
                )
            places[group] = values
    return places


def _guessed_axis(table: Table, axis: Any, rows: Indices, taken: Collection[int]) -> int | None:
    """A column that only rises or falls may be the axis, in other units or at other places."""
    if not table.header:
        return None
    first = replace(table, rows=[table.rows[row] for row in rows])
    counters = {*INDEX_NAMES, *COUNTER_NAMES, "unnamed0"}
    others = [
        c for c in range(table.width) if fold(table.name(c)) not in counters and c not in taken
    ]
    steady = (other for other in others if axes.is_monotonic(first.peek(other)))
    fitting = axes.axis_column(first, axis, others)
    if (column := next(steady, None) if fitting is None else fitting) is not None:
        table.remarks.append(f"took column {table.label(column)} as the axis {axis['name']!r}")
    return column
