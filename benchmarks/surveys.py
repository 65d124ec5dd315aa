"""Run a strategy only as far as its subspace, which is all that the papers measure."""

import numpy as np

from ridgeprobe import limits
from ridgeprobe.plans import admit
from ridgeprobe.runs import Group, Runs
from ridgeprobe.spec import Spec
from ridgeprobe.strategies.session import Session, Waiting
from ridgeprobe.strategies.survey import survey


def surveyed(f, domain, rank, strategy, seed):
    """Return the directions that the strategy finds, given the rank and an ample budget."""
    spec = Spec(domain=domain, budget=limits.BUDGET, rank=rank, strategy=strategy, seed=seed)
    spec, groups, values = admit(spec, 0)[0], [], np.empty((0, 1))
    while True:
        session = Session(spec, Runs(tuple(groups), values, np.zeros(len(values), bool)), False)
        try:
            return survey(session).outputs[0].ridge.basis
        except Waiting:
            for label, block in session.asks:
                groups.append(Group(label, len(values), block))
                values = np.vstack([values, f(block.expand(np.arange(len(block))))[:, None]])
