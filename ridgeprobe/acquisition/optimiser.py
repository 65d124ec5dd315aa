"""Climb an acquisition function from one start, within bounds and the domain's constraints."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import optimize

from ridgeprobe.base.arrays import Mask, Matrix, Vector
from ridgeprobe.problem.domain import FeasibleSet

# Maps (n, d) unit points to (n,) logarithms of their worth, and those logarithms' gradients.
Acquisition: TypeAlias = Callable[[Matrix], tuple[Vector, Matrix]]
ITERATIONS = 60
# Far below its peak a logarithm is steep without bound, so beyond this size it is flattened.
FLATTENED_BEYOND = 10


def ascend(f: Acquisition, domain: FeasibleSet, start: Vector, bounds: Matrix) -> Vector:
    """Return the local maximum above ``start`` within the (2, free) ``bounds``."""
    moving = bounds[0] < bounds[1]
    if not moving.any():
        return start
    low, width = bounds[0, moving], np.ptp(bounds, axis=0)[moving]

    def placed(shares: Vector) -> Vector:
        unit = start.copy()
        unit[moving] = low + width * shares
        return unit

    def cost(shares: Vector) -> tuple[float, Vector]:
        (value,), (gradient,) = f(placed(shares)[None])
        slopes = -gradient[moving] * width / np.hypot(FLATTENED_BEYOND, value)
        return float(np.arcsinh(-value / FLATTENED_BEYOND)), slopes

    constraints = linear_constraints_on(domain, moving, placed(np.zeros(len(low))), width)
    options = {"maxiter": ITERATIONS, "ftol": 1e-7}
    found = optimize.minimize(  # type: ignore[call-overload]
        cost,
        np.clip((start[moving] - low) / width, 0, 1),
        jac=True,
        method="SLSQP" if constraints else "L-BFGS-B",
        bounds=optimize.Bounds(0, 1),
        constraints=constraints,
        options=options if constraints else options | {"maxfun": 2 * ITERATIONS},
    )
    return np.asarray(domain.confine(placed(np.nan_to_num(found.x))[None])[0])


def linear_constraints_on(
    domain: FeasibleSet, moving: Mask, corner: Vector, width: Vector
) -> list[optimize.LinearConstraint]:
    """Return the domain's, for shares s that put the ``moving`` coordinates at corner + width·s."""
    rows, ranges = domain.linear_constraints
    live = rows[:, moving].any(axis=1)
    rows, ranges = rows[live], ranges[:, live] - rows[live] @ corner
    equal = ranges[0] == ranges[1]
    return [
        optimize.LinearConstraint(rows[some][:, moving] * width, *ranges[:, some])
        for some in (equal, ~equal)
        if some.any()
    ]
