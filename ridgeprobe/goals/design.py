"""The goal of a design under uncertainty (after Moustapha and Sudret).

One model spans the chosen and the random inputs. Each round optimises the design on it, takes the
statistics there with care, and runs where they are in doubt.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
from numpy.random import Generator
from scipy import special

from ridgeprobe.acquisition.design_search import FoundDesign, best_design
from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.base.fields import Notice
from ridgeprobe.goals.design_criteria import Criteria, is_probability
from ridgeprobe.goals.goal import Estimate, Evidence, Proposal
from ridgeprobe.goals.probability import ProbabilityConfig
from ridgeprobe.goals.statistics import (
    StatisticsConfig,
    StatisticsEstimate,
    StatisticsGoal,
    about_crashes,
    lognormal_draws,
)
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.problem.domain import middle_point
from ridgeprobe.problem.questions.optimum import Optimum, OptimumAnswer, design_of
from ridgeprobe.problem.questions.question import Step, cell
from ridgeprobe.problem.spec import Spec, as_space
from ridgeprobe.uq.quick_statistics import QuickStatistics

# The sentence names at most so many inputs, and limits.
NAMED_INPUTS, NAMED_LIMITS = 4, 2
# A limit is active within its margins and this share of its spread among designs.
ACTIVE = 0.01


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
    """The design's ``unit`` point, its ``cost``, and how far the last round ``moved`` it.

    The ``corrections`` take quick statistics to careful ones, and a probability's ``centres`` say
    where it fails. ``margins`` holds how far inside each end of a limit the design is to be kept.
    The ``history`` has rows of runs, value, lower and upper.
    """

    unit: Vector
    margins: Vector
    history: Matrix
    cost: float = np.inf
    moved: float = 1.0
    quiet: int = 0
    corrections: Mapping[str, float] = field(default_factory=dict)
    centres: Mapping[str, Matrix] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class DesignEstimate(Estimate):
    """The ``statistics`` are from the evidence as it stands ``at_design``."""

    answer: OptimumAnswer
    at_design: Evidence[GaussianPosterior]
    statistics: StatisticsEstimate


class DesignGoal:
    def __init__(self, question: Optimum, spec: Spec, config: DesignConfig) -> None:
        space = as_space(spec.domain)
        assert space, "the question refuses a ball"
        self._space, self._settings = space, config
        self._chosen = question.chosen(space)
        self._criteria = criteria = Criteria(question, spec.scope)
        self._statistics = StatisticsGoal(criteria.terms, spec.domain, config, criteria.uses)
        self.config, self.target = self._statistics.config, self._statistics.target

    def estimate(
        self, evidence: Evidence[GaussianPosterior], state: DesignState | None, rng: Generator
    ) -> DesignEstimate | None:
        settings, domain = self._settings, evidence.domain
        objective = self._criteria.objective
        middle = domain.to_unit(middle_point(domain))[0]
        last = state or DesignState(middle, np.zeros(len(self._criteria.ends)), np.empty((0, 4)))
        current = last
        for turn in range(settings.passes):
            found = self._searched(evidence, current, rng)
            at_design = self._at(evidence, domain.from_unit(found.unit[None])[0])
            estimated = self._statistics.estimate(at_design, None, rng)
            if estimated is None or objective not in estimated.answer.estimates:
                return None
            statistics, current = estimated, replace(current, unit=found.unit)
            current, excesses = self._corrected(evidence, statistics, current, rng)
            # The first search of all has no corrections, and a last one's margins are new.
            if (turn and not (excesses > 0).any()) if evidence.final else (state or turn):
                break

        value = statistics.answer.estimates[objective]
        row = [evidence.runs, value.value, *value.interval]
        still = abs(current.cost - last.cost) < settings.negligible_move * found.spreads[0]
        current = replace(
            current,
            history=np.vstack([last.history[last.history[:, 0] < evidence.runs], row]),
            moved=float(np.abs(current.unit - last.unit).max()),
            quiet=last.quiet + 1 if still and not evidence.extended else 0,
        )
        answer = self._answer(evidence, statistics, current, excesses, found.spreads)
        warnings = list(statistics.warnings)
        if not answer.feasible:
            message = f"No design surely meets the limits on {', '.join(answer.active)}."
            warnings.append(Notice(code="infeasible", message=message))
        return DesignEstimate(
            answer=answer,
            state=current,
            probes=statistics.probes if current.moved < settings.near else None,
            warnings=warnings,
            at_design=at_design,
            statistics=statistics,
        )

    def settled(self, evidence: Evidence[GaussianPosterior], estimate: DesignEstimate) -> bool:
        if evidence.final and not estimate.answer.feasible:
            return False
        quiet = estimate.state.quiet >= self._settings.quiet_rounds
        return quiet and self._statistics.settled(estimate.at_design, estimate.statistics)

    def propose(
        self,
        evidence: Evidence[GaussianPosterior],
        estimate: DesignEstimate,
        count: int,
        rng: Generator,
    ) -> Proposal:
        """Runs at one design would show nothing of which way is better, so they are scattered."""
        domain, state = evidence.domain, estimate.state
        points, _ = self._statistics.propose(estimate.at_design, estimate.statistics, count, rng)
        radius = np.clip(state.moved, *self._settings.scatter)
        moves = radius * rng.uniform(-1, 1, (len(points), len(state.unit)))
        unit = state.unit + np.where(domain.discrete, 0, moves)
        if len(jumps := domain.neighbours(rng, state.unit)):
            jumping = (rng.random((len(unit), 1)) < radius) & domain.discrete
            unit = np.where(jumping, rng.choice(jumps, len(unit)), unit)
        points[:, self._chosen] = domain.from_unit(domain.confine(unit))[:, self._chosen]
        return Proposal(points)

    def _at(
        self, evidence: Evidence[GaussianPosterior], point: Vector
    ) -> Evidence[GaussianPosterior]:
        """Return the evidence for the space whose chosen inputs are fixed as in ``point``."""
        domain, held = evidence.domain, self._space.held_at(point, self._chosen)
        own = np.isin(domain.free, self._chosen)

        def moved_in(points: Matrix) -> Matrix:
            gaps = np.abs(domain.to_unit(points) - domain.to_unit(point[None]))[:, own]
            near = gaps.max(axis=1, keepdims=True) < self._settings.near
            return np.where(near & np.isin(np.arange(domain.dim), self._chosen), point, points)

        tried = held.to_unit(domain.from_unit(evidence.tried))
        stand_ins = moved_in(evidence.points)
        return replace(evidence, domain=held, tried=tried, stand_ins=stand_ins, exhausted=False)

    def _quick(self, evidence: Evidence[GaussianPosterior], state: DesignState) -> QuickStatistics:
        point = evidence.domain.from_unit(state.unit[None])[0]
        return QuickStatistics(
            self._criteria.statistics,
            self._space.held_at(point, self._chosen).distribution,
            self._chosen,
            {n: fit.posterior for n, fit in zip(self.target.outputs, evidence.fits, strict=True)},
            state.centres,
            evidence.crashes(),
            [text for text, use in self._criteria.uses.items() if use.crashes == "safe"],
        )

    def _searched(
        self, evidence: Evidence[GaussianPosterior], state: DesignState, rng: Generator
    ) -> FoundDesign:
        """A design must also be one at which a central run does not crash."""
        criteria, crashes = self._criteria, evidence.crashes()
        quick = self._quick(evidence, state)
        margins = state.margins
        if not evidence.final:
            rare = [is_probability(criteria.terms[end.text]) for end in criteria.ends]
            margins = np.where(rare, np.minimum(margins, self._settings.widest_margin), margins)

        def merits(point: Vector) -> Vector:
            figures = {text: x + state.corrections.get(text, 0) for text, x in quick(point).items()}
            found = criteria.merits(point, figures, margins)
            return np.append(found, crashes.mean(point[None])) if crashes else found

        return best_design(merits, evidence.domain, self._chosen, state.unit, rng)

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
            corrections[text] = moment.value - quick[text]
        for text, each in statistics.probabilities.items():
            draws[text] = lognormal_draws(each.most.value, each.most.lower, each.most.upper, rng)
            if settings.correctable < each.most.value < 1 - settings.correctable:
                corrections[text] = special.logit(each.most.value) - quick[text]
        excesses, doubts = self._criteria.at_belief(point, draws, settings.belief)
        cost = self._criteria.cost(point, draws)
        margins = settings.spare * doubts
        return replace(state, cost=cost, corrections=corrections, margins=margins), excesses

    def _answer(
        self,
        evidence: Evidence[GaussianPosterior],
        statistics: StatisticsEstimate,
        state: DesignState,
        excesses: Vector,
        spreads: Vector,
    ) -> OptimumAnswer:
        """``spreads`` are those of the cost and the excesses, among designs drawn at random."""
        criteria, estimates = self._criteria, statistics.answer.estimates
        point = evidence.domain.from_unit(state.unit[None])[0]
        design = design_of(evidence.domain, point, self._chosen)
        feasible = not (excesses > 0).any()
        nearness = 2 * state.margins + ACTIVE * spreads[1 : 1 + len(excesses)] if feasible else 0
        active = list(dict.fromkeys(e.text for e in compress(criteria.ends, excesses > -nearness)))

        where = [f"{name} = {cell(value)}" for name, value in design.items()]
        where[NAMED_INPUTS:] = ["…"] if len(where) > NAMED_INPUTS else []
        figure = f"{estimates[criteria.objective]}, at {', '.join(where)}"
        if feasible:
            extreme = "least" if criteria.side > 0 else "greatest"
            within = " within the limits" if criteria.ends else ""
            text = f"The {extreme} {criteria.objective}{within} is {figure}"
        else:
            text = (
                f"No design surely meets the limits. The nearest has {criteria.objective} {figure}"
            )
        for each in active[:NAMED_LIMITS]:
            text += f"; there {each} is {estimates.get(each, 'undefined')}"
        return OptimumAnswer(
            text=text + about_crashes(evidence, statistics.moments),
            runs=evidence.runs,
            converged=False,
            id=None,
            point=point.tolist(),
            design=design,
            values={},
            estimates=estimates,
            feasible=feasible,
            active=active,
            history=[Step(runs=int(n), value=x, interval=(a, b)) for n, x, a, b in state.history],
        )
