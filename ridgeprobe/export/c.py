"""The writer of C99."""

import re
from collections import defaultdict

import numpy as np

from ridgeprobe.base.arrays import Array
from ridgeprobe.export.card import Card, filled
from ridgeprobe.export.program import Program, Value

SPELLING = {
    "add": "({} + {})",
    "subtract": "({} - {})",
    "multiply": "({} * {})",
    "divide": "({} / {})",
    "minimum": "minimum({}, {})",
    "maximum": "maximum({}, {})",
    "at_least": "(double) ({} >= {})",
    "abs": "fabs({})",
    "round": "rint({})",
}
# Unlike fmin and fmax, these compile to one instruction. One that went unused would be warned of.
HELPERS = {
    "minimum": "static double minimum(double a, double b) { return a > b ? b : a; }",
    "maximum": "static double maximum(double a, double b) { return a < b ? b : a; }",
}
NUMBERS_A_LINE = 4


class _Function:
    """The ``body`` that computes a program, with the ``tables`` and ``arrays`` that it needs.

    An array is used again once its value is dead, which keeps the stack small.
    """

    def __init__(self, program: Program) -> None:
        used = {step.operation for step in program.steps}
        self.helpers = {name: text for name, text in HELPERS.items() if name in used}
        self.tables: list[str] = []
        self.arrays: dict[str, int] = {}
        self.body: list[str] = []
        self.places = {program.point: "x", program.values: "y"}
        self._named = program.named
        steps = [step for step in program.steps if step in program.named and step.operands]
        last = {read: step for step in steps for read in self._reads(step)}
        spare: dict[int, list[str]] = defaultdict(list)
        for step in steps:
            if step not in self.places:
                place = spare[step.size].pop() if spare[step.size] else f"v{len(self.arrays)}"
                self.places[step], self.arrays[place] = place, step.size
            self.body += self._statements(step, self.places[step])
            for read in self._reads(step):
                if last[read] is step and self.places[read] in self.arrays:
                    spare[read.size].append(self.places[read])

    def _reads(self, step: Value) -> dict[Value, None]:
        found = ([each] if each in self._named else self._reads(each) for each in step.operands)
        return dict.fromkeys(read for some in found for read in some)

    def _table(self, data: Array) -> str:
        name = f"c{len(self.tables)}"
        kind = "double" if data.dtype.kind == "f" else "long"
        texts = list(map(repr, data.ravel().tolist()))
        rows = (texts[n : n + NUMBERS_A_LINE] for n in range(0, len(texts), NUMBERS_A_LINE))
        listed = ",\n    ".join(map(", ".join, rows))
        self.tables.append(f"static const {kind} {name}[{len(texts)}] = {{\n    {listed}\n}};")
        return name

    def _entry(self, step: Value) -> str:
        """Spell entry i of a step that is an operand."""
        if step in self._named:
            return f"{self.places[step]}[{'i' if step.size > 1 else 0}]"
        return self._formula(step)

    def _formula(self, step: Value) -> str:
        if step.data is None:
            spelling = SPELLING.get(step.operation, step.operation + "({})")
            return spelling.format(*map(self._entry, step.operands))
        if step.operation == "constant":
            return f"{self._table(step.data)}[i]" if step.size > 1 else repr(step.data.item())
        source, first = self.places[step.operands[0]], step.data[0]
        if (step.data == first).all():
            return f"{source}[{first}]"
        if (np.diff(step.data) == 1).all():
            return f"{source}[{first} + i]"
        return f"{source}[{self._table(step.data)}[i]]"

    def _statements(self, step: Value, to: str) -> list[str]:
        first, lines = step.operands[0], []
        if step.operation == "join":
            start = 0
            for part in step.operands:
                lines.append(f"{_loop('i', part.size)}{to}[{start} + i] = {self._entry(part)};")
                start += part.size
            return lines
        each = f"{_loop('i', step.size)}{to}[i] = "
        if step.operation == "total":
            added = f"{to}[i % {step.size}] += {self._entry(first)};"
            return [f"{each}0;", _loop("i", first.size) + added]
        if step.operation == "linear":
            assert step.data is not None
            rows, columns, stacked = step.data.shape
            weight = f"{self._table(step.data)}[(k * {columns} + j) * {stacked} + i]"
            factor = f"{self.places[first]}[k * {stacked} + i]"
            return [
                f"{each}{self._entry(step.operands[1])};",
                _loop("k", rows) + _loop("j", columns) + _loop("i", stacked).rstrip(),
                f"    {to}[j * {stacked} + i] += {factor} * {weight};",
            ]
        return [f"{each}{self._formula(step)};"]


def _loop(index: str, count: int) -> str:
    return f"for (long {index} = 0; {index} < {count}; {index}++) "


def _comment(card: Card) -> list[str]:
    """Part the pairs of characters that would end a comment, start one, or make a trigraph."""
    return [re.sub(r"\*(?=/)|/(?=\*)|\?(?=\?)", r"\g<0> ", line) for line in card.lines]


def source(card: Card, private: bool = False) -> bytes:
    """With ``private``, no other file can call the function, or clash with its name."""
    function = _Function(card.program)
    inside = function.places[card.program.inside]
    return filled(
        "model.c",
        name=card.name,
        comment=_comment(card),
        function=function,
        inside=inside,
        private=private,
    ).encode()


def header(card: Card) -> bytes:
    return filled(
        "model.h",
        name=card.name,
        comment=_comment(card),
        inputs=card.program.point.size,
        outputs=card.program.values.size,
        stack=8 * sum(_Function(card.program).arrays.values()),
    ).encode()
