"""Gather the runs that a fit can use for one output, and set the doubtful ones aside."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Indices, Mask, Matrix, Vector
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.data import Data, is_constant
from ridgeprobe.fitting.outliers import find_outliers
from ridgeprobe.problem.runs import AGAIN, CENTRE, CHECK, GRID, OBSERVED, PAD, SPREAD
from ridgeprobe.problem.view import JobView
from ridgeprobe.subspace.findings import Findings, Slopes
from ridgeprobe.surrogates.gaussian_process import half_squared_distances
from ridgeprobe.surrogates.summary import FEW_HELD_OUT

MOST_RUNS = 20_000
# Runs closer than this share of the usual spacing are one run: held out, each would be too easy.
CLOSE = 0.01
# Observations this many half-widths from the middle would only distort a fit of the domain.
FAR = 5.0
# A repeat within this share of the output's spread confirms a suspect value.
AGREEMENT = 0.1


def most_runs(dim: int) -> int:
    return min(MOST_RUNS, limits.DENSE_NUMBERS // dim)


@dataclass(frozen=True)
class Pool:
    """The finished runs that are spread over the domain, in order of id."""

    ids: Indices
    unit: Matrix
    values: Matrix
    uniform: Mask
    outside: int

    @classmethod
    def of(cls, view: JobView) -> "Pool":
        runs, domain = view.runs, view.domain
        ids = np.sort(runs.ids(CHECK, SPREAD, PAD, CENTRE, GRID, OBSERVED))
        ids = ids[~runs.open[ids]]
        if len(ids) > (most := most_runs(domain.dim)):
            ids = np.sort(view.rng("thinning").permutation(ids)[:most])
        points = view.points(ids)
        unit = domain.to_unit(points)
        near = np.abs(unit).max(axis=1, initial=0) <= FAR
        uniform = np.isin(ids, runs.ids(CHECK) if domain.concentrated else runs.ids(CHECK, PAD))
        outside = int(domain.outside(points).sum())
        return cls(ids[near], unit[near], view.values[ids[near]], uniform[near], outside)


@dataclass(frozen=True)
class Dataset:
    """``eligible`` rows may be held out. ``suspects`` await a repeat; ``outliers`` had one."""

    data: Data
    eligible: Indices
    suspects: list[int]
    outliers: list[int]


def gather(
    view: JobView, pool: Pool, findings: Findings, output: int, config: FitConfig
) -> Dataset | None:
    """Return None if the output has no value yet."""
    values = np.where(np.isin(pool.ids, findings.outliers), np.nan, pool.values[:, output])
    if np.isnan(values).all():
        return None
    confirmed, outliers = _apply_repeats(view, pool.ids, values, output)
    rows = np.flatnonzero(~np.isnan(values))
    ridge, suspects = findings.outputs[output].ridge, np.empty(0, np.intp)
    # Where repeats have only ever agreed, surprising values are the simulator's own.
    if (outliers or findings.outliers or not confirmed) and not is_constant(values[rows]):
        places = pool.unit[rows] if ridge is None else pool.unit[rows] @ ridge.basis.T
        scaled = places / np.maximum(np.abs(places).max(axis=0), 1e-3)
        suspects = rows[find_outliers(scaled, values[rows], view.rng("outliers"), config.gp)]
        suspects = suspects[~np.isin(pool.ids[suspects], confirmed)]
        rows = np.setdiff1d(rows, suspects)

    ids, clusters = pool.ids[rows], _clusters(pool.unit[rows])
    sizes = np.bincount(clusters)
    averaging = coo_array((1 / sizes[clusters], (clusters, np.arange(len(rows))))).tocsr()
    level = values[rows[0]]
    data = Data.plain(averaging @ pool.unit[rows], level + averaging @ (values[rows] - level))
    data = _with_derivatives(
        view, findings, output, data, dict(zip(ids.tolist(), clusters, strict=True))
    )

    eligible = np.unique(clusters[pool.uniform[rows]])
    if len(eligible) < FEW_HELD_OUT:
        # Centres carry differences, and grid nodes a link, that no fold could unsee.
        eligible = np.unique(clusters[~np.isin(ids, view.runs.ids(CENTRE, GRID))])
    return Dataset(data, eligible, pool.ids[suspects].tolist(), outliers)


def _apply_repeats(
    view: JobView, ids: Indices, values: Vector, output: int
) -> tuple[list[int], list[int]]:
    """Put each differing repeat in its run's place; return the ids confirmed, and those not."""
    confirmed: list[int] = []
    outliers: list[int] = []
    low, high = np.nanquantile(values, [0.1, 0.9])
    for label, groups in view.runs.by_label.items():
        kind, _, original = label.partition("/")
        again = view.values[groups[0].first, output] if kind == AGAIN else np.nan
        if not np.isnan(again) and (row := ids == int(original)).any():
            agrees = abs(again - values[row][0]) <= AGREEMENT * (high - low)
            (confirmed if agrees else outliers).append(int(original))
            values[row] = values[row] if agrees else again
    return confirmed, outliers


def _clusters(unit: Matrix) -> Indices:
    count, dim = unit.shape
    reach = CLOSE * np.sqrt(np.sum(unit.var(axis=0))) * count ** (-1 / dim)
    links = np.empty(count, np.intp)
    for start in range(0, count, 256):
        halves = half_squared_distances(unit[start : start + 256], unit[: start + 256])
        links[start : start + 256] = (halves <= reach**2 / 2 + 1e-12).argmax(axis=1)
    graph = coo_array((np.ones(count), (np.arange(count), links)), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1], np.intp)


def _with_derivatives(
    view: JobView, findings: Findings, output: int, data: Data, rows: dict[int, int]
) -> Data:
    """Attach the strategy's slopes and gradients, and the client's own gradients, to their rows."""
    finding, domain = findings.outputs[output], view.domain
    known = {rows[id_]: gradient for id_, gradient in finding.gradients if id_ in rows}
    told = np.array([id_ for id_ in view.runs.gradients if id_ in rows], np.intp)
    if len(told):
        told.sort()
        theirs = np.array([view.runs.gradients[id_][output, domain.free] for id_ in told])
        whole = (np.abs(theirs) <= limits.MAGNITUDE).all(axis=1)
        theirs = theirs[whole] * domain.stretch(view.points(told[whole]))
        known |= {rows[id_]: gradient for id_, gradient in zip(told[whole], theirs, strict=True)}
    slopes = finding.slopes or Slopes.none(view.dim)
    places = np.array([rows.get(id_, -1) for id_ in slopes.runs.tolist()], np.intp)
    usable = (places >= 0) & ~np.isin(places, list(known))
    return replace(
        data,
        slopes=replace(slopes, runs=places)[usable],
        graded=np.array(list(known), np.intp),
        gradients=np.reshape(list(known.values()), (len(known), view.dim)),
    )
