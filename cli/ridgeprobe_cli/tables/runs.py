"""A table of runs that the user already has."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from ridgeprobe.arrays import Vector
from ridgeprobe.domain import Box, enclosing, widen
from ridgeprobe.errors import InvalidInput
from ridgeprobe.spreadsheet import gradient_name
from ridgeprobe_cli.tables.points import input_columns
from ridgeprobe_cli.tables.table import Reading, Table, fold, read_table

log = logging.getLogger("ridgeprobe")
NAMES_SHOWN, DECADES = 6, 300


@dataclass(frozen=True)
class Choice:
    """Which columns are what. Each entry is a name, a position, a range or a pattern."""

    outputs: Sequence[str] = ()
    inputs: Sequence[str] = ()
    ignored: Sequence[str] = ()
    gradients: Sequence[str] = ()
    logarithmic: Sequence[str] = ()
    linear: Sequence[str] = ()
    unit_gradients: bool = False


def select(table: Table, entries: Sequence[str]) -> list[int]:
    return list(dict.fromkeys(column for entry in entries for column in _select(table, entry)))


def _select(table: Table, entry: str) -> list[int]:
    if (column := table.find(entry)) is not None and not (".." in entry or "*" in entry):
        return [column]
    if entry in (table.header or ()):
        return [(table.header or []).index(entry)]
    if "," in entry:
        return select(table, [part.strip() for part in entry.split(",")])
    if ends := re.fullmatch(r"(.+?)\.\.(.+)|(\d+)-(\d+)", entry):
        first, last = (_select(table, end)[0] for end in ends.groups() if end)
        return list(range(min(first, last), max(first, last) + 1))
    if re.fullmatch(r"-?\d{1,9}", entry) and 0 < abs(place := int(entry)) <= table.width:
        return [place - 1 if place > 0 else table.width + place]
    pattern = entry.casefold()
    if found := [c for c, n in enumerate(table.header or ()) if fnmatchcase(n.casefold(), pattern)]:
        return found
    raise table.refuse(f"there is no column {entry!r}; it has {_listed(table, range(table.width))}")


def _listed(table: Table, columns: Sequence[int]) -> str:
    labels = list(map(table.label, columns))
    if len(labels) > 2 * NAMES_SHOWN:
        labels[NAMES_SHOWN:-NAMES_SHOWN] = ["…"]
    return ", ".join(labels)


def read_runs(path: Path, reading: Reading, choice: Choice, bounds: Box | None) -> dict[str, Any]:
    """Return the fields of a job that fits the table."""
    table = read_table(path, reading)
    slopes, ignored = select(table, choice.gradients), select(table, choice.ignored)
    left = sorted(set(range(table.width)) - {*slopes, *ignored})
    outputs = select(table, choice.outputs) or [c for c in left if table.has_numbers(c)][-1:]
    left = [column for column in left if column not in outputs]
    if choice.inputs:
        left = [column for column in select(table, choice.inputs) if column in left]
    if bounds:
        inputs = input_columns(table, bounds, left)
    else:
        inputs = left if choice.inputs else _likely_inputs(table, left)
    if not inputs or not outputs or set(inputs) & set(outputs):
        raise table.refuse("choose different columns with --input and --output")
    names, output_names = _names(table, inputs, "x"), _names(table, outputs, "y")
    points = table.numbers(inputs)
    if bounds and (choice.logarithmic or choice.linear):
        raise InvalidInput("--log, --linear: with --bounds, give the scale in that table")
    logs, linear = select(table, choice.logarithmic), select(table, choice.linear)
    for column, values in zip(inputs, points.T, strict=True):
        if not bounds and column not in (*logs, *linear) and _spread_by_decades(values):
            logs.append(column)
            log.warning("%s is taken on a log scale, unless --linear names it", table.label(column))
    domain = bounds or enclosing(points, names, _names(table, logs, "x"))
    observations = {"points": points, "values": table.numbers(outputs, gaps=True)}
    slopes = slopes or _own_gradients(table, output_names, domain.labels)
    if slopes:
        if len(slopes) != len(outputs) * len(inputs):
            raise table.refuse(
                f"--gradients names {len(slopes)} columns: give {len(inputs)}, one an input, for "
                "each output in turn"
            )
        gradients = table.numbers(slopes, gaps=True).reshape(len(points), len(outputs), -1)
        if choice.unit_gradients:
            stretch = np.broadcast_to(domain.stretch(points), (len(points), len(domain.free)))
            gradients = widen(domain, gradients[..., domain.free] / stretch[:, None])
        observations["gradients"] = gradients
    log.warning("Inputs (%d): %s", len(inputs), _listed(table, inputs))
    log.warning("Outputs: %s", _listed(table, outputs))
    if unused := sorted(set(range(table.width)) - {*inputs, *outputs, *slopes}):
        log.warning("Left out: %s", _listed(table, unused))
        if not slopes and sum(map(table.has_numbers, unused)) - len(ignored) > len(inputs) > 1:
            log.warning("If those hold gradients, name them with --gradients for a better fit.")
    fields = {"domain": domain, "outputs": output_names, "gradients": bool(slopes)}
    return fields | {"observations": observations}


def _names(table: Table, columns: Sequence[int], letter: str) -> list[str]:
    header = table.header or [""] * table.width
    return [" ".join(header[column].split()) or f"{letter}{column + 1}" for column in columns]


def _likely_inputs(table: Table, columns: Sequence[int]) -> list[int]:
    """Leave out row numbers, text, and columns whose names mark them as gradients."""
    numeric = [c for c in columns if table.has_numbers(c) and not table.is_index(c)]
    if not table.header:
        return numeric
    names = {fold(table.header[column]): column for column in numeric}
    slopes = {c for name, c in names.items() if re.fullmatch(r"d.+/d.+", name)}
    # `dp` beside `p` may be an input; several such columns are a gradient.
    stems = set(map(fold, table.header))
    marked = {column for name, column in names.items() if _is_derivative(name, stems)}
    return [c for c in numeric if c not in slopes and (c not in marked or len(marked) < 3)]


def _is_derivative(name: str, stems: set[str]) -> bool:
    """Whether ``name`` reads as dx, dy01 or dydx, for columns x and y."""
    if not name.startswith("d"):
        return False
    rest = name[1:]
    cuts = (place for place, letter in enumerate(rest) if letter == "d")
    return bool({rest, rest.rstrip("0123456789")} & stems) or any(
        {rest[:cut], rest[cut + 1 :]} <= stems for cut in cuts
    )


def _spread_by_decades(values: Vector) -> bool:
    """Whether an input was plainly sampled on a log scale: most runs crowd its lower bound."""
    low, middle, high = np.quantile(values, [0, 0.5, 1])
    return len(values) >= 20 and 0 < DECADES * low < high and middle < high / 10


def _own_gradients(table: Table, outputs: Sequence[str], inputs: Sequence[str]) -> list[int]:
    """Find gradient columns as ``ridgeprobe runs`` writes them."""
    found = table.find_each([gradient_name(y, x) for y in outputs for x in inputs])
    return [] if None in found else [column for column in found if column is not None]
