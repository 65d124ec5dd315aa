"""The goal of a posterior: fit the runs that come nearest the data, and draw the next from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special
from scipy.spatial.distance import cdist

from ridgeprobe.acquisition.placement import farthest_first
from ridgeprobe.base.archive import upgrade
from ridgeprobe.base.arrays import Array, Indices, Matrix, Vector
from ridgeprobe.base.fields import Notice
from ridgeprobe.fitting.online.residuals import Measured, Residuals
from ridgeprobe.goals.goal import Estimate, Evidence, GoalConfig, Proposal
from ridgeprobe.goals.state import GoalState
from ridgeprobe.posterior.posterior import Posterior
from ridgeprobe.problem.domain import Domain
from ridgeprobe.problem.questions.calibration import NARROWED, Calibration, CalibrationAnswer
from ridgeprobe.uq.likelihood import SurrogateLikelihood, log_likelihoods
from ridgeprobe.uq.particles import Particles

# The draws that an answer lists, and those that its fit to the data is judged and plotted on.
LISTED_DRAWS, PLOTTED_DRAWS = 2000, 200
# What is plotted holds about this many numbers at most.
PLOTTED_RESIDUALS, PLOTTED_PRIOR = 2_000_000, 200_000
# A sentence names at most this many inputs, and this many stretches of a curve.
NAMED_INPUTS, NAMED_STRETCHES = 4, 6


@dataclass(frozen=True)
class CalibrationConfig(GoalConfig):
    """Errors are in the measurements' deviations, and their squares are summed over the data."""

    growth: float = 0.15
    least_round: int = 6
    # Runs are drawn as if the measurements had this share of their precision, to cover the tails
    # too.
    run_precision: float = 0.4
    # The particles, and their moves at each temperature and at the last. A last answer has more of
    # both, though no more particles from `many_inputs` up.
    particles: int = 1000
    final_particles: int = 3000
    many_inputs: int = 200
    moves: int = 3
    final_moves: int = 12
    # The fit of the nearest runs answers out to this many times their span, or never if that is 0.
    local_range: float = 1.3
    # It is used if it finds this share of the other runs less likely than the best, by so many nats
    # or by half of what they really are.
    ruled_out_share: float = 0.95
    ruled_out_by: float = 4.0
    # It has settled once this many fresh runs, and the posterior's own draws, have a mean squared
    # error of under this. The log likelihood then errs by about its root.
    fresh_runs: int = 12
    settled_error: float = 0.1
    # Samples over this many spreads from the median, and from any run that fits, are tested by a
    # run if they hold this share of an input's variance.
    stranded_spreads: float = 6
    stranded_share: float = 0.15
    # The chance that data which some inputs explain are said to conflict.
    false_alarm: float = 1e-4
    # A conflict allows for this many of the surrogate's deviations, and names entries this far off.
    conflict_deviations: float = 3.0


@upgrade("calibration-state")
def _from_format_2(**_: Any) -> GoalState:
    """The fit is made again from the runs, and must be borne out by fresh ones."""
    return GoalState()


upgrade("misfit")(dict)


@dataclass(frozen=True, kw_only=True)
class CalibrationEstimate(Estimate):
    """``tempered`` points are drawn at the runs' precision. ``error`` is a mean square."""

    likelihood: SurrogateLikelihood
    tempered: Matrix
    error: float


