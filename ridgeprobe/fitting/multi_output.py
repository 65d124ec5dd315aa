"""Fit many scalar outputs as the columns of one selection, but for those that do better alone.

Each output then has a selection of its own, in which its column of the shared fits competes with
quick fits of it alone.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Matrix
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.features import input_features, ridge_features
from ridgeprobe.fitting.fit import Fit
from ridgeprobe.fitting.fitters import roster
from ridgeprobe.fitting.fitters.gp.likelihood import MarginalLikelihood, tune
from ridgeprobe.fitting.fitters.gp.single import scouting
from ridgeprobe.fitting.folds import learns_features, make_folds
from ridgeprobe.fitting.observations import Observations, is_constant
from ridgeprobe.fitting.prepare.output import Prepared
from ridgeprobe.fitting.schedule import select
from ridgeprobe.fitting.selection import Candidate, Selection
from ridgeprobe.fitting.validation import validated
from ridgeprobe.posterior import Constant, Exponential, Sum, Surrogate
from ridgeprobe.posterior.warps import unwarp_output, warp_output
from ridgeprobe.subspace.findings import Ridge
from ridgeprobe.subspace.rank import joint_ridge

# A warp this slight changes nothing that matters, and undoing it would cost digits.
SLIGHT_WARP = 1e-2


def fit_together(
    outputs: Sequence[Prepared], probe: Matrix, seed: int, config: FitConfig
) -> dict[int, Fit]:
    """Return the fits of those outputs that share their runs, and have no better one alone."""
    if len(outputs := _most_alike(outputs)) <= config.shared.alone:
        return {}
    columns, transforms = zip(
        *(each.observations.standardised(each.logarithmic) for each in outputs), strict=True
    )
    eligible = outputs[0].eligible
    rng = np.random.default_rng(seed)
    quick = _quick(config)
    # A shared kernel has no warp of its output, so each column is given its own beforehand.
    warps = [_warp(own, each.ridge, rng, quick) for own, each in zip(columns, outputs, strict=True)]
    warped = [_warped(own, warp) for own, warp in zip(columns, warps, strict=True)]
    table = columns[0].with_values(
        np.hstack([own.values for own in warped]), np.hstack([own.noise for own in warped])
    )
    if not (folds := make_folds(table, eligible, learns_features(table, config), rng, config)):
        return {}
    empty = Selection(table, folds, probe, seed, config)
    together, ridge = select(empty, joint_ridge([each.ridge for each in outputs]), eligible)

    fits = {}
    for index, prepared in enumerate(outputs):
        candidates = together.column(index).candidates.items()
        shared = replace(
            empty,
            observations=replace(columns[index], derivatives=table.derivatives),
            candidates={name: _unwarped(each, warps[index]) for name, each in candidates},
        )
        own_ridge = prepared.ridge if ridge else None
        selection = _with_own_fits(shared, own_ridge, quick)
        # An error far below what is good enough is not worth a full fit.
        least = max(min(selection.errors.values()), config.selection.ridge_good_enough / 10)
        if least >= config.shared.clearly * shared.error:
            fit = validated(prepared, transforms[index], selection)
            fits[prepared.output] = replace(fit, ridge=own_ridge)
    return fits


def _most_alike(outputs: Sequence[Prepared]) -> list[Prepared]:
    """Return the largest set of varying outputs with the same runs, all with a ridge or none."""
    alike: dict[tuple[bytes, bool], list[Prepared]] = {}
    for each in outputs:
        if not (is_constant(each.observations.values) or (each.ridge and each.ridge.grid)):
            alike.setdefault((each.observations.ids.tobytes(), each.ridge is None), []).append(each)
    return max(alike.values(), key=len, default=[])


def _quick(config: FitConfig) -> FitConfig:
    shared = config.shared
    gp, matern = (
        replace(scouting(each), evaluations=shared.own_evaluations, tuning_rows=shared.own_rows)
        for each in (config.gp, config.matern)
    )
    return replace(config, gp=gp, matern=matern)


def _warp(column: Observations, ridge: Ridge | None, rng: Generator, quick: FitConfig) -> float:
    """Return the warp of the output that a quick fit chooses, or 0 for none."""
    if column.expected is not None:
        return 0.0
    seen = column.at_most(quick.gp.tuning_rows, rng)
    if ridge:
        features = ridge_features(ridge.basis, column.points)
    else:
        features = input_features(seen, quick.selection)
    seen = replace(seen.at(features.of(seen.points)), levels=(column.y.min(), column.y.max()))
    warp = MarginalLikelihood(seen, quick.gp).solve(tune(seen, rng, quick.gp))[0].output_warp
    return warp if abs(warp) > SLIGHT_WARP else 0.0


def _warped(column: Observations, warp: float) -> Observations:
    if not warp:
        return column
    noise = column.noise / (1 + warp * column.values) ** 2
    return column.with_values(warp_output(column.values, warp), noise)


def _unwarped(fit: Candidate, warp: float) -> Candidate:
    """Return (exp(w·z) − 1) / w, given a fit of the warped column z."""

    def unwarped(warped: Surrogate) -> Surrogate:
        return Sum((Exponential(warped, warp), Constant(1.0)), np.array([1, -1]) / warp)

    return fit.through(unwarped, *unwarp_output(fit.predicted, warp)) if warp else fit


def _with_own_fits(shared: Selection, ridge: Ridge | None, quick: FitConfig) -> Selection:
    if ridge:
        fitters = roster.links(shared.observations, ridge, quick)
    else:
        fitters = roster.regressions(shared.observations, shared.folds, quick)
    chosen = {name: fitters[name] for name in (roster.GP, roster.MATERN) if name in fitters}
    return shared.with_fitters(chosen, quick)
