"""What a report shows of a job's answer."""

from collections.abc import Sequence
from functools import partial, singledispatch

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ridgeprobe.base.arrays import Array
from ridgeprobe.posterior.diagnostics import Diagnostics, JobRecord
from ridgeprobe.posterior.fitted import Fitted
from ridgeprobe.problem.questions import Answer
from ridgeprobe.problem.questions.calibration_answer import CalibrationAnswer
from ridgeprobe.problem.questions.optimum import Optimum, OptimumAnswer
from ridgeprobe.problem.questions.pareto import ParetoAnswer
from ridgeprobe.problem.questions.probability import ProbabilityAnswer
from ridgeprobe.problem.questions.question import Step
from ridgeprobe.report import calibration, fronts
from ridgeprobe.report.style import (
    BLUE,
    GREY,
    RED,
    Offer,
    label,
    labels,
    leading,
    legend_above,
    name_rows,
)

SHOWN_OUTPUTS = 4


def _limit_state(plot_data: dict[str, Array], axes: Axes, model: Fitted, _: Diagnostics) -> None:
    runs, past, margins = plot_data["runs"], plot_data["past"], plot_data["margins"]
    axes.scatter(
        plot_data["usual"][:, 0],
        plot_data["usual"][:, 1],
        s=6,
        color=GREY,
        alpha=0.3,
        lw=0,
        label="usual inputs",
    )
    axes.scatter(runs[~past, 0], runs[~past, 1], s=14, color=BLUE, lw=0, label="safe runs")
    axes.scatter(
        runs[past, 0], runs[past, 1], s=18, color=RED, marker="x", lw=1, label="runs past it"
    )
    if np.isfinite(margins).all() and margins.min() < 0 < margins.max():
        axes.contourf(*plot_data["grid"].T, margins, [0, margins.max()], colors=RED, alpha=0.08)
        axes.contour(*plot_data["grid"].T, margins, [0], colors=RED, linewidths=1.2)
    names = [model.domain.column_labels[column] for column in model.domain.columns]
    for axis, direction in zip((axes.xaxis, axes.yaxis), plot_data["axes"], strict=True):
        main = [n for n in leading(direction, 2) if abs(direction[n]) > np.abs(direction).max() / 3]
        words = ("higher" if direction[n] > 0 else "lower" for n in main)
        named = zip(words, labels([names[n] for n in main]), strict=True)
        axis.set_label_text(",\n".join(map(" ".join, named)) + (" →" if main else ""))
    legend_above(axes, 3)


def _estimates(
    history: Sequence[Step], logarithmic: bool, name: str, axes: Axes, *_: object
) -> None:
    runs, values = np.array([(step.runs, step.value) for step in history]).T
    ends = np.array([step.interval or (step.value, step.value) for step in history]).T
    axes.errorbar(runs, values, np.abs(ends - values), fmt="o-", color=BLUE, elinewidth=0.8)
    axes.set(xlabel="runs", ylabel=name, yscale="log" if logarithmic else "linear")
    if logarithmic:
        lowest = max(ends[0].min(), values[-1] / 100)
        highest = min(ends[1].max(), values[-1] * 100)
        axes.set_ylim(lowest / 1.2, highest * 1.2)


def _history(history: Sequence[Step], logarithmic: bool, name: str) -> Offer:
    draw = partial(_estimates, history, logarithmic, name)
    return len(history) > 1, "The estimate as runs were added", "With 95% intervals.", draw


def _importance(answer: ProbabilityAnswer, axes: Axes, model: Fitted, _: Diagnostics) -> None:
    shown = leading(shares := np.array(answer.importance))
    axes.barh(range(len(shown)), shares[shown], color=BLUE)
    axes.set_xlabel("importance factor")
    name_rows(axes, model.domain.labels, shown)


def _by_run(
    plot_data: dict[str, Array], column: int, name: str, answer: OptimumAnswer, axes: Axes
) -> None:
    runs = plot_data["ids"]
    values = plot_data["values"][:, column]
    good = plot_data["feasible"]
    axes.scatter(
        runs[~good], values[~good], s=14, color=GREY, marker="x", lw=0.8, label="beyond a limit"
    )
    axes.scatter(runs[good], values[good], s=12, color=BLUE, lw=0, label="feasible")
    assert answer.id is not None
    axes.scatter(
        answer.id,
        values[plot_data["ids"] == answer.id],
        s=90,
        color=RED,
        marker="*",
        label="answer",
    )
    axes.set(xlabel="run", ylabel=label(name))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend_above(axes, 3)


def _best(
    plot_data: dict[str, Array], goal: Optimum, answer: OptimumAnswer, axes: Axes, *_: object
) -> None:
    _by_run(plot_data, 0, goal.objective, answer, axes)
    if steps := [(step.runs - 1, step.value) for step in answer.history]:
        axes.step(
            *np.transpose([*steps, (max(answer.runs - 1, steps[-1][0]), steps[-1][1])]),
            where="post",
            color=RED,
            lw=1,
        )


def _limit(
    plot_data: dict[str, Array],
    goal: Optimum,
    name: str,
    answer: OptimumAnswer,
    axes: Axes,
    *_: object,
) -> None:
    _by_run(plot_data, goal.texts.index(name), name, answer, axes)
    for end in filter(np.isfinite, goal.ranges[name]):
        axes.axhline(end, color=RED, lw=1, ls="--")


def offers(model: Fitted, diagnostics: Diagnostics) -> list[Offer]:
    if (record := diagnostics.job) and (answer := model.answer):
        return _plots(answer, record, model)
    return []


@singledispatch
def _plots(answer: Answer, record: JobRecord, model: Fitted) -> list[Offer]:
    """Any answer's history is plotted. Register a kind's own plots below."""
    return [_history(getattr(answer, "history", ()), False, "estimate")]


@_plots.register
def _(answer: ProbabilityAnswer, record: JobRecord, model: Fitted) -> list[Offer]:
    return [
        (
            True,
            "The limit state",
            "The line is where the output meets its threshold, in the plane that holds the "
            "likely failures. Runs lie off that plane, so some may seem on the wrong side.",
            partial(_limit_state, record.plot_data),
        ),
        _history(answer.history, answer.probability > 0, "probability"),
        (
            answer.design_points,
            "What drives failure",
            "Each input's share of the design points' squared normal scores.",
            partial(_importance, answer),
        ),
    ]


@_plots.register
def _(answer: OptimumAnswer, record: JobRecord, model: Fitted) -> list[Offer]:
    goal = Optimum.model_validate_json(record.goal.tobytes())
    if answer.id is None:
        return [_history(answer.history, False, label(goal.objective))]
    found: list[Offer] = [
        (
            True,
            "The best value against runs",
            "The line is the best feasible run so far. Where runs scatter, each is shown at the "
            "estimated mean there.",
            partial(_best, record.plot_data, goal, answer),
        )
    ]
    for name in sorted(goal.ranges, key=lambda name: name not in answer.active)[:SHOWN_OUTPUTS]:
        reached = "Active" if answer.feasible else "Broken"
        title = f"{reached if name in answer.active else 'Slack'} limit on {name}"
        draw = partial(_limit, record.plot_data, goal, name, answer)
        found.append((True, title, "The limit is dashed.", draw))
    return found


@_plots.register
def _(answer: ParetoAnswer, record: JobRecord, model: Fitted) -> list[Offer]:
    return fronts.offers(answer, record.plot_data)


@_plots.register
def _(answer: CalibrationAnswer, record: JobRecord, model: Fitted) -> list[Offer]:
    return calibration.offers(answer, record.plot_data, model)
