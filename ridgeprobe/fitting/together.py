"""Fit many scalar outputs as the columns of one table, but for those that do better alone."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from ridgeprobe.base.arrays import Matrix
from ridgeprobe.fitting import fitters
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.data import Data, is_constant
from ridgeprobe.fitting.dataset import Dataset
from ridgeprobe.fitting.fit import Fit, Scale, validated
from ridgeprobe.fitting.fitter import CrossFit
from ridgeprobe.fitting.scouting import scouted
from ridgeprobe.fitting.selection import Selection
from ridgeprobe.fitting.tables import SHARED, Table, table_folds
from ridgeprobe.subspace.findings import Finding, Ridge
from ridgeprobe.subspace.rank import principal
from ridgeprobe.surrogates import Features, Projected, Surrogate
from ridgeprobe.surrogates.modes import Modes

# Beyond this share of the leading one, a direction of the outputs' ridges is a new one.
NEW_DIRECTION = 1e-2


def fit_together(
    datasets: Mapping[int, Dataset],
    findings: Mapping[int, Finding],
    probe: Matrix,
    seed: int,
    config: FitConfig,
) -> dict[int, Fit]:
    """Return the fits of those outputs that share their runs, and have no better one alone."""
    alike: dict[tuple[bytes, bool], list[int]] = {}
    for output, dataset in datasets.items():
        ridge = findings[output].ridge
        if not (is_constant(dataset.data.values) or (ridge and ridge.grid)):
            alike.setdefault((dataset.ids.tobytes(), ridge is None), []).append(output)
    outputs = max(alike.values(), key=len, default=[])
    if len(outputs) <= config.shared.alone:
        return {}
    first, rng = datasets[outputs[0]], np.random.default_rng(seed)
    if not (folds := table_folds(first, rng, config)):
        return {}
    scales = [Scale.of(datasets[output]) for output in outputs]
    values = np.column_stack([scale.data.values for scale in scales])
    table = Table(first, values - values.mean(axis=0), len(outputs), folds, seed, config)
    found, ridge = table.fit(joint_ridge([findings[output].ridge for output in outputs]))
    fits = {}
    for column, (output, scale) in enumerate(zip(outputs, scales, strict=True)):
        head = partial(_head, column=column, means=values.mean(axis=0))
        selection = Selection(
            scale.data,
            folds,
            first.groups,
            seed,
            config,
            {SHARED: CrossFit(list(map(head, found.folds)), partial(head, found.whole))},
            {SHARED: found.predicted[:, column] + values[:, column].mean()},
            {SHARED: found.variances[:, column]},
        )
        own = findings[output].ridge if ridge else None
        if not _better_alone(selection, own):
            fit = validated(datasets[output], scale, selection, findings[output].noise, probe)
            fits[output] = replace(fit, ridge=own)
    return fits


def _head(modes: Modes, column: int, means: Matrix) -> Surrogate:
    return replace(modes, offset=means).head(np.eye(len(means))[column])


def joint_ridge(ridges: list[Ridge | None]) -> Ridge | None:
    if not (found := [ridge for ridge in ridges if ridge]):
        return None
    strengths, directions = principal(np.vstack([ridge.basis for ridge in found]))
    basis = directions[strengths > NEW_DIRECTION * strengths[0]]
    return Ridge(basis, np.zeros(len(basis)), found[0].binding)


def _better_alone(shared: Selection, ridge: Ridge | None) -> bool:
    """Try a quick process of this output alone, on the first fold."""
    data, fold, config = shared.data, shared.folds[0], shared.config
    seen = Data.plain(data.points, data.values).without(fold)
    if ridge:
        features = fitters.spanning(ridge.basis, data.points)
    else:
        kept = fitters.screen(seen, config.selection.screen_to)
        features = Features(data.points[:0], kept).within(data.spans)
    rng = np.random.default_rng(shared.seed)
    alone = Projected(features, scouted(seen.through(features, data.points[:0]), rng, config.gp))
    misses = alone.values(data.points[fold]) - data.values[fold]
    theirs = shared.predictions[SHARED][: len(fold)] - data.values[fold]
    bar = max(np.sqrt(np.mean(misses**2)), config.selection.ridge_good_enough / 10)
    return bool(bar < config.shared.clearly * np.sqrt(np.mean(theirs**2)))
