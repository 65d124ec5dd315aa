"""A domain's unit coordinates, as plain arrays."""

from dataclasses import dataclass

from ridgeprobe.base.arrays import Indices, Mask, Vector


@dataclass(frozen=True)
class Frame:
    """Coordinate j is (g(x) − ``centres[j]``) / ``scales[j]``, where x is the input ``inputs[j]``.

    g is the logarithm where ``logs`` says so. Where ``levels[j]`` is not −1, it is 1 if x is that
    level's index, and else 0. Elsewhere it is x itself.
    """

    inputs: Indices
    logs: Mask
    levels: Indices
    centres: Vector
    scales: Vector
