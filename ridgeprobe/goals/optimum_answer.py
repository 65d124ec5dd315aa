"""The answer to a question of an optimum, where it is a run."""

from collections.abc import Sequence

import numpy as np

from ridgeprobe.goals.goal import Evidence
from ridgeprobe.goals.run_criteria import RunCriteria, Standing
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.problem.questions.choosing import Alternative
from ridgeprobe.problem.questions.optimum import OptimumAnswer
from ridgeprobe.problem.questions.question import Step

# The sentence gives the means of at most this many limited outputs.
NAMED_OUTPUTS = 3


def optimum_answer(
    evidence: Evidence[GaussianPosterior],
    criteria: RunCriteria,
    standing: Standing,
    optima: Sequence[int],
) -> OptimumAnswer:
    """``optima`` holds the rows at which searches have settled."""
    ids, ranking = evidence.observations.ids, standing.ranking
    best, good = criteria.alternative(evidence, standing, ranking.best), ranking.admissible
    records = np.minimum.accumulate(ranking.costs[good, 0])
    steps = [
        Step(runs=int(ids[good[n]]) + 1, value=ranking.values[good[n], 0])
        for n in np.flatnonzero(np.diff(records, prepend=np.inf))
    ]
    text = _sentence(criteria, standing, best)
    if len(optima) > 1:
        text += f"; searches from elsewhere found {len(optima)} distinct local optima in all"
    return OptimumAnswer(
        text=text,
        runs=evidence.runs,
        converged=False,
        id=best.id,
        point=best.point,
        design=best.design,
        values=evidence.results(int(ids[ranking.best])),
        estimates=best.estimates,
        feasible=ranking.feasible,
        active=criteria.active(standing),
        optima=[criteria.alternative(evidence, standing, row) for row in optima],
        history=steps,
    )


def _sentence(criteria: RunCriteria, standing: Standing, best: Alternative) -> str:
    (name, *limited), stds = criteria.texts, standing.stds[standing.ranking.best]
    figure = f"{best.estimates[name]}, {'at the point of' if stds.any() else 'in'} run {best.id}"
    name = f"mean {name}" if stds[0] else name
    if not standing.ranking.feasible:
        text = f"No run meets the limits. The nearest has {name} {figure}"
    else:
        within = " within the limits" if np.isfinite(criteria.limits).any() else ""
        text = f"The {'least' if criteria.signs[0] > 0 else 'greatest'} {name}{within} is {figure}"
    noisy = [output for output, std in zip(limited, stds[1:], strict=True) if std]
    return text + "".join(
        f"; the mean {output} there is {best.estimates[output]}" for output in noisy[:NAMED_OUTPUTS]
    )
