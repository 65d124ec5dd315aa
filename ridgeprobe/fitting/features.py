"""What a Gaussian process is given of the inputs. Its kernel is made for [-1, 1]."""

import numpy as np

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.fitting.config import SelectionConfig
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.posterior import Features
from ridgeprobe.subspace.rank import principal

# Of many columns, this many leading components vote on which inputs are kept.
VOTING_COMPONENTS = 4
# Greedy regression picks at most one term to this many runs.
RUNS_PER_TERM = 5


def input_features(
    observations: Observations, config: SelectionConfig, zoomed: bool = False
) -> Features:
    """Return the inputs, screened if they are too many.

    Each is mapped to [-1, 1] from the domain's range or, if ``zoomed``, from the runs' own.
    """
    points, spans = observations.points, observations.spans
    kept = np.arange(observations.dim)
    if observations.dim > config.screen_above:
        kept = _screened(observations, config.screen_to)
    if not zoomed:
        return Features(points[:0], kept).within(spans)
    own = np.array([points.min(axis=0), points.max(axis=0)])
    own = np.where(np.ptp(own, axis=0) > 1e-9, own, [[-1], [1]] if spans is None else spans)
    return Features(points[:0], kept, own[:, kept])


def ridge_features(directions: Matrix, points: Matrix, zoomed: bool = False) -> Features:
    """Scale ``directions`` to project the ``points`` into [-1, 1], or if ``zoomed`` onto it."""
    reduced = points @ directions.T
    if not zoomed:
        return Features.along(directions / np.maximum(np.abs(reduced).max(axis=0), 1e-3)[:, None])
    halves = np.maximum(np.ptp(reduced, axis=0) / 2, 1e-9)
    centres = (reduced.min(axis=0) + halves) / halves
    return Features(directions / halves[:, None], np.empty(0, np.intp), centres=centres)


def features_for(
    observations: Observations, basis: Matrix | None, config: SelectionConfig, zoomed: bool = False
) -> Features:
    """Return the directions of a ridge's ``basis``, or with none the inputs."""
    if basis is None:
        return input_features(observations, config, zoomed)
    return ridge_features(basis, observations.points, zoomed)


def _screened(observations: Observations, most: int) -> Indices:
    """Pick the inputs that matter most: by known gradients, or by greedy regression."""
    if len(gradients := observations.derivatives.gradients):
        return np.sort(np.argsort(-np.sum(gradients**2, axis=0))[:most])
    centred = observations.values - observations.values.mean(axis=0)
    if observations.width > 1:
        centred = centred @ principal(centred)[1][:VOTING_COMPONENTS].T
    picks = [_greedy(observations.points, each, most // centred.shape[1]) for each in centred.T]
    return np.unique(np.concatenate(picks))


def _greedy(points: Matrix, centred: Vector, most: int) -> Indices:
    """Orthogonal matching pursuit on the inputs and their squares; return the inputs."""
    squares = points**2
    terms = np.hstack([points, squares - squares.mean(axis=0)])
    terms /= np.maximum(np.linalg.norm(terms, axis=0), 1e-300)
    residual, chosen = centred, np.empty(0, np.intp)
    wanted = min(max(len(points) // RUNS_PER_TERM, 1), most)
    while len(chosen) < wanted:
        scores = np.abs(residual @ terms)
        scores[chosen] = -1
        # Later steps take several terms each, so that the solves stay few.
        chosen = np.append(chosen, np.argsort(-scores)[: 1 + len(chosen) // 8])
        design = np.column_stack([np.ones(len(points)), terms[:, chosen]])
        residual = centred - design @ np.linalg.lstsq(design, centred)[0]
    return np.asarray(chosen % points.shape[1])
