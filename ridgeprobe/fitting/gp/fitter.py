"""Fit a Gaussian process, on all the inputs or on the few that turn out to matter."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Indices, Vector
from ridgeprobe.fitting.config import FitConfig, GPConfig
from ridgeprobe.fitting.data import Data
from ridgeprobe.fitting.fitter import CrossFit
from ridgeprobe.fitting.gp.likelihood import MarginalLikelihood, tune
from ridgeprobe.surrogates import Features, Projected, Surrogate


@stored("tuning")
@dataclass(frozen=True)
class Tuning:
    """The hyperparameters ``raw``, for the inputs ``kept``, or for all if that is None."""

    raw: Vector
    kept: Features | None = None

    def view(self, data: Data) -> Data:
        return data.through(self.kept, self.kept.directions) if self.kept else data

    def cost(self, data: Data, config: GPConfig) -> float:
        """Having picked its inputs from many, a fit must explain the runs that much better."""
        seen = self.view(data)
        count, dim = seen.points.shape[1], data.points.shape[1]
        return float(MarginalLikelihood(seen, config)(self.raw)[0] + count * np.log(dim / count))

    def polished(self, data: Data, rng: Generator, config: GPConfig) -> "Tuning":
        likelihood = MarginalLikelihood(self.view(data.at_most(config.polishing_rows, rng)), config)
        return replace(self, raw=likelihood.minimised(self.raw, config.evaluations // 2))

    def conditioned(self, data: Data, rng: Generator, config: GPConfig) -> Surrogate:
        rows = self.view(data.at_most(config.conditioning_rows, rng))
        process = MarginalLikelihood(rows, config).solve(self.raw)[0]
        return Projected(self.kept, process) if self.kept else process


def _tuned(data: Data, rng: Generator, config: GPConfig) -> Tuning:
    data, dim = data.at_most(config.tuning_rows, rng), data.points.shape[1]
    whole = Tuning(tune(data, rng, config))
    if dim < config.pruning_inputs or not config.pruned_share:
        return whole
    energies = np.sum(whole.conditioned(data, rng, config).gradients(data.points) ** 2, axis=0)
    order = np.argsort(-energies)
    count = int(np.searchsorted(np.cumsum(energies[order]), (1 - config.idle) * energies.sum())) + 1
    if len(data) < config.scarce * dim:
        count = min(count, len(data) // config.runs_per_input + 1)
    if count > config.pruned_share * dim:
        return whole
    few = replace(whole, kept=Features(np.empty((0, dim)), np.sort(order[:count])))
    few = replace(few, raw=tune(few.view(data), rng, config))
    return min(whole, few, key=lambda tuning: tuning.cost(data, config))


def _like(
    best: Tuning, own: Tuning, fold: Indices, data: Data, rng: Generator, config: GPConfig
) -> Tuning:
    """Move a fold's search to the ``best`` mode, if it ended in another that is plainly wrong.

    The final fit is in that mode, so the other's error says nothing of it. It is tuned again
    without the fold, and must suit the other runs about as well as the fold's own did.
    """
    seen = data.without(fold)

    def error(tuning: Tuning) -> float:
        fitted = tuning.conditioned(seen, rng, config).values(data.points[fold])
        return float(np.linalg.norm(fitted - data.values[fold]))

    if error(best) < (bar := error(own) / config.wrong_mode):
        moved = best.polished(seen, rng, replace(config, evaluations=2 * config.evaluations))
        if error(moved) < bar and moved.cost(seen, config) < own.cost(seen, config) + config.tie:
            return moved
    return own


def fit_gp(data: Data, rng: Generator, config: FitConfig) -> Surrogate:
    return _tuned(data, rng, config.gp).conditioned(data, rng, config.gp)


def cross_fit_gp(
    data: Data,
    folds: Sequence[Indices],
    rng: Generator,
    config: FitConfig,
    start: Sequence[Tuning] | None,
) -> CrossFit:
    """Hyperparameters flatter the runs that they were tuned on, so no fold helps tune its own."""
    never_held, gp = data.without(np.concatenate(folds)), config.gp
    shared = len(never_held) >= 0.9 * gp.tuning_rows
    seen = [never_held] if shared else [data.without(fold) for fold in folds]
    if start and len(start) == len(seen):
        tunings = [each.polished(part, rng, gp) for each, part in zip(start, seen, strict=True)]
    else:
        tunings = [_tuned(part, rng, gp) for part in seen]
    judges = data.at_most(gp.tuning_rows, rng)
    best = min(tunings, key=lambda tuning: tuning.cost(judges, gp))
    if len(data) < config.selection.many_runs:
        tunings = [_like(best, *pair, data, rng, gp) for pair in zip(tunings, folds, strict=True)]

    def nearer(index: int, rows: Indices) -> Surrogate:
        return tunings[index % len(tunings)].conditioned(data.without(rows), rng, gp)

    def finish() -> Surrogate:
        return best.polished(data, rng, gp).conditioned(data, rng, gp)

    held_out = [nearer(index, fold) for index, fold in enumerate(folds)]
    return CrossFit(held_out, finish, nearer, tuple(tunings))


def cross_fit_matern(
    data: Data,
    folds: Sequence[Indices],
    rng: Generator,
    config: FitConfig,
    start: Sequence[Tuning] | None,
) -> CrossFit:
    return cross_fit_gp(data, folds, rng, replace(config, gp=config.matern), start)
