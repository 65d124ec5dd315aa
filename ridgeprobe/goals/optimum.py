"""The goal of an optimum that is a run.

Two searches contend for each round: log expected improvement on the fits, within a trust region
about the best run, and steps on polynomials about that run. Once they have settled, they may start
again elsewhere.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from ridgeprobe.acquisition.improvement import ExpectedGain, LogImprovement
from ridgeprobe.acquisition.local_search import LocalConfig, LocalRegion
from ridgeprobe.acquisition.trust_region import TrustRegion
from ridgeprobe.acquisition.variance_reduction import by_covariance
from ridgeprobe.base.archive import stored, upgrade
from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.goals.goal import Estimate, Evidence, Proposal
from ridgeprobe.goals.local_contest import Contest, ContestConfig, local_search_of
from ridgeprobe.goals.optimum_answer import optimum_answer
from ridgeprobe.goals.ranking import Ranking
from ridgeprobe.goals.restarts import FIRST, RestartConfig, Restarts, fresh_start, in_one_basin
from ridgeprobe.goals.run_criteria import RunCriteria, RunSearchConfig, Standing
from ridgeprobe.goals.state import GoalState, from_tracks
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.problem.expressions.scope import Scope
from ridgeprobe.problem.expressions.terms import columns_of
from ridgeprobe.problem.questions.optimum import Optimum


@dataclass(frozen=True)
class OptimumConfig(RunSearchConfig):
    local: LocalConfig = LocalConfig()
    contest: ContestConfig = ContestConfig()
    restarts: RestartConfig = RestartConfig()
    # The spread shrinks as runs gather, so a gain below this share of their range is none too.
    resolution: float = 1e-9
    # A fit's band is never much narrower than this share of it, so it always hopes for that much.
    least_band: float = 1e-6
    # The best run is asked again if, this many runs later, it still leads by this share of it.
    lone_runs: int = 8
    lone_lead: float = 0.1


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
    contest: Contest | None = None
    restarts: Restarts = FIRST


@upgrade("optimum-state")
def _from_format_2(tracks: Mapping[str, Any], **search: Any) -> GoalState:
    return from_tracks(list(tracks.values()), SearchState(**search))


@dataclass(frozen=True, kw_only=True)
class OptimumEstimate(Estimate):
    """``own`` ranks the present search's runs. A gain below ``negligible`` spreads is none."""

    standing: Standing
    own: Ranking
    negligible: float


