"""What the evaluator needs of a simulator, and the adapter for a Python function."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ridgeprobe import limits
from ridgeprobe.arrays import Vector
from ridgeprobe.client.fingerprint import fingerprint
from ridgeprobe.client.transport import Json
from ridgeprobe.errors import RidgeprobeError


class RunFailed(Exception):
    """One run failed, for the reason given."""


class SimulatorUnavailable(RidgeprobeError):
    """No run can be made, whatever its point. Evaluation stops, and no budget is spent."""


@dataclass(frozen=True)
class Signature:
    """What a job gives its simulator, and what it wants back."""

    inputs: list[str]
    outputs: list[str]
    gradients: bool

    @classmethod
    def of(cls, spec: Json) -> "Signature":
        domain = spec["domain"]
        dim = domain.get("dim") or len(domain["lower"])
        inputs = domain.get("names") or [f"x{index}" for index in range(dim)]
        return cls(inputs, spec.get("outputs") or ["y"], bool(spec.get("gradients")))


class Simulator(ABC):
    @property
    @abstractmethod
    def identity(self) -> object:
        """Data that differs between simulators, and stays the same from one start to the next."""

    @abstractmethod
    def run(self, id_: int, point: Vector, signature: Signature) -> Any:
        """Return the value or values, or with gradients a (values, gradients) pair."""

    def check(self, signature: Signature) -> None:  # noqa: B027
        """Raise, before any run is spent, if this simulator cannot serve the job."""

    def stop(self) -> None:  # noqa: B027
        """End the runs under way, and free what they hold."""


@dataclass(frozen=True)
class Function(Simulator):
    function: Callable[[Vector], Any]

    @property
    def identity(self) -> object:
        return fingerprint(self.function)

    def run(self, id_: int, point: Vector, signature: Signature) -> Any:
        return self.function(point)


def outcome(simulator: Simulator, id_: int, point: Vector, signature: Signature) -> Json:
    """Make one run, and return it as a journal entry. An exception is a failed run."""
    entry: Json = {"id": id_, "value": None, "error": None, "gradient": None}
    try:
        returned = simulator.run(id_, point, signature)
        if signature.gradients:
            if not isinstance(returned, tuple | list) or len(returned) != 2:
                raise RunFailed("this job has gradients: return a (value, gradient) pair")
            returned, gradient = returned
            entry["gradient"] = _numbers(gradient, signature, len(point), "gradient entries")
        entry["value"] = _numbers(returned, signature, 1, "values").ravel()
        if not np.isfinite(entry["value"]).all():
            entry["error"] = f"the simulator returned {returned}"[: limits.MESSAGE_LENGTH]
    except SimulatorUnavailable:
        raise
    except (Exception, SystemExit) as error:
        entry["error"] = describe(error)
    return entry


def describe(error: BaseException) -> str:
    text = str(error) if isinstance(error, RunFailed) else f"{type(error).__name__}: {error}"
    return text.encode(errors="replace").decode()[: limits.MESSAGE_LENGTH]


def _numbers(returned: Any, signature: Signature, each: int, what: str) -> Vector:
    outputs = signature.outputs
    if isinstance(returned, Mapping):
        if missing := [name for name in outputs if name not in returned]:
            raise RunFailed(f"the simulator returned no {missing[0]!r}: check the job's `outputs`")
        returned = [returned[name] for name in outputs]
    if returned is None:
        return np.full((len(outputs), each), np.nan)
    if np.iscomplexobj(returned):
        raise RunFailed(f"the simulator returned complex {what}")
    numbers = np.array(returned, dtype=float)
    if numbers.size != len(outputs) * each:
        raise RunFailed(
            f"the simulator returned {numbers.size} {what}, and the job wants "
            f"{len(outputs) * each}: check the job's `outputs`"
        )
    return numbers.reshape(len(outputs), each)
