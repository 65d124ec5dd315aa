"""The goal of the best design under uncertainty."""

from dataclasses import dataclass
from itertools import compress
from operator import itemgetter
from typing import TypeAlias

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Matrix
from ridgeprobe.base.fields import Notice
from ridgeprobe.goals.design_refinement import (
    DesignConfig,
    DesignRefiner,
    DesignState,
    RefinedDesign,
)
from ridgeprobe.goals.goal import Estimate, Evidence, Proposal
from ridgeprobe.goals.history import rounds_before, steps_of
from ridgeprobe.goals.statistics import about_crashes
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.problem.questions.choosing import design_of
from ridgeprobe.problem.questions.optimum import Optimum, OptimumAnswer
from ridgeprobe.problem.questions.question import cell
from ridgeprobe.problem.spec import Spec

# The sentence names at most so many inputs, and limits.
NAMED_INPUTS, NAMED_LIMITS = 4, 2
# A limit is active within its margins and this share of its spread among designs.
ACTIVE = 0.01
# The design's, and the rounds' rows of runs, value, lower and upper.
State: TypeAlias = tuple[DesignState, Matrix]


@dataclass(frozen=True, kw_only=True)
class DesignEstimate(Estimate):
    refined: RefinedDesign


class DesignGoal:
    def __init__(self, question: Optimum, spec: Spec, config: DesignConfig) -> None:
        self._objective, self._refiner = question.objective, DesignRefiner(question, spec, config)
        self.config, self.target = self._refiner.statistics.config, self._refiner.statistics.target

    def estimate(
        self, evidence: Evidence[GaussianPosterior], state: State | None, rng: Generator
    ) -> DesignEstimate | None:
        last, history = state or (None, np.empty((0, 4)))
        if (refined := self._refiner.refined(evidence, last, itemgetter(0), rng)) is None:
            return None
        value = refined.statistics.answer.estimates[self._objective]
        row = [evidence.runs, value.value, *value.interval]
        history = np.vstack([rounds_before(history, evidence.runs), row])
        answer = self._answer(evidence, refined, history)
        warnings = list(refined.statistics.warnings)
        if not answer.feasible:
            message = f"No design surely meets the limits on {', '.join(answer.active)}."
            warnings.append(Notice(code="infeasible", message=message))
        return DesignEstimate(
            answer=answer,
            state=(refined.state, history),
            probes=self._refiner.probes(refined),
            warnings=warnings,
            refined=refined,
        )

    def settled(self, evidence: Evidence[GaussianPosterior], estimate: DesignEstimate) -> bool:
        return self._refiner.settled(estimate.refined)

    def propose(
        self,
        evidence: Evidence[GaussianPosterior],
        estimate: DesignEstimate,
        count: int,
        rng: Generator,
    ) -> Proposal:
        return Proposal(self._refiner.runs_about(evidence.domain, estimate.refined, count, rng))

    def _answer(
        self, evidence: Evidence[GaussianPosterior], refined: RefinedDesign, history: Matrix
    ) -> OptimumAnswer:
        criteria, objective = self._refiner.criteria, self._objective
        statistics, excesses, feasible = refined.statistics, refined.excesses, refined.feasible
        estimates, spreads = statistics.answer.estimates, refined.spreads[1 : 1 + len(excesses)]
        design = design_of(evidence.domain, refined.point, self._refiner.chosen)
        nearness = 2 * refined.state.margins + ACTIVE * spreads if feasible else 0
        active = list(dict.fromkeys(e.text for e in compress(criteria.ends, excesses > -nearness)))

        where = [f"{name} = {cell(value)}" for name, value in design.items()]
        where[NAMED_INPUTS:] = ["…"] if len(where) > NAMED_INPUTS else []
        figure = f"{estimates[objective]}, at {', '.join(where)}"
        if feasible:
            extreme = "least" if criteria.objectives[objective] > 0 else "greatest"
            within = " within the limits" if criteria.ends else ""
            text = f"The {extreme} {objective}{within} is {figure}"
        else:
            text = f"No design surely meets the limits. The nearest has {objective} {figure}"
        for each in active[:NAMED_LIMITS]:
            text += f"; there {each} is {estimates.get(each, 'undefined')}"
        return OptimumAnswer(
            text=text + about_crashes(evidence, bool(statistics.moments)),
            runs=evidence.runs,
            converged=False,
            id=None,
            point=refined.point.tolist(),
            design=design,
            values={},
            estimates=estimates,
            feasible=feasible,
            active=active,
            history=steps_of(history),
        )
