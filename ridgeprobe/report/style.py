"""What the plots share: colours, labels, and which inputs are named."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from matplotlib.axes import Axes

from ridgeprobe.base.arrays import Indices, Vector
from ridgeprobe.surrogates.fitted import Diagnostics, Fitted

BLUE, ORANGE, RED, GREY = "#1f6fb2", "#e08a1e", "#c0392b", "#66707a"
NAMED_INPUTS, LABEL_LENGTH, BAND = 12, 24, 1.96


# Whether a plot has anything to show; its title and caption; and what draws it.
Offer: TypeAlias = tuple[object, str, str, Callable[[Axes, Fitted, Diagnostics], None]]


def legend_above(axes: Axes, columns: int = 2) -> None:
    axes.legend(frameon=False, ncols=columns, loc="lower center", bbox_to_anchor=(0.5, 0.98))


def label(name: str) -> str:
    short = name if len(name) <= LABEL_LENGTH else f"{name[: LABEL_LENGTH - 1]}…"
    return short.replace("$", r"\$")


def leading(sizes: Vector, count: int = NAMED_INPUTS) -> Indices:
    return np.argsort(-np.abs(sizes), kind="stable")[:count]


def name_rows(axes: Axes, names: Sequence[str], shown: Indices) -> None:
    axes.set_yticks(range(len(shown)), [label(names[index]) for index in shown])
    axes.invert_yaxis()
    if len(shown) < len(names):
        axes.set_ylabel(f"the leading {len(shown)} of {len(names):,} inputs")
