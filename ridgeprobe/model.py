"""The model that users hold."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ridgeprobe.base.arrays import Matrix
from ridgeprobe.base.containers import as_numbers
from ridgeprobe.posterior.fitted import Fitted, as_levels
from ridgeprobe.uq.indices import Sobol, sobol
from ridgeprobe.uq.search import Extremes, extremes, preimage
from ridgeprobe.uq.statistics import LEVELS, curve_distribution, distribution

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Model(Fitted):
    """An immutable surrogate of one output. Get one from a job, or from :func:`load`."""

    def preimage(self, reduced: ArrayLike) -> Matrix:
        """Return the most central valid inputs with these (n, rank) reduced coordinates."""
        single = (targets := as_numbers(reduced, "reduced")).ndim == 1 and targets.size
        points = preimage(self._coded(), targets[None] if single else targets)
        return self._coding.decode(points[0] if single else points)

    def sobol(
        self, samples: int = 4096, seed: int = 0, groups: Mapping[str, Sequence[str]] | None = None
    ) -> Sobol:
        """Return f̂'s Sobol indices and Shapley effects, also for ``groups`` of inputs' names."""
        return sobol(self._coded(), samples, seed, groups)

    def distribution(
        self,
        samples: int = 65_536,
        seed: int = 0,
        entry: int | None = None,
        quantiles: ArrayLike = LEVELS,
    ) -> Any:
        """Return one run's moments, ``quantiles`` and histogram, under the domain's distribution.

        For a curve, return a ``CurveDistribution`` of lists, unless an ``entry`` is named.
        """
        levels = as_levels(quantiles).tolist()
        if self.size and entry is None:
            return curve_distribution(self._coded(), samples, seed, levels)
        return distribution(self._coded()._entry(entry), samples, seed, levels)

    def extremes(self, seed: int = 0, entry: int | None = None) -> Extremes:
        """Return the least and greatest f̂, or ``entry`` of it, that a multi-start search finds."""
        found = {
            name: each.model_copy(
                update={"point": self._coding.decode(np.array(each.point)).tolist()}
            )
            for name, each in extremes(self._coded(), seed, entry)
        }
        return Extremes(**found)

    def export(self, path: str | PathLike[str]) -> list[Path]:
        """Write ``.c`` with its ``.h``, ``.py``, ``.onnx`` or ``.fmu``, and return the files.

        None of them needs ridgeprobe. ``.npz`` is the same as :meth:`save`.
        """
        if (path := Path(path)).suffix.lower() == ".npz":
            self.save(path)
            return [path]
        from ridgeprobe.export.formats import card_of, write

        return write(card_of(self, path.stem), path)

    def plot(self) -> "Figure":
        """Return the report's plots as one matplotlib figure."""
        from ridgeprobe.report.figures import overview

        return overview(self._coded(), self._diagnostics)

    def report(self) -> str:
        """Return the report: one self-contained HTML page."""
        from ridgeprobe.report.page import render

        return render(self._coded(), self._diagnostics)


def load(source: str | PathLike[str] | bytes) -> Model:
    """Read a model from a file that :meth:`Model.save` or the service wrote, or from its bytes."""
    return Model._from_bytes(source if isinstance(source, bytes) else Path(source).read_bytes())
