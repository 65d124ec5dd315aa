"""The parts of a space as the user states them, each checked on its own."""

import math
from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, Strict, model_validator
from pydantic.dataclasses import dataclass

from ridgeprobe.base import limits
from ridgeprobe.base.fields import Bound, Flag, Name, Number, first_repeat, optional, plain
from ridgeprobe.base.levels import level_text

CONFIG = ConfigDict(extra="forbid", hide_input_in_errors=True)
PLAIN = BeforeValidator(plain)
Kind = Literal[
    "uniform", "loguniform", "integer", "normal", "lognormal", "gumbel", "weibull", "gamma",
    "exponential", "beta", "triangular", "choice", "fixed",
]  # fmt: skip
Measure = Literal["pearson", "spearman", "copula"]
Level = Name | Annotated[int, Strict(), Field(ge=-(2**53), le=2**53)] | Bound
_BOUNDS, _MOMENTS = ("lower", "upper"), ("mean", "std")
# Each kind's required fields, and its optional ones.
FIELDS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    **dict.fromkeys(("uniform", "loguniform", "integer"), (_BOUNDS, ())),
    **dict.fromkeys(("normal", "lognormal", "gumbel", "weibull", "gamma"), (_MOMENTS, _BOUNDS)),
    "exponential": (("mean",), _BOUNDS),
    "beta": ((*_MOMENTS, *_BOUNDS), ()),
    "triangular": (("lower", "mode", "upper"), ()),
    "choice": (("levels",), ("weights",)),
    "fixed": (("value",), ()),
}
PARAMETERS = ("mean", "std", "lower", "mode", "upper", "value", "levels", "weights")
POSITIVE = ("lognormal", "weibull", "gamma", "exponential")
# Beyond these ratios of deviation to mean, a family's own parameters lose their digits.
NARROWEST, WIDEST = 1e-12, 100.0


class Part:
    """A dataclass whose unset fields the client leaves out of its JSON."""

    omits_unset = True


