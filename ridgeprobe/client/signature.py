"""The names of a job's inputs and outputs, by which users' containers are read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ridgeprobe.base.containers import Axis, as_numbers, check_aligned
from ridgeprobe.base.layout import Layout
from ridgeprobe.base.levels import Coding
from ridgeprobe.errors import InvalidInput


@dataclass(frozen=True)
class Signature:
    """What a job gives its simulator, and what it wants back."""

    inputs: list[str]
    outputs: list[str]
    gradients: bool
    named: bool = False
    # The inputs of a space, as its JSON has them.
    stated: Sequence[Mapping[str, Any]] = ()
    # The outputs that are curves, as the job's JSON has them.
    curves: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, spec: dict[str, Any]) -> "Signature":
        domain = spec["domain"]
        stated = domain.get("inputs") or ()
        names = domain.get("names") or [given.get("name") for given in stated]
        blank = [None] * (len(stated) or domain.get("dim") or len(domain["lower"]))
        inputs = [name or f"x{index}" for index, name in enumerate(names or blank)]
        given = spec.get("outputs") or ["y"]
        curves = {each["name"]: each for each in given if isinstance(each, Mapping)}
        outputs = [each["name"] if isinstance(each, Mapping) else each for each in given]
        return cls(inputs, outputs, bool(spec.get("gradients")), any(names), stated, curves)

    @cached_property
    def layout(self) -> Layout:
        return Layout.of([self.curves.get(name, name) for name in self.outputs])

    @property
    def axis(self) -> Axis:
        return Axis(self.inputs, self.named)

    @cached_property
    def coding(self) -> Coding:
        return Coding.of(self.axis, self.stated)

    def results(self, values: Any, gradients: Any) -> dict[str, Any]:
        """Return the ``values`` and ``gradients`` of a request, from any container."""
        if self.curves:
            rows, causes = self.layout.read_runs(values)
            return {"values": rows, "gradients": gradients, "errors": causes}
        outputs = Axis(self.outputs)
        if gradients is not None:
            gradients = as_numbers(gradients, "gradients", self.axis, outputs)
        return {"values": as_numbers(values, "values", outputs), "gradients": gradients}

    def observations(self, points: Any, values: Any, gradients: Any = None) -> dict[str, Any]:
        check_aligned(points, values)
        results = self.results(values, gradients)
        if (causes := results.pop("errors", None)) and all(causes):
            raise InvalidInput(f"values: in every run, as in the first, {causes[0]}")
        return {"points": self.coding.encode(points), **results}
