"""The tree of an expression. Every name in it is resolved, and every part is of the right kind."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import TypeVar

from ridgeprobe.problem.curve import Curve

COMPARISONS = ("<", "<=", ">", ">=", "==")
Part = TypeVar("Part", bound="Term")


class Kind(Enum):
    NUMBER = "a number"
    CURVE = "a curve"
    CONDITION = "a condition"
    CHOICE = "a choice"
    LEVEL = "a text"


@dataclass(frozen=True, kw_only=True)
class Term:
    """It was written as ``text``, from the character ``start`` on. A curve has its ``shape``."""

    kind: Kind
    text: str
    start: int
    operands: tuple["Term", ...] = ()
    shape: Curve | None = None

    def parts(self, kind: type[Part] | tuple[type[Part], ...]) -> Iterator[Part]:
        """Yield the outermost parts of this class, in the order in which they were written."""
        if isinstance(self, kind):
            yield self
        else:
            for operand in self.operands:
                yield from operand.parts(kind)


@dataclass(frozen=True, kw_only=True)
class ConstantTerm(Term):
    value: float


@dataclass(frozen=True, kw_only=True)
class InputTerm(Term):
    """The input at this ``place``. A choice among numbers stands for its entry of ``values``."""

    place: int
    values: Sequence[float] = ()


@dataclass(frozen=True, kw_only=True)
class Column(Term):
    """What runs measure and a posterior models, under this ``name``."""

    name: str


@dataclass(frozen=True, kw_only=True)
class Output(Column):
    pass


@dataclass(frozen=True, kw_only=True)
class Reduction(Column):
    """A number from a curve, by ``max``, ``min``, ``average``, ``integral`` or one ``entry``."""

    method: str
    entry: int = 0


@dataclass(frozen=True, kw_only=True)
class FunctionTerm(Term):
    function: str


@dataclass(frozen=True, kw_only=True)
class Chain(Term):
    """Its operands joined by these ``operators``, from the left. A long sum is still shallow."""

    operators: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Comparison(Term):
    operator: str


@dataclass(frozen=True, kw_only=True)
class Statistic(Term):
    """The ``mean``, ``std``, ``probability``, or ``quantile`` at a ``level``, of its operand."""

    method: str
    level: float = 0.5


def is_probability(term: Term) -> bool:
    return isinstance(term, Statistic) and term.method == "probability"


def columns_of(*terms: Term) -> list[str]:
    """Return the names of what must be modelled."""
    return list(dict.fromkeys(part.name for term in terms for part in term.parts(Column)))


def reductions_of(*terms: Term) -> list[Reduction]:
    return list({part.name: part for term in terms for part in term.parts(Reduction)}.values())


def statistics_of(*terms: Term) -> list[Statistic]:
    return list({part.text: part for term in terms for part in term.parts(Statistic)}.values())


def thresholds_of(term: Term) -> Iterator[tuple[Column, float, Comparison]]:
    """Yield each comparison of one column with a constant."""
    for comparison in term.parts(Comparison):
        match comparison.operands:
            case [Column() as column, ConstantTerm() as limit] | [
                ConstantTerm() as limit,
                Column() as column,
            ]:
                yield column, limit.value, comparison
