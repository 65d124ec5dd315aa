"""Turn whatever a user passes into numbers: labels are matched by name, and missing is NaN.

Containers are known by what they offer, so that pandas, Polars, Arrow and xarray all work and none
is imported.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Array, Indices
from ridgeprobe.base.messages import listed
from ridgeprobe.errors import InvalidInput

# What pandas, Polars and NumPy call columns that nobody has named.
_UNNAMED = re.compile(r"(?:column_|f)?(\d+)")
_PLAIN = {float, int, type(None), np.float64}
_NUMBERED = re.compile(r"(\D*)(\d+)")


@dataclass(frozen=True)
class Axis:
    """The names along an axis. Unless ``strict``, labels that are all unknown go by position."""

    names: Sequence[str]
    strict: bool = False


def as_numbers(
    given: Any, field: str, last: Axis | None = None, outer: Axis | None = None
) -> Array:
    """Return ``given`` as floats, with any labelled axis in the order of ``last``.

    The axis before it may be labelled as ``outer``. A row that is missing altogether is all NaN.
    """
    if type(given) is np.ndarray and given.dtype.kind in "fiub":
        return given.astype(float, copy=False)
    if last and (labels := labels_of(given)) is not None:
        if outer and all(name in labels for name in outer.names):
            parts = [as_numbers(column_of(given, name), field, last) for name in outer.names]
            return np.moveaxis(stacked := _stacked(parts, field), 0, max(stacked.ndim - 2, 0))
        if (order := matched(labels, last, field, isinstance(given, Mapping))) is not None:
            columns = [column_of(given, label) for label in order]
            for column in columns[1:] if isinstance(given, Mapping) else ():
                check_aligned(columns[0], column, field)
            parts = [as_numbers(column, field) for column in columns]
            return np.moveaxis(_stacked(parts, field), 0, -1)
    if isinstance(given, list | tuple) and not _is_plain(given):
        return _stacked([as_numbers(row, field, last, outer) for row in given], field)
    return _unlabelled(given, field, last, outer)


def labels_of(given: Any) -> list[Any] | None:
    """Return the labels of a container's last axis, if it has any."""
    if isinstance(given, Mapping):
        return list(given)
    if isinstance(given, tuple | list):
        return list(getattr(given, "_fields", ())) or None
    if isinstance(given, np.ndarray | np.generic):
        return list(given.dtype.names or ()) or None
    kind = type(given)
    if isinstance(fields := getattr(getattr(given, "dtype", None), "fields", None), list):
        return [field.name for field in fields]  # A Polars series of structs.
    if hasattr(kind, "indexes"):
        found = given.indexes.get(given.dims[-1]) if given.dims else None
    else:
        # Asking the class keeps a column that is called `columns` from answering.
        offered = (name for name in ("column_names", "columns", "index") if hasattr(kind, name))
        found = getattr(given, next(offered, "columns"), None)
    return None if found is None or callable(found) else list(found)


def matched(labels: list[Any], axis: Axis, field: str, keyed: bool = False) -> list[Any] | None:
    """Return the labels in the axis's order, or None where only their position can count."""
    for key in (str, lambda label: str(label).strip().casefold()):
        found: dict[str, list[Any]] = {}
        for label in labels:
            found.setdefault(key(label), []).append(label)
        wanted = [found.get(key(name), []) for name in axis.names]
        if all(wanted) and len({key(name) for name in axis.names}) == len(wanted):
            if repeated := next((each for each in wanted if len(each) > 1), None):
                raise InvalidInput(f"{field}: two columns are labelled {repeated[0]!r}: drop one")
            return [each[0] for each in wanted]
    unnamed = not any(wanted) and all(_UNNAMED.fullmatch(str(label)) for label in labels)
    # x1, x2, x3 overlaps the default names x0, x1, x2, and means the same.
    shifted = not axis.strict and labels == [f"x{n + 1}" for n in range(len(axis.names))]
    if keyed or not (unnamed or shifted or not (axis.strict or any(wanted))):
        missing = next((n for n, each in zip(axis.names, wanted, strict=True) if not each), None)
        raise InvalidInput(
            f"{field}: nothing is labelled {missing or axis.names[0]!r}; the labels are "
            f"{listed(map(repr, labels))}. Correct them, or "
            "pass a plain array in the right order"
        )
    return None


