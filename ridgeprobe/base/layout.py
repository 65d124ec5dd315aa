"""A job's outputs laid end to end: one number for a scalar, and ``size`` for a curve."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Array, Matrix, Vector
from ridgeprobe.base.containers import Axis, as_numbers, column_of, labels_of, matched
from ridgeprobe.errors import InvalidInput


@dataclass(frozen=True)
class Layout:
    """``shapes`` holds () for a scalar, (size,) for a curve, and more lengths for a field."""

    names: list[str]
    shapes: list[tuple[int, ...]]

    @classmethod
    def of(cls, outputs: Sequence[str | Mapping[str, Any]]) -> "Layout":
        """Read the ``outputs`` of a job's JSON."""
        stated: list[Any] = [{"name": each} if isinstance(each, str) else each for each in outputs]
        sizes = [
            each.get("size") or len((each.get("axis") or {}).get("values", ())) for each in stated
        ]
        shapes = [
            e.get("shape") or [size] * bool(size) for e, size in zip(stated, sizes, strict=True)
        ]
        return cls([each["name"] for each in stated], list(map(tuple, shapes)))

    @cached_property
    def slices(self) -> list[slice]:
        ends = accumulate(map(math.prod, self.shapes), initial=0)
        return [slice(*pair) for pair in pairwise(ends)]

    @property
    def width(self) -> int:
        return int(self.slices[-1].stop)

    @cached_property
    def curves(self) -> list[int]:
        """The outputs that are curves or fields."""
        return [output for output, shape in enumerate(self.shapes) if shape]

    def size(self, output: int) -> int:
        return math.prod(self.shapes[output])

    def columns(self, names: Sequence[str] | None = None) -> list[str]:
        """Name every number, as ``T[0]`` for a curve's first."""
        return [
            f"{name}[{entry}]" if shape else name
            for name, shape in zip(names or self.names, self.shapes, strict=True)
            for entry in range(math.prod(shape))
        ]

    def nested(self, row: Vector) -> list[Any]:
        """Return a run's values as JSON has them: one for each output, and None for a failure."""
        return [
            None if np.isnan(row[own.start]) else row[own].tolist() if shape else row[own].item()
            for own, shape in zip(self.slices, self.shapes, strict=True)
        ]

    def read_run(self, given: Any, field: str) -> tuple[Vector, str | None]:
        """Return one run's numbers, and the cause if a curve's are unusable, which fails it."""
        row, causes = np.full(self.width, np.nan), []
        for output, part in enumerate(self._parts(given, field)):
            if np.isfinite(part).any() or (self.shapes[output] and not part.size):
                if cause := self._fault(output, part):
                    causes.append(cause)
                else:
                    row[self.slices[output]] = part.ravel()
        return row, "; ".join(causes) or None

    def read_runs(self, given: Any, field: str = "values") -> tuple[Matrix, list[str | None]]:
        """As :meth:`read_run`, for a row a run, or for a mapping from each output to its runs."""
        labels = labels_of(given) or ()
        if isinstance(given, Mapping) or set(self.names) <= set(labels):
            order = matched(list(labels), Axis(self.names), field, keyed=True) or ()
            columns = [list(column_of(given, label)) for label in order]
            if len(set(map(len, columns))) > 1:
                raise InvalidInput(f"{field}: the outputs have different numbers of runs")
            given = [dict(zip(self.names, run, strict=True)) for run in zip(*columns, strict=True)]
        elif not isinstance(given, list | tuple):
            named = set(self.columns()) <= set(labels) if labels else False
            given = as_numbers(given, field, Axis(self.columns()) if named else None)
            if not given.ndim:
                raise InvalidInput(f"{field}: give one entry for each run")
        if len(given) * self.width > limits.RESULT_NUMBERS:
            raise InvalidInput(f"{field}: over {limits.RESULT_NUMBERS} numbers: send fewer")
        rows, causes = np.empty((len(given), self.width)), []
        for index, run in enumerate(given):
            rows[index], cause = self.read_run(run, f"{field}.{index}")
            causes.append(cause)
        return rows, causes

    def _parts(self, given: Any, field: str) -> list[Array]:
        labels = labels_of(given)
        if isinstance(given, Mapping) or (labels and set(self.names) <= set(labels)):
            order = matched(labels or [], Axis(self.names), field, keyed=True) or ()
            return [as_numbers(column_of(given, label), field) for label in order]
        if isinstance(given, list | tuple) and len(given) == len(self.names):
            return [as_numbers(part, field) for part in given]
        numbers = as_numbers(given, field)
        if len(self.names) == 1 or not np.isfinite(numbers).any():
            return [numbers] * len(self.names)
        if numbers.ndim > 1 and len(numbers) == len(self.names):
            return list(numbers)
        if numbers.shape != (self.width,):
            raise InvalidInput(
                f"{field}: give one entry for each of the {len(self.names)} outputs, with a list "
                f"for a curve, not numbers of shape {numbers.shape}"
            )
        return [numbers[own] for own in self.slices]

    def _fault(self, output: int, part: Array) -> str | None:
        name = self.names[output]
        shape = self.shapes[output]
        found = part.squeeze().shape
        if part.size != (size := self.size(output)):
            return f"{name!r} has {part.size} numbers, and the job wants {size}"
        if len(shape) > 1 and len(found) > 1 and found != tuple(n for n in shape if n > 1):
            return f"{name!r} has the shape {found}, and the job wants {shape}"
        if not (finite := np.isfinite(part)).all():
            return f"{name!r} lacks a number at entry {int(finite.argmin())}"
        return None
