"""Measurement operators Φ from (d, m_X) matrices to m_Φ numbers."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from scipy import sparse

from ridgeprobe.base.arrays import Array, Indices, Mask, Matrix, Vector

# Signs are unpacked to float32 in blocks of this many, and kept if the whole is at most `CACHED`.
BLOCK = 1 << 21
CACHED = 1 << 26


class Operator(Protocol):
    """A linear map Φ from matrices of ``shape`` to vectors of length ``size``."""

    shape: tuple[int, int]
    size: int

    def apply(self, matrix: Matrix) -> Vector:
        """Return Φ(matrix)."""

    def adjoint(self, vector: Vector) -> Matrix:
        """Return Φ*(vector)."""

    def in_left(self, right: Matrix) -> Matrix | sparse.csr_array:
        """Return the matrix of L.ravel() ↦ Φ(L Rᵀ), for the (m_X, k) factor R."""

    def in_right(self, left: Matrix) -> Matrix | sparse.csr_array:
        """Return the matrix of R.ravel() ↦ Φ(L Rᵀ), for the (d, k) factor L."""


class SignOperator:
    """Affine measurements: Φ(X)_i = Σ_j φ_ijᵀ X[:, j], with entries ±1/√m_Φ (eq. 3.3).

    ``bits`` is (m_Φ, m_X, ⌈d/8⌉), packed by ``numpy.packbits``; a set bit is a plus. Where the
    (m_Φ, m_X) ``kept`` is False, that term is left out of its sum. With ``intercept`` the mean
    measurement is removed, and with it any error that all of them share: subtract the data's too.
    """

    def __init__(
        self, bits: Array, dim: int, *, kept: Mask | None = None, intercept: bool = False
    ) -> None:
        self.shape, self.size = (dim, bits.shape[1]), len(bits)
        self._bits, self._kept, self._intercept = bits, kept, intercept
        self._cache: Array | None = None
        if self.size * dim * bits.shape[1] <= CACHED:
            self._cache = self._unpack(slice(None))

    def _unpack(self, rows: slice) -> Array:
        signs = np.unpackbits(self._bits[rows], axis=2, count=self.shape[0]).view(np.int8)
        signs += signs
        signs -= 1
        if self._kept is not None:
            signs[~self._kept[rows]] = 0
        return signs.astype(np.float32)

    def _blocks(self) -> Iterator[tuple[slice, Array]]:
        if self._cache is not None:
            yield slice(None), self._cache
            return
        step = max(1, BLOCK // (self.shape[0] * self.shape[1]))
        for start in range(0, self.size, step):
            rows = slice(start, start + step)
            yield rows, self._unpack(rows)

    def _finish(self, measured: Array) -> Array:
        if self._intercept:
            measured -= measured.mean(axis=0)
        measured /= np.sqrt(self.size)
        return measured

    def apply(self, matrix: Matrix) -> Vector:
        flat = matrix.T.astype(np.float32).ravel()
        measured = np.empty(self.size)
        for rows, signs in self._blocks():
            measured[rows] = signs.reshape(len(signs), -1) @ flat
        return self._finish(measured)

    def adjoint(self, vector: Vector) -> Matrix:
        weights = self._finish(vector.astype(float)).astype(np.float32)
        total = np.zeros(self.shape[0] * self.shape[1])
        for rows, signs in self._blocks():
            total += weights[rows] @ signs.reshape(len(signs), -1)
        return total.reshape(self.shape[::-1]).T

    def in_left(self, right: Matrix) -> Matrix:
        design = np.empty((self.size, self.shape[0], right.shape[1]))
        for rows, signs in self._blocks():
            design[rows] = signs.transpose(0, 2, 1) @ right.astype(np.float32)
        return self._finish(design.reshape(self.size, -1))

    def in_right(self, left: Matrix) -> Matrix:
        design = np.empty((self.size, self.shape[1] * left.shape[1]))
        for rows, signs in self._blocks():
            flat = signs.reshape(-1, self.shape[0]) @ left.astype(np.float32)
            design[rows] = flat.reshape(len(signs), -1)
        return self._finish(design)


class EntryOperator:
    """Subset selection, or matrix completion: Φ(X)_i = X[rows[i], columns[i]], each entry once."""

    def __init__(self, shape: tuple[int, int], rows: Indices, columns: Indices) -> None:
        self.shape, self.size, self.rows, self.columns = shape, len(rows), rows, columns

    def apply(self, matrix: Matrix) -> Vector:
        return np.asarray(matrix[self.rows, self.columns])

    def adjoint(self, vector: Vector) -> Matrix:
        matrix = np.zeros(self.shape)
        matrix[self.rows, self.columns] = vector
        return matrix

    def in_left(self, right: Matrix) -> sparse.csr_array:
        return self._design(right[self.columns], self.rows, self.shape[0])

    def in_right(self, left: Matrix) -> sparse.csr_array:
        return self._design(left[self.rows], self.columns, self.shape[1])

    def _design(self, known: Matrix, unknown: Indices, count: int) -> sparse.csr_array:
        rank = known.shape[1]
        places = (unknown[:, None] * rank + np.arange(rank)).ravel()
        starts = np.arange(self.size + 1) * rank
        return sparse.csr_array((known.ravel(), places, starts), shape=(self.size, count * rank))


def operator_norm(operator: Operator, iterations: int = 20) -> float:
    """Return ‖Φ‖ by power iteration, rounded up so that step sizes built on it are safe."""
    vector = np.random.default_rng(0).standard_normal(operator.size)
    for _ in range(iterations):
        vector = operator.apply(operator.adjoint(vector / np.linalg.norm(vector)))
    return 1.05 * float(np.sqrt(np.linalg.norm(vector)))
