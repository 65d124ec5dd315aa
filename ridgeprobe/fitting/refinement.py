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
from ridgeprobe.fitting.data import Data
from ridgeprobe.fitting.fitter import CrossFit, Fitter
from ridgeprobe.fitting.fitters import spanning
from ridgeprobe.fitting.gp.likelihood import MarginalLikelihood
from ridgeprobe.fitting.gp.prior import Prior
from ridgeprobe.subspace.rank import principal
from ridgeprobe.surrogates import Features, Projected, Surrogate


@dataclass(frozen=True)
class Refined:
    """``raw`` holds the link's hyperparameters, and ``noise`` is the deviation left unexplained."""

    directions: Matrix
    raw: Vector
    noise: float

    def conditioned(self, data: Data, rng: Generator, config: FitConfig) -> Surrogate:
        features, rows = (
            Features.along(self.directions),
            data.at_most(config.gp.conditioning_rows, rng),
        )
        reduced = Data.plain(features.of(rows.points), rows.values)
        return Projected(features, MarginalLikelihood(reduced, _link(config)).solve(self.raw)[0])


def _link(config: FitConfig) -> GPConfig:
    """No warps, so that the link's gradient is that of the process which is solved for."""
    return replace(config.gp, input_warp_spread=0, output_warp_spread=0, degrees=0)


def refine(
    data: Data, directions: Matrix, raw: Vector | None, rng: Generator, config: FitConfig
) -> Refined:
    settings, link = config.refinement, _link(config)
    data = data.at_most(min(max(3 * directions.size, settings.rows), link.polishing_rows), rng)
    points, slopes = data.points, np.zeros((len(data), len(directions)))
    noises: list[float] = []
    if raw is None:
        raw = Prior(link, len(directions)).start(relevance=1, noise=1)
    while len(noises) < settings.steps:
        across = points - points @ np.linalg.pinv(directions) @ directions
        variance = settings.turn**2 * np.mean(directions**2)
        turns = variance * (slopes @ slopes.T) * (across @ across.T)
        likelihood = MarginalLikelihood(Data.plain(points @ directions.T, data.values), link, turns)
        raw = likelihood.minimised(raw, settings.evaluations)
        process, _, weights = likelihood.solve(raw)
        directions = directions + variance * (slopes.T * weights) @ across
        slopes = process.gradients(points @ directions.T)
        noises.append(process.nugget**0.5)
        if len(noises) > 3 and not settings.exact < noises[-1] < settings.progress * noises[-3]:
            break
    return Refined(directions, raw, noises[-1])


def refiner(
    data: Data,
    folds: Sequence[Indices],
    guides: Sequence[Surrogate],
    error: float,
    rng: Generator,
    config: FitConfig,
) -> Fitter | None:
    """Return a fitter, if a ridge promises to beat the ``error`` of the folds' ``guides``."""
    settings, dim = config.refinement, data.points.shape[1]
    seen = data.without(folds[0])
    rows = min(len(seen), config.gp.polishing_rows)
    if error < settings.exact or dim > settings.freedom * rows:
        return None

    def spectrum(index: int) -> tuple[Vector, Matrix]:
        return principal(guides[index].gradients(data.points[: settings.rows]))

    def from_guide(index: int, rank: int, part: Data) -> Refined:
        directions = spanning(spectrum(index)[1][:rank], data.points).directions
        return refine(part, directions, None, rng, config)

    energies = spectrum(0)[0] ** 2
    tail = np.clip(settings.tail * error**2, 0.01, 0.2)
    least = int(np.searchsorted(np.cumsum(energies), (1 - tail) * energies.sum())) + 1
    first, bar = None, settings.promise * error
    for rank in range(least, min(least + 1, settings.rank, dim - 1) + 1):
        if rank * (dim - rank) <= settings.freedom * rows and bar > settings.exact:
            trial = from_guide(0, rank, seen)
            if trial.noise < bar:
                first, bar = trial, settings.promise * trial.noise
    if first is None:
        return None

    def fitter(
        data: Data, folds: Sequence[Indices], rng: Generator, config: FitConfig, start: Any
    ) -> CrossFit:
        rank = len(first.directions)
        found = [
            first,
            *(from_guide(i, rank, data.without(folds[i])) for i in range(1, len(folds))),
        ]

        def nearer(index: int, rows: Indices) -> Surrogate:
            return found[index].conditioned(data.without(rows), rng, config)

        def finish() -> Surrogate:
            best = min(found, key=lambda each: each.noise)
            whole = refine(data, best.directions, best.raw, rng, config)
            return whole.conditioned(data, rng, config)

        return CrossFit([nearer(index, fold) for index, fold in enumerate(folds)], finish, nearer)

    return fitter
