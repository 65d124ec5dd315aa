"""Run a strategy only as far as its subspace, which is all that the papers measure."""

import numpy as np

from ridgeprobe.base import limits
from ridgeprobe.engine.plans import admit
from ridgeprobe.problem.runs import Group, Runs
from ridgeprobe.problem.spec import Spec
from ridgeprobe.problem.view import JobView
from ridgeprobe.strategies import STRATEGIES
from ridgeprobe.strategies.script import play
from ridgeprobe.subspace.findings import Finding, Findings


def subspace_found(f, domain, rank, strategy, seed):
    """Return the directions that the strategy finds, given the rank and an ample budget."""
    spec = Spec(domain=domain, budget=limits.BUDGET, rank=rank, strategy=strategy, seed=seed)
    spec, groups, values = admit(spec), [], np.empty((0, 1))
    while True:
        view = JobView(spec, Runs(tuple(groups), values, np.zeros(len(values), bool)))
        findings = Findings(spec.budget, (Finding(),))
        played = play(STRATEGIES[spec.strategy.kind].search(view, findings), view, spec.budget)
        if not played.phase:
            return findings.outputs[0].ridge.basis
        for label, block in played.asks:
            groups.append(Group(label, len(values), block))
            values = np.vstack([values, f(block.expand(np.arange(len(block))))[:, None]])
