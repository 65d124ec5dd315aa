"""What a job's runs are for: an accurate model, or the answer to a question."""

from dataclasses import replace
from typing import Any, assert_never

from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.goals.calibration import CalibrationGoal
from ridgeprobe.goals.design import DesignGoal
from ridgeprobe.goals.design_front import DesignFrontConfig, DesignFrontGoal
from ridgeprobe.goals.design_refinement import DesignConfig
from ridgeprobe.goals.failure import failure_of
from ridgeprobe.goals.goal import Goal
from ridgeprobe.goals.optimum import OptimumConfig, OptimumGoal
from ridgeprobe.goals.pareto import ParetoConfig, ParetoGoal
from ridgeprobe.goals.probability import ProbabilityConfig, ProbabilityGoal
from ridgeprobe.goals.statistics import ProbabilityUse, StatisticsConfig, StatisticsGoal
from ridgeprobe.problem.expressions.terms import statistics_of
from ridgeprobe.problem.questions.calibration import Calibration
from ridgeprobe.problem.questions.optimum import Optimum
from ridgeprobe.problem.questions.pareto import Pareto
from ridgeprobe.problem.questions.probability import Probability
from ridgeprobe.problem.questions.question import Accuracy
from ridgeprobe.problem.questions.statistics import Statistics
from ridgeprobe.problem.spec import Spec


def goal_of(spec: Spec, config: FitConfig) -> Goal[Any, Any] | None:
    """Return the goal that answers the spec's question, or None if it only asks for accuracy."""
    match question := spec.goal:
        case None | Accuracy():
            return None
        case Probability():
            failure = failure_of(question, spec.scope)
            return ProbabilityGoal(failure, question.crashes, config.of_goal(ProbabilityConfig))
        case Statistics():
            terms = dict(zip(question.of, question.terms(spec.scope), strict=True))
            own = replace(config.of_goal(StatisticsConfig), within=question.within)
            uses = {
                s.text: ProbabilityUse(question.crashes) for s in statistics_of(*terms.values())
            }
            return StatisticsGoal(terms, spec.domain, own, uses)
        case Optimum() if question.under_uncertainty(question.terms(spec.scope), spec.domain):
            return DesignGoal(question, spec, config.of_goal(DesignConfig))
        case Optimum():
            return OptimumGoal(question, spec.scope, config.of_goal(OptimumConfig))
        case Pareto() if question.under_uncertainty(question.terms(spec.scope), spec.domain):
            return DesignFrontGoal(question, spec, config.of_goal(DesignFrontConfig))
        case Pareto():
            return ParetoGoal(question, spec.scope, config.of_goal(ParetoConfig))
        case Calibration():
            return CalibrationGoal(question, spec.scope, config)
    assert_never(question)
