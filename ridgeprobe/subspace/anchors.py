"""FastAnchorWords (Arora et al., 2013): find the vertices of the simplex that holds some points."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linprog, nnls

from ridgeprobe.base.arrays import Indices, Matrix
from ridgeprobe.base.containers import as_numbers
from ridgeprobe.errors import InvalidInput

# Arora et al. project to about this many dimensions.
PROJECTION = 1000
# A column this small beside the largest is an input that hardly matters; its direction is noise.
NEGLIGIBLE_COLUMN = 1e-3
# How far below zero a weight may be, beside the largest, in a basis still called non-negative.
SEPARABLE_SLACK = 1e-2


def fast_anchor_words(
    points: ArrayLike,
    count: int,
    *,
    projection: int = PROJECTION,
    clean_up: bool = True,
    seed: int = 0,
) -> Indices:
    """Return the rows of the (n, d) ``points`` that are its ``count`` anchors, in O(n·d·count).

    Each anchor is the point farthest from the span of those before it. The clean-up pass then
    picks each again, as the point farthest from the span of all the others. Points in more than
    ``projection`` dimensions are first projected at random to that many.
    """
    cloud = _matrix(points, "points")
    if not 1 <= count <= min(*cloud.shape, projection):
        raise InvalidInput(f"count: give 1 to {min(*cloud.shape, projection)}, not {count}")
    if cloud.shape[1] > projection:
        cloud = cloud @ np.random.default_rng(seed).standard_normal((cloud.shape[1], projection))
    # ``basis`` spans the anchors, ``shadows`` are the points in it, and ``gaps`` their squared
    # distances from it. Each change of the span then costs one pass over the points.
    basis, shadows = np.zeros((count, cloud.shape[1])), np.zeros((count, len(cloud)))
    gaps = np.einsum("ij,ij->i", cloud, cloud)
    anchors = np.full(count, -1, np.intp)

    def take_farthest(slot: int, row: int) -> None:
        anchors[slot] = -1
        open_gaps = gaps.copy()
        open_gaps[anchors[anchors >= 0]] = -np.inf
        anchors[slot] = open_gaps.argmax()
        direction = cloud[anchors[slot]]
        for _ in range(2):  # A second pass of Gram-Schmidt restores orthogonality to rounding.
            direction = direction - basis[:row].T @ (basis[:row] @ direction)
        basis[row] = direction / (np.linalg.norm(direction) or 1)
        shadows[row] = cloud @ basis[row]
        gaps[:] -= shadows[row] ** 2

    for slot in range(count):
        take_farthest(slot, slot)
    for slot in range(count if clean_up else 0):
        # Reflect the basis so that its last row is the part that only this anchor spans.
        normal = np.linalg.qr(shadows[:, np.delete(anchors, slot)], mode="complete")[0][:, -1]
        normal[-1] += np.copysign(1, normal[-1])
        normal *= np.sqrt(2) / np.linalg.norm(normal)
        basis -= np.outer(normal, normal @ basis)
        shadows -= np.outer(normal, normal @ shadows)
        gaps += shadows[-1] ** 2
        take_farthest(slot, count - 1)
    return anchors


def convex_coefficients(points: ArrayLike, vertices: ArrayLike) -> Matrix:
    """Return the (n, K) convex combinations of the K ``vertices`` nearest to each of n points."""
    cloud, corners = _matrix(points, "points"), _matrix(vertices, "vertices")
    if cloud.shape[1] != corners.shape[1]:
        raise InvalidInput("points and vertices need the same number of columns")
    middle = corners.mean(axis=0)
    frame, triangle = np.linalg.qr((corners - middle).T)
    scale = np.abs(triangle).max() or 1
    target = np.append(np.zeros(len(triangle)), 1)
    coefficients = np.empty((len(cloud), len(corners)))
    for row, shadow in zip(coefficients, cloud @ frame - middle @ frame, strict=True):
        # The least-norm point of a hull is a non-negative least-squares solution, rescaled.
        system = np.vstack([(triangle - shadow[:, None]) / scale, np.ones(len(corners))])
        weights = nnls(system, target, maxiter=30 * len(corners))[0]
        row[:] = weights / weights.sum()
    return coefficients


def robustness(vertices: ArrayLike) -> float:
    """Return γ: the least distance from a vertex to the convex hull of the others."""
    corners = _matrix(vertices, "vertices")
    if len(corners) < 2:
        raise InvalidInput("vertices: give at least two")
    distances = []
    for index, corner in enumerate(corners):
        others = np.delete(corners, index, axis=0)
        distances.append(np.linalg.norm(convex_coefficients([corner], others) @ others - corner))
    return float(min(distances))


@dataclass(frozen=True)
class AnchorInputs:
    """``directions[i]`` is a unit vector in which, of all the anchors, only ``inputs[i]`` appears.

    If ``separable``, these are the rows of the one non-negative separable A with this row space.
    """

    inputs: Indices
    directions: Matrix
    separable: bool


def anchor_inputs(basis: ArrayLike) -> AnchorInputs:
    """Pick k inputs that alone can steer every direction of the (k, d) ``basis``."""
    rows = _matrix(basis, "basis")
    lengths = np.linalg.norm(rows, axis=0)
    live = np.flatnonzero(lengths > NEGLIGIBLE_COLUMN * lengths.max())
    if len(live) < len(rows):
        live = np.arange(rows.shape[1])
    columns = rows[:, live].T
    for cloud in (_on_hyperplane(columns), columns):
        if cloud is None:
            continue
        inputs = live[fast_anchor_words(cloud, len(rows))]
        directions = np.linalg.pinv(rows[:, inputs]) @ rows
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        separable = bool(directions.min() >= -SEPARABLE_SLACK * directions.max())
        if separable:
            break
    return AnchorInputs(inputs, directions, separable)


def _on_hyperplane(columns: Matrix) -> Matrix | None:
    """Scale the rows onto one hyperplane, so that a cone's edges become a simplex's vertices."""
    count, rank = columns.shape
    units = columns / np.maximum(np.linalg.norm(columns, axis=1, keepdims=True), 1e-300)
    # Find the normal w, within a box, that maximises the least margin t ≤ w·column.
    programme = linprog(
        np.append(np.zeros(rank), -1),
        A_ub=np.column_stack([-units, np.ones(count)]),
        b_ub=np.zeros(count),
        bounds=(-1, 1),
    )
    if programme.x is None or programme.x[-1] < 1e-6:
        return None
    return np.asarray(units / (units @ programme.x[:-1])[:, None])


def _matrix(array: ArrayLike, field: str) -> Matrix:
    matrix = as_numbers(array, field)
    if matrix.ndim != 2 or not matrix.size or not np.isfinite(matrix).all():
        raise InvalidInput(f"{field}: give a non-empty two-dimensional array of finite numbers")
    return matrix
