"""The answer to a question of a trade-off, whether its front holds runs or designs."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import stats

from ridgeprobe.acquisition.hypervolume import hypervolume
from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.problem.domain import Domain
from ridgeprobe.problem.questions.choosing import Alternative
from ridgeprobe.problem.questions.pareto import ParetoAnswer
from ridgeprobe.problem.questions.question import Step

# An input changes along a front if its trend spans this share of its range.
CHANGING = 0.05


def front_answer(
    domain: Domain,
    objectives: Mapping[str, int],
    front: Sequence[Alternative],
    reference: Vector,
    earlier: Mapping[int, Matrix],
    runs: int,
) -> ParetoAnswer:
    """The ``reference`` is of costs, and so are the ``earlier`` fronts, by their number of runs."""
    signs = np.array(list(objectives.values()))
    values = np.reshape(
        [[x.estimates[t].value for t in objectives] for x in front], (-1, len(signs))
    )
    costs = signs * values
    return ParetoAnswer(
        text=_sentence(objectives, front, values),
        runs=runs,
        converged=False,
        front=list(front),
        reference=dict(zip(objectives, signs * reference, strict=True)),
        extremes=dict(zip(objectives, costs.argmin(axis=0).tolist(), strict=True)) if front else {},
        changing=_changing(domain, front, costs),
        history=[Step(runs=n, value=hypervolume(each, reference)) for n, each in earlier.items()],
    )


def _sentence(objectives: Mapping[str, int], front: Sequence[Alternative], values: Matrix) -> str:
    if not front:
        return "Nothing that was tried meets the limits, so there is no front"
    kind = "design" if front[0].id is None else "run"
    if len(front) == 1:
        figures = ", ".join(f"{text} {front[0].estimates[text]}" for text in objectives)
        return f"One {kind} is best in every objective, with {figures}"
    ranges = []
    for (text, sign), own in zip(objectives.items(), values.T, strict=True):
        best, worst = np.sort(own)[[0, -1]][::sign]
        scatters = text in front[0].values and np.ptp(front[0].estimates[text].interval)
        ranges.append(f"{'mean ' if scatters else ''}{text} from {best:.4g} at best to {worst:.4g}")
    return f"The front has {len(front)} {kind}s, with {', '.join(ranges[:-1])} and {ranges[-1]}"


def _changing(domain: Domain, front: Sequence[Alternative], costs: Matrix) -> list[int]:
    """Go by each input's share of its range, times its rank correlation with some objective.

    An input that hardly matters wanders along a front, and has no trend.
    """
    if len(front) < 2:
        return []
    unit = domain.to_unit(np.array([each.point for each in front], float))

    def scores(columns: Matrix) -> Matrix:
        ranks = stats.rankdata(columns, axis=0) - (len(columns) + 1) / 2
        return np.asarray(ranks / np.maximum(np.linalg.norm(ranks, axis=0), 1e-300))

    squares = np.max((scores(costs).T @ scores(unit)) ** 2, axis=0)
    trends = squares * np.ptp(unit, axis=0) / np.ptp(domain.spans, axis=0)
    order = np.argsort(-trends, kind="stable")
    return list(dict.fromkeys(domain.free[order[trends[order] > CHANGING]].tolist()))
