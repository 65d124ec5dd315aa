"""One subspace for many outputs, from the rows of their Jacobian.

A sweep of d steps at one centre gives every output's gradient there, so it can show all k
directions. The matrix of gradients, with a row for each centre and output, has rank k. It is
recovered from a sketch of all its rows and from the few whole rows that FastAnchorWords picks.
"""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from ridgeprobe.base.arrays import Array, Matrix
from ridgeprobe.problem.view import JobView
from ridgeprobe.strategies import costs, gradients
from ridgeprobe.strategies.differences import Differences
from ridgeprobe.strategies.script import Script, room
from ridgeprobe.strategies.sketch import ABOVE_NOISE, Sketch, Sketcher
from ridgeprobe.subspace.anchors import fast_anchor_words
from ridgeprobe.subspace.findings import Ridge
from ridgeprobe.subspace.rank import clear_rank, principal

# With fewer outputs than this, one centre can show only ranks that a plain sketch finds as cheaply.
FEWEST_OUTPUTS = 4
FIRST_WIDTH = 4


def widest_sketch(view: JobView, runs: int, share: float) -> int:
    """Return how many directions to sketch at one centre for this ``share`` of runs, or 0."""
    spare = runs - costs.NOISE_RUNS - view.dim - costs.link_runs(FIRST_WIDTH)
    width = min(
        int(share * runs) - costs.NOISE_RUNS, spare // 2, view.dim, len(view.spec.outputs) + 1
    )
    return width if len(view.spec.outputs) >= FEWEST_OUTPUTS and width >= FIRST_WIDTH else 0


def shared_subspace(sketcher: Sketcher, widest: int, binding: bool) -> Script[bool]:
    """Look for one subspace that holds every output's gradients; say whether there is one."""
    differences, view = sketcher.differences, sketcher.differences.view
    owners = np.array(view.owners or range(len(view.spec.outputs)))[differences.outputs]
    groups = [np.flatnonzero(owners == owner) for owner in np.unique(owners)]
    size, width = 1, FIRST_WIDTH
    while True:
        sketch = yield from sketcher.measure(size, width)
        # Each output counts alike, whatever its units.
        sizes = np.array([np.linalg.norm(differences.slopes[owners == owner]) for owner in owners])
        rows = _rows(sketch.slopes / sizes)
        error = float(np.max(differences.error / sizes))
        rank = clear_rank(view.convex, rows, error)[0]
        if not rank and binding and width == widest:
            rank = view.spec.largest_rank
        doubtful = not rank or (
            width == rank + 1 and linalg.svdvals(rows)[-1] > ABOVE_NOISE * error
        )
        if doubtful and width < widest:
            width = min(width + 1 + width // 6, widest)
        elif not rank or rank > min(rows.shape):
            return False
        # A curve's rank is checked at a second centre. A scalar's own takes one centre more than k.
        elif size < (wanted := 2 if min(map(len, groups)) > rank else rank + 1):
            if (yield from room()) < (wanted - size) * (width + 1) + view.dim + costs.link_runs(
                rank
            ):
                return False
            size = wanted
        else:
            break
    anchors = _anchors(sketch.slopes / sizes, rank)
    steps = len(gradients.stepped_axes(differences, sketch))
    if (yield from room()) < len(anchors) * steps + costs.link_runs(rank):
        return False
    taken = yield from gradients.take_gradients(differences, sketch, anchors)
    strengths, directions = principal(_rows(taken / sizes))
    errors = error / np.maximum(strengths[:rank], error)
    _conclude(differences, sketch, Ridge(directions[:rank], errors, binding), groups)
    differences.findings.strategy = "anchor"
    differences.findings.reason = (
        f"The outputs' gradients share {rank} direction(s), found by {len(anchors)} sweep(s)."
    )
    return True


def _rows(slopes: Array) -> Matrix:
    """Turn (centres, directions, outputs) into a row for each centre and output."""
    return slopes.transpose(0, 2, 1).reshape(-1, slopes.shape[1])


def _anchors(slopes: Array, rank: int) -> list[int]:
    """Return the fewest centres whose rows span the sketch, in the order of their anchor rows."""
    rows = _rows(slopes)
    weakest = gradients.WEAKEST_SHARE * linalg.svdvals(rows)[rank - 1]
    centres = list(dict.fromkeys((fast_anchor_words(rows, rank) // slopes.shape[2]).tolist()))
    for some in (*([centre] for centre in centres), *(centres[:n] for n in range(2, len(centres)))):
        if np.sum(linalg.svdvals(_rows(slopes[some])) >= weakest) >= rank:
            return some
    return centres


def _conclude(
    differences: Differences, sketch: Sketch, shared: Ridge, groups: Sequence[Array]
) -> None:
    """Recover each output's gradients within the ``shared`` subspace, and so its own."""
    view = differences.view
    recovery = np.linalg.pinv(sketch.directions @ shared.basis.T)
    for group in groups:
        reduced = _rows(sketch.slopes[:, :, group]) @ recovery.T
        error = differences.error[group].max() * np.linalg.norm(recovery, 2)
        given = view.spec.of(view.spec.rank, differences.outputs[group[0]])
        turn = principal(reduced)[1][: given or clear_rank(view.convex, reduced, error)[0]]
        ridge = Ridge(turn @ shared.basis, np.sqrt(turn**2 @ shared.errors**2), shared.binding)
        for output in differences.outputs[group]:
            differences.findings.outputs[output].ridge = ridge
