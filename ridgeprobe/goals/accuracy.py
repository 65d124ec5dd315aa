"""The goal of a model that is accurate over the whole domain."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Matrix
from ridgeprobe.base.fields import Notice
from ridgeprobe.design import levels, placement, rounds
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.outputs import Outcome, Situation
from ridgeprobe.goals.goal import Fits, Progress
from ridgeprobe.problem.blocks import Dense
from ridgeprobe.problem.runs import AGAIN, CHECK, SPREAD, Ask
from ridgeprobe.subspace.findings import Ridge
from ridgeprobe.surrogates.summary import FEW_HELD_OUT

# No further run is spent on a model this accurate, unless the tolerance is tighter still.
PRECISE = 1e-4
# A ridge below this error has reached its floor when twice the runs cut it by less than `GAIN`.
GOOD, GAIN = 0.01, 0.8
# The shares of a designed round that stay uniform, for validation.
REGRESSION_CHECKS, LINK_CHECKS, HIGH_RANK_CHECKS = 0.2, 0.35, 0.7
MOST_DESIGNED, GRID_CHECKS = 2000, 60
# Once a value has looked like an outlier, the last large round leaves this share for repeats.
REPEAT_SHARE = 0.02


class Accuracy:
    def advance(self, now: Situation, fits: Fits, state: Any, config: FitConfig) -> Progress:
        if now.left and len(now.view.runs.ids(CHECK, SPREAD)) + now.observed <= FEW_HELD_OUT:
            return self._next_round(now, [])
        outcomes = fits(not now.left)
        wanting = outcomes if now.extended else self._unsettled(now, outcomes)
        if now.left and not wanting and not (_repeats(now, outcomes) or all(map(_exact, outcomes))):
            # The interim fit says that the job may end. A full one may do better, or disagree.
            wanting = self._unsettled(now, outcomes := fits(True))
        # An error that leaves suspect values out is no reason to stop until they are repeated.
        repeats = _repeats(now, wanting or outcomes)
        if now.left and wanting:
            following = self._next_round(replace(now, queued=len(repeats)), wanting)
            return replace(following, asks=repeats + following.asks)
        warnings = [notice for outcome in outcomes for notice in self._warnings(now, outcome)]
        return Progress(repeats, "repeats", warnings=warnings)

    def _unsettled(self, now: Situation, outcomes: Sequence[Outcome]) -> list[Outcome]:
        spec = now.view.spec
        if levels.lacking(now.view):
            return list(outcomes)
        return [o for o in outcomes if not _satisfied(o, spec.of(spec.tolerance, o.output))]

    def _next_round(self, now: Situation, outcomes: Sequence[Outcome]) -> Progress:
        ridges = [o.fit.ridge for o in outcomes] or [f.ridge for f in now.findings.outputs]
        if not outcomes and any(ridges):
            ridges = [ridge for ridge in ridges if ridge]
        count, rng = _round_size(now, outcomes, ridges), now.round_rng()
        if not outcomes and not any(ridges):
            return Progress(
                levels.with_every_level(now.view, uniform_runs(now, count, rng)), "regression"
            )
        shares = [len(part) for part in np.array_split(np.arange(count), len(ridges))]
        asks = []
        for index, (ridge, share) in enumerate(zip(ridges, shares, strict=True)):
            if ridge:
                asks += _for_link(now, ridge, share, rng)
            else:
                asks += _for_regression(now, outcomes[index], share, rng)
        return Progress(
            levels.with_every_level(now.view, asks), "link" if all(ridges) else "regression"
        )

    def _warnings(self, now: Situation, outcome: Outcome) -> list[Notice]:
        spec, summary = now.view.spec, outcome.model.summary
        tolerance = spec.of(spec.tolerance, outcome.output)
        error = summary.error
        if (
            now.left
            or not tolerance
            or (error and error.over == "domain" and error.nrmse < tolerance)
        ):
            return []
        message = (
            f"{summary.output!r} did not reach its tolerance of {tolerance:g}: extend the job."
        )
        return [Notice(code="tolerance_not_met", message=message)]


def _repeats(now: Situation, outcomes: list[Outcome]) -> list[Ask]:
    """Ask again for each suspect value that the budget allows."""
    view, suspects = now.view, {id_ for outcome in outcomes for id_ in outcome.dataset.suspects}
    fresh = np.array(sorted(i for i in suspects if f"{AGAIN}/{i}" not in view.runs.by_label), int)
    fresh = fresh[~view.domain.outside(view.points(fresh))][: now.left]
    points = zip(fresh, view.points(fresh), strict=True)
    return [(f"{AGAIN}/{id_}", Dense(point[None])) for id_, point in points]


def _exact(outcome: Outcome) -> bool:
    error = outcome.model.summary.error
    return bool(outcome.fit.ridge and error and error.nrmse < PRECISE)


def _satisfied(outcome: Outcome, tolerance: float | None) -> bool:
    """Say whether an output needs no more runs. Only validated error can say so."""
    summary = outcome.model.summary
    if (error := summary.error) is None or error.runs < FEW_HELD_OUT or error.over != "domain":
        return False
    # Squared errors have heavy tails, so the estimate must clear the bar by a margin.
    if error.nrmse * (1 + 2 / math.sqrt(error.runs)) < (tolerance or PRECISE):
        return True
    if "grid_spline" in summary.members:
        return True
    curve = summary.learning_curve
    stalled = len(curve) > 1 and GAIN * curve[-2].nrmse < error.nrmse < GOOD
    return outcome.fit.ridge is not None and stalled and tolerance is None


def _round_size(now: Situation, outcomes: Sequence[Outcome], ridges: list[Ridge | None]) -> int:
    spec, left = now.view.spec, now.left
    if all(ridge and ridge.grid for ridge in ridges):
        count = GRID_CHECKS
    elif all(ridges):
        count = rounds.ridge_round(now.have, left, max(len(r.basis) for r in ridges if r))
    else:
        # Runs that cover only part of the domain say little of how many more it needs.
        have = now.have - (now.observed if now.pool.uneven else 0)
        count = rounds.regression_round(have, left, bool(spec.tolerance or spec.gradients))
    count = rounds.in_full_slots(count + now.queued, spec.parallelism, left + now.queued)
    count -= now.queued
    doubts = now.findings.outliers or any(
        o.dataset.suspects or o.dataset.outliers for o in outcomes
    )
    reserve = math.ceil(REPEAT_SHARE * count) + 1
    return count - reserve if doubts and count == left and count > 10 * reserve else count


def uniform_runs(
    now: Situation, count: int, rng: Generator, basis: Matrix | None = None
) -> list[Ask]:
    if count <= 0:
        return []
    domain = now.view.domain
    points = placement.avoiding(now.region, partial(domain.draw, rng, basis=basis), count)
    return [(SPREAD if domain.concentrated and basis is None else CHECK, now.view.dense(points))]


def _designed(now: Situation, count: int, checks: float) -> int:
    """How many of a round to place by design, leaving enough that sample the domain."""
    lacking = FEW_HELD_OUT + 4 - int(now.pool.sampled.sum())
    return max(min(count - max(round(checks * count), lacking), MOST_DESIGNED), 0)


def _for_link(now: Situation, ridge: Ridge, count: int, rng: Generator) -> list[Ask]:
    share = 1.0 if ridge.grid else LINK_CHECKS if len(ridge.basis) <= 3 else HIGH_RANK_CHECKS
    designed = _designed(now, count, share)
    if not designed:
        return uniform_runs(now, count, rng, ridge.basis)
    taken = now.pool.unit
    points = placement.covering(now.view.domain, ridge.basis, taken, designed, now.region, rng)
    return [
        (SPREAD, now.view.dense(points)),
        *uniform_runs(now, count - designed, rng, ridge.basis),
    ]


def _for_regression(now: Situation, outcome: Outcome, count: int, rng: Generator) -> list[Ask]:
    domain, committee = now.view.domain, outcome.fit.committee
    if domain.concentrated:
        return uniform_runs(now, count, rng, outcome.model.directions)
    designed = _designed(now, count, REGRESSION_CHECKS) if committee else 0
    if not designed:
        return uniform_runs(now, count, rng)
    points = placement.informative(
        domain, committee, outcome.model.domain, designed, now.region, rng
    )
    return [(SPREAD, now.view.dense(points)), *uniform_runs(now, count - designed, rng)]
