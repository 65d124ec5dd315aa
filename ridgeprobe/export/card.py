"""What every export says of itself: its output, error, domain, and whether it holds runs."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from ridgeprobe import __version__
from ridgeprobe.base.arrays import Matrix
from ridgeprobe.export.program import Program
from ridgeprobe.posterior.summary import Summary
from ridgeprobe.report.verdict import verdict

HOLDS_RUNS = {
    True: "It holds the training runs: their inputs and outputs can be worked out from it.",
    False: "It holds fitted weights only, and none of the training runs.",
}
_TEMPLATES = Environment(
    loader=PackageLoader("ridgeprobe.export"),
    undefined=StrictUndefined,
    keep_trailing_newline=True,
    trim_blocks=True,
)


def filled(template: str, **fields: Any) -> str:
    """Nothing is escaped here: each writer knows what its language takes as text."""
    return _TEMPLATES.get_template(f"{template}.jinja").render(fields)


def quoted(text: object) -> str:
    return json.dumps(text, ensure_ascii=False)


@dataclass(frozen=True)
class Card:
    """``name`` is an identifier in C. ``rounding`` is a share of the output's spread.

    A choice of text is given by its index, unless the file ``takes_text``.
    """

    name: str
    summary: Summary
    program: Program
    rounding: float
    takes_text: bool = False

    @cached_property
    def bounds(self) -> Matrix:
        domain = self.summary.domain
        bounds = domain.support.bounds.copy()
        for place, levels in domain.coding.numeric.levels.items():
            bounds[:, place] = min(levels), max(levels)
        return bounds

    @cached_property
    def inputs(self) -> list[str]:
        """Each input's range, in words."""
        domain, coding, found = self.summary.domain, self.summary.domain.coding, []
        usual = domain.from_unit(domain.spans)
        for place, (low, high) in enumerate(self.bounds.T.tolist()):
            levels = [f"{n} for {quoted(x)}" for n, x in enumerate(coding.levels.get(place, ()))]
            if place in (coding if self.takes_text else coding.numeric).levels:
                levels = [" or ".join(map(quoted, coding.levels[place]))]
            whole = "a whole number " * (place in coding.whole)
            found.append(", ".join(levels) or f"{whole}from {low!r} to {high!r}")
            if np.isinf([low, high]).any():
                found[-1] += ", but tested only from about {:.3g} to {:.3g}".format(
                    *usual[:, place]
                )
        return found

    @cached_property
    def about(self) -> list[str]:
        summary, said = self.summary, verdict(self.summary)
        lines = [
            f"A surrogate of {quoted(summary.output)}, made by ridgeprobe {__version__} from "
            f"{summary.runs_used} runs.",
            said.headline,
            *said.details,
            *(f"Warning: {warning.message}" for warning in summary.warnings),
            f"Rounding moves its values by about {self.rounding:.0e} of the output's spread.",
            HOLDS_RUNS[self.program.holds_runs],
        ]
        if np.isinf(self.bounds).any():
            lines.append(
                "Where an input has no bound, `outside` flags no value, however far out. Beyond "
                "its tested range below, the model may be badly wrong."
            )
        if curve := summary.curve:
            laid = f", row by row in the shape {tuple(curve.shape)}" if curve.shape else ""
            lines.append(f"The output is {curve.size} numbers{laid}.")
        return lines

    @cached_property
    def limits(self) -> list[str]:
        """What the domain asks beyond each input's range."""
        support, labels = self.summary.domain.support, self.summary.domain.labels
        if support.radius is not None:
            return [f"The point must lie within {support.radius!r} of the origin."]
        if support.ranges is None:
            return []
        rows, found = support.weights.tolil(), []
        for places, weights, ends in zip(rows.rows, rows.data, support.ranges.T, strict=True):
            terms = (f"{w!r} {quoted(labels[n])}" for n, w in zip(places, weights, strict=True))
            low, high = ends.tolist()
            found.append(f"{' + '.join(terms)} must lie from {low!r} to {high!r}.")
        return found

    @cached_property
    def lines(self) -> list[str]:
        """All of it, with no character that could end a line."""
        inputs = zip(self.summary.domain.labels, self.inputs, strict=True)
        listed = [
            f"  x[{n}] is {quoted(label)}: {words}" for n, (label, words) in enumerate(inputs)
        ]
        return [
            "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
            for line in [*self.about, "", "Inputs, in your own units:", *listed, *self.limits]
        ]
