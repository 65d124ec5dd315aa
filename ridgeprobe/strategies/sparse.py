"""Gradients with few active inputs, from fewer runs than there are inputs."""

import numpy as np

from ridgeprobe.base.arrays import Array
from ridgeprobe.strategies.differences import Differences, Request
from ridgeprobe.strategies.moves import AlongSigns, Centre, random_bytes
from ridgeprobe.strategies.script import Script
from ridgeprobe.subspace.pursuit import EQUATIONS_PER_INPUT, MOST_ACTIVE, pursue

FIRST_EQUATIONS, GROWTH = 40, 1.4


def sparse_gradients(
    differences: Differences, centres: list[Centre], most: int
) -> Script[Array | None]:
    """Lengthen the sketch at ``centres`` to at most ``most`` equations each.

    Return the (centres, d, outputs) gradients, or None if no small set of inputs explains them.
    """
    view = differences.view
    tolerance = max(4 * float(np.max(differences.error / differences.slopes)), 1e-3)
    slopes = np.empty((len(centres), 0, len(differences.outputs)))
    most = min(most, int(4 * EQUATIONS_PER_INPUT * MOST_ACTIVE))
    while (done := slopes.shape[1]) < most and most >= FIRST_EQUATIONS:
        count = min(max(int(GROWTH * done), FIRST_EQUATIONS), most)
        bits = random_bytes(view.spec.seed, "sparse", count, -(-view.convex.dim // 8))
        moves = AlongSigns(bits[done:])
        requests = [Request(f"sparse/{c.number}/{done}-{count}", c, moves) for c in centres]
        measured = yield from differences.measure(requests, "sparse")
        slopes = np.concatenate([slopes, measured], axis=1)
        table = (slopes / differences.slopes).transpose(1, 0, 2).reshape(count, -1)
        whole = ~np.isnan(table).any(axis=1)
        solution = pursue(AlongSigns(bits[whole]).directions(view.convex), table[whole], tolerance)
        if solution is not None:
            shaped = solution.reshape(view.dim, len(centres), -1).transpose(1, 0, 2)
            return np.asarray(shaped * differences.slopes)
    return None
