"""The names that an expression may use."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

from ridgeprobe.base.layout import Layout
from ridgeprobe.base.messages import listed
from ridgeprobe.problem.curve import Curve
from ridgeprobe.problem.domain import Domain
from ridgeprobe.problem.expressions.terms import InputTerm, Kind, Output, Term
from ridgeprobe.problem.expressions.tokens import Refusal

# A near name is sought among at most this many.
COMPARED_NAMES = 2000


@dataclass(frozen=True)
class Scope:
    """A job's inputs and outputs. ``curves`` are by name."""

    domain: Domain
    layout: Layout
    curves: Mapping[str, Curve]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.domain.labels)}

    def named(self, name: str, text: str, start: int) -> Term:
        """An output hides an input of the same name."""
        if name in self.layout.names:
            shape = self.curves.get(name)
            kind = Kind.CURVE if shape else Kind.NUMBER
            return Output(kind=kind, text=text, start=start, name=name, shape=shape)
        if (place := self._places.get(name)) is None:
            advice = suggestion(name, [*self.layout.names, *self.domain.labels[:COMPARED_NAMES]])
            advice = advice or f". The outputs are {listed(map(repr, self.layout.names))}"
            raise Refusal(f"{name!r} is no output or input{advice}", start)
        levels = self.domain.coding.levels.get(place, ())
        if any(isinstance(level, str) for level in levels):
            return InputTerm(kind=Kind.CHOICE, text=text, start=start, place=place)
        values = tuple(map(float, levels))
        return InputTerm(kind=Kind.NUMBER, text=text, start=start, place=place, values=values)


def suggestion(word: str, names: Iterable[str]) -> str:
    """Return the end of a sentence that offers the nearest name, or nothing if none is near."""
    by_folded = {name.casefold(): name for name in names}
    if not (near := get_close_matches(word.casefold(), by_folded, 1)):
        return ""
    name = by_folded[near[0]]
    return f": did you mean {name!r}?" if name.isidentifier() else f": did you mean `{name}`?"
