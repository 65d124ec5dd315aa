"""What the evaluator needs of a simulator, and the adapter for a Python function."""

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Array, Vector
from ridgeprobe.base.containers import Axis, as_numbers
from ridgeprobe.client.fingerprint import Identity, fingerprint
from ridgeprobe.client.signature import Signature
from ridgeprobe.client.transport import Json
from ridgeprobe.errors import InvalidInput, RidgeprobeError


class RunFailed(Exception):
    """One run failed, for the reason given."""


class WrongShape(RunFailed):
    """A run gave numbers, but not those that the job wants. So, most likely, would every other."""


class SimulatorUnavailable(RidgeprobeError):
    """No run can be made, whatever its point. Evaluation stops, and no budget is spent."""


class Task(NamedTuple):
    """One run to make. A choice in the ``point`` is its level's index."""

    id: int
    point: Vector
    seed: int


class Simulator(ABC):
    @property
    @abstractmethod
    def identity(self) -> Identity:
        """What differs between simulators, and stays the same from one start to the next."""

    @abstractmethod
    def run(self, task: Task, signature: Signature) -> Any:
        """Return the value or values, or with gradients a (values, gradients) pair.

        A :class:`RunFailed` in the gradients' place says why there are none.
        """

    def check(self, signature: Signature) -> None:  # noqa: B027
        """Raise, before any run is spent, if this simulator cannot serve the job."""

    def stop(self) -> None:  # noqa: B027
        """End the runs under way, and free what they hold."""


def seeded(function: Callable[..., Any]) -> Callable[[Vector, int], Any]:
    """Pass a run's seed on if the function has a parameter ``seed`` with no value of its own."""
    try:
        parameter = inspect.signature(function).parameters["seed"]
    except (KeyError, ValueError):  # Some compiled functions have no signature.
        parameter = None
    if parameter and (parameter.default is parameter.empty or parameter.default is None):
        return lambda point, seed: function(point, seed=seed)
    return lambda point, _: function(point)


@dataclass(frozen=True)
class Function(Simulator):
    function: Callable[..., Any]

    @cached_property
    def _seeded(self) -> Callable[[Vector, int], Any]:
        return seeded(self.function)

    @property
    def identity(self) -> Identity:
        return Identity(None, *fingerprint(self.function))

    def run(self, task: Task, signature: Signature) -> Any:
        return self._seeded(signature.coding.decode(task.point), task.seed)


def outcome(simulator: Simulator, task: Task, signature: Signature) -> Json:
    """Make one run, and return it as a journal entry. An exception is a failed run.

    After a :class:`WrongShape`, the entry's ``misshapen`` holds all that is known of the run.
    """
    entry: Json = {"id": task.id, "value": None, "error": None, "gradient": None}
    outputs = Axis(signature.outputs)
    try:
        returned, gradient = simulator.run(task, signature), None
        if signature.gradients and returned is not None:
            if isinstance(returned, tuple | list) and len(returned) == 2:
                returned, gradient = returned
            else:
                gradient = WrongShape("this job has gradients: return a (value, gradient) pair")
        if signature.curves:
            return entry | _with_curves(returned, signature)
        entry["value"] = _numbers(returned, "values", (len(outputs.names),), outputs)
        if not np.isfinite(entry["value"]).all():
            entry["error"] = f"the simulator returned {returned}"[: limits.MESSAGE_LENGTH]
        if not np.isfinite(entry["value"]).any():
            return entry
        if isinstance(gradient, RunFailed):
            raise gradient
        if signature.gradients:
            shape = len(outputs.names), len(task.point)
            entry["gradient"] = _numbers(
                gradient, "gradient entries", shape, signature.axis, outputs
            )
    except SimulatorUnavailable:
        raise
    except (Exception, SystemExit) as error:
        entry["error"] = describe(error)
        if isinstance(error, WrongShape):
            entry["misshapen"] = str(error).encode(errors="replace").decode()
    return entry


def _with_curves(returned: Any, signature: Signature) -> Json:
    try:
        row, cause = signature.layout.read_run(returned, "the simulator's values")
    except InvalidInput as error:
        raise WrongShape(f"{error}. It returned {returned}") from None
    if not cause and np.isnan(row).any():
        cause = f"the simulator returned {returned}"[: limits.MESSAGE_LENGTH]
    return {"value": row, "error": cause}


def describe(error: BaseException) -> str:
    text = str(error) if isinstance(error, RunFailed) else f"{type(error).__name__}: {error}"
    return text.encode(errors="replace").decode()[: limits.MESSAGE_LENGTH]


def _numbers(returned: Any, what: str, shape: tuple[int, ...], *axes: Axis) -> Array:
    try:
        numbers = as_numbers(returned, f"the simulator's {what}", *axes)
    except InvalidInput as error:
        # A dict may hold the numbers under other names. Anything else is no result at all.
        if isinstance(returned, Mapping) and any(isinstance(v, Real) for v in returned.values()):
            raise WrongShape(f"{error}. It returned {dict(returned)}") from None
        raise RunFailed(str(error)) from None
    if not np.isfinite(numbers).any():
        return np.full(shape, np.nan)
    transposed = len(shape) == 2 and min(shape) > 1 and numbers.shape == shape[::-1] != shape
    if numbers.size != math.prod(shape) or transposed:
        found, wanted = (
            " × ".join(map(str, size)) if transposed else math.prod(size)
            for size in (numbers.shape, shape)
        )
        raise WrongShape(
            f"the simulator returned {found} {what}, and the job wants {wanted}: check the job's "
            f"`outputs`. They were {numbers.tolist()}"
        )
    return numbers.reshape(shape)
