"""The goal of a front of runs: log expected hypervolume improvement, in trust regions about it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ridgeprobe.acquisition.hypervolume import (
    Undominated,
    log_hypervolume,
    non_dominated,
    reference_of,
)
from ridgeprobe.acquisition.improvement import ExpectedGain, LatentBound, LogImprovement
from ridgeprobe.acquisition.initial import InitialDesign
from ridgeprobe.acquisition.quantities import means_at
from ridgeprobe.acquisition.trust_region import TrustRegion
from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Indices, Matrix
from ridgeprobe.goals.front_answer import front_answer
from ridgeprobe.goals.goal import Estimate, Evidence, Proposal
from ridgeprobe.goals.ranking import Ranking
from ridgeprobe.goals.run_criteria import RunCriteria, RunSearchConfig, Standing
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.problem.expressions.scope import Scope
from ridgeprobe.problem.questions.pareto import Pareto

# The history of the hypervolume has at most this many steps.
STEPS = 20
# The boxes about a front multiply with its objectives. With m of them, a search sees at most this
# many of its points over (m − 1)², and a longer one has fewer steps.
LONGEST = 600


@dataclass(frozen=True)
class ParetoConfig(RunSearchConfig):
    # A front needs many runs on it, so few are spent before the search.
    initial: InitialDesign = replace(RunSearchConfig.initial, runs=5)
    # Runs all along a front flatter a fit less than those about one point.
    least_gain: float = 2
    # A round has succeeded if it adds this share of the hypervolume that it was expected to.
    success: float = 0.3


@stored("front-search")
@dataclass(frozen=True)
class FrontSearch:
    """``asked`` runs, from the id ``since``, were expected to add the share ``hoped`` at most.

    The ``front`` then had these costs. The latest ``quiet`` runs were expected to add nothing, and
    did not.
    """

    radius: float
    front: Matrix
    since: int = 0
    asked: int = 0
    hoped: float = 0.0
    quiet: int = 0


@dataclass(frozen=True, kw_only=True)
class ParetoEstimate(Estimate):
    standing: Standing
    region: TrustRegion
    log_volume: float


def _leaders(ranking: Ranking) -> Indices:
    return ranking.front if ranking.feasible else ranking.order[:1]


def _stride(front: Matrix) -> int:
    return 1 + len(front) * (len(front.T) - 1) ** 2 // LONGEST


class ParetoGoal:
    def __init__(self, question: Pareto, scope: Scope, config: ParetoConfig) -> None:
        self.config, self._objectives = config, question.objectives
        self._criteria = RunCriteria(question, scope, config)
        self.target = self._criteria.target(_leaders)

    def estimate(
        self, evidence: Evidence[GaussianPosterior], state: FrontSearch | None, rng: Generator
    ) -> ParetoEstimate | None:
        config, criteria, ids = self.config, self._criteria, evidence.observations.ids
        if (standing := criteria.standing(evidence)) is None:
            return None
        ranking = standing.ranking
        front = ranking.costs[ranking.front]
        state = state or FrontSearch(criteria.first_radius(evidence), front[:0])
        leaders, good = _leaders(ranking), ranking.admissible
        reference = reference_of(ranking.costs[leaders], ranking.spreads[: len(ranking.signs)])
        steps = max(STEPS // _stride(front) ** 2, 2)
        counts = np.unique(np.linspace(0, ids[-1] + 1, steps + 1).round().astype(int))[1:].tolist()
        answer = front_answer(
            evidence.domain,
            self._objectives,
            [criteria.alternative(evidence, standing, row) for row in ranking.front],
            reference,
            {count: ranking.costs[good[ids[good] < count]] for count in counts},
            evidence.runs,
        )
        log_volume = log_hypervolume(front, reference)
        if ranking.feasible:
            added = abs(np.expm1(min(log_hypervolume(state.front, reference) - log_volume, 1)))
        else:
            added = float(ids[ranking.best] >= state.since)
        region = TrustRegion(
            evidence.domain, evidence.observations.points[leaders], state.radius, config.region
        )
        if state.asked and not standing.noisy.any():
            region = region.after(state.asked, added > config.success * state.hoped)
        still = added <= config.negligible_gain * state.asked and not evidence.extended
        return ParetoEstimate(
            answer=answer,
            state=FrontSearch(
                region.radius,
                front,
                int(ids[-1]) + 1,
                quiet=state.quiet + state.asked if still else 0,
            ),
            warnings=criteria.warnings(standing),
            plot_data={"values": ranking.values, "feasible": ranking.violations == 0},
            standing=standing,
            region=region,
            log_volume=log_volume,
        )

    def settled(self, evidence: Evidence[GaussianPosterior], estimate: ParetoEstimate) -> bool:
        quiet = estimate.state.quiet >= self.config.quiet_runs
        return estimate.standing.ranking.feasible and (quiet or evidence.exhausted)

    def propose(
        self,
        evidence: Evidence[GaussianPosterior],
        estimate: ParetoEstimate,
        count: int,
        rng: Generator,
    ) -> Proposal:
        criteria, ranking = self._criteria, estimate.standing.ranking
        bounds = criteria.bounds(evidence, ranking)
        gain = self._gain(evidence, estimate, bounds, rng) if ranking.feasible else None
        acquisition = LogImprovement(gain, bounds)
        tried = evidence.tried
        unit, log_gain = estimate.region.round(acquisition, tried, len(tried), count, rng)
        hoped = float(np.exp(min(log_gain - estimate.log_volume, 0)))
        # Runs that were expected to gain do not count as quiet, even if they fail to.
        quiet = estimate.state.quiet if hoped < self.config.negligible_gain else -len(unit)
        state = replace(estimate.state, asked=len(unit), hoped=hoped, quiet=quiet)
        return Proposal(evidence.domain.from_unit(unit), state)

    def _gain(
        self,
        evidence: Evidence[GaussianPosterior],
        estimate: ParetoEstimate,
        bounds: Sequence[LatentBound],
        rng: Generator,
    ) -> ExpectedGain:
        """The reference point lies beyond where each objective's own best is forecast to be.

        One that went by the runs alone would keep a short front short.
        """
        ranking, region = estimate.standing.ranking, estimate.region
        objectives = self._criteria.searchables(evidence, ranking)[: len(ranking.signs)]
        front, ends = ranking.costs[ranking.front], []
        for objective, sign, costs in zip(objectives, ranking.signs, front.T, strict=True):
            alone = LogImprovement(ExpectedGain.past(objective, sign, sign * costs.min()), bounds)
            about = replace(region, centres=region.centres[[costs.argmin()]])
            ends.append(about.round(alone, evidence.tried, 0, 1, rng)[0])
        forecasts = ranking.signs * means_at(objectives, np.vstack(ends))
        both = np.vstack([front, forecasts[np.isfinite(forecasts).all(axis=1)]])
        reference = reference_of(both[non_dominated(both)], ranking.spreads[: len(objectives)])
        seen = front[np.union1d(np.arange(0, len(front), _stride(front)), front.argmin(axis=0))]
        return ExpectedGain(objectives, ranking.signs, Undominated.by(seen, reference))
