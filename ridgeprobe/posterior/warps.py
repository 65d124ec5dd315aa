"""One-parameter monotone warps. Each is the identity at 0 and a shifted logarithm elsewhere."""

import numpy as np

from ridgeprobe.base.arrays import Array, Matrix, Vector

# Far outside the data a link may run away; its value then saturates instead of overflowing.
LARGEST_EXPONENT = 30.0
# A value beyond the pole of the output's warp is taken to be this near it.
NEAR_POLE = 1e-4


def warp_inputs(points: Matrix, input_warps: Vector) -> tuple[Matrix, Matrix]:
    """Map [-1, 1] onto itself by log(1 + w·u), and go on straight beyond it.

    Return the warped points and their slopes. A warp w lies in (-1, 1) and is not exactly 0.
    """
    inside = np.clip(points, -1, 1)
    scale, shifted = 1 / np.arctanh(input_warps), input_warps * inside
    slopes = input_warps * scale / (1 + shifted)
    warped = (np.log1p(shifted) - np.log1p(-(input_warps**2)) / 2) * scale
    return warped + slopes * (points - inside), slopes


def warp_output(values: Array, output_warp: float) -> Array:
    """Return log(1 + w·y) / w, for a warp w that is not exactly 0."""
    return np.asarray(np.log1p(np.maximum(output_warp * values, NEAR_POLE - 1)) / output_warp)


def unwarp_output(warped: Array, output_warp: Array | float) -> tuple[Array, Array]:
    """Invert :func:`warp_output`; return values and slopes."""
    grown = np.expm1(np.minimum(output_warp * warped, LARGEST_EXPONENT))
    return grown / output_warp, grown + 1


def warp_sensitivity(points: Matrix, warps: Vector, warped: Matrix, slopes: Matrix) -> Matrix:
    """Return the derivative of what :func:`warp_inputs` gave, in its warp."""
    inside = np.clip(points, -1, 1)
    rate = 1 / (1 - warps**2) / np.arctanh(warps)
    beyond = slopes * (points - inside)
    return np.asarray(
        inside * slopes / warps + (warps - warped) * rate + beyond / (warps * (1 + warps * inside))
    )
