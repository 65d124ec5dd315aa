"""Find out whether runs scatter, by making a few of them again."""

from collections.abc import Sequence

import numpy as np

from ridgeprobe.fitting.prepare.context import JobContext
from ridgeprobe.problem.blocks import Dense
from ridgeprobe.problem.runs import AIMED, CHECK, PAD, REPLICATE, SPREAD, Ask, count_of

# So many replicates that agree show that a simulator is deterministic. Counts can agree by chance,
# so an output that has ties takes one more.
CHECKS, CHECKS_WITH_TIES = 2, 3
# Once any differs, there are this many, to tell the noise from the simulator's own roughness.
MEASUREMENTS = 6
# A replicate that crashes says nothing, and another is tried, up to this many in all.
MOST_TRIES = 12
# A smaller budget has no runs to spare for the check, unless an answer needs it to settle.
LEAST_BUDGET = 20
# Noise below this share of an output's range is not worth the runs that would measure it.
FAINT = 1e-3
# The runs at these quantiles of an output are taken in turn. A count is likeliest to vary where it
# is high.
RANKS = (0.95, 0.5, 0.75, 0.1, 0.3, 0.85)


def unstated(job: JobContext, outputs: Sequence[int]) -> list[int]:
    spec = job.view.spec
    return [output for output in outputs if spec.of(spec.noise, output) is None]


def with_checks(asks: list[Ask], count: int) -> list[Ask]:
    """Add replicates of ``count`` of the points that are asked, so that they take no more time."""
    points = np.vstack([block.expand(np.arange(len(block))) for _, block in asks])
    return [*asks, (REPLICATE, Dense(points[:count]))] if count else asks


def with_checks_if_last(job: JobContext, asks: list[Ask]) -> list[Ask]:
    """Make room for the check in a round that spends the whole budget before anything is fitted."""
    view, count = job.view, count_of(asks)
    unchecked = unstated(job, range(len(view.spec.outputs))) and REPLICATE not in {
        *view.runs.by_label,
        *(label for label, _ in asks),
    }
    if unchecked and view.spec.budget >= LEAST_BUDGET and count == view.left >= 2 * CHECKS:
        return with_checks(affordable(asks, count - CHECKS), CHECKS)
    return asks


def checks_for(job: JobContext, outputs: Sequence[int]) -> list[Ask]:
    """Return the replicates that are still needed, whether or not the budget allows them.

    Observations are never repeated: rounded in a file, they would look like noise.
    """
    view, asked = job.view, len(job.view.runs.ids(REPLICATE))
    own = view.runs.ids(CHECK, SPREAD, PAD, AIMED)
    for output in unstated(job, outputs):
        ids = own[~np.isnan(view.values[own, output])]
        ids = ids[np.argsort(view.values[ids, output], kind="stable")]
        if not len(ids):
            continue
        found = job.replication(output)
        wanted = CHECKS_WITH_TIES if (np.diff(view.values[ids, output]) == 0).any() else CHECKS
        if found.differing and found.std > FAINT * found.scale:
            wanted = MEASUREMENTS
        waiting = int(view.runs.open[view.runs.ids(REPLICATE)].sum())
        if (count := min(wanted - found.count - waiting, MOST_TRIES - asked)) > 0:
            ranks = np.roll(RANKS, -max(asked - CHECKS, 0))[:count]
            return [(REPLICATE, Dense(view.points(ids[(ranks * len(ids)).astype(int)])))]
    return []


def affordable(asks: list[Ask], most: int) -> list[Ask]:
    """Return the first ``most`` points of these asks."""
    kept: list[Ask] = []
    for label, block in asks:
        if count := min(len(block), most):
            kept.append((label, Dense(block.expand(np.arange(count)))))
        most -= count
    return kept
