"""Make terms of their parts: check each part's kind, and fold constants."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypedDict

import numpy as np

from ridgeprobe.base import limits
from ridgeprobe.base.levels import level_text
from ridgeprobe.base.messages import listed
from ridgeprobe.problem.curve import Curve
from ridgeprobe.problem.expressions.evaluation import NO_POINTS, evaluate
from ridgeprobe.problem.expressions.scope import Scope, suggestion
from ridgeprobe.problem.expressions.terms import (
    Chain,
    Comparison,
    ConstantTerm,
    FunctionTerm,
    InputTerm,
    Kind,
    Reduction,
    Statistic,
    Term,
)
from ridgeprobe.problem.expressions.tokens import Refusal

ELEMENTARY = ("abs", "sqrt", "exp", "log")
REDUCTIONS = ("min", "max", "average", "integral")
STATISTICS = ("mean", "std", "quantile", "probability")
# Farther into a tail, a sample has too few points to place a quantile.
LEAST_LEVEL = 0.001
HINTS = {
    (Kind.CURVE, Kind.NUMBER): ": take its max(…), min(…), average(…), integral(…) or an entry […]",
    (Kind.NUMBER, Kind.CONDITION): ": compare it with a limit, by < or >",
    (Kind.CURVE, Kind.CONDITION): ": compare its max(…), say, with a limit",
    (Kind.CHOICE, Kind.NUMBER): (
        ": compare it with one of its levels, by ==, or return the number that depends on it as an "
        "output"
    ),
    (Kind.LEVEL, Kind.NUMBER): ": a name with spaces goes between backquotes",
}


class Written(TypedDict):
    text: str
    start: int


def require(term: Term, *kinds: Kind) -> Term:
    if term.kind not in kinds:
        hint = HINTS.get((term.kind, kinds[0]), "")
        cause = f"{term.text} is {term.kind.value}, where {kinds[0].value} is needed{hint}"
        raise Refusal(cause, term.start)
    return term


def constant(value: float, written: Written) -> ConstantTerm:
    if not abs(value) <= limits.MAGNITUDE:
        cause = f"{written['text']} is no finite number within ±{limits.MAGNITUDE:g}"
        raise Refusal(cause, written["start"])
    return ConstantTerm(kind=Kind.NUMBER, value=value, **written)


def function(name: str, operand: Term, written: Written) -> Term:
    kind, shape = _numeric([operand])
    return _folded(
        FunctionTerm(kind=kind, shape=shape, operands=(operand,), function=name, **written)
    )


def chain(operators: Sequence[str], operands: Sequence[Term], written: Written) -> Term:
    if operators[0] in ("and", "or"):
        operands = [require(each, Kind.CONDITION) for each in operands]
        kind, shape = Kind.CONDITION, None
    else:
        kind, shape = _numeric(operands)
    for operator, operand in zip(operators, operands[1:], strict=True):
        if operator == "/" and isinstance(operand, ConstantTerm) and not operand.value:
            raise Refusal("it divides by 0", operand.start)
    parts = tuple(operands)
    return _folded(
        Chain(kind=kind, shape=shape, operands=parts, operators=tuple(operators), **written)
    )


def comparison(operator: str, left: Term, right: Term, scope: Scope, written: Written) -> Term:
    if operator == "==":
        operands = _equality(
            *((right, left) if isinstance(right, InputTerm) else (left, right)), scope
        )
    else:
        operands = require(left, Kind.NUMBER), require(right, Kind.NUMBER)
    if all(isinstance(each, ConstantTerm) for each in operands):
        raise Refusal("it compares two constants", written["start"])
    return Comparison(kind=Kind.CONDITION, operands=operands, operator=operator, **written)


def entry(curve: Term, index: Term, scope: Scope, written: Written) -> Term:
    shape = require(curve, Kind.CURVE).shape
    assert shape
    if not (
        isinstance(index, ConstantTerm) and index.value % 1 == 0 and 0 <= index.value < shape.size
    ):
        cause = f"an entry of {curve.text} is a whole number from 0 to {shape.size - 1}"
        raise Refusal(cause, index.start)
    return replace(_reduction("entry", curve, scope, written), entry=int(index.value))


def call(name: str, arguments: Sequence[Term], scope: Scope, written: Written) -> Term:
    first, start = arguments[0], written["start"]
    if name in ("min", "max") and len(arguments) > 1:
        return chain([name] * (len(arguments) - 1), arguments, written)
    if len(arguments) != (2 if name == "quantile" else 1):
        form = "quantile(y, 0.95)" if name == "quantile" else f"{name}(y)"
        raise Refusal(f"write it as {form}", start)
    if name in ELEMENTARY:
        return function(name, first, written)
    if name in REDUCTIONS:
        shape = require(first, Kind.CURVE).shape
        if name == "integral" and not (shape and shape.axis):
            raise Refusal(f"{first.text} has no axis to integrate along: give it one", start)
        steps = np.diff(shape.axis.values) if shape and shape.axis else np.zeros(0)
        if name == "average" and (steps > 0).any() and (steps < 0).any():
            cause = f"{first.text} has no average along an axis that both rises and falls: sort it"
            raise Refusal(cause, start)
        return _reduction(name, first, scope, written)
    return _statistic(name, arguments, written)


def _numeric(operands: Sequence[Term]) -> tuple[Kind, Curve | None]:
    """Arithmetic acts on each entry of a curve."""
    shape = None
    for operand in (require(each, Kind.NUMBER, Kind.CURVE) for each in operands):
        if shape and operand.shape and operand.shape.size != shape.size:
            cause = f"{operand.text} has {operand.shape.size} entries, and the other {shape.size}"
            raise Refusal(cause, operand.start)
        shape = shape or operand.shape
    return Kind.CURVE if shape else Kind.NUMBER, shape


def _folded(term: Term) -> Term:
    if not all(isinstance(each, ConstantTerm) for each in term.operands):
        return term
    return constant(evaluate(term, NO_POINTS, {}).item(), {"text": term.text, "start": term.start})


def _equality(choice: Term, level: Term, scope: Scope) -> tuple[Term, Term]:
    """Compare a choice's index. Nothing continuous is ever exactly equal to anything."""
    coding = scope.domain.coding
    if not (isinstance(choice, InputTerm) and choice.place in {*coding.levels, *coding.whole}):
        raise Refusal("== is for a choice or an integer input: use < or >", choice.start)
    if choice.place not in coding.levels:
        return choice, require(level, Kind.NUMBER)
    levels = list(map(level_text, coding.levels[choice.place]))
    word = level_text(level.value) if isinstance(level, ConstantTerm) else level.text[1:-1]
    if word not in levels or not (isinstance(level, ConstantTerm) or level.kind is Kind.LEVEL):
        advice = suggestion(word, levels) or f": they are {listed(map(repr, levels))}"
        raise Refusal(f"{level.text} is no level of {choice.text}{advice}", level.start)
    index = constant(levels.index(word), {"text": level.text, "start": level.start})
    return replace(choice, values=()), index


