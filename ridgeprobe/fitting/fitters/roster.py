"""The fitters that may compete for an output, by the names that a model's ``members`` show."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Indices
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.features import input_features, ridge_features
from ridgeprobe.fitting.fitters.fitter import AnyFitter, each_fold, on
from ridgeprobe.fitting.fitters.gp.shared import shared_gp
from ridgeprobe.fitting.fitters.gp.single import cross_fit_gp, cross_fit_matern, fit_gp
from ridgeprobe.fitting.fitters.networks.density import cross_fit_networks
from ridgeprobe.fitting.fitters.splines import fit_additive
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.posterior import Constant, Features, Projected, Surrogate
from ridgeprobe.posterior.modes import Modes
from ridgeprobe.subspace.findings import Ridge

GP, MATERN, NETWORKS = "gaussian_process", "matern_process", "ridge_networks"
SHARED, PROJECTED = "shared_process", "projected_process"
CONSTANT, GRID_SPLINE = "constant", "grid_spline"


def regressions(
    observations: Observations, folds: Sequence[Indices], config: FitConfig
) -> dict[str, AnyFitter]:
    """The fitters that assume no subspace. Their features come from runs that no fold holds."""
    never_held = observations.without(np.concatenate(folds))
    dim = observations.dim
    inputs = input_features(never_held, config.selection)
    if observations.width > 1:
        return _of_many_columns(inputs, config)
    hints = never_held.derivatives.active_directions(config.selection.gradient_features)
    along = hints[: config.selection.slope_directions]
    # Given as many runs as inputs, the networks' own prior screens better.
    for_networks = Features(hints, inputs.columns if dim > len(observations) else np.arange(dim))
    fitters: dict[str, AnyFitter] = {
        CONSTANT: constant,
        NETWORKS: on(for_networks, along, cross_fit_networks),
        GP: on(inputs, along, cross_fit_gp),
        MATERN: on(inputs, along, cross_fit_matern),
    }
    if dim <= config.bnn.directions and len(observations) < config.bnn.fewest_runs:
        del fitters[NETWORKS]
    if len(hints):
        fitters["gradient_process"] = each_fold(_along_gradients)
    return fitters


def links(observations: Observations, ridge: Ridge, config: FitConfig) -> dict[str, AnyFitter]:
    """The fitters of ĝ, given the subspace. A grid's nodes are on the observations' scale."""
    basis = ridge.basis
    if ridge.grid is not None:
        spline = Projected(Features.along(basis), ridge.grid)
        return {GRID_SPLINE: each_fold(lambda *_: spline)}
    features = ridge_features(basis, observations.points)
    if observations.width > 1:
        return _of_many_columns(features, config)
    fitters: dict[str, AnyFitter] = {GP: on(features, basis, cross_fit_gp)}
    if len(basis) >= config.bnn.link_rank:
        fitters[NETWORKS] = on(features, basis, cross_fit_networks)
    if ridge.additive is not None:
        splines = each_fold(lambda reduced, *_: fit_additive(reduced))
        fitters["additive_splines"] = on(Features.along(ridge.additive), None, splines)
    return fitters


def unvalidated(
    observations: Observations, ridge: Ridge | None, rng: Generator, config: FitConfig
) -> tuple[str, Modes]:
    """Return the one fit to use where there are too few runs to hold any out, with its name."""
    hints = observations.derivatives.active_directions(config.selection.slope_directions)
    directions = ridge.basis if ridge else hints
    if len(directions):
        features = ridge_features(directions, observations.points)
    else:
        features = input_features(observations, config.selection)
    if observations.width > 1:
        return SHARED, shared_gp(features, 0)(observations, [], rng, config, None).finish()
    link = fit_gp(observations.through(features, directions), rng, config)
    return GP, Modes.of(Projected(features, link))


def _of_many_columns(features: Features, config: FitConfig) -> dict[str, AnyFitter]:
    fitters: dict[str, AnyFitter] = {SHARED: shared_gp(features, 0)}
    if len(features.directions) + len(features.columns) > 1:
        fitters[PROJECTED] = shared_gp(features, config.shared.directions)
    return fitters


def _mean(observations: Observations, *_: object) -> Surrogate:
    return Constant(float(observations.values.mean()))


constant = each_fold(_mean)


def _along_gradients(observations: Observations, rng: Generator, config: FitConfig) -> Surrogate:
    directions = observations.derivatives.active_directions(config.selection.gradient_features)
    if not len(directions):
        return _mean(observations)
    features = ridge_features(directions, observations.points)
    mapped = observations.through(features, directions[: config.selection.slope_directions])
    return Projected(features, fit_gp(mapped, rng, config))
