"""What a strategy finds, and hands to the fits."""

from dataclasses import dataclass, field

import numpy as np

from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Indices, Mask, Matrix, Vector
from ridgeprobe.posterior.grid import GridSpline


@stored("slopes")
@dataclass(frozen=True)
class Slopes:
    """At run ``runs[i]``, the derivative along ``directions[i]`` is ``values[i]``."""

    runs: Indices
    directions: Matrix
    values: Vector

    @classmethod
    def none(cls, dim: int) -> "Slopes":
        return cls(np.empty(0, np.intp), np.empty((0, dim)), np.empty(0))

    def __len__(self) -> int:
        return len(self.runs)

    def __getitem__(self, rows: Indices | Mask) -> "Slopes":
        return Slopes(self.runs[rows], self.directions[rows], self.values[rows])

    def __add__(self, other: "Slopes") -> "Slopes":
        return Slopes(
            np.concatenate([self.runs, other.runs]),
            np.vstack([self.directions, other.directions]),
            np.concatenate([self.values, other.values]),
        )


@stored("ridge", errors="blur")
@dataclass(frozen=True)
class Ridge:
    """A subspace found by differences. ``errors`` holds the standard error of an entry of each row.

    ``additive`` holds rows along which g may be a sum, and ``grid`` the paper's link, in the
    user's units. A ``binding`` ridge was asked for, and is never replaced by another fit.
    """

    basis: Matrix
    errors: Vector
    binding: bool
    additive: Matrix | None = None
    grid: GridSpline | None = None


@stored("finding")
@dataclass
class Finding:
    """What is known of one output. ``slopes`` and ``gradients`` refer to runs by their ids."""

    ridge: Ridge | None = None
    noise: float | None = None
    slopes: Slopes | None = None
    gradients: tuple[tuple[int, Vector], ...] = ()


@stored("findings", outliers="wild")
@dataclass
class Findings:
    """A strategy fills this in as it goes, so one that is cut short hands over what it has."""

    budget: int
    outputs: tuple[Finding, ...]
    strategy: str = "regression"
    reason: str = "It was asked for."
    notices: dict[str, str] = field(default_factory=dict)
    outliers: tuple[int, ...] = ()
    gridded: bool = False
    # The runs that the job had spent when the search began, and a digest of the search's values.
    spent: int | None = None
    digest: int | None = None

    @property
    def has_grid(self) -> bool:
        return any(finding.ridge and finding.ridge.grid for finding in self.outputs)
