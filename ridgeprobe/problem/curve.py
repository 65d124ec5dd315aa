"""An output that is many numbers: a curve, or a field."""

import math
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, Strict, model_validator

from ridgeprobe.base import limits
from ridgeprobe.base.fields import WHOLE, Bound, Name, Record, optional, plain

Size = Annotated[int, Strict(), Field(ge=1, le=limits.ENTRIES), WHOLE]


class Abscissa(Record):
    """What a curve's entries are ordered by, such as time."""

    name: Name
    values: Annotated[list[Bound], Field(max_length=limits.ENTRIES, fail_fast=True)]


class Curve(Record):
    """``size`` numbers from each run. A field's are laid out row by row, in its ``shape``."""

    name: Name
    size: Size
    axis: Abscissa | None = optional()
    shape: Annotated[list[Size], Field(min_length=2, max_length=3)] | None = optional()

    if TYPE_CHECKING:

        def __init__(
            self, *, name: str, size: int | None = None, axis: Any = None, shape: Any = None
        ) -> None: ...

    @model_validator(mode="before")
    @classmethod
    def _with_size(cls, given: Any) -> Any:
        """An axis or a shape implies the size."""
        if not isinstance(given, dict):
            return given
        match given := plain(given):
            case {"size": size} if size is not None:
                return given
            case {"axis": {"values": [*values]}}:
                return given | {"size": len(values)}
            case {"shape": [*lengths]} if all(isinstance(length, int) for length in lengths):
                return given | {"size": math.prod(lengths[:3])}
        return given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.axis and self.shape:
            raise ValueError("give an `axis` or a `shape`, not both")
        if self.axis and len(self.axis.values) != self.size:
            raise ValueError(f"`axis` has {len(self.axis.values)} values for a size of {self.size}")
        if self.shape and math.prod(self.shape) != self.size:
            raise ValueError(f"`shape` holds {math.prod(self.shape)} entries, not {self.size}")
        return self
