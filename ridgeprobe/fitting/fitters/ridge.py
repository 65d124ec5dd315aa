"""Notice a near-exact ridge in a regression, and refine its directions together with its link.

Each step is Gauss-Newton's. To first order, turning the directions A by δ adds ∇g(Ax)ᵀδx, which is
linear in δ. A normal prior on δ therefore only adds a term to the link's covariance, and one solve
gives both the link and the turn. The noise that is left is net of what the turn could have fitted.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.fitting.config import FitConfig, GPConfig
from ridgeprobe.fitting.features import ridge_features
from ridgeprobe.fitting.fitters.fitter import CrossFit, Fitter
from ridgeprobe.fitting.fitters.gp.likelihood import MarginalLikelihood
from ridgeprobe.fitting.fitters.gp.prior import Prior
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.posterior import Features, Projected, Surrogate
from ridgeprobe.subspace.rank import principal, rank_holding

REFINED = "refined_ridge"


@dataclass(frozen=True)
class Refined:
    """``raw`` holds the link's hyperparameters, and ``noise`` is the deviation left unexplained."""

    directions: Matrix
    raw: Vector
    noise: float

    def conditioned(
        self, observations: Observations, rng: Generator, config: FitConfig
    ) -> Surrogate:
        features = Features.along(self.directions)
        seen = observations.at_most(config.gp.conditioning_rows, rng)
        likelihood = MarginalLikelihood(seen.at(features.of(seen.points)), _link(config))
        return Projected(features, likelihood.solve(self.raw)[0])


def _link(config: FitConfig) -> GPConfig:
    """No warps, so that the link's gradient is that of the latent function which is solved for."""
    return replace(config.gp, input_warp_spread=0, output_warp_spread=0, degrees=0)


def refine(
    observations: Observations,
    directions: Matrix,
    raw: Vector | None,
    rng: Generator,
    config: FitConfig,
) -> Refined:
    settings, link = config.refinement, _link(config)
    rows = min(max(3 * directions.size, settings.rows), link.polishing_rows)
    seen = observations.at_most(rows, rng)
    points, slopes = seen.points, np.zeros((len(seen), len(directions)))
    noises: list[float] = []
    if raw is None:
        raw = Prior(link, len(directions)).start(relevance=1, noise=1)
    while len(noises) < settings.steps:
        across = points - points @ np.linalg.pinv(directions) @ directions
        variance = settings.turn**2 * np.mean(directions**2)
        turns = variance * (slopes @ slopes.T) * (across @ across.T)
        likelihood = MarginalLikelihood(seen.at(points @ directions.T), link, turns)
        raw = likelihood.minimised(raw, settings.evaluations)
        gp, _, weights = likelihood.solve(raw)
        directions = directions + variance * (slopes.T * weights) @ across
        slopes = gp.gradients(points @ directions.T)
        noises.append(float(gp.nugget + seen.noise.mean()) ** 0.5)
        if len(noises) > 3 and not settings.exact < noises[-1] < settings.progress * noises[-3]:
            break
    return Refined(directions, raw, noises[-1])


def refiner(
    observations: Observations,
    folds: Sequence[Indices],
    guides: Sequence[Surrogate],
    error: float,
    rng: Generator,
    config: FitConfig,
) -> Fitter[Surrogate] | None:
    """Return a fitter, if a ridge promises to beat the ``error`` of the folds' ``guides``."""
    settings, dim, points = config.refinement, observations.dim, observations.points
    rows = min(len(observations) - len(folds[0]), config.gp.polishing_rows)
    if error < settings.exact or dim > settings.freedom * rows:
        return None

    def spectrum(index: int) -> tuple[Vector, Matrix]:
        return principal(guides[index].gradients(points[: settings.rows]))

    def from_guide(index: int, rank: int, rng: Generator) -> Refined:
        directions = ridge_features(spectrum(index)[1][:rank], points).directions
        return refine(observations.without(folds[index]), directions, None, rng, config)

    least = rank_holding(spectrum(0)[0] ** 2, 1 - np.clip(settings.tail * error**2, 0.01, 0.2))
    first, bar = None, settings.promise * error
    for rank in range(least, min(least + 1, settings.rank, dim - 1) + 1):
        if rank * (dim - rank) <= settings.freedom * rows and bar > settings.exact:
            trial = from_guide(0, rank, rng)
            if trial.noise < bar:
                first, bar = trial, settings.promise * trial.noise
    if first is None:
        return None

    def fitter(
        observations: Observations,
        folds: Sequence[Indices],
        rng: Generator,
        config: FitConfig,
        start: Any,
    ) -> CrossFit[Surrogate]:
        found = [first]
        found += [from_guide(index, len(first.directions), rng) for index in range(1, len(folds))]

        def nearer(index: int, rows: Indices) -> Surrogate:
            return found[index].conditioned(observations.without(rows), rng, config)

        def finish() -> Surrogate:
            best = min(found, key=lambda each: each.noise)
            whole = refine(observations, best.directions, best.raw, rng, config)
            return whole.conditioned(observations, rng, config)

        return CrossFit([nearer(index, fold) for index, fold in enumerate(folds)], finish, nearer)

    return fitter
