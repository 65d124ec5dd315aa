"""A goal's model for one round: prepare its outputs, refit them, and judge the last forecasts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Generic

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Indices, Mask, Matrix
from ridgeprobe.base.fields import Notice
from ridgeprobe.base.measures import usual_range
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.fitting.online.failure_modes import HiddenMode
from ridgeprobe.fitting.online.forecasts import Kind, OnlineFit, OnlineState, judged, norms
from ridgeprobe.fitting.online.target import Target, TargetOutput
from ridgeprobe.fitting.prepare.context import JobContext
from ridgeprobe.fitting.prepare.output import (
    gather,
    parameterisations,
    scales_of,
    suspects_of,
    with_noise,
)
from ridgeprobe.fitting.prepare.replicates import StandingRuns, repeat_of, repeats_for
from ridgeprobe.fitting.prepare.scales import has_logarithm
from ridgeprobe.posterior.posterior import Posterior
from ridgeprobe.problem.runs import Ask


@dataclass(frozen=True)
class Refit(Generic[Kind]):
    """The ``fits`` of a target, and the ``observations`` of all its columns, in order of id.

    ``contenders`` are all the fits that forecast the next runs. ``repeats`` are asked of suspect
    runs, which the fits leave out meanwhile. ``unconfirmed`` are the ids of all the suspects that
    no repeat has settled: those that cannot be repeated stay in the fits, since a run outranks a
    model. The fits leave out the runs of any ``hidden_modes``, which have their own.
    """

    fits: Sequence[OnlineFit[Kind]]
    observations: Observations
    contenders: Mapping[str, Posterior]
    repeats: list[Ask]
    unconfirmed: list[int]
    hidden_modes: Sequence[HiddenMode]
    state: OnlineState
    warnings: list[Notice]


@dataclass(frozen=True)
class _Table:
    """The runs that have all of a target's outputs, at these ``places`` of the pool."""

    parts: Sequence[TargetOutput]
    observations: Observations
    places: Indices
    widths: Sequence[int]

    def only(self, rows: Indices) -> "_Table":
        parts = [replace(part, rows=part.rows[rows]) for part in self.parts]
        return _Table(parts, self.observations.only(rows), self.places[rows], self.widths)

    def rows_of(self, job: JobContext, ids: Indices) -> Indices:
        """Return the row at which each of these runs was made, or −1."""
        row_of_place = np.full(len(job.pool.ids), -1)
        row_of_place[self.places] = np.arange(len(self.places))
        row_of_id = np.full(len(job.view.values), -1)
        row_of_id[job.pool.ids] = row_of_place[job.pool.twins]
        return np.asarray(row_of_id[ids])

    def values_at(self, rows: Indices) -> Matrix:
        return np.where(rows[:, None] >= 0, self.observations.values[rows], np.nan)


def refit(
    job: JobContext,
    target: Target[Kind],
    state: OnlineState,
    fewest_runs: int,
    least_gain: float,
    rng: Generator,
    config: FitConfig,
) -> Refit[Kind] | None:
    """Return None if fewer than ``fewest_runs`` have all the target's outputs.

    A fit's variances are multiplied by at least ``least_gain``, however well it has forecast.
    """
    job, warnings = target.adjusted(job)
    view, online = job.view, config.online
    outputs = [view.spec.names.index(name) for name in target.outputs]
    runs = [StandingRuns.of(job, output) for output in outputs]
    places = reduce(np.intersect1d, (np.unique(job.pool.twins[each.rows]) for each in runs))
    if len(places) < fewest_runs:
        return None
    if cold := (count := min(len(places), online.rows)) > online.cold_growth * state.cold_runs:
        logarithmic = _logarithmic(job, target, runs, config)
        state = replace(state, hyperparameters={}, cold_runs=count, logarithmic=logarithmic)
    table = _table(job, target, runs, places, state, config)
    forecast = view.runs.asked_at(state.turns)

    expected = _expected(job, target, table, state, config)
    suspects = _suspects(job, table, expected, config)
    unexpected = table.observations.ids[~expected[:, 0]]
    repeats = repeats_for(job, suspects)[: online.most_repeats]
    table, unconfirmed = _without_repeated(job, table, suspects, repeats, fewest_runs)
    screened = np.setdiff1d(table.observations.ids, suspects)

    nearest = np.argsort(target.distances(table.observations), kind="stable")[: online.rows]
    near = table.only(np.sort(nearest))
    # A hidden mode's runs stretch the range by which a miss counts as harmless.
    ids = near.observations.ids
    judged_ids = np.setdiff1d(state.screened, state.strays)
    new = ~np.isin(ids, judged_ids) if state.modes else np.isin(ids, unexpected)
    anew = cold or bool(len(unexpected))
    split = target.hidden_modes(job, near.parts[0], state.modes, new, anew, rng, config)
    apart = np.setdiff1d(split.ids, state.bounds)
    near = near.only(np.flatnonzero(~np.isin(ids, apart)))
    found = target.contenders(
        job, near.parts, near.observations, state.hyperparameters, rng, config
    )
    rows, fits = table.rows_of(job, forecast), []
    rows[np.isin(table.observations.ids[rows], apart)] = -1
    actual = table.values_at(rows)
    for index, contenders in enumerate(found):
        columns = target.fitted_columns(index)
        noises = np.sqrt(table.observations.noise[rows, columns].sum(axis=1))
        fits.append(judged(contenders, state, actual[:, columns], noises, least_gain, config))
    # Runs that go where the main fit is in doubt, and turn out to be another mode's, would never
    # teach it. It is given their values, which bound its own.
    doubted = np.intersect1d(split.doubted(fits[0].posterior), forecast)
    every = {name: each for contenders in found for name, each in contenders.items()}
    starts = {
        n: each.hyperparameters for n, each in every.items() if each.hyperparameters is not None
    }
    return Refit(
        fits=fits,
        observations=table.observations,
        contenders={name: each.posterior for name, each in every.items()},
        repeats=repeats,
        unconfirmed=unconfirmed,
        hidden_modes=split.modes,
        state=replace(
            state,
            hyperparameters=starts,
            screened=screened,
            modes=[mode.ids for mode in split.modes],
            strays=split.strays,
            bounds=np.union1d(state.bounds, doubted),
        ),
        warnings=warnings,
    )


