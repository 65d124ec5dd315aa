"""One-parameter monotone warps. Each is the identity at 0 and a shifted logarithm elsewhere."""

import numpy as np

from ridgeprobe.arrays import Array, Matrix, Vector

# Far outside the data a link may run away; its value then saturates instead of overflowing.
LARGEST_EXPONENT = 30.0


def warp_inputs(points: Matrix, bends: Vector) -> tuple[Matrix, Matrix]:
    """Map [-1, 1] onto itself by log(1 + bend·u), and go on straight beyond it.

    Return the warped points and their slopes. A bend lies in (-1, 1) and is not exactly 0.
    """
    inside = np.clip(points, -1, 1)
    scale, shifted = 1 / np.arctanh(bends), bends * inside
    slopes = bends * scale / (1 + shifted)
    warped = (np.log1p(shifted) - np.log1p(-(bends**2)) / 2) * scale
    return warped + slopes * (points - inside), slopes


def unwarp_output(warped: Array, skew: Array | float) -> tuple[Array, Array]:
    """Invert log(1 + skew·y) / skew, for a skew not exactly 0; return the values and slopes."""
    grown = np.expm1(np.minimum(skew * warped, LARGEST_EXPONENT))
    return grown / skew, grown + 1
