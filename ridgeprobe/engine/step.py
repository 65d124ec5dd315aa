"""The one pure step that both the worker and the in-process learner call.

A job has two stages. Its strategy looks for a subspace by differences. Its goal then alternates
fits with rounds of runs.
"""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from ridgeprobe.acquisition.initial import uniform_runs
from ridgeprobe.acquisition.noise_check import with_checks_if_last
from ridgeprobe.acquisition.placement import without_repeats
from ridgeprobe.acquisition.rounds import in_full_slots
from ridgeprobe.base import archive
from ridgeprobe.base.fields import Notice
from ridgeprobe.engine.life import Life, stepped
from ridgeprobe.engine.search import search
from ridgeprobe.errors import InvalidInput
from ridgeprobe.fitting.config import FULL, FitConfig
from ridgeprobe.fitting.outputs import Outcome, fit_outputs
from ridgeprobe.fitting.prepare.context import JobContext
from ridgeprobe.fitting.warm import Warm
from ridgeprobe.goals import goal_of, loop
from ridgeprobe.goals.accuracy import AccuracyConfig, AccuracyRounds
from ridgeprobe.goals.progress import Progress
from ridgeprobe.goals.reductions import with_reductions
from ridgeprobe.model import Model
from ridgeprobe.posterior.diagnostics import JobRecord
from ridgeprobe.posterior.summary import CurvePoint
from ridgeprobe.problem.causes import grouped
from ridgeprobe.problem.expressions.terms import reductions_of
from ridgeprobe.problem.questions import Answer, as_json
from ridgeprobe.problem.results import outside_notice
from ridgeprobe.problem.runs import OBSERVED, Ask, Runs, count_of
from ridgeprobe.problem.spec import Spec
from ridgeprobe.problem.view import JobView
from ridgeprobe.subspace.findings import Findings

STATE_VERSION = 3
# Just under the most that glibc's allocator will learn to keep.
KEPT_BYTES = 31 << 20
# Until a run succeeds, rounds are this small; after `HOPELESS` failures in a row the job stops.
PILOT, HOPELESS = 10, 20
# An interim fit goes ahead without this share of its round.
STRAGGLERS = 0.1
STATE_LOST = Notice(
    code="state_lost",
    message="The job's saved state could not be read. It went on from all its runs, but has lost "
    "its learning curve and what its goal had checked, and may have asked for other points.",
)


@dataclass(frozen=True)
class Decision:
    """The step is due again once at most ``slack`` points are out, or the job is changed."""

    state: bytes
    phase: str
    asks: list[Ask] = field(default_factory=list)
    models: list[Model] = field(default_factory=list)
    warnings: list[Notice] | None = None
    slack: int = 0
    done: bool = False
    error: Notice | None = None
    answer: Answer | None = None

    def applied(self, life: Life, seen: int) -> Life:
        """Return the job's life after this decision, whose step saw ``seen`` changes."""
        error = self.error.model_dump_json() if self.error else None
        return stepped(life, seen, self.phase, self.slack, self.done, error)


@archive.stored("memory", learning_curves="curves", goal_state="pursuit")
@dataclass(frozen=True)
class Memory:
    """What a job saves between steps. ``budget`` is the one under which it last asked."""

    budget: int
    findings: Findings | None = None
    learning_curves: dict[str, tuple[tuple[int, float], ...]] = field(default_factory=dict)
    phase: str = "starting"
    slack: int = 0
    warm: dict[str, Warm] = field(default_factory=dict)
    # A digest of the goal, and its own state.
    question: int = 0
    goal_state: Any = None
    # Whether an earlier state could not be read.
    lost: bool = False

    def decision(self) -> Decision:
        return Decision(archive.dump("state", STATE_VERSION, self), self.phase, slack=self.slack)


