"""A job as a step sees it. Nothing here can be changed."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.random import Generator

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Indices, Matrix
from ridgeprobe.problem.blocks import Dense
from ridgeprobe.problem.domain import Convex, Domain
from ridgeprobe.problem.runs import Runs, expand
from ridgeprobe.problem.space.space import Space
from ridgeprobe.problem.spec import Spec


@dataclass(frozen=True)
class JobView:
    """While ``finishing``, nothing more may be asked, and points that are out count as failed.

    ``sentinels`` maps an output to the values that have been found to stand for its failures.
    A strategy is shown a curve as several scalar outputs, which ``owners`` then labels alike.
    """

    spec: Spec
    runs: Runs
    finishing: bool = False
    sentinels: Mapping[int, Sequence[float]] = field(default_factory=dict)
    owners: Sequence[int] = ()

    @property
    def domain(self) -> Domain:
        return self.spec.domain

    @property
    def convex(self) -> Convex:
        """The domain, for a strategy: in place of a space, it is shown its patch."""
        assert not isinstance(self.spec.domain, Space)
        return self.spec.domain

    @property
    def dim(self) -> int:
        """How many unit coordinates there are."""
        return self.spec.free_inputs

    @cached_property
    def values(self) -> Matrix:
        """The (points, outputs) values that a fit can use, and NaN for the rest."""
        told = self.runs.values
        usable = (np.abs(told) <= limits.MAGNITUDE) & ~np.isin(told, self.spec.failure_values or [])
        for output, sentinels in self.sentinels.items():
            usable[:, output] &= ~np.isin(told[:, output], sentinels)
        for output, entries in self.runs.curves.items():
            usable[:, output] &= np.maximum(entries.max(1), -entries.min(1)) <= limits.MAGNITUDE
            for value in self.spec.failure_values or ():
                usable[:, output] &= (entries != value).all(axis=1)
        return np.where(usable, told, np.nan)

    @property
    def left(self) -> int:
        """How many more points may be asked for."""
        return 0 if self.finishing else max(self.spec.budget - self.runs.asked, 0)

    def rng(self, purpose: str) -> Generator:
        return np.random.default_rng([self.spec.seed, zlib.crc32(purpose.encode())])

    def points(self, ids: Indices) -> Matrix:
        return expand(self.runs.groups, ids, self.domain.dim)

    def unit(self, ids: Indices) -> Matrix:
        return self.domain.to_unit(self.points(ids))

    def dense(self, unit: Matrix) -> Dense:
        return Dense(self.domain.from_unit(unit))
