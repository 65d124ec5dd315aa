"""A quick fit of many columns: one shared Gaussian process for their leading modes."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.fitters.gp.shared_likelihood import Components, SharedLikelihood
from ridgeprobe.fitting.fitters.multifidelity import common_scale
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.fitting.online.forecasts import Contender, norms
from ridgeprobe.posterior import Features, Surrogate
from ridgeprobe.posterior.modes import Heads, Modes
from ridgeprobe.posterior.posterior import Posterior
from ridgeprobe.posterior.predictors import CurvePredictor
from ridgeprobe.posterior.surrogate import Paths
from ridgeprobe.problem.domain import FeasibleSet


@dataclass(frozen=True)
class ExactHeads:
    """A base's heads without their variance: the fit on top of them learns all that they miss."""

    heads: Heads

    def columns(self, points: Matrix) -> Matrix:
        return self.heads.columns(points)

    def variances(self, points: Matrix) -> Vector:
        return np.zeros(len(points))

    def deviations(self, count: int, rng: Generator) -> Paths:
        return lambda points: np.zeros((len(points), count))

    def head(self, mix: Vector) -> Surrogate:
        return self.heads.head(mix)


def fit_modes(
    domain: FeasibleSet,
    residuals: Observations,
    features: Features,
    base: Modes | None,
    config: FitConfig,
) -> Contender[Posterior]:
    """Fit the residuals' leading modes, less the ``base``'s share of them.

    Its cost is its own doubt, halfway between successive runs.
    """
    online, shared = config.online, config.shared
    leading = Components.of(residuals.values, online.most_modes, shared.faintest)
    count = max(int(np.sum(leading.sizes > online.faintest_mode)), 1)
    axes, sizes = leading.axes[:count], leading.sizes[:count]
    scores = (residuals.values - leading.mean) @ axes.T
    if base:
        base = base @ axes.T
        base = base @ (common_scale(base.columns(residuals.points), scores) * np.eye(count))
        scores = scores - base.columns(residuals.points)
    table = residuals.with_values(scores, residuals.noise @ axes.T**2)
    components = Components.of(scores, count, 0)
    gp = replace(config.gp, degrees=3)
    directions = min(online.directions, count)
    likelihood = SharedLikelihood(table, components, features, directions, gp, shared)
    modes = likelihood.solve(likelihood.minimised(likelihood.start(), gp.evaluations))
    # Each entry has the share of the doubt that it has of the variation.
    profile = norms((sizes[:, None] * axes).T) / np.linalg.norm(sizes)
    predictor = CurvePredictor(
        modes + base if base else modes, axes, leading.mean, 1.0, profile, 0.0
    )
    between = (residuals.points[1:] + residuals.points[:-1]) / 2
    doubt = cache(lambda: float(np.sum(predictor.coefficient_variances(between))))
    return Contender(Posterior(domain, predictor), residuals.ids, features, doubt)
