"""The plots of a model. They use no global matplotlib state, so a service can draw them."""

import io
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ridgeprobe.fitting.band import Z95
from ridgeprobe.posterior.diagnostics import Diagnostics
from ridgeprobe.posterior.fitted import Fitted
from ridgeprobe.posterior.summary import share_of
from ridgeprobe.report import answers, curves, fonts, spaces
from ridgeprobe.report.style import (
    BLUE,
    GREY,
    ORANGE,
    RED,
    Offer,
    label,
    leading,
    legend_above,
    name_rows,
    weighty_directions,
)
from ridgeprobe.report.verdict import verdict

PANEL_INCHES, DOTS = (5.3, 3.7), 150
TITLE_LETTERS = 36
# Beyond this many inputs, Shapley effects would take longer than the rest of a report.
SHAPLEY_INPUTS, DISCRETE_PANELS = 100, 4


class NotebookFigure(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        self.savefig(stream := io.BytesIO(), format="png", dpi=DOTS)
        return stream.getvalue()


@dataclass(frozen=True)
class Panel:
    title: str
    caption: str
    draw: Callable[[Axes, Fitted, Diagnostics], None]


def _ridge(axes: Axes, model: Fitted, diagnostics: Diagnostics) -> None:
    along, domain = diagnostics.reduced[:, 0], model.domain
    grid = np.linspace(along.min(), along.max(), 80)
    path = domain.preimage(first := model.directions[:1, domain.columns], grid[:, None])
    # Discrete inputs and constraints can put some of the grid out of reach.
    path = path[np.argsort(path @ first[0])]
    grid = path @ first[0]
    values = model.predict(points := domain.from_unit(path))
    std = model.std(points)
    axes.scatter(along, diagnostics.values, s=10, color=GREY, alpha=0.55, lw=0, label="runs")
    axes.fill_between(
        grid,
        values - Z95 * std,
        values + Z95 * std,
        color=BLUE,
        alpha=0.2,
        lw=0,
        label="95% band",
    )
    axes.plot(grid, values, color=BLUE, label="model")
    axes.set(xlabel="direction 1", ylabel=label(model.summary.output))
    axes.legend(frameon=False)


def _plane(axes: Axes, model: Fitted, diagnostics: Diagnostics) -> None:
    dots = axes.scatter(
        diagnostics.reduced[:, 0], diagnostics.reduced[:, 1], c=diagnostics.values, s=16, lw=0
    )
    axes.figure.colorbar(dots, ax=axes, label=label(model.summary.output))
    axes.set(xlabel="direction 1", ylabel="direction 2")


def _spectrum(axes: Axes, model: Fitted, _: Diagnostics) -> None:
    shares = np.maximum(model.summary.spectrum, 1e-16)
    axes.semilogy(np.arange(1, len(shares) + 1), shares, "o-", color=BLUE)
    axes.set(xlabel="direction", ylabel="share of the squared gradient")
    axes.set(xlim=(0.5, len(shares) + 0.5), ylim=(min(shares.min() / 3, 0.01), 1.5))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def _weights(axes: Axes, model: Fitted, _: Diagnostics) -> None:
    rows, spreads = weighty_directions(model), model.summary.directions_std
    shown, height = leading(np.linalg.norm(rows, axis=0)), 0.8 / len(rows)
    for place, (row, colour) in enumerate(zip(rows, (BLUE, ORANGE), strict=False)):
        axes.barh(
            np.arange(len(shown)) + height * (place - (len(rows) - 1) / 2),
            row[shown],
            height,
            xerr=Z95 * np.array(spreads[place])[shown] if spreads else None,
            color=colour,
            error_kw={"lw": 0.8},
            label=f"direction {place + 1}",
        )
    axes.axvline(0, color=GREY, lw=0.8)
    axes.set_xlabel("weight, in unit coordinates")
    if len(rows) > 1:
        legend_above(axes)
    name_rows(axes, model.domain.column_labels, shown)


def _sensitivity(axes: Axes, model: Fitted, _: Diagnostics) -> None:
    shown = leading(model.sensitivity)
    spreads = model.summary.sensitivity_std
    spread = Z95 * np.array(spreads)[shown] if spreads else None
    shares = model.sensitivity[shown]
    axes.barh(range(len(shown)), shares, xerr=spread, color=BLUE, error_kw={"lw": 0.8})
    axes.set(xlabel="share of the squared gradient", xlim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(5))
    name_rows(axes, model.domain.labels, shown)


def _held_out(axes: Axes, _: Fitted, diagnostics: Diagnostics) -> None:
    span = [diagnostics.held_out.min(), diagnostics.held_out.max()]
    axes.plot(span, span, color=GREY, lw=0.8)
    axes.scatter(diagnostics.held_out, diagnostics.predicted, s=16, color=BLUE, lw=0, alpha=0.8)
    axes.set(xlabel="simulator", ylabel="predicted")


def _curve(axes: Axes, model: Fitted, _: Diagnostics) -> None:
    curve, forecast = model.summary.learning_curve, model.summary.forecast
    runs, errors = [point.runs for point in curve], [max(point.nrmse, 1e-16) for point in curve]
    axes.semilogy(runs, errors, "o-", color=BLUE, label="measured")
    if forecast:
        ahead = [runs[-1], forecast.runs], [errors[-1], forecast.nrmse]
        axes.semilogy(*ahead, "o--", color=BLUE, mfc="white", markevery=[1], label="forecast")
        axes.legend(frameon=False)
    axes.set(xlabel="runs", ylabel="RMSE ÷ standard deviation")
    if max(errors) < 10 * min(errors):
        axes.set_yscale("linear")
        axes.set_ylim(0, 1.15 * max(errors))


def _failures(axes: Axes, _: Fitted, diagnostics: Diagnostics) -> None:
    axes.scatter(
        diagnostics.reduced[:, 0],
        diagnostics.reduced[:, 1],
        s=10,
        color=GREY,
        alpha=0.5,
        lw=0,
        label="succeeded",
    )
    axes.scatter(
        diagnostics.failed[:, 0],
        diagnostics.failed[:, 1],
        s=24,
        color=RED,
        marker="x",
        lw=1,
        label="failed",
    )
    axes.set(xlabel="direction 1", ylabel="direction 2")
    legend_above(axes)


def panels(model: Fitted, diagnostics: Diagnostics) -> list[Panel]:
    """Return the plots that this model has something to show in."""
    rank, summary, domain = model.rank, model.summary, model.domain
    scalar = 0 if model.size else rank
    discrete = np.unique(domain.free[domain.discrete])
    offered: list[Offer] = [
        *answers.offers(model, diagnostics),
        *curves.offers(model, diagnostics),
        (
            rank and domain.distribution.dependent_sets and domain.dim <= SHAPLEY_INPUTS,
            "Shapley effects",
            "Each input's fair share of the model's variance, with 95% intervals from sampling. "
            "Where inputs are tied together, as here, rank them by these.",
            spaces.shapley_effects,
        ),
        (
            rank and 1 < len(domain.distribution.groups) <= SHAPLEY_INPUTS,
            "Groups of inputs",
            "Each group's Shapley effect, with 95% intervals from sampling.",
            spaces.group_effects,
        ),
        (
            scalar,
            "Output along the first direction",
            "The model is drawn through the middle of the domain. Runs scatter about it as far as "
            "other directions matter.",
            _ridge,
        ),
        (
            scalar and len(weighty_directions(model)) > 1,
            "Output over two directions",
            "Each dot is a run.",
            _plane,
        ),
        (
            rank,
            "Input weights",
            "What the directions are made of. The 95% intervals are for the space that they span: "
            "directions of equal strength can turn freely within it.",
            _weights,
        ),
        (
            rank,
            "Sensitivity",
            f"Each input's share of {share_of(model.domain)}, with 95% intervals. These are "
            "not Sobol indices, which share out the variance.",
            _sensitivity,
        ),
        (
            rank and len(summary.spectrum) > 1,
            "Spectrum",
            f"Each direction's share of {share_of(model.domain)}. A sharp drop means that "
            "later ones hardly matter.",
            _spectrum,
        ),
        *(
            (
                scalar,
                f"Output by {domain.labels[index]}",
                "The model over the space, at each value: its median, quartiles and central 90%.",
                partial(spaces.by_value, index),
            )
            for index in discrete[leading(model.sensitivity[discrete], DISCRETE_PANELS)].tolist()
        ),
        (
            len(diagnostics.held_out),
            "Predicted against held-out runs",
            "Cross-validation: each is predicted by a fit that left it out. The line is perfect.",
            _held_out,
        ),
        (
            len(summary.learning_curve) > 1,
            "Learning curve",
            "Cross-validated error as runs were added.",
            _curve,
        ),
        (
            len(diagnostics.failed),
            "Where runs failed",
            f"Runs fail {summary.failures.region or 'with no clear pattern'}.",
            _failures,
        ),
    ]
    return [Panel(title, caption, draw) for shown, title, caption, draw in offered if shown]


def _draw(panel: Panel, axes: Axes, model: Fitted, diagnostics: Diagnostics) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    panel.draw(axes, model, diagnostics)


def picture(panel: Panel, model: Fitted, diagnostics: Diagnostics) -> tuple[str, bytes]:
    """Return an image's media subtype and its data."""
    figure = NotebookFigure(PANEL_INCHES, layout="constrained")
    _draw(panel, figure.add_subplot(), model, diagnostics)
    if fonts.provide(figure):
        return "png", figure._repr_png_()
    return "svg+xml", fonts.as_live_text(figure)


def overview(model: Fitted, diagnostics: Diagnostics) -> Figure:
    shown = panels(model, diagnostics)
    rows = max((len(shown) + 1) // 2, 1)
    figure = NotebookFigure((2 * PANEL_INCHES[0], rows * PANEL_INCHES[1]), layout="constrained")
    figure.suptitle(f"{label(model.summary.output)}: {verdict(model.summary).headline}")
    for place, panel in enumerate(shown, 1):
        _draw(panel, axes := figure.add_subplot(rows, 2, place), model, diagnostics)
        legend = axes.get_legend()
        pad = 8 + (legend.get_window_extent().height * 72 / figure.dpi if legend else 0)
        axes.set_title(
            textwrap.fill(panel.title, TITLE_LETTERS),
            parse_math=False,
            loc="left",
            fontweight="bold",
            pad=pad,
        )
    fonts.provide(figure)
    return figure
