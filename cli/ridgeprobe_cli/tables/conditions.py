"""The conditions of experiments: in a table's columns, or as an option states them."""

import re
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from typing import TypeAlias

from ridgeprobe.base.arrays import Indices
from ridgeprobe.base.levels import level_text
from ridgeprobe.base.messages import listed
from ridgeprobe.base.names import IN_A_NAME, spelt_as_in
from ridgeprobe.client.signature import Signature
from ridgeprobe.errors import InvalidInput
from ridgeprobe.tables.names import bare, fold, level_key, shown
from ridgeprobe.tables.numbers import NUMBER, Cell, to_float
from ridgeprobe.tables.table import Table

# The conditions of one experiment, as pairs of an input's name and its value.
Setting: TypeAlias = tuple[tuple[str, float | str], ...]
# Columns that tell repeated readings apart, and are no condition.
LABELS = {"experiment", "test", "trial", "repeat", "replicate", "rep", "batch", "specimen"}
LABELS |= {"comment", "comments", "note", "notes", "remark", "remarks", "date"}
ALIKE = 0.8


def read_settings(table: Table, signature: Signature, taken: Collection[int]) -> list[Setting]:
    """Return each row's conditions, from the columns that are named for inputs."""
    axes = [curve["axis"]["name"] for curve in signature.curves.values() if curve.get("axis")]
    names = {*signature.inputs, *axes}
    spelt = {c: _without_unit(table.name(c)) for c in range(table.width)}
    columns = {}
    for place, name in enumerate(signature.inputs):
        # `t` is the time, and `T` a temperature.
        others = (c for c, own in spelt.items() if own != name and (own in names or len(name) == 1))
        column = table.find(name, taken={*taken, *table.used, *others})
        if column is not None and name not in axes:
            columns[name] = _values(table, column, name, signature.coding.levels.get(place, ()))
    return [
        tuple((name, own[row]) for name, own in columns.items()) for row in range(len(table.rows))
    ]


def _without_unit(name: str) -> str:
    return IN_A_NAME.sub("", name).strip()


def _values(
    table: Table, column: int, name: str, levels: Sequence[float | str]
) -> list[float | str]:
    for row, cell in zip(table.rows, table.cells(column), strict=True):
        if cell == "":
            raise table.refuse(
                f"it lacks the condition {name!r}: give it in every row", row, column
            )
    if not any(isinstance(level, str) for level in levels):
        return list(table.numbers([column])[:, 0].tolist())
    found: list[float | str] = [_level(text, levels) for text in table.texts(column)]
    known = list(map(level_text, levels))
    for row, text in zip(table.rows, found, strict=True):
        if text not in known:
            raise table.refuse(f"{shown(str(text))} is not one of {listed(known)}", row, column)
    return found


def _level(text: str, levels: Sequence[float | str]) -> str:
    """Return the level as the job spells it, if it has one like it."""
    alike = [own for own in map(level_text, levels) if level_key(own) == level_key(text)]
    return alike[0] if len(alike) == 1 else text


def refuse_unknown_conditions(
    table: Table,
    signature: Signature,
    repeats: Sequence[Sequence[int]],
    sweeps: Sequence[Sequence[Indices]],
) -> None:
    """Refuse a column that is left over, if it seems to be a condition.

    It does if it is named nearly as an input, if it tells apart rows that would be ``repeats``, or
    if it changes only between the ``sweeps`` along a curve of what would be one experiment.
    """
    inputs = {fold(name): name for name in signature.inputs}
    for column in table.unused():
        name, cells = bare(table.name(column)), table.cells(column)
        if name in LABELS or table.is_index(column):
            continue
        near = get_close_matches(name, inputs, 1, ALIKE)
        apart = any(len({cells[n] for n in rows}) > 1 for rows in repeats)
        if (near and name not in inputs) or apart or any(_in_blocks(cells, own) for own in sweeps):
            advice = f"did you mean {inputs[near[0]]!r}? Otherwise" if near else "make it one, or"
            raise table.refuse(
                f"it seems to be a condition, but is no input or axis of the job: {advice} remove "
                "it, or name it `repeat`",
                None,
                column,
            )


def _in_blocks(cells: Sequence[Cell], blocks: Sequence[Indices]) -> bool:
    values = [frozenset(cells[row] for row in rows) for rows in blocks]
    return len(set(values)) > 1 and all(len(own) == 1 for own in values)


def setting_of(text: str, signature: Signature) -> dict[str, float | str]:
    """Read ``power=115,finish=bare``. A comma that no ``name=`` follows is part of a value."""
    found: dict[str, float | str] = {}
    for part in re.split(r"[,;](?=[^,;=]*=)", text) if text.strip() else ():
        name, _, value = (word.strip() for word in part.partition("="))
        name = spelt_as_in(signature.inputs, name)
        if not (name and value) or name in found:
            raise InvalidInput(f"--predict-at: write {text!r} as power=115, or power=115,speed=2")
        levels = (
            signature.coding.levels.get(signature.inputs.index(name), ())
            if name in signature.inputs
            else ()
        )
        found[name] = (
            to_float(value)
            if NUMBER.fullmatch(value) and value not in levels
            else _level(value, levels)
        )
    return found
