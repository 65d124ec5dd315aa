"""The fitted f̂ of one output, and its file."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError

from ridgeprobe import analysis, archive
from ridgeprobe.arrays import Array, Mask, Matrix, Vector
from ridgeprobe.containers import as_numbers, as_rows
from ridgeprobe.domain import Domain, as_points
from ridgeprobe.errors import InvalidInput
from ridgeprobe.links.surface import CACHE_NUMBERS, in_blocks
from ridgeprobe.predictor import Predictor, Unmappable, explain_unmappable
from ridgeprobe.suffixes import check_suffix
from ridgeprobe.summary import Error, Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1


@archive.stored("evidence")
@dataclass(frozen=True)
class Evidence:
    """What a report plots: runs and failures at their first two reduced coordinates."""

    reduced: Matrix
    values: Vector
    failed: Matrix
    held_out: Vector
    predicted: Vector


class Model:
    """An immutable surrogate of one output. Get one from a job, or from :func:`load`.

    Points are (n, d) arrays in the user's units, or one point of shape (d,). Frames, dicts and
    records are matched to the inputs by name.
    """

    def __init__(self, summary: Summary, predictor: Predictor, evidence: Evidence) -> None:
        self.summary, self._predictor, self._evidence = summary, predictor, evidence

    def __repr__(self) -> str:
        error = f"nrmse {self.error.nrmse:.2g}" if self.error else "not validated"
        summary = self.summary
        return f"<Model of {summary.output!r}: rank {self.rank}, {summary.runs_used} runs, {error}>"

    @property
    def domain(self) -> Domain:
        return self.summary.domain

    @property
    def rank(self) -> int:
        return self.summary.rank

    @property
    def error(self) -> Error | None:
        """The error on runs that the fit did not see, or None if there were too few."""
        return self.summary.error

    @cached_property
    def directions(self) -> Matrix:
        """Â: (rank, d) orthonormal rows in unit coordinates, leading first."""
        return np.reshape(self.summary.directions, (self.rank, self.domain.dim))

    @cached_property
    def sensitivity(self) -> Vector:
        """Each input's share of the mean squared gradient, in unit coordinates."""
        return np.array(self.summary.sensitivity)

    def _evaluate(self, function: Callable[[Domain, Matrix], Array], points: ArrayLike) -> Array:
        given = as_rows(points, self.domain.axis)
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
        return self._evaluate(lambda d, x: d.to_unit(x) @ self.directions[:, d.free].T, points)

    def preimage(self, reduced: ArrayLike) -> Matrix:
        """Return the most central valid inputs with these (n, rank) reduced coordinates."""
        if _is_one_point(targets := as_numbers(reduced, "reduced")):
            return np.asarray(analysis.preimage(self, targets[None])[0])
        return analysis.preimage(self, targets)

    def sobol(self, samples: int = 4096, seed: int = 0) -> analysis.Sobol:
        """Return f̂'s first-order and total Sobol indices, for inputs uniform in the box."""
        return analysis.sobol(self, samples, seed)

    def distribution(self, samples: int = 65_536, seed: int = 0) -> analysis.Distribution:
        """Return f̂'s moments, quantiles and histogram, for inputs uniform in the domain."""
        return analysis.distribution(self, samples, seed)

    def extremes(self, seed: int = 0) -> analysis.Extremes:
        """Return the least and greatest f̂ that a multi-start search of the domain finds."""
        return analysis.extremes(self, seed)

    def plot(self) -> "Figure":
        """Return the report's plots as one matplotlib figure."""
        from ridgeprobe.report.figures import overview

        return overview(self, self._evidence)

    def report(self) -> str:
        """Return the report: one self-contained HTML page."""
        from ridgeprobe.report.page import render

        return render(self, self._evidence)

    def to_bytes(self) -> bytes:
        summary = np.frombuffer(self.summary.model_dump_json().encode(), np.uint8)
        tree = {"summary": summary, "predictor": self._predictor, "evidence": self._evidence}
        return archive.dump("model", FORMAT_VERSION, tree)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a versioned ``.npz`` with no pickle in it."""
        check_suffix(Path(path), ".npz")
        Path(path).write_bytes(self.to_bytes())


def load(source: str | PathLike[str] | bytes) -> Model:
    """Read a model from a file that :meth:`Model.save` or the service wrote, or from its bytes."""
    data = source if isinstance(source, bytes) else Path(source).read_bytes()
    tree = archive.parse("model", FORMAT_VERSION, data)
    try:
        summary = Summary.model_validate_json(tree["summary"].tobytes())
        model = Model(summary, tree["predictor"], tree["evidence"])
        model.predict(_middle(model.domain))
    except (ValidationError, KeyError, TypeError, ValueError, AttributeError, IndexError):
        raise InvalidInput("this model file is damaged: export it again") from None
    return model


def _middle(domain: Domain) -> Matrix:
    return domain.from_unit(np.zeros((1, len(domain.free))))


def _is_one_point(points: Array) -> bool:
    return points.ndim == 1 and points.size > 0