def _reduction(method: str, curve: Term, scope: Scope, written: Written) -> Reduction:
    """It is modelled under its own text, unless an output has that name."""
    _without_statistics(curve)
    name = written["text"]
    while name in scope.layout.names:
        name += " "
    return Reduction(kind=Kind.NUMBER, operands=(curve,), name=name, method=method, **written)


def _statistic(method: str, arguments: Sequence[Term], written: Written) -> Statistic:
    operand, *levels = arguments
    require(operand, Kind.CONDITION if method == "probability" else Kind.NUMBER)
    _without_statistics(operand)
    if isinstance(operand, ConstantTerm):
        raise Refusal(f"{operand.text} is a constant, and has no {method}", operand.start)
    found = Statistic(kind=Kind.NUMBER, operands=(operand,), method=method, **written)
    for level in levels:
        if not (isinstance(level, ConstantTerm) and LEAST_LEVEL <= level.value <= 1 - LEAST_LEVEL):
            cause = f"a quantile's level is a number from {LEAST_LEVEL} to {1 - LEAST_LEVEL}"
            raise Refusal(f"{cause}. For a farther tail, ask for a probability", level.start)
        found = replace(found, level=level.value)
    return found


def _without_statistics(term: Term) -> None:
    for inner in term.parts(Statistic):
        raise Refusal(f"{inner.text} is a statistic, and cannot stand within another", inner.start)
