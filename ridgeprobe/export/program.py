"""A model as a short list of array operations, which every writer prints in its own language."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from ridgeprobe.base.arrays import Array

Operand: TypeAlias = "Value | Array | float"
# These act entry by entry, and repeat an operand of size 1. `at_least` gives 1 or 0.
ELEMENTWISE = frozenset(
    {"add", "subtract", "multiply", "divide", "minimum", "maximum", "at_least"}
    | {"abs", "round", "sqrt", "exp", "expm1", "log", "log1p"}
)


@dataclass(frozen=True, eq=False)
class Value:
    """``size`` numbers for each point: the result of an ``operation`` on ``operands``.

    Beside the elementwise ones, there are ``input``, ``constant``, ``take``, ``join``, ``total``
    and ``linear``. ``holds_runs`` marks ``data`` from which training runs can be worked out.
    """

    operation: str
    size: int
    operands: tuple["Value", ...] = ()
    data: Array | None = None
    holds_runs: bool = False

    # So that NumPy leaves `array * value` to the methods below.
    __array_ufunc__ = None

    def __add__(self, other: Operand) -> "Value":
        return apply("add", self, other)

    def __sub__(self, other: Operand) -> "Value":
        return apply("subtract", self, other)

    def __mul__(self, other: Operand) -> "Value":
        return apply("multiply", self, other)

    def __truediv__(self, other: Operand) -> "Value":
        return apply("divide", self, other)

    def __getitem__(self, indices: Array | Sequence[int] | slice) -> "Value":
        taken = (everything := np.arange(self.size))[indices]
        if np.array_equal(taken, everything):
            return self
        return Value("take", len(taken), (self,), taken)

    def clip(self, low: Operand, high: Operand) -> "Value":
        return apply("minimum", apply("maximum", self, low), high)

    def total(self, size: int = 1) -> "Value":
        """Sum the rows of these numbers, laid out as (rows, ``size``)."""
        return self if self.size == size else Value("total", size, (self,))

    def linear(self, weights: Array, bias: Array | float = 0.0) -> "Value":
        """Multiply by (k, m) ``weights``; or by S of them, (k, m, S), from (k, S) to (m, S)."""
        stacked = np.atleast_3d(weights).astype(float)
        return Value("linear", stacked[0].size, (self, _constant(np.ravel(bias))), stacked)

    def of_runs(self) -> "Value":
        return replace(self, holds_runs=True)


def _constant(given: Operand) -> Value:
    if isinstance(given, Value):
        return given
    numbers = np.atleast_1d(given).astype(float)
    numbers = numbers[:1] if (numbers == numbers[:1]).all() else numbers
    return Value("constant", len(numbers), data=numbers)


def apply(operation: str, first: Value, *others: Operand) -> Value:
    sizes = [each.size if isinstance(each, Value) else np.size(each) for each in others]
    size = first.size and max([first.size, *sizes])
    if first.size < size and not isinstance(others[0], Value):
        first = first[np.zeros(size, np.intp)]
    return Value(operation, size, (first, *map(_constant, others)))


def join(parts: Sequence[Value]) -> Value:
    parts = [part for part in parts if part.size]
    return parts[0] if len(parts) == 1 else Value("join", sum(p.size for p in parts), tuple(parts))


@dataclass(frozen=True)
class Program:
    """The ``values`` at a ``point``, and 1 if that is ``inside`` the domain, or else 0."""

    point: Value
    values: Value
    inside: Value

    @cached_property
    def steps(self) -> list[Value]:
        return steps_to(self.values, self.inside)

    @property
    def numbers(self) -> int:
        return sum(step.data.size for step in self.steps if step.data is not None)

    @property
    def holds_runs(self) -> bool:
        return any(step.holds_runs for step in self.steps)

    @cached_property
    def named(self) -> set[Value]:
        """The steps that need a variable. Any other can be written out where it is used."""
        uses = Counter(operand for step in self.steps for operand in step.operands)
        named = {self.point, self.values, self.inside}
        for step in self.steps:
            if uses[step] > 1 or step.operation in ("join", "total", "linear"):
                named.add(step)
            for operand in step.operands:
                repeated = step.operation in ELEMENTWISE and operand.size < step.size
                if repeated or step.operation in ("take", "linear"):
                    named.add(operand)
        return {step for step in named if step.operation != "constant"}


def steps_to(*results: Value) -> list[Value]:
    """Return all that the ``results`` need, each after its operands."""
    done: dict[Value, None] = {}
    waiting = list(results[::-1])
    while waiting:
        if missing := [operand for operand in waiting[-1].operands if operand not in done]:
            waiting += missing[::-1]
        else:
            done[waiting.pop()] = None
    return list(done)
