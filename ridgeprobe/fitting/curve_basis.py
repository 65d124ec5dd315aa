"""A curve's runs, which may be too large to copy, as a table of their principal components."""

from collections.abc import Iterator

import numpy as np

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.fitting.observations import CONSTANT_ULPS
from ridgeprobe.fitting.prepare.output import Prepared
from ridgeprobe.subspace.rank import principal

BLOCK_NUMBERS = 1 << 22
# A Gram matrix holds no digit of a singular value below this share of the largest.
FAINTEST = 1e-7


class CurveBasis:
    """Row i of the observations is mean + scale·lift(table[i]), and ``lift`` keeps lengths.

    ``entries`` has a row for each run's id. The ``table``'s columns are uncorrelated, largest
    first, with a mean variance of 1. ``less`` is taken off first: (rows, r) scores and their (r,
    size) modes.
    """

    def __init__(
        self, entries: Matrix, prepared: Prepared, less: tuple[Matrix, Matrix] | None = None
    ) -> None:
        self._entries, self._prepared, self._less = entries, prepared, less
        self.size, count = entries.shape[1], len(prepared.observations)
        self.mean, self.scale = np.zeros(self.size), 1.0
        low, mean, high = np.hstack([[b.min(0), b.mean(0), b.max(0)] for _, b in self._blocks()])
        self.mean, span = mean, float(np.max(high - low))
        # Either the (r, size) axes themselves, or the (r, rows) combinations of runs that make
        # them.
        self._axes: Matrix | None = None
        self._combinations = np.empty((0, count))
        self.constant = span <= CONSTANT_ULPS * np.spacing(np.abs([low, high]).max())
        if self.constant:
            self.table, self._axes = np.zeros((count, 1)), np.zeros((1, self.size))
            return
        self.scale = span
        table = self._by_svd() if self.size <= count else self._by_snapshots()
        spread = float(np.sqrt(np.mean(table**2)))
        self.table, self.scale = table / spread, span * spread
        self._combinations *= spread

    def lift(self, rows: Matrix) -> Matrix:
        """Map (k, r) rows of the table to (k, size) entries."""
        if self._axes is not None:
            return np.asarray(rows @ self._axes)
        lifted = np.empty((len(rows), self.size))
        weights = rows @ self._combinations
        for own, block in self._blocks():
            lifted[:, own] = weights @ block
        return lifted

    def scatters(self) -> Vector:
        """Return the RMS distance of each row's runs from their mean, over the scale."""
        prepared = self._prepared
        found = np.zeros(len(prepared.observations))
        for row in np.flatnonzero(prepared.observations.counts > 1):
            runs = self._entries[prepared.runs.ids[prepared.averaging[[row]].indices]]
            found[row] = np.sqrt(np.sum(((runs - runs[0]) / self.scale).var(axis=0)))
        return found

    def _by_svd(self) -> Matrix:
        centred = np.hstack([block for _, block in self._blocks()])
        strengths, axes = principal(centred)
        self._axes = axes[strengths >= FAINTEST * strengths[0]]
        return np.asarray(centred @ self._axes.T)

    def _by_snapshots(self) -> Matrix:
        """Sirovich's (1987) method, from the runs' Gram matrix."""
        squares, vectors = np.linalg.eigh(sum(block @ block.T for _, block in self._blocks()))
        kept = np.flatnonzero(squares >= FAINTEST**2 * squares[-1])[::-1]
        strengths = np.sqrt(squares[kept])
        self._combinations = (vectors[:, kept] / strengths).T
        return np.asarray(vectors[:, kept] * strengths)

    def _blocks(self) -> Iterator[tuple[slice, Matrix]]:
        """Yield the rows, less the mean and over the scale, a few columns at a time."""
        run_ids, averaging = self._prepared.runs.ids, self._prepared.averaging
        step = max(BLOCK_NUMBERS // len(run_ids), 1)
        for start in range(0, self.size, step):
            own = slice(start, start + step)
            block = averaging @ self._entries[run_ids, own]
            if self._less:
                block -= self._less[0] @ self._less[1][:, own]
            yield own, (block - self.mean[own]) / self.scale
