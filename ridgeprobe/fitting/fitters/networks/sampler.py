"""Microcanonical Langevin sampling (Robnik, De Luca, Silverstein and Seljak, 2023).

The chains move at a constant speed and only turn with the gradient, so the steep walls of a
network's posterior cannot throw them off. There is no accept step: the small bias is the price.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Matrix

# A step moves each parameter by about this share of its conditional standard deviation.
STRIDE = 0.2
# The heading is forgotten over this many steps; fresh noise is mixed in at every fourth.
MEMORY, REFRESH_EVERY = 150, 4
# How fast the running mean of squared gradients, which scales each parameter, follows them. It
# stops after the burn-in: scales that go on adapting widen the draws by up to a sixth.
ADAPTING = 0.02


class Chains:
    """Independent chains, one a row of the float32 ``positions``, advanced together."""

    def __init__(self, positions: Matrix, rng: Generator) -> None:
        self.positions, self._rng = positions, rng
        self._heading = _unit(rng.standard_normal(positions.shape, np.float32))
        self._squares: Matrix | None = None

    def run(self, score: Callable[[Matrix], Matrix], burn: int, steps: int, draws: int) -> Matrix:
        """Follow ``score``, the log density's gradient; return (draws, chains, size) positions."""
        size = self.positions.shape[1]
        stride, stir = STRIDE * size**0.5, float(np.expm1(2 * REFRESH_EVERY / MEMORY) / size) ** 0.5
        kept, heading = [], self._heading
        marks = set(burn + np.linspace(0, steps - 1, draws + 1).astype(int)[1:])
        for step in range(burn + steps):
            gradient = np.clip(np.nan_to_num(score(self.positions), copy=False), -1e12, 1e12)
            if self._squares is None:
                self._squares = gradient**2
            if step < burn:
                self._squares += (gradient**2 - self._squares) * ADAPTING
            scales = 1 / np.sqrt(self._squares + 1)
            gradient *= scales
            force = np.linalg.norm(gradient, axis=1, keepdims=True) + 1e-20
            gradient /= force
            decay = np.exp(-stride * force / (size - 1))
            along = np.sum(heading * gradient, axis=1, keepdims=True)
            turn = (1 - decay) * (1 + decay + along * (1 - decay))
            heading = _unit(gradient * turn + 2 * decay * heading)
            if step % REFRESH_EVERY == 0:
                heading = _unit(
                    heading + stir * self._rng.standard_normal(heading.shape, np.float32)
                )
            self.positions += stride * scales * heading
            if step in marks:
                kept.append(self.positions.copy())
        self._heading = heading
        return np.array(kept)


def _unit(rows: Matrix) -> Matrix:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))
