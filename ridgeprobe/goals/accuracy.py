"""A job with no question: rounds of runs for a model that is accurate over the whole domain.

They are steered by the published fits themselves, since only validated error can end them.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from numpy.random import Generator
from scipy import special

from ridgeprobe.acquisition import levels, placement, rounds, variance_reduction
from ridgeprobe.acquisition.initial import uniform_runs
from ridgeprobe.acquisition.noise_check import (
    FAINT,
    affordable,
    checks_for,
)
from ridgeprobe.base.fields import Notice
from ridgeprobe.fitting.fitters.roster import GRID_SPLINE
from ridgeprobe.fitting.outputs import Outcome
from ridgeprobe.fitting.prepare.context import JobContext
from ridgeprobe.fitting.prepare.replicates import repeats_for
from ridgeprobe.goals.progress import Progress
from ridgeprobe.posterior.summary import FEW_HELD_OUT
from ridgeprobe.problem.blocks import Dense
from ridgeprobe.problem.runs import CHECK, REPLICATE, SPREAD, Ask, count_of
from ridgeprobe.subspace.findings import Ridge

# Fits and validates every output over the domain, in full if asked to. The engine publishes them.
Fits: TypeAlias = Callable[[bool], list[Outcome]]


@dataclass(frozen=True)
class AccuracyConfig:
    # No further run is spent on a model with this little error, unless the tolerance is less still.
    precise: float = 1e-4
    # Beside runs that cover part of the domain, the error lies in the rest, which few held-out runs
    # meet. Its upper bound is then a χ² one, with this many degrees of freedom for each of them.
    uneven_freedom: float = 0.25
    # A ridge below this error has reached its floor once twice the runs leave this share of it.
    good: float = 0.01
    stalled: float = 0.8
    # The shares of a designed round that stay uniform, for validation: of a regression, of a link,
    # and of a link with more than `low_rank` directions.
    regression_checks: float = 0.2
    link_checks: float = 0.35
    high_rank_checks: float = 0.7
    low_rank: int = 3
    # A round places at most this many runs by design. A grid needs only this many, to validate it.
    most_designed: int = 2000
    grid_checks: int = 60
    # Once a value has looked like an outlier, the last large round leaves this share for repeats.
    repeat_share: float = 0.02
    # The paths that are taken from each member of the committee that places a round.
    paths: int = 24
    # A replicate also measures the noise, so it is preferred to a new point that is a little
    # better.
    replicate_worth: float = 1.1


class AccuracyRounds:
    def __init__(self, job: JobContext, config: AccuracyConfig) -> None:
        self._job, self._config = job, config

    def advance(self, fits: Fits) -> Progress:
        job = self._job
        if job.left and len(job.view.runs.ids(CHECK, SPREAD)) + job.observed <= FEW_HELD_OUT:
            return self._next_round([])
        outcomes = fits(not job.left)
        wanting = outcomes if job.extended else self._unsatisfied(outcomes)
        may_end = job.left and not wanting and not self._repeats(outcomes)
        if may_end and not all(map(self._is_exact, outcomes)):
            # The interim fit says that the job may end. A full one may do better, or disagree.
            outcomes = fits(True)
            wanting = self._unsatisfied(outcomes)
        # An error that leaves suspect values out is no reason to stop until they are repeated.
        repeats = self._repeats(wanting or outcomes)
        if job.left and wanting:
            rest = AccuracyRounds(replace(job, queued=count_of(repeats)), self._config)
            following = rest._next_round(wanting)
            return replace(following, asks=repeats + following.asks)
        warnings = [] if job.left else self._missed_tolerances(outcomes)
        return Progress(repeats, "repeats", warnings=warnings)

    def _repeats(self, outcomes: Sequence[Outcome]) -> list[Ask]:
        """Run suspect values again, and check for noise where it could be part of the error."""
        job = self._job
        repeats = repeats_for(job, (id_ for each in outcomes for id_ in each.prepared.suspects))
        inexact = [each for each in outcomes if not each.fit.error or each.fit.error.nrmse > FAINT]
        checks = checks_for(job, [each.prepared.output for each in inexact])
        return affordable(repeats + checks, job.left_for_repeats)

    def _tolerance(self, outcome: Outcome) -> float | None:
        spec = self._job.view.spec
        return spec.of(spec.tolerance, outcome.prepared.output)

    def _is_exact(self, outcome: Outcome) -> bool:
        fit = outcome.fit
        return bool(fit.ridge and fit.error and fit.error.nrmse < self._config.precise)

    def _unsatisfied(self, outcomes: Sequence[Outcome]) -> list[Outcome]:
        if levels.lacking(self._job.view):
            return list(outcomes)
        return [outcome for outcome in outcomes if not self._is_satisfied(outcome)]

    def _is_satisfied(self, outcome: Outcome) -> bool:
        config = self._config
        summary = outcome.model.summary
        tolerance = self._tolerance(outcome)
        if (error := summary.error) is None or error.runs < FEW_HELD_OUT or error.over != "domain":
            return False
        # Squared errors have heavy tails, so the estimate must clear the bar by a margin.
        margin = 1 + 2 / math.sqrt(error.runs)
        if self._job.pool.uneven:
            freedom = config.uneven_freedom * error.runs
            margin = math.sqrt(freedom / special.chdtri(freedom, 0.975))
        if error.of_model * margin < (tolerance or config.precise):
            return True
        if GRID_SPLINE in summary.members:
            return True
        curve = summary.learning_curve
        stalled = len(curve) > 1 and config.stalled * curve[-2].nrmse < error.of_model < config.good
        return outcome.fit.ridge is not None and stalled and tolerance is None

    def _missed_tolerances(self, outcomes: Sequence[Outcome]) -> list[Notice]:
        found = []
        for outcome in outcomes:
            tolerance, error = self._tolerance(outcome), outcome.fit.error
            if tolerance and not (error and error.over == "domain" and error.of_model < tolerance):
                name = outcome.model.summary.output
                message = f"{name!r} did not reach its tolerance of {tolerance:g}: extend the job."
                found.append(Notice(code="tolerance_not_met", message=message))
        return found

    def _next_round(self, outcomes: Sequence[Outcome]) -> Progress:
        """Share a round evenly among the outputs that want more runs."""
        job, rng = self._job, self._job.round_rng()
        ridges = [outcome.fit.ridge for outcome in outcomes]
        if not outcomes:
            ridges = [each.ridge for each in job.findings.outputs if each.ridge] or [None]
        count, asks = self._round_size(outcomes, ridges), []
        for index, share in enumerate(map(len, np.array_split(np.arange(count), len(ridges)))):
            if ridge := ridges[index]:
                asks += self._for_link(ridge, share, rng)
            elif outcomes:
                asks += self._for_regression(outcomes[index], share, rng)
            else:
                asks += uniform_runs(job, share, rng)
        phase = "link" if all(ridges) else "regression"
        return Progress(levels.with_every_level(job.view, asks), phase)

    def _round_size(self, outcomes: Sequence[Outcome], ridges: Sequence[Ridge | None]) -> int:
        job, spec, left = self._job, self._job.view.spec, self._job.left
        if all(ridge and ridge.grid for ridge in ridges):
            count = self._config.grid_checks
        elif all(ridges):
            count = rounds.ridge_round(job.have, left, max(len(r.basis) for r in ridges if r))
        else:
            # Runs that cover only part of the domain say little of how many more it needs.
            have = job.have - (job.observed if job.pool.uneven else 0)
            count = rounds.regression_round(have, left, bool(spec.tolerance or spec.gradients))
        count = rounds.in_full_slots(count + job.queued, spec.parallelism, left + job.queued)
        count -= job.queued
        doubts = job.findings.outliers or any(
            each.prepared.suspects or each.prepared.runs.outliers for each in outcomes
        )
        reserve = math.ceil(self._config.repeat_share * count) + 1
        return count - reserve if doubts and count == left and count > 10 * reserve else count

    def _designed(self, count: int, checks: float) -> int:
        """How many of a round to place by design, leaving enough that sample the domain."""
        lacking = FEW_HELD_OUT + 4 - int(self._job.pool.sampled.sum())
        return max(min(count - max(round(checks * count), lacking), self._config.most_designed), 0)

    def _for_link(self, ridge: Ridge, count: int, rng: Generator) -> list[Ask]:
        job, config, basis = self._job, self._config, ridge.basis
        checks = config.link_checks if len(basis) <= config.low_rank else config.high_rank_checks
        designed = 0 if ridge.grid else self._designed(count, checks)
        asks = list[Ask]()
        if designed:
            domain, region = job.view.domain, job.failure_region
            points = placement.covering(domain, basis, job.pool.unit, designed, region, rng)
            asks.append((SPREAD, job.view.dense(points)))
        return asks + uniform_runs(job, count - designed, rng, basis)

    def _by_design(self, outcome: Outcome, count: int, rng: Generator) -> list[Ask]:
        """Where runs scatter, those that were made compete with new points for another run.

        They do not if the budget could run every point that is left.
        """
        job, prepared, domain = self._job, outcome.prepared, self._job.view.domain
        fresh = domain.from_unit(
            variance_reduction.candidates(domain, count, job.failure_region, rng)
        )
        made, noises = fresh[:0], np.zeros(len(fresh))
        few = job.untried is not None and len(job.untried) <= job.view.left
        if outcome.fit.error and outcome.fit.error.of_mean is not None and not few:
            made = job.view.points(rng.permutation(prepared.observations.ids)[: len(fresh) // 2])
            made = made[~domain.outside(made)]
            posterior = outcome.model._posterior
            every = np.vstack([fresh, made])
            stretch = prepared.observations.standardised(prepared.logarithmic)[1].stretch
            noises = (posterior.noise(every) / stretch(posterior.mean(every)))[:, 0] ** 2
        points = np.vstack([fresh, made])
        unit = prepared.domain.to_unit(points)
        paths = np.hstack(
            [each.paths(self._config.paths, rng)(unit) for each in outcome.fit.committee]
        )
        worths = np.where(np.arange(len(points)) < len(fresh), 1, self._config.replicate_worth)
        picks = variance_reduction.by_paths(paths, count, noises, worths)
        parts = (SPREAD, picks[picks < len(fresh)]), (REPLICATE, picks[picks >= len(fresh)])
        return [(label, Dense(points[rows])) for label, rows in parts if len(rows)]

    def _for_regression(self, outcome: Outcome, count: int, rng: Generator) -> list[Ask]:
        job, domain, committee = self._job, self._job.view.domain, outcome.fit.committee
        if domain.concentrates_measure:
            return uniform_runs(job, count, rng, outcome.model.directions)
        designed = self._designed(count, self._config.regression_checks) if committee else 0
        asks = list[Ask]()
        if designed:
            asks += self._by_design(outcome, designed, rng)
        return asks + uniform_runs(job, count - designed, rng)
