"""Fit one output: choose among the candidates by held-out error, and calibrate the band."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.fitting import fitters
from ridgeprobe.fitting.band import band_gain, error_trend
from ridgeprobe.fitting.base import base_fitters
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.contest import contest
from ridgeprobe.fitting.data import Data, is_constant
from ridgeprobe.fitting.dataset import Dataset
from ridgeprobe.fitting.folds import make_folds
from ridgeprobe.fitting.scores import held_out_error, repeat_noise
from ridgeprobe.fitting.selection import Selection
from ridgeprobe.fitting.warm import Warm, resumed
from ridgeprobe.subspace.findings import Ridge
from ridgeprobe.surrogates import Borrowed, Constant, Exponential, Surrogate
from ridgeprobe.surrogates.predictor import Extent, Predictor
from ridgeprobe.surrogates.summary import Error


@dataclass(frozen=True)
class Fit:
    """``variants`` are fits that might as well have come out; they differ by 1/``inflation`` of
    a standard error. ``committee`` is the posterior of networks that guides later rounds.
    ``trend`` is an input, or the output as one past the last, with which errors outgrow the band.
    """

    predictor: Predictor
    members: dict[str, float]
    ridge: Ridge | None = None
    error: Error | None = None
    held_out: Vector = field(default_factory=lambda: np.empty(0))
    predicted: Vector = field(default_factory=lambda: np.empty(0))
    variances: Vector = field(default_factory=lambda: np.empty(0))
    variants: Sequence[Surrogate] = ()
    inflation: float = 1.0
    committee: Sequence[Surrogate] = ()
    noise: float | None = None
    trend: tuple[int, float] | None = None
    warm: Warm | None = None


def fit(
    dataset: Dataset,
    ridge: Ridge | None,
    noise: float | None,
    probe: Matrix,
    seed: int,
    config: FitConfig,
    warm: Warm | None,
    base: Borrowed | None = None,
    folds: Sequence[Indices] = (),
) -> Fit:
    """``probe`` points sample the domain. ``noise`` is its standard deviation, if that is known.

    ``base`` is a model to build on. ``folds`` are drawn here unless they are given.
    """
    raw, rng = dataset.data, np.random.default_rng(seed)
    if is_constant(raw.values) and not np.any(raw.gradients):
        return replace(_constant(raw.values), noise=noise)
    scale = Scale.of(dataset)
    data = scale.data
    # Features that are learnt from the runs need some that no fold holds.
    learnt = len(data.graded) or data.points.shape[1] > config.selection.screen_above
    cover = 0.5 if learnt and ridge is None else 1.0
    earlier, starts = resumed(dataset, None if learnt else warm, config)
    folds = (
        folds
        or earlier
        or make_folds(dataset.eligible, dataset.groups, cover, rng, config.selection)
    )
    if not folds:
        surrogate = fitters.unvalidated(data, ridge.basis if ridge else None, rng, config)
        return Fit(scale.predictor(surrogate, 1.0, 0.1), {fitters.GP: 1.0}, ridge, noise=noise)

    spread = float(data.values[dataset.eligible].std()) or 1.0
    empty = Selection(data, folds, dataset.groups, seed, config)
    selection, ridge = contest(empty, ridge, spread, starts)
    if base and not (ridge and ridge.grid):
        alone, selection = selection, selection.trying(base_fitters(base, probe), config, {})
        ridge = ridge if selection.weights.keys() <= alone.fits.keys() else None
    found = validated(dataset, scale, selection, noise, probe)
    if ridge is None and not learnt:
        states = {name: each.state for name, each in selection.fits.items()}
        held = tuple(dataset.ids[fold] for fold in folds)
        cold = warm.cold if warm and starts else len(data)
        found = replace(
            found, warm=Warm(dataset.ids, cold, held, dataset.logarithmic, states, data.spans)
        )
    return replace(found, ridge=ridge)


@dataclass(frozen=True)
class Scale:
    """The standardised ``data`` that is fitted, and the way back to the output's own units."""

    data: Data
    logarithmic: bool

    @classmethod
    def of(cls, dataset: Dataset) -> "Scale":
        raw = dataset.data.logarithm() if dataset.logarithmic else dataset.data
        return cls(raw.standardised(), dataset.logarithmic)

    def values(self, standard: Vector) -> Vector:
        values = self.data.offset + self.data.scale * standard
        return np.exp(values) if self.logarithmic else values

    def slopes(self, standard: Vector) -> Vector:
        """Return the derivative of :meth:`values`."""
        return self.data.scale * (self.values(standard) if self.logarithmic else standard**0)

    def surrogate(self, fitted: Surrogate) -> Surrogate:
        return Exponential(fitted, self.data.scale) if self.logarithmic else fitted

    def predictor(self, fitted: Surrogate, gain: float, floor: float) -> Predictor:
        if self.logarithmic:
            return Predictor(self.surrogate(fitted), 0.0, np.exp(self.data.offset), gain, floor)
        return Predictor(fitted, self.data.offset, self.data.scale, gain, floor)


def validated(
    dataset: Dataset, scale: Scale, selection: Selection, noise: float | None, probe: Matrix
) -> Fit:
    data, held, weights = scale.data, selection.held, selection.weights
    surrogate, standard = selection.finish(probe), selection.predicted(weights)
    predictor = scale.predictor(surrogate, 1.0, 0.0)
    actual, predicted = dataset.data.values[held], scale.values(standard)
    error = held_out_error(dataset, held, predicted)
    noise = repeat_noise(dataset, predictor, error) if noise is None else noise

    misses, slopes = standard - data.values[held], scale.slopes(standard)
    variances = sum(weight * selection.variances[name] for name, weight in weights.items())
    # A fit with no posterior of its own has one width everywhere.
    flat = not np.all(variances > 0)
    variances = np.ones(len(held)) if flat else np.asarray(variances)
    # A stated noise may dwarf the misses, and its square overflow.
    noises = np.minimum(noise or 0, np.abs(misses).max() * slopes) / slopes
    gain = band_gain(misses, variances, noises**2 / dataset.counts[held], not flat)
    predictor = scale.predictor(surrogate, *((0.0, gain) if flat else (gain, 0.0)))
    if dataset.uneven:
        extent = Extent.of(dataset.uneven.features, data.points, predictor.surrogate)
        predictor = replace(predictor, extent=extent)
    scores = np.hypot(misses, dataset.scatters[held] / slopes) / np.sqrt(variances)
    based = any(name.startswith("base") for name in weights)
    networks = selection.fits.get(fitters.NETWORKS)
    return Fit(
        predictor,
        weights,
        error=error,
        held_out=actual,
        predicted=predicted,
        variances=(0 if flat else variances) * slopes**2,
        variants=[scale.surrogate(variant) for variant in selection.fold_surrogates()],
        # The jackknife's factor, for fits that each leave out one fold.
        inflation=float(np.sqrt(len(data) / len(selection.folds[0]) - 1)),
        # They know nothing of a base model, and would spend runs on what that already says.
        committee=networks.folds if networks and not based else (),
        noise=noise,
        trend=error_trend(scores, np.column_stack([data.points[held], standard])),
    )


def _constant(values: Vector) -> Fit:
    level, scatter = float(np.median(values)), float(np.ptp(values))
    error = Error(nrmse=0, rmse=scatter, max=scatter, runs=len(values) - 1)
    predictor = Predictor(Constant(0.0), level, 1.0, 0.0, scatter**2)
    return Fit(predictor, {"constant": 1.0}, error=error if len(values) > 1 else None)
