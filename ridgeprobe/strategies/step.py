"""The one pure step that both the worker and the in-process learner call."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
from threadpoolctl import threadpool_limits

from ridgeprobe import archive, geometry
from ridgeprobe.blocks import Block
from ridgeprobe.errors import InvalidInput
from ridgeprobe.fields import Notice
from ridgeprobe.model import Model
from ridgeprobe.results import outside_notice
from ridgeprobe.runs import OBSERVED, Runs
from ridgeprobe.spec import LowRank, Spec
from ridgeprobe.strategies import rounds
from ridgeprobe.strategies.findings import Findings
from ridgeprobe.strategies.grid import sample_grids
from ridgeprobe.strategies.refine import Outcome, Refinement
from ridgeprobe.strategies.session import PAD, Session, Waiting
from ridgeprobe.strategies.survey import survey
from ridgeprobe.summary import CurvePoint

STATE_VERSION = 1
# Just under the most that glibc's allocator will learn to keep.
KEPT_BYTES = 31 << 20
# Until a run succeeds, rounds are this small; after `HOPELESS` failures in a row the job stops.
PILOT, HOPELESS = 10, 20
# An interim fit goes ahead without this share of its round.
STRAGGLERS = 0.1


@dataclass(frozen=True)
class Decision:
    """The step is due again once at most ``slack`` points are out, or the job is changed."""

    state: bytes
    phase: str
    asks: list[tuple[str, Block]] = field(default_factory=list)
    models: list[Model] = field(default_factory=list)
    warnings: list[Notice] | None = None
    slack: int = 0
    done: bool = False
    error: Notice | None = None


@archive.stored("memory")
@dataclass
class Memory:
    """What a job saves between steps. All of it can be rebuilt from the runs.

    ``budget`` is the one under which the last round was asked.
    """

    budget: int
    findings: Findings | None = None
    curves: dict[str, tuple[tuple[int, float], ...]] = field(default_factory=dict)
    phase: str = "starting"
    slack: int = 0


def step(spec: Spec, runs: Runs, state: bytes | None, finishing: bool = False) -> Decision:
    """Decide what to ask next. With ``finishing``, ask for nothing and fit what there is."""
    session, memory = Session(spec, runs, finishing), Memory(spec.budget)
    if state is not None:
        with suppress(InvalidInput):
            memory = archive.parse("state", STATE_VERSION, state)
    # Once it has freed a block this large, glibc reuses smaller ones and stops unmapping them. A
    # fit would otherwise spend a third of its time on page faults in its temporary arrays.
    np.empty(KEPT_BYTES, np.uint8)
    # NumPy and SciPy each bring a pool of BLAS threads. Calls that alternate between the two are
    # several times slower than on one thread, even with idle cores.
    with threadpool_limits(1):
        try:
            findings = _surveyed(session, memory)
        except Waiting:
            _fill_idle_slots(session)
            memory.budget, memory.phase, memory.slack = spec.budget, session.phase, 0
            return _decision(session, memory)
        return _refine(session, findings, memory)


def _decision(session: Session, memory: Memory) -> Decision:
    state = archive.dump("state", STATE_VERSION, memory)
    return Decision(state, memory.phase, session.asks, slack=memory.slack)


def _surveyed(session: Session, memory: Memory) -> Findings:
    spec, findings = session.spec, memory.findings
    if findings is not None and spec.budget > findings.budget and not session.finishing:
        if findings.strategy == "regression":
            # A larger budget may pay for what a smaller could not; the replay reuses every run.
            findings = memory.findings = None
        elif findings.gridded:
            # Further runs are of use to a process, and of none to a grid.
            findings.budget = spec.budget
            for finding in findings.outputs:
                finding.ridge = finding.ridge and replace(finding.ridge, grid=None)
    if findings is None:
        findings = memory.findings = survey(session)
    if isinstance(spec.strategy, LowRank) and not findings.gridded:
        sample_grids(session, findings, spec.strategy.grid_step)
        findings.gridded = True
    return findings


def _fill_idle_slots(session: Session) -> None:
    asked = sum(len(block) for _, block in session.asks)
    spare = min(session.spare_slots - len(session.runs.ids(PAD)), session.left)
    if (count := min(-asked % session.spec.parallelism, spare)) > 0:
        rng = session.rng(f"pad {len(session.values)}")
        session.asks.append((PAD, session.dense(geometry.uniform(session.domain, rng, count))))


def _refine(session: Session, findings: Findings, memory: Memory) -> Decision:
    spec, out = session.spec, 0 if session.finishing else int(session.runs.open.sum())
    refinement = Refinement(session, findings)
    if not refinement.left or _asked_in_vain(session):
        memory.slack = 0
    if out > memory.slack:
        return _decision(session, memory)
    extended, models, warnings = spec.budget > memory.budget, [], None

    nothing = np.isnan(session.values).all()
    broken = session.runs.asked >= HOPELESS and _asked_in_vain(session) and not extended
    if broken if refinement.left else nothing:
        return _failure(session, memory)
    if nothing:
        refinement.ask_uniform(rounds.in_full_slots(PILOT, spec.parallelism, refinement.left))
        session.phase = "pilot"
    elif refinement.left and not refinement.has_begun:
        refinement.ask_round([])
    else:
        curves = {
            name: [CurvePoint(runs=runs, nrmse=nrmse) for runs, nrmse in curve]
            for name, curve in memory.curves.items()
        }
        outcomes = refinement.fit_all(curves, final=not refinement.left)
        if not outcomes:
            return _failure(session, memory)
        for outcome in outcomes:
            curve = outcome.model.summary.learning_curve
            memory.curves[spec.outputs[outcome.output]] = tuple((p.runs, p.nrmse) for p in curve)
        models = [outcome.model for outcome in outcomes]
        warnings = _warnings(refinement, outcomes)
        wanting = [outcome for outcome in outcomes if extended or not _satisfied(spec, outcome)]
        if refinement.left and wanting:
            refinement.ask_round(wanting)
        # An error that leaves suspect values out is no reason to stop until they are repeated.
        elif not refinement.ask_repeats(outcomes):
            for model in models:
                model.summary = model.summary.model_copy(update={"final": True})
            memory.budget, memory.phase, memory.slack = spec.budget, "ended", 0
            return replace(_decision(session, memory), models=models, warnings=warnings, done=True)

    asked = sum(len(block) for _, block in session.asks)
    memory.slack = max(int(STRAGGLERS * asked), int(asked > PILOT)) if session.left else 0
    memory.budget, memory.phase = spec.budget, session.phase
    return replace(_decision(session, memory), models=models, warnings=warnings)


def _satisfied(spec: Spec, outcome: Outcome) -> bool:
    tolerance = spec.of(spec.tolerance, outcome.output)
    return rounds.satisfied(outcome.model.summary, tolerance, outcome.fit.ridge is not None)


def _asked_in_vain(session: Session) -> bool:
    """Whether no point that the job asked for has a value. The user's own runs prove nothing."""
    return bool(np.isnan(np.delete(session.values, session.runs.ids(OBSERVED), axis=0)).all())


