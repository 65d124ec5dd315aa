"""A job's first stage: play its strategy, from the top or from saved findings."""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from ridgeprobe.base.arrays import Indices
from ridgeprobe.engine.channels import by_output, in_channels
from ridgeprobe.engine.patch import NO_STEPS, in_patch, lifted
from ridgeprobe.problem.runs import (
    GRID,
    OBSERVED,
    OF_GOALS,
    PAD,
    Ask,
    count_of,
)
from ridgeprobe.problem.spec import Spec
from ridgeprobe.problem.view import JobView
from ridgeprobe.strategies import STRATEGIES
from ridgeprobe.strategies.costs import spare_slots
from ridgeprobe.strategies.script import Played, play
from ridgeprobe.subspace.findings import Finding, Findings


@dataclass(frozen=True)
class Search:
    """The ``findings`` to save. They are whole unless the search waits in some ``phase``.

    If they are about a box within the domain, or about channels, ``lifted`` restates them for the
    job.
    """

    findings: Findings
    asks: list[Ask]
    phase: str | None
    lifted: Findings | None = None


def search(view: JobView, saved: Findings | None) -> Search:
    if not view.runs.curves:
        return _search_domain(view, saved)
    found = _search_domain(inner := in_channels(view), saved)
    if found.phase:
        return found
    return replace(found, lifted=by_output(found.lifted or found.findings, inner, view))


def _search_domain(view: JobView, saved: Findings | None) -> Search:
    if (patch := view.domain.patch) is None:
        found = _search(view, saved, grids=not view.owners)
        return replace(found, asks=_filling_slots(view, found.asks))
    if not patch.steps:
        reason = f"In this space {NO_STEPS}."
        return Search(Findings(view.spec.budget, _known(view.spec), reason=reason), [], None)
    inner = replace(view, spec=in_patch(view.spec, patch))
    # The distribution reaches beyond the box, and so beyond any grid in it.
    found = _search(inner, saved, grids=False)
    if found.phase:
        asks = [(label, patch.completed(block)) for label, block in found.asks]
        return replace(found, asks=_filling_slots(view, asks))
    outputs = tuple(lifted(finding, patch, view.domain) for finding in found.findings.outputs)
    return replace(found, lifted=replace(found.findings, outputs=outputs))


def _known(spec: Spec) -> tuple[Finding, ...]:
    return tuple(Finding(noise=spec.of(spec.noise, index)) for index in range(len(spec.outputs)))


def _search(view: JobView, saved: Findings | None, grids: bool) -> Search:
    """Saved findings stand until the budget grows, or a run that they rest on changes."""
    spec, strategy = view.spec, STRATEGIES[view.spec.strategy.kind]
    findings = _with_terms(view, saved or Findings(spec.budget, ()))
    if findings.digest != (digest := _digest(view)):
        fresh = Findings(findings.budget, _known(spec), spent=findings.spent, digest=digest)
        room = fresh.budget - (fresh.spent or 0) - spare_slots(spec.replace(budget=fresh.budget))
        played = play(strategy.search(view, fresh), view, room)
        if played.phase:
            # A requeued run that comes back the same makes the saved findings good again.
            return Search(findings, played.asks, played.phase)
        _explain(view, fresh, played)
        findings = replace(fresh, gridded=findings.gridded and not findings.has_grid)
    if findings.gridded and spec.budget > findings.budget and not view.finishing:
        # Further runs are of use to a Gaussian process, and of none to a grid.
        findings.budget = spec.budget
        for finding in findings.outputs:
            finding.ridge = finding.ridge and replace(finding.ridge, grid=None)
    played = play(strategy.sample_links(view, findings), view, view.left) if grids else Played([])
    return Search(findings, played.asks, played.phase)


def _with_terms(view: JobView, findings: Findings) -> Findings:
    """Settle the budget that the search runs under, and how much of it was spent before."""
    later, own = view.runs.ids(*OF_GOALS), _searched(view)
    if (
        view.spec.budget > findings.budget
        and findings.strategy == "regression"
        and not view.finishing
    ):
        # A larger budget may pay for what a smaller could not. Every run is reused.
        return replace(findings, budget=view.spec.budget, spent=len(later), digest=None)
    if findings.spent is None:
        return replace(findings, spent=int(np.sum(later < own.max())) if len(own) else len(later))
    return findings


def _searched(view: JobView) -> Indices:
    """Return the ids of the points that the search asked for."""
    others = view.runs.ids(*OF_GOALS, PAD, GRID, OBSERVED)
    return np.setdiff1d(np.arange(len(view.values)), others)


def _digest(view: JobView) -> int:
    ids = _searched(view)
    return zlib.crc32(
        np.nan_to_num(view.runs.values[ids]).tobytes() + view.runs.open[ids].tobytes()
    )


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
    asked = count_of(asks)
    spare = min(spare_slots(view.spec) - len(view.runs.ids(PAD)), view.left - asked)
    if (count := min(-asked % view.spec.parallelism, spare)) <= 0:
        return asks
    rng = view.rng(f"pad {len(view.values)}")
    return [*asks, (PAD, view.dense(view.domain.draw(rng, count)))]
