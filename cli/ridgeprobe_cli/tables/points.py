"""A table of points to predict at."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ridgeprobe.base.arrays import Matrix
from ridgeprobe.base.containers import check_order
from ridgeprobe.problem.domain import Domain
from ridgeprobe_cli.tables.summaries import refuse_summaries
from ridgeprobe_cli.tables.table import Reading, Table, opened


def input_columns(table: Table, domain: Domain, candidates: Sequence[int]) -> list[int]:
    """Find the inputs by name or, where the table or the domain has no names, by position."""
    found = table.find_each(domain.labels)
    columns = [column for column in found if column is not None]
    if len(columns) == domain.dim:
        return columns
    if table.header and domain.axis.strict and not "".join(table.header).isdecimal():
        missing = domain.labels[found.index(None)]
        raise table.refuse(f"there is no column {missing!r}: add it, or correct its name")
    numeric = [column for column in candidates if table.has_numbers(column)]
    if len(numeric) > domain.dim:
        numeric = [column for column in numeric if not table.is_index(column)]
    if len(numeric) != domain.dim:
        raise table.refuse(
            f"it has {len(numeric)} columns of numbers for {domain.dim} inputs: "
            "give one for each, or a header with their names"
        )
    if table.header:
        check_order([table.name(column) for column in numeric], str(table.path))
        table.remarks.append(f"took columns {table.listed(numeric)} as the inputs, in that order")
    return numeric


def read_points(path: Path, reading: Reading, domain: Domain) -> Matrix:
    with opened(path, reading, domain.labels) as table:
        refuse_summaries(table)
        return _points(table, domain)


def _points(table: Table, domain: Domain) -> Matrix:
    found = table.find_each(domain.labels)
    given = [column for column in found if column is not None]
    if all(found[index] is not None for index in domain.free):
        # A pinned input may be left out.
        points = domain.from_unit(np.zeros((len(table.rows), len(domain.free))))
        points[:, [column is not None for column in found]] = table.numbers(given)
    else:
        points = table.numbers(input_columns(table, domain, range(table.width)))
    if (undefined := domain.undefined(points)).any():
        raise table.refuse(
            "an input on a log scale must be positive", table.rows[undefined.argmax()]
        )
    return points
