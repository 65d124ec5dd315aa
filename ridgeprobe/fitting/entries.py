"""A curve's runs, which may be too large to copy, as a table no wider than it is long."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ridgeprobe.base.arrays import Matrix
from ridgeprobe.fitting.data import CONSTANT_ULPS
from ridgeprobe.fitting.dataset import Dataset
from ridgeprobe.problem.view import JobView
from ridgeprobe.subspace.rank import principal

BLOCK_NUMBERS = 1 << 22
# The runs and entries on which the leading mode is first guessed.
GLANCED = 256
# A Gram matrix holds no digit of a singular value below this share of the largest.
FAINTEST = 1e-7


def with_leading_score(view: JobView, output: int) -> JobView:
    """Let a curve's score on its leading mode stand for it, where runs are scouted."""
    levels, entries = view.values[:, output], view.runs.curves[output]
    values, good = view.runs.values.copy(), np.flatnonzero(~np.isnan(levels))
    if len(good):
        glance = entries[:, :: 1 + entries.shape[1] // GLANCED][good]
        sizes = np.abs(glance - np.median(glance, axis=0)).max(axis=1)
        usual = glance[sizes <= np.quantile(sizes, 0.9)][:GLANCED]
        mode = principal((usual - usual.mean(axis=0)) / (np.ptp(usual) or 1))[1][0]
        values[good, output] = glance @ (mode * np.copysign(GLANCED**-0.5, mode @ usual.mean(0)))
    values[np.isnan(levels), output] = np.nan
    return replace(view, runs=replace(view.runs, values=values))


class Entries:
    """Row i of the dataset is ``mean + scale·lift(table[i])``, and ``lift`` keeps lengths.

    ``less`` is taken off first: (rows, r) scores, and their (r, size) modes.
    """

    def __init__(
        self, entries: Matrix, dataset: Dataset, less: tuple[Matrix, Matrix] | None
    ) -> None:
        self._entries, self._dataset, self._less = entries, dataset, less
        self.size, count = entries.shape[1], len(dataset.ids)
        self.mean, self.scale = np.zeros(self.size), 1.0
        ends = np.hstack([[b.min(0), b.mean(0), b.max(0)] for _, b in self._blocks()])
        self.mean, self.scale = ends[1], float(np.max(ends[2] - ends[0]))
        self._turn: Matrix | None = None
        if self.scale <= CONSTANT_ULPS * np.spacing(np.abs(ends).max()):
            self.scale, self.table = 1.0, np.zeros((count, 1))
            self._turn = np.zeros((1, count))
            return
        if self.size <= count:
            self.table = np.hstack([block for _, block in self._blocks()])
            return
        squares, axes = np.linalg.eigh(sum(block @ block.T for _, block in self._blocks()))
        kept = squares >= FAINTEST**2 * squares[-1]
        strengths = np.sqrt(np.maximum(squares[kept], 1e-100))
        self.table, self._turn = axes[:, kept] * strengths, (axes[:, kept] / strengths).T

    def _blocks(self) -> Iterator[tuple[slice, Matrix]]:
        used, averaging = self._dataset.used, self._dataset.averaging
        for start in range(0, self.size, step := max(BLOCK_NUMBERS // len(used), 1)):
            own = slice(start, start + step)
            block = averaging @ self._entries[used, own]
            if self._less:
                block -= self._less[0] @ self._less[1][:, own]
            yield own, (block - self.mean[own]) / self.scale

    def lift(self, rows: Matrix) -> Matrix:
        if self._turn is None:
            return rows
        lifted, weights = np.empty((len(rows), self.size)), rows @ self._turn
        for own, block in self._blocks():
            lifted[:, own] = weights @ block
        return lifted
