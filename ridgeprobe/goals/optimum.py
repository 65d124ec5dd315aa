"""The goal of an optimum: log expected improvement, within a trust region about the best run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from ridgeprobe.acquisition.improvement import LatentBound, LogImprovement
from ridgeprobe.acquisition.initial import AboutMiddle, InitialDesign
from ridgeprobe.acquisition.trust_region import TrustRegion, TrustRegionConfig
from ridgeprobe.acquisition.variance_reduction import by_covariance
from ridgeprobe.base.archive import stored, upgrade
from ridgeprobe.base.arrays import Indices, Mask, Matrix, Vector
from ridgeprobe.base.fields import Notice
from ridgeprobe.fitting.band import Z95
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.fitting.online.outputs import KernelName, SeparateOutputs
from ridgeprobe.goals.goal import Estimate, Evidence, GoalConfig, Proposal
from ridgeprobe.goals.state import GoalState, from_tracks
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.problem.questions.optimum import Optimum, OptimumAnswer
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


@dataclass(frozen=True)
class Ranking:
    """Runs' (n, m) ``values``, of which the first column is to be made greatest on its ``side``.

    ``limits`` is (2, m). A run that is not ``inside`` the domain informs the fits, but is no
    answer. Where values are estimates, each must be inside its limits by its entry of ``margins``.
    """

    values: Matrix
    side: int
    limits: Matrix
    inside: Mask
    margins: Matrix | float = 0.0

    @cached_property
    def spreads(self) -> Vector:
        low, high = np.quantile(self.values, [0.16, 0.84], axis=0)
        return np.asarray(np.maximum((high - low) / 2, 1e-300))

    @cached_property
    def violations(self) -> Vector:
        """How far each run is beyond the limits, in its outputs' spreads."""
        lower, upper = self.limits
        beyond = (np.maximum(lower - self.values, self.values - upper) + self.margins).clip(0)
        return np.asarray(np.sum(beyond / self.spreads, axis=1))

    @cached_property
    def order(self) -> Indices:
        return np.lexsort([-self.side * self.values[:, 0], self.violations, ~self.inside])

    @property
    def best(self) -> int:
        return int(self.order[0])

    @property
    def feasible(self) -> bool:
        return not self.violations[self.best]

    def lead_over(self, row: int) -> float:
        """Return how far the best run's objective is from this one's, in spreads."""
        return float(abs(self.values[self.best, 0] - self.values[row, 0]) / self.spreads[0])


@dataclass(frozen=True, kw_only=True)
class OptimumEstimate(Estimate):
    """``noisy`` marks the outputs that scatter. A gain below ``negligible`` spreads is none."""

    ranking: Ranking
    region: TrustRegion
    noisy: Mask
    negligible: float


class OptimumGoal:
    def __init__(self, question: Optimum, names: Sequence[str], config: OptimumConfig) -> None:
        self.config, self._side = config, 1 if question.maximize else -1
        self._names = question.outputs(names)
        self._limited = bool(question.ranges)
        ranges = [question.ranges.get(name, (-np.inf, np.inf)) for name in self._names]
        self._limits = np.transpose(ranges)
        self.target = SeparateOutputs(self._names, self._from_best, config.kernels, question.ranges)

    def _from_best(self, observations: Observations) -> Vector:
        inside = np.ones(len(observations), bool)
        best = Ranking(observations.values, self._side, self._limits, inside).best
        return np.asarray(np.linalg.norm(observations.points - observations.points[best], axis=1))

    def estimate(
        self, evidence: Evidence[GaussianPosterior], state: SearchState | None, rng: Generator
    ) -> OptimumEstimate | None:
        observations = evidence.observations
        inside = ~evidence.domain.outside(evidence.points)
        if not inside.any():
            return None
        as_run = Ranking(observations.values, self._side, self._limits, inside)
        config = self.config
        values = as_run.values.copy()
        stds = np.zeros(as_run.values.shape)
        noises = np.sqrt(np.median(observations.noise * observations.counts[:, None], axis=0))
        noisy = noises > config.noisy_share * as_run.spreads
        for column in np.flatnonzero(noisy).tolist():
            posterior = evidence.fits[column].posterior
            values[:, column] = posterior.mean(evidence.points)[:, 0]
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
            to_confirm=[answer.id] if alone else [],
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

        objective = evidence.fits[0].posterior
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
            points = _with_replicates(evidence, estimate, points)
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
        posteriors = [fit.posterior for fit in evidence.fits]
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
            values=results,
            estimates=estimates,
            feasible=ranking.feasible,
            active=[self._names[column] for column in np.flatnonzero(active)],
            history=[Step(runs=int(ids[good[n]]) + 1, value=records[n]) for n in changes],
        )


def _with_replicates(
    evidence: Evidence[GaussianPosterior], estimate: OptimumEstimate, points: Matrix
) -> Matrix:
    """Run the best point again in place of the last new one, if that cuts their variance more."""
    posterior = evidence.fits[int(estimate.noisy.argmax())].posterior
    both = np.array([evidence.points[estimate.ranking.best], points[-1]])
    noises = posterior.latent_noise(both) ** 2
    pick = by_covariance(
        posterior.latent_covariance(both), posterior.latent_moments(both)[1] ** 2, 1, noises
    )
    return np.vstack([points[:-1], both[pick]])
