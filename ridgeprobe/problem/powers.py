"""A domain in other unit coordinates: with its positive inputs raised to one power.

Simulators are often smoother in logarithms, or in reciprocals: conductances add in parallel and
their reciprocals in series, and a rate's is a time.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from ridgeprobe.base.arrays import Array, Indices, Matrix
from ridgeprobe.problem.domain import Domain

# An input that spans under this factor is nearly linear in any power of itself.
LEAST_SPAN = 1.5
# A far tail may reach 0, so an input counts as at least this share of the lower end of its span.
FLOOR = 0.01


@dataclass(frozen=True)
class Powered:
    """Box and Cox's (xᵖ − 1) / p, which is log x at p = 0, maps each input's span to [-1, 1].

    It is for fitting and predicting alone. What it does not define, such as ``from_unit``, is the
    plain domain's, and so is no inverse of its ``to_unit``.
    """

    domain: Domain
    power: float

    def __getattr__(self, name: str) -> Any:
        return getattr(self.domain, name)

    @cached_property
    def _ends(self) -> Matrix:
        return self.domain.from_unit(self.domain.spans)[:, self.domain.free]

    @cached_property
    def changed(self) -> Indices:
        """The unit coordinates that differ from the domain's own."""
        low, high = self._ends
        return np.flatnonzero(~self.domain.discrete & (low > 0) & (high > LEAST_SPAN * low))

    @cached_property
    def _widths(self) -> Array:
        low, high = self._ends[:, self.changed]
        return np.asarray(special.boxcox(high / low, self.power))

    def _ratios(self, points: Matrix) -> Matrix:
        inputs = points[:, self.domain.free[self.changed]]
        return np.asarray(np.maximum(inputs / self._ends[0, self.changed], FLOOR))

    def to_unit(self, points: Matrix) -> Matrix:
        unit = self.domain.to_unit(points)
        unit[:, self.changed] = (
            2 * special.boxcox(self._ratios(points), self.power) / self._widths - 1
        )
        return unit

    def stretch(self, points: Matrix) -> Array:
        found = np.broadcast_to(self.domain.stretch(points), (len(points), len(self.free))).copy()
        slopes = self._ratios(points) ** (1 - self.power)
        found[:, self.changed] = self._ends[0, self.changed] * self._widths / 2 * slopes
        return found

    @property
    def spans(self) -> Matrix:
        spans = self.domain.spans.copy()
        spans[:, self.changed] = [[-1], [1]]
        return spans
