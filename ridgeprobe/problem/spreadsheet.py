"""Tables for spreadsheets: numbers exact to the bit, and text that stays text."""

import csv
import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ridgeprobe.base.layout import Layout
from ridgeprobe.problem.spec import Spec

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def gradient_name(output: str, input_: str) -> str:
    return f"d({output})/d({input_})"


@dataclass(frozen=True)
class RunColumns:
    """The names in a table of runs. Ours take underscores until they differ from the user's."""

    id: str
    inputs: list[str]
    outputs: list[str]
    gradients: list[str]
    status: str
    error: str
    seed: str
    layout: Layout

    @classmethod
    def of(cls, spec: Spec) -> "RunColumns":
        inputs = spec.domain.labels
        taken = set(inputs)

        def distinct(name: str) -> str:
            while name in taken:
                name += "_"
            taken.add(name)
            return name

        outputs = list(map(distinct, spec.layout.columns()))
        gradients = [gradient_name(y, x) for y in outputs * spec.gradients for x in inputs]
        return cls(
            distinct("id"),
            inputs,
            outputs,
            gradients,
            distinct("status"),
            distinct("error"),
            distinct("seed"),
            spec.layout,
        )

    @property
    def header(self) -> list[str]:
        return [self.id, *self.inputs, *self.outputs, *self.gradients, self.status, self.error]

    def cells(self, run: Mapping[str, Any]) -> list[object]:
        """Return the row of a run as ``GET /v1/jobs/{id}/runs`` lists it."""
        slopes = [slope for gradient in run["gradients"] or [] for slope in gradient]
        results: list[object] = []
        for output, value in enumerate(run["values"] or []):
            results += value if isinstance(value, list) else [value] * self.layout.size(output)
        results += slopes
        blanks = [None] * (len(self.outputs) + len(self.gradients) - len(results))
        return [run["id"], *run["point"], *results, *blanks, run["status"], run["error"]]


def _needs_guard(text: str) -> bool:
    return text.lstrip("' ").startswith(_FORMULA_STARTS)


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _needs_guard(text) else text


def unguard(text: str) -> str:
    return text.removeprefix("'") if _needs_guard(text) else text


def csv_text(rows: Iterable[Iterable[object]], separator: str = ",") -> str:
    stream = io.StringIO()
    for row in rows:
        cells = [guard(cell) if isinstance(cell, str) else cell for cell in row]
        # Quotes keep such text in one cell, whichever separator a spreadsheet assumes.
        risky = any(isinstance(cell, str) and set(cell) & set(",;\t\r#") for cell in cells)
        quoting: Any = csv.QUOTE_NONNUMERIC if risky else csv.QUOTE_MINIMAL
        csv.writer(stream, delimiter=separator, lineterminator="\n", quoting=quoting).writerow(
            cells
        )
    return stream.getvalue()
