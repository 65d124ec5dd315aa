"""The writer of ONNX, in double precision and with standard operators only."""

import json
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from ridgeprobe import __version__
from ridgeprobe.export.card import Card
from ridgeprobe.export.program import Value

# Old enough for the runtimes that are embedded in other tools.
OPSET, IR_VERSION = 17, 8
OPERATORS = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "minimum": "Min",
    "maximum": "Max",
}
# Below this, exp(x) − 1 is −1 but for the last digits.
FLOOR = -35.0


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *operands: Any, name: str = "", **attributes: Any) -> str:
        """Add a node. An operand is another's name, or else a constant."""
        names = [each if isinstance(each, str) else self.constant(each) for each in operands]
        name = name or f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def constant(self, data: Any) -> str:
        array = np.asarray(data)
        array = array.astype(np.int64) if array.dtype.kind == "i" else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def log1p(self, x: str) -> str:
        """ONNX has none, so put back what rounding 1 + x lost."""
        rounded = self.add("Add", x, 1.0)
        lost = self.add("Sub", x, self.add("Sub", rounded, 1.0))
        return self.add("Add", self.add("Log", rounded), self.add("Div", lost, rounded))

    def expm1(self, x: str) -> str:
        """Nor this: one step of Newton's method recovers the digits."""
        grown = self.add("Exp", x := self.add("Max", x, FLOOR))
        rough = self.add("Sub", grown, 1.0)
        return self.add("Sub", rough, self.add("Mul", self.add("Sub", self.log1p(rough), x), grown))

    def step(self, step: Value, operands: list[str]) -> str:
        add = self.add
        match step.operation, step.data:
            case "constant", data:
                return self.constant(data)
            case "take", data:
                return add("Gather", *operands, data, axis=1)
            case "join", _:
                return add("Concat", *operands, axis=1)
            case "total", _:
                rows = add(
                    "Reshape", *operands, [-1, step.operands[0].size // step.size, step.size]
                )
                return add("ReduceSum", rows, [1], keepdims=0)
            case "linear", np.ndarray() as data if data.shape[2] == 1:
                return add("Gemm", operands[0], data[:, :, 0], operands[1])
            case "linear", np.ndarray() as data:
                rows = add("Reshape", operands[0], [-1, *data.shape[::2]])
                product = add(
                    "MatMul", add("Transpose", rows, perm=[2, 0, 1]), data.transpose(2, 0, 1)
                )
                flat = add("Reshape", add("Transpose", product, perm=[1, 2, 0]), [-1, step.size])
                return add("Add", flat, operands[1])
            case "add" | "subtract", _ if _passes_for(step, 0):
                offset = np.asarray(step.operands[1].data)
                return add("Sum", operands[0], offset if step.operation == "add" else -offset)
            case "multiply" | "divide", _ if _passes_for(step, 1):
                operator = OPERATORS[step.operation]
                factor = np.asarray(step.operands[1].data)
                return add(operator, add(operator, operands[0], 2 * factor), 0.5)
            case "at_least", _:
                return add("Cast", add("GreaterOrEqual", *operands), to=TensorProto.DOUBLE)
            case "log1p", _:
                return self.log1p(*operands)
            case "expm1", _:
                return self.expm1(*operands)
        return add(OPERATORS.get(step.operation, step.operation.title()), *operands)


def _passes_for(step: Value, identity: float) -> bool:
    """onnxruntime drops a step whose one constant would change nothing in single precision."""
    last = step.operands[-1]
    if last.operation != "constant" or last.data is None or last.size > 1:
        return False
    with np.errstate(over="ignore"):
        return bool(last.data.astype(np.float32) == identity != last.data)


def graph(card: Card) -> bytes:
    program, summary, built = card.program, card.summary, _Graph()
    names = {program.point: "x"}
    for step in program.steps:
        if step not in names:
            names[step] = built.step(step, [names[operand] for operand in step.operands])
    entries = [summary.curve.size] if summary.curve else []
    built.add("Reshape", names[program.values], [-1, *entries], name="y")
    built.add("Less", built.add("Reshape", names[program.inside], [-1]), 0.5, name="outside")
    inputs = [helper.make_tensor_value_info("x", TensorProto.DOUBLE, ["n", program.point.size])]
    outputs = [
        helper.make_tensor_value_info("y", TensorProto.DOUBLE, ["n", *entries]),
        helper.make_tensor_value_info("outside", TensorProto.BOOL, ["n"]),
    ]
    model = helper.make_model(
        helper.make_graph(built.nodes, card.name, inputs, outputs, built.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="ridgeprobe",
        producer_version=__version__,
        doc_string="\n".join(card.lines),
    )
    lower, upper = ([x if np.isfinite(x) else None for x in row] for row in card.bounds.tolist())
    stated = summary.model_dump(mode="json", include={"output", "curve", "domain", "error"})
    stated |= {"inputs": summary.domain.labels, "lower": lower, "upper": upper}
    stated |= {"holds_runs": program.holds_runs}
    helper.set_model_props(model, {k: json.dumps(v, ensure_ascii=False) for k, v in stated.items()})
    return bytes(model.SerializeToString())
