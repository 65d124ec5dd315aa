"""A domain as plain data, for a file, a program or a page that has to do without the domain."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ridgeprobe.base.arrays import Indices, Mask, Matrix, Vector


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


@dataclass(frozen=True)
class Support:
    """The points x within the (2, d) ``bounds``, and whole numbers in the inputs ``whole``.

    Where there are constraints, the sparse (k, d) ``weights`` take x into the (2, k) ``ranges``.
    Where there is a ``radius``, ‖x‖ is at most that.
    """

    bounds: Matrix
    whole: Sequence[int] = ()
    weights: Any = None
    ranges: Matrix | None = None
    radius: float | None = None


@dataclass(frozen=True)
class Statement:
    """The user's statement of a distribution, in words. A uniform one needs none.

    ``inputs`` holds each input's family and its parameters.
    """

    inputs: Sequence[tuple[str, str]] = ()
    correlations: Sequence[str] = ()
    constraints: Sequence[str] = ()
