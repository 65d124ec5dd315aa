"""What a job may be asked, as the ``goal`` of its spec, and what it answers: a file for each."""

from typing import Annotated, TypeAlias

from pydantic import Field, TypeAdapter

from ridgeprobe.problem.questions.calibration import Calibration
from ridgeprobe.problem.questions.calibration_answer import CalibrationAnswer
from ridgeprobe.problem.questions.optimum import Optimum, OptimumAnswer
from ridgeprobe.problem.questions.pareto import Pareto, ParetoAnswer
from ridgeprobe.problem.questions.probability import Probability, ProbabilityAnswer
from ridgeprobe.problem.questions.question import Accuracy
from ridgeprobe.problem.questions.statistics import Statistics, StatisticsAnswer

Question: TypeAlias = Annotated[
    Accuracy | Probability | Statistics | Optimum | Pareto | Calibration,
    Field(discriminator="kind"),
]
Answer: TypeAlias = (
    ProbabilityAnswer | StatisticsAnswer | OptimumAnswer | ParetoAnswer | CalibrationAnswer
)
QUESTION: TypeAdapter[Question] = TypeAdapter(Question)
ANSWER: TypeAdapter[Answer] = TypeAdapter(Annotated[Answer, Field(discriminator="kind")])


def as_json(question: Question | None) -> bytes:
    """Return nothing for a job that is asked no question."""
    if question is None or isinstance(question, Accuracy):
        return b""
    return question.model_dump_json().encode()


def no_answer(kind: str | None) -> str:
    if kind not in (None, "accuracy"):
        return "there is no answer yet: make more of the job's runs"
    return "this job has no goal, and so no answer: extend it with one"
