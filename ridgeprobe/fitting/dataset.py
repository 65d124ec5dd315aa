"""Gather the runs that a fit can use for one output, and set the doubtful ones aside."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array, csr_array

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Indices, Vector
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.data import Data, is_constant
from ridgeprobe.fitting.evenness import Unevenness
from ridgeprobe.fitting.pool import Pool
from ridgeprobe.fitting.scouting import find_outliers, is_smoother_in_logarithm
from ridgeprobe.problem.domain import of_levels
from ridgeprobe.problem.runs import AGAIN, AIMED, CENTRE, GRID
from ridgeprobe.problem.view import JobView
from ridgeprobe.subspace.findings import Findings, Slopes
from ridgeprobe.surrogates.summary import FEW_HELD_OUT

# A repeat within this share of the output's spread confirms a suspect value.
AGREEMENT = 0.1


@dataclass(frozen=True)
class Dataset:
    """One row for each place that was run, with the id of its first run.

    A row is the mean of ``counts`` runs, whose deviation is its ``scatters`` entry. ``repeats``
    holds singly the runs of every group that has several. ``eligible`` rows may be held out; if
    they are no sample of the domain, ``uneven`` says why. ``suspects`` are ids that await a
    repeat; ``outliers`` had one. The rows are ``averaging`` times the values of the ids ``used``.
    """

    data: Data
    ids: Indices
    groups: Indices
    counts: Indices
    scatters: Vector
    repeats: Data
    repeat_groups: Indices
    eligible: Indices
    uneven: Unevenness | None
    logarithmic: bool
    suspects: list[int]
    outliers: list[int]
    used: Indices
    averaging: csr_array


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
    reduced = pool.unit[rows] if ridge is None else pool.unit[rows] @ ridge.basis.T
    scouted = Data.plain(reduced / np.maximum(np.abs(reduced).max(axis=0), 1e-3), values[rows])
    # A grid's and an additive link's values were chosen on the output's own scale.
    free = ridge is None or (ridge.grid is None and ridge.additive is None)
    logarithmic = free and is_smoother_in_logarithm(scouted, view.rng("logarithm"), config.gp)
    # Where repeats have only ever agreed, surprising values are the simulator's own.
    if (outliers or findings.outliers or not confirmed) and not is_constant(values[rows]):
        judged = scouted.logarithm() if logarithmic else scouted
        suspects = rows[find_outliers(judged, view.rng("outliers"), config.gp)]
        suspects = suspects[~np.isin(pool.ids[suspects], confirmed)]
        rows = np.setdiff1d(rows, suspects)

    ids, values = pool.ids[rows], values[rows]
    _, first, places, counts = np.unique(pool.places[rows], True, True, True)
    averaging = coo_array((1 / counts[places], (places, np.arange(len(rows))))).tocsr()
    means = values[first] + averaging @ (values - values[first][places])
    data = replace(Data.plain(averaging @ pool.unit[rows], means), spans=view.domain.spans)
    data = with_derivatives(
        view, findings, output, data, dict(zip(ids.tolist(), places, strict=True))
    )
    eligible, uneven = np.unique(places[pool.sampled[rows]]), None
    if len(eligible) < FEW_HELD_OUT:
        # Centres carry differences, and grid nodes a link, that no fold could unsee. Runs that
        # a goal aimed gather where the fit is best.
        eligible, uneven = (
            np.unique(places[~np.isin(ids, view.runs.ids(CENTRE, GRID, AIMED))]),
            pool.uneven,
        )
    # No held-out run can speak for a level that has no run.
    unseen = np.flatnonzero(of_levels(view.domain) & (data.points.max(axis=0) < 0))
    if len(unseen) and not uneven:
        uneven = Unevenness(unseen, unseen[:0], data.points[:0])
    groups, unit = pool.groups[rows], float(np.ptp(values)) or 1.0
    repeated = np.bincount(groups)[groups] > 1
    return Dataset(
        data=data,
        ids=ids[first],
        groups=groups[first],
        counts=counts,
        scatters=unit * np.sqrt(averaging @ ((values - means[places]) / unit) ** 2),
        repeats=Data.plain(pool.unit[rows[repeated]], values[repeated]),
        repeat_groups=groups[repeated],
        eligible=eligible,
        uneven=uneven,
        logarithmic=logarithmic,
        suspects=pool.ids[suspects].tolist(),
        outliers=outliers,
        used=np.array([_again(view, i) if i in outliers else i for i in ids.tolist()], np.intp),
        averaging=averaging,
    )


def _again(view: JobView, id_: int) -> int:
    return view.runs.by_label[f"{AGAIN}/{id_}"][0].first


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


def with_derivatives(
    view: JobView, findings: Findings, output: int, data: Data, rows: dict[int, int]
) -> Data:
    """Attach the strategy's slopes and gradients, and the client's own gradients, to their rows."""
    finding, domain = findings.outputs[output], view.domain
    known = {rows[id_]: gradient for id_, gradient in finding.gradients if id_ in rows}
    told = np.array([id_ for id_ in view.runs.gradients if id_ in rows], np.intp)
    if len(told):
        told.sort()
        theirs = np.array([view.runs.gradients[id_][output, domain.free] for id_ in told])
        theirs[:, domain.discrete] = 0
        whole = (np.abs(theirs) <= limits.MAGNITUDE).all(axis=1)
        stretch = np.where(domain.discrete, 0, domain.stretch(view.points(told[whole])))
        theirs = domain.tangent(theirs[whole] * stretch, continuous=True)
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
