"""The gradient sketch: the same few directional derivatives at each of a few centres.

It is the random projection with which FastAnchorWords begins, paid for in runs.
"""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ridgeprobe.arrays import Array, Matrix, Vector
from ridgeprobe.domain import Ball, Domain
from ridgeprobe.strategies.centres import Centres, TooManyFailures
from ridgeprobe.strategies.costs import SMALLEST_SKETCH
from ridgeprobe.strategies.differences import Differences, Request
from ridgeprobe.strategies.moves import AlongDirections, Centre, random_bytes
from ridgeprobe.strategies.session import Unaffordable

# The fall between singular values that shows a rank. The last value of a matrix is often small by
# chance, so with one spare row the fall must be steep; down to the noise floor, a slight one does.
STEEP_GAP, CLEAR_GAP, GAP_TO_NOISE = 200.0, 30.0, 4.0
# Short of a steep gap, a direction may just be faint at every centre, unless this many are spare.
SURE_SPARE = 3
# What may be left beyond the rank, beside the leading value. Centres on a sphere all lie near
# Ax = 0, where real directions look faint.
BOX_TAIL, BALL_TAIL, NOISY_TAIL = 1e-2, 1e-3, 3e-2


@dataclass(frozen=True)
class Sketch:
    """``slopes`` is (centres, directions, outputs). A rank is None where no gap shows one."""

    centres: list[Centre]
    directions: Matrix
    slopes: Array
    ranks: list[int | None]
    gaps: list[float]


def negligible_tail(domain: Domain) -> float:
    return BALL_TAIL if isinstance(domain, Ball) else BOX_TAIL


def clear_rank(domain: Domain, rows: Matrix, error: float) -> tuple[int | None, float]:
    """Return the rank of ``rows``, whose entries err by ``error``, and the gap that shows it."""
    values: Vector = np.linalg.svd(rows, compute_uv=False)
    if values[0] <= error * sum(np.sqrt(rows.shape)):
        return None, 0.0
    best: tuple[int | None, float] = None, 0.0
    negligible = negligible_tail(domain)
    for rank in range(1, len(values)):
        tail, spare = max(values[rank], 1e-15 * values[0]), len(values) - rank
        gap = float(values[rank - 1] / tail)
        floor = 1.5 * error * sum(np.sqrt(np.array(rows.shape) - rank))
        at_floor = tail <= min(floor, NOISY_TAIL * values[0]) and values[rank - 1] > floor
        needed = STEEP_GAP if spare == 1 else GAP_TO_NOISE if at_floor else CLEAR_GAP
        if (at_floor or tail <= negligible * values[0]) and gap >= max(needed, best[1]):
            best = rank, gap
    return best


def _directions(seed: int, count: int, dim: int) -> Matrix:
    """Return orthonormal rows. Signs would repeat where only two or three inputs are active."""
    raw = random_bytes(seed, "sketch", count, 2 * dim).view("<u2") - 32767.5
    frame, triangle = np.linalg.qr(raw.T)
    return np.asarray((frame * np.sign(triangle.diagonal())).T)


def grow_sketch(differences: Differences, centres: Centres, first: int, largest: int) -> Sketch:
    """Grow from ``first`` centres until every output shows a rank, or there are ``largest``."""
    session = differences.session
    rows: list[Matrix] = []
    size, width = 0, 0

    def larger(size: int) -> int:
        # Doubling overshoots; but runs that fit into one round of the user's machines cost no time.
        grown = max(size + max(1, size // 6), first, SMALLEST_SKETCH)
        while (grown + 1) * (grown + 2) - size * (size + 1) <= session.spec.parallelism:
            grown += 1
        return min(grown, largest)

    while True:
        size, old = larger(size), width
        width = min(size + 1, session.dim)
        directions, chosen = _directions(session.spec.seed, width, session.dim), centres.first(size)
        starts = [old if index < len(rows) else 0 for index in range(size)]
        requests = {
            index: Request(
                f"sketch/{c.number}/{start}-{width}", c, AlongDirections(directions[start:])
            )
            for index, (c, start) in enumerate(zip(chosen, starts, strict=True))
            if start < width
        }
        with suppress(Unaffordable):
            centres.order(larger(size))
        rows += [np.empty((0, len(differences.outputs)))] * (size - len(rows))
        measured = differences.measure(list(requests.values()), "sketch")
        for index, slopes in zip(requests, measured, strict=True):
            rows[index] = np.vstack([rows[index], slopes])
        whole = [index for index, row in enumerate(rows) if not np.isnan(row).any()]
        if len(whole) < max(2, size / 2):
            raise TooManyFailures
        table = np.array([rows[index] for index in whole])
        differences.slopes = np.maximum(np.sqrt(np.mean(table**2, axis=(0, 1))), 1e-300)
        found = [
            clear_rank(session.domain, table[:, :, column], error)
            for column, error in enumerate(differences.error)
        ]
        ranks, gaps = [rank for rank, _ in found], [gap for _, gap in found]
        sure = (rank and (gap >= STEEP_GAP or size - rank >= SURE_SPARE) for rank, gap in found)
        if size == largest or all(sure):
            return Sketch([chosen[index] for index in whole], directions, table, ranks, gaps)
