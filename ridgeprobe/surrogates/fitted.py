"""The fitted f̂ of one output, with what is said of it, and its file."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError

from ridgeprobe.base import archive
from ridgeprobe.base.arrays import Array, Mask, Matrix, Vector
from ridgeprobe.base.fields import Notice
from ridgeprobe.base.levels import Coding
from ridgeprobe.base.suffixes import check_suffix
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem.answers import ANSWER, Answer
from ridgeprobe.problem.domain import Domain, as_points
from ridgeprobe.problem.questions import as_json
from ridgeprobe.problem.spec import AnyDomain, Spec
from ridgeprobe.surrogates.curves import CurveDiagnostics, CurvePredictor
from ridgeprobe.surrogates.predictor import Predictor, Unmappable, explain_unmappable
from ridgeprobe.surrogates.summary import Error, Summary
from ridgeprobe.surrogates.surrogate import CACHE_NUMBERS, in_blocks

FORMAT_VERSION = 2


@archive.stored("told")
@dataclass(frozen=True)
class Told:
    """What a report says of the job: its name, and its ``goal``, ``answer`` and ``warnings`` as
    JSON, with the arrays that are ``shown`` of the answer. A service adds its id and the date.
    """

    name: str | None
    goal: Array
    answer: Array
    warnings: tuple[str, ...]
    shown: dict[str, Array]
    job: str | None = None
    date: str | None = None

    @classmethod
    def of(
        cls, spec: Spec, answer: Answer | None, shown: dict[str, Array], warnings: list[Notice]
    ) -> "Told":
        texts = as_json(spec.goal), ANSWER.dump_json(answer) if answer else b""
        goal, said = (np.frombuffer(text, np.uint8) for text in texts)
        return cls(spec.name, goal, said, tuple(warning.message for warning in warnings), shown)


@archive.stored("evidence")
@dataclass(frozen=True)
class Diagnostics:
    """What a report plots: runs and failures at their first two reduced coordinates."""

    reduced: Matrix
    values: Vector
    failed: Matrix
    held_out: Vector
    predicted: Vector
    curves: CurveDiagnostics | None = None
    told: Told | None = None


class Fitted:
    """All of a model but its analysis and report, which are built on this.

    Points are (n, d) arrays in the user's units, or one point of shape (d,). Frames, dicts and
    records are matched to the inputs by name. A choice is given by its level. For a curve,
    each point's value, std and gradient has one more axis, of its ``size``.
    """

    def __init__(
        self, summary: Summary, predictor: Predictor | CurvePredictor, evidence: Diagnostics
    ) -> None:
        self.summary, self._predictor, self._diagnostics = summary, predictor, evidence
        self._coding = summary.domain.coding
        # Its id, if it was downloaded from a service.
        self._id: str | None = None

    def _coded(self, coding: Coding | None = None) -> Self:
        """Return the model with another coding: by default, choices go by index, as over HTTP."""
        other = copy(self)
        other._coding = coding or Coding(self.domain.axis)
        return other

    def __repr__(self) -> str:
        error = f"nrmse {self.error.nrmse:.2g}" if self.error else "not validated"
        summary = self.summary
        return f"<Model of {summary.output!r}: rank {self.rank}, {summary.runs_used} runs, {error}>"

    @property
    def domain(self) -> AnyDomain:
        return self.summary.domain

    @property
    def rank(self) -> int:
        return self.summary.rank

    @property
    def error(self) -> Error | None:
        """The cross-validated error, or None if there were too few runs."""
        return self.summary.error

    @property
    def size(self) -> int | None:
        """How many entries a curve or a field has; None for a scalar."""
        return self.summary.curve.size if self.summary.curve else None

    @property
    def answer(self) -> Answer | None:
        """The answer of the job that made this model, if it had a goal."""
        told = self._diagnostics.told
        if not (told and told.answer.size):
            return None
        return ANSWER.validate_json(told.answer.tobytes())._decoded(self._coding)

    @cached_property
    def directions(self) -> Matrix:
        """Â: (rank, d) orthonormal rows in unit coordinates, leading first."""
        return np.reshape(self.summary.directions, (self.rank, len(self.domain.column_labels)))

    @cached_property
    def sensitivity(self) -> Vector:
        """Each input's share of the mean squared gradient, in unit coordinates."""
        return np.array(self.summary.sensitivity)

    def _evaluate(self, function: Callable[[Domain, Matrix], Array], points: ArrayLike) -> Array:
        given = self._coding.encode(points)
        single = _is_one_point(given)
        rows = as_points(self.domain, given[None] if single else given)
        try:
            result = function(self.domain, rows if len(rows) else _middle(self.domain))
        except Unmappable:
            raise explain_unmappable(self.domain, rows) from None
        return result[0] if single else result[: len(rows)]

    def predict(self, points: ArrayLike) -> Vector:
        return self._evaluate(self._predictor.values, points)

    def std(self, points: ArrayLike) -> Vector:
        """Return the standard deviation of f̂ about the noise-free f."""
        return self._evaluate(self._predictor.std, points)

    def gradient(self, points: ArrayLike) -> Matrix:
        return self._evaluate(self._predictor.gradients, points)

    def outside(self, points: ArrayLike) -> Mask:
        """Mark the points beyond the domain, where nothing was tested, or with a missing input."""
        return self._evaluate(lambda d, x: in_blocks(d.outside, x, CACHE_NUMBERS // d.dim), points)

    def reduce(self, points: ArrayLike) -> Matrix:
        """Return the reduced coordinates Âu, as (n, rank)."""
        return self._evaluate(lambda d, x: d.to_unit(x) @ self.directions[:, d.columns].T, points)

    def _scores(self, points: Matrix) -> Matrix:
        """Return (n, R) numbers that vary as the output does, but for one scale."""
        if isinstance(self._predictor, CurvePredictor):
            return self._evaluate(self._predictor.scores, points)
        return self.predict(points)[:, None]

    def _entry(self, entry: int | None) -> Self:
        """Return the model of one entry of a curve, for searches and statistics."""
        if not isinstance(predictor := self._predictor, CurvePredictor):
            if entry is not None:
                raise InvalidInput("entry: this output is one number: leave it out")
            return self
        if entry is None or not -(size := len(predictor.mean)) <= entry < size:
            raise InvalidInput(
                f"entry: name one of this curve's, from 0 to {len(predictor.mean) - 1}"
            )
        other = copy(self)
        other._predictor = predictor.entry(entry)
        other.summary = self.summary.model_copy(update={"curve": None})
        return other

    def to_bytes(self) -> bytes:
        summary = np.frombuffer(self.summary.model_dump_json().encode(), np.uint8)
        tree = {"summary": summary, "predictor": self._predictor, "evidence": self._diagnostics}
        return archive.dump("model", FORMAT_VERSION, tree)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a versioned ``.npz`` with no pickle in it."""
        check_suffix(Path(path), ".npz")
        Path(path).write_bytes(self.to_bytes())

    @classmethod
    def _from_bytes(cls, data: bytes) -> Self:
        tree = archive.parse("model", FORMAT_VERSION, data)
        try:
            summary = Summary.model_validate_json(tree["summary"].tobytes())
            model = cls(summary, tree["predictor"], tree["evidence"])
            model._coded().predict(_middle(model.domain))
        except (ValidationError, KeyError, TypeError, ValueError, AttributeError, IndexError):
            raise InvalidInput("this model file is damaged: export it again") from None
        return model

    @classmethod
    def _of(cls, fitted: "Fitted", final: bool, told: Told) -> Self:
        summary = fitted.summary.model_copy(update={"final": final})
        return cls(summary, fitted._predictor, replace(fitted._diagnostics, told=told))

    def _stamped(self, job: str, date: str) -> Self:
        told = self._diagnostics.told
        return (
            self._of(self, self.summary.final, replace(told, job=job, date=date)) if told else self
        )


def _middle(domain: Domain) -> Matrix:
    return domain.from_unit(np.zeros((1, len(domain.free))))


def _is_one_point(points: Array) -> bool:
    return points.ndim == 1 and points.size > 0
