"""`auto`: bet a little on a sketch, and go on as `anchor` only if it shows a clear rank."""

from ridgeprobe.problem.questions.choosing import Choosing
from ridgeprobe.problem.view import JobView
from ridgeprobe.strategies import costs
from ridgeprobe.strategies.anchor import HAS_GRADIENTS, find_subspaces
from ridgeprobe.strategies.jacobians import widest_sketch
from ridgeprobe.strategies.script import Script, room
from ridgeprobe.strategies.strategy import Strategy
from ridgeprobe.subspace.findings import Findings

# `auto` bets this share of the budget on a sketch.
SKETCH_SHARE = 0.1
# With fewer inputs than this, a regression needs no help to find a ridge.
FEWEST_INPUTS = 8
# Where no whole gradient is affordable, a sketch this large can still open sparse recovery.
SPARSE_SKETCH, SPARSE_INPUTS = 5, 200
# With fewer inputs than this, an optimum or a front with no `over` makes no sketch.
SEARCHED_INPUTS = 100


class Auto(Strategy):
    def search(self, view: JobView, findings: Findings) -> Script[None]:
        if view.spec.gradients:
            findings.reason = HAS_GRADIENTS
            return
        goal = view.spec.goal
        if view.dim < SEARCHED_INPUTS and isinstance(goal, Choosing) and goal.over is None:
            findings.reason = "A search for the best runs learns its slopes where it needs them."
            return
        findings.reason = (
            "With so few runs or inputs, finite differences would cost more than they tell."
        )
        runs = yield from room()
        widest = widest_sketch(view, runs, SKETCH_SHARE) if view.dim >= FEWEST_INPUTS else 0
        if (size := largest_sketch(view.dim, runs)) or widest:
            yield from find_subspaces(view, findings, size, widest, binding=False)


def largest_sketch(dim: int, budget: int) -> int:
    """Return the most centres to sketch, or 0 if a sketch is not worth its runs."""
    rank = costs.affordable_rank(dim, budget)
    useful = max(rank + 2 if rank else 0, SPARSE_SKETCH if dim >= SPARSE_INPUTS else 0)
    # The centres are spread-out runs that a regression would have wanted anyway.
    sizes = range(costs.SMALLEST_SKETCH, min(useful, dim - 1) + 1)
    cheap = (s for s in sizes if costs.sketch_runs(s, dim) - s <= SKETCH_SHARE * budget)
    return max(cheap, default=0) if dim >= FEWEST_INPUTS else 0
