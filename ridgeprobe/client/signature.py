"""The names of a job's inputs and outputs, by which users' containers are read."""

from dataclasses import dataclass
from typing import Any

from ridgeprobe.base.containers import Axis, as_numbers, as_rows, check_aligned


@dataclass(frozen=True)
class Signature:
    """What a job gives its simulator, and what it wants back."""

    inputs: list[str]
    outputs: list[str]
    gradients: bool
    named: bool = False

    @classmethod
    def of(cls, spec: dict[str, Any]) -> "Signature":
        domain = spec["domain"]
        dim = domain.get("dim") or len(domain["lower"])
        inputs = domain.get("names") or [f"x{index}" for index in range(dim)]
        outputs = spec.get("outputs") or ["y"]
        return cls(inputs, outputs, bool(spec.get("gradients")), bool(domain.get("names")))

    @property
    def axis(self) -> Axis:
        return Axis(self.inputs, self.named)

    def results(self, values: Any, gradients: Any) -> dict[str, Any]:
        """Return the ``values`` and ``gradients`` of a request, from any container."""
        outputs = Axis(self.outputs)
        if gradients is not None:
            gradients = as_numbers(gradients, "gradients", self.axis, outputs)
        return {"values": as_numbers(values, "values", outputs), "gradients": gradients}

    def observations(self, points: Any, values: Any, gradients: Any = None) -> dict[str, Any]:
        check_aligned(points, values)
        return {"points": as_rows(points, self.axis), **self.results(values, gradients)}
