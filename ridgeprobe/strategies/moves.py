"""Ways to step from a centre along unit vectors, each stored in its own compact block."""

import hashlib
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.problem.blocks import AxisSteps, Block, Dense, SignSteps
from ridgeprobe.problem.domain import Convex


@dataclass
class Centre:
    """An evaluated point: the ``number``-th that the strategy drew, and run ``id``."""

    number: int
    id: int
    unit: Vector
    values: Vector


class Moves(Protocol):
    def __len__(self) -> int: ...

    def block(self, domain: Convex, centre: Vector, rows: Indices, length: float) -> Block:
        """Return the steps of this signed ``length`` along the chosen ``rows``."""

    def lengths(self, domain: Convex, centre: Vector, rows: Indices, block: Block) -> Vector:
        """Read the steps' true lengths back from their stored, rounded coordinates."""


def random_bytes(seed: int, purpose: str, rows: int, columns: int) -> Matrix:
    """Return bytes that no library version changes, and whose first rows stay as rows are added."""
    stream = hashlib.shake_128(f"{seed}/{purpose}".encode()).digest(rows * columns)
    return np.frombuffer(stream, np.uint8).reshape(rows, columns)


@dataclass(frozen=True)
class AlongDirections:
    directions: Matrix

    def __len__(self) -> int:
        return len(self.directions)

    def block(self, domain: Convex, centre: Vector, rows: Indices, length: float) -> Block:
        return Dense(domain.from_unit(centre + length * self.directions[rows]))

    def lengths(self, domain: Convex, centre: Vector, rows: Indices, block: Block) -> Vector:
        moved = domain.to_unit(block.expand(np.arange(len(block)))) - centre
        return np.asarray(np.einsum("ij,ij->i", moved, self.directions[rows]))


@dataclass(frozen=True)
class AlongAxes:
    """``axes`` count the free inputs."""

    axes: Indices

    def __len__(self) -> int:
        return len(self.axes)

    def block(self, domain: Convex, centre: Vector, rows: Indices, length: float) -> Block:
        inputs = domain.free[self.axes[rows]]
        stepped = domain.coordinates(centre + length)[inputs]
        return AxisSteps(domain.coordinates(centre), inputs, stepped)

    def lengths(self, domain: Convex, centre: Vector, rows: Indices, block: Block) -> Vector:
        assert isinstance(block, AxisSteps)
        pair = np.array([block.centre, block.centre])
        pair[1, block.axes] = block.stepped
        return np.asarray(np.diff(domain.to_unit(pair), axis=0)[0, self.axes[rows]])


@dataclass(frozen=True)
class AlongSigns:
    """Directions with entries ±1/√d, packed over all the inputs, pinned ones too."""

    bits: Matrix

    def __len__(self) -> int:
        return len(self.bits)

    def directions(self, domain: Convex) -> Matrix:
        ones = np.unpackbits(self.bits, axis=1, count=domain.dim)[:, domain.free]
        return np.asarray((2.0 * ones - 1) / np.sqrt(len(domain.free)))

    def block(self, domain: Convex, centre: Vector, rows: Indices, length: float) -> Block:
        move = length / np.sqrt(len(centre))
        up, down = domain.coordinates(centre + move), domain.coordinates(centre - move)
        return SignSteps(up, down, self.bits[rows])

    def lengths(self, domain: Convex, centre: Vector, rows: Indices, block: Block) -> Vector:
        assert isinstance(block, SignSteps)
        up, down = domain.to_unit(np.array([block.up, block.down]))
        return np.full(len(rows), np.mean(up - down) / 2 * np.sqrt(len(centre)))
