"""Maps that act on a matrix's singular values."""

import numpy as np

from ridgeprobe.base.arrays import Matrix, Vector


def shrink(matrix: Matrix, threshold: float) -> Matrix:
    """Lower every singular value by ``threshold``, to zero at least: the nuclear norm's prox."""
    if matrix.shape[0] < matrix.shape[1]:
        return shrink(matrix.T, threshold).T
    # Gradient matrices are thin, and their small Gram matrix is far cheaper than an SVD.
    squares, right = np.linalg.eigh(matrix.T @ matrix)
    above = squares > threshold**2
    right = right[:, above]
    return np.asarray(matrix @ ((right * (1 - threshold / np.sqrt(squares[above]))) @ right.T))


def truncate(matrix: Matrix, rank: int) -> tuple[Matrix, Vector, Matrix]:
    """Return the ``rank`` leading left vectors (d, k), singular values and right vectors (m, k)."""
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    return left[:, :rank], values[:rank], right[:rank].T
