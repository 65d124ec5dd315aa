"""What a job's runs are for: an accurate model, or the answer to a question."""

from typing import Any, assert_never

from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.goals.calibration import CalibrationConfig, CalibrationGoal
from ridgeprobe.goals.goal import Goal
from ridgeprobe.goals.optimum import OptimumConfig, OptimumGoal
from ridgeprobe.goals.probability import ProbabilityConfig, ProbabilityGoal
from ridgeprobe.problem.questions.calibration import Calibration
from ridgeprobe.problem.questions.optimum import Optimum
from ridgeprobe.problem.questions.probability import Probability
from ridgeprobe.problem.questions.question import Accuracy
from ridgeprobe.problem.spec import Spec


def goal_of(spec: Spec, config: FitConfig) -> Goal[Any, Any] | None:
    """Return the goal that answers the spec's question, or None if it only asks for accuracy."""
    match question := spec.goal:
        case None | Accuracy():
            return None
        case Probability():
            return ProbabilityGoal(question, spec.names, config.of_goal(ProbabilityConfig))
        case Optimum():
            return OptimumGoal(question, spec.names, config.of_goal(OptimumConfig))
        case Calibration():
            return CalibrationGoal(question, config.of_goal(CalibrationConfig))
    assert_never(question)
