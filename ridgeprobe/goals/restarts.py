"""Searches for an optimum that start again elsewhere, and the distinct optima that they find.

Two points lie in one basin unless the fits put a hill, or a broken limit, between them (Ursem's
hill-valley test).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.spatial import distance

from ridgeprobe.acquisition.improvement import LogImprovement
from ridgeprobe.acquisition.quantities import Searchable, beyond, means_at
from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.goals.ranking import Ranking
from ridgeprobe.problem.domain import Domain

# The test looks at so many points from one to the other.
NODES = 17


@dataclass(frozen=True)
class RestartConfig:
    # A job searches again while it has this share of its first search's runs left, until so many
    # searches in a row have found nothing new.
    spare: float = 0.5
    idle: int = 2
    # One starts at the most promising of the so many draws, out of so many, that are farthest from
    # any run. Its radius stays within this, or it would hop into a known basin.
    remote: int = 100
    draws: int = 500
    radius: float = 0.15
    # After so many runs, it is given up once it is in the basin of a better optimum.
    fewest_runs: int = 8
    # A hill is this many spreads high, between points this far apart in some unit coordinate.
    hill: float = 0.02
    apart: float = 0.1


@stored("restarts")
@dataclass(frozen=True)
class Restarts:
    """The present search has the runs from the id ``since``. The first one took ``first_runs``.

    Earlier ones settled at the ids ``optima``, and the latest ``idle`` found nothing new.
    Between two searches, none is ``under_way``. The last one left the best cost at ``record``.
    """

    since: int = 0
    first_runs: int = 0
    optima: Sequence[int] = ()
    idle: int = 0
    under_way: bool = True
    record: float = np.inf

    def standing(self, ids: Indices, best: int, extended: bool) -> "Restarts":
        """Forget the optima that are no longer among the runs, as wild values are not.

        A new run in the row ``best``, such as one of the user's own, starts a search.
        """
        if not (optima := tuple(id_ for id_ in self.optima if id_ in ids)):
            return FIRST
        under_way = self.under_way or bool(ids[best] >= self.since)
        return replace(self, optima=optima, idle=0 if extended else self.idle, under_way=under_way)

    def outdated(self, ranking: Ranking, ids: Indices, negligible: float) -> bool:
        """Whether the best of the ended searches' runs has changed, as a new result can make it."""
        earlier = replace(ranking, inside=ranking.inside & (ids < self.since))
        gap = abs(earlier.costs[earlier.best, 0] - self.record) / ranking.spreads[0]
        return bool(self.optima) and bool(gap > negligible)

    def own(self, ranking: Ranking, ids: Indices) -> Ranking:
        """Return the ranking in which only the present search's runs can lead."""
        return replace(ranking, inside=ranking.inside & (ids >= self.since) & self.under_way)

    def wanted(self, left: int, config: RestartConfig) -> bool:
        return self.idle < config.idle and left >= config.spare * self.first_runs

    def after(
        self,
        ranking: Ranking,
        ids: Indices,
        settled: bool,
        one_basin: Callable[[int, int], bool],
        config: RestartConfig,
    ) -> "Restarts":
        """Return what follows a round: the same, unless the present search has ended.

        ``settled`` says whether that has, and ``one_basin`` takes two rows.
        """
        own, rows = self.own(ranking, ids), np.searchsorted(ids, self.optima).tolist()
        count, following = int(own.inside.sum()), int(ids[-1]) + 1
        if not settled and (not rows or count < config.fewest_runs):
            return self
        costs = ranking.costs[:, 0]
        shared = [row for row in rows if one_basin(row, own.best)]
        beaten = any(costs[row] <= costs[own.best] for row in shared)
        ended = replace(self, since=following, under_way=False, record=float(costs[ranking.best]))
        if beaten or (not own.feasible and count >= self.first_runs):
            return replace(ended, idle=self.idle + 1)
        if not settled:
            return self
        optima = tuple(ids[[*(row for row in rows if row not in shared), own.best]].tolist())
        idle = self.idle + 1 if shared else 0
        return replace(ended, first_runs=self.first_runs or count, optima=optima, idle=idle)

    def rows(self, ranking: Ranking, ids: Indices, points: Matrix) -> list[int]:
        """Return the optima's, the best first. With noise, a neighbour may since be the best."""
        rows, best = np.searchsorted(ids, self.optima), ranking.best
        if len(rows) and ids[best] < self.since:
            rows[distance.cdist(points[rows], points[[best]]).argmin()] = best
        return [row for row in ranking.order.tolist() if row in rows]


FIRST = Restarts()


def in_one_basin(
    ends: Matrix, posteriors: Sequence[Searchable], ranking: Ranking, config: RestartConfig
) -> bool:
    """``ends`` holds two unit points, and ``posteriors`` are those of the ranking's columns."""
    if np.ptp(ends, axis=0).max() < config.apart:
        return True
    values = means_at(posteriors, np.linspace(ends[0], ends[1], NODES))
    excesses = beyond(values, ranking.limits)
    heights = np.column_stack(
        [ranking.signs * values[:, 0] / ranking.spreads[0], excesses / ranking.spreads]
    )
    # A hill rises above the lowest ground on both sides of it.
    before, after = np.minimum.accumulate(heights), np.minimum.accumulate(heights[::-1])[::-1]
    return bool(np.max(heights - np.maximum(before, after)) < config.hill)


def fresh_start(
    domain: Domain,
    tried: Matrix,
    f: LogImprovement,
    explored: Callable[[Vector], bool],
    config: RestartConfig,
    rng: Generator,
) -> Vector:
    """Prefer a unit point that the fits do not put in an ``explored`` basin."""
    draws = domain.draw(rng, config.draws)
    remote = draws[np.argsort(-distance.cdist(draws, tried).min(axis=1))[: config.remote]]
    remote = remote[np.argsort(-f(remote)[0])]
    return np.asarray(next((point for point in remote if not explored(point)), remote[0]))
