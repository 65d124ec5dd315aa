"""The writer of a Python module that needs only NumPy."""

import base64
import textwrap
from dataclasses import replace

import numpy as np

from ridgeprobe.base.arrays import Array
from ridgeprobe.export.card import Card, filled
from ridgeprobe.export.program import Program, Value, steps_to

SPELLING = {
    "add": "({} + {})",
    "subtract": "({} - {})",
    "multiply": "({} * {})",
    "divide": "({} / {})",
    "at_least": "np.greater_equal({}, {}).astype(float)",
}
# The module predicts so many points at a time that its widest step holds this many numbers.
BLOCK_NUMBERS = 1 << 18
BYTES_A_LINE = 69


def _body(program: Program, result: Value, tables: list[Array]) -> list[str]:
    places, lines = {program.point: "x"}, list[str]()

    def table(data: Array) -> str:
        tables.append(data)
        return f"_C[{len(tables) - 1}]"

    def spelled(step: Value) -> str:
        if step in places:
            return places[step]
        parts = list(map(spelled, step.operands))
        match step.operation, step.data:
            case "constant", np.ndarray() as data:
                return table(data) if step.size > 1 else repr(data.item())
            case "take", np.ndarray() as data if (np.diff(data) == 1).all():
                return f"{parts[0]}[:, {data[0]}:{data[-1] + 1}]"
            case "take", np.ndarray() as data:
                return f"{parts[0]}[:, {table(data)}]"
            case "linear", np.ndarray() as data:
                return f"_linear({parts[0]}, {table(np.moveaxis(data, 2, 0))}) + {parts[1]}"
            case "total", _:
                return f"{parts[0]}.reshape(len(x), -1, {step.size}).sum(axis=1)"
            case "join", _:
                return f"np.hstack([{', '.join(parts)}])"
            case operation, _ if operation in SPELLING:
                return SPELLING[operation].format(*parts)
        return f"np.{step.operation}({', '.join(parts)})"

    for step in steps_to(result):
        if step in program.named and step not in places:
            lines.append(f"v{len(lines)} = {spelled(step)}")
            places[step] = f"v{len(lines) - 1}"
    return [*lines, f"return {places[result]}"]


def _literal(data: Array) -> str:
    kind = "<f8" if data.dtype.kind == "f" else "<i8"
    raw = data.astype(kind).tobytes()
    rows = (raw[n : n + BYTES_A_LINE] for n in range(0, len(raw), BYTES_A_LINE))
    text = textwrap.indent("\n".join(base64.b64encode(row).decode() for row in rows), "    ")
    return f'_array("{kind}", {data.shape}, """\n{text}""")'


def module(card: Card) -> bytes:
    program, domain = card.program, card.summary.domain
    tables: list[Array] = []
    return filled(
        "model.py",
        comment=replace(card, takes_text=True).lines,
        names=ascii(list(domain.labels)),
        output=ascii(card.summary.output),
        levels=ascii({place: list(levels) for place, levels in domain.coding.levels.items()}),
        scalar=not card.summary.curve,
        rows=max(BLOCK_NUMBERS // max(step.size for step in program.steps), 1),
        values=_body(program, program.values, tables),
        inside=_body(program, program.inside, tables),
        tables=map(_literal, tables),
    ).encode()
