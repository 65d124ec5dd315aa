"""The answer of a calibration."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from ridgeprobe.problem.questions.calibration import Conditions, in_words
from ridgeprobe.problem.questions.question import BaseAnswer, IntervalEstimate, Point, Rows, cell

# The data have narrowed an input whose deviation is under this share of its prior's.
NARROWED = 0.8
# A table lists so many places along each predicted curve.
LISTED_PLACES = 5


class LargestDiscrepancy(IntervalEstimate):
    """The real system less the simulator, at the reading where that is clearest."""

    conditions: Conditions
    place: str = Field(description="The conditions and the place along the curve, in words.")


class Discrepancy(IntervalEstimate):
    """The root mean square, over the readings, of the real system less the simulator."""

    probability: float = Field(description="The belief that there is any. It was 0.5 at first.")
    largest: LargestDiscrepancy


class Band(BaseModel):
    """The real system's value without measurement noise, and its 95% band at each entry."""

    mean: float | list[float]
    lower: float | list[float]
    upper: float | list[float]
    at: list[float] | None = Field(None, description="A curve's axis, if it has one.")


class RealPrediction(BaseModel):
    conditions: Conditions
    values: dict[str, Band]


class Confounded(BaseModel):
    """Two inputs that the data cannot tell apart: one makes up for a change in the other."""

    inputs: tuple[str, str]
    correlation: float = Field(description="Of their ranks, in the posterior.")


class CalibrationAnswer(BaseAnswer):
    """The posterior of the inputs, as draws and as moments. A condition keeps its prior."""

    _point_fields = ("samples", "best")

    kind: Literal["calibration"] = "calibration"
    samples: list[Point] = Field(description="Draws from the posterior.")
    mean: list[float]
    std: list[float]
    prior_std: list[float]
    best: Point = Field(description="The draw that fits the measurements best.")
    conditions: list[str] = Field([], description="The inputs that were not calibrated.")
    noise: dict[str, float] = Field({}, description="Each `std` that was inferred, by output.")
    discrepancy: dict[str, Discrepancy] = Field(
        {}, description="By output, unless it was ruled out."
    )
    confounded: list[Confounded] = Field([], description="The most correlated pair first.")
    predictions: list[RealPrediction] = Field([], description="One for each of `predict_at`.")

    def parameters(self, inputs: Sequence[str]) -> list[int]:
        """Return the places of the calibrated inputs, from the most narrowed."""
        ratios = np.divide(self.std, np.maximum(self.prior_std, 1e-300))
        ratios[np.equal(self.prior_std, 0)] = np.inf
        order = np.argsort(ratios, kind="stable").tolist()
        return [place for place in order if inputs[place] not in self.conditions]

    def tables(self, inputs: Sequence[str]) -> list[Rows]:
        parameters = [{"input": inputs[n]} | self._summary(n) for n in self.parameters(inputs)]
        pairs = [
            {"not told apart": " and ".join(each.inputs), "correlation": f"{each.correlation:.3f}"}
            for each in self.confounded
        ]
        return [parameters, list(self._errors()), pairs, list(self._predicted())]

    def _summary(self, place: int) -> dict[str, str]:
        """A choice with any text has only its indices' moments, so give its likeliest level."""
        draws = [sample[place] for sample in self.samples]
        has_text = any(isinstance(draw, str) for draw in draws)
        if has_text or not np.isclose(np.mean(draws), self.mean[place]):
            level = max(dict.fromkeys(draws), key=draws.count)
            figures = [f"{level} ({draws.count(level) / len(draws):.0%})", "", "", ""]
        else:
            low, high = np.quantile(draws, [0.025, 0.975])
            spread, ends = f"{self.std[place]:.2g}", f"{low:.5g} to {high:.5g}"
            figures = [cell(self.mean[place]), spread, ends, f"{self.prior_std[place]:.2g}"]
        headings = ("mean", "std", "95% interval", "prior std", "best fit")
        return dict(zip(headings, [*figures, cell(self.best[place])], strict=True))

    def _errors(self) -> Iterator[dict[str, str]]:
        for name in self.discrepancy | self.noise:
            row = {"output": name}
            if self.noise:
                row["noise"] = f"{self.noise[name]:.3g}" if name in self.noise else "as given"
            if found := self.discrepancy.get(name):
                row["discrepancy"] = f"{found.value:.2g} (at most {found.interval[1]:.2g})"
                row["belief in it (50% before the data)"] = f"{found.probability:.0%}"
                where = f"{found.largest.value:+.2g} {found.largest.place}".strip()
                row["largest"] = where if found.value else ""
            yield row

    def _predicted(self) -> Iterator[dict[str, str]]:
        for prediction in self.predictions:
            for name, band in prediction.values.items():
                rows = np.column_stack([band.mean, band.lower, band.upper])
                for entry in np.unique(np.linspace(0, len(rows) - 1, LISTED_PLACES).astype(int)):
                    place = f" at {band.at[entry]:.4g}" if band.at else f"[{entry}]"
                    row = {"predicted": name + (place if len(rows) > 1 else "")}
                    if prediction.conditions:
                        row["conditions"] = in_words(prediction.conditions)
                    mean, lower, upper = rows[entry]
                    yield row | {"mean": f"{mean:.5g}", "95% band": f"{lower:.5g} to {upper:.5g}"}

    def points(self) -> list[list[Any]]:
        return self.samples

    def written_predictions(self) -> list[list[Any]]:
        """Return the header and the rows that ``ridgeprobe answer --predictions`` writes."""
        rows: list[list[Any]] = [[*self.conditions, "output", "at", "mean", "lower", "upper"]]
        for prediction in self.predictions:
            conditions = [prediction.conditions[name] for name in self.conditions]
            for name, band in prediction.values.items():
                figures = np.column_stack([band.mean, band.lower, band.upper]).tolist()
                places: Sequence[Any] = band.at or (
                    range(len(figures)) if isinstance(band.mean, list) else [None]
                )
                rows += [
                    [*conditions, name, at, *own] for at, own in zip(places, figures, strict=True)
                ]
        return rows
