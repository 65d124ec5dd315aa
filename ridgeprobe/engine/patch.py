"""Restate a job in its domain's patch for a strategy, and the findings back in the domain."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from ridgeprobe.base.arrays import Matrix
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem.domain import FeasibleSet, middle_point
from ridgeprobe.problem.space.patch import Patch
from ridgeprobe.problem.spec import Spec
from ridgeprobe.subspace.findings import Finding, Ridge, Slopes

NO_STEPS = "no input is continuous and free to vary, so there is no slope to measure"


def in_patch(spec: Spec, patch: Patch) -> Spec:
    """Return the job as the strategy sees it."""
    if not patch.steps:
        raise InvalidInput(f"strategy: {NO_STEPS}: use `auto` or `regression`")
    given = spec.rank if isinstance(spec.rank, dict) else dict.fromkeys(spec.names, spec.rank)
    ranks = {name: min(rank, patch.steps) for name, rank in given.items() if rank}
    return spec.replace(domain=patch.box, rank=ranks)


def lifted(finding: Finding, patch: Patch, domain: FeasibleSet) -> Finding:
    """Restate what was found in the patch, in the domain's own unit coordinates."""
    box = patch.box
    stepped = np.searchsorted(domain.free, box.free)
    centre = patch.balanced(middle_point(box))
    ratios = box.stretch(centre)[0] / domain.stretch(centre)[0, stepped]

    def gradients(rows: Matrix) -> Matrix:
        wide = np.zeros((len(rows), len(domain.free)))
        wide[:, stepped] = rows / ratios
        return domain.tangent(wide, continuous=True)

    slopes, ridge = finding.slopes, finding.ridge
    if slopes:
        ends = patch.balanced(box.from_unit(slopes.directions))
        moves = domain.to_unit(ends) - domain.to_unit(centre)
        lengths = np.linalg.norm(moves, axis=1)
        slopes = Slopes(slopes.runs, moves / lengths[:, None], slopes.values / lengths)
    if ridge:
        # Steps say nothing of the discrete inputs, so the link keeps all of those.
        extra = np.equal.outer(np.flatnonzero(domain.discrete), np.arange(len(domain.free)))
        basis = linalg.qr(gradients(ridge.basis).T, mode="economic")[0].T
        additive = None if ridge.additive is None or len(extra) else gradients(ridge.additive)
        errors = np.r_[ridge.errors, np.zeros(len(extra))]
        ridge = Ridge(np.vstack([basis, extra]), errors, ridge.binding, additive)
    whole = tuple((id_, gradients(row[None])[0]) for id_, row in finding.gradients)
    return replace(finding, ridge=ridge, slopes=slopes, gradients=whole)
