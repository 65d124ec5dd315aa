"""What a job's runs are for."""

from ridgeprobe.goals.accuracy import Accuracy
from ridgeprobe.goals.goal import Goal
from ridgeprobe.problem.spec import Spec


def goal_of(spec: Spec) -> Goal:
    """Return the goal that a job's spec states. Every spec states accuracy."""
    return Accuracy()
