"""The value of an expression, at many points and for many draws at once."""

from collections.abc import Mapping, Sequence

import numpy as np

from ridgeprobe.base.arrays import Array, Matrix
from ridgeprobe.problem.expressions.terms import (
    Chain,
    Column,
    Comparison,
    ConstantTerm,
    FunctionTerm,
    InputTerm,
    Reduction,
    Statistic,
    Term,
)

FUNCTIONS = {"abs": np.abs, "sqrt": np.sqrt, "exp": np.exp, "log": np.log, "-": np.negative}
OPERATORS = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.logical_and,
    "or": np.logical_or,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
}
NO_POINTS = np.empty((1, 0))


def evaluate(term: Term, points: Matrix, known: Mapping[str, Array]) -> Array:
    """Return values that broadcast to (n, k), at (n, d) ``points`` that have a choice's index.

    ``known`` holds (n, k) draws of each column by its name, or a curve's (n, size) entries; and
    each statistic by its text. What is undefined, as the logarithm of −1 is, gives NaN.
    """
    with np.errstate(all="ignore"):
        return np.asarray(_value(term, points, known))


def by_column(names: Sequence[str], values: Matrix) -> dict[str, Matrix]:
    """Return the (n, 1) columns of ``values``, as :func:`evaluate` takes them."""
    return dict(zip(names, values.T[:, :, None], strict=True))


def margin(comparison: Comparison, points: Matrix, known: Mapping[str, Array]) -> Array:
    """Return by how much it holds: 0 on its boundary, and ±1 for an equality."""
    left, right = (evaluate(each, points, known) for each in comparison.operands)
    if comparison.operator == "==":
        return np.where(left == right, 1.0, -1.0)
    with np.errstate(all="ignore"):
        return np.asarray(left - right if ">" in comparison.operator else right - left)


def _value(term: Term, points: Matrix, known: Mapping[str, Array]) -> Array:
    match term:
        case ConstantTerm():
            return np.full((1, 1), term.value)
        case InputTerm():
            column = points[:, [term.place]]
            return np.take(term.values, column.astype(int)) if term.values else column
        case Column() if term.name in known:
            return known[term.name]
        case Statistic():
            return known[term.text]
    first, *others = (_value(each, points, known) for each in term.operands)
    match term:
        case Reduction():
            return _reduced(term, first)[:, None]
        case FunctionTerm():
            return np.asarray(FUNCTIONS[term.function](first))
        case Comparison():
            return np.asarray(OPERATORS[term.operator](first, *others))
    assert isinstance(term, Chain)
    for operator, operand in zip(term.operators, others, strict=True):
        first = OPERATORS[operator](first, operand)
    return first


def _reduced(term: Reduction, entries: Matrix) -> Array:
    """An integral is by the trapezoid rule. With no axis to go by, entries count alike."""
    if term.method == "entry":
        return entries[:, term.entry]
    if term.method in ("min", "max"):
        return np.asarray(entries.min(axis=1) if term.method == "min" else entries.max(axis=1))
    shape = term.operands[0].shape
    axis = shape.axis.values if shape and shape.axis else [0.0]
    if term.method == "integral":
        return np.asarray(np.trapezoid(entries, axis))
    span = axis[-1] - axis[0]
    return np.asarray(np.trapezoid(entries, axis) / span if span else entries.mean(axis=1))
