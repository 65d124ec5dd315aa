"""A box of valid points within a space, for a strategy to take its steps in."""

from functools import cached_property

import numpy as np

from ridgeprobe.base.arrays import Matrix
from ridgeprobe.problem.blocks import Amended, Block, Dense
from ridgeprobe.problem.box import Box
from ridgeprobe.problem.space.joint import Joint


class Patch:
    """The box pins the discrete inputs, and one pivot for each equality. ``steps`` inputs vary.

    Pivots are filled in as points are asked.
    """

    def __init__(self, joint: Joint) -> None:
        self._joint = joint
        centre, halves = joint.valid_box
        self._bounds = np.clip([centre - halves, centre + halves], *joint.marginals.support)
        self.steps = int(np.less(*self._bounds).sum())
        pivots = (tie.inputs[tie.polytope.steps.pivots] for tie in joint.constrained)
        self._pivots = np.concatenate([np.empty(0, np.intp), *pivots])

    @cached_property
    def box(self) -> Box:
        joint = self._joint
        logs = joint.logarithms(joint.SPAN_FOR_DIGITS)
        bounds = np.where(logs, joint.marginals.quantiles(np.array([[0.05], [0.95]])), self._bounds)
        return Box(*bounds, scales=np.where(logs, "log", "linear"))  # type: ignore[arg-type,misc]

    def balanced(self, points: Matrix) -> Matrix:
        """Return points of the box with their pivots set so that the equalities hold."""
        points = points.copy()
        for tie in self._joint.constrained:
            points[:, tie.inputs] = tie.polytope.balanced(points[:, tie.inputs])
        return points

    def completed(self, block: Block) -> Block:
        """Do the same for a block of points."""
        if not len(self._pivots):
            return block
        if isinstance(block, Dense):
            return Dense(self.balanced(block.points))
        parts = np.array_split(np.arange(len(block)), 1 + len(block) // 256)
        values = [self.balanced(block.expand(rows))[:, self._pivots] for rows in parts]
        return Amended(block, self._pivots, np.vstack(values))
