"""What a posterior says: of the inputs, of the noise and the discrepancy, and of any conflict."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import orjson
from numpy.random import Generator
from scipy import special, stats

from ridgeprobe.base.arrays import Array, Indices, Matrix, Vector
from ridgeprobe.base.fields import Notice
from ridgeprobe.base.measures import rms
from ridgeprobe.base.messages import listed
from ridgeprobe.goals.goal import Evidence
from ridgeprobe.posterior.posterior import Posterior
from ridgeprobe.problem.curve import Curve
from ridgeprobe.problem.domain import Domain
from ridgeprobe.problem.experiments import Experiments
from ridgeprobe.problem.questions.calibration_answer import (
    NARROWED,
    CalibrationAnswer,
    Confounded,
    Discrepancy,
    LargestDiscrepancy,
    RealPrediction,
)
from ridgeprobe.uq.discrepancy import Misfit
from ridgeprobe.uq.likelihood import SurrogateLikelihood, by_output

ENDS = (0.025, 0.975)
# The discrepancy is judged on so many draws, at so many of an output's readings.
DRAWS, JUDGED_READINGS = 1000, 2000
# The fit is plotted from so many draws, and what is plotted holds about this many numbers at most.
PLOTTED_DRAWS, PLOTTED_RESIDUALS, PLOTTED_PRIOR = 200, 2_000_000, 200_000
# A sentence names at most this many inputs, and this many stretches of a curve.
NAMED_INPUTS, NAMED_STRETCHES = 4, 3
# The data cannot tell two inputs apart whose ranks are this correlated, unless the prior's were.
CONFOUNDED, LISTED_PAIRS = 0.9, 20


@dataclass(frozen=True)
class ConflictConfig:
    # The chance that data which some inputs explain are said to conflict.
    false_alarm: float = 1e-4
    # A conflict allows for this many of the surrogate's deviations, and names readings this far
    # off.
    deviations: float = 3.0
    # A discrepancy is one too, if it is surely this many times the noise.
    well_above: float = 2.0


class Explanation:
    """Each output's noise and discrepancy, drawn beside ``samples`` that have these ``terms``."""

    def __init__(
        self,
        experiments: Experiments,
        likelihood: SurrogateLikelihood,
        samples: Matrix,
        terms: Array,
        rng: Generator,
    ) -> None:
        self.experiments, self.samples = experiments, samples
        self._likelihood, self._terms = likelihood, terms
        self._errors = dict(zip(experiments.readings, likelihood.errors, strict=True))
        self.best = int(likelihood.logs(1, terms).argmax())
        pairs = zip(self._errors.items(), likelihood.misfits(terms), strict=True)
        self.draws = {name: own.draws(misfit, rng) for (name, own), misfit in pairs}
        # Each output's σ, by which its stated deviations are multiplied.
        self._noises = {name: float(np.median(own.noises)) for name, own in self.draws.items()}

    @property
    def noise(self) -> dict[str, float]:
        """Those that were inferred: in the output's unit, or as a share of its value."""
        return {
            name: self._noises[name] * float(readings.usual_std(np.ones(1))[0])
            for name, readings in self.experiments.readings.items()
            if not readings.known
        }

    def too_faint(self, name: str) -> bool:
        """Whether its noise is too near the least that is allowed to be told from that."""
        return self._noises[name] < 2 * self._errors[name].least_noise

    def _judged(self, name: str) -> Indices:
        count = len(self._errors[name].places)
        return np.arange(0, count, -(-count // JUDGED_READINGS))

    @cached_property
    def _gaps(self) -> dict[str, Matrix]:
        """Draws of the real system less the simulator at the judged readings, in its own unit."""
        found = {}
        for name, own in self._errors.items():
            rows, readings = self._judged(name), own.readings
            gaps = self.draws[name].at(own.places[rows], min(DRAWS, len(self.samples)))
            found[name] = gaps * readings.usual_std(readings.values[rows])
        return found

    def _over_noise(self, name: str) -> float:
        """Return what the discrepancy's root mean square, over the noise's, is surely above."""
        std = self._noises[name] * self._errors[name].readings.std[self._judged(name)]
        return float(np.quantile(rms(self._gaps[name] / std, -1), ENDS[0]))

    @property
    def least_discrepancy(self) -> float:
        return min(map(self._over_noise, self._errors))

    def discrepancy(self, name: str) -> Discrepancy:
        gaps, belief = self._gaps[name], self.draws[name].belief
        row = int(self._judged(name)[column := np.abs(gaps.mean(axis=0)).argmax()])
        value, *ends = np.quantile(gaps[:, column], [0.5, *ENDS]).tolist()
        largest = LargestDiscrepancy(
            value=value,
            interval=(ends[0], ends[1]),
            conditions=self.experiments.stated[self._errors[name].readings.settings[row]],
            place=self.experiments.place(name, row),
        )
        value, *ends = np.quantile(rms(gaps, -1), [0.5, *ENDS]).tolist()
        return Discrepancy(
            value=value, interval=(ends[0], ends[1]), probability=belief, largest=largest
        )

    def conflicts(
        self, error: float, of_runs: Sequence[Misfit], config: ConflictConfig
    ) -> Iterator[Notice]:
        """Name the outputs with a large discrepancy, or more scatter than their stated deviations.

        That is a χ² test, which allows for the surrogate's ``error`` and for any better run.
        """
        best, errors = [self.best], self._likelihood.errors
        residuals = self._likelihood.residuals(self.samples[best], self._terms[best])
        parts = dict(zip(self._errors, by_output(errors, residuals), strict=True))
        known = {name: own for name, own in self._errors.items() if own.readings.known}
        squares = {name: own.unexplained(own.misfit(parts[name]))[0] for name, own in known.items()}
        runs = dict(zip(self._errors, of_runs, strict=True))
        nearest_run = np.min(sum(own.unexplained(runs[name]) for name, own in known.items()))
        least = max(np.sqrt(sum(squares.values())) - config.deviations * np.sqrt(error), 0) ** 2
        counts = {name: len(own.places) for name, own in known.items()}
        scattered = known and min(least, nearest_run) > special.chdtri(
            sum(counts.values()), config.false_alarm
        )
        worst = max(squares, key=lambda name: squares[name] / counts[name], default=None)
        for name, part in parts.items():
            own = part[0] / self._noises[name]
            if (
                scattered
                and name in known
                and (name == worst or squares[name] > special.chdtri(len(own), config.false_alarm))
            ):
                advice = "The posterior is too narrow"
            elif self._over_noise(name) > config.well_above:
                advice = "The answer puts that down to the simulator"
            else:
                continue
            where = self._stretches(name, own, config.deviations)
            message = (
                f"No inputs reproduce the data of {name!r}: the best fit is off by "
                f"{rms(own, -1):.2g} times their std{where and f', most {where}'}. {advice}. "
                "Check the data, their std, the domain and the simulator."
            )
            yield Notice(code="data_conflict", message=message)

    def _stretches(self, name: str, residuals: Vector, far: float) -> str:
        """Name the stretches of readings that are ``far`` off and near the worst, from that."""
        worst = np.abs(residuals).max()
        rows = np.flatnonzero(np.abs(residuals) >= np.clip(far, worst / 2, worst))
        settings = self._errors[name].readings.settings[rows]
        runs = np.split(rows, 1 + np.flatnonzero((np.diff(rows) > 1) | (np.diff(settings) != 0)))
        runs.sort(key=lambda run: -np.sum(residuals[run] ** 2))
        text = "; ".join(
            self.experiments.place(name, run[0], run[-1]) for run in runs[:NAMED_STRETCHES]
        )
        more = len(runs) - NAMED_STRETCHES
        return f"{text}; and at {more} more places" if text and more > 0 else text

    def plot_data(self, prior: Matrix, curves: Mapping[str, Curve]) -> dict[str, Array]:
        """Return draws of the prior, a ``legend`` as JSON, and each output's judged readings.

        Those have rows of their places, values and deviations, and of the simulator's 2.5, 50 and
        97.5 %. Beside them stand their settings, and the discrepancy's same quantiles.
        """
        legend = {
            "conditions": list(self.experiments.stated),
            "axes": {name: curve.axis.name for name, curve in curves.items() if curve.axis},
            "shapes": {name: curve.shape for name, curve in curves.items()},
        }
        found = {
            "prior": prior[:: 1 + prior.size // PLOTTED_PRIOR],
            "legend": np.frombuffer(orjson.dumps(legend), np.uint8),
        }
        errors, levels = self._likelihood.errors, [ENDS[0], 0.5, ENDS[1]]
        count = min(
            PLOTTED_DRAWS, max(PLOTTED_RESIDUALS // sum(len(own.places) for own in errors), 1)
        )
        residuals = self._likelihood.residuals(self.samples[:count], self._terms[:count])
        quantiles = by_output(errors, np.quantile(residuals, levels, axis=0))
        for (name, readings), own in zip(self.experiments.readings.items(), quantiles, strict=True):
            rows, values, std = self._judged(name), readings.values, readings.std
            fit = np.vstack([readings.at, values, self._noises[name] * std, values + std * own])
            found[f"fit/{name}"], found[f"settings/{name}"] = fit[:, rows], readings.settings[rows]
            found[f"discrepancy/{name}"] = np.quantile(self._gaps[name], levels, axis=0)
        return found


def calibration_answer(
    evidence: Evidence[Posterior],
    explained: Explanation,
    prior: Matrix,
    predictions: list[RealPrediction],
    discrepancy: bool,
    conflict: bool,
) -> CalibrationAnswer:
    domain, samples, experiments = evidence.domain, explained.samples, explained.experiments
    # The moments of a choice among numbers are of those numbers, and not of their indices.
    after, before = (np.asarray(domain.coding.numeric.decode(x), float) for x in (samples, prior))
    answer = CalibrationAnswer(
        text="",
        runs=evidence.runs,
        converged=False,
        samples=samples.tolist(),
        mean=after.mean(axis=0).tolist(),
        std=after.std(axis=0).tolist(),
        prior_std=np.where(np.ptp(before, axis=0) > 0, before.std(axis=0), 0).tolist(),
        best=samples[explained.best].tolist(),
        conditions=[domain.labels[place] for place in experiments.conditions],
        noise=explained.noise,
        discrepancy={y: explained.discrepancy(y) for y in experiments.readings if discrepancy},
        confounded=_confounded(domain, prior, samples),
        predictions=predictions,
    )
    parts = [_of_inputs(domain, answer, samples), *_of_noise(explained)]
    text = ", and ".join(parts) + ("; but no inputs reproduce them" if conflict else "")
    text = f"{text}. {_of_discrepancy(answer)}"
    unmeasured = [
        y for each in predictions[:1] for y in each.values if y not in experiments.readings
    ]
    if discrepancy and unmeasured:
        named = listed(unmeasured, NAMED_INPUTS)
        text += f". With no readings of {named}, the simulator is taken to be right there"
    return answer.model_copy(update={"text": text})


def _of_inputs(domain: Domain, answer: CalibrationAnswer, samples: Matrix) -> str:
    order = answer.parameters(domain.labels)
    narrowed = [n for n in order if answer.std[n] < NARROWED * answer.prior_std[n]]
    if not narrowed:
        return "The data narrow no single input by much, though they may narrow combinations"
    named = ", ".join(_stated(domain, n, samples[:, n]) for n in narrowed[:NAMED_INPUTS])
    text = f"The data give {named}" + (" (mean ± standard deviation)" if "±" in named else "")
    more = len(narrowed) - NAMED_INPUTS
    return f"{text}, and narrow {more} more inputs" if more > 0 else text


def _of_noise(explained: Explanation) -> Iterator[str]:
    experiments = explained.experiments
    for name, noise in list(explained.noise.items())[:NAMED_INPUTS]:
        size = f"{100 * noise:.2g}%" if experiments.readings[name].relative else f"{noise:.2g}"
        yield f"the noise of {name} is {'at most ' if explained.too_faint(name) else ''}{size}"


def _of_discrepancy(answer: CalibrationAnswer) -> str:
    if not answer.discrepancy:
        return "This takes the simulator to be right"
    likely = {
        name: each
        for name, each in answer.discrepancy.items()
        if each.probability > 0.5 and each.value
    }
    if not likely:
        return (
            "The data show no error in the simulator, though one that the inputs can mimic would "
            "not show"
        )
    name, found = max(likely.items(), key=lambda pair: pair[1].probability)
    where = f", most {found.largest.place}" if found.largest.place else ""
    others = f", and in {len(likely) - 1} more outputs" if len(likely) > 1 else ""
    return (
        f"With {found.probability:.0%} belief the simulator is off, by about {found.value:.2g} in "
        f"{name}{where}{others}. Predictions allow for that, but the inputs take up any error "
        "that they can mimic, and may lie far from their physical values"
    )


def _stated(domain: Domain, place: int, draws: Vector) -> str:
    """Give a choice's likeliest level, or a mean to the digits that its deviation leaves."""
    if levels := domain.coding.levels.get(place):
        shares = np.bincount(draws.astype(int)) / len(draws)
        return f"{domain.labels[place]} = {levels[int(shares.argmax())]} ({shares.max():.0%})"
    mean, std = draws.mean(), draws.std()
    digits = int(np.clip(2 + np.log10((abs(mean) + 1e-300) / (std + 1e-300)), 2, 12))
    return f"{domain.labels[place]} = {mean:.{digits}g} ± {std:.2g}"


def _confounded(domain: Domain, prior: Matrix, samples: Matrix) -> list[Confounded]:
    varying = (np.ptp(samples, axis=0) > 0) & (np.ptp(prior, axis=0) > 0)
    varying[list(domain.coding.levels)] = False
    if len(places := np.flatnonzero(varying)) < 2:
        return []
    before, after = (
        np.asarray(np.corrcoef(stats.rankdata(each[:, places], axis=0).T))
        for each in (prior, samples)
    )
    pairs = np.argwhere(np.triu((np.abs(after) > CONFOUNDED) & (np.abs(before) < CONFOUNDED), 1))
    found = [
        Confounded(
            inputs=(domain.labels[places[a]], domain.labels[places[b]]), correlation=after[a, b]
        )
        for a, b in pairs
    ]
    return sorted(found, key=lambda pair: -abs(pair.correlation))[:LISTED_PAIRS]
