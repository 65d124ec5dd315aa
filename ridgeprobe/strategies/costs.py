"""What the `anchor` strategy spends, for ``dim`` free inputs."""

from ridgeprobe.base import limits
from ridgeprobe.problem.spec import Spec

NOISE_RUNS = 6
SMALLEST_SKETCH = 3
# Of a sketch's equations at an anchor, this many check its gradient; the rest replace axis steps.
CHECKING_EQUATIONS = 2
# Long central steps need about twelve gradients to see through noise that hides a sketch's gap.
NOISY_RUNS_PER_INPUT = 24


def sketch_runs(size: int, dim: int) -> int:
    """A sketch has ``size`` centres and one more direction than that."""
    return NOISE_RUNS + size * (1 + min(size + 1, dim))


def link_runs(rank: int) -> int:
    """The fewest runs from which ĝ can be fitted and validated at all."""
    return 20 + 4 * rank


def anchor_runs(dim: int, rank: int) -> int:
    """The least budget for a noise-free ridge of this rank."""
    size = max(rank + 1, SMALLEST_SKETCH)
    steps = dim - max(min(size + 1, dim) - CHECKING_EQUATIONS, 0)
    return sketch_runs(size, dim) + rank * steps + link_runs(rank)


def affordable_rank(dim: int, budget: int) -> int:
    ranks = range(1, min(dim, limits.RANK) + 1)
    return max((rank for rank in ranks if anchor_runs(dim, rank) <= budget), default=0)


def spare_slots(spec: Spec) -> int:
    """How many runs may go to filling idle evaluators, where the budget is not tight."""
    roomy = spec.parallelism > 1 and spec.budget >= 4 * spec.free_inputs
    return spec.budget // 10 if roomy else 0
