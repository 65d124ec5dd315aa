"""A table of points to predict at."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ridgeprobe.base.arrays import Matrix
from ridgeprobe.base.containers import check_order
from ridgeprobe.base.levels import Coding, Level, level_text
from ridgeprobe.problem.domain import Domain
from ridgeprobe.tables.names import level_key, shown
from ridgeprobe.tables.numbers import candidates
from ridgeprobe.tables.opening import opened
from ridgeprobe.tables.summaries import refuse_summaries
from ridgeprobe.tables.table import Reading, Table


def input_columns(table: Table, domain: Domain, offered: Sequence[int]) -> list[int]:
    """Find the inputs by name or, where the table or the domain has no names, by position."""
    found = table.find_each(domain.labels)
    columns = [column for column in found if column is not None]
    if len(columns) == domain.dim:
        return columns
    if table.header and domain.axis.strict and not "".join(table.header).isdecimal():
        missing = domain.labels[found.index(None)]
        raise table.refuse(f"there is no column {missing!r}: add it, or correct its name")
    numeric = [column for column in offered if table.has_numbers(column) or domain.coding.levels]
    if len(numeric) > domain.dim:
        numeric = [column for column in numeric if not table.is_index(column)]
    if len(numeric) != domain.dim:
        raise table.refuse(
            f"it has {len(numeric)} columns of numbers for {domain.dim} inputs: "
            "give one for each, or a header with their names"
        )
    if table.header:
        check_order([table.name(column) for column in numeric], str(table.source))
        table.remarks.append(f"took columns {table.listed(numeric)} as the inputs, in that order")
    return numeric


def read_points(path: Path, reading: Reading, domain: Domain) -> tuple[Matrix, list[int] | None]:
    """Return the points, and their rows' numbers if they do not follow the header one by one."""
    with opened(path, reading, domain.labels) as table:
        # A design's centre is the mean of its other points, and to predict at a sum does no harm.
        refuse_summaries(table, unlabelled=False)
        in_step = table.rows[-1].line == table.top + len(table.rows)
        return _points(table, domain), None if in_step else [row.line for row in table.rows]


def _points(table: Table, domain: Domain) -> Matrix:
    found = table.find_each(domain.labels)
    given = {place: column for place, column in enumerate(found) if column is not None}
    if all(found[index] is not None for index in domain.free):
        # A pinned input may be left out.
        points = domain.from_unit(np.zeros((len(table.rows), len(domain.free))))
        points[:, list(given)] = read_columns(table, domain.coding, given)
    else:
        columns = input_columns(table, domain, range(table.width))
        points = read_columns(table, domain.coding, dict(enumerate(columns)))
    if (undefined := domain.undefined(points)).any():
        raise table.refuse(
            "an input on a log scale must be positive", table.rows[undefined.argmax()]
        )
    return domain.coding.decode(points)


def read_columns(
    table: Table, coding: Coding, columns: Mapping[int, int], gaps: bool = False
) -> Matrix:
    """Read the inputs that ``columns`` maps to theirs, with each level as its index."""
    found = [
        _level_indices(table, column, coding.levels[place], gaps)
        if place in coding.levels
        else table.numbers([column], gaps)[:, 0]
        for place, column in columns.items()
    ]
    return np.array(found, float).reshape(len(columns), len(table.rows)).T


def _level_indices(table: Table, column: int, levels: Sequence[Level], gaps: bool) -> list[float]:
    """Match each cell to a level: as it is spelt, as a number, or else whatever its case."""
    texts = list(map(level_text, levels))
    numbers = [[*candidates(text).values(), None][0] for text in texts]
    folded = list(map(level_key, texts))
    found: dict[str, float] = {"": math.nan} if gaps else {}
    for row, cell in zip(table.rows, cells := table.texts(column), strict=True):
        if cell in found:
            continue
        ways = ((texts, [cell]), (numbers, candidates(cell).values()), (folded, [level_key(cell)]))
        places = ([p for p, key in enumerate(keys) if key in wanted] for keys, wanted in ways)
        if (place := next((some[0] for some in places if len(some) == 1), None)) is None:
            listed = ", ".join(map(shown, texts[:8]))
            raise table.refuse(f"{shown(cell)} is none of the levels {listed}", row, column)
        found[cell] = place
    return [found[cell] for cell in cells]
