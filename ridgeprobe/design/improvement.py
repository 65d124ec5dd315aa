"""Log expected improvement under limits (Ament et al., 2023), and its ascent within a box."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.fitting.gp.posterior import Posterior
from ridgeprobe.problem.domain import Domain

ITERATIONS = 60


@dataclass(frozen=True)
class Bar:
    """A latent ``level`` that a posterior should lie above, if ``side`` is 1, or else below."""

    posterior: Posterior
    level: float
    side: int


@dataclass(frozen=True)
class Improvement:
    """log E(gain past the ``objective``'s level) + Σ log P(within each of the ``limits``)."""

    objective: Bar | None
    limits: Sequence[Bar]

    def __call__(self, unit: Matrix) -> tuple[Vector, Matrix]:
        total, gradients = np.zeros(len(unit)), np.zeros(unit.shape)
        for bar in [*filter(None, [self.objective]), *self.limits]:
            mean, deviation, rising, widening = bar.posterior.sloped(unit)
            z = np.maximum(bar.side * (mean - bar.level) / deviation, -1e6)
            # Φ(z) / φ(z), which keeps its digits far into the tail.
            mills = np.sqrt(np.pi / 2) * special.erfcx(-np.minimum(z, 25) / np.sqrt(2))
            logs, rate = special.log_ndtr(z), 1 / mills
            if bar is self.objective:
                gain = np.where(z < -1e3, -1 / np.minimum(z, -1), rate + z)
                logs, rate = logs + np.log(gain * deviation), 1 / gain
                gradients += widening / deviation[:, None]
            total += logs
            gradients += (rate / deviation)[:, None] * (bar.side * rising - z[:, None] * widening)
        return total, gradients

    def expecting(self, unit: Vector) -> "Improvement":
        """Believe that a run at this point will come out as predicted."""
        limits = [
            replace(bar, posterior=bar.posterior.expecting(unit[None])) for bar in self.limits
        ]
        if not (bar := self.objective):
            return Improvement(None, limits)

        def lead(bar: Bar) -> float:
            return float(bar.side * (bar.posterior.moments(unit[None])[0][0] - bar.level))

        gain = max(lead(bar), 0) * all(lead(limit) >= 0 for limit in self.limits)
        return Improvement(
            Bar(bar.posterior.expecting(unit[None]), bar.level + bar.side * gain, bar.side), limits
        )


def ascend(f: Improvement, domain: Domain, start: Vector, bounds: Matrix) -> Vector:
    """Climb from ``start`` within the (2, free) ``bounds`` and the domain's linear constraints."""
    moving, (rows, ranges) = bounds[0] < bounds[1], domain.linear_constraints
    low, width = bounds[0, moving], np.ptp(bounds, axis=0)[moving]
    if not moving.any():
        return start

    def placed(shares: Vector) -> Vector:
        unit = start.copy()
        unit[moving] = low + width * shares
        return unit

    def cost(shares: Vector) -> tuple[float, Vector]:
        """Far below its peak the logarithm is steep without bound, so it is flattened there."""
        value, gradient = f(placed(shares)[None])
        return float(np.arcsinh(-value[0] / 10)), -gradient[0, moving] * width / np.hypot(
            10, value[0]
        )

    live = rows[:, moving].any(axis=1)
    rows, ranges = rows[live], ranges[:, live] - rows[live] @ placed(0 * low)
    equal = ranges[0] == ranges[1]
    ties = [
        optimize.LinearConstraint(rows[some][:, moving] * width, *ranges[:, some])
        for some in (equal, ~equal)
        if some.any()
    ]
    found = optimize.minimize(  # type: ignore[call-overload]
        cost,
        np.clip((start[moving] - low) / width, 0, 1),
        jac=True,
        method="SLSQP" if ties else "L-BFGS-B",
        bounds=optimize.Bounds(0, 1),
        constraints=ties,
        options={"maxiter": ITERATIONS, "ftol": 1e-7}
        | ({} if ties else {"maxfun": 2 * ITERATIONS}),
    )
    return np.asarray(domain.confine(placed(np.nan_to_num(found.x))[None])[0])
