"""Which runs are held out, and together with which."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Indices
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.observations import Observations

FEWEST_HELD_OUT = 4


def learns_features(observations: Observations, config: FitConfig) -> bool:
    """Whether a regression's features are chosen from the runs: by screening, or from gradients."""
    many = observations.dim > config.selection.screen_above
    return many or len(observations.derivatives.rows) > 0


def make_folds(
    observations: Observations, eligible: Indices, reserve: bool, rng: Generator, config: FitConfig
) -> list[Indices]:
    """Split some of the ``eligible`` rows into folds, keeping groups whole.

    Features that are learnt from the runs need some that no fold holds, so with ``reserve`` at most
    half are held out. There are no folds if that would leave too few.
    """
    groups = observations.groups
    runs = len(np.unique(groups))
    count = config.selection.folds if observations.width == 1 else config.shared.folds
    size = -(-runs // count)
    if runs >= config.selection.many_runs:
        # A few hundred held-out runs measure an error well enough.
        count = count - 1
        size = min(-(-runs // 8), max(40, runs // 16), 250)
    most = min(count * size, runs // 2 if reserve else runs)
    chosen = rng.permutation(np.unique(groups[eligible]))[:most]
    if len(chosen) < FEWEST_HELD_OUT:
        return []
    parts = np.array_split(chosen, min(count, len(chosen)))
    return [eligible[np.isin(groups[eligible], part)] for part in parts]


def grown(folds: Sequence[Indices], new: Indices, groups: Indices) -> list[Indices]:
    """Deal the ``new`` runs out to the ``folds``. One whose group is in a fold joins it there."""
    places = dict(zip(groups[new].tolist(), np.arange(len(new)) % len(folds), strict=True))
    places |= {group: place for place, fold in enumerate(folds) for group in groups[fold].tolist()}
    dealt = np.array([places[group] for group in groups[new].tolist()], np.intp)
    return [np.concatenate([fold, new[dealt == place]]) for place, fold in enumerate(folds)]


def parts_of(fold: Indices, groups: Indices, count: int) -> list[Indices]:
    """Split a fold's positions into at most ``count`` parts, keeping groups whole."""
    labels = np.unique(groups[fold], return_inverse=True)[1] % count
    return [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
