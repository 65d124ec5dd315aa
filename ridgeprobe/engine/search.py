"""A job's first stage: play its strategy, from the top or from saved findings."""

from dataclasses import dataclass, replace

from ridgeprobe.problem.runs import AGAIN, CHECK, PAD, SPREAD, Ask
from ridgeprobe.problem.view import JobView
from ridgeprobe.strategies import STRATEGIES
from ridgeprobe.strategies.costs import spare_slots
from ridgeprobe.strategies.script import Played, play
from ridgeprobe.subspace.findings import Finding, Findings


@dataclass(frozen=True)
class Search:
    """The ``findings`` to save. They are whole unless the search waits in some ``phase``."""

    findings: Findings | None
    asks: list[Ask]
    phase: str | None


def search(view: JobView, findings: Findings | None) -> Search:
    spec, strategy = view.spec, STRATEGIES[view.spec.strategy.kind]
    if findings is not None and spec.budget > findings.budget and not view.finishing:
        findings = _extended(findings, spec.budget)
    if findings is None:
        known = (Finding(noise=spec.of(spec.noise, index)) for index in range(len(spec.outputs)))
        findings = Findings(spec.budget, tuple(known))
        room = spec.budget - len(view.runs.ids(CHECK, SPREAD, AGAIN)) - spare_slots(spec)
        played = play(strategy.search(view, findings), view, room)
        if played.phase:
            return Search(None, _filling_slots(view, played.asks), played.phase)
        _explain(view, findings, played)
    played = play(strategy.sample_links(view, findings), view, view.left)
    return Search(findings, _filling_slots(view, played.asks), played.phase)


def _extended(findings: Findings, budget: int) -> Findings | None:
    if findings.strategy == "regression":
        # A larger budget may pay for what a smaller could not; the replay reuses every run.
        return None
    if findings.gridded:
        # Further runs are of use to a Gaussian process, and of none to a grid.
        findings.budget = budget
        for finding in findings.outputs:
            finding.ridge = finding.ridge and replace(finding.ridge, grid=None)
    return findings


def _explain(view: JobView, findings: Findings, played: Played) -> None:
    kind = view.spec.strategy.kind
    if played.shortage == "successes":
        findings.reason = "Too many runs failed to take differences."
    elif played.shortage and kind != "auto":
        findings.reason = "The job ran out of budget, or was finished, before its differences."
    if kind not in ("auto", findings.strategy) and not view.spec.gradients:
        findings.notices["strategy_changed"] = f"`{kind}` gave way to regression. {findings.reason}"


def _filling_slots(view: JobView, asks: list[Ask]) -> list[Ask]:
    """Give evaluators that the round would leave idle some uniform points."""
    asked = sum(len(block) for _, block in asks)
    spare = min(spare_slots(view.spec) - len(view.runs.ids(PAD)), view.left - asked)
    if (count := min(-asked % view.spec.parallelism, spare)) <= 0:
        return asks
    rng = view.rng(f"pad {len(view.values)}")
    return [*asks, (PAD, view.dense(view.domain.draw(rng, count)))]
