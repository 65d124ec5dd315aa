"""A table of runs that the user already has."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.base.containers import Axis
from ridgeprobe.base.fields import validated
from ridgeprobe.base.levels import Coding, Level
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem.box import Box, enclosing
from ridgeprobe.problem.domain import widen
from ridgeprobe.problem.space.shorthand import inputs_of
from ridgeprobe.problem.space.space import Space
from ridgeprobe.problem.spec import AnyDomain
from ridgeprobe.problem.spreadsheet import gradient_name
from ridgeprobe.tables.names import fold, level_key
from ridgeprobe.tables.numbers import is_failure, is_number, is_unreadable, text_of
from ridgeprobe.tables.opening import opened
from ridgeprobe.tables.summaries import refuse_summaries
from ridgeprobe.tables.table import Reading, Table
from ridgeprobe_cli.tables.curves import output_ending_in, select_outputs
from ridgeprobe_cli.tables.outcomes import NOTE_NAME, TROUBLE, is_verdict, read_outcomes
from ridgeprobe_cli.tables.points import input_columns, read_columns
from ridgeprobe_cli.tables.selecting import select

log = logging.getLogger("ridgeprobe")
DECADES = 300
# A column of text with more levels than this, or rarer ones, more likely labels the runs.
MOST_LEVELS, RUNS_PER_LEVEL = 20, 4
# A derivative, as `ridgeprobe runs` names it.
_OWN_GRADIENT = re.compile(r"d\(.+\)/d\(.+\)")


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
    choices: Sequence[str] = ()


def read_runs(
    path: Path, reading: Reading, choice: Choice, bounds: AnyDomain | None
) -> dict[str, Any]:
    """Return the fields of a job that fits the table."""
    with opened(path, reading, bounds.labels if bounds else ()) as table:
        refuse_summaries(table)
        return _fields(table, choice, bounds)


def _fields(table: Table, choice: Choice, bounds: AnyDomain | None) -> dict[str, Any]:
    slopes, ignored = select(table, choice.gradients), select(table, choice.ignored)
    chosen = select(table, choice.inputs)
    left = sorted(set(range(table.width)) - {*slopes, *ignored})
    stated = select_outputs(table, choice.outputs) or [
        output_ending_in(table, column) for column in _last_result(table, left, chosen, bounds)
    ]
    outputs = [column for _, columns in stated for column in columns]
    free = set(left) - set(outputs)
    left = [column for column in (chosen or left) if column in free]
    choices = select(table, choice.choices)
    if bounds:
        inputs = input_columns(table, bounds, left)
    else:
        inputs = left if choice.inputs else _likely_inputs(table, left)
        inputs = sorted({*inputs, *choices}) if set(choices) - set(inputs) else inputs
    if not inputs or not outputs or set(inputs) & set(outputs):
        raise table.refuse("choose different columns with --input and --output")
    names, output_names = _names(table, inputs, "x"), _names(table, outputs, "y")
    if bounds and (choice.logarithmic or choice.linear or choices):
        raise InvalidInput("--log, --linear, --choice: with --bounds, say so in that table")
    levels = {
        place: _levels(table, column)
        for place, column in enumerate(inputs)
        if not bounds and (column in choices or not table.has_numbers(column))
    }
    coding = bounds.coding if bounds else Coding(Axis(names), levels)
    try:
        points = read_columns(table, coding, dict(enumerate(inputs)))
    except InvalidInput as error:
        mixed = not bounds and any(_recurs(table, column) for column in inputs)
        raise InvalidInput(f"{error}{'. For levels, give --choice' * mixed}") from None
    logs, linear = select(table, choice.logarithmic), select(table, choice.linear)
    linear += [inputs[place] for place in levels]
    for column, sample in zip(inputs, points.T, strict=True):
        if not bounds and column not in (*logs, *linear) and _spread_by_decades(sample):
            logs.append(column)
            log.warning("%s is taken on a log scale, unless --linear names it", table.label(column))
    if bounds:
        domain = bounds
    elif not levels:
        domain = enclosing(points, names, _names(table, logs, "x"))
    else:
        domain = _with_choices(enclosing(points, names, _names(table, logs, "x")), points, levels)
        log.warning("Choices: %s", table.listed([inputs[place] for place in levels]))
    slopes = slopes or _own_gradients(table, output_names, domain.labels)
    values = read_outcomes(table, outputs, {*inputs, *slopes, *ignored}).values
    observations = {"points": domain.coding.decode(points), "values": values}
    if slopes:
        if len(slopes) != len(outputs) * len(inputs):
            raise table.refuse(
                f"--gradients names {len(slopes)} columns: give {len(inputs)}, one an input, for "
                "each output in turn"
            )
        gradients = table.numbers(slopes, gaps=True).reshape(len(points), len(outputs), -1)
        if choice.unit_gradients and not np.allclose(np.abs(domain.spans), 1):
            raise InvalidInput("--unit-gradients: a space's inputs have no scaling to [-1, 1]")
        if choice.unit_gradients:
            stretch = np.broadcast_to(domain.stretch(points), (len(points), len(domain.free)))
            gradients = widen(domain, gradients[..., domain.free] / stretch[:, None])
        observations["gradients"] = gradients
    log.warning("Inputs (%d): %s", len(inputs), table.listed(inputs))
    log.warning("Outputs: %s", table.listed(outputs))
    if not slopes and sum(map(table.has_numbers, table.unused())) - len(ignored) > len(inputs) > 1:
        table.remarks.append("if some columns hold gradients, name them with --gradients")
    named = [curve or _names(table, columns, "y")[0] for curve, columns in stated]
    fields = {"domain": domain, "outputs": named, "gradients": bool(slopes)}
    return fields | {"observations": observations}


def _last_result(
    table: Table, columns: Sequence[int], inputs: Sequence[int], bounds: AnyDomain | None
) -> list[int]:
    """Return the last column of numbers, unless one after it may have been meant."""
    named = {*inputs, *(table.find_each(bounds.labels) if bounds and bounds.axis.strict else ())}
    for column in reversed(columns):
        name, cells = fold(table.name(column)), table.cells(column)
        if (
            column in named
            or is_verdict(table, column)
            or _OWN_GRADIENT.fullmatch(table.name(column))
        ):
            continue
        if table.is_index(column) or (table.header and table.is_seed(column)):
            continue
        if table.has_numbers(column):
            return [column]
        rows = [row for row, cell in zip(table.rows, cells, strict=True) if is_unreadable(cell)]
        empty = name and all(cell == "" or is_failure(cell) for cell in cells)
        if not NOTE_NAME.fullmatch(name) and (empty or 2 * len(rows) >= len(cells)):
            cause = table.fault(text_of(rows[0].cells[column])) if rows else "it holds no number"
            raise table.refuse(
                f"{cause}. If this is not the output, name that with --output",
                rows[0] if rows else None,
                column,
            )
    return []


def _names(table: Table, columns: Sequence[int], letter: str) -> list[str]:
    header = table.header or [""] * table.width
    return [" ".join(header[column].split()) or f"{letter}{column + 1}" for column in columns]


def _likely_inputs(table: Table, columns: Sequence[int]) -> list[int]:
    """Leave out text, row numbers, verdicts, and columns whose names mark them as gradients."""
    numeric = [column for column in columns if table.has_numbers(column)]
    names = {c: fold(table.name(c)) for c in numeric}
    stems = set(map(fold, table.header or ()))
    # `dp` beside `p` may be an input; several such columns are a gradient.
    marked = [column for column, name in names.items() if _is_derivative(name, stems)]
    for column, name in names.items():
        if table.is_index(column):
            table.reasons[column] = "it numbers the rows; --input can name it"
        elif table.header and table.is_seed(column):
            table.reasons[column] = "it holds random seeds; --input can name it"
        elif is_verdict(table, column):
            table.reasons[column] = "it tells how runs ended; --input can name it"
        elif re.fullmatch(r"d.+/d.+", name) or (column in marked and len(marked) > 2):
            table.reasons[column] = "named as derivatives are; see --gradients and --input"
    choices = [column for column in columns if _is_choice(table, column)]
    for column in set(columns) - {*numeric, *choices}:
        if _recurs(table, column):
            table.reasons[column] = "if it holds levels, --choice can name it"
    return sorted(column for column in numeric + choices if column not in table.reasons)


def _is_choice(table: Table, column: int) -> bool:
    """Whether a named column holds a few words that recur, and is no note on how runs ended."""
    cells, name = table.cells(column), fold(table.name(column))
    if not name or NOTE_NAME.fullmatch(name) or is_verdict(table, column):
        return False
    words = {str(cell) for cell in cells}
    doubtful = any(not word or is_number(word) or TROUBLE.search(word) for word in words)
    doubtful |= 2 * sum(map(is_unreadable, words)) > len(words)
    return not doubtful and _recurs(table, column)


def _recurs(table: Table, column: int) -> bool:
    levels = {level_key(text_of(cell)) for cell in table.cells(column)}
    return 1 < len(levels) <= min(MOST_LEVELS, len(table.rows) / RUNS_PER_LEVEL)


def _levels(table: Table, column: int) -> list[Level]:
    if all(map(is_number, table.cells(column))):
        numbers = np.unique(table.numbers([column])).tolist()
        return [int(number) if number.is_integer() else number for number in numbers]
    by_count = Counter(table.texts(column)).most_common()
    spellings = {level_key(text): text for text, _ in reversed(by_count)}
    if "" in spellings:
        raise table.refuse("the cell is empty", table.rows[table.texts(column).index("")], column)
    return [*sorted(spellings.values())]


def _with_choices(box: Box, points: Matrix, levels: dict[int, list[Level]]) -> Space:
    """Each level is as likely as it is common among the runs."""
    inputs = inputs_of(box)
    for place, some in levels.items():
        weights = np.bincount(points[:, place].astype(int)).tolist()
        inputs[place] = {
            "name": box.labels[place],
            "kind": "choice",
            "levels": some,
            "weights": weights,
        }
    return validated(Space, {"inputs": inputs})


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
