"""The contract of `Strategy`, on every entry of the table."""

import numpy as np
import pytest

from ridgeprobe import Ball, Box
from ridgeprobe.base import archive
from ridgeprobe.engine.search import search
from ridgeprobe.problem.results import Result
from ridgeprobe.problem.runs import Group, Runs
from ridgeprobe.problem.spec import Spec
from ridgeprobe.problem.view import JobView
from ridgeprobe.strategies import STRATEGIES
from tests.support import jobs

pytestmark = [
    pytest.mark.parametrize("kind", STRATEGIES),
    pytest.mark.parametrize("domain", [Box([-1] * 12, [1] * 12), Ball(12)], ids=["box", "ball"]),
]


def searched(kind, domain, f=jobs.ridge, budget=400, finish_after=None):
    """Search to the end, with no saved findings at any step; return the last view and findings."""
    spec = Spec(domain=domain, budget=400, rank=1, seed=0, strategy={"kind": kind})
    spec, groups, results = STRATEGIES[kind].admit(spec).replace(budget=budget), [], {}
    while True:
        finishing = finish_after is not None and len(results) > finish_after
        view = JobView(spec, Runs.of(groups, spec.layout, sorted(results.items())), finishing)
        if not (found := search(view, None)).phase:
            assert not found.asks
            return view, found.findings
        assert found.asks and not finishing
        for label, block in found.asks:
            assert label not in view.runs.by_label
            groups.append(Group(label, len(results), block))
            points = block.expand(np.arange(len(block)))
            assert not domain.outside(points).any()
            results |= {
                int(i): Result(f(x[None])) for i, x in zip(groups[-1].ids, points, strict=True)
            }
        assert len(results) <= budget


def test_it_finds_a_ridge_if_it_looks_for_one_and_the_same_again(kind, domain):
    view, findings = searched(kind, domain)
    if kind != "regression":
        assert abs(findings.outputs[0].ridge.basis[0] @ jobs.WEIGHTS) > 0.999
    saved = archive.parse("test", 1, archive.dump("test", 1, findings))
    for again in (search(view, saved), search(view, None)):
        assert (again.asks, again.phase, again.findings.reason) == ([], None, findings.reason)


@pytest.mark.parametrize(
    "trouble",
    [{"f": lambda x: np.array([np.nan])}, {"budget": 14}, {"finish_after": 3}],
    ids=["failures", "budget", "finish"],
)
def test_cut_short_it_hands_over_to_regression_and_says_so(kind, domain, trouble):
    findings = searched(kind, domain, **trouble)[1]
    assert findings.strategy == "regression"
    assert ("strategy_changed" in findings.notices) == (kind in ("anchor", "low_rank"))
