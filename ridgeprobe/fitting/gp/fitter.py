"""Fit a Gaussian process, on all the inputs or on the few that turn out to matter."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Indices, Vector
from ridgeprobe.fitting.data import CrossFit, Data
from ridgeprobe.fitting.gp.likelihood import EVALUATIONS, TUNING_ROWS, MarginalLikelihood, tune
from ridgeprobe.surrogates import Features, Projected, Surrogate

# A solve is cubic in its rows. These caps keep a fit's cost level however many runs there are.
POLISHING_ROWS, CONDITIONING_ROWS = 800, 2000
# The prior never quite silences an input, and many idle ones add up to noise. So where all but a
# share `FEW` of the inputs hold under `IDLE` of the squared gradient, a fit without them competes.
FEW, IDLE, FEWEST_INPUTS = 0.5, 1e-3, 12
# With under `SCARCE` runs an input, the search may have lost its way among them. The leading few
# then compete whatever the rest hold.
SCARCE, RUNS_PER_INPUT = 2, 8


@dataclass(frozen=True)
class Tuning:
    """The hyperparameters ``raw``, for the inputs ``kept``, or for all if that is None."""

    raw: Vector
    kept: Features | None = None

    def view(self, data: Data) -> Data:
        return data.through(self.kept, self.kept.directions) if self.kept else data

    def polished(self, data: Data, rng: Generator, effort: float) -> "Tuning":
        likelihood = MarginalLikelihood(self.view(data.at_most(POLISHING_ROWS, rng)))
        return replace(self, raw=likelihood.tune(self.raw, round(EVALUATIONS * effort / 2)))

    def conditioned(self, data: Data, rng: Generator) -> Surrogate:
        process = MarginalLikelihood(self.view(data.at_most(CONDITIONING_ROWS, rng))).condition(
            self.raw
        )
        return Projected(self.kept, process) if self.kept else process


def _tuned(data: Data, rng: Generator, effort: float) -> Tuning:
    data, dim = data.at_most(TUNING_ROWS, rng), data.points.shape[1]
    whole = Tuning(tune(data, rng, effort))
    if dim < FEWEST_INPUTS:
        return whole
    energies = np.sum(whole.conditioned(data, rng).gradients(data.points) ** 2, axis=0)
    order = np.argsort(-energies)
    count = int(np.searchsorted(np.cumsum(energies[order]), (1 - IDLE) * energies.sum())) + 1
    if len(data) < SCARCE * dim:
        count = min(count, len(data) // RUNS_PER_INPUT + 1)
    if count > FEW * dim:
        return whole
    few = replace(whole, kept=Features(np.empty((0, dim)), np.sort(order[:count])))
    few = replace(few, raw=tune(few.view(data), rng, effort))
    # Having picked its inputs from so many, the smaller fit must explain the runs that much better.
    costs = [MarginalLikelihood(each.view(data))(each.raw)[0] for each in (whole, few)]
    return few if costs[1] + count * np.log(dim / count) < costs[0] else whole


def fit_process(data: Data, rng: Generator, effort: float = 1.0) -> Surrogate:
    return _tuned(data, rng, effort).conditioned(data, rng)


def try_process(data: Data, folds: Sequence[Indices], rng: Generator, effort: float) -> CrossFit:
    """Hyperparameters flatter the runs that they were tuned on, so no fold helps tune its own."""
    never_held = data.without(np.concatenate(folds))
    if len(never_held) < 0.9 * TUNING_ROWS:
        held_out = [fit_process(data.without(fold), rng, effort) for fold in folds]
        return CrossFit(held_out, lambda: fit_process(data, rng, effort))
    shared = _tuned(never_held, rng, effort)
    held_out = [shared.conditioned(data.without(fold), rng) for fold in folds]
    return CrossFit(held_out, lambda: shared.polished(data, rng, effort).conditioned(data, rng))
