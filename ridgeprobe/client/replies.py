"""The service's replies, as typed objects. Each is also the dict of its JSON, new fields too."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.base.states import State


class Reply(dict[str, Any]):
    """A field can be read by its key, or as an attribute unless a dict has a method of its name."""

    # The fields that hold a reply, or a list of them.
    _parts: ClassVar[dict[str, Callable[[Any], "Reply"]]] = {}

    def __init__(self, fields: dict[str, Any]) -> None:
        super().__init__(fields)
        for name, kind in self._parts.items():
            if part := self.get(name):
                self[name] = list(map(kind, part)) if isinstance(part, list) else kind(part)

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"this {type(self).__name__} has no field {name!r}")
        return self[name]


class NoticeReply(Reply):
    code: str
    message: str


class Counts(Reply):
    done: int
    failed: int
    leased: int
    waiting: int
    observed: int


class Status(Reply):
    """A job. Those that :meth:`Client.jobs` lists have no ``spec``."""

    id: str
    name: str | None
    revision: int
    state: State
    phase: str
    finishing: bool
    inputs: int
    budget: int
    runs: Counts
    models: dict[str, str]
    answer: str | None
    warnings: list[NoticeReply]
    error: NoticeReply | None
    created_at: str
    updated_at: str
    spec: dict[str, Any]
    _parts: ClassVar = {"runs": Counts, "warnings": NoticeReply, "error": NoticeReply}


class ReceiptReply(Reply):
    accepted: int
    repeated: int
    conflicts: list[int]


class Run(Reply):
    id: int
    status: Literal["waiting", "leased", "done", "failed"]
    purpose: str
    point: list[Any]
    seed: int
    error: str | None
    gradients: list[list[float | None]] | None
    replicates: list[dict[str, Any]]

    @property
    def outputs(self) -> list[Any] | None:
        """The field ``values``: one for each output, once told. A curve's is a list."""
        values: list[Any] | None = self["values"]
        return values


class Prediction(Reply):
    """All but the values and ``outside`` are there only if they were asked for."""

    std: Vector
    gradients: Matrix
    noise: Vector
    quantiles: Matrix
    outside: Indices

    @property
    def mean(self) -> Vector:
        """The field ``values``."""
        values: Vector = self["values"]
        return values


class CostReply(Reply):
    strategy: str
    least: int
    advised: int
    note: str


class PlanReply(Reply):
    floor: int
    strategies: list[CostReply]
    paper: dict[str, Any]
    _parts: ClassVar = {"strategies": CostReply}
