"""Valid points of a space near a given one, and with given reduced coordinates."""

import numpy as np
from scipy import sparse

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.problem.box import least_norm
from ridgeprobe.problem.space.coordinates import Coordinates
from ridgeprobe.problem.space.joint import Joint
from ridgeprobe.problem.space.polytope import nearest
from ridgeprobe.problem.space.ties import Constrained

# A projection aims this far inside an inequality, in unit coordinates: its solver is that inexact.
INSET = 1e-7
# How many settings of the discrete inputs are tried for a preimage, from how many draws.
SETTINGS, DRAWS = 12, 256


def _rows(axes: Coordinates, tie: Constrained) -> tuple[Matrix, Matrix]:
    """Return a tie's constraints in unit coordinates, each of length 1, with their ranges."""
    own, polytope = np.searchsorted(axes.free, tie.inputs), tie.polytope
    rows = polytope.weights * axes.scales[own]
    lengths = np.linalg.norm(rows, axis=1)
    ranges = (polytope.ranges - polytope.weights @ axes.centres[own]) / lengths
    return rows / lengths[:, None], _inset(ranges, (rows != 0) @ ~polytope.whole)


def unit_constraints(axes: Coordinates, joint: Joint) -> tuple[Matrix, Matrix]:
    blocks, ranges = [np.empty((0, len(axes.free)))], [np.empty((2, 0))]
    for tie in joint.constrained:
        rows, limits = _rows(axes, tie)
        blocks.append(np.zeros((len(rows), len(axes.free))))
        blocks[-1][:, np.searchsorted(axes.free, tie.inputs)] = rows
        ranges.append(limits)
    return np.vstack(blocks), np.hstack(ranges)


def _inset(ranges: Matrix, loose: Vector | bool = True) -> Matrix:
    return np.asarray(
        ranges + np.outer([INSET, -INSET], loose * (np.diff(ranges, axis=0) > 4 * INSET))
    )


def confined(axes: Coordinates, joint: Joint, unit: Matrix, spans: Matrix) -> Matrix:
    """Round the discrete inputs, and project the others into ``spans`` and the constraints."""
    points = axes.from_unit(np.clip(unit, *spans))
    for tie in joint.constrained:
        own = np.searchsorted(axes.free, tie.inputs)
        (rows, ranges) = _rows(axes, tie)
        system = sparse.csr_array(
            sparse.vstack([sparse.csr_array(rows), sparse.eye_array(len(own))])
        )
        for row in np.flatnonzero(~tie.polytope.holds(points[:, tie.inputs])):
            kept = (points[row, tie.inputs] - axes.centres[own]) / axes.scales[own]
            bounds = np.where(tie.polytope.whole, kept, _inset(spans[:, own]))
            found = nearest(unit[row, own], system, np.hstack([ranges, bounds]))
            moved = axes.centres[own] + axes.scales[own] * (kept if found is None else found)
            moved = tie.polytope.balanced(np.where(tie.polytope.whole, np.round(moved), moved))
            moved = np.clip(moved, *tie.marginals.support)
            valid = tie.polytope.holds(moved[None])[0]
            points[row, tie.inputs] = moved if valid else joint.valid_box[0, tie.inputs]
    return axes.to_unit(points)


def preimages(
    axes: Coordinates, joint: Joint, basis: Matrix, reduced: Matrix, spans: Matrix
) -> Matrix:
    """Fix the discrete inputs at likely settings in turn, and solve for the others."""
    blocks, ranges = [sparse.csr_array(basis)], []
    for tie in joint.constrained:
        rows, limits = _rows(axes, tie)
        spread = sparse.eye_array(basis.shape[1], format="csr")[
            np.searchsorted(axes.free, tie.inputs)
        ]
        blocks.append(sparse.csr_array(rows) @ spread)
        ranges.append(limits)
    system = sparse.csr_array(sparse.vstack([*blocks, sparse.eye_array(basis.shape[1])]))
    drawn = axes.to_unit(joint.draw(np.random.default_rng(0), DRAWS))

    def solved(target: Vector, setting: Vector) -> Vector:
        bounds = np.where(axes.discrete, setting, spans)
        unit: Vector | None = least_norm(basis, target[None], bounds)[0]
        if joint.constrained:
            unit = nearest(0 * setting, system, np.hstack([[target, target], *ranges, bounds]))
        return np.asarray(
            confined(axes, joint, (setting if unit is None else unit)[None], spans)[0]
        )

    found = confined(axes, joint, least_norm(basis, reduced, spans), spans)
    for row, target in enumerate(reduced):
        likely = drawn[np.argsort(np.linalg.norm(drawn @ basis.T - target, axis=1))]
        settings = np.vstack([found[row], likely])
        distinct = np.sort(np.unique(settings[:, axes.discrete], axis=0, return_index=True)[1])
        for setting in settings[distinct[:SETTINGS]]:
            unit = solved(target, setting)
            misses = [np.abs(basis @ u - target).max(initial=0) for u in (found[row], unit)]
            if misses[1] < max(misses[0], INSET):
                found[row] = unit
            if misses[1] < INSET:
                break
    return found
