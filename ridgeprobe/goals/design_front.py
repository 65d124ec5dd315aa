"""The goal of a front of designs under uncertainty.

The front has a few members, of which each round refines some in turn. Its *anchors* each seek one
objective. The others seek the front from points spread evenly between the anchors' costs, by
Wierzbicki's achievement function.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations_with_replacement
from math import comb

import numpy as np
from numpy.random import Generator
from scipy import special

from ridgeprobe.acquisition.hypervolume import non_dominated, reference_of
from ridgeprobe.acquisition.rounds import dealt
from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.base.fields import Notice
from ridgeprobe.goals.design_refinement import (
    Aim,
    DesignConfig,
    DesignRefiner,
    DesignState,
    RefinedDesign,
)
from ridgeprobe.goals.front_answer import front_answer
from ridgeprobe.goals.goal import Estimate, Evidence, Proposal
from ridgeprobe.goals.statistics import about_crashes
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.problem.domain import Domain
from ridgeprobe.problem.questions.choosing import Alternative, design_of
from ridgeprobe.problem.questions.pareto import Pareto
from ridgeprobe.problem.questions.question import IntervalEstimate
from ridgeprobe.problem.spec import Spec

NO_DESIGN = Notice(code="infeasible", message="No design surely meets the limits.")


@dataclass(frozen=True)
class DesignFrontConfig(DesignConfig):
    """Costs are in shares of their ranges between the anchors."""

    # The front has at most so many members. A round refines so many, and a last answer all.
    members: int = 10
    refined: int = 4
    quiet_rounds: int = 1
    # An achievement is the greatest excess of any cost, rounded over this much for a smooth search.
    rounding: float = 0.03
    # Every aim also has this much of the costs' sum, so that it gives nothing away for no gain.
    augmentation: float = 1e-3
    # Members whose unit coordinates are all this close are one design.
    same: float = 2e-3


@stored("front-member")
@dataclass(frozen=True)
class Member:
    """``estimates`` holds each text's value, lower and upper, as of its latest refinement."""

    design: DesignState
    estimates: Mapping[str, Vector]
    feasible: bool
    settled: bool


@stored("design-front")
@dataclass(frozen=True)
class DesignFront:
    """So many ``turns`` have been taken. ``earlier`` holds each round's runs, and front's costs."""

    members: Sequence[Member] = ()
    turns: int = 0
    earlier: Sequence[tuple[int, Matrix]] = field(default_factory=tuple)


@dataclass(frozen=True, kw_only=True)
class DesignFrontEstimate(Estimate):
    refined: Sequence[RefinedDesign]


def _lattice(objectives: int, most: int) -> Matrix:
    """Return evenly spread weights that add up to 1, with the anchors' first."""
    steps = max(n for n in range(1, most) if comb(n + objectives - 1, n) <= most)
    picks = combinations_with_replacement(range(objectives), steps)
    weights = np.array([np.bincount(each, minlength=objectives) for each in picks]) / steps
    return np.asarray(weights[np.argsort(weights.max(axis=1) < 1, kind="stable")])


