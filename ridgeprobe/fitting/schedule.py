"""Which fitters a model selection tries, in what order, and for how long."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ridgeprobe.base.arrays import Indices
from ridgeprobe.fitting.fitters import roster
from ridgeprobe.fitting.fitters.ridge import REFINED, refiner
from ridgeprobe.fitting.fitters.roster import NETWORKS
from ridgeprobe.fitting.selection import Selection
from ridgeprobe.subspace.findings import Ridge


def select(
    empty: Selection, ridge: Ridge | None, sample: Indices, starts: Mapping[str, Any] | None = None
) -> tuple[Selection, Ridge | None]:
    """Return the links of the ``ridge`` if they do well enough, or else regressions and None.

    The rows ``sample`` give the output's spread. ``starts`` are the states of an earlier
    regression.
    """
    if ridge is None:
        return _regressions(empty, starts), None
    observations, config = empty.observations, empty.config.selection
    links = empty.with_fitters(roster.links(observations, ridge, empty.config))
    spread = float(np.sqrt(observations.values[sample].var(axis=0).mean())) or 1.0
    if ridge.binding or links.error < config.ridge_good_enough * spread:
        return links, ridge
    rivals = _regressions(empty, starts)
    if rivals.error < config.clearly * links.error:
        return rivals, None
    return links, ridge


def _regressions(empty: Selection, starts: Mapping[str, Any] | None) -> Selection:
    """Try the cheap fitters first: their error says whether the dear ones are worth their time."""
    observations, config = empty.observations, empty.config
    if starts:
        config = config.with_effort(config.warm_effort)
    fitters = roster.regressions(observations, empty.folds, config)
    networks = {NETWORKS: fitters.pop(NETWORKS)} if NETWORKS in fitters else {}
    selection = empty.with_fitters(fitters, config, starts)

    readings = len(observations) + len(observations.derivatives.slopes)
    share = np.clip(readings / config.bnn.full_runs, config.bnn.briefest, 1)
    if selection.error >= config.bnn.finest:
        selection = selection.with_fitters(networks, config.with_chains(share), starts)
    if share < 1 and min(selection.errors, key=selection.errors.__getitem__) == NETWORKS:
        chains = {NETWORKS: selection.candidates[NETWORKS].state}
        selection = selection.with_fitters(networks, config.with_chains(1 - share / 2), chains)

    if observations.width > 1 or REFINED in config.without:
        return selection
    guides = [fold.column(0) for fold in selection.blend.folds]
    rng = np.random.default_rng(empty.seed)
    found = refiner(observations, empty.folds, guides, selection.error, rng, config)
    return selection.with_fitters({REFINED: found}, config) if found else selection
