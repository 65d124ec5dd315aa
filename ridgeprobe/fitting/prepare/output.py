"""Prepare one output: settle repeats, choose scales, test for outliers, and average."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array, csr_array

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.fitting.config import FitConfig, OutlierConfig
from ridgeprobe.fitting.features import ridge_features
from ridgeprobe.fitting.noise import learn_noise
from ridgeprobe.fitting.observations import LOUDEST, Observations
from ridgeprobe.fitting.prepare.context import JobContext
from ridgeprobe.fitting.prepare.derivatives import derivatives_of, ridge_from_gradients
from ridgeprobe.fitting.prepare.evenness import Unevenness
from ridgeprobe.fitting.prepare.outliers import find_outliers
from ridgeprobe.fitting.prepare.replicates import StandingRuns
from ridgeprobe.fitting.prepare.scales import FEWEST_RUNS, choose_scales
from ridgeprobe.posterior.noise import Noise
from ridgeprobe.posterior.summary import FEW_HELD_OUT
from ridgeprobe.problem.domain import of_levels
from ridgeprobe.problem.runs import AIMED, CENTRE, GRID, PROBE
from ridgeprobe.problem.spec import AnyDomain
from ridgeprobe.subspace.findings import Ridge


@dataclass(frozen=True)
class Prepared:
    """The ``observations`` of the job's ``output``-th output, in the parameterisation ``domain``.

    Their values are in the user's units, and are to be fitted in their logarithm if
    ``logarithmic``. Each row is at one of the pool's ``places``. The rows are ``averaging`` times
    the ``runs``, which lie about them with the deviations ``scatters``. ``near_repeats`` holds
    singly the runs of every group that has several.

    ``eligible`` rows may be held out; if they are no sample of the domain, ``uneven`` says why.
    ``suspects`` are the ids that were left out until a repeat confirms them. ``noise`` is a run's
    standard deviation, as a strategy measured it or else as the user stated it. Where
    replicates differ, ``scatter`` is the noise that was learnt.
    """

    output: int
    domain: AnyDomain
    logarithmic: bool
    observations: Observations
    ridge: Ridge | None
    noise: float | None
    stated_noise: float
    runs: StandingRuns
    places: Indices
    averaging: csr_array
    scatters: Vector
    near_repeats: Observations
    eligible: Indices
    uneven: Unevenness | None
    suspects: Sequence[int] = ()
    scatter: Noise | None = None

    def averaged(self, entries: Matrix, rows: Indices, columns: Indices) -> Matrix:
        """Return some rows and columns of a curve, whose ``entries`` have a row for each id."""
        averaging = self.averaging[rows]
        used = np.unique(averaging.indices)
        return np.asarray(averaging[:, used] @ entries[np.ix_(self.runs.ids[used], columns)])


def prepare(
    job: JobContext, output: int, config: FitConfig, domains: Sequence[AnyDomain] = ()
) -> Prepared | None:
    """Take every step, choosing among any ``domains`` given. Return None if there is no value.

    A goal takes the same steps, but each only when its runs call for it.
    """
    runs = StandingRuns.of(job, output)
    # Probes lie where the inputs never do, and would only distort a fit of where they do.
    if not len((runs := runs.without(job.view.runs.ids(PROBE))).ids):
        return None
    domains = domains or parameterisations(job)
    prepared = gather(job, output, runs, job.pool.places, domains[0])
    domain, logarithmic = scales_of(job, prepared, domains, config)
    prepared = gather(job, output, runs, job.pool.places, domain, logarithmic)
    # A goal has had its own suspects run again, and takes the rest as they are.
    judged = job.view.spec.goal and job.view.spec.names[output] in job.view.spec.goal.outputs(
        job.view.spec.names
    )
    suspects = [] if judged else suspects_of(job, prepared, config, config.outliers)
    if suspects:
        prepared = gather(job, output, runs.without(suspects), job.pool.places, domain, logarithmic)
    return replace(with_noise(job, prepared, config), suspects=suspects)


def with_noise(job: JobContext, prepared: Prepared, config: FitConfig) -> Prepared:
    """Where replicates differ, learn the noise, and give each row its own variance."""
    runs, given = prepared.runs, prepared.observations
    if not (replication := runs.replication(job.pool.twins)).scatters:
        return prepared
    rows = prepared.averaging.tocsc().indices.astype(np.intp)
    if (curves := job.view.runs.curves.get(prepared.output)) is not None:
        return replace(prepared, scatter=Noise(_entry_stds(curves, runs.ids, rows)))
    if replication.std <= config.noise.faint * replication.scale or len(given) < FEWEST_RUNS:
        return replace(prepared, scatter=Noise.constant(replication.std))
    basis = prepared.ridge.basis if prepared.ridge else None
    learnt = learn_noise(
        given,
        runs.values - given.y[rows],
        rows,
        basis,
        prepared.logarithmic,
        job.view.rng("noise"),
        config,
    )
    if learnt is None:
        return with_replicates_noise(job, prepared)
    observations, scatter = learnt
    return replace(prepared, observations=observations, scatter=scatter)


def with_replicates_noise(job: JobContext, prepared: Prepared) -> Prepared:
    """Take the noise to be even, and as the replicates alone show it."""
    given, replication = prepared.observations, prepared.runs.replication(job.pool.twins)
    known = (replication.std**2 / given.counts)[:, None]
    scatter = replace(Noise.constant(replication.std), doubt=(2 * replication.count) ** -0.5)
    return replace(
        prepared, observations=replace(given, noise=known, expected=None), scatter=scatter
    )


def _entry_stds(curves: Matrix, ids: Indices, rows: Indices) -> Vector:
    """Pool each entry's scatter within the rows that have several runs."""
    counts = np.bincount(rows)
    squares = np.zeros(curves.shape[1])
    for row in np.flatnonzero(counts > 1):
        squares += counts[row] * curves[ids[rows == row]].var(axis=0)
    return np.asarray(np.sqrt(squares / np.sum(counts - 1)))


