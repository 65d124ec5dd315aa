"""Fit a sum of one-dimensional splines by penalised least squares."""

import numpy as np
from scipy import linalg
from scipy.interpolate import BSpline

from ridgeprobe.fitting.observations import Observations
from ridgeprobe.posterior import AdditiveSplines
from ridgeprobe.posterior.additive import DEGREE

RUNS_PER_COEFFICIENT = 2.5
MOST_PIECES = 48
PENALTIES = np.logspace(-8, 2, 11)


def fit_additive(observations: Observations) -> AdditiveSplines:
    """Penalise third differences of the coefficients, by generalised cross-validation."""
    points, values = observations.points, observations.y
    count, rank = points.shape
    pieces = int(np.clip(count / rank / RUNS_PER_COEFFICIENT - DEGREE, 1, MOST_PIECES))
    low, high = points.min(axis=0) - 1e-9, points.max(axis=0) + 1e-9
    knots = low[:, None] + np.outer(high - low, np.arange(-DEGREE, pieces + DEGREE + 1) / pieces)
    columns = zip(points.T, knots, strict=True)
    design = np.hstack([BSpline.design_matrix(z, t, DEGREE).toarray() for z, t in columns])
    differences = np.diff(np.eye(pieces + DEGREE), 3, axis=0)
    roughness = np.kron(np.eye(rank), differences.T @ differences)
    # A mean of several runs weighs as many.
    roots = np.sqrt(observations.counts)
    design, values = design * roots[:, None], values * roots
    gram, moments = design.T @ design, design.T @ values
    # The splines share one constant between them; a faint ridge settles how.
    ridge = 1e-9 * np.eye(len(gram))
    scored = []
    for penalty in PENALTIES:
        factor = linalg.cho_factor(gram + penalty * roughness + ridge)
        coefficients = linalg.cho_solve(factor, moments)
        freedom = max(count - np.trace(linalg.cho_solve(factor, gram)), 1e-3)
        scored.append((np.linalg.norm(design @ coefficients - values) / freedom, coefficients))
    return AdditiveSplines(knots, min(scored, key=lambda pair: pair[0])[1].reshape(rank, -1))
