"""Gather the runs that a fit can use for one output, and set the doubtful ones aside."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ridgeprobe import limits
from ridgeprobe.arrays import Indices, Mask, Matrix, Vector
from ridgeprobe.domain import Ball
from ridgeprobe.fitting.data import Data, Slopes
from ridgeprobe.fitting.fit import is_constant
from ridgeprobe.fitting.wild import find_wild
from ridgeprobe.links.process import half_squared_distances
from ridgeprobe.runs import OBSERVED
from ridgeprobe.strategies.findings import Findings
from ridgeprobe.strategies.session import AGAIN, CENTRE, CHECK, GRID, PAD, SPREAD, Session

MOST_RUNS = 20_000
# Runs closer than this share of the usual spacing are one run: held out, each would be too easy.
CLOSE = 0.01
# Observations this many half-widths from the middle would only distort a fit of the domain.
FAR = 5.0
FEWEST_CHECKS = 12
# A repeat within this share of the output's spread confirms a suspect value.
AGREEMENT = 0.1


def most_runs(dim: int) -> int:
    return min(MOST_RUNS, limits.DENSE_NUMBERS // dim)


@dataclass(frozen=True)
class Spread:
    """The finished runs that are spread over the domain, in order of id."""

    ids: Indices
    unit: Matrix
    values: Matrix
    uniform: Mask
    outside: int

    @classmethod
    def of(cls, session: Session) -> "Spread":
        runs, domain = session.runs, session.domain
        ids = np.sort(runs.ids(CHECK, SPREAD, PAD, CENTRE, GRID, OBSERVED))
        ids = ids[~runs.open[ids]]
        if len(ids) > (most := most_runs(domain.dim)):
            ids = np.sort(session.rng("thinning").permutation(ids)[:most])
        points = session.points(ids)
        unit = domain.to_unit(points)
        near = np.abs(unit).max(axis=1, initial=0) <= FAR
        uniform = np.isin(
            ids, runs.ids(CHECK) if isinstance(domain, Ball) else runs.ids(CHECK, PAD)
        )
        outside = int(domain.outside(points).sum())
        return cls(ids[near], unit[near], session.values[ids[near]], uniform[near], outside)


@dataclass(frozen=True)
class Dataset:
    """``eligible`` rows may be held out. ``suspects`` await a repeat; ``wild`` ids had one."""

    data: Data
    eligible: Indices
    suspects: list[int]
    wild: list[int]


def gather(session: Session, spread: Spread, findings: Findings, output: int) -> Dataset | None:
    """Return None if the output has no value yet."""
    values = np.where(np.isin(spread.ids, findings.wild), np.nan, spread.values[:, output])
    if np.isnan(values).all():
        return None
    confirmed, wild = _apply_repeats(session, spread.ids, values, output)
    rows = np.flatnonzero(~np.isnan(values))
    ridge, suspects = findings.outputs[output].ridge, np.empty(0, np.intp)
    # Where repeats have only ever agreed, surprising values are the simulator's own.
    if (wild or findings.wild or not confirmed) and not is_constant(values[rows]):
        places = spread.unit[rows] if ridge is None else spread.unit[rows] @ ridge.basis.T
        scaled = places / np.maximum(np.abs(places).max(axis=0), 1e-3)
        suspects = rows[find_wild(scaled, values[rows], session.rng("wild"))]
        suspects = suspects[~np.isin(spread.ids[suspects], confirmed)]
        rows = np.setdiff1d(rows, suspects)

    ids, clusters = spread.ids[rows], _clusters(spread.unit[rows])
    sizes = np.bincount(clusters)
    averaging = coo_array((1 / sizes[clusters], (clusters, np.arange(len(rows))))).tocsr()
    level = values[rows[0]]
    data = Data.plain(averaging @ spread.unit[rows], level + averaging @ (values[rows] - level))
    data = _with_derivatives(
        session, findings, output, data, dict(zip(ids.tolist(), clusters, strict=True))
    )

    eligible = np.unique(clusters[spread.uniform[rows]])
    if len(eligible) < FEWEST_CHECKS:
        # Centres carry differences, and grid nodes a link, that no fold could unsee.
        eligible = np.unique(clusters[~np.isin(ids, session.runs.ids(CENTRE, GRID))])
    return Dataset(data, eligible, spread.ids[suspects].tolist(), wild)


def _apply_repeats(
    session: Session, ids: Indices, values: Vector, output: int
) -> tuple[list[int], list[int]]:
    """Put each differing repeat in its run's place; return the ids confirmed, and those not."""
    confirmed: list[int] = []
    wild: list[int] = []
    low, high = np.nanquantile(values, [0.1, 0.9])
    for label, groups in session.runs.by_label.items():
        kind, _, original = label.partition("/")
        again = session.values[groups[0].first, output] if kind == AGAIN else np.nan
        if not np.isnan(again) and (row := ids == int(original)).any():
            agrees = abs(again - values[row][0]) <= AGREEMENT * (high - low)
            (confirmed if agrees else wild).append(int(original))
            values[row] = values[row] if agrees else again
    return confirmed, wild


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
    session: Session, findings: Findings, output: int, data: Data, rows: dict[int, int]
) -> Data:
    """Attach the survey's slopes and gradients, and the client's own gradients, to their rows."""
    finding, domain = findings.outputs[output], session.domain
    known = {rows[id_]: gradient for id_, gradient in finding.gradients if id_ in rows}
    told = np.array([id_ for id_ in session.runs.gradients if id_ in rows], np.intp)
    if len(told):
        told.sort()
        theirs = np.array([session.runs.gradients[id_][output, domain.free] for id_ in told])
        whole = (np.abs(theirs) <= limits.MAGNITUDE).all(axis=1)
        theirs = theirs[whole] * domain.stretch(session.points(told[whole]))
        known |= {rows[id_]: gradient for id_, gradient in zip(told[whole], theirs, strict=True)}
    slopes = finding.slopes or Slopes.none(session.dim)
    places = np.array([rows.get(id_, -1) for id_ in slopes.runs.tolist()], np.intp)
    usable = (places >= 0) & ~np.isin(places, list(known))
    return replace(
        data,
        slopes=replace(slopes, runs=places)[usable],
        graded=np.array(list(known), np.intp),
        gradients=np.reshape(list(known.values()), (len(known), session.dim)),
    )
