"""Fit a Gaussian process to one column, on all the inputs or on the few that turn out to matter."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Indices, Vector
from ridgeprobe.fitting.config import FitConfig, GPConfig
from ridgeprobe.fitting.fitters.fitter import CrossFit
from ridgeprobe.fitting.fitters.gp.likelihood import MarginalLikelihood, evaluations_for, tune
from ridgeprobe.fitting.fitters.gp.prior import Prior
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.posterior import Features, Projected, Surrogate
from ridgeprobe.subspace.rank import rank_holding

# A quick fit, which only scouts the runs, is tuned on at most this many.
SCOUTED_ROWS = 250
# With more inputs than this, its high degrees would take most of its time.
SCOUTED_CUBIC_ABOVE = 50


@stored("tuning")
@dataclass(frozen=True)
class Tuning:
    """The hyperparameters ``raw``, for the inputs ``kept``, or for all if that is None."""

    raw: Vector
    kept: Features | None = None

    def view(self, observations: Observations) -> Observations:
        return observations.through(self.kept) if self.kept else observations

    def suits(self, observations: Observations, config: GPConfig) -> bool:
        """A stored one may be of a prior with other hyperparameters."""
        return len(self.raw) == len(Prior(config, self.view(observations).dim).start())

    def cost(self, observations: Observations, config: GPConfig) -> float:
        """Having picked k inputs of d, a fit must explain the runs k·log(d / k) nats better."""
        seen = self.view(observations)
        price = seen.dim * np.log(observations.dim / seen.dim)
        return float(MarginalLikelihood(seen, config)(self.raw)[0] + price)

    def polished(self, observations: Observations, rng: Generator, config: GPConfig) -> "Tuning":
        seen = self.view(observations.at_most(config.polishing_rows, rng))
        raw = MarginalLikelihood(seen, config).minimised(self.raw, config.evaluations // 2)
        return replace(self, raw=raw)

    def conditioned(
        self, observations: Observations, rng: Generator, config: GPConfig
    ) -> Surrogate:
        seen = self.view(observations.at_most(config.conditioning_rows, rng))
        likelihood = MarginalLikelihood(seen, config)
        gp: Surrogate = likelihood.solve(self.raw)[0]
        if metric := likelihood.prior.metric(self.raw):
            gp = Projected(Features.along(metric[0].T), gp)
        return Projected(self.kept, gp) if self.kept else gp


def fit_gp(observations: Observations, rng: Generator, config: FitConfig) -> Surrogate:
    return _tuned(observations, rng, config.gp).conditioned(observations, rng, config.gp)


def scouting(config: GPConfig) -> GPConfig:
    """Return the config of a quick fit, without short waves that could pass through outliers."""
    return replace(
        config,
        evaluations=config.evaluations // 2,
        small_fit_factor=1,
        wavy_inputs=0,
        retuned_runs=0,
        pruned_share=0,
        tuning_rows=SCOUTED_ROWS,
        cubic_above_inputs=SCOUTED_CUBIC_ABOVE,
    )


def cross_fit_gp(
    observations: Observations,
    folds: Sequence[Indices],
    rng: Generator,
    config: FitConfig,
    start: Sequence[Tuning] | None,
) -> CrossFit[Surrogate]:
    """Hyperparameters flatter the runs that they were tuned on, so no fold helps tune its own.

    With few runs the error falls so steeply that a search on four fifths of them says little of the
    final one. Then each held-out run is predicted by the final search, taken on without it. That
    could bear out a mode that is mere chance, so the folds' own fits must first show structure.
    """
    gp, never_held = config.gp, observations.without(np.concatenate(folds))
    # With enough runs that no fold holds, one search serves all the folds.
    once = len(never_held) >= 0.9 * gp.tuning_rows
    seen = [never_held] if once else [observations.without(fold) for fold in folds]
    if start and len(start) == len(seen) and start[0].suits(observations, gp):
        tunings = [each.polished(part, rng, gp) for each, part in zip(start, seen, strict=True)]
    else:
        tunings = [_tuned(part, rng, gp) for part in seen]
    judges = observations.at_most(gp.tuning_rows, rng)
    best = min(tunings, key=lambda tuning: tuning.cost(judges, gp))
    if not once and len(observations) < config.selection.many_runs:
        tunings = [
            _in_best_mode(best, own, fold, observations, rng, gp)
            for own, fold in zip(tunings, folds, strict=True)
        ]

    longer = replace(gp, evaluations=evaluations_for(len(observations), gp))
    final = cache(lambda: best.polished(observations, rng, longer))

    def conditioned(index: int, rows: Indices) -> Surrogate:
        return tunings[index % len(tunings)].conditioned(observations.without(rows), rng, gp)

    def retuned(index: int, rows: Indices) -> Surrogate:
        others = observations.without(rows)
        return final().polished(others, rng, gp).conditioned(others, rng, gp)

    held_out = [conditioned(index, fold) for index, fold in enumerate(folds)]
    errors = [
        np.mean((fit.values(observations.points[fold]) - observations.y[fold]) ** 2) ** 0.5
        for fit, fold in zip(held_out, folds, strict=True)
    ]
    steep = len(observations) <= gp.retuned_runs and np.median(errors) < gp.retuned_error
    return CrossFit(
        held_out,
        lambda: final().conditioned(observations, rng, gp),
        retuned if steep else conditioned,
        tuple(tunings),
        gp.retuned_optimism if steep else 1.0,
    )


def cross_fit_matern(
    observations: Observations,
    folds: Sequence[Indices],
    rng: Generator,
    config: FitConfig,
    start: Sequence[Tuning] | None,
) -> CrossFit[Surrogate]:
    gp = replace(config.matern, metric=config.metric)
    return cross_fit_gp(observations, folds, rng, replace(config, gp=gp), start)


def _tuned(observations: Observations, rng: Generator, config: GPConfig) -> Tuning:
    """Tune on every input, and then on those that hold the squared gradient, if they are few."""
    seen = observations.at_most(config.tuning_rows, rng)
    dim = observations.dim
    whole = Tuning(tune(seen, rng, config))
    if dim < config.pruning_inputs or not config.pruned_share:
        return whole
    energies = np.sum(whole.conditioned(seen, rng, config).gradients(seen.points) ** 2, axis=0)
    order = np.argsort(-energies)
    count = rank_holding(energies[order], 1 - config.idle)
    if len(seen) < config.scarce * dim:
        count = min(count, len(seen) // config.runs_per_input + 1)
    if count > config.pruned_share * dim:
        return whole
    kept = Features(np.empty((0, dim)), np.sort(order[:count]))
    pruned = Tuning(tune(seen.through(kept), rng, config), kept)
    return min(whole, pruned, key=lambda tuning: tuning.cost(seen, config))


def _in_best_mode(
    best: Tuning,
    own: Tuning,
    fold: Indices,
    observations: Observations,
    rng: Generator,
    config: GPConfig,
) -> Tuning:
    """Move a fold's search to the ``best`` mode, if it ended in another that is plainly wrong.

    The final fit is in that mode, so the other's error says nothing of it. It is tuned again
    without the fold, and must suit the other runs about as well as the fold's own did.
    """
    seen, held = observations.without(fold), observations.only(fold)

    def error(tuning: Tuning) -> float:
        predicted = tuning.conditioned(seen, rng, config).values(held.points)
        return float(np.linalg.norm(predicted - held.y))

    if error(best) < (bar := error(own) / config.wrong_mode):
        moved = best.polished(seen, rng, replace(config, evaluations=2 * config.evaluations))
        if error(moved) < bar and moved.cost(seen, config) < own.cost(seen, config) + config.tie:
            return moved
    return own
