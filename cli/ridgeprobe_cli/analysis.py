"""A model's sensitivities, distribution and extremes, as text, a table or JSON."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ridgeprobe.fitting.band import Z95
from ridgeprobe.model import Model
from ridgeprobe.posterior.fitted import as_levels
from ridgeprobe.report.verdict import verdict
from ridgeprobe.uq.indices import Shares, Sobol
from ridgeprobe.uq.search import Extremes
from ridgeprobe.uq.statistics import LEVELS, CurveDistribution, Distribution
from ridgeprobe_cli.printing import fields, table

# The text shows this many inputs and entries. A file has them all.
SHOWN = 20
# Less of the variance than this rounds to 0 %.
FAINT_SHARE = 0.005


class Figure(NamedTuple):
    value: Any
    ends: Sequence[float] | None = None

    def text(self, style: str) -> str:
        if not isinstance(self.value, float):
            return str(self.value)
        ends = " ({} to {})".format(*(format(end, style) for end in self.ends)) if self.ends else ""
        return format(self.value, style) + ends


@dataclass(frozen=True)
class Analysis:
    """A ball has no ``sobol``, and a whole curve no ``extremes``."""

    model: Model
    sobol: Sobol | None
    distribution: Distribution | CurveDistribution
    extremes: Extremes | None

    @classmethod
    def of(
        cls, model: Model, samples: int, seed: int, entry: int | None, quantiles: list[str] | None
    ) -> "Analysis":
        whole = bool(model.size) and entry is None
        part = model if whole else model._entry(entry)
        return cls(
            model,
            None if model.domain.concentrates_measure else part.sobol(samples, seed),
            model.distribution(seed=seed, entry=entry, quantiles=as_levels(quantiles or LEVELS)),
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

    def _indices(self, shares: Sequence[Shares]) -> dict[str, list[Figure]]:
        halves = [(each.shapley, Z95 * each.shapley_std) for each in shares]
        columns = {"shapley": [Figure(x, (x - half, x + half)) for x, half in halves]}
        if self.sobol and not self.sobol.dependent:
            columns["first"] = [Figure(each.first, each.first_interval) for each in shares]
            columns["total"] = [Figure(each.total, each.total_interval) for each in shares]
        return columns

    def _by_input(self) -> dict[str, list[Figure]]:
        columns = {"sensitivity": list(map(Figure, self.model.sensitivity.tolist()))}
        if sobol := self.sobol:
            rows = zip(*(getattr(sobol, name) for name in Shares.model_fields), strict=True)
            named = (dict(zip(Shares.model_fields, row, strict=True)) for row in rows)
            columns = self._indices([Shares(**fields) for fields in named])
        ends = self.extremes or ()
        return columns | {f"at_{name}": list(map(Figure, end.point)) for name, end in ends}

    def _by_group(self) -> tuple[list[str], dict[str, list[Figure]]]:
        groups = self.sobol.groups if self.sobol else {}
        return list(groups), self._indices(list(groups.values()))

    def _of_output(self) -> dict[str, list[Figure]]:
        """Each has a figure for every entry."""
        spread = self.distribution
        if isinstance(spread, CurveDistribution):
            found = {
                "mean": list(map(Figure, spread.mean, spread.mean_interval)),
                "std": list(map(Figure, spread.std, spread.std_interval)),
            }
            return found | {_percent(q): list(map(Figure, x)) for q, x in spread.quantiles.items()}
        figures = {
            "mean": Figure(spread.mean, spread.mean_interval),
            "std": Figure(spread.std, spread.std_interval),
        }
        for level, value in spread.quantiles.items():
            figures[_percent(level)] = Figure(value, spread.quantile_intervals[level])
        for name, end in self.extremes or ():
            figures[name] = Figure(
                end.value, (end.value - Z95 * end.std, end.value + Z95 * end.std)
            )
        return {name: [figure] for name, figure in figures.items()}

    def rows(self) -> list[list[object]]:
        """One row for each number, so that it is one table."""
        name, statistics = self.model.summary.output, self._of_output()
        entries = [f"{name}[{n}]" for n in range(len(statistics["mean"]))]
        groups, by_group = self._by_group()
        parts = [
            (self.model.domain.labels, self._by_input()),
            (groups, {f"group_{quantity}": column for quantity, column in by_group.items()}),
            (entries if isinstance(self.distribution, CurveDistribution) else [name], statistics),
        ]
        if self.sobol and self.sobol.noise_share:
            parts.append(([name], {"noise_share": [Figure(self.sobol.noise_share)]}))
        rows: list[list[object]] = [["quantity", "of", "value", "lower", "upper"]]
        for labels, columns in parts:
            for quantity, column in columns.items():
                for label, (value, ends) in zip(labels, column, strict=True):
                    rows.append([quantity, label, value, *(ends or (None, None))])
        return rows

    def text(self) -> str:
        model, statistics = self.model, self._of_output()
        tables = [
            _ranked("input", model.domain.labels, self._by_input()),
            _ranked("group", *self._by_group()),
        ]
        if (size := len(statistics["mean"])) > 1:
            entries = np.unique(np.linspace(0, size - 1, SHOWN).astype(int))
            cells = (
                {k: column[n].text("z.4g") for k, column in statistics.items()} for n in entries
            )
            tables.append(
                table([{"entry": n} | row for n, row in zip(entries, cells, strict=True)])
            )
        else:
            tables.append(fields([(name, own.text("z.6g")) for name, (own,) in statistics.items()]))
        head = [("output", model.summary.output), ("verdict", verdict(model.summary).headline)]
        notes = ["In brackets are 95% intervals, for the surrogate and the sampling."]
        if self.sobol:
            notes[0] += " A Shapley effect's is for sampling alone."
        if self.sobol and (share := self.sobol.noise_share) >= FAINT_SHARE:
            notes.append(
                f"Noise is {share:.0%} of a run's variance. The std and percentiles are of one "
                "run, with it; the indices and extremes are of the mean."
            )
        if self.sobol and self.sobol.dependent:
            notes.append("The inputs are dependent, so only Shapley effects are shown.")
        if region := model.summary.failures.region:
            notes.append(
                f"Runs fail {region}. These figures include the model's guesses there, which no "
                "run has tested."
            )
        if not self.extremes:
            notes.append("For extremes, name an --entry.")
        if model.domain.dim > SHOWN or size > SHOWN:
            notes.append("-o FILE writes every input and entry.")
        return "\n\n".join(filter(None, [fields(head), *tables, "\n".join(notes)]))


def _percent(level: str) -> str:
    return f"{100 * float(level):.10g}%"


def _ranked(heading: str, labels: Sequence[str], columns: dict[str, list[Figure]]) -> str:
    """Return a table of the leading rows, by its first column."""
    order = np.argsort([-figure.value for figure in next(iter(columns.values()))], kind="stable")
    styles = {name: "z.6g" if name.startswith("at_") else "z.3f" for name in columns}
    return table(
        [
            {heading: labels[n]}
            | {name: own[n].text(styles[name]) for name, own in columns.items()}
            for n in order[:SHOWN]
        ]
    )