class CalibrationGoal:
    def __init__(self, question: Calibration, config: CalibrationConfig) -> None:
        self.config, self._curves, measurements = config, set(), {}
        for name, measurement in question.data.items():
            values, std = measurement.arrays
            entries = np.flatnonzero(~np.isnan(values))
            measurements[name] = Measured(entries, values[entries], std[entries])
            if len(values) > 1:
                self._curves.add(name)
        self.target = Residuals(measurements)

    def estimate(
        self, evidence: Evidence[Posterior], state: None, rng: Generator
    ) -> CalibrationEstimate:
        config, distribution, final = self.config, evidence.domain.distribution, evidence.final
        likelihood = self._likelihood(evidence)
        more = final and distribution.dim < config.many_inputs
        count = config.final_particles if more else config.particles
        particles = Particles(distribution, likelihood.terms, count, rng)
        prior = particles.points
        particles.temper(log_likelihoods, 0, config.run_precision, config.moves + final)
        tempered = particles.points
        particles.temper(log_likelihoods, config.run_precision, 1, config.moves)
        particles.move(partial(log_likelihoods, 1), config.final_moves if final else 1)

        listed = rng.permutation(count)[:LISTED_DRAWS]
        samples, terms = particles.points[listed], particles.values[listed]
        best = int(log_likelihoods(1, terms).argmax())
        errors = terms[:, 1].sum(axis=1)
        runs = evidence.observations.values
        at_best = likelihood.residuals(samples[[best]])[0]
        conflicts = list(self._conflicts(at_best, errors[best], np.sum(runs**2, axis=1).min()))
        plotted = samples[: min(PLOTTED_DRAWS, max(PLOTTED_RESIDUALS // runs.shape[1], 1))]
        return CalibrationEstimate(
            answer=_answer(evidence, prior, samples, best, bool(conflicts)),
            probes=self._stranded(evidence, samples),
            warnings=conflicts,
            plot_data=self._plot_data(likelihood.residuals(plotted), prior),
            likelihood=likelihood,
            tempered=tempered,
            error=float(errors.mean()),
        )

    def settled(self, evidence: Evidence[Posterior], estimate: CalibrationEstimate) -> bool:
        config, misses = self.config, evidence.fits[0].misses
        if local := estimate.likelihood.local:
            misses = np.where(np.isnan(local.misses), misses, local.misses)
        # A miss that the simulator's own noise explains is no fault of the fit's.
        excess = misses**2 - evidence.fits[0].noises ** 2
        fresh = excess[~np.isnan(excess)][-config.fresh_runs :]
        if len(fresh) < config.fresh_runs:
            return False
        return bool(max(np.mean(fresh), estimate.error) < config.settled_error)

    def propose(
        self,
        evidence: Evidence[Posterior],
        estimate: CalibrationEstimate,
        count: int,
        rng: Generator,
    ) -> Proposal:
        """Pick draws that are unlike each other in what the simulator would return for them."""
        drawn = rng.permutation(np.unique(estimate.tempered, axis=0))[: 2 * count]
        scores = (estimate.likelihood.local or evidence.fits[0]).posterior.coefficients(drawn)
        return Proposal(drawn[farthest_first(scores - scores[0], scores[:0], count)])

    def _likelihood(self, evidence: Evidence[Posterior]) -> SurrogateLikelihood:
        """Use the fit of the nearest runs, unless it favours places that other runs rule out."""
        config, (all_runs, *others) = self.config, evidence.fits
        if others and config.local_range:
            both = SurrogateLikelihood(all_runs.posterior, others[0], config.local_range)
            squares = np.sum(evidence.observations.values**2, axis=1)
            logs = log_likelihoods(1, both.terms(evidence.points))
            seen = np.isin(evidence.observations.ids, others[0].ids)
            margins = np.minimum(config.ruled_out_by, (squares[~seen] - squares.min()) / 4) - 1
            if np.mean(logs[~seen] <= logs[seen].max() - margins) >= config.ruled_out_share:
                return both
        return SurrogateLikelihood(all_runs.posterior)

    def _stranded(self, evidence: Evidence[Posterior], samples: Matrix) -> Matrix:
        """Return far-off samples that no run bears out, if they swell some input's variance.

        They may be a second mode, or only a place where the fit is wrong. A run there decides.
        """
        config, runs = self.config, evidence.observations
        unit = evidence.domain.to_unit(samples)
        low, middle, high = np.quantile(unit, [0.16, 0.5, 0.84], axis=0)
        spreads = np.where((high > low) & ~evidence.domain.discrete, (high - low) / 2, np.inf)
        scores = (unit - middle) / spreads
        far = np.flatnonzero(np.abs(scores).max(axis=1) > config.stranded_spreads)
        squares = np.sum(runs.values**2, axis=1)
        likely = squares <= squares.min() + 2 * config.ruled_out_by / config.run_precision
        gaps = cdist(scores[far], (runs.points[likely] - middle) / spreads).min(axis=1)
        lengths = np.linalg.norm(scores[far], axis=1)
        far, lengths = far[alone := gaps > lengths / 2], lengths[alone]
        shares = np.sum(scores[far] ** 2, axis=0) / np.maximum(np.sum(scores**2, axis=0), 1e-300)
        if shares.max() < config.stranded_share:
            return samples[:0]
        return np.asarray(samples[far[[lengths.argmax()]]])

    def _by_output(self, residuals: Array) -> Iterator[tuple[str, Measured, Array]]:
        """Yield each output's name, its measurements, and its part of the last axis."""
        measurements = self.target.measurements
        ends = np.cumsum([len(measured.entries) for measured in measurements.values()])
        parts = np.split(residuals, ends[:-1], axis=-1)
        return zip(measurements, measurements.values(), parts, strict=True)

    def _conflicts(self, residuals: Vector, error: float, nearest_run: float) -> Iterator[Notice]:
        """A χ² test, which allows for the surrogate's ``error`` and for any better run."""
        alarm, far = self.config.false_alarm, self.config.conflict_deviations
        least = max(float(np.linalg.norm(residuals)) - far * np.sqrt(error), 0) ** 2
        if min(least, nearest_run) <= special.chdtri(len(residuals), alarm):
            return
        worst = max(self._by_output(residuals), key=lambda part: np.mean(part[2] ** 2))[0]
        for name, measured, own in self._by_output(residuals):
            if name == worst or own @ own > special.chdtri(len(own), alarm):
                entries = measured.entries[np.abs(own) >= min(far, np.abs(own).max())]
                where = f", most at entries {_stretches(entries)}" if name in self._curves else ""
                message = (
                    f"No inputs reproduce the data of {name!r}: the best fit is off by "
                    f"{np.sqrt(np.mean(own**2)):.2g} times their std{where}. The posterior is too "
                    "narrow. Check the data, their std, the domain and the simulator."
                )
                yield Notice(code="data_conflict", message=message)

    def _plot_data(self, residuals: Matrix, prior: Matrix) -> dict[str, Array]:
        """For each output, rows of entries, data, std, and the posterior's 2.5, 50 and 97.5 %."""
        found = {"prior": prior[:: 1 + prior.size // PLOTTED_PRIOR]}
        quantiles = np.quantile(residuals, [0.025, 0.5, 0.975], axis=0)
        for name, measured, own in self._by_output(quantiles):
            values, std = measured.values, measured.std
            found[f"fit/{name}"] = np.vstack([measured.entries, values, std, values + std * own])
        return found


def _answer(
    evidence: Evidence[Posterior], prior: Matrix, samples: Matrix, best: int, conflict: bool
) -> CalibrationAnswer:
    std, prior_std = samples.std(axis=0), prior.std(axis=0)
    ratios = np.where(np.ptp(prior, axis=0) > 0, std / np.maximum(prior_std, 1e-300), 1)
    narrowed = [place for place in np.argsort(ratios).tolist() if ratios[place] < NARROWED]
    text = "The data narrow no single input by much, though they may narrow combinations"
    if narrowed:
        named = [_stated(evidence.domain, n, samples[:, n]) for n in narrowed[:NAMED_INPUTS]]
        text = f"The data give {', '.join(named)}"
    if len(narrowed) > NAMED_INPUTS:
        text += f", and narrow {len(narrowed) - NAMED_INPUTS} more inputs"
    if conflict:
        text += "; but no inputs reproduce them"
    return CalibrationAnswer(
        text=text,
        runs=evidence.runs,
        converged=False,
        samples=samples.tolist(),
        mean=samples.mean(axis=0).tolist(),
        std=std.tolist(),
        prior_std=prior_std.tolist(),
        best=samples[best].tolist(),
    )


def _stated(domain: Domain, place: int, draws: Vector) -> str:
    """Give a choice's likeliest level, or a mean to the digits that its deviation leaves."""
    if levels := domain.coding.levels.get(place):
        shares = np.bincount(draws.astype(int)) / len(draws)
        return f"{domain.labels[place]} = {levels[int(shares.argmax())]} ({shares.max():.0%})"
    mean, std = draws.mean(), draws.std()
    digits = int(np.clip(2 + np.log10((abs(mean) + 1e-300) / (std + 1e-300)), 2, 12))
    return f"{domain.labels[place]} = {mean:.{digits}g} ± {std:.2g}"


def _stretches(entries: Indices) -> str:
    runs = np.split(entries, np.flatnonzero(np.diff(entries) > 1) + 1)
    words = [f"{run[0]}" if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs]
    text = ", ".join(words[:NAMED_STRETCHES])
    more = len(runs) - NAMED_STRETCHES
    return f"{text} and {more} more stretches" if more > 0 else text
