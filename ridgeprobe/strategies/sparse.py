"""Gradients with few active inputs, from fewer runs than there are inputs."""

import numpy as np

from ridgeprobe.arrays import Array, Matrix
from ridgeprobe.strategies.differences import Differences, Request
from ridgeprobe.strategies.moves import AlongSigns, Centre, random_bytes

FIRST_EQUATIONS, GROWTH = 40, 1.4
# Greedy pursuit can fit anything among thousands of inputs, so some equations only check it.
CHECKS = 8
EQUATIONS_PER_INPUT = 2.5
MOST_ACTIVE = 200


def sparse_gradients(differences: Differences, centres: list[Centre], most: int) -> Array | None:
    """Lengthen the sketch at ``centres`` to at most ``most`` equations each.

    Return the (centres, d, outputs) gradients, or None if no small set of inputs explains them.
    """
    session = differences.session
    tolerance = max(4 * float(np.max(differences.error / differences.slopes)), 1e-3)
    slopes = np.empty((len(centres), 0, len(differences.outputs)))
    most = min(most, int(4 * EQUATIONS_PER_INPUT * MOST_ACTIVE))
    while (done := slopes.shape[1]) < most and most >= FIRST_EQUATIONS:
        count = min(max(int(GROWTH * done), FIRST_EQUATIONS), most)
        bits = random_bytes(session.spec.seed, "sparse", count, -(-session.domain.dim // 8))
        moves = AlongSigns(bits[done:])
        requests = [Request(f"sparse/{c.number}/{done}-{count}", c, moves) for c in centres]
        slopes = np.concatenate([slopes, differences.measure(requests, "sparse")], axis=1)
        table = (slopes / differences.slopes).transpose(1, 0, 2).reshape(count, -1)
        whole = ~np.isnan(table).any(axis=1)
        solution = pursue(
            AlongSigns(bits[whole]).directions(session.domain), table[whole], tolerance
        )
        if solution is not None:
            shaped = solution.reshape(session.dim, len(centres), -1).transpose(1, 0, 2)
            return np.asarray(shaped * differences.slopes)
    return None


def pursue(directions: Matrix, table: Matrix, tolerance: float) -> Matrix | None:
    """Solve ``directions @ X = table`` with few rows of X, by simultaneous matching pursuit."""
    design, data = directions[:-CHECKS], table[:-CHECKS]
    residual, frame = data.copy(), np.empty((len(data), 0))
    support: list[int] = []
    while np.linalg.norm(residual) > tolerance / 4 * np.linalg.norm(data):
        if len(support) >= min(len(data) / EQUATIONS_PER_INPUT, MOST_ACTIVE):
            break
        # Whitening gives a faint direction the same say as the leading one, down to the noise.
        left, strengths, _ = np.linalg.svd(residual, full_matrices=False)
        scores = np.linalg.norm(left[:, strengths > 0.1 * strengths[0]].T @ design, axis=0)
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
