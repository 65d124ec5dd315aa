"""One round of any goal: refit, estimate, and then end, or ask for more runs and forecast them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.random import Generator

from ridgeprobe.acquisition.initial import FEWEST_RUNS, sample_of_domain, unmeasured
from ridgeprobe.acquisition.noise_check import affordable, checks_for
from ridgeprobe.acquisition.placement import without_repeats
from ridgeprobe.acquisition.rounds import in_full_slots
from ridgeprobe.base.fields import Notice
from ridgeprobe.base.messages import listed
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.online.crashes import fit_crashes
from ridgeprobe.fitting.online.forecasts import Kind
from ridgeprobe.fitting.online.refit import Refit, refit
from ridgeprobe.fitting.prepare.context import JobContext
from ridgeprobe.fitting.prepare.replicates import repeats_for
from ridgeprobe.goals.goal import Estimate, Evidence, Goal, GoalConfig, OwnEstimate
from ridgeprobe.goals.progress import Progress
from ridgeprobe.goals.state import GoalState
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.problem.blocks import Dense
from ridgeprobe.problem.runs import AIMED, PROBE, Ask, count_of
from ridgeprobe.problem.view import JobView

# While too few runs have succeeded for any fit, rounds are drawn at random, and grow like this.
PILOT = GoalConfig(growth=0.5, least_round=FEWEST_RUNS)
NOT_SETTLED = Notice(
    code="not_settled",
    message="The runs ended before the answer settled. It is the best so far: extend the job.",
)
NO_ANSWER = Notice(
    code="not_settled",
    message="Too few runs have the outputs that the goal needs, so there is no answer.",
)


def advance(
    goal: Goal[Kind, OwnEstimate], job: JobContext, saved: GoalState | None, config: FitConfig
) -> Progress:
    view, rng, saved = job.view, job.round_rng(), saved or GoalState()
    outputs = [view.spec.names.index(name) for name in goal.target.outputs]
    if asks := goal.config.initial.asks(job, outputs, rng):
        return Progress(asks, "first design", state=saved)
    fewest = FEWEST_RUNS if job.left else goal.config.fewest_runs
    model = refit(job, goal.target, saved.online, fewest, goal.config.least_gain, rng, config)
    if model is None:
        return _pilot(job, saved, rng)
    evidence = _evidence(job, outputs, model, config)
    if (estimate := goal.estimate(evidence, saved.own, rng)) is None:
        return _pilot(job, saved, rng)

    checks = checks_for(job, outputs)
    # Whoever extends a job wants more runs, however settled it was.
    may_settle = not (model.repeats or checks or model.unconfirmed or (job.extended and job.left))

    def has_settled(evidence: Evidence[Kind], estimate: OwnEstimate) -> bool:
        return bool(
            may_settle and not _tests_of(job, estimate) and goal.settled(evidence, estimate)
        )

    if (settled := has_settled(evidence, estimate)) and not evidence.final:
        evidence = replace(evidence, final=True)
        estimate = goal.estimate(evidence, saved.own, rng) or estimate
        settled = has_settled(evidence, estimate)

    text = estimate.answer.text + ("." if settled else "; this has not settled.")
    answer = estimate.answer.model_copy(update={"text": text, "converged": settled})
    warnings = [*model.warnings, *estimate.warnings]
    state = GoalState(model.state, estimate.state)
    # Repeats and probes take some of the round's slots, and more if they need them.
    tests = _tests_of(job, replace(estimate, to_confirm=()) if model.repeats else estimate)
    asks = affordable([*model.repeats, *checks, *tests], job.left_for_repeats)
    if settled or not (job.left or asks):
        if not settled:
            warnings = [NOT_SETTLED, *_unconfirmed(model.unconfirmed), *warnings]
        return Progress([], "ended", answer, warnings, state, estimate.plot_data)

    size = max(
        _round_size(job, goal.config),
        in_full_slots(count_of(asks), view.spec.parallelism, job.left),
    )
    if (count := size - count_of(asks)) > 0:
        points, own = goal.propose(evidence, estimate, count, rng)
        aimed, *asks = without_repeats([(AIMED, Dense(points)), *asks], job.untried)
        points = aimed[1].expand(np.arange(len(points)))
        most = config.online.forecasts
        online = model.state.forecasting(model.contenders, view.runs.asked, points, most)
        asks = [aimed, *asks]
        state = GoalState(online, estimate.state if own is None else own)
    return Progress(asks, answer.kind, answer, warnings, state, estimate.plot_data)


def _tests_of(job: JobContext, estimate: Estimate) -> list[Ask]:
    probes = (
        []
        if estimate.probes is None or not len(estimate.probes)
        else [(PROBE, Dense(estimate.probes))]
    )
    return [*repeats_for(job, estimate.to_confirm), *probes]


def _round_size(job: JobContext, config: GoalConfig) -> int:
    count = max(int(config.growth * job.have), config.least_round)
    return in_full_slots(count, job.view.spec.parallelism, job.left)


def _pilot(job: JobContext, saved: GoalState, rng: Generator) -> Progress:
    asks = sample_of_domain(job, _round_size(job, PILOT), rng)
    return Progress(asks, "pilot", warnings=[] if asks else [NO_ANSWER], state=saved)


def _evidence(
    job: JobContext, outputs: Sequence[int], model: Refit[Kind], config: FitConfig
) -> Evidence[Kind]:
    view, observations = job.view, model.observations
    return Evidence(
        domain=view.domain,
        fits=model.fits,
        observations=observations,
        points=view.points(observations.ids),
        results=partial(_results, view),
        hidden_modes=model.hidden_modes,
        tried=job.pool.unit,
        crashes=cache(partial(_crashes, job, outputs, config)),
        runs=int(np.sum(~view.runs.open)),
        left=job.left,
        final=not job.left,
        extended=job.extended,
        exhausted=job.exhausted,
    )


def _results(view: JobView, id_: int) -> dict[str, Any]:
    found = {}
    for output, name in enumerate(view.spec.names):
        value = view.runs.curves.get(output, view.values[:, output])[id_]
        found[name] = None if np.isnan(view.values[id_, output]) else value.tolist()
    return found


def _crashes(
    job: JobContext, outputs: Sequence[int], config: FitConfig
) -> GaussianPosterior | None:
    crashed = np.isnan(job.values[:, outputs]).any(axis=1) & ~unmeasured(job, outputs)
    latest = slice(-config.online.rows, None)
    return fit_crashes(job.view.domain, job.pool.unit[latest], crashed[latest], config)


def _unconfirmed(ids: Sequence[int]) -> list[Notice]:
    if not ids:
        return []
    message = (
        f"The other runs contradict ids {listed(ids, 20)}, which no repeat has "
        "confirmed. The answer takes them as they are: extend the job to have them run again."
    )
    return [Notice(code="unconfirmed_runs", message=message)]
