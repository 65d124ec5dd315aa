"""Steady groundwater flow through a square of uneven soil, by finite volumes.

Water enters at the left edge, held at pressure 1, and leaves by a drain at the foot of the right
edge, held at 0. The log permeability is a sum of 100 cosine patterns, finer ones weaker, and each
input weights one.
"""

import numpy as np
from scipy.linalg import solveh_banded

from ridgeprobe.base.arrays import Vector
from ridgeprobe.problem.box import Box

CELLS, DRAIN, WAVES, CORRELATION = 32, 4, 10, 0.1
_ORDERS = np.arange(WAVES)
_COSINES = np.cos(np.pi * np.outer(_ORDERS, (np.arange(CELLS) + 0.5) / CELLS))
_STRENGTHS = 0.5 / (1 + (np.pi * CORRELATION) ** 2 * np.add.outer(_ORDERS**2, _ORDERS**2)) ** 0.9
DOMAIN = Box(
    lower=[-1.0] * WAVES**2,
    upper=[1.0] * WAVES**2,
    names=[f"mode_{along}_{across}" for along in range(WAVES) for across in range(WAVES)],
)


def flow(weights: Vector) -> float:
    """Return the flow through the square."""
    permeability = np.exp(_COSINES.T @ (weights.reshape(WAVES, WAVES) * _STRENGTHS) @ _COSINES)
    resistance = 0.5 / permeability
    along, across = np.zeros((2, CELLS, CELLS))
    along[:-1] = 1 / (resistance[:-1] + resistance[1:])
    across[:, :-1] = 1 / (resistance[:, :-1] + resistance[:, 1:])
    diagonal = along + across + np.roll(along, 1, axis=0) + np.roll(across, 1, axis=1)
    diagonal[0] += 1 / resistance[0]
    diagonal[-1, :DRAIN] += 1 / resistance[-1, :DRAIN]
    bands = np.zeros((CELLS + 1, CELLS**2))
    bands[0] = diagonal.ravel()
    bands[1] = -across.ravel()
    bands[CELLS] = -along.ravel()
    inflow = np.zeros(CELLS**2)
    inflow[:CELLS] = 1 / resistance[0]
    pressure = solveh_banded(bands, inflow, lower=True)
    return float(np.sum(pressure[-CELLS:][:DRAIN] / resistance[-1, :DRAIN]))
