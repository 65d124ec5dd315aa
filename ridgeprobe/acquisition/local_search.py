"""Trust-region steps on polynomials about the best run, as in Powell's derivative-free methods.

The region is an ellipsoid that follows the objective's curvature. One run of a round goes to the
polynomials' best point within it. The others go beside that, along the directions in which the
gradient is least known, so they keep the runs poised as well as descending.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy import optimize

from ridgeprobe.acquisition.optimiser import linear_constraints_on
from ridgeprobe.acquisition.quantities import Searchable, beyond
from ridgeprobe.acquisition.trust_region import SAME_POINT
from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Array, Indices, Matrix, Vector
from ridgeprobe.fitting.online.local_polynomial import LocalPolynomial, fit_local_polynomials
from ridgeprobe.problem.domain import Domain

# Breaking a limit by its own range over the region costs one of these times the objective's. A step
# takes the first with which it mends enough (Byrd's steering).
PENALTIES = (1.5, 5, 100)
LEAST_RADIUS = 1e-9
# A step comes nearer to the limits if it mends this share of the breach.
NEARER = 1e-3


@dataclass(frozen=True)
class LocalConfig:
    # The first radius is that of a move of this size in every unit coordinate.
    first_move: float = 0.25
    # After a round that gained, the radius is at least `growth` times its move, and `decay` times
    # what it was. With no gain it is `shrinkage` times that. Both are for a round of so many runs.
    usual_round: int = 4
    growth: float = 1.5
    decay: float = 0.9
    shrinkage: float = 0.7
    # The fits see the nearest runs, so many for each input, up to so many.
    runs_per_input: int = 6
    most_runs: int = 600
    # The metric moves by this share towards |H| to this power, whose eigenvalues are first raised
    # by this share of their mean.
    adaptation: float = 0.3
    power: float = 0.5
    least_curvature: float = 0.05
    # A round's runs, but for the step itself, lie this share of the step's length beside it.
    beside: float = 0.4
    # A step is kept so many deviations inside each limit, and at least this share of the limited
    # output's range over the region: steps that are exact would otherwise land just beyond it.
    margin: float = 1
    least_margin: float = 1e-4
    # From beyond a limit, it must mend this share of what any step could.
    mended: float = 0.5
    # In choosing the centre, a broken limit costs this many times what it did in the last step.
    surcharge: float = 2


@stored("local-region")
@dataclass(frozen=True)
class LocalRegion:
    """The moves z from the ``centre`` with ‖z @ ``metric``‖ up to the ``radius``.

    The last round also left each fit's ``log_variances``, the ``prices`` of breaking each column's
    limits by 1, and how many ``runs`` there were.
    """

    radius: float
    metric: Matrix
    centre: Vector | None = None
    log_variances: Matrix | None = None
    prices: Vector | None = None
    runs: int = 0

    @classmethod
    def first(cls, dim: int, move: float) -> "LocalRegion":
        return cls(move * dim**0.5, np.eye(dim))

    def length(self, move: Vector) -> float:
        return float(np.linalg.norm(move @ self.metric))

    def moved(self, points: Matrix, row: int, chose: bool, config: LocalConfig) -> "LocalRegion":
        """Centre it on a ``row``. It shrinks if it ``chose`` the new runs, and none is that row."""
        radius, rounds = self.radius, np.clip((len(points) - self.runs) / config.usual_round, 0, 2)
        if self.centre is not None and row >= self.runs:
            reach = config.growth * self.length(points[row] - self.centre)
            radius = max(radius * config.decay**rounds, reach)
        elif chose:
            radius *= config.shrinkage**rounds
        return replace(self, radius=max(radius, LEAST_RADIUS), centre=points[row], runs=len(points))


@dataclass(frozen=True)
class LocalProblem:
    """Make the first column of the ``values`` least, within the (2, m) ``limits`` of all.

    ``points`` are in unit coordinates. ``order`` holds the rows that may be the centre, from the
    best. The columns that are ``known`` hold only inputs, and are computed.
    """

    domain: Domain
    points: Matrix
    values: Matrix
    sign: float
    limits: Matrix
    order: Indices
    known: Mapping[int, Searchable]

    def beyond(self, values: Array) -> Array:
        return beyond(values, self.limits)

    def centre(self, prices: Vector | None) -> int:
        """A run that is a little beyond a limit may be nearer the optimum than any within it."""
        if prices is None:
            return int(self.order[0])
        values = self.values[self.order]
        return int(self.order[np.argmin(self.sign * values[:, 0] + self.beyond(values) @ prices)])


class LocalSearch:
    def __init__(
        self, problem: LocalProblem, region: LocalRegion, chose: bool, config: LocalConfig
    ) -> None:
        """The ``region`` is the last round's. ``chose`` says whether polynomials chose its runs."""
        row, points, values = problem.centre(region.prices), problem.points, problem.values
        self._problem, self._config = problem, config
        self._region = region = region.moved(points, row, chose, config)
        self._centre, self._values = points[row], values[row]
        moves = points - self._centre
        lengths = np.linalg.norm(moves @ region.metric, axis=1)
        count = min(config.runs_per_input * moves.shape[1], config.most_runs)
        rows = np.argsort(lengths)[np.sum(lengths == 0) :][:count]
        self._fits = fit_local_polynomials(
            moves[rows], values[rows] - self._values, region.metric, region.log_variances
        )
        self._ranges = np.array([_range_of(f, region.radius, moves.shape[1]) for f in self._fits])
        self._penalty, self._step = self._steered()

    @property
    def hoped(self) -> float:
        """What its step is to gain on the best run.

        While that breaks a limit, a step that comes nearer gains without end.
        """
        problem, forecast = self._problem, self._at(self._step)
        best = problem.values[problem.order[0]]
        if now := np.sum(problem.beyond(best) / self._ranges):
            nearer = np.sum(problem.beyond(forecast) / self._ranges) < (1 - NEARER) * now
            return np.inf if nearer else 0.0
        return float(problem.sign * (best[0] - forecast[0]))

    def forecasts(self, unit: Matrix) -> Matrix:
        """Return the (n, m) values that it expects."""
        return np.array([self._at(point - self._centre) for point in unit])

    def round(self, first_turn: int, count: int, rng: Generator) -> Matrix:
        """Return ``count`` unit points."""
        config, region, step = self._config, self._region, self._step
        if np.isfinite(self._problem.limits).any():
            stds = np.array([fit.std(step) for fit in self._fits])
            stds[list(self._problem.known)] = 0
            step = self._solved(
                self._penalty,
                np.maximum(config.margin * stds, config.least_margin * self._ranges),
                step,
            )
        covariance = sum(fit.slope_covariance() for fit in self._fits)
        asides = rng.standard_normal((count, len(step))) @ covariance
        asides = np.vstack([np.linalg.qr(each.T)[0].T for each in _in_sets(asides)])
        asides *= config.beside * max(region.length(step), region.radius / 10)
        asides = np.linalg.solve(region.metric, asides.T).T * rng.choice([-1, 1], (count, 1))
        new = np.abs(self._problem.points - self._centre - step).max(axis=1).min() > SAME_POINT
        if new and (count > 1 or first_turn % 2):
            asides[0] = 0
        return self._problem.domain.confine(self._centre + step + asides)

    def adapted(self) -> LocalRegion:
        """Return the region for the next round, with the same radius."""
        config, metric = self._config, self._region.metric
        curvatures, axes = np.linalg.eigh(self._fits[0].hessian())
        curvatures = np.abs(curvatures) / (np.abs(curvatures).mean() or 1) + config.least_curvature
        aim = axes * _of_unit_volume(curvatures**config.power) @ axes.T
        squares, axes = np.linalg.eigh(
            metric @ metric + config.adaptation * (aim - metric @ metric)
        )
        metric = axes * np.sqrt(_of_unit_volume(squares)) @ axes.T
        logs = np.array([fit.log_variances for fit in self._fits])
        prices = config.surcharge * self._penalty * self._ranges[0] / self._ranges
        return replace(self._region, metric=metric, log_variances=logs, prices=prices)

    def _change(self, column: int, move: Vector) -> tuple[float, Vector]:
        if (known := self._problem.known.get(column)) is None:
            return self._fits[column].change(move)
        found = known.resolved_moments((self._centre + move)[None])
        return found.mean[0] - self._values[column], found.d_mean[0]

    def _at(self, move: Vector) -> Vector:
        changes = [self._change(column, move)[0] for column in range(len(self._fits))]
        return np.asarray(self._values + changes)

    def _steered(self) -> tuple[float, Vector]:
        """Return the penalty, and its step."""
        none, step = np.zeros(len(self._fits)), np.zeros(len(self._centre))

        def breach(move: Vector) -> float:
            return float(np.max(self._problem.beyond(self._at(move)) / self._ranges))

        tried = []
        for penalty in PENALTIES:
            step = self._solved(penalty, none, step)
            tried.append((penalty, step, breach(step)))
            if tried[-1][2] < 1e-6:
                break
        now, least = breach(0 * step), tried[-1][2]
        allowed = max(now - self._config.mended * (now - least), least)
        return next((penalty, step) for penalty, step, left in tried if left <= allowed)

    def _solved(self, penalty: float, margins: Vector, start: Vector) -> Vector:
        """Minimise in the move over the radius, and in one slack that all the limits share."""
        domain, radius, dim = self._problem.domain, self._region.radius, len(start)
        square = self._region.metric @ self._region.metric
        sign, ranges = self._problem.sign, self._ranges

        def scaled(column: int, x: Vector) -> tuple[float, Vector]:
            change, gradient = self._change(column, radius * x[:-1])
            return change / ranges[column], radius / ranges[column] * gradient

        def cost(x: Vector) -> tuple[float, Vector]:
            change, gradient = scaled(0, x)
            return sign * change + penalty * x[-1], np.append(sign * gradient, penalty)

        rooms = np.array([[-1], [1]]) * (self._problem.limits - self._values) - margins
        ends = [(2 * end - 1, column) for end, column in np.argwhere(np.isfinite(rooms))]
        rooms = (rooms / ranges)[np.isfinite(rooms)]
        linear = [
            optimize.LinearConstraint(
                np.pad(np.asarray(each.A), [(0, 0), (0, 1)]), each.lb, each.ub
            )
            for each in linear_constraints_on(
                domain, np.ones(dim, bool), self._centre, np.full(dim, radius)
            )
        ]

        def slacks(x: Vector) -> Vector:
            changes = [side * scaled(column, x)[0] for side, column in ends]
            return np.append(1 - x[:-1] @ square @ x[:-1], rooms - changes + x[-1])

        def slopes(x: Vector) -> Matrix:
            found = [np.append(-side * scaled(column, x)[1], 1) for side, column in ends]
            return np.array([np.append(-2 * square @ x[:-1], 0), *found])

        bounds = np.column_stack([(domain.spans - self._centre) / radius, [0, np.inf]])
        found = optimize.minimize(  # type: ignore[call-overload]
            cost,
            np.append(start / radius, np.max(-rooms, initial=0)).clip(*bounds),
            jac=True,
            method="SLSQP",
            bounds=optimize.Bounds(*bounds),
            constraints=[{"type": "ineq", "fun": slacks, "jac": slopes}, *linear],
            options={"maxiter": 100, "ftol": 1e-8},
        )
        step = radius * np.nan_to_num(found.x[:-1])
        return np.asarray(step / max(self._region.length(step) / radius, 1))


def _range_of(fit: LocalPolynomial, radius: float, dim: int) -> float:
    """Return about how much a fit changes over the region."""
    return float(radius * np.linalg.norm(fit.change(np.zeros(dim))[1]) + 1e-12 * fit.scale)


def _in_sets(rows: Matrix) -> Sequence[Matrix]:
    """Split rows into sets that are few enough to be made orthogonal."""
    return np.split(rows, range(rows.shape[1], len(rows), rows.shape[1]))


def _of_unit_volume(values: Vector) -> Vector:
    return np.asarray(values / np.exp(np.log(values).mean()))
