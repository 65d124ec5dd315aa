"""Start a fit from where the last one left off."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Indices, Matrix
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.folds import grown
from ridgeprobe.fitting.prepare.output import Prepared


@stored("warm")
@dataclass(frozen=True)
class Warm:
    """Where a regression left off: the ``ids`` of its runs and folds, and its fitters' states.

    ``cold`` is how many runs there were when it last started afresh. ``spans`` tell its
    parameterisation from another.
    """

    ids: Indices
    cold: int
    folds: tuple[Indices, ...]
    logarithmic: bool
    states: Mapping[str, Any]
    spans: Matrix | None = None


def resumed(
    prepared: Prepared, warm: Warm | None, config: FitConfig
) -> tuple[list[Indices], Mapping[str, Any]]:
    """Return the last fit's folds and states, if few runs are new. No run changes its fold."""
    observations, eligible = prepared.observations, prepared.eligible
    if warm is None or warm.logarithmic != prepared.logarithmic:
        return [], {}
    if not np.array_equal(np.asarray(warm.spans), np.asarray(observations.spans)):
        return [], {}
    new = ~np.isin(observations.ids, warm.ids)
    folds = [eligible[np.isin(observations.ids[eligible], fold)] for fold in warm.folds]
    few = new.any() and warm.cold >= (1 - config.few_new) * len(new)
    if not few or list(map(len, folds)) != list(map(len, warm.folds)):
        return [], {}
    return grown(folds, eligible[new[eligible]], observations.groups), warm.states
