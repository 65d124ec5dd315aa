"""Sparse recovery of gradients."""

import numpy as np

from ridgeprobe.base.arrays import Matrix

# Greedy pursuit can fit anything among thousands of inputs, so some equations only check it.
CHECKS = 8
EQUATIONS_PER_INPUT = 2.5
MOST_ACTIVE = 200


def pursue(directions: Matrix, table: Matrix, tolerance: float) -> Matrix | None:
    """Solve ``directions @ X = table`` with few rows of X, by simultaneous matching pursuit."""
    design, data = directions[:-CHECKS], table[:-CHECKS]
    residual, frame = data.copy(), np.empty((len(data), 0))
    support: list[int] = []
    # Ranking the inputs needs few digits, and its time goes on reading the design.
    rough = (design / (np.abs(design).max(initial=0) or 1)).astype(np.float32)
    while np.linalg.norm(residual) > tolerance / 4 * np.linalg.norm(data):
        if len(support) >= min(len(data) / EQUATIONS_PER_INPUT, MOST_ACTIVE):
            break
        # Whitening gives a faint direction the same say as the leading one, down to the noise.
        left, strengths, _ = np.linalg.svd(residual, full_matrices=False)
        leading = left[:, strengths > 0.1 * strengths[0]].T.astype(np.float32)
        scores = np.linalg.norm(leading @ rough, axis=0)
        scores[support] = -1
        support.append(int(scores.argmax()))
        column = design[:, support[-1]] - frame @ (frame.T @ design[:, support[-1]])
        frame = np.column_stack([frame, column / (np.linalg.norm(column) or 1)])
        residual -= np.outer(frame[:, -1], frame[:, -1] @ residual)
    if not support:
        return None
    misses = (
        table[-CHECKS:]
        - directions[-CHECKS:, support] @ np.linalg.lstsq(design[:, support], data)[0]
    )
    if np.sqrt(np.mean(misses**2)) > tolerance * np.sqrt(np.mean(table**2)):
        return None
    solution = np.zeros((directions.shape[1], table.shape[1]))
    solution[support] = np.linalg.lstsq(directions[:, support], table)[0]
    return solution
