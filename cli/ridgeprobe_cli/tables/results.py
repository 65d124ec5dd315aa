"""The tables of ``ask`` and ``tell``: points out, and results back, matched by id."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ridgeprobe.base.arrays import Array, Matrix
from ridgeprobe.problem.spec import Spec
from ridgeprobe.problem.spreadsheet import RunColumns
from ridgeprobe.tables.opening import opened
from ridgeprobe.tables.summaries import refuse_summaries
from ridgeprobe.tables.table import Reading, Table
from ridgeprobe.tables.writing import write_rows
from ridgeprobe_cli.tables.outcomes import is_verdict, read_outcomes
from ridgeprobe_cli.tables.points import read_columns
from ridgeprobe_cli.tables.selecting import select

# Rounding moves a number by less than this share of itself, or of its input's half-range.
ROUNDING, ROUNDING_OF_RANGE = 0.05, 0.02
# Rounding above this share of the distance to the nearest point spoils a difference.
HARMFUL_SHARE, COMPARED_ROWS = 0.01, 64


@dataclass(frozen=True)
class Told:
    """A results file. ``ready`` marks the rows that have a result; the others are not run yet.

    ``inputs`` maps those that the file repeats to their columns, and ``points`` holds them.
    """

    table: Table
    ids: list[int]
    ready: list[bool]
    values: Matrix
    errors: list[str | None]
    gradients: Array | None
    inputs: dict[int, int]
    points: Matrix


def write_points(
    path: Path, spec: Spec, points: Iterable[tuple[int, Sequence[float], int]]
) -> None:
    """Write each id with its point and its seed."""
    names = RunColumns.of(spec)
    blanks = [None] * (len(names.outputs) + len(names.gradients))
    header = [names.id, *names.inputs, names.seed, *names.outputs, *names.gradients]
    write_rows(path, [header, *([id_, *point, seed, *blanks] for id_, point, seed in points)])


def read_told(path: Path, reading: Reading, spec: Spec, ignored: Sequence[str] = ()) -> Told:
    names = RunColumns.of(spec)
    with opened(path, reading, [names.id, *names.inputs, *names.outputs]) as table:
        refuse_summaries(table)
        left_out = select(table, ignored)
        if table.header and (seed := table.find_each([names.seed])[0]) is not None:
            table.used.add(seed)
            left_out = [*left_out, seed]
        id_, inputs, outputs, slopes = (
            _named(table, names, left_out) if table.header else _by_position(table, names)
        )
        ids = table.numbers([id_])[:, 0]
        if (faulty := (ids < 0) | (ids > 2**53) | (ids != np.round(ids))).any():
            raise table.refuse("an id is a whole number", table.rows[int(faulty.argmax())], id_)
        points = read_columns(table, spec.domain.coding, inputs, gaps=True)
        gradients = (
            table.numbers(slopes, gaps=True).reshape(len(ids), len(outputs), -1) if slopes else None
        )
        taken = {*table.used, *left_out}
        found = read_outcomes(table, outputs, taken, names.error, names.status)
    return Told(
        table,
        ids.astype(int).tolist(),
        found.ready,
        found.values,
        found.errors,
        gradients,
        inputs,
        points,
    )


def _named(
    table: Table, names: RunColumns, ignored: Sequence[int]
) -> tuple[int, dict[int, int], list[int], list[int]]:
    found = iter(table.find_each([names.id, *names.inputs, *names.outputs, *names.gradients]))
    id_, inputs, outputs, slopes = (
        [next(found) for _ in group]
        for group in ([names.id], names.inputs, names.outputs, names.gradients)
    )
    if id_[0] is None:
        raise table.refuse(f"there is no column {names.id!r}: keep it from the file of points")
    if outputs == [None]:
        known = {*id_, *inputs, *slopes, *ignored}
        others = [c for c in range(table.width) if c not in known and table.has_numbers(c)]
        others = [column for column in others if not table.is_index(column)]
        others = [c for c in others if not is_verdict(table, c)]
        # The default name says nothing, so a lone column of any name can be meant.
        if len(others) == 1 and names.outputs == ["y"]:
            outputs = [others[0]]
            table.remarks.append(f"took column {table.label(others[0])} as the output 'y'")
    for name, column in zip([*names.outputs, *names.gradients], [*outputs, *slopes], strict=True):
        if column is None:
            raise table.refuse(f"there is no column {name!r}: add it, or correct its name")
    given = {place: column for place, column in enumerate(inputs) if column is not None}
    return (
        id_[0],
        given,
        [c for c in outputs if c is not None],
        [c for c in slopes if c is not None],
    )


def _by_position(
    table: Table, names: RunColumns
) -> tuple[int, dict[int, int], list[int], list[int]]:
    wanted = len(names.outputs) + len(names.gradients)
    start = table.width - wanted
    if start not in (1, 1 + len(names.inputs)) and not _has_seeds(table, start, names):
        raise table.refuse(f"add a header row, or give just the id and {wanted} result(s) in each")
    results = list(range(start, table.width))
    inputs = dict(enumerate(range(1, start)[: len(names.inputs)]))
    return 0, inputs, results[: len(names.outputs)], results[len(names.outputs) :]


def _has_seeds(table: Table, start: int, names: RunColumns) -> bool:
    """Whether the column between the inputs and the results is the one that `ask` wrote."""
    return start == 2 + len(names.inputs) and table.is_seed(start - 1)


def compare(told: Told, spec: Spec, asked: Mapping[int, Sequence[float]]) -> str | None:
    """Refuse rows that are not the points asked for; return a warning if rounding harms them."""
    table, domain = told.table, spec.domain
    for row, id_ in zip(table.rows, told.ids, strict=True):
        if id_ not in asked:
            raise table.refuse(f"this job has no point {id_}: check the job and the id", row)
    coding = domain.coding
    exact = coding.encode([asked[id_] for id_ in told.ids])
    given = exact.copy()
    given[:, list(told.inputs)] = told.points
    gaps = np.abs(np.nan_to_num(given - exact))[:, domain.free]
    moved = gaps / domain.stretch(exact)
    wrong = (moved > ROUNDING_OF_RANGE) & (gaps > ROUNDING * np.abs(exact[:, domain.free]))
    wrong |= domain.discrete & (gaps > 0) & (np.abs(exact[:, domain.free]) < 1e5)
    if wrong.any():
        index, place = np.argwhere(wrong)[0].tolist()
        input_ = int(domain.free[place])
        raise table.refuse(
            f"point {told.ids[index]} has {asked[told.ids[index]][input_]!r} here: the ids and "
            "the rows are out of step, or the file is another job's",
            table.rows[index],
            told.inputs[input_],
        )
    shifts = np.linalg.norm(moved, axis=1)
    everywhere = domain.to_unit(coding.encode([*asked.values()]))
    for index in np.argsort(-shifts)[:COMPARED_ROWS]:
        distances = np.linalg.norm(everywhere - domain.to_unit(exact[[index]]), axis=1)
        step = distances[distances > 0].min(initial=np.inf)
        if shifts[index] > HARMFUL_SHARE * step:
            return (
                f"{table.source}, row {table.rows[index].line}: the inputs are rounded by "
                f"{shifts[index] / step:.0%} of the step to the nearest point. If the simulator "
                "saw rounded inputs, `ridgeprobe requeue` these ids and run them with every digit."
            )
    return None
