"""The goal of an optimum: log expected improvement, within a trust region about the best run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from ridgeprobe.acquisition.improvement import LatentBound, LogImprovement
from ridgeprobe.acquisition.initial import AboutMiddle, InitialDesign
from ridgeprobe.acquisition.quantities import Searchable, deviations, searchable
from ridgeprobe.acquisition.trust_region import TrustRegion, TrustRegionConfig
from ridgeprobe.acquisition.variance_reduction import by_covariance
from ridgeprobe.base.archive import stored, upgrade
from ridgeprobe.base.arrays import Mask, Matrix, Vector
from ridgeprobe.base.fields import Notice
from ridgeprobe.fitting.band import Z95
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.fitting.online.outputs import KernelName, SeparateOutputs
from ridgeprobe.goals.goal import Estimate, Evidence, GoalConfig, Proposal
from ridgeprobe.goals.ranking import Ranking
from ridgeprobe.goals.state import GoalState, from_tracks
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.problem.expressions.evaluation import by_column, evaluate
from ridgeprobe.problem.expressions.scope import Scope
from ridgeprobe.problem.expressions.terms import Column, columns_of
from ridgeprobe.problem.questions.optimum import Optimum, OptimumAnswer, design_of
from ridgeprobe.problem.questions.question import IntervalEstimate, Step

# The sentence gives the means of at most this many limited outputs.
NAMED_OUTPUTS = 3


@dataclass(frozen=True)
class OptimumConfig(GoalConfig):
    """An output's *spread* is half the range of the middle 68 % of its runs."""

    initial: InitialDesign = InitialDesign(
        runs=12, runs_per_input=0.5, most=32, sampled_share=0, placement=AboutMiddle()
    )
    growth: float = 0.02
    least_round: int = 1
    fewest_runs: int = 1
    # Forecasts of an optimiser's own runs flatter a fit, so its band is at least doubled.
    least_gain: float = 4
    kernels: tuple[KernelName, ...] = ("smooth", "rough")
    region: TrustRegionConfig = TrustRegionConfig()
    # One run in this many extrapolates the best run's recent move, which follows valleys (Hooke and
    # Jeeves); none if it is 0. The move is since a share in `look_back` of the runs, times a
    # `stride`.
    pattern_every: int = 4
    look_back: tuple[float, float] = (0.5, 0.9)
    stride: tuple[float, float] = (0.3, 1.5)
    # It has settled once this many runs in a row were expected to gain, and gained, less than this
    # share of the objective's spread.
    quiet_runs: int = 12
    negligible_gain: float = 1e-4
    # The best run is asked again if, this many runs later, it still leads by this share of it.
    lone_runs: int = 8
    lone_lead: float = 0.1
    # A limit is active within this share of its output's spread.
    active_share: float = 0.02
    # Where noise is above this share of it, runs are ranked by the fit and not by their luck.
    noisy_share: float = 0.002
    # A limit must then hold with this belief, and a gain below this share of the noise is
    # negligible.
    belief: float = 0.9
    noisy_gain: float = 0.03


@stored("optimum-search")
@dataclass(frozen=True)
class SearchState:
    """``asked`` runs were placed within the ``radius`` of the run with the id ``best``.

    The latest ``quiet`` runs were expected to gain nothing, and did not.
    """

    radius: float
    best: int = -1
    asked: int = 0
    quiet: int = 0


@upgrade("optimum-state")
def _from_format_2(tracks: Mapping[str, Any], **search: Any) -> GoalState:
    return from_tracks(list(tracks.values()), SearchState(**search))


@dataclass(frozen=True, kw_only=True)
class OptimumEstimate(Estimate):
    """``noisy`` marks the outputs that scatter. A gain below ``negligible`` spreads is none."""

    ranking: Ranking
    region: TrustRegion
    noisy: Mask
    negligible: float