def _logarithmic(
    job: JobContext, target: Target[Kind], runs: Sequence[StandingRuns], config: FitConfig
) -> list[str]:
    """Return the outputs that are smoother in their logarithm."""
    domains, found = parameterisations(job)[:1], []
    for name, own in zip(target.outputs, runs, strict=True):
        prepared = gather(job, job.view.spec.names.index(name), own, job.pool.twins, domains[0])
        if scales_of(job, prepared, domains, config, target.levels(name))[1]:
            found.append(name)
    return found


def _table(
    job: JobContext,
    target: Target[Kind],
    runs: Sequence[StandingRuns],
    places: Indices,
    state: OnlineState,
    config: FitConfig,
) -> _Table:
    """A goal tells apart runs that are very close, so only exact replicates are averaged."""
    domain, parts = job.view.domain.parameterisations[0], []
    for name, own in zip(target.outputs, runs, strict=True):
        logarithmic = name in state.logarithmic and has_logarithm(own.values, target.levels(name))
        output = job.view.spec.names.index(name)
        prepared = with_noise(
            job, gather(job, output, own, job.pool.twins, domain, logarithmic), config
        )
        parts.append(TargetOutput(prepared, np.searchsorted(prepared.places, places)))
    columns = [target.columns(job, part) for part in parts]
    joined = columns[0].with_values(
        np.hstack([each.values for each in columns]), np.hstack([each.noise for each in columns])
    )
    # Where a repeat has replaced one output of a run, only the repeat has them all right.
    ids = np.max([each.ids for each in columns], axis=0)
    table = _Table(parts, replace(joined, ids=ids), places, [each.width for each in columns])
    return table.only(np.argsort(ids))


def _expected(
    job: JobContext, target: Target[Kind], table: _Table, state: OnlineState, config: FitConfig
) -> Mask:
    """Mark the values that have been screened before, or that some contender had forecast."""
    observations, online = table.observations, config.online
    rows = table.rows_of(job, job.view.runs.asked_at(state.turns))
    actual = table.values_at(rows)
    ranges = usual_range(observations.values)
    expected = np.zeros(observations.values.shape, bool)
    expected[np.isin(observations.ids, state.screened)] = True
    for name, forecasts in state.forecasts.items():
        columns = target.fitted_columns(int(name.partition("/")[0]))
        harmless = online.outliers.harmless * norms(ranges[None, columns])
        noises = np.sqrt(observations.noise[rows, columns].sum(axis=1))
        bars = np.maximum(online.unsurprising * np.hypot(forecasts[:, -1], noises), harmless)
        expected[rows[norms(actual[:, columns] - forecasts[:, :-1]) <= bars], columns] = True
    return expected


def _suspects(job: JobContext, table: _Table, expected: Mask, config: FitConfig) -> list[int]:
    """Test an output for outliers only if it has a run that was not ``expected``.

    Only such runs are then suspect, and any that lie far from all the rest: among the first few
    runs, several wild values can hide each other.
    """
    suspects: set[int] = set()
    for part, first in zip(table.parts, np.cumsum([0, *table.widths]), strict=False):
        suspects |= set(part.prepared.runs.disputed)
        if len(surprising := part.rows[~expected[:, first]]):
            runs = part.prepared.runs
            low, middle, high = np.quantile(runs.values, [0.1, 0.5, 0.9])
            far = np.abs(runs.values - middle) > config.online.outliers.far * (high - low)
            ids = np.append(runs.ids[part.prepared.averaging[surprising].indices], runs.ids[far])
            found = suspects_of(job, part.prepared, config, config.online.outliers)
            suspects |= set(found) & set(ids.tolist())
    return sorted(suspects)


def _without_repeated(
    job: JobContext, table: _Table, suspects: Sequence[int], repeats: list[Ask], fewest_runs: int
) -> tuple[_Table, list[int]]:
    """Leave out the suspects that are asked again; return the table, and those still in doubt."""
    asking = {int(label.partition("/")[2]) for label, _ in repeats}
    asked = {id_: again for id_ in suspects if (again := repeat_of(job.view, id_)) is not None}
    # A repeat that has ended, and yet left its run a suspect, has failed. That settles it.
    settled = {id_ for id_, again in asked.items() if not job.view.runs.open[again]}
    kept = np.flatnonzero(~np.isin(table.observations.ids, [*asking, *asked]))
    unconfirmed = [id_ for id_ in suspects if id_ not in settled]
    return table.only(kept) if len(kept) >= fewest_runs else table, unconfirmed
