"""Points in compact form, in the user's units.

Blocks hold coordinates and the bits that select them, never a seed or a formula, so a point
expands to the same bits under every version of every library.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ridgeprobe.base import archive
from ridgeprobe.base.arrays import Indices, Matrix, Vector

FORMAT_VERSION = 1
# A batch of one point reads its whole block, so stored dense blocks are kept to about 1 MB.
BLOCK_NUMBERS = 131_072


@archive.stored("dense")
@dataclass(frozen=True)
class Dense:
    points: Matrix

    def __len__(self) -> int:
        return len(self.points)

    def expand(self, rows: Indices) -> Matrix:
        return self.points[rows]


@archive.stored("axis-steps")
@dataclass(frozen=True)
class AxisSteps:
    """Point i is ``centre`` with input ``axes[i]`` set to ``stepped[i]``."""

    centre: Vector
    axes: Indices
    stepped: Vector

    def __len__(self) -> int:
        return len(self.axes)

    def expand(self, rows: Indices) -> Matrix:
        points = np.tile(self.centre, (len(rows), 1))
        points[np.arange(len(rows)), self.axes[rows]] = self.stepped[rows]
        return points


@archive.stored("sign-steps")
@dataclass(frozen=True)
class SignSteps:
    """Point i takes ``up`` where row i of the packed ``bits`` is set, and ``down`` elsewhere."""

    up: Vector
    down: Vector
    bits: Matrix

    def __len__(self) -> int:
        return len(self.bits)

    def expand(self, rows: Indices) -> Matrix:
        chosen = np.unpackbits(self.bits[rows], axis=1, count=len(self.up)).view(bool)
        return np.where(chosen, self.up, self.down)


@archive.stored("amended")
@dataclass(frozen=True)
class Amended:
    """The points of ``base``, with the ``inputs`` of point i set to row i of ``values``."""

    base: "Block"
    inputs: Indices
    values: Matrix

    def __len__(self) -> int:
        return len(self.base)

    def expand(self, rows: Indices) -> Matrix:
        points = self.base.expand(rows)
        points[:, self.inputs] = self.values[rows]
        return points


Block: TypeAlias = Dense | AxisSteps | SignSteps | Amended


def split(block: Block) -> list[Block]:
    """Cut a block into pieces of a size to store, in order."""
    if not isinstance(block, Dense):
        return [block]
    rows = max(1, BLOCK_NUMBERS // block.points.shape[1])
    return [Dense(block.points[start : start + rows]) for start in range(0, len(block), rows)]


def dump(block: Block) -> bytes:
    return archive.dump("block", FORMAT_VERSION, block)


def parse(data: bytes) -> Block:
    block: Block = archive.parse("block", FORMAT_VERSION, data)
    return block