def step(
    spec: Spec,
    runs: Runs,
    state: bytes | None,
    finishing: bool = False,
    config: FitConfig = FULL,
    bases: Mapping[str, Model] | None = None,
) -> Decision:
    """Decide what to ask next. With ``finishing``, ask for nothing and fit what there is.

    ``bases`` holds the models that the spec's ``base`` names.
    """
    view, memory = JobView(spec, runs, finishing), Memory(spec.budget)
    if state is not None:
        try:
            memory = archive.parse("state", STATE_VERSION, state)
        except archive.NewerFormat:
            message = "A newer ridgeprobe has worked on this job: upgrade, and then extend it."
            return Decision(state, "ended", error=Notice(code="newer_state", message=message))
        except InvalidInput:
            decision = _decide(view, replace(memory, lost=True), config, bases)
            return replace(decision, warnings=decision.warnings or [STATE_LOST])
    return _decide(view, memory, config, bases)


def _decide(
    view: JobView, memory: Memory, config: FitConfig, bases: Mapping[str, Model] | None
) -> Decision:
    # Once it has freed a block this large, glibc reuses smaller ones and stops unmapping them. A
    # fit would otherwise spend a third of its time on page faults in its temporary arrays.
    np.empty(KEPT_BYTES, np.uint8)
    # NumPy and SciPy each bring a pool of BLAS threads. Calls that alternate between the two are
    # several times slower than on one thread, even with idle cores.
    with threadpool_limits(1):
        found = search(view, memory.findings)
        memory = replace(memory, findings=found.findings)
        if found.phase:
            memory = replace(memory, budget=view.spec.budget, phase=found.phase, slack=0)
            return replace(memory.decision(), asks=found.asks)
        return _pursue_goal(
            JobContext.of(view, found.lifted or found.findings, bases), memory, config
        )


class _Fits:
    """Fits every output on request, and keeps the latest outcomes."""

    def __init__(self, job: JobContext, memory: Memory, config: FitConfig) -> None:
        self._now, self._memory, self._config = job, memory, config
        self.outcomes: list[Outcome] | None = None

    def __call__(self, final: bool) -> list[Outcome]:
        curves = {
            name: [CurvePoint(runs=runs, nrmse=nrmse) for runs, nrmse in curve]
            for name, curve in self._memory.learning_curves.items()
        }
        self.outcomes = fit_outputs(self._now, curves, self._memory.warm, final, self._config)
        return self.outcomes


def _pursue_goal(job: JobContext, memory: Memory, config: FitConfig) -> Decision:
    view = job.view
    question = zlib.crc32(as_json(view.spec.goal and view.spec.goal.without_requests()))
    if question != memory.question:
        memory = replace(memory, question=question, goal_state=None)
    if not job.left or _asked_in_vain(view):
        memory = replace(memory, slack=0)
    if not view.finishing and view.runs.open.sum() > memory.slack:
        return memory.decision()
    job = replace(job, extended=view.spec.budget > memory.budget)
    nothing = np.isnan(view.values).all()
    broken = view.runs.asked >= HOPELESS and _asked_in_vain(view) and not job.extended
    if broken if job.left else nothing:
        return _failure(view, memory)
    if nothing:
        count = in_full_slots(PILOT, view.spec.parallelism, job.left)
        return _asking(job, memory, Progress(uniform_runs(job, count, job.round_rng()), "pilot"))
    fits = _Fits(job, memory, config)
    if goal := goal_of(view.spec, config):
        terms = view.spec.goal.terms(view.spec.scope) if view.spec.goal else []
        seen = with_reductions(job, reductions_of(*terms))
        progress = loop.advance(goal, seen, memory.goal_state, config)
    else:
        progress = AccuracyRounds(job, config.of_goal(AccuracyConfig)).advance(fits)
    if fits.outcomes is None and not progress.asks:
        fits(True)
    if fits.outcomes == []:
        return _failure(view, memory)
    outcomes = fits.outcomes or []
    summaries = [outcome.model.summary for outcome in outcomes]
    learnt = {s.output: tuple((p.runs, p.nrmse) for p in s.learning_curve) for s in summaries}
    warm = {o.model.summary.output: o.fit.warm for o in outcomes if o.fit.warm}
    memory = replace(
        memory,
        learning_curves=memory.learning_curves | learnt,
        warm=memory.warm | warm,
        goal_state=progress.state,
    )
    if progress.asks:
        decision = _asking(job, memory, progress)
    else:
        ended = replace(memory, budget=view.spec.budget, phase="ended", slack=0)
        decision = replace(ended.decision(), done=True)
    if not (outcomes or progress.answer):
        return decision
    record = JobRecord.of(view.spec, progress.answer, progress.plot_data, progress.warnings)
    models = [Model._of(outcome.model, decision.done, record) for outcome in outcomes]
    warnings = _warnings(job, outcomes) + progress.warnings
    if memory.lost:
        warnings.append(STATE_LOST)
    return replace(decision, models=models, warnings=warnings, answer=progress.answer)


