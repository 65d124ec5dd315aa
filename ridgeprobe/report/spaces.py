"""What a report shows of a space: its discrete inputs, and Shapley effects."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from ridgeprobe.base.levels import level_text
from ridgeprobe.fitting.band import Z95
from ridgeprobe.posterior.diagnostics import Diagnostics
from ridgeprobe.posterior.fitted import Fitted
from ridgeprobe.report.style import BLUE, label, labels, leading, name_rows
from ridgeprobe.uq.indices import shapley

DRAWS, SHOWN_VALUES, SHAPLEY_POINTS = 4096, 24, 16_384


def by_value(index: int, axes: Axes, model: Fitted, _: Diagnostics) -> None:
    """Draw a box for each value of one input, or for some values of an integer that has many."""
    domain = model.domain
    count = min(DRAWS, max(2**21 // domain.dim, 128))
    points = domain.from_unit(domain.draw(np.random.default_rng(0), count))
    values, taken = model.predict(points), np.unique(points[:, index])
    taken = taken[:: -(-len(taken) // SHOWN_VALUES)]
    levels = domain.coding.levels.get(index)
    names = labels([level_text(levels[int(x)] if levels else x) for x in taken])
    axes.boxplot(
        [values[points[:, index] == x] for x in taken],
        whis=(5, 95),
        showfliers=False,
        tick_labels=names,
        medianprops={"color": BLUE, "linewidth": 2},
    )
    axes.tick_params("x", labelrotation=90 * (sum(map(len, names)) > 40))
    axes.set(xlabel=label(domain.labels[index]), ylabel=label(model.summary.output))


def shapley_effects(axes: Axes, model: Fitted, _: Diagnostics) -> None:
    names = model.domain.labels
    _effects({names[n]: [n] for n in np.unique(model.domain.free)}, axes, model)


def group_effects(axes: Axes, model: Fitted, _: Diagnostics) -> None:
    _effects(model.domain.distribution.groups, axes, model)


def _effects(players: Mapping[str, Sequence[int]], axes: Axes, model: Fitted) -> None:
    samples, rng = SHAPLEY_POINTS // max(len(players), 8), np.random.default_rng(0)
    found = np.array(shapley(model, list(map(np.array, players.values())), samples, rng))
    effects, errors = found[:, shown := leading(found[0])]
    axes.barh(range(len(shown)), effects, xerr=Z95 * errors, color=BLUE, error_kw={"lw": 0.8})
    axes.set(xlabel="share of the variance")
    name_rows(axes, list(players), shown)
