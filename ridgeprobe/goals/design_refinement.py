"""One round's work on one design under uncertainty (after Moustapha and Sudret).

One model spans the chosen and the random inputs. Each round optimises the design on it, takes the
statistics there with care, and runs where they are in doubt.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
from numpy.random import Generator
from scipy import special

from ridgeprobe.acquisition.design_search import FoundDesign, best_design
from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.goals.design_criteria import Criteria
from ridgeprobe.goals.goal import Evidence
from ridgeprobe.goals.probability import ProbabilityConfig
from ridgeprobe.goals.statistics import (
    StatisticsConfig,
    StatisticsEstimate,
    StatisticsGoal,
    lognormal_draws,
)
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.problem.domain import Domain, middle_point
from ridgeprobe.problem.expressions.terms import is_probability
from ridgeprobe.problem.questions.choosing import Choosing
from ridgeprobe.problem.spec import Spec, as_space
from ridgeprobe.uq.quick_statistics import QuickStatistics

# Maps the objectives' costs to the one that a design is to have least.
Aim: TypeAlias = Callable[[Vector], float]


@dataclass(frozen=True)
class DesignConfig(StatisticsConfig):
    """Distances between designs are the greatest in any unit coordinate."""

    probability: ProbabilityConfig = ProbabilityConfig(settled_factor=1.05, alone=False)
    # Each limit must hold with this belief. Until the end, a probability's margin for that is at
    # most this in its log odds, so that runs are made at the limit and not far inside it.
    belief: float = 0.9
    widest_margin: float = 0.1
    # The margins are this much wider than that needs, or sampling's error would often undo them.
    spare: float = 1.4
    # A quick probability is corrected only where the careful one is this far from 0 and from 1.
    correctable: float = 1e-7
    # A last answer searches and corrects up to so many times, until it is within its limits.
    passes: int = 4
    # Runs are scattered about the design by its last move, within these distances.
    scatter: tuple[float, float] = (0.03, 0.4)
    # A run this near it counts as one at the design, in ruling other failure modes out.
    near: float = 0.25
    # It has settled once so many rounds moved the objective by under this share of its spread.
    quiet_rounds: int = 2
    negligible_move: float = 0.01


@stored("design-search")
@dataclass(frozen=True)
class DesignState:
    """The design's ``unit`` point, its ``costs``, and how far the last round ``moved`` it.

    The ``corrections`` take quick statistics to careful ones, and a probability's ``centres`` say
    where it fails. ``margins`` holds how far inside each end of a limit the design is to be kept.
    """

    unit: Vector
    margins: Vector
    costs: Vector | None = None
    moved: float = 1.0
    quiet: int = 0
    corrections: Mapping[str, float] = field(default_factory=dict)
    centres: Mapping[str, Matrix] = field(default_factory=dict)


@dataclass(frozen=True)
class RefinedDesign:
    """The ``statistics`` are from the evidence as it stands ``at_design``, which is the ``point``.

    ``excesses`` says how far each end of a limit is passed. ``spreads`` are those of the cost and
    the excesses, among designs drawn at random.
    """

    state: DesignState
    point: Vector
    at_design: Evidence[GaussianPosterior]
    statistics: StatisticsEstimate
    excesses: Vector
    spreads: Vector

    @property
    def feasible(self) -> bool:
        return not (self.excesses > 0).any()


class DesignRefiner:
    def __init__(self, question: Choosing, spec: Spec, config: DesignConfig) -> None:
        space = as_space(spec.domain)
        assert space, "the question refuses a ball"
        self._space, self._settings = space, config
        self.chosen = question.chosen(space)
        self.criteria = criteria = Criteria(question, spec.scope)
        self.statistics = StatisticsGoal(criteria.terms, spec.domain, config, criteria.uses)

    def refined(
        self,
        evidence: Evidence[GaussianPosterior],
        state: DesignState | None,
        aim: Aim,
        rng: Generator,
    ) -> RefinedDesign | None:
        """Return None if an objective is undefined at the design that it finds."""
        settings, domain = self._settings, evidence.domain
        middle = domain.to_unit(middle_point(domain))[0]
        current = last = state or DesignState(middle, np.zeros(len(self.criteria.ends)))
        for turn in range(settings.passes):
            found = self._searched(evidence, current, aim, rng)
            at_design = self._at(evidence, point := domain.from_unit(found.unit[None])[0])
            estimated = self.statistics.estimate(at_design, None, rng)
            if self.criteria.objectives.keys() - estimated.answer.estimates.keys():
                return None
            statistics, current = estimated, replace(current, unit=found.unit)
            current, excesses = self._corrected(evidence, statistics, current, rng)
            # The first search of all has no corrections, and a last one's margins are new.
            if (turn and not (excesses > 0).any()) if evidence.final else (state or turn):
                break

        before, after = (np.inf if s.costs is None else aim(s.costs) for s in (last, current))
        still = abs(after - before) < settings.negligible_move * found.spreads[0]
        current = replace(
            current,
            moved=float(np.abs(current.unit - last.unit).max()),
            quiet=last.quiet + 1 if still and not evidence.extended else 0,
        )
        return RefinedDesign(current, point, at_design, statistics, excesses, found.spreads)

    def probes(self, refined: RefinedDesign) -> Matrix | None:
        return refined.statistics.probes if refined.state.moved < self._settings.near else None

    def settled(self, refined: RefinedDesign) -> bool:
        if refined.at_design.final and not refined.feasible:
            return False
        quiet = refined.state.quiet >= self._settings.quiet_rounds
        return quiet and self.statistics.settled(refined.at_design, refined.statistics)

    def runs_about(
        self, domain: Domain, refined: RefinedDesign, count: int, rng: Generator
    ) -> Matrix:
        """Runs at one design would show nothing of which way is better, so they are scattered."""
        state = refined.state
        points, _ = self.statistics.propose(refined.at_design, refined.statistics, count, rng)
        radius = np.clip(state.moved, *self._settings.scatter)
        moves = radius * rng.uniform(-1, 1, (len(points), len(state.unit)))
        unit = state.unit + np.where(domain.discrete, 0, moves)
        if len(jumps := domain.neighbours(rng, state.unit)):
            jumping = (rng.random((len(unit), 1)) < radius) & domain.discrete
            unit = np.where(jumping, rng.choice(jumps, len(unit)), unit)
        points[:, self.chosen] = domain.from_unit(domain.confine(unit))[:, self.chosen]
        return points

    def _at(
        self, evidence: Evidence[GaussianPosterior], point: Vector
    ) -> Evidence[GaussianPosterior]:
        """Return the evidence for the space whose chosen inputs are fixed as in ``point``."""
        domain, held = evidence.domain, self._space.held_at(point, self.chosen)
        own = np.isin(domain.free, self.chosen)

        def moved_in(points: Matrix) -> Matrix:
            gaps = np.abs(domain.to_unit(points) - domain.to_unit(point[None]))[:, own]
            near = gaps.max(axis=1, keepdims=True) < self._settings.near
            return np.where(near & np.isin(np.arange(domain.dim), self.chosen), point, points)

        tried = held.to_unit(domain.from_unit(evidence.tried))
        stand_ins = moved_in(evidence.points)
        return replace(evidence, domain=held, tried=tried, stand_ins=stand_ins, exhausted=False)

    def _quick(self, evidence: Evidence[GaussianPosterior], state: DesignState) -> QuickStatistics:
        point = evidence.domain.from_unit(state.unit[None])[0]
        return QuickStatistics(
            self.criteria.statistics,
            self._space.held_at(point, self.chosen).distribution,
            self.chosen,
            {
                n: fit.posterior
                for n, fit in zip(self.statistics.target.outputs, evidence.fits, strict=True)
            },
            state.centres,
            evidence.crashes(),
            [text for text, use in self.criteria.uses.items() if use.crashes == "safe"],
        )

    def _searched(
        self, evidence: Evidence[GaussianPosterior], state: DesignState, aim: Aim, rng: Generator
    ) -> FoundDesign:
        """A design must also be one at which a central run does not crash."""
        criteria, crashes = self.criteria, evidence.crashes()
        quick = self._quick(evidence, state)
        margins = state.margins
        if not evidence.final:
            rare = [is_probability(criteria.terms[end.text]) for end in criteria.ends]
            margins = np.where(rare, np.minimum(margins, self._settings.widest_margin), margins)

        def merits(point: Vector) -> Vector:
            figures = {text: x + state.corrections.get(text, 0) for text, x in quick(point).items()}
            every = criteria.merits(point, figures, margins)
            costs, excesses = np.split(every, [len(criteria.objectives)])
            found = np.append(aim(costs), excesses)
            return np.append(found, crashes.mean(point[None])) if crashes else found

        return best_design(merits, evidence.domain, self.chosen, state.unit, rng)

    def _corrected(
        self,
        evidence: Evidence[GaussianPosterior],
        statistics: StatisticsEstimate,
        state: DesignState,
        rng: Generator,
    ) -> tuple[DesignState, Vector]:
        """Learn from the careful ``statistics`` at the state's design. Also return its excesses."""
        settings, point = self._settings, evidence.domain.from_unit(state.unit[None])
        centres = {
            text: np.vstack([sample.region.centres for sample in each.samples])
            for text, each in statistics.probabilities.items()
        }
        state = replace(state, centres=centres)
        quick = self._quick(evidence, state)(point[0])
        draws, corrections = {}, {}
        for text, moment in statistics.moments.items():
            draws[text] = np.append(moment.value, moment.draws)
            if np.isfinite(moment.value - quick[text]):
                corrections[text] = moment.value - quick[text]
        for text, each in statistics.probabilities.items():
            draws[text] = lognormal_draws(each.most.value, each.most.lower, each.most.upper, rng)
            if settings.correctable < each.most.value < 1 - settings.correctable:
                corrections[text] = special.logit(each.most.value) - quick[text]
        excesses, doubts = self.criteria.at_belief(point, draws, settings.belief)
        costs = self.criteria.costs(point, draws)
        margins = settings.spare * doubts
        return replace(state, costs=costs, corrections=corrections, margins=margins), excesses
