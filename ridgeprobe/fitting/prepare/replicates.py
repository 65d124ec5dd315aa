"""Runs at the same point: whether they agree, which of them stand, and the noise that they show."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ridgeprobe.base.arrays import Array, Indices, Mask, Vector
from ridgeprobe.base.measures import usual_range
from ridgeprobe.fitting.prepare.context import JobContext
from ridgeprobe.fitting.prepare.repeatability import Replication
from ridgeprobe.problem.blocks import Dense
from ridgeprobe.problem.runs import AGAIN, REPLICATE, Ask
from ridgeprobe.problem.view import JobView
from ridgeprobe.subspace.rank import principal

# Two readings agree within this share of the quantity's scale, or so many deviations of their
# difference. Noise alone exceeds that once in 16,000.
AGREEING_SHARE, AGREEING_DEVIATIONS = 0.1, 4.0
# The repeat of a deterministic run must agree this many times as closely.
DETERMINISTIC_FACTOR = 100
# The runs and entries on which a curve's leading mode is first guessed.
GLANCED = 256


def agree(first: Array, second: Array, scale: Array | float, noise: Array | float) -> Mask:
    """Whether a repeat confirms a reading, given the quantity's ``scale`` and ``noise`` std."""
    tolerance = np.maximum(AGREEING_SHARE * scale, AGREEING_DEVIATIONS * np.sqrt(2) * noise)
    return np.asarray(np.abs(first - second) <= tolerance)


def repeat_of(view: JobView, id_: int) -> int | None:
    """Return the id under which a run was asked again, if it was."""
    groups = view.runs.by_label.get(f"{AGAIN}/{id_}")
    return groups[0].first if groups else None


def repeats_for(job: JobContext, ids: Iterable[int]) -> list[Ask]:
    """Ask again for those of these runs that have not been, as far as domain and budget allow."""
    view = job.view
    fresh = np.array(sorted({id_ for id_ in ids if repeat_of(view, id_) is None}), np.intp)
    fresh = fresh[~view.domain.outside(view.points(fresh))][: job.left_for_repeats]
    pairs = zip(fresh, view.points(fresh), strict=True)
    return [(f"{AGAIN}/{id_}", Dense(point[None])) for id_, point in pairs]


@dataclass(frozen=True)
class StandingRuns:
    """The runs that have a value for an output, each at the point of one of the pool's ``rows``.

    A repeat that agreed stands beside its run, and both are ``confirmed``. One that did not takes
    the place of its run, which is then among the ``outliers``. A deterministic run that its
    replicate contradicts is ``disputed`` until a repeat takes sides. For a curve, ``values`` are
    scores on its leading mode, which stand for it until it is fitted.
    """

    ids: Indices
    rows: Indices
    values: Vector
    confirmed: frozenset[int]
    outliers: tuple[int, ...]
    disputed: tuple[int, ...]

    @classmethod
    def of(cls, job: JobContext, output: int) -> "StandingRuns":
        view, pool = job.view, job.pool
        values = (
            _leading_scores(view, output) if view.spec.curve(output) else view.values[:, output]
        )
        usable = ~np.isnan(values[pool.ids]) & ~np.isin(pool.ids, job.findings.outliers)
        rows = dict(zip(pool.ids[usable].tolist(), np.flatnonzero(usable).tolist(), strict=True))
        scale = float(usual_range(values[list(rows)])) if rows else 0.0
        noise = job.findings.outputs[output].noise or 0.0
        if (replication := job.replication(output, values)).scatters:
            # Noise may have long tails, and be far louder in some places than where it was seen.
            noise = max(noise, replication.std, scale / 2)
        elif replication.deterministic:
            scale /= DETERMINISTIC_FACTOR
        confirmed, outliers = set(), []
        for group in view.runs.groups:
            kind, _, original = group.label.partition("/")
            again = group.first
            if kind != AGAIN or (run := int(original)) not in rows or np.isnan(values[again]):
                continue
            rows[again] = rows[run]
            if agree(values[run], values[again], scale, noise):
                confirmed |= {run, again}
            else:
                outliers.append(run)
                del rows[run]
        disputed = []
        for first, other in _replicate_pairs(job, rows) if replication.deterministic else ():
            if not agree(values[first], values[other], scale, noise):
                if first in confirmed or other in confirmed:
                    outliers += {first, other} - confirmed
                else:
                    disputed.append(first)
        rows = {id_: row for id_, row in rows.items() if id_ not in outliers}
        ids = np.array(list(rows), np.intp)
        places = np.array(list(rows.values()), np.intp)
        return cls(ids, places, values[ids], frozenset(confirmed), tuple(outliers), tuple(disputed))

    def replication(self, twins: Indices) -> Replication:
        return Replication.of(self.values, twins[self.rows])

    def without(self, ids: Iterable[int]) -> "StandingRuns":
        kept = ~np.isin(self.ids, list(ids))
        return replace(self, ids=self.ids[kept], rows=self.rows[kept], values=self.values[kept])


def _replicate_pairs(job: JobContext, rows: Mapping[int, int]) -> list[tuple[int, int]]:
    """Pair each replicate with the first standing run at its point. ``rows`` are by id."""
    firsts: dict[int, int] = {}
    for id_ in sorted(rows):
        firsts.setdefault(job.pool.twins[rows[id_]], id_)
    replicates = (id_ for id_ in job.view.runs.ids(REPLICATE).tolist() if id_ in rows)
    return [(firsts[job.pool.twins[rows[id_]]], id_) for id_ in replicates]


def _leading_scores(view: JobView, output: int) -> Vector:
    """Return each run's score on a curve's leading mode, guessed without its most unusual runs."""
    scores = view.values[:, output].copy()
    entries = view.runs.curves[output]
    if len(good := np.flatnonzero(~np.isnan(scores))):
        glance = entries[:, :: 1 + entries.shape[1] // GLANCED][good]
        sizes = np.abs(glance - np.median(glance, axis=0)).max(axis=1)
        usual = glance[sizes <= np.quantile(sizes, 0.9)][:GLANCED]
        level = usual.mean(axis=0)
        mode = principal((usual - level) / (np.ptp(usual) or 1))[1][0]
        scores[good] = glance @ (mode * np.copysign(1, mode @ level))
    return scores
