"""Strict field types shared by every validated record, and readable validation messages."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    Strict,
    ValidationError,
)

from ridgeprobe.base import limits
from ridgeprobe.errors import InvalidInput

PROBLEMS_SHOWN = 5
Made = TypeVar("Made")


class Record(BaseModel):
    """An immutable record that refuses unknown fields."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class Notice(Record):
    """A warning or an error: a stable ``code`` for programs and a ``message`` for people."""

    code: str
    message: str


def optional(description: str | None = None) -> Any:
    """A field that JSON leaves out unless it is set."""
    return Field(None, description=description, exclude_if=lambda value: value is None)


def plain(value: Any) -> Any:
    """Turn NumPy arrays and scalars, however nested, into Python lists and numbers."""
    if isinstance(value, np.ndarray | np.generic) or hasattr(value, "to_numpy"):
        return np.asarray(value).tolist()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value


def _whole(value: Any) -> Any:
    """JSON has one kind of number, and MATLAB and R write 500 as 500.0."""
    value = plain(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _printable(text: str) -> str:
    if any(character < " " for character in text):
        raise ValueError("remove the control characters")
    return text


def _moderate(number: float) -> float:
    if abs(number) > limits.MAGNITUDE:
        raise ValueError(f"must lie within ±{limits.MAGNITUDE:g}: change its units")
    return number


WHOLE = BeforeValidator(_whole)
Number = Annotated[float, Strict(), Field(allow_inf_nan=False)]
Bound = Annotated[Number, AfterValidator(_moderate)]
Flag = Annotated[bool, Strict()]
Name = Annotated[
    str, Strict(), Field(min_length=1, max_length=limits.NAME_LENGTH), AfterValidator(_printable)
]
Expression = Annotated[
    str,
    Strict(),
    Field(min_length=1, max_length=limits.EXPRESSION_LENGTH),
    AfterValidator(_printable),
]
Points = Annotated[list[Annotated[list[Number], Field(fail_fast=True)]], Field(fail_fast=True)]
Budget = Annotated[int, Strict(), Field(ge=0, le=limits.BUDGET), WHOLE]
Count = Annotated[int, Strict(), Field(ge=1, le=limits.BUDGET), WHOLE]
Dimension = Annotated[int, Strict(), Field(ge=1, le=limits.INPUTS), WHOLE]
Rank = Annotated[int, Strict(), Field(ge=1, le=limits.RANK), WHOLE]
LeaseSeconds = Annotated[Number, Field(ge=1, le=limits.LEASE_SECONDS)]


def first_repeat(names: Sequence[str]) -> str | None:
    seen: set[str] = set()
    for name in names:
        if name in seen:
            return name
        seen.add(name)
    return None


def validated(kind: Callable[..., Made], fields: Mapping[str, Any]) -> Made:
    """Build a record from a user's fields, or raise :class:`InvalidInput`."""
    try:
        return kind(**fields)
    except ValidationError as error:
        raise InvalidInput(explain(error.errors())) from None


def explain(errors: Iterable[Mapping[str, Any]]) -> str:
    """Render pydantic's errors as ``field: fix`` sentences, without echoing the input."""
    sentences: dict[str, str] = {}
    for error in list(errors)[:PROBLEMS_SHOWN]:
        # Pydantic names each branch of a union, and reports on every one.
        parts = (str(part) for part in error["loc"])
        place = ".".join(part[:60] for part in parts if "[" not in part and part != "float")
        message = str(error["msg"]).removeprefix("Value error, ")[:400]
        if error["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            message = "unknown field: remove it, or check its spelling"
        if error["type"] == "union_tag_not_found":
            message = 'add its "kind", such as "box" for a domain or "auto" for a strategy'
        sentences.setdefault(place, f"{place}: {message}" if place else message)
    return "; ".join(sentences.values())
