"""What a report shows of a trade-off."""

from functools import partial
from itertools import combinations

import numpy as np
from matplotlib.axes import Axes

from ridgeprobe.base.arrays import Array, Matrix
from ridgeprobe.posterior.diagnostics import Diagnostics
from ridgeprobe.posterior.fitted import Fitted
from ridgeprobe.problem.questions.pareto import ParetoAnswer
from ridgeprobe.report.style import BLUE, GREY, RED, Offer, label, labels, legend_above

SHOWN_INPUTS = 6
# Other runs are shown up to this many of the front's ranges beyond it.
AROUND = 1.0


def _figures(answer: ParetoAnswer, text: str) -> Matrix:
    """Return one objective's values along the front, and their lower and upper ends."""
    return np.transpose(
        [[x.estimates[text].value, *x.estimates[text].interval] for x in answer.front]
    )


def _front(
    answer: ParetoAnswer, plot_data: dict[str, Array], pair: tuple[int, int], axes: Axes, *_: object
) -> None:
    texts = [list(answer.reference)[column] for column in pair]
    x, y = (_figures(answer, text) for text in texts)
    if "values" in plot_data:
        runs, good = plot_data["values"][:, list(pair)], plot_data["feasible"]
        ranges = np.ptp([x[0], y[0]], axis=1)
        middle = np.array([x[0].min(), y[0].min()]) + ranges / 2
        near = (np.abs(runs - middle) <= (0.5 + AROUND) * ranges).all(axis=1) | ~ranges.all()
        others = runs[near & good]
        axes.scatter(
            others[:, 0], others[:, 1], s=10, color=BLUE, alpha=0.5, lw=0, label="other runs"
        )
        if len(beyond := runs[near & ~good]):
            axes.scatter(
                beyond[:, 0],
                beyond[:, 1],
                s=14,
                color=GREY,
                marker="x",
                lw=0.8,
                label="beyond a limit",
            )
    xerr, yerr = np.abs(x[1:] - x[0]), np.abs(y[1:] - y[0])
    axes.errorbar(x[0], y[0], yerr, xerr, "o", ms=4, color=RED, elinewidth=0.6, label="the front")
    axes.set_xlabel(labels(texts)[0])
    axes.set_ylabel(labels(texts)[1])
    legend_above(axes, 3)


def _along(answer: ParetoAnswer, place: int, axes: Axes, model: Fitted, _: Diagnostics) -> None:
    first = next(iter(answer.reference))
    values = [each.point[place] for each in answer.front]
    if levels := model.domain.coding.levels.get(place):
        axes.set_yticks(range(len(levels)), labels(list(map(str, levels))))
    axes.scatter(_figures(answer, first)[0], values, s=14, color=RED, lw=0)
    axes.set(xlabel=label(first), ylabel=label(model.domain.labels[place]))


def _hypervolume(answer: ParetoAnswer, axes: Axes, *_: object) -> None:
    axes.plot(*np.transpose([(step.runs, step.value) for step in answer.history]), "o-", color=BLUE)
    axes.set(xlabel="runs", ylabel="hypervolume")


def offers(answer: ParetoAnswer, plot_data: dict[str, Array]) -> list[Offer]:
    said = "On it, no objective can gain unless another loses. Any bars are 95% intervals."
    found: list[Offer] = [
        (answer.front, "The front", said, partial(_front, answer, plot_data, pair))
        for pair in combinations(range(len(answer.reference)), 2)
    ]
    found += [
        (True, "An input that changes along the front", "", partial(_along, answer, place))
        for place in answer.changing[:SHOWN_INPUTS]
    ]
    corner = ", ".join(f"{text} = {value:.4g}" for text, value in answer.reference.items())
    said = f"It is the size of all that the front beats, up to {corner}."
    grew = answer.front and len(answer.history) > 1
    return [
        *found,
        (grew, "The hypervolume as runs were added", said, partial(_hypervolume, answer)),
    ]