def _failure(session: Session, memory: Memory) -> Decision:
    finished = int(np.sum(~np.delete(session.runs.open, session.runs.ids(OBSERVED))))
    if finished and _asked_in_vain(session):
        cause = f" The commonest cause: {session.runs.failure}" if session.runs.failure else ""
        advice = "Mend the simulator, then requeue them (`ridgeprobe requeue JOB --failed`)."
        error = Notice(
            code="all_runs_failed", message=f"All {finished} runs failed. {advice}{cause}"
        )
    else:
        advice = "Add observations, or extend the job."
        error = Notice(code="no_runs", message=f"There is no usable run in the domain. {advice}")
    return replace(_decision(session, memory), phase="ended", error=error)


def _warnings(refinement: Refinement, outcomes: list[Outcome]) -> list[Notice]:
    session, found = refinement.session, dict(refinement.findings.notices)
    spec = session.spec
    if missing := set(spec.outputs) - {spec.outputs[outcome.output] for outcome in outcomes}:
        found["output_failed"] = f"{min(missing)!r} failed in every run, and has no model."
    if session.left and not refinement.left:
        found["run_limit"] = "The job stopped short of its budget: a fit can use no more runs."
    warnings = [Notice(code=code, message=message) for code, message in found.items()]
    if outside := refinement.spread.outside:
        warnings.append(outside_notice(outside))
    for outcome in outcomes:
        summary, tolerance = outcome.model.summary, spec.of(spec.tolerance, outcome.output)
        warnings += summary.warnings
        if summary.failures.region:
            message = f"Runs of {summary.output!r} fail {summary.failures.region}."
            warnings.append(Notice(code="failure_region", message=message))
        if (
            tolerance
            and not refinement.left
            and not (summary.error and summary.error.nrmse < tolerance)
        ):
            message = (
                f"{summary.output!r} did not reach its tolerance of {tolerance:g}: extend the job."
            )
            warnings.append(Notice(code="tolerance_not_met", message=message))
    return warnings