def _asking(job: JobContext, memory: Memory, progress: Progress) -> Decision:
    view, asks = job.view, without_repeats(progress.asks, job.untried)
    if not (memory.learning_curves or progress.answer):
        asks = with_checks_if_last(job, asks)
    asked = count_of(asks)
    slack = max(int(STRAGGLERS * asked), int(asked > PILOT)) if view.left > asked else 0
    memory = replace(memory, budget=view.spec.budget, phase=progress.phase, slack=slack)
    return replace(memory.decision(), asks=asks)


def _asked_in_vain(view: JobView) -> bool:
    """Whether no point that the job asked for is of use. The user's own runs prove nothing."""
    missing = np.isnan(np.delete(view.values, view.runs.ids(OBSERVED), axis=0))
    names = view.spec.names
    needed = list(map(names.index, view.spec.goal.outputs(names))) if view.spec.goal else []
    return bool((missing[:, needed].any(axis=1) if needed else missing).all())


def _failure(view: JobView, memory: Memory) -> Decision:
    finished = int(np.sum(~np.delete(view.runs.open, view.runs.ids(OBSERVED))))
    if finished and _asked_in_vain(view):
        causes = grouped((id_, error, ()) for id_, error in view.runs.errors.items())
        cause = f" The commonest cause: {causes[0].message}" if causes else ""
        advice = "Fix the simulator, then requeue them (`ridgeprobe requeue JOB --failed`)."
        which = (
            "" if np.isnan(view.values).all() or not view.spec.goal else " in the goal's outputs"
        )
        code = "all_runs_failed"
        message = f"All {finished} runs failed{which}. {advice}{cause}"
    else:
        advice = "Add observations, or extend the job."
        code = "no_runs"
        message = f"There is no usable run in the domain. {advice}"
    return replace(memory.decision(), phase="ended", error=Notice(code=code, message=message))


def _warnings(job: JobContext, outcomes: list[Outcome]) -> list[Notice]:
    spec, found = job.view.spec, dict(job.findings.notices)
    if outcomes and (missing := set(spec.names) - {o.model.summary.output for o in outcomes}):
        found["output_failed"] = f"{min(missing)!r} failed in every run, and has no model."
    if job.view.left and not job.left:
        cause = "a fit can use no more runs"
        if job.untried is not None and not len(job.untried):
            uncounted = "draws find no new point, though the space could not be counted"
            cause = "no point is left to run" if job.exhausted else uncounted
        found["run_limit"] = f"The job stopped short of its budget: {cause}."
    warnings = [Notice(code=code, message=message) for code, message in found.items()]
    if job.pool.outside:
        warnings.append(outside_notice(job.pool.outside))
    for outcome in outcomes:
        summary = outcome.model.summary
        warnings += summary.warnings
        if summary.failures.region:
            message = f"Runs of {summary.output!r} fail {summary.failures.region}."
            warnings.append(Notice(code="failure_region", message=message))
    return warnings
