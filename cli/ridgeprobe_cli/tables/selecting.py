"""Columns as the user names them: by name, position, range or pattern."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from ridgeprobe.tables.table import Table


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
    raise table.refuse(f"there is no column {entry!r}; it has {table.listed(range(table.width))}")
