"""An estimate's history: a row for each round, which starts with these columns."""

from ridgeprobe.base.arrays import Matrix
from ridgeprobe.problem.questions.question import Step

RUNS, VALUE, LOWER, UPPER = range(4)


def rounds_before(history: Matrix, runs: int) -> Matrix:
    """A step with no new runs, as after an extension, replaces the last round's row."""
    earlier: Matrix = history[history[:, RUNS] < runs]
    return earlier


def steps_of(history: Matrix) -> list[Step]:
    return [
        Step(runs=int(row[RUNS]), value=row[VALUE], interval=(row[LOWER], row[UPPER]))
        for row in history
    ]
