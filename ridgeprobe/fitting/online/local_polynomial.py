"""A Bayesian Taylor polynomial about one run: a Gaussian process with a dot-product kernel.

For a move z from that run, and u = zM in some metric M, the change in f has the covariance

    Σₚ aₚ(u·u′)ᵖ + Σₚ bₚ Σᵢ zᵢᵖz′ᵢᵖ + Σₚ cₚ(‖u‖‖u′‖)ᵖ + Σₖ sₖ zᵀCₖz′ + δ(z, z′) Σₚ eₚ‖u‖²ᵖ.

The first sum is any polynomial up to degree 4. The second bends each input on its own, and the
third bends all alike, so that a few runs can show a common curvature. The fourth lets inputs of one
kind have like slopes, with correlations Cₖ. The last is what no polynomial explains, and grows with
the move, so that far runs count for less.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import linalg, optimize
from scipy.linalg import lapack

from ridgeprobe.base.arrays import Array, Matrix, Vector
from ridgeprobe.fitting.fitters.gp.likelihood import IMPOSSIBLE, inverse

# The powers p of the five sums, and where each sum's variances lie among all of them.
JOINT, OWN, COMMON, REST = np.arange(1, 5), np.arange(2, 5), np.array([2, 4]), np.array([1, 3])
ALIKE = np.array([1, 1])
DEGREES = np.concatenate([JOINT, OWN, COMMON, ALIKE, REST])
SPLITS = np.cumsum([len(JOINT), len(OWN), len(COMMON), len(ALIKE)])
# The prior of the variances' logarithms, where most moves and most changes are of a size under 1.
PRIOR_MEANS = np.array([0.0, -1, -5, -7, 0, -3, -5, -1, -6, -2, -2, -14, -8])
PRIOR_SPREAD, LOG_BOUNDS, MOST = 3, (-40, 15), 0.75
# The evaluations of the likelihood, from the prior and from the last round's variances.
COLD_EVALUATIONS, WARM_EVALUATIONS = 30, 6
JITTER = 1e-10
# The correlation of the slopes of inputs that stand next to each other, if they have any.
NEIGHBOURS = 0.7


@cache
def _likenesses(dim: int) -> Array:
    """Return the (2, d, d) correlations of slopes that are all one, and that follow the index."""
    return np.array([np.ones((dim, dim)), linalg.toeplitz(NEIGHBOURS ** np.arange(dim))])


def _covariances(first: Matrix, second: Matrix, metric: Matrix) -> Array:
    """Return the (11, n, m) terms of the first four sums, each with variance 1."""
    u, v = first @ metric, second @ metric
    products, squares = u @ v.T, np.outer(np.sum(u**2, axis=1), np.sum(v**2, axis=1))
    joint = np.cumprod([products] * len(JOINT), axis=0)
    own = [first**p @ second.T**p for p in OWN]
    alike = first @ _likenesses(len(metric)) @ second.T
    return np.array([*joint, *own, squares, squares**2, *alike])


@dataclass(frozen=True)
class LocalPolynomial:
    """It has been fitted to ``moves`` in units of ``length``, and changes in units of ``scale``.

    ``precision`` is the inverse of their covariance K, and ``weights`` is K⁻¹ times the changes.
    """

    moves: Matrix
    metric: Matrix
    length: float
    scale: float
    variances: Vector
    weights: Vector
    precision: Matrix

    @property
    def log_variances(self) -> Vector:
        """In the units of the moves and the changes as they were given, for the next round."""
        return np.asarray(np.log(self.variances) + _log_units(self.length, self.scale))

    def change(self, move: Vector) -> tuple[float, Vector]:
        """Return the mean change in f, and its gradient."""
        z, (joint, own, common, slopes) = move / self.length, self._coefficients
        u = z @ self.metric
        products, square = self._stretched @ u, u @ u
        lower = products ** (JOINT[:, None] - 1) * joint
        value = np.sum(lower @ products) + np.sum(own * z ** OWN[:, None])
        value += common @ square ** (COMMON // 2) + slopes @ z
        by_u = JOINT @ lower @ self._stretched + (COMMON * common) @ square ** (COMMON // 2 - 1) * u
        gradient = slopes + self.metric @ by_u + OWN @ (own * z ** (OWN[:, None] - 1))
        return float(self.scale * value), self.scale / self.length * gradient

    def std(self, move: Vector) -> float:
        z, count = move[None] / self.length, SPLITS[-1]
        cross = self.variances[:count] @ _covariances(z, self.moves, self.metric)[:, 0]
        prior = self.variances @ _with_rest(z, self.metric).ravel()
        return float(self.scale * max(prior - cross @ self.precision @ cross, 0) ** 0.5)

    def hessian(self) -> Matrix:
        """Return the mean's, at the run."""
        joint, own, common, _ = self._coefficients
        by_u = self._stretched.T * joint[1] @ self._stretched + common[0] * np.eye(len(own[0]))
        halved = self.metric @ by_u @ self.metric.T + np.diag(own[0])
        return np.asarray(2 * self.scale / self.length**2 * halved)

    def slope_covariance(self) -> Matrix:
        """Return the covariance of the gradient in u at the run, as a share of its prior's."""
        explained = self.variances[0] * self._stretched.T @ self.precision @ self._stretched
        return np.asarray(np.eye(len(explained)) - explained)

    @cached_property
    def _stretched(self) -> Matrix:
        return self.moves @ self.metric

    @cached_property
    def _coefficients(self) -> tuple[Matrix, Matrix, Vector, Vector]:
        """The mean's, of (u·uⱼ)ᵖ as (4, n), of zᵢᵖ as (3, d), of ‖u‖ᵖ, and of z."""
        joint, own, common, alike, _ = np.split(self.variances, SPLITS)
        lengths = np.linalg.norm(self._stretched, axis=1)
        return (
            np.outer(joint, self.weights),
            own[:, None] * (self.weights @ self.moves ** OWN[:, None, None]),
            common * (lengths ** COMMON[:, None] @ self.weights),
            alike @ (_likenesses(len(self.metric)) @ (self.weights @ self.moves)),
        )


