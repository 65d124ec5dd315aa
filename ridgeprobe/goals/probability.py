"""The goal of a failure probability: run where the sign is in doubt and the density is high."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special
from scipy.spatial.distance import cdist

from ridgeprobe.analysis.rare import LEAST_PROBABILITY, Region, design_points, sample_region
from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Array, Matrix, Vector
from ridgeprobe.base.fields import Notice
from ridgeprobe.design.placement import most_telling
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.outputs import Situation
from ridgeprobe.fitting.working import Track, Working, working_fit
from ridgeprobe.goals import opening
from ridgeprobe.goals.goal import Fits, Progress
from ridgeprobe.problem import questions
from ridgeprobe.problem.answers import ProbabilityAnswer, Step
from ridgeprobe.problem.blocks import Dense
from ridgeprobe.problem.runs import AIMED, SPREAD
from ridgeprobe.problem.scores import Scores
from ridgeprobe.subspace.rank import principal

# A round adds this share to the runs. This many of the latest forecasts judge the fit.
GROWTH, RECENT = 0.12, 24
# The sampled region reaches this many deviations beyond the predicted limit state.
DOUBT = 2.5
# The first design is drawn out to about this distance in normal scores, and this much wider at
# most.
REACH, WIDEST, WIDE = 4.0, 2.2, f"{SPREAD}/wide"
# It is settled within this factor, over this many fresh runs that miss by under this many
# deviations.
SETTLED, FRESH_RUNS, BORNE_OUT = 1.04, 10, 2.0
# Sampling must not widen the interval by more than this factor.
SAMPLED = 1.25
# Particles; draws in a round, and for a last answer; and the numbers that those may come to.
PARTICLES, DRAWS, LAST_DRAWS, ROUND_NUMBERS = 1500, 20_000, 200_000, 800_000
JOINT_POINTS, JOINT_DRAWS, GRID = 700, 1000, 61


@stored("probability-state")
@dataclass(frozen=True)
class State:
    """``history`` has a row for each round: the runs, the estimate, its interval, and the
    variance that sampling gave its logarithm.
    """

    track: Track
    history: Matrix


@dataclass(frozen=True)
class _Estimate:
    """``chances`` says how likely each of the region's ``points`` is to fail."""

    region: Region
    points: Matrix
    chances: Vector
    probability: float
    interval: tuple[float, float]
    variance: float = 0.0
    # The interval's greater factor, if sampling had no error.
    factor: float = 1.0


def _depths(flat: Matrix, failing: Matrix, margins: Vector) -> Vector | None:
    """Carry the ``failing`` runs' margins on to the ``flat`` ones, at a little over their slope."""
    if not len(flat) or not len(failing):
        return None
    distances = np.maximum(cdist(flat, failing), 1e-9)
    return np.asarray(np.min(1.2 * np.max(margins / distances) * distances - margins, axis=1))


