"""What a model file holds for its report, beside the model."""

from dataclasses import dataclass, replace

import numpy as np

from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Array, Matrix, Vector
from ridgeprobe.base.fields import Notice
from ridgeprobe.problem.questions import ANSWER, QUESTION, Answer, Question, as_json
from ridgeprobe.problem.spec import Spec

SUPERSEDED = (
    "This answers an earlier question. The job has been asked another since, and will have a new "
    "model and report when it ends."
)


@stored("told", plot_data="shown", id="job")
@dataclass(frozen=True)
class JobRecord:
    """The job that made a model: its ``goal`` and ``answer`` as the bytes of their JSON, its
    ``warnings``, and the arrays that are plotted of the answer. A service adds its id and the date.
    """

    name: str | None
    goal: Array
    answer: Array
    warnings: tuple[str, ...]
    plot_data: dict[str, Array]
    id: str | None = None
    date: str | None = None

    @classmethod
    def of(
        cls, spec: Spec, answer: Answer | None, plot_data: dict[str, Array], warnings: list[Notice]
    ) -> "JobRecord":
        goal = np.frombuffer(as_json(spec.goal), np.uint8)
        said = np.frombuffer(ANSWER.dump_json(answer) if answer else b"", np.uint8)
        return cls(spec.name, goal, said, tuple(warning.message for warning in warnings), plot_data)

    @property
    def question(self) -> Question | None:
        return QUESTION.validate_json(self.goal.tobytes()) if self.goal.size else None

    def now_asked(self, question: Question | None) -> "JobRecord":
        """Return the record, with a warning if its answer is to another question than this."""
        if not self.answer.size or self.question == question or SUPERSEDED in self.warnings:
            return self
        return replace(self, warnings=(SUPERSEDED, *self.warnings))


@stored("curve-evidence")
@dataclass(frozen=True)
class CurveDiagnostics:
    """Some ``runs``; some ``held_out`` ones, from best to worst, with their ``predicted`` values
    and ``std``; each entry's held-out ``rmse`` and ``spread``; each mode's share of the variance.
    """

    runs: Matrix
    held_out: Matrix
    predicted: Matrix
    std: Matrix
    rmse: Vector
    spread: Vector
    shares: Vector


@stored("evidence", job="told")
@dataclass(frozen=True)
class Diagnostics:
    """What a report plots: runs and failures at their first two reduced coordinates."""

    reduced: Matrix
    values: Vector
    failed: Matrix
    held_out: Vector
    predicted: Vector
    curves: CurveDiagnostics | None = None
    job: JobRecord | None = None
