"""What the plots share: colours, labels, and which inputs are named."""

import textwrap
from collections.abc import Callable, Sequence
from os.path import commonprefix
from typing import TypeAlias

import numpy as np
from matplotlib.axes import Axes

from ridgeprobe.base.arrays import Array, Indices, Matrix, Vector
from ridgeprobe.posterior.diagnostics import Diagnostics
from ridgeprobe.posterior.fitted import Fitted

BLUE, ORANGE, RED, GREY = "#1f6fb2", "#e08a1e", "#c0392b", "#66707a"
NAMED_INPUTS, LABEL_LENGTH = 12, 24
LEAST_SHARE = 1e-3
# So many letters fit across a legend, where a handle takes the room of so many.
LEGEND_LETTERS, HANDLE_LETTERS = 60, 8
TILE_LETTERS = 18
# An axis is logarithmic if its greatest value is this many times its median. Evenly spaced, it is
# 2.
LOGARITHMIC = 6


# Whether a plot has anything to show; its title and caption; and what draws it.
Offer: TypeAlias = tuple[object, str, str, Callable[[Axes, Fitted, Diagnostics], None]]


def legend_above(axes: Axes, columns: int = 2) -> None:
    longest = max(map(len, axes.get_legend_handles_labels()[1]), default=0)
    columns = max(min(columns, LEGEND_LETTERS // (longest + HANDLE_LETTERS)), 1)
    axes.legend(frameon=False, ncols=columns, loc="lower center", bbox_to_anchor=(0.5, 0.98))


def along_axis(axes: Axes, name: str, values: Vector) -> None:
    """Label the abscissa, and make it logarithmic if its values are spread over decades."""
    axes.set_xlabel(label(name))
    if values.min() > 0 and values.max() > LOGARITHMIC * np.median(values):
        axes.set_xscale("log")


def labels(names: Sequence[str]) -> list[str]:
    """Shorten long names in the middle. Where that leaves some alike, show where they part."""
    half = LABEL_LENGTH // 2
    short = [n if len(n) <= LABEL_LENGTH else f"{n[: half - 1]}…{n[-half:]}" for n in names]
    found = []
    for name, text in zip(names, short, strict=True):
        if alike := [n for n, t in zip(names, short, strict=True) if t == text and n != name]:
            parts = sorted({len(commonprefix([name, other])) for other in alike})  # noqa: RUF071
            text = f"{name[:6]}…{'…'.join(name[max(n - 5, 6) : n + 7] for n in parts)}…"
        found.append(text.replace("$", r"\$"))
    return found


def label(name: str) -> str:
    return labels([name])[0]


def weighty_directions(model: Fitted) -> Matrix:
    """Return the first direction, and the second unless it hardly acts."""
    shares = model.summary.spectrum
    return model.directions[: 1 + (len(shares) > 1 and shares[1] >= LEAST_SHARE)]


def leading(sizes: Vector, count: int = NAMED_INPUTS) -> Indices:
    return np.argsort(-np.abs(sizes), kind="stable")[:count]


def name_rows(axes: Axes, names: Sequence[str], shown: Indices) -> None:
    axes.set_yticks(range(len(shown)), labels([names[index] for index in shown]))
    axes.invert_yaxis()
    if len(shown) < len(names):
        axes.set_ylabel(f"the leading {len(shown)} of {len(names):,} inputs")


def tiles(axes: Axes, count: int) -> list[Axes]:
    """Put up to six small axes in the place of these."""
    across = min(count, 2 if count == 4 else 3)
    grid = axes.get_subplotspec().subgridspec(-(-count // across), across)  # type: ignore[union-attr]
    axes.set_axis_off()
    found = [axes.figure.add_subplot(grid[place]) for place in range(count)]
    for tile in found:
        tile.tick_params(labelsize="x-small")
        tile.locator_params(nbins=3)
    return found


def title_tile(tile: Axes, title: str) -> None:
    tile.set_title("\n".join(textwrap.wrap(title, TILE_LETTERS)), fontsize="x-small")


def middle_slice(field: Array) -> Array:
    """Return a field of two dimensions as it is, and of one of three what can be drawn."""
    slices = field.reshape(-1, *field.shape[-2:])
    return np.asarray(slices[len(slices) // 2])
