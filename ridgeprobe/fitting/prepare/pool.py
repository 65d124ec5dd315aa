"""The runs that fits draw on: which repeat each other, and which are a sample of the domain."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Indices, Mask, Matrix
from ridgeprobe.fitting.prepare.evenness import Unevenness, find_unevenness
from ridgeprobe.posterior.kernel import half_squared_distances
from ridgeprobe.problem.domain import Domain, of_levels
from ridgeprobe.problem.runs import (
    AIMED,
    CENTRE,
    CHECK,
    GRID,
    OBSERVED,
    PAD,
    PROBE,
    REPLICATE,
    SPREAD,
)
from ridgeprobe.problem.view import JobView

MOST_RUNS = 20_000
# Runs closer than this share of the usual spacing are at one place.
SAME_PLACE = 0.01
# Observations closer than this share are held out together: each would make the other too easy.
SAME_GROUP = 0.1
# Observations this many half-widths from the middle would only distort a fit of the domain.
FAR = 5.0
# A pinned value may have been rounded to three digits.
SAME_PIN = 5e-3
# The sample of the domain that observations are compared with.
SAMPLE = 1000
BLOCK_ROWS = 256


def most_runs(dim: int) -> int:
    return min(MOST_RUNS, limits.DENSE_NUMBERS // dim)


@dataclass(frozen=True)
class Pool:
    """The finished runs that are no steps of a difference, in order of id, as ``unit`` points.

    Runs at the very same point share a label in ``twins``, those at nearly the same one in
    ``places``, and those that are held out together in ``groups``. ``sampled`` marks the runs that
    are a sample of the domain. ``uneven`` says why the observations are none.
    """

    ids: Indices
    unit: Matrix
    twins: Indices
    places: Indices
    groups: Indices
    sampled: Mask
    uneven: Unevenness | None
    outside: int

    @classmethod
    def of(cls, view: JobView) -> "Pool":
        runs, domain = view.runs, view.domain
        ids = np.sort(runs.ids(CHECK, SPREAD, PAD, CENTRE, GRID, AIMED, REPLICATE, PROBE, OBSERVED))
        ids = ids[~runs.open[ids]]
        if len(ids) > (most := most_runs(domain.dim)):
            ids = np.sort(view.rng("thinning").permutation(ids)[:most])
        points = view.points(ids)
        unit, outside = domain.to_unit(points), domain.outside(points)
        kept = ~outside | _near_domain(domain, points, unit)
        ids, unit, points = ids[kept], unit[kept], points[kept]

        # An input that spans decades would crowd into one corner, but for its logarithm.
        usable = [each for each in domain.parameterisations if not each.undefined(points).any()]
        spaced = unit if len(usable) == 1 else usable[-1].to_unit(points)
        places = _clusters(spaced, SAME_PLACE)
        drawn = runs.ids(CHECK) if domain.concentrates_measure else runs.ids(CHECK, PAD)
        groups, sampled, uneven = places, np.isin(ids, drawn), None
        if (observed := np.isin(ids, runs.ids(OBSERVED))).any():
            groups, leaders = _grouped(places, spaced, np.flatnonzero(observed))
            uneven = _unevenness(view, unit[leaders])
            sampled |= observed & (uneven is None and not domain.concentrates_measure)
        return cls(ids, unit, _twins(points), places, groups, sampled, uneven, int(outside.sum()))


def _near_domain(domain: Domain, points: Matrix, unit: Matrix) -> Mask:
    """A run at another value of a pinned input is of another function."""
    middles = domain.spans.mean(axis=0)
    halves = np.ptp(domain.spans, axis=0) / 2
    pins = np.delete(np.vstack([domain.from_unit(middles[None]), points]), domain.free, axis=1)
    same_pins = np.isclose(pins[1:], pins[0], rtol=SAME_PIN, atol=0).all(axis=1)
    return np.asarray(same_pins & (np.abs(unit - middles) <= FAR * halves).all(axis=1))


def _twins(points: Matrix) -> Indices:
    """Label each point with the first row that is equal to it."""
    firsts: dict[bytes, int] = {}
    rows = [firsts.setdefault(point.tobytes(), row) for row, point in enumerate(points)]
    return np.array(rows, np.intp)


def _grouped(places: Indices, spaced: Matrix, observed: Indices) -> tuple[Indices, Indices]:
    """Join the places of close ``observed`` rows; return every row's group, and one row of each."""
    labels, firsts = np.unique(places[observed], return_index=True)
    clusters = _clusters(spaced[observed[firsts]], SAME_GROUP)
    _, leaders, joined = np.unique(clusters, return_index=True, return_inverse=True)
    renamed = np.arange(len(places))
    renamed[labels] = labels[leaders][joined]
    return renamed[places], observed[firsts][leaders]


def _unevenness(view: JobView, unit: Matrix) -> Unevenness | None:
    domain, rng = view.domain, view.rng("evenness")
    # A choice's coordinates move together, as dependent inputs do, in any true sample.
    dependent = np.concatenate([domain.free[:0], *domain.distribution.dependent_sets])
    tied = np.isin(domain.free, dependent) | of_levels(domain)
    return find_unevenness(rng.permutation(unit), domain.draw(rng, SAMPLE), tied)


def _clusters(unit: Matrix, share: float) -> Indices:
    """Label alike the points that are within ``share`` of the usual spacing of each other."""
    count, dim = unit.shape
    if not count:
        return np.empty(0, np.intp)
    radius = share * np.sqrt(np.sum(unit.var(axis=0))) * count ** (-1 / dim)
    links = np.empty(count, np.intp)
    for start in range(0, count, BLOCK_ROWS):
        end = start + BLOCK_ROWS
        halves = half_squared_distances(unit[start:end], unit[:end])
        links[start:end] = (halves <= radius**2 / 2 + 1e-12).argmax(axis=1)
    graph = coo_array((np.ones(count), (np.arange(count), links)), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1], np.intp)
