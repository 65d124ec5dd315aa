"""The names of a job's inputs and outputs, by which users' containers are read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ridgeprobe.base.containers import Axis, as_numbers, check_aligned
from ridgeprobe.base.levels import Coding


@dataclass(frozen=True)
class Signature:
    """What a job gives its simulator, and what it wants back."""

    inputs: list[str]
    outputs: list[str]
    gradients: bool
    named: bool = False
    # The inputs of a space, as its JSON has them.
    stated: Sequence[Mapping[str, Any]] = ()

    @classmethod
    def of(cls, spec: dict[str, Any]) -> "Signature":
        domain = spec["domain"]
        stated = domain.get("inputs") or ()
        names = domain.get("names") or [given.get("name") for given in stated]
        blank = [None] * (len(stated) or domain.get("dim") or len(domain["lower"]))
        inputs = [name or f"x{index}" for index, name in enumerate(names or blank)]
        outputs = spec.get("outputs") or ["y"]
        return cls(inputs, outputs, bool(spec.get("gradients")), any(names), stated)

    @property
    def axis(self) -> Axis:
        return Axis(self.inputs, self.named)

    @cached_property
    def coding(self) -> Coding:
        return Coding.of(self.axis, self.stated)

    def results(self, values: Any, gradients: Any) -> dict[str, Any]:
        """Return the ``values`` and ``gradients`` of a request, from any container."""
        outputs = Axis(self.outputs)
        if gradients is not None:
            gradients = as_numbers(gradients, "gradients", self.axis, outputs)
        return {"values": as_numbers(values, "values", outputs), "gradients": gradients}

    def observations(self, points: Any, values: Any, gradients: Any = None) -> dict[str, Any]:
        check_aligned(points, values)
        return {"points": self.coding.encode(points), **self.results(values, gradients)}
