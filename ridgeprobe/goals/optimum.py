"""The goal of an optimum: log expected improvement, within a trust region about the best run."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Array, Indices, Matrix, Vector
from ridgeprobe.base.fields import Notice
from ridgeprobe.design.improvement import Bar, Improvement, ascend
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.data import Data
from ridgeprobe.fitting.fitters import screen
from ridgeprobe.fitting.gp.likelihood import MarginalLikelihood, tune
from ridgeprobe.fitting.gp.posterior import Posterior
from ridgeprobe.fitting.outputs import Situation
from ridgeprobe.fitting.working import Track, Working, working_fit
from ridgeprobe.goals import opening
from ridgeprobe.goals.goal import Fits, Progress
from ridgeprobe.problem import questions
from ridgeprobe.problem.answers import OptimumAnswer, Step
from ridgeprobe.problem.domain import of_levels
from ridgeprobe.problem.runs import AIMED, SPREAD
from ridgeprobe.surrogates import Features

# The trust region's half-width, as a share of the domain's: at first, at least, and its factors.
FIRST_RADIUS, LEAST_RADIUS, GROWN, SHRUNK = 0.7, 1e-3, 1.3, 0.9
# Successive runs take these multiples of it, so that no one size decides a round.
RADII = (1.0, 0.4, 1.0, 2.5)
# Bands are widened by this factor: a process fitted to an optimiser's own runs is too sure.
CAUTION = 2.0
# Every fourth run goes on, by a factor in STRIDE, the way that the best run has come since a
# share in LOOK_BACK of the runs: the pattern move of Hooke and Jeeves, which follows valleys.
PATTERN_EVERY, STRIDE, LOOK_BACK = 4, (0.3, 1.5), (0.5, 0.9)
# Each ascent starts from the best of this many draws. A round has this many ascents at most.
STARTS, ASCENTS = 128, 8
# It is settled once this many runs in a row have been expected to gain, and have gained, under
# this share of the objective's spread.
QUIET_RUNS, NEGLIGIBLE = 12, 1e-4
# A limit is active within this share of its output's spread. Noise below it is ignored.
NEAR, RECENT = 0.02, 24


@stored("optimum-state")
@dataclass(frozen=True)
class State:
    """``best`` is the id of the region's centre, when the ``asked`` runs were placed about it."""

    tracks: Mapping[str, Track] = field(default_factory=dict)
    radius: float = FIRST_RADIUS
    best: int = -1
    asked: int = 0
    quiet: int = 0


