"""Which runs are held out, and together with which."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Indices
from ridgeprobe.fitting.config import SelectionConfig

FEWEST_HELD_OUT = 4


def make_folds(
    eligible: Indices, groups: Indices, cover: float, rng: Generator, config: SelectionConfig
) -> list[Indices]:
    """Split some ``eligible`` runs, at most the share ``cover`` of all, into folds.

    ``groups`` labels every run. Runs with one label share a fold.
    """
    runs = len(np.unique(groups))
    count, size = config.folds, -(-runs // config.folds)
    if runs >= config.many_runs:
        count, size = config.folds - 1, min(-(-runs // 8), max(40, runs // 16), 250)
    chosen = rng.permutation(np.unique(groups[eligible]))[: min(count * size, int(cover * runs))]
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
