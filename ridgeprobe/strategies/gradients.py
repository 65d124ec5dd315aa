"""Whole gradients, taken only at the centres that FastAnchorWords picks from the sketch."""

import numpy as np
from scipy import linalg

from ridgeprobe.base.arrays import Array, Indices, Matrix
from ridgeprobe.strategies.costs import CHECKING_EQUATIONS
from ridgeprobe.strategies.differences import Differences, Request
from ridgeprobe.strategies.moves import AlongAxes
from ridgeprobe.strategies.script import Script
from ridgeprobe.strategies.sketch import Sketch
from ridgeprobe.subspace.anchors import fast_anchor_words

# Solving the sketch's equations for missing components magnifies errors about √d times, so they
# replace axis steps only where a slope is at least this accurate.
CLEAN = 1e-4
# Anchors must keep this share of the sketch's weakest direction, for every output.
WEAKEST_SHARE = 0.02


def choose_anchors(sketch: Sketch, ranks: dict[int, int]) -> list[int]:
    """Return the fewest rows of the sketch whose gradients span each column's ``ranks``."""
    tables = {column: sketch.slopes[:, :, column] for column in ranks}
    joint = np.hstack([table / np.linalg.norm(table) for table in tables.values()])
    anchors: list[int] = fast_anchor_words(joint, min(max(ranks.values()), *joint.shape)).tolist()
    for column, table in tables.items():
        rank = min(ranks[column], *table.shape)
        weakest = WEAKEST_SHARE * linalg.svdvals(table)[rank - 1]
        while len(anchors) < len(table) and linalg.svdvals(table[anchors])[rank - 1] < weakest:
            anchors.append(farthest_row(table, anchors, rank - 1))
    return anchors


def farthest_row(table: Matrix, taken: list[int], rank: int) -> int:
    """Return the row not yet ``taken`` that is farthest off their ``rank`` leading directions."""
    span = np.linalg.svd(table[taken], full_matrices=False)[2][:rank]
    distances = np.linalg.norm(table - table @ span.T @ span, axis=1)
    distances[taken] = -1
    return int(distances.argmax())


def stepped_axes(differences: Differences, sketch: Sketch) -> Indices:
    """Return the axes that need a step: all but those that the sketch determines best."""
    clean = np.all(differences.error <= CLEAN * differences.slopes)
    spared = max(len(sketch.directions) - CHECKING_EQUATIONS, 0) if clean else 0
    return np.sort(linalg.qr(sketch.directions, mode="r", pivoting=True)[1][spared:]).astype(
        np.intp
    )


def take_gradients(differences: Differences, sketch: Sketch, anchors: list[int]) -> Script[Array]:
    """Return the (anchors, d, outputs) gradients, in unit coordinates."""
    axes = stepped_axes(differences, sketch)
    centres = [sketch.centres[anchor] for anchor in anchors]
    name = f"{len(axes)}of{len(sketch.directions)}"
    requests = [Request(f"gradient/{c.number}/{name}", c, AlongAxes(axes)) for c in centres]
    gradients = np.full((len(anchors), differences.view.dim, len(differences.outputs)), np.nan)
    gradients[:, axes] = yield from differences.measure(requests, "gradients")
    for gradient, anchor in zip(gradients, anchors, strict=True):
        unknown = np.isnan(gradient).any(axis=1)
        gradient[unknown] = 0
        rest = sketch.slopes[anchor] - sketch.directions @ gradient
        gradient[unknown] = np.linalg.lstsq(sketch.directions[:, unknown], rest)[0]
    return gradients


def span_miss(sketch: Sketch, column: int, basis: Matrix) -> float:
    """Return the share of the sketch, anchors or not, that no gradient in the span explains."""
    table, seen = sketch.slopes[:, :, column].T, sketch.directions @ basis.T
    return float(
        np.linalg.norm(table - seen @ np.linalg.lstsq(seen, table)[0]) / np.linalg.norm(table)
    )