class Probability:
    def __init__(self, question: questions.Probability) -> None:
        self._question, self._sign = question, 1 if question.above is not None else -1

    def advance(self, now: Situation, fits: Fits, state: Any, config: FitConfig) -> Progress:
        view, rng, space = now.view, now.round_rng(), Scores(now.view.domain)
        output = view.spec.names.index(self._question.output or view.spec.names[0])
        if first := self._first_design(now, output, space, rng):
            return first
        now, counted = self._as_fitted(now, output)
        if len(rows := opening.usable(now, [output])) < opening.FEWEST_RUNS:
            return opening.without_answer(now)
        kinds = {"smooth": config.gp, "rough": config.matern, "plain": config.working.plain}
        threshold, state = self._question.threshold, state or State(Track(), np.empty((0, 5)))
        nearest = np.argsort(np.abs(now.pool.values[rows, output] - threshold), kind="stable")
        rows = np.sort(rows[nearest[: config.working.rows]])
        fit = working_fit(now, output, rows, kinds, 2, state.track, config, [threshold])
        runs, earlier = int(np.sum(~view.runs.open)), state.history
        earlier = earlier[earlier[:, 0] < runs]
        recent = view.runs.asked_at(state.track.turns)
        lost = np.isnan(now.view.values[recent, output]) & ~view.runs.open[recent]
        found = self._estimate(space, fit, DRAWS if now.left else LAST_DRAWS, earlier, rng)
        if now.left and self._settled(now, output, fit, found, lost):
            found = self._estimate(space, fit, LAST_DRAWS, earlier, rng)
        converged = (
            self._settled(now, output, fit, found, lost)
            and found.variance < np.log(SAMPLED) ** 2 / 4
        )
        if not converged and not now.left:
            # Nothing has borne this fit out, so any that forecasts about as well may be right.
            others = [self._estimate(space, f, DRAWS, earlier[:0], rng) for f in fit.alternatives()]
            ends = [end for each in (found, *others) for end in each.interval]
            found = replace(found, interval=(min(ends), max(ends)))
        history = np.vstack([earlier, [runs, found.probability, *found.interval, found.variance]])
        answer = self._answer(now, output, space, fit, found, history, converged)
        warnings = opening.unless_settled(now, converged) + counted
        if lost.any():
            message = (
                f"{lost.sum()} of the latest {len(lost)} runs near the limit state failed. The "
                "probability takes the output there to be as the other runs suggest."
            )
            warnings.append(Notice(code="failures_near_limit", message=message))
        shown = self._shown(now, output, fit, found, rng)
        if converged or not now.left:
            return Progress([], "ended", answer, warnings, State(fit.track, history), shown)
        points = self._next_points(now, fit, found, rng)
        track = fit.forecasting(view.runs.asked, points, max(RECENT, len(points)))
        asks = [(AIMED, Dense(points))]
        return Progress([*asks], "limit state", answer, warnings, State(track, history), shown)

    def _as_fitted(self, now: Situation, output: int) -> tuple[Situation, list[Notice]]:
        """Move two kinds of value to where a process can fit them, on their own side.

        A recurring far-off value that is past the threshold comes nearer. One that is on the
        threshold, as a damage of 0 is, goes to the safe side.
        """
        view, threshold = now.view, self._question.threshold
        past = [x for x in view.sentinels.get(output, ()) if self._sign * (x - threshold) > 0]
        values, margins = view.runs.values.copy(), now.pool.values[:, output] - threshold
        if not past and not (margins == 0).any():
            return now, []
        told, spread = values[:, output], float(np.nanstd(margins)) or abs(threshold) or 1
        flat, failing = margins == 0, np.flatnonzero(self._sign * margins > 0)[-JOINT_POINTS:]
        depths = _depths(now.pool.unit[flat], now.pool.unit[failing], np.abs(margins[failing]))
        told[now.pool.ids[flat]] -= self._sign * (spread if depths is None else depths)
        told[np.isin(told, past)] = threshold + self._sign * max(
            np.nanmax(self._sign * margins), spread
        )
        view = replace(view, runs=replace(view.runs, values=values))
        now = replace(now, view=view, pool=replace(now.pool, values=view.values[now.pool.ids]))
        advice = "If that value only means a crash, state it in `failure_values`."
        said = [f"Runs that gave {x:g} count as past the threshold. {advice}" for x in past]
        return now, [Notice(code="failures_near_limit", message=message) for message in said]

    def _first_design(
        self, now: Situation, output: int, space: Scores, rng: Generator
    ) -> Progress | None:
        """Beside a sample of the distribution, draw from a wider one."""
        dim = opening.inputs_that_matter(now, [output])
        count = opening.opening_size(now, 24 + dim, [output])
        asks = opening.sample_of_domain(now, count, 0.4) if count else []
        if not count and WIDE not in now.view.runs.by_label:
            # Runs that were made for something else have not looked in the tails.
            count = min(FRESH_RUNS, now.left // 4)
        if count := count - opening.count_of(asks):
            scores = rng.standard_normal((20 * count, space.dim))
            scores *= np.clip(REACH / np.sqrt(space.dim), 1.1, WIDEST)
            points, logs = space.points(scores[: count if not space.weighted else None])
            unit = now.view.domain.to_unit(points[np.isfinite(logs)][:count])
            if ridge := now.findings.outputs[output].ridge:
                unit = now.view.domain.draw_across(rng, count, ridge.basis)
            if len(unit):
                asks.append(
                    (
                        WIDE,
                        now.view.dense(unit) if ridge else Dense(points[np.isfinite(logs)][:count]),
                    )
                )
        return Progress(asks, "first design") if asks else None

    def _margins(self, fit: Working, points: Matrix) -> tuple[Vector, Vector]:
        """Return how far each point is predicted to be past the threshold, and the deviation."""
        mean, deviation = fit.posterior.moments(fit.unit(points))
        return self._sign * (mean - fit.posterior.latent(self._question.threshold)), deviation

    def _estimate(
        self, space: Scores, fit: Working, draws: int, earlier: Matrix, rng: Generator
    ) -> _Estimate:
        def hopeful(points: Matrix) -> Vector:
            margin, deviation = self._margins(fit, points)
            return margin + DOUBT * deviation

        share = min(ROUND_NUMBERS / DRAWS / space.dim, 1)
        particles = max(int(PARTICLES * min(2 * share * (draws / DRAWS) ** 0.5, 3)), 300)
        region = sample_region(space, hopeful, particles, max(int(draws * share), 2000), rng)
        points = space.points(region.scores)[0]
        margin, deviation = self._margins(fit, points)
        terms = region.weights * (chances := special.ndtr(margin / deviation))
        if (probability := min(float(terms.sum()), 1.0)) < LEAST_PROBABILITY:
            return _Estimate(
                region, points, chances, 0.0, (0.0, max(LEAST_PROBABILITY, region.weights.sum()))
            )
        variance = region.variance
        if region.draws:
            variance = max(float(terms @ terms) / probability**2 - 1 / region.draws, 0)
        totals = np.maximum(
            1 + self._deviations(fit, region, points, chances, rng) / probability, 1e-9
        )
        # How far the last round moved the estimate says what the posterior may have missed.
        if len(earlier) and earlier[-1, 1] > 0:
            moved = np.log(earlier[-1, 1] / probability) ** 2 - 4 * (variance + earlier[-1, 4])
            totals *= np.exp(np.sqrt(np.clip(moved / 8, 0, 1)) * rng.standard_normal(len(totals)))
        factor = float(np.exp(np.abs(np.log(np.quantile(totals, [0.025, 0.975]))).max()))
        # A few fresh runs cannot vouch for a fit to better than the factor that settles it.
        unseen = (np.log(SETTLED) / 1.96) ** 2
        totals *= np.exp(np.sqrt(variance + unseen) * rng.standard_normal(len(totals)))
        lower, upper = probability * np.quantile(totals, [0.025, 0.975])
        interval = float(np.minimum(lower, probability)), float(np.clip(upper, probability, 1))
        return _Estimate(region, points, chances, probability, interval, variance, factor)

    def _deviations(
        self, fit: Working, region: Region, points: Matrix, chances: Vector, rng: Generator
    ) -> Vector:
        """Return the probability's change under joint posterior draws, at the doubtful points."""
        spreads = np.sqrt(chances * (1 - chances))
        if not (total := region.weights @ spreads):
            return np.zeros(JOINT_DRAWS)
        rows = rng.choice(len(points), JOINT_POINTS, p=region.weights * spreads / total)
        variances, axes = np.linalg.eigh(fit.posterior.covariance(fit.unit(points[rows])))
        noise = (
            axes * np.sqrt(np.maximum(variances, 0)) @ rng.standard_normal((len(rows), JOINT_DRAWS))
        )
        failing = self._margins(fit, points[rows])[0][:, None] + noise > 0
        return np.asarray(total / len(rows) * (1 / spreads[rows]) @ (failing - chances[rows, None]))

    def _settled(
        self,
        now: Situation,
        output: int,
        fit: Working,
        found: _Estimate,
        lost: Vector,
    ) -> bool:
        if now.exhausted:
            return not np.isnan(now.view.values[:, output]).any()
        if len(fit.fresh) < FRESH_RUNS or np.mean(fit.fresh**2) > BORNE_OUT**2 or lost.mean() > 0.1:
            return False
        past = self._sign * (now.pool.values[:, output] - self._question.threshold) > 0
        if not found.probability:
            return found.interval[1] <= LEAST_PROBABILITY and not past.any()
        return bool(past.any() and found.factor <= SETTLED)

    def _next_points(
        self, now: Situation, fit: Working, found: _Estimate, rng: Generator
    ) -> Matrix:
        count = opening.round_size(now, GROWTH, 3)
        doubts = found.region.weights * np.minimum(found.chances, 1 - found.chances)
        # The Gumbel trick draws without repeats, and falls back on any point where none is
        # doubtful.
        keys = np.log(doubts + 1e-300) + rng.gumbel(size=len(doubts))
        points = found.points[np.argsort(-keys)[: max(JOINT_POINTS, 3 * count)]]
        points = points[np.sort(np.unique(points, axis=0, return_index=True)[1])]
        shares = np.sort(doubts)[::-1][: len(points)].sum() / (doubts.sum() or 1)
        margin, deviation = self._margins(fit, points)
        # Where the draw took in most of the doubt, it is no longer in proportion to it.
        weights = special.ndtr(-np.abs(margin) / deviation) ** shares + 1e-300
        return points[most_telling(fit.posterior.covariance(fit.unit(points)), weights, count)]

    def _answer(
        self,
        now: Situation,
        output: int,
        space: Scores,
        fit: Working,
        found: _Estimate,
        history: Matrix,
        converged: bool,
    ) -> ProbabilityAnswer:
        region, domain = found.region, now.view.domain
        some = slice(None, None, 1 + len(found.points) // 2000)
        scores, shares = design_points(
            space,
            lambda points: self._margins(fit, points)[0],
            region.scores[some],
            (region.weights * found.chances)[some],
            region.centres,
        )
        squares = space.by_input(scores) ** 2 * np.isin(np.arange(domain.dim), domain.free)
        importance = shares @ (squares / np.maximum(squares.sum(axis=1, keepdims=True), 1e-300))
        lower, upper = found.interval
        side = "above" if self._sign > 0 else "below"
        event = f"{now.view.spec.names[output]} is {side} {self._question.threshold:g}"
        figure = (
            f"{found.probability:.3g} (95% interval {lower:.3g} to {upper:.3g})"
            if found.probability
            else f"under {upper:.1g}"
        )
        return ProbabilityAnswer(
            text=f"The probability that {event} is {figure}{opening.ending(converged)}",
            converged=converged,
            runs=int(history[-1, 0]),
            probability=found.probability,
            interval=found.interval,
            design_points=space.points(scores)[0].tolist(),
            importance=(importance / (importance.sum() or 1)).tolist(),
            history=[Step(runs=int(n), value=p, interval=(a, b)) for n, p, a, b, _ in history],
        )

    def _shown(
        self, now: Situation, output: int, fit: Working, found: _Estimate, rng: Generator
    ) -> dict[str, Array]:
        """Project the runs on the plane of the likely failures, and map the margin there."""
        domain, terms = now.view.domain, found.region.weights * found.chances + 1e-300
        failing = domain.to_unit(found.points[rng.choice(len(terms), 400, p=terms / terms.sum())])
        axes = np.vstack([principal(failing)[1], np.zeros(now.view.dim)])[:2]
        axes *= np.where(axes @ failing.mean(axis=0) < 0, -1, 1)[:, None]
        usual, known = domain.draw(rng, 400) @ axes.T, opening.usable(now, [output])[-1500:]
        runs, every = now.pool.unit[known] @ axes.T, np.vstack([usual, failing @ axes.T])
        grid = np.linspace(
            1.25 * every.min(axis=0) - 1e-3,
            1.25 * every.max(axis=0) + 1e-3,
            GRID if now.view.dim < 1000 else 15,
        )
        plane = np.stack(np.meshgrid(*grid.T), axis=-1).reshape(-1, 2)
        with np.errstate(all="ignore"):
            margins = self._margins(fit, domain.from_unit(plane @ axes))[0]
        past = self._sign * (now.pool.values[known, output] - self._question.threshold) > 0
        return {
            "usual": usual,
            "failing": failing @ axes.T,
            "runs": runs,
            "past": past,
            "grid": grid,
            "margins": margins.reshape(len(grid), -1),
            "axes": axes,
        }