def _with_rest(moves: Matrix, metric: Matrix) -> Array:
    """Return all the (13, n, n) terms."""
    squares = np.sum((moves @ metric) ** 2, axis=1)
    return np.array([*_covariances(moves, moves, metric), *(np.diag(squares**p) for p in REST)])


def _log_units(length: float, scale: float) -> Vector:
    return np.asarray(2 * (np.log(scale) - DEGREES * np.log(length)))


def fit_local_polynomials(
    moves: Matrix, changes: Matrix, metric: Matrix, starts: Matrix | None
) -> list[LocalPolynomial]:
    """Fit each column of the (n, m) ``changes``, from its row of ``log_variances`` if given."""
    length = float(np.quantile(np.linalg.norm(moves @ metric, axis=1), MOST))
    terms, found = _with_rest(moves / length, metric), []
    for column, own in enumerate(changes.T):
        scale = float(np.quantile(np.abs(own), MOST) or np.abs(own).max() or 1)
        start = None if starts is None else starts[column] - _log_units(length, scale)
        solved = _tuned(terms, own / scale, start)
        found.append(LocalPolynomial(moves / length, metric, length, scale, *solved))
    return found


def _tuned(terms: Array, changes: Vector, start: Vector | None) -> tuple[Vector, Vector, Matrix]:
    """Return the variances at their posterior mode, K⁻¹y and K⁻¹."""

    def factorised(logs: Vector, jitter: float = JITTER) -> Matrix | None:
        covariance = np.tensordot(np.exp(logs), terms, 1)
        covariance.flat[:: len(changes) + 1] += jitter * (covariance.diagonal() + JITTER)
        factor, failed = lapack.dpotrf(covariance, lower=True, overwrite_a=True)
        return None if failed else np.asarray(factor)

    def cost(logs: Vector) -> tuple[float, Vector]:
        scores = (logs - PRIOR_MEANS) / PRIOR_SPREAD
        if (factor := factorised(logs)) is None:
            return IMPOSSIBLE, scores
        weights = lapack.dpotrs(factor, changes, lower=True)[0]
        dcost_dK = inverse(factor) - np.outer(weights, weights)
        value = changes @ weights / 2 + np.log(factor.diagonal()).sum() + scores @ scores / 2
        gradient = np.tensordot(terms, dcost_dK) * np.exp(logs) / 2 + scores / PRIOR_SPREAD
        return float(value), gradient

    logs = optimize.minimize(
        cost,
        PRIOR_MEANS if start is None else start.clip(*LOG_BOUNDS),
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(*LOG_BOUNDS),
        options={"maxfun": COLD_EVALUATIONS if start is None else WARM_EVALUATIONS},
    ).x
    jitter = JITTER
    while (factor := factorised(logs, jitter)) is None:
        jitter *= 100
    return np.exp(logs), lapack.dpotrs(factor, changes, lower=True)[0], inverse(factor)
