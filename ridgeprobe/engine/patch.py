"""Let a strategy search a space through a box of valid points within it.

In that box the discrete inputs are pinned, and so is one pivot for each equality. Pivots are filled
in as points are asked, and findings are carried over to the space's own coordinates.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg

from ridgeprobe.base.arrays import Indices, Matrix
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem.blocks import Amended, Block, Dense
from ridgeprobe.problem.box import Box
from ridgeprobe.problem.space.space import Space
from ridgeprobe.problem.spec import Spec
from ridgeprobe.problem.view import JobView
from ridgeprobe.subspace.findings import Finding, Ridge, Slopes

NO_STEPS = "no input is continuous and free to vary, so there is no slope to measure"


class Patch:
    def __init__(self, space: Space) -> None:
        self._space, self._joint = space, space.joint
        centre, halves = self._joint.patch
        self._bounds = np.clip([centre - halves, centre + halves], *self._joint.marginals.support)
        self.steps = int(np.less(*self._bounds).sum())
        pivots = (tie.inputs[tie.polytope.steps.pivots] for tie in self._joint.constrained)
        self._pivots: Indices = np.concatenate([space.free[:0], *pivots])

    def spec(self, spec: Spec) -> Spec:
        """Return the job as the strategy sees it."""
        if not self.steps:
            raise InvalidInput(f"strategy: {NO_STEPS}: use `auto` or `regression`")
        logs = self._joint.logarithms(self._joint.SPAN_FOR_DIGITS)
        bounds = np.where(
            logs, self._joint.marginals.quantiles(np.array([[0.05], [0.95]])), self._bounds
        )
        box = Box(*bounds, scales=np.where(logs, "log", "linear"))  # type: ignore[arg-type,misc]
        ranks = spec.rank if isinstance(spec.rank, dict) else dict.fromkeys(spec.names, spec.rank)
        return spec.replace(domain=box, rank={y: min(k, self.steps) for y, k in ranks.items() if k})

    def _balanced(self, points: Matrix) -> Matrix:
        points = points.copy()
        for tie in self._joint.constrained:
            points[:, tie.inputs] = tie.polytope.balanced(points[:, tie.inputs])
        return points

    def completed(self, block: Block) -> Block:
        if not len(self._pivots):
            return block
        if isinstance(block, Dense):
            return Dense(self._balanced(block.points))
        parts = np.array_split(np.arange(len(block)), 1 + len(block) // 256)
        values = [self._balanced(block.expand(rows))[:, self._pivots] for rows in parts]
        return Amended(block, self._pivots, np.vstack(values))

    def lifted(self, finding: Finding, view: JobView) -> Finding:
        """Restate what was found in the box of this ``view``, in the space's unit coordinates."""
        space, box = self._space, view.patch
        own, middle = np.searchsorted(space.free, box.free), np.zeros((1, len(box.free)))
        centre = self._balanced(box.from_unit(middle))
        ratios = box.stretch(centre)[0] / space.stretch(centre)[0, own]

        def gradients(rows: Matrix) -> Matrix:
            wide = np.zeros((len(rows), len(space.free)))
            wide[:, own] = rows / ratios
            return space.tangent(wide, continuous=True)

        slopes, ridge = finding.slopes, finding.ridge
        if slopes:
            moves = space.to_unit(self._balanced(box.from_unit(slopes.directions))) - space.to_unit(
                centre
            )
            lengths = np.linalg.norm(moves, axis=1)
            slopes = Slopes(slopes.runs, moves / lengths[:, None], slopes.values / lengths)
        if ridge:
            # Steps say nothing of the discrete inputs, so the link keeps all of those.
            extra = np.equal.outer(np.flatnonzero(space.discrete), np.arange(len(space.free)))
            basis = linalg.qr(gradients(ridge.basis).T, mode="economic")[0].T
            additive = None if ridge.additive is None or len(extra) else gradients(ridge.additive)
            errors = np.r_[ridge.errors, np.zeros(len(extra))]
            ridge = Ridge(np.vstack([basis, extra]), errors, ridge.binding, additive)
        whole = tuple((id_, gradients(row[None])[0]) for id_, row in finding.gradients)
        return replace(finding, ridge=ridge, slopes=slopes, gradients=whole)
