"""What a job's runs are for."""

from ridgeprobe.goals.accuracy import Accuracy
from ridgeprobe.goals.calibration import Calibration
from ridgeprobe.goals.goal import Goal
from ridgeprobe.goals.optimum import Optimum
from ridgeprobe.goals.probability import Probability
from ridgeprobe.problem import questions
from ridgeprobe.problem.spec import Spec


def goal_of(spec: Spec) -> Goal:
    match spec.goal:
        case questions.Probability():
            return Probability(spec.goal)
        case questions.Optimum():
            return Optimum(spec.goal)
        case questions.Calibration():
            return Calibration(spec.goal)
    return Accuracy()
