"""How far to trust a model, in words."""

from dataclasses import dataclass
from typing import Literal

from ridgeprobe.posterior.summary import FEW_HELD_OUT, NO_STRUCTURE, ROUGH, Summary

GRADES: tuple[tuple[float, Literal["good", "fair", "poor"], str], ...] = (
    (0.02, "good", "Accurate: it can stand in for the simulator inside the domain."),
    (0.10, "good", "Good for trends and uncertainty studies. Confirm optima with the simulator."),
    (ROUGH, "fair", "Rough: use it to rank inputs and see trends, not for exact values."),
    (NO_STRUCTURE, "poor", "Weak: it shows only the broadest trend."),
    (float("inf"), "poor", "Do not use it: it is little better than the mean of the runs."),
)


@dataclass(frozen=True)
class Verdict:
    grade: Literal["good", "fair", "poor"]
    headline: str
    details: list[str]


def verdict(summary: Summary) -> Verdict:
    error = summary.error
    if error is None:
        cause = "There were too few runs to hold any out, so its error is unknown."
        return Verdict("poor", "Not validated: do not rely on it yet.", [cause])
    if not summary.rank:
        return Verdict("fair", "No input was seen to change the output.", [])
    grade, headline = next((g, text) for limit, g, text in GRADES if error.of_model <= limit)
    details = [
        f"In cross-validation on {error.runs} runs, each predicted by a fit that left it out, the "
        f"error (RMSE) was {error.rmse:.3g}, or {_percent(error.nrmse)} of the output's standard "
        f"deviation. The largest was {error.max:.3g}."
    ]
    if error.of_mean is not None:
        details.append(
            f"That includes the runs' own scatter, of about {summary.noise:.3g}. The model of "
            f"their mean errs by about {_percent(error.of_mean)} of that mean's standard "
            "deviation, and the verdict is on that."
        )
    if error.over == "runs":
        grade, headline = "poor", "Untested over much of the domain: use it only near the runs."
    if summary.logarithmic and error.relative:
        details.append(f"Relative to each value, the error was {_percent(error.relative)}.")
    if error.runs < FEW_HELD_OUT:
        details.append("With so few held-out runs, that figure is itself rough.")
    if summary.forecast and error.of_model > GRADES[0][0]:
        details.append(
            f"If the learning curve holds, {summary.forecast.runs} runs would bring it to about "
            f"{_percent(summary.forecast.nrmse)}."
        )
    if any(name.startswith("base_") for name in summary.members):
        details.append("It builds on a model of a cheaper simulator, which it holds a copy of.")
    if summary.failures.region:
        details.append(f"Runs fail {summary.failures.region}. There the model is untested.")
    if not summary.final:
        details.append("This is an interim model.")
    return Verdict(grade, headline, details)


def _percent(share: float) -> str:
    return f"{100 * share:.0f}%" if share >= 0.1 else f"{100 * share:.2g}%"
