"""A finished fit of one output, before anything is said of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ridgeprobe.base.arrays import Vector
from ridgeprobe.fitting.warm import Warm
from ridgeprobe.posterior import Surrogate
from ridgeprobe.posterior.diagnostics import CurveDiagnostics
from ridgeprobe.posterior.predictors import Predictor
from ridgeprobe.posterior.summary import Error
from ridgeprobe.subspace.findings import Ridge


@dataclass(frozen=True)
class Fit:
    """The ``predictor``, the weights of its ``members``, and what validation showed of it.

    Directions and sensitivities are read off the ``surrogate``, which varies as the output does
    over the predictor's scale. Its ``variants`` each lack one fold, and ``jackknife_factor`` times
    their scatter is a standard error. The ``committee`` is a posterior that places later runs.
    ``trend`` is an input, or the output as one past the last, with which errors outgrow the band.
    """

    predictor: Predictor
    surrogate: Surrogate
    members: dict[str, float]
    ridge: Ridge | None = None
    noise: float | None = None
    error: Error | None = None
    held_out: Vector = field(default_factory=lambda: np.empty(0))
    predicted: Vector = field(default_factory=lambda: np.empty(0))
    variants: Sequence[Surrogate] = ()
    jackknife_factor: float = 1.0
    committee: Sequence[Surrogate] = ()
    trend: tuple[int, float] | None = None
    warm: Warm | None = None
    curves: CurveDiagnostics | None = None
