"""What a report shows of a curve, or as images of a field."""

import numpy as np
from matplotlib.axes import Axes

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.fitting.band import Z95
from ridgeprobe.posterior.diagnostics import CurveDiagnostics, Diagnostics
from ridgeprobe.posterior.fitted import Fitted
from ridgeprobe.posterior.predictors import Predictor
from ridgeprobe.report.style import (
    BLUE,
    GREY,
    ORANGE,
    RED,
    Offer,
    along_axis,
    label,
    labels,
    leading,
    legend_above,
    middle_slice,
    tiles,
    title_tile,
)
from ridgeprobe.uq.indices import spaced_entries
from ridgeprobe.uq.pick_freeze import indices_of
from ridgeprobe.uq.sampling import Sampler

SHOWN_MODES, SHOWN_INPUTS, SAMPLES = 4, 6, 512
# Where the spread is this many times the error, their plot is logarithmic.
FAINT_ERROR = 10
CASES = ("a good case", "the median", "the worst")


def _parts(model: Fitted, diagnostics: Diagnostics) -> tuple[Predictor, CurveDiagnostics]:
    assert diagnostics.curves
    return model._posterior.predictor, diagnostics.curves


def _abscissa(axes: Axes, model: Fitted) -> Vector:
    axis = model.summary.curve and model.summary.curve.axis
    values = np.array(axis.values) if axis else np.arange(model.size or 1, dtype=float)
    along_axis(axes, axis.name if axis else "entry", values)
    axes.set_ylabel(label(model.summary.output))
    return values


def _images(axes: Axes, model: Fitted, rows: Matrix, titles: list[str], colours: str) -> None:
    """Draw fields side by side on one scale."""
    shape = model.summary.curve and model.summary.curve.shape
    assert shape
    fields = np.array([middle_slice(row.reshape(shape)) for row in rows])
    low, high = fields.min(), fields.max()
    if colours == "RdBu_r":
        low, high = -max(-low, high), max(-low, high)
    insets = tiles(axes, len(rows))
    for inset, field, title in zip(insets, fields, titles, strict=True):
        aspect = "equal" if max(field.shape) < 4 * min(field.shape) else "auto"
        image = inset.imshow(field, colours, vmin=low, vmax=high, aspect=aspect)  # type: ignore[arg-type]
        title_tile(inset, title)
    axes.figure.colorbar(image, ax=insets, shrink=0.85)


def _is_field(model: Fitted) -> bool:
    return bool(model.summary.curve and model.summary.curve.shape)


def _runs(axes: Axes, model: Fitted, diagnostics: Diagnostics) -> None:
    predictor, found = _parts(model, diagnostics)
    if _is_field(model):
        rows = np.vstack([predictor.offset, found.runs[:5]])
        _images(axes, model, rows, ["mean", *["a run"] * (len(rows) - 1)], "viridis")
        return
    axes.plot(along := _abscissa(axes, model), found.runs.T, color=GREY, lw=0.6, alpha=0.5)
    axes.plot(along, predictor.offset, color=BLUE, lw=2)


def _held_out(axes: Axes, model: Fitted, diagnostics: Diagnostics) -> None:
    found = _parts(model, diagnostics)[1]
    if _is_field(model):
        titles = [*CASES, *["predicted"] * 3]
        _images(axes, model, np.vstack([found.held_out, found.predicted]), titles, "viridis")
        return
    along = _abscissa(axes, model)
    cases = zip(found.held_out, found.predicted, found.std, strict=True)
    for (actual, mean, std), name, colour in zip(cases, CASES, (BLUE, ORANGE, RED), strict=True):
        axes.fill_between(along, mean - Z95 * std, mean + Z95 * std, color=colour, alpha=0.2, lw=0)
        axes.plot(along, mean, color=colour, lw=1, ls="--")
        axes.plot(along, actual, color=colour, lw=1.3, label=name)
    legend_above(axes, 3)


def _error(axes: Axes, model: Fitted, diagnostics: Diagnostics) -> None:
    found = _parts(model, diagnostics)[1]
    if _is_field(model):
        _images(axes, model, found.rmse[None], ["held-out RMSE"], "magma")
        return
    axes.plot(along := _abscissa(axes, model), found.spread, color=GREY, label="standard deviation")
    axes.plot(along, found.rmse, color=RED, label="held-out RMSE")
    # A good model's error would be a line along the floor.
    if 0 < FAINT_ERROR * found.rmse.max() < found.spread.max():
        axes.set(yscale="log", ylim=(found.rmse.max() / 100, 2 * found.spread.max()))
    else:
        axes.set_ylim(0, None)
    legend_above(axes)


def _modes(axes: Axes, model: Fitted, diagnostics: Diagnostics) -> None:
    predictor, found = _parts(model, diagnostics)
    rows = predictor.basis[:SHOWN_MODES]
    names = [f"mode {n + 1}: {share:.0%}" for n, share in enumerate(found.shares[:SHOWN_MODES])]
    if _is_field(model):
        _images(axes, model, rows, names, "RdBu_r")
        return
    axes.plot(_abscissa(axes, model), rows.T, lw=1.3, label=names if len(rows) > 1 else names[0])
    axes.set_ylabel("weight")
    legend_above(axes)


def _where(axes: Axes, model: Fitted, _: Diagnostics) -> None:
    inputs = leading(model.sensitivity, min(SHOWN_INPUTS, int(np.sum(model.sensitivity > 0))))
    entries = np.arange(model.size or 0) if _is_field(model) else spaced_entries(model, 600)
    sets, rng = list(inputs[:, None]), np.random.default_rng(0)
    totals = indices_of(model, Sampler.plain(model), sets, SAMPLES, rng, entries).indices[1, :, 1:]
    names = labels([model.domain.labels[index] for index in inputs])
    if _is_field(model):
        _images(axes, model, totals, names, "Blues")
        return
    for name, row in zip(names, totals, strict=True):
        axes.plot(_abscissa(axes, model)[entries], row, lw=1.3, label=f"\u200b{name}")
    axes.set(ylabel="total Sobol index", ylim=(0, None))
    legend_above(axes, 3)


def offers(model: Fitted, diagnostics: Diagnostics) -> list[Offer]:
    if not (found := diagnostics.curves):
        return []
    lines = not _is_field(model)
    return [
        (True, "Runs", "Some of the runs, and the mean of all.", _runs),
        (
            len(found.held_out),
            "Predicted against held-out runs",
            "Three runs that a fit left out"
            + (
                ", and dashed its predictions, with 95% bands."
                if lines
                else ", above its predictions."
            ),
            _held_out,
        ),
        (
            len(found.rmse),
            "Error along the axis" if lines else "Error over the field",
            "It includes whatever the modes cannot express. The band is wide where this is.",
            _error,
        ),
        (
            model.rank,
            "Leading modes",
            "Principal components, with their shares of the variance.",
            _modes,
        ),
        (
            model.rank,
            "Which inputs matter where",
            "The leading inputs' total Sobol indices: their shares of each entry's variance.",
            _where,
        ),
    ]
