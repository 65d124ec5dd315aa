"""Learn which values stand for failure, and where runs fail, if anywhere in particular."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.special import expit

from ridgeprobe.base.arrays import Indices, Mask, Matrix, Vector

FEWEST_FAILURES = 4
MOST_TERMS, NEWTON_STEPS = 24, 25
# Of each weight: enough to keep a fit finite where failures and successes can be separated.
PRIOR_PRECISION = 1 / 50**2
# A sentinel lies this many 5-to-95 % ranges from the nearest of at least so many ordinary values.
SENTINEL_RANGES, FEWEST_ORDINARY = 4.0, 6


def find_sentinels(values: Vector, places: Indices) -> list[float]:
    """Return the values, such as −9999, that recur in different ``places`` far from all others."""
    known = ~np.isnan(values)
    pairs = np.unique(np.column_stack([values[known], places[known]]), axis=0)
    distinct, counts = np.unique(pairs[:, 0], return_counts=True)
    ordinary, recurring = distinct[counts == 1], distinct[counts > 1]
    # Among many recurring values, as of a count or a rounded output, none stands out.
    if len(ordinary) < max(FEWEST_ORDINARY, len(recurring)):
        return []
    reach = SENTINEL_RANGES * np.ptp(np.quantile(ordinary, [0.05, 0.95]))
    return [float(value) for value in recurring if np.abs(ordinary - value).min() > reach]


@dataclass(frozen=True)
class FailureRegion:
    """The log odds of failure: ``level`` plus a weighted sum of some inputs and squares."""

    terms: Indices
    weights: Vector
    level: float

    def risk(self, points: Matrix) -> Vector:
        return np.asarray(expit(_features(points)[:, self.terms] @ self.weights + self.level))


def _features(points: Matrix) -> Matrix:
    return np.hstack([points, points**2 - 1 / 3])


def find_region(points: Matrix, failed: Mask) -> FailureRegion | None:
    """Grow a logistic regression a term at a time, and keep the size with the least extended BIC.

    Failures that strike at random earn no term, and so give None.
    """
    if min(failed.sum(), (~failed).sum()) < FEWEST_FAILURES:
        return None
    features = _features(points)
    lengths = np.maximum(np.linalg.norm(features, axis=0), 1e-300)
    price = np.log(features.shape[1]) + np.log(len(points)) / 2
    terms: list[int] = []
    best, least = None, np.inf
    while True:
        weights, risk, cost = _logistic(features[:, terms], failed)
        if cost + price * len(terms) < least:
            least = cost + price * len(terms)
            best = FailureRegion(np.array(terms), weights[1:], weights[0]) if terms else None
        if len(terms) == min(MOST_TERMS, features.shape[1]) or price * (len(terms) + 1) > least:
            return best
        scores = np.abs((failed - risk) @ features) / lengths
        scores[terms] = -1
        terms.append(int(scores.argmax()))


def _logistic(features: Matrix, failed: Mask) -> tuple[Vector, Vector, float]:
    """Return the intercept and weights, each run's risk, and minus the log likelihood."""
    design = np.column_stack([np.ones(len(failed)), features])
    weights = np.zeros(design.shape[1])
    prior = PRIOR_PRECISION * np.eye(design.shape[1])
    for _ in range(NEWTON_STEPS):
        risk = expit(design @ weights)
        curvature = (design.T * (risk * (1 - risk))) @ design + prior
        step = linalg.solve(curvature, design.T @ (failed - risk) - PRIOR_PRECISION * weights)
        weights += step * min(1, (2 + np.linalg.norm(weights)) / (np.linalg.norm(step) + 1e-300))
    odds = design @ weights
    return weights, expit(odds), float(np.sum(np.logaddexp(0, odds) - failed * odds))
