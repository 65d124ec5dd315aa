"""The `Fitter` seam: from runs to surrogates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from numpy.random import Generator

from ridgeprobe.base.arrays import Indices
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.data import Data
from ridgeprobe.surrogates import Surrogate


@dataclass(frozen=True)
class CrossFit:
    """``folds[i]`` is a fit that has not seen fold i; ``finish()`` fits every run.

    The rest is optional. ``nearer(i, rows)`` has fold i's hyperparameters, and lacks only those
    ``rows`` of it. ``state`` can be stored, and lets a later fit with the same folds start warm.
    """

    folds: Sequence[Surrogate]
    finish: Callable[[], Surrogate]
    nearer: Callable[[int, Indices], Surrogate] | None = None
    state: Any = None


class Fitter(Protocol):
    """Fits ``data.values``, which are standardised, at the (n, d) ``data.points`` in [-1, 1].

    Nothing about a fold's values may reach that fold's fit, hyperparameters included: the stated
    error rests on it. The same arguments give the same fit. It may ignore slopes, gradients and
    ``start``, which is the ``state`` of an earlier fit.

    To add one, write a function ``(data, rng, config) -> Surrogate``, wrap it in :func:`each_fold`,
    and name it in ``regressions`` or ``links`` in ``fitters.py``. It then competes for a share of
    the blend. ``tests/seams/test_fitters.py`` holds it to this contract.
    """

    def __call__(
        self, data: Data, folds: Sequence[Indices], rng: Generator, config: FitConfig, start: Any
    ) -> CrossFit: ...


def each_fold(fit: Callable[[Data, Generator, FitConfig], Surrogate]) -> Fitter:
    """Make a fitter of a function that shares no work between folds."""

    def fitter(
        data: Data, folds: Sequence[Indices], rng: Generator, config: FitConfig, start: Any
    ) -> CrossFit:
        held_out = [fit(data.without(fold), rng, config) for fold in folds]
        return CrossFit(held_out, lambda: fit(data, rng, config))

    return fitter
