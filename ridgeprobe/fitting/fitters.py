"""The fits that may compete for an output, and the features that each is given."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Indices, Matrix
from ridgeprobe.fitting.additive import fit_additive
from ridgeprobe.fitting.bnn.posterior import cross_fit_networks
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.data import Data
from ridgeprobe.fitting.fitter import CrossFit, Fitter, each_fold
from ridgeprobe.fitting.gp.fitter import cross_fit_gp, cross_fit_matern, fit_gp
from ridgeprobe.subspace.findings import Ridge
from ridgeprobe.surrogates import Constant, Features, Projected, Surrogate
from ridgeprobe.surrogates.grid import GridSpline

GP, MATERN, NETWORKS = "gaussian_process", "matern_process", "ridge_networks"


def regressions(data: Data, folds: Sequence[Indices], config: FitConfig) -> dict[str, Fitter]:
    """The fitters that assume no subspace. Their features come from runs that no fold holds."""
    dim, never_held = data.points.shape[1], data.without(np.concatenate(folds))
    hints = never_held.active_directions(config.selection.gradient_features)
    along, few = hints[: config.selection.slope_directions], np.arange(dim)
    if dim > config.selection.screen_above:
        few = screen(never_held, config.selection.screen_to)
    many = few if dim > len(data) else np.arange(dim)
    # A process's warps and polynomials are made for [-1, 1].
    bounded = Features(hints[:0], few).within(data.spans)
    fitters = {
        "constant": each_fold(lambda data, *_: Constant(float(data.values.mean()))),
        NETWORKS: on(Features(hints, many), along, cross_fit_networks),
        GP: on(bounded, along, cross_fit_gp),
        MATERN: on(bounded, along, cross_fit_matern),
    }
    if dim <= config.bnn.directions and len(data) < config.bnn.fewest_runs:
        del fitters[NETWORKS]
    if len(hints):
        fitters["gradient_process"] = each_fold(_along_gradients)
    return fitters


def links(data: Data, ridge: Ridge, config: FitConfig) -> dict[str, Fitter]:
    """The fitters of ĝ, given the subspace."""
    basis, additive, grid = ridge.basis, ridge.additive, ridge.grid
    if grid is not None:
        link = GridSpline((grid.nodes - data.offset) / data.scale, grid.origin, grid.step)
        return {"grid_spline": each_fold(lambda *_: Projected(Features.along(basis), link))}
    features = spanning(basis, data.points)
    fitters = {GP: on(features, basis, cross_fit_gp)}
    if len(basis) >= config.bnn.link_rank:
        fitters[NETWORKS] = on(features, basis, cross_fit_networks)
    if additive is not None:
        splines = each_fold(lambda data, *_: fit_additive(data))
        fitters["additive_splines"] = on(Features.along(additive), additive[:0], splines)
    return fitters


def on(features: Features, along: Matrix, inner: Fitter) -> Fitter:
    """Give ``inner`` the ``features``, and the known gradients' slopes ``along`` directions."""

    def fitter(
        data: Data, folds: Sequence[Indices], rng: Generator, config: FitConfig, start: Any
    ) -> CrossFit:
        fits = inner(data.through(features, along), folds, rng, config, start)
        nearer = fits.nearer
        return CrossFit(
            [Projected(features, fit) for fit in fits.folds],
            lambda: Projected(features, fits.finish()),
            nearer and (lambda index, rows: Projected(features, nearer(index, rows))),
            fits.state,
        )

    return fitter


def spanning(directions: Matrix, points: Matrix) -> Features:
    """Scale ``directions`` so that the ``points`` project into [-1, 1], where links expect them."""
    extents = np.abs(points @ directions.T).max(axis=0)
    return Features.along(directions / np.maximum(extents, 1e-3)[:, None])


def _along_gradients(data: Data, rng: Generator, config: FitConfig) -> Surrogate:
    directions = data.active_directions(config.selection.gradient_features)
    if not len(directions):
        return Constant(float(data.values.mean()))
    features = spanning(directions, data.points)
    mapped = data.through(features, directions[: config.selection.slope_directions])
    return Projected(features, fit_gp(mapped, rng, config))


def unvalidated(data: Data, basis: Matrix | None, rng: Generator, config: FitConfig) -> Surrogate:
    """Return the one fit to use where there are too few runs to hold any out."""
    hints = data.active_directions(config.selection.slope_directions) if basis is None else basis
    if len(hints):
        features = spanning(hints, data.points)
    else:
        features = Features(hints, screen(data, config.selection.screen_to)).within(data.spans)
    return Projected(features, fit_gp(data.through(features, hints), rng, config))


def screen(data: Data, most: int) -> Indices:
    """Pick the inputs that matter most: by known gradients, or by greedy regression."""
    dim = data.points.shape[1]
    if dim <= most:
        return np.arange(dim)
    if len(data.graded):
        return np.sort(np.argsort(-np.sum(data.gradients**2, axis=0))[:most])
    squares = data.points**2
    columns = np.hstack([data.points, squares - squares.mean(axis=0)])
    columns /= np.maximum(np.linalg.norm(columns, axis=0), 1e-300)
    residual, chosen = data.values - data.values.mean(), np.empty(0, np.intp)
    wanted = min(max(len(data) // 5, 1), most)
    while len(chosen) < wanted:
        scores = np.abs(residual @ columns)
        scores[chosen] = -1
        chosen = np.append(chosen, np.argsort(-scores)[: 1 + len(chosen) // 8])
        design = np.column_stack([np.ones(len(data)), columns[:, chosen]])
        residual = data.values - design @ np.linalg.lstsq(design, data.values)[0]
    return np.unique(chosen % dim)
