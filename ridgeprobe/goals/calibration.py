"""The goal of a posterior: fit the runs that come nearest the data, and draw the next from it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from ridgeprobe.analysis.particles import Particles
from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Array, Indices, Matrix, Vector
from ridgeprobe.base.fields import Notice
from ridgeprobe.design.placement import farthest_first
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.data import Data
from ridgeprobe.fitting.fitters import screen
from ridgeprobe.fitting.misfit import Misfit, log_likelihoods
from ridgeprobe.fitting.outputs import Situation
from ridgeprobe.fitting.together import joint_ridge
from ridgeprobe.goals import opening
from ridgeprobe.goals.goal import Fits, Progress
from ridgeprobe.problem import questions
from ridgeprobe.problem.answers import NARROWED, CalibrationAnswer
from ridgeprobe.problem.blocks import Dense
from ridgeprobe.problem.runs import AIMED
from ridgeprobe.problem.scores import Scores
from ridgeprobe.surrogates import Features

GROWTH, LEAST_ROUND = 0.15, 6
# Runs are drawn as if the measurements had this share of their precision, to cover the tails too.
WIDE = 0.4
PARTICLES, LAST_PARTICLES, MOVES, LAST_MOVES = 1000, 3000, 3, 12
# The nearer half of the runs is fitted alone if it has this many for each input, and if that fit
# finds nearly all the others this much less likely than the best.
RUNS_PER_INPUT, RULED_OUT = 5, 4.0
# It is settled once two rounds of fresh runs have missed by less than this, summed over the data
# in their variances. The log likelihood then errs by about its root.
SETTLED = 0.1
# The chance that data which some inputs explain are said to conflict, and an entry's bar.
FALSE_ALARM, FAR = 1e-4, 3.0
SHOWN_DRAWS, SHOWN_NUMBERS = 200, 2_000_000


@stored("calibration-state")
@dataclass(frozen=True)
class State:
    """The last round's fit, the turns that it asked, and for how many rounds it was borne out."""

    misfit: Misfit
    turns: Indices
    borne_out: int


