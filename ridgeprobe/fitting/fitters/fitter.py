"""The `Fitter` seam: from observations to fitted functions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

from numpy.random import Generator

from ridgeprobe.base.arrays import Indices, Matrix
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.posterior import Features, Projected, Surrogate
from ridgeprobe.posterior.modes import Modes

# A fit of one column is a surrogate, and a fit of any number is modes.
Function_co = TypeVar("Function_co", bound=Surrogate | Modes, covariant=True)
Other = TypeVar("Other", bound=Surrogate | Modes)


@dataclass(frozen=True)
class CrossFit(Generic[Function_co]):
    """``folds[i]`` is a fit that has not seen fold i; ``finish()`` fits every run.

    The rest is optional. ``nearer(i, rows)`` is more like the final fit, and lacks only those
    ``rows`` of fold i. ``state`` can be stored, and lets a later fit with the same folds start
    warm. If held-out runs had some say after all, the band is to be ``optimism`` times what they
    need.
    """

    folds: Sequence[Function_co]
    finish: Callable[[], Function_co]
    nearer: Callable[[int, Indices], Function_co] | None = None
    state: Any = None
    optimism: float = 1.0

    def mapped(self, change: Callable[[Function_co], Other]) -> "CrossFit[Other]":
        nearer = self.nearer
        return CrossFit(
            list(map(change, self.folds)),
            lambda: change(self.finish()),
            nearer and (lambda index, rows: change(nearer(index, rows))),
            self.state,
            self.optimism,
        )


class Fitter(Protocol[Function_co]):
    """Fits the ``observations``, whose values are standardised and whose points lie in [-1, 1].

    Nothing about a fold's values may reach that fold's fit, hyperparameters included: the stated
    error rests on it. The same arguments give the same fit. It may ignore the known noise, the
    derivatives, and ``start``, which is the ``state`` of an earlier fit.

    To add one, write a function ``(observations, rng, config) -> Surrogate``, wrap it in
    :func:`each_fold`, and name it in ``regressions`` or ``links`` in ``roster.py``. It then
    competes for a share of the blend. ``tests/seams/test_fitters.py`` holds it to this contract.
    """

    def __call__(
        self,
        observations: Observations,
        folds: Sequence[Indices],
        rng: Generator,
        config: FitConfig,
        start: Any,
    ) -> CrossFit[Function_co]: ...


AnyFitter: TypeAlias = Fitter[Surrogate | Modes]


def each_fold(fit: Callable[[Observations, Generator, FitConfig], Other]) -> Fitter[Other]:
    """Make a fitter of a function that shares no work between folds."""

    def fitter(
        observations: Observations,
        folds: Sequence[Indices],
        rng: Generator,
        config: FitConfig,
        start: Any,
    ) -> CrossFit[Other]:
        held_out = [fit(observations.without(fold), rng, config) for fold in folds]
        return CrossFit(held_out, lambda: fit(observations, rng, config))

    return fitter


def on(features: Features, along: Matrix | None, inner: Fitter[Surrogate]) -> Fitter[Surrogate]:
    """Give ``inner`` the ``features``, and the known gradients' slopes ``along`` directions."""

    def fitter(
        observations: Observations,
        folds: Sequence[Indices],
        rng: Generator,
        config: FitConfig,
        start: Any,
    ) -> CrossFit[Surrogate]:
        fits = inner(observations.through(features, along), folds, rng, config, start)
        return fits.mapped(lambda link: Projected(features, link))

    return fitter
