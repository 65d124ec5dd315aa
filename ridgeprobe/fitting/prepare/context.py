"""A job once its strategy is done: all that a round of fits and goals starts from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.fitting.prepare.failures import FailureRegion, find_region, find_sentinels
from ridgeprobe.fitting.prepare.pool import Pool, most_runs
from ridgeprobe.fitting.prepare.repeatability import Replication
from ridgeprobe.posterior.fitted import Fitted
from ridgeprobe.posterior.posterior import Posterior
from ridgeprobe.problem.runs import (
    AGAIN,
    AIMED,
    CENTRE,
    CHECK,
    GRID,
    OBSERVED,
    PAD,
    REPLICATE,
    SPREAD,
)
from ridgeprobe.problem.view import JobView
from ridgeprobe.subspace.findings import Findings

# Where a space cannot be counted, so many draws for each run of the budget look for new points.
DRAWS_PER_RUN, FEWEST_DRAWS = 20, 2000


@dataclass(frozen=True)
class JobContext:
    """``queued`` points have already been asked in this step.

    Where no input can vary smoothly, ``untried`` holds points that have not been asked yet: all of
    them if the space could be ``counted``, and otherwise those that draws have found. If runs
    scatter, a point may be asked again, and it is None unless the budget covers them all. ``bases``
    maps an output's name to the model that it may build on. ``extended`` says that the budget has
    grown since the last round.
    """

    view: JobView
    findings: Findings
    pool: Pool
    failure_region: FailureRegion | None
    untried: Matrix | None
    counted: bool
    bases: Mapping[str, Fitted] = field(default_factory=dict)
    queued: int = 0
    extended: bool = False

    @classmethod
    def of(
        cls, view: JobView, findings: Findings, bases: Mapping[str, Fitted] | None = None
    ) -> "JobContext":
        pool = Pool.of(view)
        if view.spec.failure_values is None:
            found = (find_sentinels(column, pool.places) for column in view.values[pool.ids].T)
            view = replace(view, sentinels={i: some for i, some in enumerate(found) if some})
        region = find_region(pool.unit, np.asarray(np.isnan(view.values[pool.ids]).all(axis=1)))
        job = cls(view, findings, pool, region, None, False, bases or {})
        untried, counted = _untried(view)
        few = counted and untried is not None and 0 < len(untried) <= view.left
        if not few and any(map(job.scatters, range(len(view.spec.outputs)))):
            return job
        return replace(job, untried=untried, counted=counted)

    def replication(self, output: int, values: Vector | None = None) -> Replication:
        """``values``, by id, stand in for the output's own.

        Suspects' repeats count only if they show noise outright: they were picked for differing.
        """
        runs, pool = self.view.runs, self.pool
        values = self.view.values[:, output] if values is None else values
        twins = dict(zip(pool.ids.tolist(), pool.twins.tolist(), strict=True))
        for group in runs.groups:
            kind, _, original = group.label.partition("/")
            if kind == AGAIN and int(original) in twins:
                twins[group.first] = twins[int(original)]
        every = Replication.of(values[list(twins)], np.array(list(twins.values()), np.intp))
        return every if every.threefold else Replication.of(values[pool.ids], pool.twins)

    def scatters(self, output: int) -> bool:
        """Whether runs at one point are stated, or have been seen, to differ."""
        spec = self.view.spec
        return bool(spec.of(spec.noise, output)) or self.replication(output).scatters

    @property
    def values(self) -> Matrix:
        """The pool's (runs, outputs) values, with NaN for a failure."""
        return np.asarray(self.view.values[self.pool.ids])

    @property
    def observed(self) -> int:
        """How many of the pool's runs were made elsewhere."""
        return int(np.isin(self.pool.ids, self.view.runs.ids(OBSERVED)).sum())

    @property
    def exhausted(self) -> bool:
        """Whether every point of the domain is known to have been asked."""
        return self.counted and self.untried is not None and not len(self.untried)

    @property
    def have(self) -> int:
        """How many points a fit could use, once all have their results."""
        return (
            len(self.view.runs.ids(CHECK, SPREAD, PAD, CENTRE, GRID, AIMED, REPLICATE))
            + self.observed
        )

    @property
    def left_for_repeats(self) -> int:
        """What the budget allows, short of more runs than a fit would use."""
        room = most_runs(self.view.domain.dim) - self.have
        return max(min(self.view.left - self.queued, room), 0)

    @property
    def left(self) -> int:
        """The same, as far as there are new points."""
        if self.untried is None:
            return self.left_for_repeats
        return max(min(self.left_for_repeats, len(self.untried) - self.queued), 0)

    def base(self, output: int) -> Posterior | None:
        model = self.bases.get(self.view.spec.names[output])
        return model._posterior if model else None

    def round_rng(self) -> Generator:
        return self.view.rng(f"round {len(self.view.values)}")


def _untried(view: JobView) -> tuple[Matrix | None, bool]:
    """Return the points in the order of random draws, and whether they are all that there are."""
    domain, asked = view.domain, len(view.values)
    rng = view.rng(f"untried {asked}")
    if domain.tangent(rng.standard_normal((1, view.dim)), continuous=True).round(9).any():
        return None, False
    most = 2 * most_runs(domain.dim)
    draws = domain.draw(rng, min(DRAWS_PER_RUN * view.spec.budget + FEWEST_DRAWS, most))
    parts = [view.points(np.arange(asked)), domain.from_unit(draws)]
    if (listed := domain.distribution.listed(most)) is not None:
        parts.append(rng.permutation(listed))
    points = np.vstack(parts)
    firsts = np.sort(np.unique(points, axis=0, return_index=True)[1])
    return points[firsts[firsts >= asked]], listed is not None
