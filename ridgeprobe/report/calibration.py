"""What a report shows of a calibration: the fit to the data, parameters, and predictions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import orjson
from matplotlib.axes import Axes

from ridgeprobe.base.arrays import Array, Indices, Matrix, Vector
from ridgeprobe.fitting.band import Z95
from ridgeprobe.posterior.fitted import Fitted
from ridgeprobe.problem.questions.calibration import Conditions, in_words
from ridgeprobe.problem.questions.calibration_answer import CalibrationAnswer, RealPrediction
from ridgeprobe.report.style import (
    BLUE,
    GREY,
    NAMED_INPUTS,
    Offer,
    along_axis,
    label,
    labels,
    legend_above,
    middle_slice,
    name_rows,
    tiles,
    title_tile,
)

PRIOR_GREY = "#c9ced4"
# A picture has so many parameters, or experiments. A report has so many pictures of each kind.
PARAMETERS, EXPERIMENTS, PICTURES, PAIRS = 6, 6, 12, 4
PLOTTED_POINTS = 600


@dataclass(frozen=True)
class _Output:
    """One output's readings, as ``Explanation.plot_data`` gives them. A scalar has no ``axis``."""

    name: str
    axis: str | None
    shape: Sequence[int] | None
    fit: Matrix
    settings: Indices
    conditions: Sequence[Conditions]
    discrepancy: Matrix | None

    def series(self, some: Sequence[int]) -> Iterator[tuple[Indices, Vector, str]]:
        """Yield rows, their abscissae and a name: of each of ``some`` settings, or else of all."""
        if self.axis:
            for setting, name in zip(some, _names([self.conditions[n] for n in some]), strict=True):
                rows = np.flatnonzero(self.settings == setting)
                rows = rows[np.argsort(self.fit[0, rows])][:: 1 + len(rows) // PLOTTED_POINTS]
                yield rows, self.fit[0, rows], name
        else:
            along = _along(self.conditions)[1][self.settings]
            yield (rows := np.argsort(along)), along[rows], ""


def _names(conditions: Sequence[Conditions]) -> list[str]:
    """Name each by the conditions in which they differ, if there are any."""
    varying = _varying(conditions) or conditions[0]
    return labels([in_words({name: each[name] for name in varying}) for each in conditions])


def _varying(conditions: Sequence[Conditions]) -> list[str]:
    return [name for name in conditions[0] if len({each[name] for each in conditions}) > 1]


def _along(conditions: Sequence[Conditions]) -> tuple[str | None, Vector]:
    """Return the one number in which settings differ and its values, or else None and a count."""
    names = _varying(conditions)
    if len(names) == 1 and not isinstance(conditions[0][names[0]], str):
        return names[0], np.array([each[names[0]] for each in conditions])
    return None, 1.0 + np.arange(len(conditions))


def _by_setting(axes: Axes, conditions: Sequence[Conditions]) -> None:
    name, along = _along(conditions)
    if name or len(along) > 2 * EXPERIMENTS:
        axes.set_xlabel(label(name or "experiment"))
    else:
        axes.set_xticks(along, _names(conditions), rotation=20, ha="right")
        axes.set_xlim(0.5, len(along) + 0.5)


def _band(axes: Axes, along: Vector, ends: Array, joined: bool, colour: str, name: str) -> None:
    low, middle, high = ends
    if joined and len(along) > 1:
        axes.fill_between(along, low, high, color=colour, alpha=0.3, lw=0)
        axes.plot(along, middle, color=colour, zorder=3, label=name or None)
    else:
        axes.vlines(along, low, high, colour, lw=6, alpha=0.3)
        axes.plot(along, middle, "_", ms=10, color=colour, zorder=3, label=name or None)


def _labelled(axes: Axes, axis: str | None, along: Vector, name: str) -> None:
    axes.set_ylabel(name)
    if axis:
        along_axis(axes, axis, along)
    if axes.get_legend_handles_labels()[1]:
        legend_above(axes, 2)


def _fit(output: _Output, some: Sequence[int], gaps: bool, axes: Axes, *_: object) -> None:
    """Draw the readings and the simulator or, for ``gaps``, both less the simulator's median."""
    values, std, ends = output.fit[1], output.fit[2], output.fit[3:]
    points = values - ends[1] if gaps else values
    bands = output.discrepancy if gaps else ends
    assert bands is not None
    for place, (rows, along, name) in enumerate(output.series(some)):
        colour = f"C{place}" if name else BLUE
        bars = None if gaps and output.axis else Z95 * std[rows]
        axes.errorbar(
            along,
            points[rows],
            bars,
            fmt="o",
            ms=2.5,
            color=colour if name else GREY,
            elinewidth=0.5,
            alpha=0.7,
        )
        joined = bool(output.axis or _along(output.conditions)[0])
        _band(axes, along, bands[:, rows], joined, colour, name)
    if gaps:
        axes.axhline(0, color=GREY, lw=0.8)
    if not output.axis:
        _by_setting(axes, output.conditions)
    _labelled(axes, output.axis, output.fit[0], "real − simulated" if gaps else label(output.name))


def _field_fit(output: _Output, some: Sequence[int], axes: Axes, *_: object) -> None:
    for place, (rows, _entries, name) in enumerate(output.series(some)):
        axes.scatter(
            output.fit[4, rows],
            output.fit[1, rows],
            s=8,
            color=f"C{place}",
            lw=0,
            label=name or None,
        )
    axes.axline((output.fit[1, 0], output.fit[1, 0]), slope=1, color=GREY, lw=0.8)
    axes.set_xlabel("simulated")
    _labelled(axes, None, output.fit[0], "measured")


def _maps(
    fields: Array, titles: Sequence[str], colours: Sequence[str], axes: Axes, *_: object
) -> None:
    """Draw fields side by side, each on a scale of its own."""
    for tile, field, title, own in zip(
        tiles(axes, len(titles)), fields, titles, colours, strict=True
    ):
        most = np.nanmax(np.abs(field)) if own == "RdBu_r" else None
        image = tile.imshow(middle_slice(field), own, vmin=most and -most, vmax=most, aspect="auto")
        title_tile(tile, title)
        axes.figure.colorbar(image, ax=tile).ax.tick_params(labelsize="x-small")


def _marginals(
    prior: Matrix, samples: Matrix, places: Sequence[int], axes: Axes, model: Fitted, *_: object
) -> None:
    """Each tile spans its posterior and a margin, so a prior that is far wider looks flat."""
    names = labels([model.domain.labels[place] for place in places])
    for tile, place, name in zip(tiles(axes, len(places)), places, names, strict=True):
        before, after = prior[:, place], samples[:, place]
        low, high = np.quantile(after, [0.001, 0.999])
        reach = high - low or 1
        bins = np.linspace(
            max(low - reach, min(before.min(), low)),
            min(high + reach, max(np.quantile(before, 0.999), high)),
            41,
        )
        if levels := model.domain.coding.levels.get(place):
            bins = np.arange(len(levels) + 1) - 0.5
        shares = np.histogram(after, bins)[0] / len(after)
        # Few draws of the prior fall beside a narrow posterior, so its bins come from its
        # quantiles.
        ranks = np.linspace(0, 1, 21)
        others = np.diff(np.interp(bins, np.quantile(before, ranks), ranks))
        tile.stairs(
            np.histogram(before, bins)[0] / len(before) if levels else others,
            bins,
            fill=True,
            color=PRIOR_GREY,
        )
        tile.stairs(shares, bins, color=BLUE, lw=1.3)
        tile.set(yticks=[])
        title_tile(tile, name)
        tile.spines[["top", "right", "left"]].set_visible(False)
        if levels:
            tile.set_xticks(
                range(len(levels)), labels(list(map(str, levels))), rotation=30, ha="right"
            )


def _narrowing(
    prior: Matrix, samples: Matrix, places: Sequence[int], axes: Axes, model: Fitted, *_: object
) -> None:
    shown = np.array(places[:NAMED_INPUTS])
    middles, spreads = prior[:, shown].mean(axis=0), prior[:, shown].std(axis=0)
    for draws, name, colour, width in (
        (prior, "prior", PRIOR_GREY, 8),
        (samples, "posterior", BLUE, 3),
    ):
        low, middle, high = (
            np.quantile(draws[:, shown], [0.025, 0.5, 0.975], axis=0) - middles
        ) / spreads
        axes.hlines(range(len(shown)), low, high, colour, lw=width, label=name)
    axes.scatter(middle, range(len(shown)), s=18, color=BLUE, zorder=3)
    axes.set_xlabel("prior standard deviations from the prior's mean")
    name_rows(axes, [model.domain.labels[place] for place in places], np.arange(len(shown)))
    legend_above(axes)


def _pair(samples: Matrix, names: Sequence[str], axes: Axes, model: Fitted, *_: object) -> None:
    first, second = (samples[:PLOTTED_POINTS, model.domain.labels.index(name)] for name in names)
    axes.scatter(first, second, s=6, color=BLUE, alpha=0.5, lw=0)
    axes.set(**dict(zip(("xlabel", "ylabel"), labels(names), strict=True)))


def _predicted(
    name: str, axis: str | None, predictions: Sequence[RealPrediction], axes: Axes, *_: object
) -> None:
    conditions = [each.conditions for each in predictions]
    bands = [each.values[name] for each in predictions]
    ends = np.array([[band.lower, band.mean, band.upper] for band in bands])
    if axis:
        along = np.array(bands[0].at or range(ends.shape[2]))
        for place, (own, legend) in enumerate(zip(ends, _names(conditions), strict=True)):
            rows = np.argsort(along)[:: 1 + len(along) // PLOTTED_POINTS]
            _band(axes, along[rows], own[:, rows], True, f"C{place}", legend)
    else:
        _band(axes, along := _along(conditions)[1], ends.T, False, BLUE, "")
        _by_setting(axes, conditions)
    _labelled(axes, axis, along, label(name))


def _in_parts(items: Sequence[Any], size: int) -> list[Sequence[Any]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _outputs(plot_data: dict[str, Array], legend: dict[str, Any]) -> Iterator[_Output]:
    """Format 2 has one experiment, no legend, and entries in place of the axis's values."""
    for name in (key.removeprefix("fit/") for key in plot_data if key.startswith("fit/")):
        fit = plot_data[f"fit/{name}"]
        axis = _axis(name, legend) if legend else ("entry" if fit.shape[1] > 1 else None)
        yield _Output(
            name,
            axis,
            legend.get("shapes", {}).get(name),
            fit,
            plot_data.get(f"settings/{name}", np.zeros(fit.shape[1], np.intp)),
            legend.get("conditions", [{}]),
            plot_data.get(f"discrepancy/{name}"),
        )


def _axis(name: str, legend: dict[str, Any]) -> str | None:
    return str(legend["axes"].get(name, "entry")) if name in legend["shapes"] else None


def _of_data(output: _Output, gaps: bool) -> Iterator[Offer]:
    settings = np.unique(output.settings).tolist()
    for some in _in_parts(settings, EXPERIMENTS) if output.axis else [settings]:
        title, caption = (
            f"The fit to the measurements of {output.name}",
            "Dots are readings, and bands the calibrated simulator. Both show their 95% ranges.",
        )
        if gaps:
            title, caption = (
                f"The discrepancy in {output.name}",
                "Dots are the readings less the calibrated simulator. Bands are the smooth "
                "part of that, with its 95% range.",
            )
        if not output.shape:
            yield True, title, caption, partial(_fit, output, some, gaps)
        elif not gaps:
            yield (
                True,
                title,
                "Each dot is a reading. The line is a perfect fit.",
                partial(_field_fit, output, some),
            )
        elif output.discrepancy is not None and output.discrepancy[1].any():
            fields = np.full((len(some), np.prod(output.shape)), np.nan)
            for field, setting in zip(fields, some, strict=True):
                rows = output.settings == setting
                field[output.fit[0, rows].astype(int)] = output.discrepancy[1, rows]
            names = _names([output.conditions[n] for n in some])
            draw = partial(_maps, fields.reshape(-1, *output.shape), names, ["RdBu_r"] * len(some))
            yield True, title, "The real system less the simulator, where it was measured.", draw


def _of_predictions(
    predictions: Sequence[RealPrediction], legend: dict[str, Any]
) -> Iterator[Offer]:
    caption = "The real system without measurement noise, with its 95% band."
    for name in predictions[0].values:
        title, axis = f"The prediction of {name}", _axis(name, legend)
        if shape := legend["shapes"].get(name):
            for each in predictions:
                band = each.values[name]
                fields = np.reshape(
                    [band.mean, np.subtract(band.upper, band.lower) / 2], (2, *shape)
                )
                draw = partial(_maps, fields, ["mean", "half its 95% band"], ["viridis", "Greys"])
                yield (
                    True,
                    title,
                    f"With {in_words(each.conditions)}." if each.conditions else "",
                    draw,
                )
        else:
            for some in _in_parts(predictions, EXPERIMENTS) if axis else [predictions]:
                yield True, title, caption, partial(_predicted, name, axis, some)


def _first(found: Sequence[Offer]) -> list[Offer]:
    """Keep so many pictures of one kind, and say if there were more."""
    if len(found) <= PICTURES:
        return list(found)
    shown, title, caption, draw = found[PICTURES - 1]
    more = f"{caption} {len(found) - PICTURES} more such pictures are left out."
    return [*found[: PICTURES - 1], (shown, title, more, draw)]


def offers(answer: CalibrationAnswer, plot_data: dict[str, Array], model: Fitted) -> list[Offer]:
    samples, prior = np.array(answer.samples, float), plot_data["prior"]
    legend = orjson.loads(plot_data["legend"].tobytes()) if "legend" in plot_data else {}
    outputs = list(_outputs(plot_data, legend))
    places = [n for n in answer.parameters(model.domain.labels) if np.ptp(prior[:, n])]
    numbers = [n for n in places if n not in model.domain.coding.levels]
    marginals: list[Offer] = [
        (
            True,
            "The parameters' posteriors",
            "Blue is the posterior, and grey the prior.",
            partial(_marginals, prior, samples, some),
        )
        for some in _in_parts(places, PARAMETERS)
    ]
    pairs: list[Offer] = [
        (
            True,
            "Two inputs that the data cannot tell apart",
            f"Draws from the posterior. Their ranks have a correlation of {pair.correlation:.3f}.",
            partial(_pair, samples, pair.inputs),
        )
        for pair in answer.confounded[:PAIRS]
    ]
    wrong = [each for each in outputs if each.name in answer.discrepancy]
    wrong.sort(key=lambda each: -answer.discrepancy[each.name].probability)
    return [
        *_first([offer for each in outputs for offer in _of_data(each, False)]),
        *_first([offer for each in wrong for offer in _of_data(each, True)]),
        (
            len(numbers) > PARAMETERS,
            "Prior against posterior",
            "Central 95% ranges, the most narrowed input first.",
            partial(_narrowing, prior, samples, numbers),
        ),
        *_first(marginals),
        *pairs,
        *_first(list(_of_predictions(answer.predictions, legend)) if answer.predictions else []),
    ]
