"""A model's sensitivities, distribution and extremes, as text, a table or JSON."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ridgeprobe.model import Model
from ridgeprobe.report.verdict import verdict
from ridgeprobe.uq.indices import Sobol
from ridgeprobe.uq.search import Extremes
from ridgeprobe.uq.statistics import CurveDistribution, Distribution
from ridgeprobe_cli.printing import fields, table

# The text shows this many inputs and entries. A file has them all.
SHOWN = 20


@dataclass(frozen=True)
class Analysis:
    """A ball has no ``sobol``, and a whole curve no ``extremes``."""

    model: Model
    sobol: Sobol | None
    distribution: Distribution | CurveDistribution
    extremes: Extremes | None

    @classmethod
    def of(cls, model: Model, samples: int, seed: int, entry: int | None) -> "Analysis":
        whole = bool(model.size) and entry is None
        part = model if whole else model._entry(entry)
        return cls(
            model,
            None if model.domain.concentrates_measure else part.sobol(samples, seed),
            model.distribution(seed=seed, entry=entry),
            None if whole else model.extremes(seed, entry),
        )

    def record(self) -> dict[str, Any]:
        parts = {
            "error": self.model.error,
            "sobol": self.sobol,
            "distribution": self.distribution,
            "extremes": self.extremes,
        }
        return {
            "output": self.model.summary.output,
            "inputs": self.model.domain.labels,
            "sensitivity": self.model.sensitivity.tolist(),
        } | {name: part and part.model_dump(mode="json") for name, part in parts.items()}

    def _by_input(self) -> dict[str, list[Any]]:
        columns: dict[str, list[Any]] = {}
        if sobol := self.sobol:
            columns["shapley"] = sobol.shapley
            columns |= {} if sobol.dependent else {"first": sobol.first, "total": sobol.total}
        else:
            columns["sensitivity"] = self.model.sensitivity.tolist()
        return columns | {f"at_{name}": end.point for name, end in self.extremes or ()}

    def _of_output(self) -> dict[str, list[float]]:
        spread = self.distribution
        found = {"mean": spread.mean, "std": spread.std}
        found |= {f"{float(level):.0%}": value for level, value in spread.quantiles.items()}
        found |= {name: end.value for name, end in self.extremes or ()}
        return {name: np.atleast_1d(value).tolist() for name, value in found.items()}

    def rows(self) -> list[list[object]]:
        """One row for each number, so that it is one table."""
        name, labels = self.model.summary.output, self.model.domain.labels
        rows: list[list[object]] = [["quantity", "of", "value"]]
        for quantity, column in self._by_input().items():
            rows += [[quantity, *pair] for pair in zip(labels, column, strict=True)]
        for quantity, values in self._of_output().items():
            several = isinstance(self.distribution, CurveDistribution)
            rows += [[quantity, name + f"[{n}]" * several, x] for n, x in enumerate(values)]
        return rows

    def text(self) -> str:
        model, columns, statistics = self.model, self._by_input(), self._of_output()
        order = np.argsort(np.negative(next(iter(columns.values()))), kind="stable")
        inputs = [
            {"input": model.domain.labels[n]} | {k: _cell(k, v[n]) for k, v in columns.items()}
            for n in order[:SHOWN]
        ]
        entries = np.unique(np.linspace(0, len(statistics["mean"]) - 1, SHOWN).astype(int))
        spread = [
            ({"entry": n} if len(entries) > 1 else {})
            | {name: f"{values[n]:.6g}" for name, values in statistics.items()}
            for n in entries
        ]
        head = [("output", model.summary.output), ("verdict", verdict(model.summary).headline)]
        notes = ["These are the surrogate's figures, so they share its error."]
        if self.sobol and self.sobol.dependent:
            notes.append("The inputs are dependent, so only Shapley effects are shown.")
        if not self.extremes:
            notes.append("For extremes, name an --entry.")
        if len(order) > SHOWN or len(statistics["mean"]) > SHOWN:
            notes.append("-o FILE writes every input and entry.")
        return "\n\n".join([fields(head), table(inputs), table(spread), "\n".join(notes)])


def _cell(column: str, value: Any) -> str:
    if not column.startswith("at_"):
        return f"{value:z.3f}"
    return f"{value:z.6g}" if isinstance(value, float) else str(value)