class Optimum:
    def __init__(self, question: questions.Optimum) -> None:
        self._question, self._side = question, 1 if question.maximize else -1

    def advance(self, now: Situation, fits: Fits, state: Any, config: FitConfig) -> Progress:
        view, rng, state = now.view, now.round_rng(), state or State()
        outputs = self._question.needs(view.spec.names)
        rows, dim = opening.usable(now, outputs), opening.inputs_that_matter(now, outputs)
        count = opening.opening_size(now, 12 + min(dim // 2, 20), outputs)
        if not count and len(rows) < opening.FEWEST_RUNS and (now.left or not len(rows)):
            return opening.without_answer(now)
        if count:
            return Progress(self._first_design(now, count, rng), "first design")
        values = now.pool.values[rows][:, outputs]
        spreads = np.maximum(np.subtract(*np.quantile(values, [0.84, 0.16], axis=0)) / 2, 1e-300)
        # A run outside the domain informs the fits, but is no answer.
        inside = ~view.domain.outside(view.points(now.pool.ids[rows]))
        if not inside.any():
            return opening.without_answer(now)
        centre = now.pool.unit[rows[self._ranked(values, spreads, inside)[0]]]
        working = self._fits(now, outputs, rows, centre, state, config)
        for column, (output, fit) in enumerate(zip(outputs, working, strict=True)):
            if (now.findings.outputs[output].noise or 0) > NEAR / 10 * spreads[column]:
                values[:, column] = fit.posterior.values(
                    fit.posterior.moments(now.pool.unit[rows])[0]
                )
        best = int(self._ranked(values, spreads, inside)[0])
        feasible = not self._excess(values, spreads)[best]
        state = self._adapted(state, now.pool.ids[rows], values[:, 0] / spreads[0], best, feasible)
        state = replace(state, quiet=0) if now.extended else state
        converged = feasible and (state.quiet >= QUIET_RUNS or now.exhausted)
        answer = self._answer(now, now.pool.ids[rows], values, spreads, inside, best, converged)
        warnings = opening.unless_settled(now, converged)
        if not feasible:
            message = (
                f"No run meets the limits. The nearest breaks those on {', '.join(answer.active)}."
            )
            warnings.append(Notice(code="infeasible", message=message))
        shown = self._shown(now, rows, outputs, spreads)
        if converged or not now.left:
            return Progress([], "ended", answer, warnings, replace(state, asked=0), shown)
        improvement = self._improvement(
            now, outputs, working, values[best, 0] if feasible else None, config
        )
        unit, hope = self._next_points(
            now, improvement, now.pool.unit[rows[best]], state.radius, rng
        )
        for row in np.flatnonzero((now.have + np.arange(len(unit)) + 1) % PATTERN_EVERY == 0):
            seen = max(int(len(rows) * rng.uniform(*LOOK_BACK)), 1)
            earlier = self._ranked(values[:seen], spreads, inside[:seen])[0]
            way = (now.pool.unit[rows[best]] - now.pool.unit[rows[earlier]]) * ~view.domain.discrete
            if way.any():
                unit[row] = view.domain.confine(unit[:1] + rng.uniform(*STRIDE) * way)[0]
        block, posterior = view.dense(unit), working[0].posterior
        level = posterior.latent(values[best, 0])
        expected = abs(
            posterior.values(level + self._side * np.exp(min(hope, 50))) - values[best, 0]
        )
        tracks = {
            str(output): fit.forecasting(view.runs.asked, block.points, max(RECENT, len(unit)))
            for output, fit in zip(outputs, working, strict=True)
        }
        quiet = state.quiet if expected < NEGLIGIBLE * spreads[0] else -len(unit)
        state = replace(state, tracks=tracks, asked=len(unit), quiet=quiet)
        return Progress([(AIMED, block)], "trust region", answer, warnings, state, shown)

    def _first_design(self, now: Situation, count: int, rng: Generator) -> list[Any]:
        """Engineers centre a domain on their best guess, so look at and about the middle."""
        asks, domain = opening.sample_of_domain(now, count), now.view.domain
        if count := count - opening.count_of(asks):
            unit = domain.draw(rng, count)
            unit[:, ~domain.discrete] *= np.append(0, np.full(count - 1, FIRST_RADIUS))[:, None]
            asks.append((SPREAD, now.view.dense(domain.confine(unit))))
        return asks

    def _excess(self, values: Matrix, spreads: Vector) -> Vector:
        """Return how far each run is beyond the limits, in its outputs' spreads."""
        ranges = [
            self._question.ranges.get(name, (-np.inf, np.inf)) for name in self._question.scalars
        ]
        return np.asarray(
            np.sum(np.abs(values - np.clip(values, *np.transpose(ranges))) / spreads, axis=1)
        )

    def _ranked(self, values: Matrix, spreads: Vector, inside: Array) -> Indices:
        return np.lexsort([-self._side * values[:, 0], self._excess(values, spreads), ~inside])

    def _fits(
        self,
        now: Situation,
        outputs: list[int],
        rows: Indices,
        centre: Vector,
        state: State,
        config: FitConfig,
    ) -> list[Working]:
        distances = np.linalg.norm(now.pool.unit[rows] - centre, axis=1)
        near = np.sort(rows[np.argsort(distances, kind="stable")[: config.working.rows]])
        kinds = {"smooth": config.gp, "rough": config.matern}
        return [
            working_fit(now, output, near, kinds, 1, state.tracks.get(str(output)), config, levels)
            for output, name in zip(outputs, self._question.scalars, strict=True)
            for levels in [list(filter(np.isfinite, self._question.ranges.get(name, ())))]
        ]

    def _adapted(
        self, state: State, ids: Indices, scaled: Vector, best: int, feasible: bool
    ) -> State:
        """Grow the region after a better run, and shrink it after four that were not."""
        if not state.asked or state.best not in ids:
            return replace(
                state, best=int(ids[best]), quiet=state.quiet * bool(ids[best] == state.best)
            )
        gain = (
            abs(scaled[best] - scaled[ids == state.best][0])
            if feasible
            else float(ids[best] != state.best)
        )
        factor = GROWN if gain > NEGLIGIBLE else SHRUNK ** min(state.asked / 4, 2)
        quiet = 0 if gain > NEGLIGIBLE else state.quiet + state.asked
        return replace(
            state,
            best=int(ids[best]),
            quiet=quiet,
            radius=float(np.clip(state.radius * factor, LEAST_RADIUS, 1)),
        )

    def _improvement(
        self,
        now: Situation,
        outputs: list[int],
        working: list[Working],
        best: float | None,
        config: FitConfig,
    ) -> Improvement:
        posteriors = [replace(fit.posterior, gain=CAUTION) for fit in working]
        limits = [
            Bar(posterior, float(posterior.latent(end)), side)
            for name, posterior in zip(self._question.scalars, posteriors, strict=True)
            for end, side in zip(self._question.ranges.get(name, ()), (1, -1), strict=False)
            if np.isfinite(end)
        ]
        failed = np.isnan(now.pool.values[:, outputs]).any(axis=1)
        if (failed := failed & ~opening.unmeasured(now, outputs)).any():
            limits.append(_succeeding(now, failed, config))
        if best is None:
            return Improvement(None, limits)
        return Improvement(
            Bar(posteriors[0], float(posteriors[0].latent(best)), self._side), limits
        )

    def _next_points(
        self,
        now: Situation,
        improvement: Improvement,
        centre: Vector,
        radius: float,
        rng: Generator,
    ) -> tuple[Matrix, float]:
        """Return a round's points, and the logarithm of the most that any is expected to gain."""
        domain, count = now.view.domain, opening.round_size(now, 0.02)
        choices, halves = of_levels(domain), np.ptp(domain.spans, axis=0) / 2
        known, found, hope = now.pool.unit, list[Vector](), -np.inf
        for turn in range(min(count, ASCENTS)):
            reach = halves * radius * RADII[(now.have + turn) % len(RADII)]
            bounds = np.clip([centre - reach, centre + reach], *domain.spans)
            # Now and then, look over the whole domain.
            if (now.have + turn) % (3 * len(RADII)) == len(RADII) - 1:
                bounds = domain.spans
            draws = domain.draw(rng, STARTS)
            scales = rng.random((STARTS, 1)) * np.ptp(bounds, axis=0) / (2 * halves)
            draws = np.where(
                domain.discrete,
                centre,
                centre + np.minimum(scales, 1) * (draws - centre * (scales > 0.5)),
            )
            options = np.vstack([np.clip(draws, *bounds), domain.neighbours(rng, centre)])
            options[:STARTS, domain.discrete] = centre[domain.discrete]
            scores = improvement(options)[0]
            starts = [options[scores[:STARTS].argmax()]]
            starts += [options[STARTS + scores[STARTS:].argmax()]] if len(options) > STARTS else []
            tops = []
            for start in starts:
                own = np.array([np.minimum(bounds[0], start), np.maximum(bounds[1], start)])
                top = ascend(improvement, domain, start, np.where(choices, start, own))
                if (domain.discrete & ~choices).any():
                    top = ascend(improvement, domain, top, np.where(domain.discrete, top, own))
                tops.append(top)
            scores = improvement(np.array(tops))[0]
            top = tops[int(scores.argmax())]
            if np.abs(np.vstack([known, *found]) - top).max(axis=1).min() < 1e-7:
                top = domain.draw(rng, 1)[0]
            found.append(top)
            improvement, hope = improvement.expecting(top), max(hope, float(scores.max()))
        if rest := count - len(found):
            # A large round is filled with points about those, in the domain's own proportions.
            near = np.array(found)[np.arange(rest) % len(found)]
            moves = (
                radius
                * rng.random((rest, 1))
                * (domain.draw(rng, rest) - domain.draw(rng, rest))
                / 2
            )
            found += list(domain.confine(near + moves * ~choices))
        return np.array(found), hope

    def _answer(
        self,
        now: Situation,
        ids: Indices,
        values: Matrix,
        spreads: Vector,
        inside: Array,
        best: int,
        converged: bool,
    ) -> OptimumAnswer:
        view, names, excess = now.view, self._question.scalars, self._excess(values, spreads)
        id_, good = int(ids[best]), np.flatnonzero((excess == 0) & inside)
        told = {
            name: None
            if np.isnan(value)
            else view.runs.curves[n][id_].tolist()
            if n in view.runs.curves
            else value
            for n, (name, value) in enumerate(
                zip(view.spec.names, view.values[id_].tolist(), strict=True)
            )
        }
        active = [
            name
            for name, value, spread in zip(names, values[best], spreads, strict=True)
            for lower, upper in [self._question.ranges.get(name, (-np.inf, np.inf))]
            if not lower + NEAR * spread * (not excess[best])
            <= value
            <= upper - NEAR * spread * (not excess[best])
        ]
        records = self._side * np.maximum.accumulate(self._side * values[good, 0])
        changes = np.flatnonzero(np.diff(records, prepend=np.inf))
        figure = f"{told[names[0]]:.6g}, in run {id_}"
        within = " within the limits" * bool(self._question.ranges)
        text = f"The {'greatest' if self._side > 0 else 'least'} {names[0]}{within} is {figure}"
        if excess[best]:
            text = f"No run meets the limits. The nearest has {names[0]} {figure}"
        return OptimumAnswer(
            text=text + opening.ending(converged),
            converged=converged,
            runs=int(np.sum(~view.runs.open)),
            id=id_,
            point=view.points(ids[[best]])[0].tolist(),
            values=told,
            feasible=not excess[best],
            active=active,
            history=[Step(runs=int(ids[good[n]]) + 1, value=records[n]) for n in changes],
        )

    def _shown(
        self, now: Situation, rows: Indices, outputs: list[int], spreads: Vector
    ) -> dict[str, Array]:
        values = now.pool.values[rows][:, outputs]
        feasible = self._excess(values, spreads) == 0
        return {"ids": now.pool.ids[rows], "values": values, "feasible": feasible}


def _succeeding(now: Situation, failed: Array, config: FitConfig) -> Bar:
    """A failed run is an infeasible one: fit a process to ±1, and ask that it be positive."""
    rng, rows = now.round_rng(), slice(-config.working.rows, None)
    data = Data.plain(now.pool.unit[rows], np.where(failed[rows], -1.0, 1.0))
    features = Features(data.points[:0], screen(data, config.selection.screen_to)).within(
        now.view.domain.spans
    )
    seen, gp = data.through(features, data.points[:0]), replace(config.matern, output_warp_spread=0)
    process = MarginalLikelihood(seen, gp).solve(tune(seen, rng, gp))[0]
    return Bar(Posterior(process, features, 0.0, 1.0, False), 0.0, 1)
