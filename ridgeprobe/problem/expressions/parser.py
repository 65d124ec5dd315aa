"""Parse an expression by recursive descent. From the loosest operator to the tightest:

or · and · < <= > >= == · + - · * / · a leading minus · ^ · [entry]
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from ridgeprobe.base import limits
from ridgeprobe.problem.expressions import building
from ridgeprobe.problem.expressions.building import Written
from ridgeprobe.problem.expressions.scope import Scope, suggestion
from ridgeprobe.problem.expressions.terms import (
    COMPARISONS,
    Column,
    ConstantTerm,
    InputTerm,
    Kind,
    Statistic,
    Term,
)
from ridgeprobe.problem.expressions.tokens import Refusal, Token, tokens_of

FUNCTIONS = (*building.ELEMENTARY, *building.REDUCTIONS, *building.STATISTICS)
# What people write who know another language.
INSTEAD = {
    "**": "write a power with ^",
    "=": "write == for a choice, or else < or >",
    "!=": "write == for each of the other levels",
    "%": "write a share as a number, such as 0.05",
    **dict.fromkeys(("&", "&&", "AND"), "write and"),
    **dict.fromkeys(("|", "||", "OR"), "write or"),
    **dict.fromkeys("`'\"", "its closing mark is missing"),
    **dict.fromkeys(COMPARISONS, "join two comparisons with and"),
}


def parse_event(text: str, scope: Scope, field: str) -> Term:
    """Return a condition on one run, or raise a ``ValueError`` that names the ``field``."""
    with _located(text, field):
        term = building.require(_parse(text, scope), Kind.CONDITION)
        for statistic in term.parts(Statistic):
            cause = f"{statistic.text} is a statistic, and an event is about one run"
            raise Refusal(cause, statistic.start)
        return _needing_runs(term)


def parse_estimate(text: str, scope: Scope, field: str) -> Term:
    """The same for a number in which all that varies stands within a statistic."""
    with _located(text, field):
        fixed = set(range(scope.domain.dim)) - set(scope.domain.free.tolist())
        return _needing_runs(_same_in_every_run(_number(text, scope), fixed))


def parse_number(text: str, scope: Scope, field: str) -> Term:
    """The same for any number."""
    with _located(text, field):
        term = _number(text, scope)
        if isinstance(term, ConstantTerm):
            raise Refusal("it is a constant", term.start)
        return term


def check_within_statistics(term: Term, chosen: Collection[int], text: str, field: str) -> None:
    """Refuse an output, or an input that is not ``chosen``, that stands outside any statistic."""
    with _located(text, field):
        _same_in_every_run(term, chosen)


def _number(text: str, scope: Scope) -> Term:
    if (term := _parse(text, scope)).kind is Kind.CONDITION:
        raise Refusal("that is a condition: ask for its probability(…)", term.start)
    return building.require(term, Kind.NUMBER)


def _same_in_every_run(term: Term, chosen: Collection[int]) -> Term:
    for part in term.parts((Statistic, Column, InputTerm)):
        if isinstance(part, Column) or (isinstance(part, InputTerm) and part.place not in chosen):
            cause = f"{part.text} differs from run to run: ask for its mean(…), say"
            raise Refusal(cause, part.start)
    return term


@contextmanager
def _located(text: str, field: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise refusal.within(text, field) from None


def _needing_runs(term: Term) -> Term:
    if not any(term.parts(Column)):
        raise Refusal("it names no output, and so needs no run", term.start)
    return term


def _parse(text: str, scope: Scope) -> Term:
    if text in scope.layout.names:
        return scope.named(text, text, 0)
    return _Parser(text, scope).whole()


class _Parser:
    def __init__(self, text: str, scope: Scope) -> None:
        self._text, self._scope = text, scope
        self._tokens = list(tokens_of(text))
        self._place = 0
        self._depth = 0

    def whole(self) -> Term:
        term = self._either()
        if self._next.kind != "end":
            raise self._unexpected("an operator")
        return term

    @property
    def _next(self) -> Token:
        return self._tokens[self._place]

    def _take(self, *words: str) -> str | None:
        """Move past the next token, if it is one of these."""
        if (token := self._next).kind not in ("sign", "word") or token.text not in words:
            return None
        self._place += 1
        return token.text

    def _expect(self, sign: str) -> None:
        if not self._take(sign):
            raise self._unexpected(sign)

    def _unexpected(self, wanted: str) -> Refusal:
        token = self._next
        if token.kind == "end":
            return Refusal(f"it ends where {wanted} is needed", token.start)
        advice = INSTEAD.get(token.text, f"{wanted} is needed")
        if token.kind == "word" and token.text not in INSTEAD and self._place:
            advice += ". A name with spaces or signs goes between backquotes"
        return Refusal(f"{token.text!r} cannot stand here: {advice}", token.start)

    def _since(self, start: int) -> Written:
        return {"text": self._text[start : self._tokens[self._place - 1].end], "start": start}

    def _nested(self, rule: Callable[[], Term]) -> Term:
        if self._depth == limits.EXPRESSION_DEPTH:
            raise Refusal(f"it is nested over {limits.EXPRESSION_DEPTH} deep", self._next.start)
        self._depth += 1
        term = rule()
        self._depth -= 1
        return term

    def _chain(self, rule: Callable[[], Term], *words: str) -> Term:
        start = self._next.start
        operands, operators = [rule()], []
        while operator := self._take(*words):
            operators.append(operator)
            operands.append(rule())
        return building.chain(operators, operands, self._since(start)) if operators else operands[0]

    def _either(self) -> Term:
        return self._chain(self._both, "or")

    def _both(self) -> Term:
        return self._chain(self._comparison, "and")

    def _comparison(self) -> Term:
        start = self._next.start
        left = self._sum()
        if not (operator := self._take(*COMPARISONS)):
            return left
        right = self._sum()
        return building.comparison(operator, left, right, self._scope, self._since(start))

    def _sum(self) -> Term:
        return self._chain(self._product, "+", "-")

    def _product(self) -> Term:
        return self._chain(self._signed, "*", "/")

    def _signed(self) -> Term:
        start = self._next.start
        if not (sign := self._take("-", "+")):
            return self._power()
        operand = building.require(self._nested(self._signed), Kind.NUMBER, Kind.CURVE)
        return building.function("-", operand, self._since(start)) if sign == "-" else operand

    def _power(self) -> Term:
        start = self._next.start
        term = self._atom()
        while self._take("["):
            index = self._nested(self._sum)
            self._expect("]")
            term = building.entry(term, index, self._scope, self._since(start))
        if not self._take("^"):
            return term
        exponent = self._nested(self._signed)
        return building.chain(["^"], [term, exponent], self._since(start))

    def _atom(self) -> Term:
        token = self._next
        if self._take("("):
            term = self._nested(self._either)
            self._expect(")")
            return term
        if token.kind in ("sign", "end"):
            raise self._unexpected("a number or a name")
        self._place += 1
        written = self._since(token.start)
        if token.kind == "number":
            return building.constant(float(token.text), written)
        if token.kind == "level":
            return Term(kind=Kind.LEVEL, **written)
        if token.kind == "word" and self._take("("):
            return self._call(token)
        return self._scope.named(token.text, **written)

    def _call(self, name: Token) -> Term:
        if name.text not in FUNCTIONS:
            advice = suggestion(name.text, FUNCTIONS) or f": there are {', '.join(FUNCTIONS)}"
            raise Refusal(f"{name.text!r} is no function{advice}", name.start)
        arguments = [self._nested(self._either)]
        while self._take(","):
            arguments.append(self._nested(self._either))
        self._expect(")")
        return building.call(name.text, arguments, self._scope, self._since(name.start))