def parameterisations(job: JobContext) -> list[AnyDomain]:
    """Return those of the job's domain that can take every run."""
    points = job.view.points(job.pool.ids)
    return [each for each in job.view.domain.parameterisations if not each.undefined(points).any()]


def scales_of(
    job: JobContext,
    prepared: Prepared,
    domains: Sequence[AnyDomain],
    config: FitConfig,
    levels: Sequence[float] = (),
) -> tuple[AnyDomain, bool]:
    # A noisy run may be negative, and so have no logarithm, though every mean has one.
    observations = replace(prepared.observations, levels=(*levels, prepared.runs.values.min()))
    points, rng = job.view.points(observations.ids), job.view.rng("scales")
    return choose_scales(observations, points, domains, prepared.ridge, rng, config)


def suspects_of(
    job: JobContext, prepared: Prepared, config: FitConfig, outliers: OutlierConfig
) -> list[int]:
    """Return the ids of the single runs that the others contradict, and no repeat has confirmed."""
    runs = prepared.runs
    agreed = len(runs.confirmed) // 2
    if agreed >= outliers.trusted_repeats and not (runs.outliers or job.findings.outliers):
        return list(runs.disputed)
    unit = _unit(job, runs, prepared.domain)
    if prepared.ridge:
        unit = ridge_features(prepared.ridge.basis, unit).of(unit)
    unit = unit / np.maximum(np.abs(unit).max(axis=0), 1e-3)
    singly = Observations.of(unit, np.log(runs.values) if prepared.logarithmic else runs.values)
    rows = find_outliers(singly, job.view.rng("outliers"), config.gp, outliers)
    return sorted({*runs.ids[rows].tolist(), *runs.disputed} - runs.confirmed)


def gather(
    job: JobContext,
    output: int,
    runs: StandingRuns,
    labels: Indices,
    domain: AnyDomain,
    logarithmic: bool = False,
) -> Prepared:
    """Average the ``runs`` whose rows of the pool have the same of these ``labels``."""
    view, pool, finding = job.view, job.pool, job.findings.outputs[output]
    places, firsts, rows, counts = np.unique(
        labels[runs.rows], return_index=True, return_inverse=True, return_counts=True
    )
    averaging = coo_array((1 / counts[rows], (rows, np.arange(len(rows))))).tocsr()
    # Averaging offsets from the first run leaves a single run's value exactly as it is.
    means = runs.values[firsts] + averaging @ (runs.values - runs.values[firsts][rows])
    span, unit = float(np.ptp(runs.values)) or 1.0, _unit(job, runs, domain)
    stated = view.spec.of(view.spec.noise, output) or 0.0
    replication = runs.replication(pool.twins)
    noise = replication.std if replication.scatters else min(stated, LOUDEST * span)
    row_of = dict(zip(runs.ids.tolist(), rows.tolist(), strict=True))
    derivatives = derivatives_of(job, output, domain, row_of)
    groups = pool.groups[runs.rows]
    observations = Observations(
        points=averaging @ unit,
        values=means[:, None],
        counts=counts,
        noise=(noise**2 / counts)[:, None],
        ids=runs.ids[firsts],
        groups=groups[firsts],
        derivatives=derivatives,
        spans=domain.spans,
    )
    found = finding.ridge if domain is view.domain.parameterisations[0] else None
    singly = replace(Observations.of(unit, runs.values), groups=groups)
    eligible, uneven = _coverage(job, runs, rows, observations.points)
    return Prepared(
        output=output,
        domain=domain,
        logarithmic=logarithmic,
        observations=observations,
        ridge=found or ridge_from_gradients(view.spec, output, derivatives.gradients),
        noise=finding.noise,
        stated_noise=stated,
        runs=runs,
        places=places,
        averaging=averaging,
        scatters=span * np.sqrt(averaging @ ((runs.values - means[rows]) / span) ** 2),
        near_repeats=singly.only(np.flatnonzero(np.bincount(groups)[groups] > 1)),
        eligible=eligible,
        uneven=uneven,
    )


def _unit(job: JobContext, runs: StandingRuns, domain: AnyDomain) -> Matrix:
    if domain is job.view.domain.parameterisations[0]:
        return np.asarray(job.pool.unit[runs.rows])
    return domain.to_unit(job.view.points(runs.ids))


def _coverage(
    job: JobContext, runs: StandingRuns, rows: Indices, points: Matrix
) -> tuple[Indices, Unevenness | None]:
    """Return the rows that may be held out, and why they are no sample of the domain, if so."""
    view, pool = job.view, job.pool
    eligible, uneven = np.unique(rows[pool.sampled[runs.rows]]), None
    if len(eligible) < FEW_HELD_OUT:
        # Centres carry differences, and grid nodes a link, that no fold could unsee. Runs that
        # a goal aimed gather where the fit is best.
        unfit = np.isin(pool.ids[runs.rows], view.runs.ids(CENTRE, GRID, AIMED))
        eligible, uneven = np.unique(rows[~unfit]), pool.uneven
    # No held-out run can speak for a level that has no run.
    unseen = np.flatnonzero(of_levels(view.domain) & (points.max(axis=0) < 0))
    if len(unseen) and not uneven:
        uneven = Unevenness(unseen, unseen[:0], points[:0])
    return eligible, uneven
