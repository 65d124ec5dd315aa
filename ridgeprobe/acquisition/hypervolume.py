"""Dominance among costs, and the hypervolume that they dominate. Every cost is to be least."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from ridgeprobe.base.arrays import Indices, Matrix, Vector

# A reference point lies this share of a front's range beyond its worst (Ishibuchi et al., 2011).
BEYOND = 0.1
LARGEST_LOG = 709


def non_dominated(costs: Matrix) -> Indices:
    """Return the rows that no other matches or beats in all, in order of the first cost.

    Of equal rows, the first is kept.
    """
    left, found = np.lexsort(costs.T[::-1]), []
    while len(left):
        found.append(left[0])
        left = left[(costs[left] < costs[left[0]]).any(axis=1)]
    return np.array(found, np.intp)


def reference_of(front: Matrix, spreads: Vector) -> Vector:
    """Where the front has no range, the runs' ``spreads`` stand in."""
    ranges = np.ptp(front, axis=0)
    return np.asarray(front.max(axis=0) + BEYOND * np.where(ranges > 0, ranges, spreads))


@dataclass(frozen=True)
class Undominated:
    """Disjoint boxes, a row each, that hold all the costs which would add to the hypervolume."""

    lower: Matrix
    upper: Matrix

    @classmethod
    def by(cls, costs: Matrix, reference: Vector) -> "Undominated":
        """Taken in order of their first cost, the rows leave few boxes."""
        whole = cls(np.full((1, len(reference)), -np.inf), reference[None])
        return reduce(cls.without, costs[non_dominated(costs)], whole)

    def without(self, cost: Vector) -> "Undominated":
        """Cut out what ``cost`` dominates. A box leaves a part below it along each axis in turn."""
        hit = (self.upper > cost).all(axis=1)
        lowers, uppers = [self.lower[~hit]], [self.upper[~hit]]
        lower, upper = self.lower[hit], self.upper[hit]
        for axis, level in enumerate(cost):
            below = lower[:, axis] < level
            lowers.append(lower[below])
            uppers.append(upper[below])
            uppers[-1][:, axis] = level
            lower[below, axis] = level
        return Undominated(np.vstack(lowers), np.vstack(uppers))

    def gain(self, cost: Vector) -> float:
        """Return the hypervolume that ``cost`` would add."""
        return float((self.upper - np.maximum(self.lower, cost)).clip(0).prod(axis=1).sum())


def hypervolume(costs: Matrix, reference: Vector) -> float:
    """One that is too large for a float is the largest that there is."""
    return float(np.exp(min(log_hypervolume(costs, reference), LARGEST_LOG)))


def log_hypervolume(costs: Matrix, reference: Vector) -> float:
    if not len(gaps := (reference - costs)[(costs < reference).all(axis=1)]):
        return -np.inf
    costs = -gaps / (sizes := gaps.max(axis=0))
    total, boxes = 0.0, Undominated.by(costs[:0], 0 * reference)
    for cost in costs[non_dominated(costs)]:
        total += boxes.gain(cost)
        boxes = boxes.without(cost)
        # No later row is lower in the first cost.
        live = boxes.upper[:, 0] > cost[0]
        boxes = Undominated(boxes.lower[live], boxes.upper[live])
    return float(np.log(total) + np.log(sizes).sum())
