"""The files in which a program leaves a curve or a field: a column, a table, or an ``.npy``."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from ridgeprobe.base import archive
from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.client.exchange import NUMBER, named_results, to_float
from ridgeprobe.client.signature import Signature
from ridgeprobe.client.simulators import RunFailed
from ridgeprobe.errors import InvalidInput

ARRAY_SUFFIXES = (".npy", ".npz")
# A printed axis may differ from the job's by this share of its least step, or of each value.
STEP_SHARE, PRINTED = 0.05, 1e-3
_CELL = re.compile(r"""[^\s,;\[\]"']+""")


def array_results(path: Path) -> Any:
    """An ``.npz`` holds each output under its name."""
    read = archive.read_npz if path.suffix.lower() == ".npz" else archive.read_npy
    try:
        return read(path.read_bytes())
    except InvalidInput as error:
        raise RunFailed(f"{path.name}: {error}") from None


def table_results(text: str, signature: Signature) -> Any:
    """Read the text's last table. Scalars stand in ``name = value`` lines, or among its numbers."""
    scalars = [name for name in signature.outputs if name not in signature.curves]
    named = named_results(text, scalars) if scalars else []
    header, rows = _last_table(text)
    if not rows:
        raise RunFailed(f"the output has no table of numbers for {next(iter(signature.curves))!r}")
    numbers = np.array([to_float(cell) for row in rows for cell in row])
    if named is None:
        if len(numbers) != signature.layout.width or (len(rows) > 1 and min(map(len, rows)) > 1):
            raise RunFailed(
                f"the output should have a line `{scalars[0]} = NUMBER`, or all its "
                f"{signature.layout.width} numbers in the outputs' order, in a row or a column"
            )
        return numbers
    table = numbers.reshape(len(rows), -1) if len(set(map(len, rows))) == 1 else numbers[None]
    curves = _curves(header, table, signature)
    return dict(zip([*scalars, *signature.curves], [*named, *curves], strict=True))


def _last_table(text: str) -> tuple[list[str], list[list[str]]]:
    """Blank lines and comments do not end a table."""
    header: list[str] = []
    rows: list[list[str]] = []
    for line in reversed(text.splitlines()):
        cells = _CELL.findall(line.partition("#")[0])
        if cells and all(map(NUMBER.fullmatch, cells)):
            header = []
            rows.append(cells)
        elif rows and re.search(r"\w", line):
            words = re.sub(r"[(\[].*?[)\]]|[#%]", " ", line)
            header = header or [
                w.strip(" \"'")
                for w in re.split(
                    r"[,;\t]" if re.search(r"[,;\t]", words.strip()) else r"\s+", words.strip()
                )
            ]
            if cells:
                break
    return header, rows[::-1]


def _curves(header: list[str], table: Matrix, signature: Signature) -> list[Any]:
    names, (count, width) = list(signature.curves), table.shape
    sizes = [signature.layout.size(output) for output in signature.layout.curves]
    folded = [word.casefold() for word in header] if len(header) == width else []
    axis = count > 2 and bool(np.all(np.diff(table[:, 0]) > 0) or np.all(np.diff(table[:, 0]) < 0))
    shaped = len(names) == 1 and len(signature.layout.shapes[signature.layout.curves[0]]) > 1
    if all(folded.count(name.casefold()) == 1 for name in names):
        columns = [folded.index(name.casefold()) for name in names]
    elif shaped and table.size == sizes[0]:
        return [
            table
            if min(table.shape) > 1 and len(signature.curves[names[0]]["shape"]) == 2
            else table.ravel()
        ]
    elif count > 1 and (width == len(names) or (width == len(names) + 1 and axis)):
        columns = list(range(width))[-len(names) :]
    elif table.size == sum(sizes) or (len(names) == 1 and count not in sizes):
        return list(np.split(table.ravel(), np.cumsum(sizes)[:-1]))
    else:
        raise RunFailed(
            f"the output's table has {width} columns and {count} rows: head the one for "
            f"{names[0]!r} with that name, or write it alone, with a decimal point"
        )
    for name in names if axis and 0 not in columns else ():
        _check_axis(name, table[:, 0], signature)
    return list(table.T[columns])


def _check_axis(name: str, found: Vector, signature: Signature) -> None:
    """A solver that chooses its own steps would pass them off as the job's."""
    axis = signature.curves[name].get("axis")
    if not axis or len(found) != len(axis["values"]) or np.all(np.diff(found) == 1):
        return
    wanted = np.array(axis["values"])
    slack = STEP_SHARE * np.abs(np.diff(wanted)).min() + PRINTED * np.abs(wanted)
    if (off := np.abs(found - wanted) > slack).any():
        raise RunFailed(
            f"the table's first column has {found[off][0]:g} where the job's {axis['name']!r} has "
            f"{wanted[off][0]:g}: write {name!r} at the job's values, or leave that column out"
        )
