"""Choices as users see them, by their levels, and as points carry them, by index."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ridgeprobe.base.arrays import Array
from ridgeprobe.base.containers import (
    Axis,
    as_numbers,
    as_rows,
    check_order,
    column_of,
    labels_of,
    matched,
)
from ridgeprobe.base.messages import listed
from ridgeprobe.errors import InvalidInput

Level = str | int | float


def level_text(level: Level) -> str:
    """Spell equal numbers alike."""
    return level if isinstance(level, str) else repr(float(level)).removesuffix(".0")


class Points(np.ndarray[Any, Any]):
    """A space's point or points. ``x["ribs"]`` and ``x[4]`` both work, and give an integer as one.

    Any part that holds no text is a plain array of floats.
    """

    _coding: "Coding | None" = None

    def keys(self) -> Sequence[str]:
        """With this, ``dict(x)`` and ``f(**x)`` work."""
        return self._coding.axis.names if self._coding else ()

    def _placed(self, key: Any) -> Any:
        if not isinstance(key, str):
            return key
        if key not in (names := self.keys()):
            raise KeyError(f"there is no input {key!r}")
        return names.index(key) if self.ndim == 1 else (slice(None), names.index(key))

    def __array_finalize__(self, source: Any) -> None:
        """A copy keeps the names."""
        alike = isinstance(source, Points) and source.shape == self.shape
        self._coding = source._coding if alike else None

    def __contains__(self, key: Any) -> bool:
        return (isinstance(key, str) and key in self.keys()) or key in np.asarray(self)

    def __setitem__(self, key: Any, value: Any) -> None:
        np.asarray(self)[self._placed(key)] = value

    def __getitem__(self, key: Any) -> Any:
        key = self._placed(key)
        part, coding = np.asarray(self)[key], self._coding
        if not isinstance(part, np.ndarray):
            whole = coding and self.ndim == 1 and range(len(self))[key] in coding.whole
            return int(part) if whole and not part % 1 else part
        if coding and self.ndim > 1 and not isinstance(key, tuple):
            return coding.labelled(part)
        text = part.dtype == object and any(isinstance(cell, str) for cell in part.flat)
        return part if text else part.astype(float, copy=False)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]

    def __reduce__(self) -> tuple[Any, ...]:
        return self._coding.labelled if self._coding else np.asarray, (np.asarray(self),)

    def __repr__(self) -> str:
        return (
            f"Points({dict(self)})" if self.ndim == 1 and self._coding else repr(np.asarray(self))
        )

    def __str__(self) -> str:
        return str(np.asarray(self))

    def tolist(self) -> Any:
        return [row.tolist() if isinstance(row, np.ndarray | np.generic) else row for row in self]


@dataclass(frozen=True)
class Coding:
    """The ``levels`` of each choice, and which inputs are ``whole`` numbers, by position.

    Only a space's points are ``named``: those of a box or a ball stay plain arrays.
    """

    axis: Axis
    levels: Mapping[int, Sequence[Level]] = field(default_factory=dict)
    whole: frozenset[int] = frozenset()
    named: bool = False

    @classmethod
    def of(cls, axis: Axis, inputs: Sequence[Mapping[str, Any]]) -> Self:
        """``inputs`` are a space's, as its JSON has them."""
        levels = {
            place: given["levels"] for place, given in enumerate(inputs) if given.get("levels")
        }
        whole = {place for place, given in enumerate(inputs) if given.get("kind") == "integer"}
        whole |= {place for place, some in levels.items() if all(type(x) is int for x in some)}
        return cls(axis, levels, frozenset(whole), bool(inputs))

    @property
    def numeric(self) -> Self:
        """The coding for a vector of numbers, in which text stays as its index."""
        kept = {p: some for p, some in self.levels.items() if str not in set(map(type, some))}
        return replace(self, levels=kept)

    def labelled(self, points: Array) -> Points:
        found = points.view(Points)
        found._coding = self
        return found

    def decode(self, points: Array) -> Array:
        """Return points with their levels."""
        if not self.named:
            return points
        shown = points.astype(
            float if self.numeric.levels == self.levels else object, copy=bool(self.levels)
        )
        for place, levels in self.levels.items():
            shown[..., place] = np.array(levels, shown.dtype)[points[..., place].astype(np.intp)]
        for place in self.whole if shown.dtype == object else ():
            # An observation may lie between two integers.
            if not np.any((column := np.asarray(shown[..., place], float)) % 1):
                shown[..., place] = column.astype(int).tolist()
        return self.labelled(shown)

    def in_run(self, run: Mapping[str, Any]) -> dict[str, Any]:
        """Return a run of ``GET /v1/jobs/{id}/runs``, with its point decoded."""
        return {**run, "point": self.decode(np.array(run["point"], float)).tolist()}

    def encode(self, given: Any, field: str = "points") -> Array:
        """Return points from any container, with each level's index. The caller checks shapes."""
        if not self.levels:
            return as_rows(given, self.axis, field)
        if labels := labels_of(given):
            if (order := matched(labels, self.axis, field, isinstance(given, Mapping))) is None:
                check_order(labels, field)
            columns = [column_of(given, label) for label in order or labels]
        elif isinstance(given, list | tuple) and any(map(labels_of, given)):
            return as_numbers([self.encode(row, field) for row in given], field)
        else:
            table: Array = np.atleast_1d(np.ma.filled(np.ma.asarray(given, object), np.nan))
            columns = list(np.moveaxis(table, -1, 0))
        if len(columns) != len(self.axis.names):
            if not columns:
                return np.empty(0)
            raise InvalidInput(f"{field}: give rows of {len(self.axis.names)} values, one an input")
        for place in self.levels:
            columns[place] = self._indices(place, np.asarray(columns[place], object), field)
        return as_numbers(dict(zip(self.axis.names, columns, strict=True)), field, self.axis)

    def _indices(self, place: int, cells: Array, field: str) -> Array:
        levels = self.levels[place]
        known: dict[Any, int] = {
            key: index for index, level in enumerate(levels) for key in (level, level_text(level))
        }

        def index(cell: Any) -> float:
            if isinstance(cell, Level | np.number) and cell in known:
                return known[cell]
            with suppress(TypeError, ValueError):  # An array of text spells its numbers too.
                if float(cell) in known:
                    return known[float(cell)]
            if not isinstance(cell, str) and np.isnan(as_numbers(cell, field)).all():
                return np.nan
            raise InvalidInput(
                f"{field}: {str(cell)[:40]!r} is no level of {self.axis.names[place]!r}: give "
                f"one of {listed(map(repr, levels))}"
            )

        return np.reshape([index(cell) for cell in cells.flat], cells.shape).astype(float)