class OptimumGoal:
    def __init__(self, question: Optimum, scope: Scope, config: OptimumConfig) -> None:
        self.config, self._criteria = config, RunCriteria(question, scope, config)
        self.target = self._criteria.target(lambda ranking: ranking.order[:1])

    def estimate(
        self, evidence: Evidence[GaussianPosterior], state: SearchState | None, rng: Generator
    ) -> OptimumEstimate | None:
        config, criteria, observations = self.config, self._criteria, evidence.observations
        if (standing := criteria.standing(evidence)) is None:
            return None
        ranking, ids = standing.ranking, observations.ids
        noise = standing.noises[0] / ranking.spreads[0]
        resolved = config.resolution * np.ptp(ranking.values[:, 0]) / ranking.spreads[0]
        negligible = max(config.negligible_gain, config.noisy_gain * noise, resolved)
        steady = not standing.noisy.any()
        if not state or (steady and state.restarts.outdated(ranking, ids, negligible)):
            state = SearchState(criteria.first_radius(evidence))
        state = replace(
            state, restarts=state.restarts.standing(ids, ranking.best, evidence.extended)
        )
        state = self._restarted(
            evidence, ranking, self._adapted(evidence, standing, state, negligible)
        )
        optima = state.restarts.rows(ranking, ids, observations.points)
        alone = not standing.noisy[0] and self._stands_alone(observations, ranking)
        return OptimumEstimate(
            answer=optimum_answer(evidence, criteria, standing, optima),
            state=state,
            to_confirm=[int(ids[ranking.best])] if alone else [],
            warnings=criteria.warnings(standing),
            plot_data={"ids": ids, "values": ranking.values, "feasible": ranking.violations == 0},
            standing=standing,
            own=state.restarts.own(ranking, ids),
            negligible=negligible,
        )

    def settled(self, evidence: Evidence[GaussianPosterior], estimate: OptimumEstimate) -> bool:
        """The best run must be one of a search that has ended, and no other search be due."""
        restarts, ranking = estimate.state.restarts, estimate.standing.ranking
        if not ranking.feasible or evidence.exhausted:
            return ranking.feasible
        if evidence.observations.ids[ranking.best] >= restarts.since:
            return False
        if estimate.own.inside.any():
            return not evidence.left
        return not restarts.wanted(evidence.left, self.config.restarts)

    def propose(
        self,
        evidence: Evidence[GaussianPosterior],
        estimate: OptimumEstimate,
        count: int,
        rng: Generator,
    ) -> Proposal:
        config, state, own = self.config, estimate.state, estimate.own
        if not own.inside.any():
            started = replace(state, restarts=replace(state.restarts, under_way=True))
            return Proposal(self._started(evidence, estimate, count, rng), started)
        negligible, contest = estimate.negligible * own.spreads[0], state.contest
        local = None
        if not estimate.standing.noisy.any():
            region = contest.region if contest else self._first_region(evidence, state)
            local = local_search_of(
                evidence,
                self._criteria,
                own,
                region,
                bool(contest and contest.chose),
                config.local,
                config.contest,
            )
        leads = local and local.hoped >= negligible and (not contest or contest.lead > 0)
        if local and leads:
            unit, hoped = local.round(len(evidence.tried), count, rng), local.hoped
        else:
            unit, hoped = self._improving(evidence, estimate, count, rng)
        if local:
            fits = self._criteria.searchables(evidence, own)
            contest = Contest.on(unit, local, fits, bool(leads), contest)
        # Runs that were expected to gain do not count as quiet, even if they fail to.
        quiet = state.quiet if hoped < negligible else -len(unit)
        state = replace(state, asked=len(unit), quiet=quiet, contest=contest if local else None)
        points = evidence.domain.from_unit(unit)
        if (noisy := estimate.standing.noisy).any():
            posteriors = self._criteria.posteriors(evidence)
            fits_of = [posteriors[n] for n in columns_of(self._criteria.terms[int(noisy.argmax())])]
            posterior = next((each for each in fits_of if each.predictor.noise), fits_of[0])
            points = _with_replicates(posterior, evidence.points[own.best], points)
        return Proposal(points, state)

    def _first_region(
        self, evidence: Evidence[GaussianPosterior], state: SearchState
    ) -> LocalRegion:
        share = state.radius / self.config.region.first_radius
        return LocalRegion.first(evidence.observations.dim, share * self.config.local.first_move)

    def _improving(
        self,
        evidence: Evidence[GaussianPosterior],
        estimate: OptimumEstimate,
        count: int,
        rng: Generator,
    ) -> tuple[Matrix, float]:
        """Return unit points by their expected improvement, and the most that any is to gain."""
        own, tried = estimate.own, evidence.tried
        region = self._region(evidence, own.best, estimate.state.radius)
        unit, log_gain = region.round(
            self._acquisition(evidence, own), tried, len(tried), count, rng
        )
        floor = self.config.least_band * np.ptp(own.values[:, 0])
        return unit, float(np.exp(min(log_gain, 700)) - floor)

    def _started(
        self,
        evidence: Evidence[GaussianPosterior],
        estimate: OptimumEstimate,
        count: int,
        rng: Generator,
    ) -> Matrix:
        """Return the first points of another search."""
        config, domain = self.config, evidence.domain
        ranking, runs = estimate.standing.ranking, evidence.observations
        posteriors = self._criteria.searchables(evidence, ranking)
        optima = runs.points[estimate.state.restarts.rows(ranking, runs.ids, runs.points)]

        def explored(point: Vector) -> bool:
            pairs = (np.array([point, optimum]) for optimum in optima)
            return any(in_one_basin(ends, posteriors, ranking, config.restarts) for ends in pairs)

        acquisition = self._acquisition(evidence, ranking)
        start = fresh_start(domain, evidence.tried, acquisition, explored, config.restarts, rng)[
            None
        ]
        region = TrustRegion(domain, start, config.restarts.radius, config.region)
        return domain.from_unit(region.filled(start, count, rng))

    def _region(
        self, evidence: Evidence[GaussianPosterior], row: int, radius: float
    ) -> TrustRegion:
        centre = evidence.observations.points[[row]]
        return TrustRegion(evidence.domain, centre, radius, self.config.region)

    def _adapted(
        self,
        evidence: Evidence[GaussianPosterior],
        standing: Standing,
        state: SearchState,
        negligible: float,
    ) -> SearchState:
        """Move to the present search's best run, and resize the regions by how the last round did.

        In a small region noise would drown the slope, so then it keeps its size.
        """
        config, ids, points = self.config, evidence.observations.ids, evidence.observations.points
        if not (own := state.restarts.own(standing.ranking, ids)).inside.any():
            return state
        best, radius, contest = int(ids[own.best]), state.radius, state.contest
        last = np.flatnonzero(ids == state.best)
        improved = best != state.best
        if state.asked and len(last):
            if contest:
                contest = contest.after(points, own, config.contest)
            if own.feasible:
                improved = own.lead_over(int(last[0])) > negligible
            if not standing.noisy.any():
                radius = (
                    self._region(evidence, own.best, radius).after(state.asked, improved).radius
                )
        if state.restarts.optima:
            radius = min(radius, config.restarts.radius)
        quiet = 0 if improved or evidence.extended else state.quiet + state.asked
        return SearchState(radius, best, 0, quiet, contest, state.restarts)

    def _restarted(
        self, evidence: Evidence[GaussianPosterior], ranking: Ranking, state: SearchState
    ) -> SearchState:
        """Return the state of the next search, if the present one has ended."""
        config, observations = self.config, evidence.observations
        posteriors = self._criteria.searchables(evidence, ranking)

        def one_basin(*rows: int) -> bool:
            ends = observations.points[list(rows)]
            return in_one_basin(ends, posteriors, ranking, config.restarts)

        own = state.restarts.own(ranking, observations.ids)
        settled = bool(own.inside.any()) and own.feasible and state.quiet >= config.quiet_runs
        restarts = state.restarts.after(
            ranking, observations.ids, settled, one_basin, config.restarts
        )
        if restarts.since == state.restarts.since:
            return state
        return SearchState(config.restarts.radius, restarts=restarts)

    def _stands_alone(self, observations: Observations, ranking: Ranking) -> bool:
        """Whether no later run has come near the best value, though they were placed about it."""
        best, later = ranking.best, len(observations) - 1 - ranking.best
        if later < self.config.lone_runs or observations.counts[best] > 1 or not ranking.feasible:
            return False
        return ranking.lead_over(int(ranking.order[1])) > self.config.lone_lead

    def _acquisition(
        self, evidence: Evidence[GaussianPosterior], ranking: Ranking
    ) -> LogImprovement:
        """Until some run is feasible, only the chance of being so counts."""
        objective = self._criteria.searchables(evidence, ranking)[0]
        gain = ExpectedGain.past(objective, ranking.signs[0], ranking.values[ranking.best, 0])
        bounds = self._criteria.bounds(evidence, ranking)
        return LogImprovement(gain if ranking.feasible else None, bounds)


def _with_replicates(posterior: GaussianPosterior, best: Vector, points: Matrix) -> Matrix:
    """Run the best point again in place of the last new one, if that cuts their variance more."""
    both = np.array([best, points[-1]])
    noises = posterior.latent_noise(both) ** 2
    pick = by_covariance(
        posterior.latent_covariance(both), posterior.latent_moments(both)[1] ** 2, 1, noises
    )
    return np.vstack([points[:-1], both[pick]])
