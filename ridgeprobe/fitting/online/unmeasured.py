"""Quick fits of what a calibration predicts, but has no readings of.

They are no part of its target, so that a prediction can be asked for later, and a run that lacks
one still informs the posterior. So no forecast judges them: the latest runs are held out instead.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from ridgeprobe.base.arrays import Array, Mask, Matrix, Vector
from ridgeprobe.fitting.band import band_gain
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.features import input_features
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.fitting.online.forecasts import norms
from ridgeprobe.fitting.online.shared_modes import fit_modes
from ridgeprobe.posterior.logarithms import LARGEST_EXPONENT
from ridgeprobe.posterior.posterior import Posterior
from ridgeprobe.problem.domain import FeasibleSet
from ridgeprobe.problem.experiments import NOMINAL_NOISE

# This share of the runs is held out, and fewer than so many give no fit.
HELD_OUT, FEWEST_RUNS = 0.25, 4


@dataclass(frozen=True)
class UnmeasuredFit:
    """The ``posterior`` is of the values or, given ``signs``, their logarithms, in this unit."""

    posterior: Posterior
    unit: float
    signs: Vector | None

    @classmethod
    def of(
        cls,
        domain: FeasibleSet,
        points: Matrix,
        values: Matrix,
        logarithmic: bool,
        config: FitConfig,
    ) -> "UnmeasuredFit":
        columns = np.log(np.abs(values)) if logarithmic else values
        unit = NOMINAL_NOISE * float(
            np.max(np.ptp(columns, axis=0)) or 1e-9 * np.abs(columns).max() or 1
        )
        runs = replace(Observations.of(domain.to_unit(points), columns / unit), spans=domain.spans)
        features = input_features(runs, config.selection, zoomed=True)
        posterior = fit_modes(domain, runs, features, None, config).posterior
        return cls(posterior, unit, np.sign(values[0]) if logarithmic else None)

    def moments(self, points: Matrix) -> Array:
        """Return the (2, n, m) means and deviations."""
        mean, std = self.unit * self.posterior.mean(points), self.unit * self.posterior.std(points)
        if self.signs is None:
            return np.array([mean, std])
        sizes = np.exp(np.minimum(mean, LARGEST_EXPONENT))
        return np.array([self.signs * sizes, sizes * std])


def fit_unmeasured(
    domain: FeasibleSet, points: Matrix, values: Matrix, near: Mask, config: FitConfig
) -> UnmeasuredFit | None:
    """Fit all the runs or the ``near`` ones, and the values or their logarithms.

    The runs are in order, with NaN where they failed. Return None if most of the latest did.
    """
    late = np.arange(len(points)) >= (1 - HELD_OUT) * len(points)
    made = np.asarray(~np.isnan(values).any(axis=1))
    if made.sum() < FEWEST_RUNS or made[late].mean() <= 0.5:
        return None
    points, values, near = points[made], values[made], near[made]
    late = np.arange(len(points)) >= (1 - HELD_OUT) * len(points)
    choices = [np.ones(len(points), bool)]
    if not near.all() and np.sum(near & ~late) >= FEWEST_RUNS:
        choices.append(near)
    one_sign = bool((np.sign(values) * np.sign(values[0]) > 0).all())

    trials = []
    for rows, logarithmic in product(choices, {False, one_sign}):
        trial = UnmeasuredFit.of(
            domain, points[rows & ~late], values[rows & ~late], logarithmic, config
        )
        mean, std = trial.moments(points[late])
        misses = norms(mean - values[late]) + 1e-300
        trials.append((np.log(misses).mean(), rows, logarithmic, misses / (norms(std) + 1e-300)))
    _, rows, logarithmic, scores = min(trials, key=lambda trial: trial[0])
    found = UnmeasuredFit.of(domain, points[rows], values[rows], logarithmic, config)
    gain = max(band_gain(np.minimum(scores, config.online.wildest), config.online.band), 1)
    return replace(found, posterior=found.posterior.widened(gain))