class OptimumGoal:
    def __init__(self, question: Optimum, scope: Scope, config: OptimumConfig) -> None:
        self.config, self._side = config, 1 if question.maximize else -1
        self._domain, self._limited = scope.domain, bool(question.ranges)
        self._names, self._terms = question.texts, question.terms(scope)
        self._columns = columns_of(*self._terms)
        ranges = [question.ranges.get(name, (-np.inf, np.inf)) for name in self._names]
        self._limits = np.transpose(ranges)
        levels = {
            t.name: ends
            for t, ends in zip(self._terms, ranges, strict=True)
            if isinstance(t, Column)
        }
        self.target = SeparateOutputs(self._columns, self._from_best, config.kernels, levels)

    def _from_best(self, observations: Observations) -> Vector:
        inside = np.ones(len(observations), bool)
        best = self._ranked(observations, self._domain.from_unit(observations.points), inside).best
        return np.asarray(np.linalg.norm(observations.points - observations.points[best], axis=1))

    def _ranked(self, observations: Observations, points: Matrix, inside: Mask) -> Ranking:
        """A run at which an expression is undefined is no answer."""
        known = by_column(self._columns, observations.values)
        values = np.hstack([evaluate(term, points, known) for term in self._terms])
        defined = np.isfinite(values)
        usual = [
            np.median(v[ok]) if ok.any() else 0 for v, ok in zip(values.T, defined.T, strict=True)
        ]
        inside = inside & defined.all(axis=1)
        return Ranking(np.where(defined, values, usual), self._side, self._limits, inside)

    def _searchables(
        self, evidence: Evidence[GaussianPosterior], ranking: Ranking
    ) -> list[Searchable]:
        posteriors = {n: fit.posterior for n, fit in zip(self._columns, evidence.fits, strict=True)}
        pairs = zip(self._terms, ranking.spreads, strict=True)
        return [searchable(term, evidence.domain, posteriors, spread) for term, spread in pairs]

    def _noises(self, evidence: Evidence[GaussianPosterior]) -> Vector:
        """Return the usual deviation of one run's objective, and of all that is limited."""
        runs = evidence.observations
        stds = np.sqrt(np.median(runs.noise * runs.counts[:, None], axis=0, keepdims=True))
        known, noises = by_column(self._columns, runs.values), by_column(self._columns, stds)
        found = [deviations(term, evidence.points, known, noises) for term in self._terms]
        return np.asarray(np.median(found, axis=1))

    def estimate(
        self, evidence: Evidence[GaussianPosterior], state: SearchState | None, rng: Generator
    ) -> OptimumEstimate | None:
        observations = evidence.observations
        inside = ~evidence.domain.outside(evidence.points)
        if not (as_run := self._ranked(observations, evidence.points, inside)).inside.any():
            return None
        config = self.config
        values = as_run.values.copy()
        stds = np.zeros(as_run.values.shape)
        noises = self._noises(evidence)
        noisy = noises > config.noisy_share * as_run.spreads
        for column in np.flatnonzero(noisy).tolist():
            posterior = self._searchables(evidence, as_run)[column]
            means = posterior.mean(evidence.points)[:, 0]
            values[:, column] = np.where(np.isfinite(means), means, values[:, column])
            stds[:, column] = posterior.std(evidence.points)[:, 0]
        ranking = replace(as_run, values=values, margins=special.ndtri(config.belief) * stds)
        negligible = max(config.negligible_gain, config.noisy_gain * noises[0] / ranking.spreads[0])
        region, state = self._adapted(evidence, ranking, state, negligible, bool(noisy.any()))
        answer = self._answer(evidence, ranking, stds[ranking.best])
        warnings = []
        alone = not noisy[0] and self._stands_alone(observations, ranking)
        if not ranking.feasible:
            broken = ", ".join(answer.active)
            message = f"No run meets the limits. The nearest breaks those on {broken}."
            warnings.append(Notice(code="infeasible", message=message))
        return OptimumEstimate(
            answer=answer,
            state=state,
            to_confirm=[state.best] if alone else [],
            warnings=warnings,
            plot_data={
                "ids": observations.ids,
                "values": ranking.values,
                "feasible": ranking.violations == 0,
            },
            ranking=ranking,
            region=region,
            noisy=noisy,
            negligible=negligible,
        )

    def settled(self, evidence: Evidence[GaussianPosterior], estimate: OptimumEstimate) -> bool:
        quiet = estimate.state.quiet >= self.config.quiet_runs
        return estimate.ranking.feasible and (quiet or evidence.exhausted)

    def propose(
        self,
        evidence: Evidence[GaussianPosterior],
        estimate: OptimumEstimate,
        count: int,
        rng: Generator,
    ) -> Proposal:
        config, ranking, first_turn = self.config, estimate.ranking, len(evidence.tried)
        acquisition = self._acquisition(evidence, ranking)
        unit, log_gain = estimate.region.round(acquisition, evidence.tried, first_turn, count, rng)
        for row in range(len(unit) if config.pattern_every and not estimate.noisy.any() else 0):
            due = (first_turn + row + 1) % config.pattern_every == 0
            if due and (move := self._recent_move(evidence, ranking, rng)).any():
                unit[row] = evidence.domain.confine(unit[:1] + move)[0]

        objective = self._searchables(evidence, ranking)[0]
        best = ranking.values[ranking.best, 0]
        hoped = objective.from_latent(
            objective.to_latent(best) + self._side * np.exp(min(log_gain, 50))
        )
        hopeless = abs(hoped - best) < estimate.negligible * ranking.spreads[0]
        # Runs that were expected to gain do not count as quiet, even if they fail to.
        quiet = estimate.state.quiet if hopeless else -len(unit)
        state = replace(estimate.state, asked=len(unit), quiet=quiet)
        points = evidence.domain.from_unit(unit)
        if estimate.noisy.any():
            names = columns_of(self._terms[int(estimate.noisy.argmax())])
            fits = [evidence.fits[self._columns.index(name)].posterior for name in names]
            posterior = next((each for each in fits if each.predictor.noise), fits[0])
            points = _with_replicates(posterior, evidence.points[ranking.best], points)
        return Proposal(points, state)

    def _adapted(
        self,
        evidence: Evidence[GaussianPosterior],
        ranking: Ranking,
        state: SearchState | None,
        negligible: float,
        noisy: bool,
    ) -> tuple[TrustRegion, SearchState]:
        """Move the region to the best run, and resize it by how the last round did.

        In a small region noise would drown the slope, so then it keeps its size.
        """
        config, observations = self.config, evidence.observations
        state = state or SearchState(config.region.first_radius)
        centre = observations.points[ranking.best]
        best = int(observations.ids[ranking.best])
        region = TrustRegion(evidence.domain, centre, state.radius, config.region)
        last = np.flatnonzero(observations.ids == state.best)
        improved = best != state.best
        if state.asked and len(last):
            if ranking.feasible:
                improved = ranking.lead_over(int(last[0])) > negligible
            region = region if noisy else region.after(state.asked, improved)
        quiet = 0 if improved or evidence.extended else state.quiet + state.asked
        return region, SearchState(region.radius, best, 0, quiet)

    def _stands_alone(self, observations: Observations, ranking: Ranking) -> bool:
        """Whether no later run has come near the best value, though they were placed about it."""
        best, later = ranking.best, len(observations) - 1 - ranking.best
        if later < self.config.lone_runs or observations.counts[best] > 1 or not ranking.feasible:
            return False
        return ranking.lead_over(int(ranking.order[1])) > self.config.lone_lead

    def _acquisition(
        self, evidence: Evidence[GaussianPosterior], ranking: Ranking
    ) -> LogImprovement:
        """Until some run is feasible, only the chance of being so counts. A failed run is not."""
        posteriors = self._searchables(evidence, ranking)
        margins = np.broadcast_to(ranking.margins, ranking.values.shape)[ranking.best]
        limits = [
            LatentBound.at(posterior, limit + side * margin, side)
            for posterior, ends, margin in zip(posteriors, self._limits.T, margins, strict=True)
            for limit, side in zip(ends, (1, -1), strict=True)
            if np.isfinite(limit)
        ]
        if crashes := evidence.crashes():
            limits.append(LatentBound.at(crashes, 0, -1))
        best = LatentBound.at(posteriors[0], ranking.values[ranking.best, 0], self._side)
        return LogImprovement(best if ranking.feasible else None, limits)

    def _recent_move(
        self, evidence: Evidence[GaussianPosterior], ranking: Ranking, rng: Generator
    ) -> Vector:
        points = evidence.observations.points
        earlier = max(int(len(points) * rng.uniform(*self.config.look_back)), 1)
        then = ranking.order[ranking.order < earlier][0]
        move = np.where(evidence.domain.discrete, 0, points[ranking.best] - points[then])
        return np.asarray(rng.uniform(*self.config.stride) * move)

    def _answer(
        self, evidence: Evidence[GaussianPosterior], ranking: Ranking, stds: Vector
    ) -> OptimumAnswer:
        ids = evidence.observations.ids
        best = ranking.best
        name = self._names[0]
        domain = evidence.domain
        results = evidence.results(int(ids[best]))
        estimates = {
            output: IntervalEstimate(value=mean, interval=(mean - Z95 * std, mean + Z95 * std))
            for output, mean, std in zip(self._names, ranking.values[best], stds, strict=True)
        }
        figure = f"{estimates[name]}, {'at the point of' if stds.any() else 'in'} run {ids[best]}"
        name = f"mean {name}" if stds[0] else name
        if not ranking.feasible:
            text = f"No run meets the limits. The nearest has {name} {figure}"
        else:
            within = " within the limits" if self._limited else ""
            text = f"The {'greatest' if self._side > 0 else 'least'} {name}{within} is {figure}"
        noisy = [output for output, std in zip(self._names[1:], stds[1:], strict=True) if std]
        text += "".join(
            f"; the mean {output} there is {estimates[output]}" for output in noisy[:NAMED_OUTPUTS]
        )
        margins = special.ndtri(self.config.belief) * stds
        if ranking.feasible:
            margins += self.config.active_share * ranking.spreads + Z95 * stds
        lower, upper = self._limits
        active = (ranking.values[best] < lower + margins) | (ranking.values[best] > upper - margins)
        good = np.flatnonzero((ranking.violations == 0) & ranking.inside)
        records = self._side * np.maximum.accumulate(self._side * ranking.values[good, 0])
        changes = np.flatnonzero(np.diff(records, prepend=np.inf))
        return OptimumAnswer(
            text=text,
            runs=evidence.runs,
            converged=False,
            id=int(ids[best]),
            point=evidence.points[best].tolist(),
            design=design_of(domain, evidence.points[best], np.unique(domain.free).tolist()),
            values=results,
            estimates=estimates,
            feasible=ranking.feasible,
            active=[self._names[column] for column in np.flatnonzero(active)],
            history=[Step(runs=int(ids[good[n]]) + 1, value=records[n]) for n in changes],
        )


def _with_replicates(posterior: GaussianPosterior, best: Vector, points: Matrix) -> Matrix:
    """Run the best point again in place of the last new one, if that cuts their variance more."""
    both = np.array([best, points[-1]])
    noises = posterior.latent_noise(both) ** 2
    pick = by_covariance(
        posterior.latent_covariance(both), posterior.latent_moments(both)[1] ** 2, 1, noises
    )
    return np.vstack([points[:-1], both[pick]])