class DesignFrontGoal:
    def __init__(self, question: Pareto, spec: Spec, config: DesignFrontConfig) -> None:
        self._settings, self._objectives = config, question.objectives
        self._refiner = DesignRefiner(question, spec, config)
        self._weights = _lattice(len(self._objectives), config.members)
        self.config, self.target = self._refiner.statistics.config, self._refiner.statistics.target

    def estimate(
        self, evidence: Evidence[GaussianPosterior], state: DesignFront | None, rng: Generator
    ) -> DesignFrontEstimate | None:
        state, size, refined = state or DesignFront(), len(self._weights), []
        members = list(state.members)
        if evidence.extended:
            members = [replace(each, settled=False) for each in members]
        turns = range(state.turns, state.turns + self._settings.refined)
        for place in range(size) if evidence.final else [turn % size for turn in turns]:
            last = members[place].design if place < len(members) else None
            found = self._refiner.refined(evidence, last, self._aim(members, place), rng)
            if found is None:
                return None
            estimates = found.statistics.answer.estimates
            figures = {text: np.array([x.value, *x.interval]) for text, x in estimates.items()}
            settled = self._refiner.settled(found)
            members[place : place + 1] = [Member(found.state, figures, found.feasible, settled)]
            refined.append(found)

        front = self._front(members)
        costs = self._costs(front)
        earlier = dict(state.earlier) | {evidence.runs: costs}
        sizes = np.abs(self._costs(members)).max(axis=0)
        reference = reference_of(costs if front else self._costs(members), sizes)
        alternatives = [self._alternative(evidence.domain, each) for each in front]
        warnings = {each.code: each for found in refined for each in found.statistics.warnings}
        probes = (each for each in map(self._refiner.probes, refined) if each is not None)
        answer = front_answer(
            evidence.domain, self._objectives, alternatives, reference, earlier, evidence.runs
        )
        text = answer.text + about_crashes(evidence, bool(refined[0].statistics.moments))
        return DesignFrontEstimate(
            answer=answer.model_copy(update={"text": text}),
            state=DesignFront(tuple(members), turns.stop, tuple(earlier.items())),
            probes=next(filter(len, probes), None),
            warnings=[*warnings.values(), *([] if front else [NO_DESIGN])],
            refined=refined,
        )

    def settled(self, evidence: Evidence[GaussianPosterior], estimate: DesignFrontEstimate) -> bool:
        members = estimate.state.members
        return len(members) == len(self._weights) and all(each.settled for each in members)

    def propose(
        self,
        evidence: Evidence[GaussianPosterior],
        estimate: DesignFrontEstimate,
        count: int,
        rng: Generator,
    ) -> Proposal:
        """Deal the round out among the members that were just refined, and have not settled."""
        refiner = self._refiner
        wanting = [x for x in estimate.refined if not refiner.settled(x)] or estimate.refined
        pairs = dealt(wanting, count, rng)
        return Proposal(
            np.vstack([refiner.runs_about(evidence.domain, each, n, rng) for each, n in pairs])
        )

    def _aim(self, members: Sequence[Member], place: int) -> Aim:
        settings, weights = self._settings, self._weights[place]
        if len(members) < len(weights):
            return lambda costs: float(weights @ costs)
        anchors = np.array([each.design.costs for each in members[: len(weights)]])
        ranges = np.maximum(np.ptp(anchors, axis=0), 1e-6 * np.abs(anchors).max(axis=0) + 1e-150)

        def aim(costs: Vector) -> float:
            excesses = (costs - weights @ anchors) / ranges
            if place < len(weights):
                leading = excesses[place]
            else:
                leading = settings.rounding * special.logsumexp(excesses / settings.rounding)
            return float(leading + settings.augmentation * excesses.sum())

        return aim

    def _costs(self, members: Sequence[Member]) -> Matrix:
        """Return them in the user's units, in which a hypervolume is."""
        pairs = self._objectives.items()
        costs = [[sign * each.estimates[text][0] for text, sign in pairs] for each in members]
        return np.reshape(costs, (-1, len(pairs)))

    def _front(self, members: Sequence[Member]) -> list[Member]:
        distinct: list[Member] = []
        for each in members:
            gaps = [np.abs(each.design.unit - other.design.unit).max() for other in distinct]
            if each.feasible and min(gaps, default=np.inf) > self._settings.same:
                distinct.append(each)
        return [distinct[row] for row in non_dominated(self._costs(distinct))]

    def _alternative(self, domain: Domain, member: Member) -> Alternative:
        point = domain.from_unit(member.design.unit[None])[0]
        return Alternative(
            id=None,
            point=point.tolist(),
            design=design_of(domain, point, self._refiner.chosen),
            values={},
            estimates={
                text: IntervalEstimate(value=value, interval=(lower, upper))
                for text, (value, lower, upper) in member.estimates.items()
            },
        )
