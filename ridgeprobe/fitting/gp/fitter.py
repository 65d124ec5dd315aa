"""Fit a Gaussian process, on all the inputs or on the few that turn out to matter."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Indices, Vector
from ridgeprobe.fitting.config import FitConfig, GPConfig
from ridgeprobe.fitting.data import Data
from ridgeprobe.fitting.fitter import CrossFit, each_fold
from ridgeprobe.fitting.gp.likelihood import MarginalLikelihood, tune
from ridgeprobe.surrogates import Features, Projected, Surrogate


@dataclass(frozen=True)
class Tuning:
    """The hyperparameters ``raw``, for the inputs ``kept``, or for all if that is None."""

    raw: Vector
    kept: Features | None = None

    def view(self, data: Data) -> Data:
        return data.through(self.kept, self.kept.directions) if self.kept else data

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
    if dim < config.pruning_inputs:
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
    # Having picked its inputs from so many, the smaller fit must explain the runs that much better.
    costs = [MarginalLikelihood(each.view(data), config)(each.raw)[0] for each in (whole, few)]
    return few if costs[1] + count * np.log(dim / count) < costs[0] else whole


def fit_gp(data: Data, rng: Generator, config: FitConfig) -> Surrogate:
    return _tuned(data, rng, config.gp).conditioned(data, rng, config.gp)


def cross_fit_gp(
    data: Data, folds: Sequence[Indices], rng: Generator, config: FitConfig
) -> CrossFit:
    """Hyperparameters flatter the runs that they were tuned on, so no fold helps tune its own."""
    never_held, gp = data.without(np.concatenate(folds)), config.gp
    if len(never_held) < 0.9 * gp.tuning_rows:
        return each_fold(fit_gp)(data, folds, rng, config)
    shared = _tuned(never_held, rng, gp)
    held_out = [shared.conditioned(data.without(fold), rng, gp) for fold in folds]
    return CrossFit(held_out, lambda: shared.polished(data, rng, gp).conditioned(data, rng, gp))
