"""What the goals that answer a question share: their first runs, rounds, and last words."""

import math
from collections.abc import Sequence

import numpy as np

from ridgeprobe.base.arrays import Indices, Mask
from ridgeprobe.base.fields import Notice
from ridgeprobe.design import levels
from ridgeprobe.design.rounds import in_full_slots
from ridgeprobe.fitting.outputs import Situation
from ridgeprobe.goals.accuracy import uniform_runs
from ridgeprobe.goals.goal import Progress
from ridgeprobe.problem.runs import OBSERVED, Ask
from ridgeprobe.surrogates.summary import FEW_HELD_OUT

# No fit is tried on fewer runs than this. The first design takes at most this share of the rest.
FEWEST_RUNS, OPENING_SHARE = 3, 0.4


def usable(now: Situation, outputs: Sequence[int]) -> Indices:
    """Return the pool's rows at which all these outputs have a value."""
    known = ~np.isnan(now.pool.values[:, outputs]).any(axis=1)
    return np.flatnonzero(known & ~np.isin(now.pool.ids, now.findings.outliers))


def inputs_that_matter(now: Situation, outputs: Sequence[int]) -> int:
    ridges = [now.findings.outputs[output].ridge for output in outputs]
    return max(len(ridge.basis) if ridge else now.view.dim for ridge in ridges)


def unmeasured(now: Situation, outputs: Sequence[int]) -> Mask:
    """Mark the pool's observations that have some outputs but not these, as reused runs may."""
    missing, observed = (
        np.isnan(now.pool.values),
        np.isin(now.pool.ids, now.view.runs.ids(OBSERVED)),
    )
    return np.asarray(observed & missing[:, outputs].any(axis=1) & ~missing.all(axis=1))


def opening_size(now: Situation, wanted: int, outputs: Sequence[int]) -> int:
    """How many more runs the first design needs. Observations count towards it."""
    have = now.have - int(unmeasured(now, outputs).sum())
    lacking = min(wanted, max(math.ceil(OPENING_SHARE * (have + now.left)), FEWEST_RUNS)) - have
    return in_full_slots(lacking, now.view.spec.parallelism, now.left) if lacking > 0 else 0


def sample_of_domain(now: Situation, most: int, share: float = 0) -> list[Ask]:
    """Return the draws that the models' stated error needs, or this ``share`` of ``most``."""
    count = min(max(FEW_HELD_OUT - int(now.pool.sampled.sum()), round(share * most)), most)
    return levels.with_every_level(now.view, uniform_runs(now, count, now.round_rng()))


def count_of(asks: list[Ask]) -> int:
    return sum(len(block) for _, block in asks)


def round_size(now: Situation, growth: float, least: int = 1) -> int:
    return in_full_slots(max(int(growth * now.have), least), now.view.spec.parallelism, now.left)


def without_answer(now: Situation) -> Progress:
    """Too few runs have succeeded for any fit, so go on at random."""
    message = "Too few runs have the outputs that the goal needs, so there is no answer."
    warnings = [] if now.left else [Notice(code="not_settled", message=message)]
    return Progress(
        sample_of_domain(now, round_size(now, 0.5, FEWEST_RUNS), 1), "pilot", warnings=warnings
    )


def unless_settled(now: Situation, converged: bool) -> list[Notice]:
    message = "The runs ended before the answer settled. It is the best so far: extend the job."
    return [] if converged or now.left else [Notice(code="not_settled", message=message)]


def ending(converged: bool) -> str:
    """Return the end of an answer's sentence."""
    return "." if converged else "; this has not settled."
