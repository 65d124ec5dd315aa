"""See to it that every level of a choice is run, however rare. Nothing else can show its effect."""

import math

import numpy as np

from ridgeprobe.base.arrays import Matrix
from ridgeprobe.problem.blocks import Dense
from ridgeprobe.problem.runs import CHECK, OBSERVED, PAD, SPREAD, Ask
from ridgeprobe.problem.view import JobView

# A level under half as likely as the average one is hardly ever held out, so it gets this many
# runs.
RARE_RUNS = 3


def lacking(view: JobView, planned: Matrix | None = None) -> dict[int, list[int]]:
    """Map each choice to the levels that still need a run, beyond the ``planned`` points."""
    if not (level_shares := view.domain.distribution.level_shares):
        return {}
    points = view.points(view.runs.ids(CHECK, SPREAD, PAD, OBSERVED))
    found = {}
    points = points if planned is None else np.vstack([points, planned])
    for place, shares in level_shares.items():
        wanted = np.where(shares < shares.mean() / 2, RARE_RUNS, 1)
        short = wanted - np.bincount(points[:, place].astype(int), minlength=len(shares))
        if (short > 0).any():
            found[place] = [
                k for turn in range(RARE_RUNS) for k in np.flatnonzero(short > turn).tolist()
            ]
    return found


def with_every_level(view: JobView, asks: list[Ask]) -> list[Ask]:
    """Give the levels that are lacking to at most a third of a round, which is then no sample."""
    blocks = [block.expand(np.arange(len(block))) for _, block in asks]
    if not asks or not (levels := lacking(view, np.vstack(blocks))):
        return asks
    a_third = math.ceil(sum(map(len, blocks)) / 3)
    count = min(max(map(len, levels.values())), a_third, len(blocks[0]))
    for place, some in levels.items():
        blocks[0][: min(count, len(some)), place] = some[:count]
    parts = [(SPREAD, Dense(blocks[0][:count])), (asks[0][0], Dense(blocks[0][count:])), *asks[1:]]
    return [(label, block) for label, block in parts if len(block)]
