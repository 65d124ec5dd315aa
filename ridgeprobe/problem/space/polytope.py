"""The points that some inputs' bounds and linear constraints allow."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import clarabel
import numpy as np
from scipy import linalg, optimize, sparse

from ridgeprobe.base.arrays import Array, Indices, Mask, Matrix, Vector
from ridgeprobe.errors import InvalidInput

# A constraint holds to this share of the size of its terms. Draws use only what rounding needs.
SLACK, ROUNDING = 1e-9, 1e-15
# A box that spans less than this share of the inputs' usual ranges is only the solver's rounding.
LEAST_ROOM = 1e-6
SOLVER_SECONDS, PULL_SECONDS = 20, 1
TIMED_OUT = 1  # The status that `optimize.milp` gives.


@dataclass(frozen=True)
class BalancedSteps:
    """The ``leads`` move freely, and the ``pivots`` follow by (pivots, leads) ``rates``."""

    leads: Indices
    pivots: Indices
    rates: Matrix


@dataclass(frozen=True)
class Polytope:
    """``ranges[0]`` ≤ ``weights`` x ≤ ``ranges[1]``. ``scales`` are the inputs' usual sizes."""

    weights: Matrix
    ranges: Matrix
    whole: Mask
    scales: Vector

    @cached_property
    def equalities(self) -> Mask:
        return np.asarray(self.ranges[0] == self.ranges[1])

    @cached_property
    def spreads(self) -> Vector:
        """How much each row's sum would vary without the constraints."""
        return np.asarray(np.maximum(np.linalg.norm(self.weights * self.scales, axis=1), 1e-300))

    def holds(self, points: Matrix, slack: float = SLACK) -> Mask:
        return within(self.weights, self.ranges, points, slack)

    def moves(self, held: Mask, movable: Mask, liking: Vector | float = 1.0) -> BalancedSteps:
        """Return the moves that keep the ``held`` rows' sums, with continuous pivots if any."""
        columns = np.flatnonzero(movable)
        scaled = (self.weights * self.scales / self.spreads[:, None])[np.ix_(held, movable)]
        if not scaled.size:
            return BalancedSteps(columns, columns[:0], np.empty((0, len(columns))))
        favour = (liking * np.where(self.whole, 1e-4, 1))[movable]
        triangle, order = linalg.qr(scaled * favour, mode="r", pivoting=True)
        rank = int(np.sum(np.abs(triangle.diagonal()) > 1e-12))
        rates = -linalg.solve_triangular(triangle[:rank, :rank], triangle[:rank, rank:])
        rates[np.abs(rates) < 1e-13] = 0
        units = (self.scales[movable] * favour)[order]
        return BalancedSteps(
            columns[order[rank:]], columns[order[:rank]], rates * units[:rank, None] / units[rank:]
        )

    @cached_property
    def steps(self) -> BalancedSteps:
        """The moves of the continuous inputs alone that keep the equalities."""
        return self.moves(self.equalities, ~self.whole)

    def of_integers(self, bounds: Matrix) -> "Polytope":
        """Return what the integers must satisfy, if the others may lie anywhere in ``bounds``."""
        terms = (self.weights * bounds[:, None])[:, :, ~self.whole]
        reach = np.array([terms.max(axis=0).sum(axis=1), terms.min(axis=0).sum(axis=1)])
        own = self.whole
        return Polytope(self.weights[:, own], self.ranges - reach, own[own], self.scales[own])

    def edges(self, rows: Indices, movable: Mask, liking: Vector | float) -> Matrix:
        """Return a direction for each of these inequalities, which changes its sum and no other's.

        The equalities keep holding, and as few ``movable`` continuous inputs move as can do that.
        """
        held = self.equalities | np.isin(np.arange(len(self.weights)), rows)
        pivots = self.moves(held, movable & ~self.whole, liking).pivots
        scaled = (self.weights * self.scales / self.spreads[:, None])[:, pivots]
        across = linalg.orth(scaled[self.equalities].T)
        inverse = np.linalg.pinv(scaled[rows] - scaled[rows] @ across @ across.T, rtol=1e-9)
        inverse[np.abs(inverse) < 1e-12 * np.abs(inverse).max(axis=0, initial=0)] = 0
        edges = np.zeros((len(rows), len(movable)))
        edges[:, pivots] = inverse.T * self.scales[pivots]
        return edges

    def inscribed(
        self, bounds: Matrix, sizes: Vector, pull: Vector | float = 0.0
    ) -> tuple[Vector, Vector] | None:
        """Return the centre and half-widths of the largest box in ``steps``, or None if none fits.

        The box lies within ``bounds``, and its half-widths are one share of ``sizes``. With a
        ``pull``, it is a small one, as far in that direction as the solver finds in a short time.
        """
        leads, pivots, rates = self.steps.leads, self.steps.pivots, self.steps.rates
        widths = np.zeros(len(sizes))
        widths[leads] = sizes[leads]
        own = widths.copy()
        own[pivots] = np.abs(rates) @ sizes[leads]
        sums = np.abs(self.weights[:, leads] + self.weights[:, pivots] @ rates) @ sizes[leads]
        margins = np.r_[np.where(self.equalities, 0, sums), own]
        # The solver's tolerances are absolute, so its variables and rows have sizes near 1.
        origin, units = np.where(self.whole, 0, bounds.mean(0)), np.where(self.whole, 1, sizes)
        norms = np.r_[np.abs(self.weights * units).max(axis=1), units]
        rows = sparse.vstack([sparse.csr_array(self.weights), sparse.eye_array(len(sizes))])
        low, high = (np.hstack([self.ranges, bounds]) - rows @ origin) / norms
        scaled = rows * units / norms[:, None]
        room = sparse.coo_array((margins / norms)[:, None])
        pulled = bool(np.any(pull))
        found = optimize.milp(
            np.r_[-pull * units / np.maximum(sizes, 1e-300), -1],
            integrality=np.r_[self.whole, False],
            bounds=optimize.Bounds(
                np.r_[np.full(len(sizes), -np.inf), 2 * LEAST_ROOM * pulled],
                np.r_[sizes + np.inf, 1],
            ),
            constraints=[
                optimize.LinearConstraint(sparse.hstack([scaled, -room]), low, np.inf),
                optimize.LinearConstraint(sparse.hstack([scaled, room]), -np.inf, high),
            ],
            options={"time_limit": PULL_SECONDS if pulled else SOLVER_SECONDS, "mip_rel_gap": 0.1},
        )
        if found.x is None and found.status == TIMED_OUT and not pulled:
            raise InvalidInput(
                f"constraints: the search for values that satisfy them timed out after "
                f"{SOLVER_SECONDS} s, though there may be some. Drop an equality among integers"
            )
        if found.x is None or found.x[-1] < LEAST_ROOM:
            return None
        centre = origin + units * found.x[:-1]
        centre = np.clip(self.balanced(np.where(self.whole, np.round(centre), centre)), *bounds)
        return (centre, 0.9 * found.x[-1] * widths) if self.holds(centre[None])[0] else None

    @cached_property
    def _balancing(self) -> Matrix:
        rows, pivots = self.equalities, self.steps.pivots
        scaled = self.weights[np.ix_(rows, pivots)] * self.scales[pivots] / self.spreads[rows, None]
        return np.asarray(self.scales[pivots, None] * np.linalg.pinv(scaled) / self.spreads[rows])

    def balanced(self, points: Array) -> Array:
        """Return ``points`` with their pivots set so that the equalities hold."""
        points, rows = points.copy(), self.equalities
        gaps = self.ranges[0, rows] - points @ self.weights[rows].T
        points[..., self.steps.pivots] += gaps @ self._balancing.T
        return points


def within(weights: Any, ranges: Matrix, points: Matrix, share: float = SLACK) -> Mask:
    with np.errstate(invalid="ignore", over="ignore"):
        sums, slack = points @ weights.T, share * (np.abs(points) @ abs(weights).T)
        return np.asarray(((sums >= ranges[0] - slack) & (sums <= ranges[1] + slack)).all(axis=1))


def nearest(target: Vector, rows: sparse.csr_array, ranges: Matrix) -> Vector | None:
    """Return the point nearest to ``target`` whose ``rows`` lie in their ``ranges``, or None."""
    (low, high), equal = ranges, ranges[0] == ranges[1]
    above, below = np.isfinite(low) & ~equal, np.isfinite(high) & ~equal
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads = False, 1
    found = clarabel.DefaultSolver(
        sparse.csc_matrix(sparse.eye_array(len(target))),
        -target,
        sparse.csc_matrix(sparse.vstack([rows[equal], -rows[above], rows[below]])),
        np.r_[low[equal], -low[above], high[below]],
        [clarabel.ZeroConeT(equal.sum()), clarabel.NonnegativeConeT(above.sum() + below.sum())],
        settings,
    ).solve()
    return np.array(found.x) if str(found.status) in ("Solved", "AlmostSolved") else None
