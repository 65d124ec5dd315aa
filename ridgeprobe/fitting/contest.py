"""Which fits are tried for an output, in what order, and for how long."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ridgeprobe.fitting import fitters
from ridgeprobe.fitting.fitters import NETWORKS
from ridgeprobe.fitting.refinement import refiner
from ridgeprobe.fitting.selection import Selection
from ridgeprobe.subspace.findings import Ridge

REFINED = "refined_ridge"


def contest(
    empty: Selection, ridge: Ridge | None, spread: float, starts: Mapping[str, Any]
) -> tuple[Selection, Ridge | None]:
    """Return the links of the ``ridge`` if they do well enough, or else regressions and None."""
    config = empty.config
    if ridge is None:
        return _regressions(empty, starts), None
    links = empty.trying(fitters.links(empty.data, ridge, config), config, {})
    if ridge.binding or links.error < config.selection.ridge_good_enough * spread:
        return links, ridge
    rivals = _regressions(empty, starts)
    return (
        (rivals, None) if rivals.error < config.selection.clearly * links.error else (links, ridge)
    )


def _regressions(empty: Selection, starts: Mapping[str, Any]) -> Selection:
    data, folds, config = empty.data, empty.folds, empty.config
    if starts:
        config = config.with_effort(config.warm_effort)
    rivals = fitters.regressions(data, folds, config)
    share = np.clip((len(data) + len(data.slopes)) / config.bnn.full_runs, config.bnn.briefest, 1)
    networks = {NETWORKS: rivals.pop(NETWORKS)} if NETWORKS in rivals else {}
    selection = empty.trying(rivals, config, starts)
    if selection.error >= config.bnn.finest:
        selection = selection.trying(networks, config.with_chains(share), starts)
    if share < 1 and min(selection.errors, key=selection.errors.__getitem__) == NETWORKS:
        longer, start = config.with_chains(1 - share / 2), selection.fits[NETWORKS].state
        selection = selection.trying(networks, longer, {NETWORKS: start})
    if REFINED in config.without:
        return selection
    guides, rng = selection.fold_surrogates(), np.random.default_rng(empty.seed)
    found = refiner(data, folds, guides, selection.error, rng, config)
    return selection.trying({REFINED: found}, config, {}) if found else selection
