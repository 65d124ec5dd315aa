"""The fitted f̂ of one output, with what is said of it, and its file."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError

from ridgeprobe.base import archive, limits
from ridgeprobe.base.arrays import Array, Mask, Matrix, Vector
from ridgeprobe.base.containers import as_numbers
from ridgeprobe.base.levels import Coding
from ridgeprobe.base.suffixes import check_suffix
from ridgeprobe.errors import InvalidInput
from ridgeprobe.posterior.diagnostics import Diagnostics, JobRecord
from ridgeprobe.posterior.noise import Noise
from ridgeprobe.posterior.posterior import FARTHEST, Posterior, Unmappable, explain_unmappable
from ridgeprobe.posterior.predictors import CurvePredictor, Predictor
from ridgeprobe.posterior.summary import Error, Summary
from ridgeprobe.posterior.surrogate import CACHE_NUMBERS, in_blocks
from ridgeprobe.problem.domain import as_points, middle_point
from ridgeprobe.problem.questions import ANSWER, Answer, Question
from ridgeprobe.problem.spec import AnyDomain

FORMAT_VERSION = 3


def as_levels(given: ArrayLike | Sequence[str]) -> Vector:
    """Read the levels of some quantiles. Each may be a text of several, such as 0.05,0.95."""
    if isinstance(given, list) and given and all(isinstance(text, str) for text in given):
        try:
            given = [float(word) for text in given for word in text.split(",")]
        except ValueError:
            raise InvalidInput("quantiles: write them as 0.05,0.95") from None
    levels = np.atleast_1d(as_numbers(given, "quantiles"))
    if levels.ndim > 1 or not 0 < len(levels) <= limits.QUANTILES:
        raise InvalidInput(f"quantiles: give a list of 1 to {limits.QUANTILES} levels")
    if not ((levels > 0) & (levels < 1)).all():
        raise InvalidInput("quantiles: give levels between 0 and 1, such as 0.95 for 95 %")
    return levels


class Fitted:
    """All of a model but its analysis and report, which are built on this.

    Points are (n, d) arrays in the user's units, or one point of shape (d,). Frames, dicts and
    records are matched to the inputs by name. A choice is given by its level. For a curve,
    each point's value, std and gradient has one more axis, of its ``size``.
    """

    def __init__(self, summary: Summary, predictor: Predictor, evidence: Diagnostics) -> None:
        self.summary = summary
        if summary.noise and not predictor.noise:
            predictor = replace(predictor, noise=Noise.constant(summary.noise))  # type: ignore[type-var]
        self._posterior = Posterior(summary.domain, predictor, FARTHEST)
        self._diagnostics = evidence
        self._coding = summary.domain.coding
        # Its id, if it was downloaded from a service.
        self._id: str | None = None

    def _coded(self, coding: Coding | None = None) -> Self:
        """Return the model with another coding: by default, choices go by index, as over HTTP."""
        other = copy(self)
        other._coding = coding or Coding(self.domain.axis)
        return other

    def _now_asked(self, question: Question | None) -> Self:
        """Return the model as it stands in a job whose goal is now this."""
        other = copy(self)
        if job := self._diagnostics.job:
            other._diagnostics = replace(self._diagnostics, job=job.now_asked(question))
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
        job = self._diagnostics.job
        if not (job and job.answer.size):
            return None
        return ANSWER.validate_json(job.answer.tobytes())._decoded(self._coding)

    @cached_property
    def directions(self) -> Matrix:
        """Â: (rank, d) orthonormal rows in unit coordinates, leading first."""
        return np.reshape(self.summary.directions, (self.rank, len(self.domain.column_labels)))

    @cached_property
    def sensitivity(self) -> Vector:
        """Each input's share of the mean squared gradient, in unit coordinates."""
        return np.array(self.summary.sensitivity)

    def _evaluate(self, function: Callable[[Matrix], Array], points: ArrayLike) -> Array:
        """Apply a function of (n, d) arrays to points in any form that users may give."""
        given = self._coding.encode(points)
        single = given.ndim == 1 and given.size > 0
        rows = as_points(self.domain, given[None] if single else given)
        try:
            result = function(rows if len(rows) else middle_point(self.domain))
        except Unmappable:
            raise explain_unmappable(self.domain, rows) from None
        return result[0] if single else result[: len(rows)]

    def _by_entry(self, function: Callable[[Matrix], Array], points: ArrayLike) -> Array:
        """The same for a method of the posterior, whose axis of entries a scalar drops."""
        return self._evaluate(function if self.size else lambda x: function(x)[:, 0], points)

    def predict(self, points: ArrayLike) -> Vector:
        return self._by_entry(self._posterior.mean, points)

    def std(self, points: ArrayLike) -> Vector:
        """Return the standard deviation of f̂ about the noise-free f."""
        return self._by_entry(self._posterior.std, points)

    def noise(self, points: ArrayLike) -> Vector:
        """Return one run's standard deviation about the prediction: 0 if no noise is known."""
        return self._by_entry(self._posterior.noise, points)

    def quantiles(self, points: ArrayLike, levels: ArrayLike) -> Array:
        """Return (n, levels) quantiles of one run, with its noise and the fit's doubt included."""
        return self._by_entry(partial(self._posterior.quantiles, levels=as_levels(levels)), points)

    def gradient(self, points: ArrayLike) -> Matrix:
        return self._by_entry(self._posterior.jacobian, points)

    def outside(self, points: ArrayLike) -> Mask:
        """Mark the points beyond the domain, where nothing was tested, or with a missing input."""
        rows = CACHE_NUMBERS // self.domain.dim
        return self._evaluate(lambda x: in_blocks(self.domain.outside, x, rows), points)

    def reduce(self, points: ArrayLike) -> Matrix:
        """Return the reduced coordinates Âu, as (n, rank)."""
        basis = self.directions[:, self.domain.columns]
        return self._evaluate(lambda x: self.domain.to_unit(x) @ basis.T, points)

    def _entry(self, entry: int | None) -> Self:
        """Return the model of one entry of a curve, for searches and statistics."""
        if not isinstance(predictor := self._posterior.predictor, CurvePredictor):
            if entry is not None:
                raise InvalidInput("entry: this output is one number: leave it out")
            return self
        size = len(predictor.offset)
        if entry is None or not -size <= entry < size:
            raise InvalidInput(f"entry: name one of this curve's, from 0 to {size - 1}")
        other = copy(self)
        other._posterior = Posterior(self.domain, predictor.entry(entry), FARTHEST)
        scatter = other._posterior.predictor.noise
        noise = float(scatter.level[0]) if scatter else None
        other.summary = self.summary.model_copy(update={"curve": None, "noise": noise})
        return other

    def to_bytes(self) -> bytes:
        summary = np.frombuffer(self.summary.model_dump_json().encode(), np.uint8)
        predictor = self._posterior.predictor
        tree = {"summary": summary, "predictor": predictor, "evidence": self._diagnostics}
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
            model._coded().predict(middle_point(model.domain))
        except (ValidationError, KeyError, TypeError, ValueError, AttributeError, IndexError):
            raise InvalidInput("this model file is damaged: export it again") from None
        return model

    @classmethod
    def _of(cls, fitted: "Fitted", final: bool, job: JobRecord) -> Self:
        summary = fitted.summary.model_copy(update={"final": final})
        return cls(summary, fitted._posterior.predictor, replace(fitted._diagnostics, job=job))

    def _stamped(self, job_id: str, date: str) -> Self:
        if (job := self._diagnostics.job) is None:
            return self
        return self._of(self, self.summary.final, replace(job, id=job_id, date=date))