@dataclass(frozen=True, config=CONFIG)
class Input(Part):
    """One input of a :class:`Space`, such as ``Input("gumbel", mean=1500, std=350)``."""

    kind: Kind
    _: KW_ONLY
    name: Name | None = optional()
    mean: Bound | None = optional("Of the input itself, before any truncation; not of its log.")
    std: Bound | None = optional()
    lower: Bound | None = optional()
    mode: Bound | None = optional()
    upper: Bound | None = optional()
    value: Bound | None = optional()
    levels: Annotated[list[Level], Field(max_length=limits.LEVELS), PLAIN] | None = optional(
        "A point carries a level's index, from 0."
    )
    weights: Annotated[list[Bound], Field(max_length=limits.LEVELS), PLAIN] | None = optional()
    group: Name | None = optional("Inputs of one group also get Sobol indices together.")

    def __repr__(self) -> str:
        given = [f"{name}={value!r}" for name, value in self.parameters.items()]
        return f"Input({', '.join([repr(self.kind), *given])})"

    @property
    def parameters(self) -> dict[str, Any]:
        return {name: value for name in PARAMETERS if (value := getattr(self, name)) is not None}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if fault := self._missing() or self._impossible():
            raise ValueError(f"input {self.name!r}: {fault}" if self.name else fault)
        return self

    def _missing(self) -> str | None:
        (required, allowed), given = FIELDS[self.kind], self.parameters
        wanted = f"the kind {self.kind} takes {', '.join(f'`{name}`' for name in required)}"
        if missing := [name for name in required if name not in given]:
            return f"{wanted}: add `{missing[0]}`"
        extra = [name for name in given if name not in (*required, *allowed)]
        return f"{wanted}: remove `{extra[0]}`" if extra else None

    def _impossible(self) -> str | None:
        kind = self.kind
        mean = self.mean or 0
        std = self.std or 0
        levels = self.levels or []
        low, high = self.support
        if self.levels is not None:
            if not levels or (twice := first_repeat(list(map(level_text, levels)))):
                return f"`levels` has {twice!r} twice" if levels else "give some `levels`"
            if self.weights is not None and (
                len(self.weights) != len(levels) or min(self.weights) <= 0
            ):
                return "give one positive number in `weights` for each of `levels`"
        if self.std is not None and std <= max(NARROWEST * abs(mean), 1 / limits.MAGNITUDE):
            return "`std` must be positive, and show beside `mean`: raise it, or make it `fixed`"
        if kind in POSITIVE and mean < 1 / limits.MAGNITUDE:
            return f"a {kind} input is positive: give its own `mean`, not that of its logarithm"
        if kind in POSITIVE and std > WIDEST * mean:
            return f"`std` is over {WIDEST:g} times `mean`: check both"
        if low > high or (low == high and (mean or std)):
            return "`lower` must be below `upper`"
        if 0 < high - low < 1 / limits.MAGNITUDE:
            return "`lower` and `upper` are too close: widen them, or make it `fixed`"
        if kind == "loguniform" and low < 1 / limits.MAGNITUDE:
            return "a loguniform input needs a positive `lower`"
        if kind == "integer" and (low % 1 or high % 1 or max(-low, high) > limits.WHOLE):
            return f"give whole numbers within ±{limits.WHOLE:g} for `lower` and `upper`"
        if kind == "triangular" and not low <= (self.mode or 0) <= high:
            return "`mode` must lie between `lower` and `upper`"
        if kind == "beta" and not low < mean < high:
            return "`mean` must lie between `lower` and `upper`"
        if kind == "beta" and std >= (most := math.sqrt((mean - low) * (high - mean))):
            return f"with that mean and those bounds, `std` must be below {most:g}"
        return None

    @property
    def support(self) -> tuple[float, float]:
        if self.levels is not None:
            return 0, len(self.levels) - 1
        if self.value is not None:
            return self.value, self.value
        floor = 0 if self.kind in POSITIVE else -math.inf
        low = floor if self.lower is None else max(self.lower, floor)
        return low, math.inf if self.upper is None else self.upper


@dataclass(frozen=True, config=CONFIG)
class Correlation:
    """How two inputs go together, by the space's ``correlation_measure``."""

    inputs: tuple[Name, Name]
    value: Annotated[Number, Field(gt=-1, lt=1)]


@dataclass(frozen=True, config=CONFIG)
class Constraint(Part):
    """``lower`` ≤ Σ weight·input ≤ ``upper``, in the user's units."""

    weights: Annotated[dict[Name, Bound], Field(min_length=1)]
    lower: Bound | None = optional()
    upper: Bound | None = optional()

    @model_validator(mode="after")
    def _check(self) -> Self:
        low, high = self.range
        if low > high or (self.lower is None and self.upper is None):
            raise ValueError("give a constraint `lower`, `upper` or both, with `lower` not above")
        return self

    @property
    def range(self) -> tuple[float, float]:
        low = -math.inf if self.lower is None else self.lower
        return low, math.inf if self.upper is None else self.upper

    def __str__(self) -> str:
        terms = (
            f"{'−' if weight < 0 else '+'} {'' if abs(weight) == 1 else f'{abs(weight):g} '}{name}"
            for name, weight in self.weights.items()
        )
        total, (low, high) = " ".join(terms).removeprefix("+ "), self.range
        if low == high:
            return f"{total} = {low:g}"
        if self.upper is None:
            return f"{total} ≥ {low:g}"
        return f"{'' if self.lower is None else f'{low:g} ≤ '}{total} ≤ {high:g}"


@dataclass(frozen=True, config=CONFIG)
class Chart:
    """An input's unit coordinate is (x − centre) / scale, or the same of log x."""

    logarithmic: list[Flag]
    centres: list[Bound]
    scales: list[Annotated[Number, Field(gt=0)]]
