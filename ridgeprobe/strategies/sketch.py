"""The gradient sketch: the same few directional derivatives at each of a few centres.

It is the random projection with which FastAnchorWords begins, paid for in runs.
"""

from dataclasses import dataclass, replace

import numpy as np

from ridgeprobe.base.arrays import Array, Matrix
from ridgeprobe.strategies.centres import Centres
from ridgeprobe.strategies.costs import SMALLEST_SKETCH
from ridgeprobe.strategies.differences import Differences, Request
from ridgeprobe.strategies.moves import AlongDirections, Centre, random_bytes
from ridgeprobe.strategies.script import Script, give_up
from ridgeprobe.subspace.rank import STEEP_GAP, clear_rank

# Short of a steep gap, a direction may just be faint at every centre, unless this many are spare.
SURE_SPARE = 3
# One sketch in dozens has a last singular value that is tiny by chance. If it is still this many
# times a slope's error, a steep gap before it needs a second spare centre.
ABOVE_NOISE = 100


@dataclass(frozen=True)
class Sketch:
    """``slopes`` is (centres, directions, outputs). A rank is None where no gap shows one."""

    centres: list[Centre]
    directions: Matrix
    slopes: Array
    ranks: list[int | None]
    gaps: list[float]


def _directions(seed: int, count: int, dim: int) -> Matrix:
    """Return orthonormal rows. Signs would repeat where only two or three inputs are active."""
    raw = random_bytes(seed, "sketch", count, 2 * dim).view("<u2") - 32767.5
    frame, triangle = np.linalg.qr(raw.T)
    return np.asarray((frame * np.sign(triangle.diagonal())).T)


class Sketcher:
    """Measures a sketch that only ever grows, and asks for no slope twice."""

    def __init__(self, differences: Differences, centres: Centres) -> None:
        self.differences, self.centres = differences, centres
        self._rows: list[Matrix] = []

    def measure(self, size: int, width: int, then: int = 0) -> Script[Sketch]:
        """Return the sketch without ranks. The next one's centres, ``then``, share its round."""
        differences, view = self.differences, self.differences.view
        directions = _directions(view.spec.seed, width, view.dim)
        chosen = yield from self.centres.first(size)
        self._rows += [np.empty((0, len(differences.outputs)))] * (size - len(self._rows))
        requests = {
            index: Request(
                f"sketch/{c.number}/{start}-{width}", c, AlongDirections(directions[start:])
            )
            for index, c in enumerate(chosen)
            if (start := len(self._rows[index])) < width
        }
        yield from self.centres.order(then)
        measured = yield from differences.measure(list(requests.values()), "sketch")
        for index, slopes in zip(requests, measured, strict=True):
            self._rows[index] = np.vstack([self._rows[index], slopes])
        rows = [row[:width] for row in self._rows[:size]]
        whole = [index for index, row in enumerate(rows) if not np.isnan(row).any()]
        if len(whole) < max(min(2, size), size / 2):
            yield from give_up("successes")
        table = np.array([rows[index] for index in whole])
        # One centre's few slopes say too little of how steep the simulator usually is.
        steepness = np.maximum(np.sqrt(np.mean(table**2, axis=(0, 1))), 1e-300)
        differences.slopes = steepness if size > 1 else np.maximum(steepness, differences.slopes)
        return Sketch([chosen[index] for index in whole], directions, table, [], [])


def grow_sketch(sketcher: Sketcher, first: int, largest: int) -> Script[Sketch]:
    """Grow from ``first`` centres until every output shows a rank, or there are ``largest``."""
    differences, view, size = sketcher.differences, sketcher.differences.view, 0

    def larger(size: int) -> int:
        # Doubling overshoots; but runs that fit into one round of the user's machines cost no time.
        grown = max(size + max(1, size // 6), first, SMALLEST_SKETCH)
        while (grown + 1) * (grown + 2) - size * (size + 1) <= view.spec.parallelism:
            grown += 1
        return min(grown, largest)

    while True:
        size = larger(size)
        sketch = yield from sketcher.measure(size, min(size + 1, view.dim), larger(size))
        table = sketch.slopes
        found = [
            clear_rank(view.convex, table[:, :, column], error)
            for column, error in enumerate(differences.error)
        ]
        lasts = np.linalg.svd(table.transpose(2, 0, 1), compute_uv=False)[:, -1]
        chances = lasts > ABOVE_NOISE * differences.error
        sure = (
            rank and size - rank >= (1 + chance if gap >= STEEP_GAP else SURE_SPARE)
            for (rank, gap), chance in zip(found, chances, strict=True)
        )
        if size == largest or all(sure):
            return replace(sketch, ranks=[k for k, _ in found], gaps=[gap for _, gap in found])
