"""The question of a calibration: experiments, their measurements, and what to predict."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Literal, Self, TypeAlias

import numpy as np
from pydantic import Field, Strict, model_validator

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Vector
from ridgeprobe.base.fields import Bound, Flag, Name, Record, optional
from ridgeprobe.base.levels import level_text
from ridgeprobe.base.messages import listed
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem.curve import Curve
from ridgeprobe.problem.domain import Domain
from ridgeprobe.problem.expressions.scope import Scope, suggestion
from ridgeprobe.problem.questions.question import BaseQuestion, example, place_of

# The fewest readings of an output from which its noise is inferred.
FEWEST_FOR_NOISE = 4
# A reading may lie beyond an end of the axis by this share of its span, as rounding leaves it.
AXIS_ROUNDING = 1e-9

Numbers: TypeAlias = Bound | Annotated[list[Bound | None], Field(fail_fast=True)]
# A choice is given by its level.
Conditions: TypeAlias = dict[Name, Bound | Annotated[str, Strict()]]
PredictAt: TypeAlias = Annotated[list[Conditions], Field(max_length=limits.PREDICTIONS)]


class Measurement(Record):
    """Measured ``values`` of one output, with independent normal errors. Null is not measured."""

    values: Numbers
    std: Numbers | None = optional("Left out, it is inferred, one for each output.")
    relative: Flag = Field(
        False, description="Whether `std` is a share of the value.", exclude_if=lambda own: not own
    )
    at: Annotated[list[Bound], Field(fail_fast=True)] | None = optional(
        "Each value's place on the curve's axis, or its entry if there is none. They may repeat, "
        "and lie between the simulator's. Left out, there is a value for each entry."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        values = np.array(self.values, float, ndmin=1)
        if np.isnan(values).all():
            raise ValueError("`values` has no number: leave this output out")
        if self.at is not None and len(self.at) != len(values):
            raise ValueError(f"`at` has {len(self.at)} numbers for {len(values)} values")
        if self.relative and (np.abs(values) < 1 / limits.MAGNITUDE).any():
            raise ValueError("a value of 0 can have no `relative` error: give `std` in its unit")
        if self.std is None:
            return self
        if len(std := np.array(self.std, float, ndmin=1)) not in (1, len(values)):
            raise ValueError(f"`std` has {len(std)} numbers for {len(values)} values")
        if (std < 1 / limits.MAGNITUDE).any():
            raise ValueError("`std` must be above 0")
        if (np.isnan(std) & ~np.isnan(values)).any():
            raise ValueError("`std` lacks a number for a value that was measured")
        return self

    @property
    def array(self) -> Vector:
        return np.array(self.values, float, ndmin=1)

    def check(self, name: str, curve: Curve | None) -> None:
        size = curve.size if curve else 1
        if self.at is None:
            if (found := len(self.array)) != size:
                raise ValueError(
                    f"the data of {name!r} have {found} values, and it has {size}: give one for "
                    "each, with null for those that were not measured, or say where they are `at`"
                )
            return
        if curve is None:
            raise ValueError(
                f"{name!r} is one number, and has no axis to be `at`: give each repeated reading "
                "as an experiment"
            )
        at, axis = np.array(self.at), np.array(curve.axis.values if curve.axis else [0, size - 1])
        slack = AXIS_ROUNDING * np.ptp(axis)
        for beyond in at[(at < axis.min() - slack) | (at > axis.max() + slack)][:1]:
            raise ValueError(
                f"a reading of {name!r} is at {curve.axis.name if curve.axis else 'entry'} "
                f"{beyond:g}, beyond the simulator's {axis.min():g} to {axis.max():g}: leave it "
                "out, or lengthen the curve"
            )
        if curve.shape and (at % 1).any():
            raise ValueError(f"{name!r} is a field, so `at` must hold whole entries")
        if curve.axis and len(np.unique(axis)) < size:
            raise ValueError(f"the axis of {name!r} repeats a value, so `at` cannot place readings")


Data: TypeAlias = Annotated[dict[Name, Measurement], Field(min_length=1, max_length=limits.OUTPUTS)]


class Experiment(Record):
    conditions: Conditions = Field({}, description="The inputs that were known, by name.")
    data: Data


class Calibration(BaseQuestion):
    """The posterior of the inputs, given measurements of outputs. The prior is the domain."""

    model_config = example(kind="calibration", data={"y": {"values": 1, "std": 0.1}})

    kind: Literal["calibration"]
    data: Data | None = optional("The measurements of one experiment, with no conditions.")
    experiments: (
        Annotated[list[Experiment], Field(min_length=1, max_length=limits.EXPERIMENTS)] | None
    ) = optional("In place of `data`. All name the same conditions; the rest are calibrated.")
    discrepancy: Flag = Field(
        True,
        description="Whether the simulator may be wrong, by a smooth function of the axis and the "
        "conditions whose size is inferred.",
        exclude_if=bool,
    )
    predict_at: PredictAt | None = optional("The conditions at which to predict the real system.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.data is None) == (self.experiments is None):
            raise ValueError("give either `data` or `experiments`")
        names = self.condition_names
        for field, conditions in self._stated_conditions():
            for name in [name for name in names if name not in conditions][:1]:
                raise ValueError(f"{field} lacks the condition {name!r}: give its value")
            for name in [name for name in conditions if name not in names][:1]:
                raise ValueError(
                    f"{field}: {name!r} is no condition of the experiments{suggestion(name, names)}"
                )
        total = 0
        for name, parts in self.by_output().items():
            total += (count := sum(int(np.sum(~np.isnan(each.array))) for _, each in parts))
            if len({(each.std is None, each.relative) for _, each in parts}) > 1:
                raise ValueError(
                    f"the data of {name!r} state their errors in different ways: give `std` and "
                    "`relative` in every experiment, or in none"
                )
            if parts[0][1].std is None and count < FEWEST_FOR_NOISE:
                raise ValueError(
                    f"{name!r} has {count} of the {FEWEST_FOR_NOISE} readings that it takes to "
                    "infer their noise: give their `std`"
                )
            if (
                parts[0][1].std is None
                and len({x for _, each in parts for x in each.array[~np.isnan(each.array)]}) == 1
            ):
                raise ValueError(
                    f"the readings of {name!r} are all alike, and show no noise: give their `std`"
                )
        if total > limits.READINGS:
            raise ValueError(f"it may hold {limits.READINGS} readings in all: thin them")
        return self

    @property
    def every_experiment(self) -> list[Experiment]:
        return self.experiments or [Experiment.model_construct(data=self.data or {})]

    @property
    def condition_names(self) -> list[str]:
        return list(dict.fromkeys(n for each in self.every_experiment for n in each.conditions))

    def by_output(self) -> dict[str, list[tuple[int, Measurement]]]:
        """Return each output's measurements, with the places of their experiments."""
        found: dict[str, list[tuple[int, Measurement]]] = {}
        for place, experiment in enumerate(self.every_experiment):
            for name, measurement in experiment.data.items():
                found.setdefault(name, []).append((place, measurement))
        return found

    def _stated_conditions(self) -> Iterator[tuple[str, Conditions]]:
        for place, experiment in enumerate(self.experiments or ()):
            yield f"experiments.{place}", experiment.conditions
        for place, conditions in enumerate(self.predict_at or ()):
            yield f"predict_at.{place}", conditions

    def outputs(self, names: Sequence[str]) -> list[str]:
        return list(self.by_output())

    def in_words(self, output: str) -> str:
        count, names = len(self.every_experiment), ", ".join(self.condition_names)
        text = f"Which inputs explain the measurements of {', '.join(self.by_output())}"
        text += f" in {count} experiments" if count > 1 else ""
        text += f", with {names} known" if names else ""
        return (
            f"{text}? And what would the real system give elsewhere?"
            if self.predict_at
            else f"{text}?"
        )

    def assumptions(self) -> list[str]:
        simulator = "may be off by a smooth function" if self.discrepancy else "is exactly right"
        return [
            f"The readings' errors are normal and independent, and the simulator {simulator}.",
            "The inputs' distribution is the prior.",
        ]

    def without_requests(self) -> Self:
        return self.model_copy(update={"predict_at": None})

    def check(self, scope: Scope) -> None:
        layout, inputs = scope.layout, scope.domain.labels
        for name in [name for name in self.condition_names if name not in inputs][:1]:
            raise ValueError(f"goal: the condition {name!r} is no input{suggestion(name, inputs)}")
        for name, parts in self.by_output().items():
            place_of(name, layout)
            for place, measurement in parts:
                try:
                    measurement.check(name, scope.curves.get(name))
                except ValueError as error:
                    field = f"experiments.{place}: " if self.experiments else ""
                    raise ValueError(f"goal: {field}{error}") from None
        if len(self.predict_at or ()) * layout.width > limits.READINGS:
            raise ValueError(
                f"goal: predict_at may ask for {limits.READINGS} numbers in all, and each of its "
                f"conditions has {layout.width}: ask for fewer at a time"
            )

    def admit(self, scope: Scope) -> None:
        domain = scope.domain
        if domain.dim > limits.CALIBRATED:
            raise InvalidInput(f"goal: a calibration takes {limits.CALIBRATED} inputs at most")
        domain.distribution.check_weights()
        if not (places := [domain.labels.index(name) for name in self.condition_names]):
            return
        if np.isin(domain.free, places).all():
            raise InvalidInput("goal: every input is a condition, so none is left to calibrate")
        ties = domain.distribution.dependent_sets
        for tie in (tie for tie in ties if len(set(np.isin(tie, places))) > 1):
            known, other = (domain.labels[n] for n in _one_of_each(tie.tolist(), places))
            raise InvalidInput(
                f"goal: the domain ties the condition {known!r} to {other!r}, which is calibrated: "
                "state the condition as an independent input"
            )
        sets = [[n] for n in places if not any(n in tie for tie in ties)]
        sets += [tie.tolist() for tie in ties if tie[0] in places]
        valid = domain.from_unit(domain.draw(np.random.default_rng(0), 1))
        for field, conditions in self._stated_conditions():
            stated = dict(zip(places, self.coded(conditions, domain, field), strict=True))
            points = np.tile(valid, (len(sets), 1))
            for point, inputs in zip(points, sets, strict=True):
                point[inputs] = [stated[n] for n in inputs]
            for row in np.flatnonzero(domain.outside(points))[:1]:
                own = {domain.labels[n]: conditions[domain.labels[n]] for n in sets[row]}
                raise InvalidInput(
                    f"goal: {field}: {in_words(own)} lies outside the domain: check its unit, or "
                    "widen the input"
                )

    def coded(self, conditions: Conditions, domain: Domain, field: str = "goal") -> Vector:
        """Return them in the order of ``condition_names``, with a level's index for a choice."""
        found = []
        for name in self.condition_names:
            given, levels = conditions[name], domain.coding.levels.get(domain.labels.index(name))
            texts = list(map(level_text, levels or ()))
            if level_text(given) not in texts and (levels or isinstance(given, str)):
                wanted = f"one of {listed(texts)}" if levels else "a number"
                raise InvalidInput(f"goal: {field}: {name!r} is {given!r}: give {wanted}")
            found.append(texts.index(level_text(given)) if levels else given)
        return np.array(found, float)


def _one_of_each(inputs: Sequence[int], conditions: Sequence[int]) -> tuple[int, int]:
    return min(set(inputs) & set(conditions)), min(set(inputs) - set(conditions))


def in_words(conditions: Mapping[str, float | str]) -> str:
    return ", ".join(f"{name} = {level_text(value)}" for name, value in conditions.items())
