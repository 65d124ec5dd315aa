"""Learn the region in which a simulator crashes, if its crashes gather in one."""

import numpy as np
from scipy import special

from ridgeprobe.base.arrays import Mask, Matrix
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.features import input_features
from ridgeprobe.fitting.fitters.gp.censored import Censored, fit_censored
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.posterior.transform import OutputTransform
from ridgeprobe.problem.domain import Domain


def fit_crashes(
    domain: Domain, unit: Matrix, crashed: Mask, config: FitConfig
) -> GaussianPosterior | None:
    """Return a function that is positive where runs crash, or None if they crash at random.

    A region must predict each run from the others better than one rate of crashes does.
    """
    if not crashed.any() or crashed.all():
        return None
    sides = np.where(crashed, 1.0, -1.0)
    rate = crashed.mean()
    settings = config.online.modes
    features = input_features(Observations.of(unit, sides), config.selection, zoomed=True)
    least = np.sum(np.log(np.where(crashed, rate, 1 - rate))) + settings.evidence
    best = None
    for stray in (1 / (len(unit) + 20), rate / 2):
        for gp in (settings.gp, settings.curved):
            fit = fit_censored(Censored(features.of(unit), 0 * sides, sides, stray), gp)
            risks = stray + (1 - stray) * special.ndtr(fit.means / fit.stds)
            score = np.sum(np.log(np.where(crashed, risks, 1 - risks).clip(1e-3)))
            if score > least:
                best, least = fit.gp, score + settings.evidence / 2
    if best is None:
        return None
    return GaussianPosterior(domain, best, features, OutputTransform(False, 0, 1))
