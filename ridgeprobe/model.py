"""The model that users hold."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ridgeprobe.analysis.search import Extremes, extremes, preimage
from ridgeprobe.analysis.statistics import Distribution, Sobol, distribution, sobol
from ridgeprobe.base.arrays import Matrix
from ridgeprobe.base.containers import as_numbers
from ridgeprobe.surrogates.fitted import Fitted

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Model(Fitted):
    """An immutable surrogate of one output. Get one from a job, or from :func:`load`."""

    def preimage(self, reduced: ArrayLike) -> Matrix:
        """Return the most central valid inputs with these (n, rank) reduced coordinates."""
        if (targets := as_numbers(reduced, "reduced")).ndim == 1 and targets.size:
            return np.asarray(preimage(self, targets[None])[0])
        return preimage(self, targets)

    def sobol(self, samples: int = 4096, seed: int = 0) -> Sobol:
        """Return f̂'s first-order and total Sobol indices, for inputs uniform in the box."""
        return sobol(self, samples, seed)

    def distribution(self, samples: int = 65_536, seed: int = 0) -> Distribution:
        """Return f̂'s moments, quantiles and histogram, for inputs uniform in the domain."""
        return distribution(self, samples, seed)

    def extremes(self, seed: int = 0) -> Extremes:
        """Return the least and greatest f̂ that a multi-start search of the domain finds."""
        return extremes(self, seed)

    def plot(self) -> "Figure":
        """Return the report's plots as one matplotlib figure."""
        from ridgeprobe.report.figures import overview

        return overview(self, self._diagnostics)

    def report(self) -> str:
        """Return the report: one self-contained HTML page."""
        from ridgeprobe.report.page import render

        return render(self, self._diagnostics)


def load(source: str | PathLike[str] | bytes) -> Model:
    """Read a model from a file that :meth:`Model.save` or the service wrote, or from its bytes."""
    return Model._from_bytes(source if isinstance(source, bytes) else Path(source).read_bytes())
