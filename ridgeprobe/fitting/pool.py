"""The runs that fits draw on: which repeat each other, and which are a sample of the domain."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Indices, Mask, Matrix
from ridgeprobe.fitting.evenness import Unevenness, find_unevenness
from ridgeprobe.problem.domain import of_levels
from ridgeprobe.problem.runs import AIMED, CENTRE, CHECK, GRID, OBSERVED, PAD, SPREAD
from ridgeprobe.problem.view import JobView
from ridgeprobe.surrogates.gaussian_process import half_squared_distances

MOST_RUNS = 20_000
# Runs closer than the share `REPEAT` of the usual spacing are averaged. Observations closer than
# `NEAR` are held out together, since each would make the other too easy.
REPEAT, NEAR = 0.01, 0.1
# Observations this many half-widths from the middle would only distort a fit of the domain.
FAR = 5.0
# A pinned value may have been rounded to three digits.
SAME_PIN = 5e-3
# The sample of the domain that observations are compared with.
SAMPLE = 1000


def most_runs(dim: int) -> int:
    return min(MOST_RUNS, limits.DENSE_NUMBERS // dim)


@dataclass(frozen=True)
class Pool:
    """The finished runs that are spread over the domain, in order of id.

    ``sampled`` marks those that are a sample of it. Repeats share a label in ``places``, and
    near-repeats one in ``groups``. ``uneven`` says why the observations are no sample.
    """

    ids: Indices
    unit: Matrix
    values: Matrix
    sampled: Mask
    places: Indices
    groups: Indices
    uneven: Unevenness | None
    outside: int

    @classmethod
    def of(cls, view: JobView) -> "Pool":
        runs, domain = view.runs, view.domain
        ids = np.sort(runs.ids(CHECK, SPREAD, PAD, CENTRE, GRID, AIMED, OBSERVED))
        ids = ids[~runs.open[ids]]
        if len(ids) > (most := most_runs(domain.dim)):
            ids = np.sort(view.rng("thinning").permutation(ids)[:most])
        points = view.points(ids)
        unit = domain.to_unit(points)
        middles, halves = domain.spans.mean(axis=0), np.ptp(domain.spans, axis=0) / 2
        outside = domain.outside(points)
        # A run at another value of a pinned input is of another function.
        pins = np.delete(np.vstack([domain.from_unit(middles[None]), points]), domain.free, axis=1)
        near = np.isclose(pins[1:], pins[0], rtol=SAME_PIN, atol=0).all(axis=1)
        near = near & (np.abs(unit - middles) <= FAR * halves).all(axis=1) | ~outside
        ids, unit, points = ids[near], unit[near], points[near]
        # An input that spans decades would crowd into one corner, but for its logarithm.
        chart = next(each for each in domain.charts[::-1] if not each.undefined(points).any())
        spaced = unit if chart is domain.charts[0] else chart.to_unit(points)
        sampled = np.isin(ids, runs.ids(CHECK) if domain.concentrated else runs.ids(CHECK, PAD))
        places = _clusters(spaced, REPEAT)
        groups, uneven = places.copy(), None
        if (observed := np.isin(ids, runs.ids(OBSERVED))).any():
            labels, first = np.unique(places[observed], return_index=True)
            distinct = unit[observed][first]
            _, leaders, joined = np.unique(_clusters(spaced[observed][first], NEAR), True, True)
            renamed = np.arange(len(ids))
            renamed[labels] = labels[leaders][joined]
            groups, rng = renamed[places], view.rng("evenness")
            shuffled, sample = rng.permutation(distinct[leaders]), domain.draw(rng, SAMPLE)
            # A choice's coordinates move together, as tied inputs do, in any true sample.
            tied = np.isin(domain.free, np.concatenate([domain.free[:0], *domain.ties]))
            uneven = find_unevenness(shuffled, sample, tied | of_levels(domain))
            sampled |= observed & (uneven is None and not domain.concentrated)
        return cls(ids, unit, view.values[ids], sampled, places, groups, uneven, int(outside.sum()))


def _clusters(unit: Matrix, share: float) -> Indices:
    """Label alike the points that are within ``share`` of the usual spacing of each other."""
    count, dim = unit.shape
    if not count:
        return np.empty(0, np.intp)
    reach = share * np.sqrt(np.sum(unit.var(axis=0))) * count ** (-1 / dim)
    links = np.empty(count, np.intp)
    for start in range(0, count, 256):
        halves = half_squared_distances(unit[start : start + 256], unit[: start + 256])
        links[start : start + 256] = (halves <= reach**2 / 2 + 1e-12).argmax(axis=1)
    graph = coo_array((np.ones(count), (np.arange(count), links)), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1], np.intp)
