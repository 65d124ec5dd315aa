"""Choose and run the survey that a job's strategy calls for."""

from ridgeprobe.spec import LowRank
from ridgeprobe.strategies import anchor, costs, low_rank
from ridgeprobe.strategies.centres import TooManyFailures
from ridgeprobe.strategies.findings import Finding, Findings
from ridgeprobe.strategies.session import Session, Unaffordable

# `auto` bets this share of the budget on a sketch.
SKETCH_SHARE = 0.1
# With fewer inputs than this, a regression needs no help to find a ridge.
FEWEST_INPUTS = 8
# Where no whole gradient is affordable, a sketch this large can still open sparse recovery.
SPARSE_SKETCH, SPARSE_INPUTS = 5, 200


def largest_auto_sketch(dim: int, budget: int) -> int:
    """Return the most centres that `auto` would sketch, or 0 if a sketch is not worth its runs."""
    rank = costs.affordable_rank(dim, budget)
    useful = max(rank + 2 if rank else 0, SPARSE_SKETCH if dim >= SPARSE_INPUTS else 0)
    # The centres are spread-out runs that a regression would have wanted anyway.
    sizes = range(costs.SMALLEST_SKETCH, min(useful, dim - 1) + 1)
    cheap = (s for s in sizes if costs.sketch_runs(s, dim) - s <= SKETCH_SHARE * budget)
    return max(cheap, default=0) if dim >= FEWEST_INPUTS else 0


def survey(session: Session) -> Findings:
    spec, kind = session.spec, session.spec.strategy.kind
    known = (Finding(noise=spec.of(spec.noise, index)) for index in range(len(spec.outputs)))
    findings = Findings(spec.budget, tuple(known))
    try:
        if isinstance(spec.strategy, LowRank):
            low_rank.survey(session, findings, spec.strategy)
        elif kind != "regression" and spec.gradients:
            findings.reason = "The simulator returns gradients, so there was nothing to sketch."
        elif kind == "anchor":
            rank = spec.largest_rank or costs.affordable_rank(session.dim, session.room)
            size = max(rank + (2 if session.dim > rank + 2 else 1), costs.SMALLEST_SKETCH)
            anchor.survey(session, findings, size, binding=True)
        elif kind == "auto":
            findings.reason = "The budget, or the number of inputs, is too small to repay a sketch."
            if size := largest_auto_sketch(session.dim, session.room):
                anchor.survey(session, findings, size, binding=False)
    except TooManyFailures:
        findings.reason = "Too many runs failed to take differences."
    except Unaffordable:
        if kind != "auto":
            findings.reason = "The job ran out of budget, or was finished, before its differences."
    session.asks.clear()
    if kind in ("anchor", "low_rank") and findings.strategy != kind and not spec.gradients:
        findings.notices["strategy_changed"] = f"`{kind}` gave way to regression. {findings.reason}"
    return findings
