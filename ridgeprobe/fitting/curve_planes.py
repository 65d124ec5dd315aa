"""Give a plane of its own to each entry of a curve that the shared fit follows far worse.

Principal components are fitted for the entries that vary most. A small one, as at the start of a
transient, takes their errors with it, though it may be nearly linear.
"""

from dataclasses import dataclass

import numpy as np

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.base.measures import rms
from ridgeprobe.fitting.prepare.output import Prepared
from ridgeprobe.posterior import Linear
from ridgeprobe.posterior.modes import Modes, Single

# A plane needs this many runs for each of its terms, and must leave under this share of the error.
RUNS_PER_TERM, CLEARLY = 2, 0.5
# An entry that the shared fit misses by less than this share of its spread is left to it.
GOOD_ENOUGH = 0.01
BLOCK_NUMBERS = 1 << 22


@dataclass(frozen=True)
class Planes:
    """These ``entries`` are ``means`` plus modes·basis, with (h, entries) held-out ``misses``."""

    entries: Indices
    means: Vector
    modes: Modes
    basis: Matrix
    misses: Matrix


def better_planes(prepared: Prepared, curves: Matrix, held: Indices, rmse: Vector) -> Planes | None:
    """``rmse`` is each entry's error at the ``held`` rows. A plane leaves each out alone."""
    points, size = prepared.observations.points, curves.shape[1]
    if len(points) < RUNS_PER_TERM * (points.shape[1] + 1):
        return None
    middle, rows = points.mean(axis=0), np.arange(len(points))
    solver = np.linalg.pinv(points - middle, 1e-8)
    leverages = np.einsum("ij,ji->i", points - middle, solver)[held, None] + 1 / len(points)
    entries, means, slopes, misses = [], [], [], []
    for some in np.array_split(np.arange(size), 1 + size * len(rows) // BLOCK_NUMBERS):
        values = prepared.averaged(curves, rows, some)
        values = values - (mean := values.mean(axis=0))
        own = solver @ values
        left_out = ((points[held] - middle) @ own - values[held]) / np.maximum(1 - leverages, 1e-3)
        spreads, errors = rms(values), rms(left_out)
        better = (
            (errors < CLEARLY * rmse[some]) & (rmse[some] > GOOD_ENOUGH * spreads) & (spreads > 0)
        )
        entries.append(some[better])
        means.append(mean[better])
        slopes.append(own[:, better])
        misses.append(left_out[:, better])
    if not len(chosen := np.concatenate(entries)):
        return None
    directions, sizes, axes = np.linalg.svd(np.hstack(slopes), full_matrices=False)
    heads = tuple(Single(Linear(direction)) for direction in directions.T)
    modes = Modes(heads, tuple(np.diag(sizes)[:, None]), -middle @ directions * sizes)
    basis = np.zeros((len(sizes), size))
    basis[:, chosen] = axes
    return Planes(chosen, np.concatenate(means), modes, basis, np.hstack(misses))