def check_order(labels: Sequence[Any], field: str) -> None:
    """Refuse columns that go by position although their numbers (x2, x1, x3) say otherwise."""
    parts = [found for label in labels if (found := _NUMBERED.fullmatch(str(label)))]
    numbers = [int(found[2]) for found in parts]
    if len(parts) == len(labels) and len({found[1] for found in parts}) == 1:
        first = min(numbers)
        if numbers != sorted(numbers) == list(range(first, first + len(numbers))) and first < 2:
            raise InvalidInput(
                f"{field}: the columns are numbered {listed(labels)}, and would "
                "be read by position: put them in order, or give them the inputs' names"
            )


def as_rows(given: Any, inputs: Axis, field: str = "points") -> Array:
    """Return points with a last axis of ``inputs``; the caller checks their shape."""
    if (labels := labels_of(given)) and matched(labels, inputs, field) is None:
        check_order(labels, field)
        rows = labels_of(given.T) if np.ndim(given) == 2 and hasattr(given, "T") else None
        if rows and set(rows) == set(inputs.names):
            raise InvalidInput(f"{field}: the inputs' names label its rows: transpose it")
    return as_numbers(given, field, inputs)


def as_ids(given: Any) -> Indices:
    ids = as_numbers(given, "ids")
    if ids.ndim != 1 or not ((np.abs(ids) < 2**53) & (ids == np.round(ids))).all():
        raise InvalidInput("ids: give a list of the whole numbers that ask() returned")
    return ids.astype(np.intp)


def check_aligned(points: Any, values: Any, field: str = "values") -> None:
    """Refuse two frames that hold the same rows in different orders: rows go by position."""
    first, second = (getattr(each, "index", None) for each in (points, values))
    if all(hasattr(index, "equals") for index in (first, second)):
        rows, others = list(first), list(second)  # type: ignore[arg-type]
        if rows != others and set(rows) == set(others):
            raise InvalidInput(
                f"{field}: two indexes hold the same rows in different orders: align them, as "
                "with second.loc[first.index]"
            )


def column_of(given: Any, label: Any) -> Any:
    if isinstance(given, tuple):
        return getattr(given, label)
    if hasattr(type(given), "indexes") and not isinstance(given, Mapping):
        return given.sel({given.dims[-1]: label})
    return (
        given.struct.field(label)
        if hasattr(type(given), "struct") and not hasattr(given, "index")
        else given[label]
    )


def _is_plain(items: Sequence[Any]) -> bool:
    """Whether NumPy alone can read these, which is far quicker."""
    rows = items if set(map(type, items)) == {list} else [items]
    return len(set(map(len, rows))) == 1 and all(set(map(type, row)) <= _PLAIN for row in rows)


def _unlabelled(given: Any, field: str, last: Axis | None, outer: Axis | None) -> Array:
    if given is None or type(given).__name__ in ("NAType", "NaTType"):
        return np.array(np.nan)
    try:
        array = np.asanyarray(given, float if isinstance(given, list | tuple) else None)
        if array.dtype.names:
            columns = [as_numbers(array[name], field) for name in array.dtype.names]
            return np.stack(columns, axis=-1)
        if array.dtype.kind == "O" and array.ndim:
            return as_numbers(array.tolist(), field, last, outer)
        if array.dtype.kind not in "cmM":
            return np.asarray(np.ma.filled(array.astype(float), np.nan))
    except InvalidInput:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidInput(
            f"{field}: give numbers, in rows of one length ({error})"[:300]
        ) from None
    raise InvalidInput(f"{field}: give real numbers, not {array.dtype.name}")


def _stacked(parts: list[Array], field: str) -> Array:
    """Stack parts of one shape, among which a lone NaN stands for a whole part that is missing."""
    shapes = {part.shape for part in parts if part.ndim or np.isfinite(part)}
    shape = max(shapes, key=len, default=())
    for index, part in enumerate(parts):
        # With one output, the list over outputs may be left out of some rows.
        if part.shape in shapes and (1,) * (len(shape) - part.ndim) + part.shape != shape:
            raise InvalidInput(
                f"{field}.{index}: its shape is {part.shape}, and another's {shape}: give rows of "
                "one length"
            )
    if len(parts) * math.prod(shape) > max(limits.DENSE_NUMBERS, sum(p.size for p in parts)):
        raise InvalidInput(f"{field}: over {limits.DENSE_NUMBERS} numbers: send fewer at a time")
    return np.array([np.broadcast_to(part, shape) for part in parts])
