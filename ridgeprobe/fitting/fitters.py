"""The fits that may compete for an output, and the features that each is given."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Indices, Matrix
from ridgeprobe.fitting.additive import fit_additive
from ridgeprobe.fitting.bnn.posterior import try_networks
from ridgeprobe.fitting.data import CrossFit, Data
from ridgeprobe.fitting.gp.fitter import fit_process, try_process
from ridgeprobe.fitting.selection import Fitter
from ridgeprobe.surrogates import Constant, Features, Projected, Surrogate

PROCESS, NETWORKS = "gaussian_process", "ridge_networks"
# Past this many inputs a process, or a network with fewer runs than inputs, sees a screened few.
SCREEN_ABOVE, SCREEN_TO = 400, 200
# How many leading directions of known gradients become features, and carry slopes.
GRADIENT_FEATURES, SLOPE_DIRECTIONS = 16, 8
NETWORK_ROWS = 20_000
# Below this rank a process is the better link by far, and networks are not worth their time.
NETWORK_LINK_RANK = 5


def each_fold(fit: Callable[[Data, Generator, float], Surrogate]) -> Fitter:
    def candidate(data: Data, folds: Sequence[Indices], rng: Generator, effort: float) -> CrossFit:
        held_out = [fit(data.without(fold), rng, effort) for fold in folds]
        return CrossFit(held_out, lambda: fit(data, rng, effort))

    return candidate


def on(features: Features, along: Matrix, inner: Fitter) -> Fitter:
    """Give ``inner`` the ``features``, and the known gradients' slopes ``along`` directions."""

    def candidate(data: Data, folds: Sequence[Indices], rng: Generator, effort: float) -> CrossFit:
        trial = inner(data.through(features, along), folds, rng, effort)
        held_out = [Projected(features, fit) for fit in trial.folds]
        return CrossFit(held_out, lambda: Projected(features, trial.finish()))

    return candidate


def spanning(directions: Matrix, points: Matrix) -> Features:
    """Scale ``directions`` so that the ``points`` project into [-1, 1], where links expect them."""
    extents = np.abs(points @ directions.T).max(axis=0)
    return Features.along(directions / np.maximum(extents, 1e-3)[:, None])


def _networks(data: Data, folds: Sequence[Indices], rng: Generator, effort: float) -> CrossFit:
    room = max(min(4 * len(data), NETWORK_ROWS - len(data)), 0) // 2 + 200
    slopes = data.slopes[rng.permutation(len(data.slopes))[:room]]
    thinned = Data(data.points, data.values, slopes, data.graded, data.gradients)
    return try_networks(thinned, folds, rng, effort)


def ridge_links(data: Data, basis: Matrix, additive: Matrix | None) -> dict[str, Fitter]:
    """Candidates for ĝ, given the subspace and perhaps the rows along which g is a sum."""
    features = spanning(basis, data.points)
    links = {PROCESS: on(features, basis, try_process)}
    if len(basis) >= NETWORK_LINK_RANK:
        links[NETWORKS] = on(features, basis, _networks)
    if additive is not None:
        splines = each_fold(lambda data, *_: fit_additive(data))
        links["additive_splines"] = on(Features.along(additive), additive[:0], splines)
    return links


def regressions(data: Data, folds: Sequence[Indices]) -> dict[str, Fitter]:
    """Candidates that assume no subspace. Their features come from runs that no fold holds."""
    dim, never_held = data.points.shape[1], data.without(np.concatenate(folds))
    hints = never_held.active_directions(GRADIENT_FEATURES)
    along = hints[:SLOPE_DIRECTIONS]
    few = screen(never_held) if dim > SCREEN_ABOVE else np.arange(dim)
    many = few if dim > len(data) else np.arange(dim)
    candidates = {
        "constant": each_fold(lambda data, *_: Constant(float(data.values.mean()))),
        NETWORKS: on(Features(hints, many), along, _networks),
        PROCESS: on(Features(hints[:0], few), along, try_process),
    }
    if len(hints):
        candidates["gradient_process"] = each_fold(_along_gradients)
    return candidates


def _along_gradients(data: Data, rng: Generator, effort: float) -> Surrogate:
    directions = data.active_directions(GRADIENT_FEATURES)
    if not len(directions):
        return Constant(float(data.values.mean()))
    features = spanning(directions, data.points)
    mapped = data.through(features, directions[:SLOPE_DIRECTIONS])
    return Projected(features, fit_process(mapped, rng, effort))


def unvalidated(data: Data, basis: Matrix | None, rng: Generator) -> Surrogate:
    """Return the one fit to use where there are too few runs to hold any out."""
    hints = data.active_directions(SLOPE_DIRECTIONS) if basis is None else basis
    features = spanning(hints, data.points) if len(hints) else Features(hints, screen(data))
    return Projected(features, fit_process(data.through(features, hints), rng))


def screen(data: Data) -> Indices:
    """Pick the inputs that matter most: by known gradients, or by greedy regression."""
    dim = data.points.shape[1]
    if dim <= SCREEN_TO:
        return np.arange(dim)
    if len(data.graded):
        return np.sort(np.argsort(-np.sum(data.gradients**2, axis=0))[:SCREEN_TO])
    squares = data.points**2
    columns = np.hstack([data.points, squares - squares.mean(axis=0)])
    columns /= np.maximum(np.linalg.norm(columns, axis=0), 1e-300)
    residual, chosen = data.values - data.values.mean(), np.empty(0, np.intp)
    wanted = min(max(len(data) // 5, 1), SCREEN_TO)
    while len(chosen) < wanted:
        scores = np.abs(residual @ columns)
        scores[chosen] = -1
        chosen = np.append(chosen, np.argsort(-scores)[: 1 + len(chosen) // 8])
        design = np.column_stack([np.ones(len(data)), columns[:, chosen]])
        residual = data.values - design @ np.linalg.lstsq(design, data.values)[0]
    return np.unique(chosen % dim)