class Calibration:
    def __init__(self, question: questions.Calibration) -> None:
        self._data = {name: measured.arrays for name, measured in question.data.items()}

    def advance(self, now: Situation, fits: Fits, state: Any, config: FitConfig) -> Progress:
        view, rng, space = now.view, now.round_rng(), Scores(now.view.domain)
        outputs = [view.spec.names.index(name) for name in self._data]
        dim = opening.inputs_that_matter(now, outputs)
        if count := opening.opening_size(now, 16 + 3 * dim, outputs):
            return Progress(opening.sample_of_domain(now, count, 1), "first design")
        if len(rows := opening.usable(now, outputs)) < opening.FEWEST_RUNS:
            return opening.without_answer(now)
        ids, unit = now.pool.ids[rows], now.pool.unit[rows]
        residuals = self._residuals(now, outputs, ids)
        misfit, borne_out = _fit(now, outputs, unit, residuals, config), 0
        if state and (fresh := np.isin(ids, view.runs.asked_at(state.turns))).any():
            squares, cut, claimed = state.misfit.judged(unit[fresh], residuals[fresh]).T
            borne_out = state.borne_out + 1 if squares.mean() < SETTLED else 0
            # The last fit had fewer runs, so its misses are scaled to this one's by the medians.
            gain = np.median((squares - cut) / np.maximum(claimed, 1e-300))
            misfit = replace(
                misfit, gain=float(np.clip(gain, 1, 100)), cut=float(np.median(cut)) / 2
            )
        elif state and not now.extended:
            misfit = replace(misfit, gain=state.misfit.gain, cut=state.misfit.cut)
            borne_out = state.borne_out
        ending = borne_out >= 2 or not now.left

        count = LAST_PARTICLES if ending and space.dim < 200 else PARTICLES
        particles = Particles(space, lambda x: misfit.terms(view.domain.to_unit(x)), count, rng)
        prior = space.points(particles.scores)[0]
        particles.temper(log_likelihoods, 0, WIDE, MOVES + ending)
        wide = space.points(particles.scores)[0]
        particles.temper(log_likelihoods, WIDE, 1, MOVES)
        particles.move(partial(log_likelihoods, 1), LAST_MOVES if ending else 1)
        order = rng.permutation(len(prior))[: 2 * PARTICLES]
        samples = space.points(particles.scores[order])[0]
        best = samples[log_likelihoods(1, particles.values[order]).argmax()]
        drawn = view.domain.to_unit(
            np.vstack([best, samples[: min(SHOWN_DRAWS, SHOWN_NUMBERS // residuals.shape[1])]])
        )
        predicted, variances = misfit.predicted(drawn)
        doubt = misfit.cut + misfit.gain * variances[0]
        # The draws themselves must lie where the fit is sure.
        converged = borne_out >= 2 and misfit.gain * variances.mean() < SETTLED
        conflicts = list(self._conflicts(predicted[0], doubt, np.sum(residuals**2, axis=1).min()))
        answer = self._answer(now, prior, samples, best, converged, bool(conflicts))
        warnings, shown = (
            opening.unless_settled(now, converged) + conflicts,
            self._shown(predicted, prior),
        )
        if converged or not now.left:
            return Progress([], "ended", answer, warnings, State(misfit, ids[:0], borne_out), shown)
        points = _spread(now, misfit, wide, opening.round_size(now, GROWTH, LEAST_ROUND), rng)
        state = State(misfit, view.runs.asked + np.arange(len(points)), borne_out)
        return Progress([(AIMED, Dense(points))], "posterior", answer, warnings, state, shown)

    def _residuals(self, now: Situation, outputs: list[int], ids: Indices) -> Matrix:
        parts = []
        for output, (values, std) in zip(outputs, self._data.values(), strict=True):
            told, own = (
                now.view.runs.curves.get(output, now.view.values[:, [output]]),
                np.flatnonzero(~np.isnan(values)),
            )
            parts.append(np.clip((told[np.ix_(ids, own)] - values[own]) / std[own], -1e50, 1e50))
        return np.hstack(parts)

    def _by_output(self, residuals: Array) -> Iterator[tuple[str, Indices, Array]]:
        """Yield each output's name, measured entries, and part of the last axis."""
        entries = [np.flatnonzero(~np.isnan(values)) for values, _ in self._data.values()]
        parts = np.split(residuals, np.cumsum(list(map(len, entries)))[:-1], axis=-1)
        return zip(self._data, entries, parts, strict=True)

    def _conflicts(self, residuals: Vector, doubt: float, nearest_run: float) -> Iterator[Notice]:
        """Allow for three deviations of the surrogate's error, and for any run that does better."""
        least = min(max(np.linalg.norm(residuals) - FAR * np.sqrt(doubt), 0) ** 2, nearest_run)
        if least <= special.chdtri(len(residuals), FALSE_ALARM):
            return
        worst = max(self._by_output(residuals), key=lambda part: np.mean(part[2] ** 2))[0]
        for name, entries, own in self._by_output(residuals):
            if name == worst or own @ own > special.chdtri(len(own), FALSE_ALARM):
                far = entries[np.abs(own) >= min(FAR, np.abs(own).max())]
                where = f", most at entries {_ranges(far)}" if len(self._data[name][0]) > 1 else ""
                message = (
                    f"No inputs reproduce the data of {name!r}: the best fit is off by "
                    f"{np.sqrt(np.mean(own**2)):.2g} times their std{where}. The posterior is too "
                    "narrow. Check the data, their std, the domain and the simulator."
                )
                yield Notice(code="data_conflict", message=message)

    def _answer(
        self,
        now: Situation,
        prior: Matrix,
        samples: Matrix,
        best: Vector,
        converged: bool,
        conflict: bool,
    ) -> CalibrationAnswer:
        domain, mean, std, before = (
            now.view.domain,
            samples.mean(axis=0),
            samples.std(axis=0),
            prior.std(axis=0),
        )
        ratios = np.where(np.ptp(prior, axis=0) > 0, std / np.maximum(before, 1e-300), 1)

        def stated(n: int) -> str:
            if levels := domain.coding.levels.get(n):
                shares = np.bincount(samples[:, n].astype(int)) / len(samples)
                return f"{domain.labels[n]} = {levels[int(shares.argmax())]} ({shares.max():.0%})"
            digits = int(np.clip(2 + np.log10((abs(mean[n]) + 1e-300) / (std[n] + 1e-300)), 2, 12))
            return f"{domain.labels[n]} = {mean[n]:.{digits}g} ± {std[n]:.2g}"

        narrowed = [stated(n) for n in np.argsort(ratios).tolist() if ratios[n] < NARROWED]
        text = (
            f"The data give {', '.join(narrowed[:4])}"
            + f", and narrow {len(narrowed) - 4} more inputs" * (len(narrowed) > 4)
        )
        text = (
            text
            if narrowed
            else "The data narrow no single input by much, though they may narrow combinations"
        )
        text += "; but no inputs reproduce them" * conflict
        return CalibrationAnswer(
            text=text + opening.ending(converged),
            converged=converged,
            runs=int(np.sum(~now.view.runs.open)),
            samples=samples.tolist(),
            mean=mean.tolist(),
            std=std.tolist(),
            prior_std=before.tolist(),
            best=best.tolist(),
        )

    def _shown(self, predicted: Matrix, prior: Matrix) -> dict[str, Array]:
        """For each output, rows of entries, data, std, and the posterior's 2.5, 50 and 97.5 %."""
        shown = {"prior": prior[:: 1 + prior.size // 200_000]}
        for name, entries, own in self._by_output(np.quantile(predicted, [0.025, 0.5, 0.975], 0)):
            values, std = (each[entries] for each in self._data[name])
            shown[f"fit/{name}"] = np.vstack([entries, values, std, values + std * own])
        return shown


def _fit(
    now: Situation, outputs: list[int], unit: Matrix, residuals: Matrix, config: FitConfig
) -> Misfit:
    ridges = [now.findings.outputs[output].ridge for output in outputs]
    ridge, squares = joint_ridge(ridges) if all(ridges) else None, np.sum(residuals**2, axis=1)
    order, dim = np.argsort(squares, kind="stable"), len(ridge.basis) if ridge else unit.shape[1]

    def fitted(rows: Indices) -> Misfit:
        """The runs are mapped to [-1, 1], however closely they have gathered."""
        if ridge:
            reduced = unit[rows] @ ridge.basis.T
            halves = np.maximum(np.ptp(reduced, axis=0) / 2, 1e-9)
            features = Features(
                ridge.basis / halves[:, None], rows[:0], None, (reduced.min(0) + halves) / halves
            )
        else:
            kept = screen(
                Data.plain(unit[rows], np.sqrt(squares[rows])),
                max(config.selection.screen_above, 1),
            )
            spans = np.array([unit[rows].min(axis=0) - 1e-9, unit[rows].max(axis=0) + 1e-9])
            spans = np.where(np.ptp(spans, axis=0) > 1e-8, spans, now.view.domain.spans)
            features = Features(unit[:0], kept, spans[:, kept])
        return Misfit.of(unit[rows], residuals[rows], features, config)

    count = min(max(len(order) // 2, RUNS_PER_INPUT * (dim + 1)), config.working.rows)
    outer = fitted(order[: config.working.rows])
    if count < len(order):
        local = replace(fitted(order[:count]), outer=outer)
        logs, rest = log_likelihoods(1, local.terms(unit[order])), squares[order[count:]]
        allowed = logs[:count].max() - np.minimum(RULED_OUT, (rest - squares.min()) / 4)
        if np.mean(logs[count:] <= allowed + 1) >= 0.95:
            return local
    return outer


def _spread(now: Situation, misfit: Misfit, drawn: Matrix, count: int, rng: Any) -> Matrix:
    """Pick draws that are unlike each other in what the simulator would return for them."""
    drawn = rng.permutation(np.unique(drawn, axis=0))[: 2 * count]
    unit = now.view.domain.to_unit(drawn)
    scores = misfit.modes.columns(unit)
    return np.asarray(drawn[farthest_first(scores - scores[0], scores[:0], count)])


def _ranges(entries: Indices) -> str:
    runs = np.split(entries, np.flatnonzero(np.diff(entries) > 1) + 1)
    words = [f"{run[0]}" if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs]
    return ", ".join(words[:6]) + f" and {len(runs) - 6} more stretches" * (len(runs) > 6)
