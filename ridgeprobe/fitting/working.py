"""The quick fits that steer a goal from round to round.

Several processes of one output start from their last hyperparameters. Each forecasts the runs
that are asked next. The one whose forecasts were best is used, with its band scaled to their
misses: only such *fresh* runs can bear a fit out where the goal needs it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.fitting.config import FitConfig, GPConfig
from ridgeprobe.fitting.data import Data
from ridgeprobe.fitting.dataset import with_derivatives
from ridgeprobe.fitting.fitters import screen, spanning
from ridgeprobe.fitting.gp.likelihood import MarginalLikelihood, tune
from ridgeprobe.fitting.gp.posterior import Posterior
from ridgeprobe.fitting.outputs import Situation, in_chart, ridge_of
from ridgeprobe.fitting.scouting import WIDE_RATIO
from ridgeprobe.problem.domain import Domain
from ridgeprobe.problem.spec import AnyDomain
from ridgeprobe.surrogates import Features

# A level this many deviations from the runs leaves the warp no freedom on that side anyway.
FARTHEST = 1e3


@stored("track")
@dataclass(frozen=True)
class Track:
    """Each candidate's hyperparameters, from a cold search at ``cold`` runs, and its forecasts.

    A forecast has a row for each of the asked ``turns``: the value, and its rise over a deviation.
    """

    raws: Mapping[str, Vector] = field(default_factory=dict)
    cold: int = 0
    turns: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    forecasts: Mapping[str, Matrix] = field(default_factory=dict)


@dataclass(frozen=True)
class Working:
    """``fresh`` holds the latest forecasts' misses, each over its deviation, of the ``chosen``.

    ``rivals`` has the same for each other candidate whose forecasts were nearly as good.
    """

    candidates: dict[str, tuple[Domain, Posterior]]
    chosen: str
    fresh: Vector
    track: Track
    rivals: Mapping[str, Vector]

    @property
    def posterior(self) -> Posterior:
        return self.candidates[self.chosen][1]

    def unit(self, points: Matrix) -> Matrix:
        return self.candidates[self.chosen][0].to_unit(points)

    def alternatives(self) -> list["Working"]:
        return [replace(self, chosen=name, fresh=fresh) for name, fresh in self.rivals.items()]

    def forecasting(self, first: int, points: Matrix, most: int) -> Track:
        """Return the track with forecasts for ``points``, asked from turn ``first`` on."""
        forecasts, turns = {}, np.append(self.track.turns, first + np.arange(len(points)))[-most:]
        for name, (chart, posterior) in self.candidates.items():
            mean, deviation = replace(posterior, gain=1).moments(chart.to_unit(points))
            low, middle, high = (posterior.values(mean + side * deviation) for side in (-1, 0, 1))
            earlier = self.track.forecasts.get(name, np.full((len(self.track.turns), 2), np.nan))
            forecasts[name] = np.vstack([earlier, np.column_stack([middle, (high - low) / 2])])[
                -most:
            ]
        return replace(self.track, turns=turns, forecasts=forecasts)


def working_fit(
    now: Situation,
    output: int,
    rows: Indices,
    kinds: Mapping[str, GPConfig],
    charts: int,
    track: Track | None,
    config: FitConfig,
    levels: Sequence[float],
) -> Working:
    """Fit these ``rows`` of the pool with each of the ``kinds``, in up to this many ``charts``.

    ``levels`` are the thresholds that matter, so no logarithm or warp may put them out of reach.
    """
    track, rng, candidates, raws = track or Track(), now.round_rng(), {}, {}
    if len(rows) > config.working.cold_growth * track.cold:
        track = replace(track, raws={}, cold=len(rows))
    values, costs = now.pool.values[rows, output], {}
    low, high = np.quantile(values, [0.05, 0.95])
    logarithmic = bool(min([values.min(), *levels]) > 0 and high > WIDE_RATIO * low)
    ridged = now.findings.outputs[output].ridge is not None
    for place, chart in enumerate(
        list[AnyDomain](now.view.spec.domain.charts)[: 1 if ridged else charts]
    ):
        if chart.undefined(now.view.points(now.pool.ids[rows])).any():
            continue
        own = in_chart(now, output, chart)
        data = replace(Data.plain(own.pool.unit[rows], values), spans=chart.spans)
        places = dict(zip(own.pool.ids[rows].tolist(), range(len(rows)), strict=True))
        data = with_derivatives(own.view, own.findings, output, data, places)
        data = (data.logarithm() if logarithmic else data).standardised()
        for label, features, along in _views(own, output, data, config):
            reach = (
                (np.log(levels) if logarithmic else np.array(levels)) - data.offset
            ) / data.scale
            seen = replace(
                data.through(features, along), reach=tuple(reach.clip(-FARTHEST, FARTHEST))
            )
            for kind, gp in kinds.items():
                name = f"{kind}/{place}/{label}"
                likelihood, raws[name] = _tuned(seen, gp, track.raws.get(name), rng, config)
                process, costs[name] = likelihood.solve(raws[name])[0], likelihood(raws[name])[0]
                candidates[name] = (
                    chart,
                    Posterior(process, features, data.offset, data.scale, logarithmic),
                )
    ranked = _best(
        track, now.view.values[now.view.runs.asked_at(track.turns), output], costs, config
    )
    for name, fresh in ranked.items():
        belief = config.working.trusted_runs
        gain = float(np.sqrt((fresh @ fresh + belief) / (len(fresh) + belief)))
        candidates[name] = candidates[name][0], replace(candidates[name][1], gain=gain)
    chosen = next(iter(ranked))
    return Working(dict(candidates), chosen, ranked.pop(chosen), replace(track, raws=raws), ranked)


def _views(
    now: Situation, output: int, data: Data, config: FitConfig
) -> list[tuple[str, Features, Matrix]]:
    """Offer a ridge's directions, and the inputs themselves unless they are too many beside it."""
    ridge, dim, views = ridge_of(now, output, data), data.points.shape[1], []
    if ridge:
        views.append(("ridge", spanning(ridge.basis, data.points), ridge.basis))
    if not ridge or (not ridge.binding and len(data) > dim):
        many = dim > config.selection.screen_above
        kept = screen(data, config.selection.screen_to) if many else np.arange(dim)
        spans = np.array([data.points.min(axis=0), data.points.max(axis=0)])
        spans = np.where(np.ptp(spans, axis=0) > 1e-9, spans, np.asarray(data.spans))
        along = data.active_directions(config.selection.gradient_features)
        views.append(("inputs", Features(along[:0], kept, spans[:, kept]), along))
    return views


def _tuned(
    data: Data, gp: GPConfig, start: Vector | None, rng: Generator, config: FitConfig
) -> tuple[MarginalLikelihood, Vector]:
    # A goal looks far beyond its runs, where the band must keep widening.
    gp = replace(gp, reach=None)
    if data.points.shape[1] > config.shared.cubic_above_inputs:
        gp = replace(gp, degrees=min(gp.degrees, 3))
    likelihood = MarginalLikelihood(data.at_most(max(gp.tuning_rows, len(data)), rng), gp)
    if start is None or len(start) != len(likelihood.prior.start()):
        return likelihood, tune(
            data, rng, replace(gp, small_fit_factor=min(gp.small_fit_factor, 2))
        )
    return likelihood, likelihood.minimised(start, config.working.evaluations)


def _best(
    track: Track, values: Vector, costs: dict[str, float], config: FitConfig
) -> dict[str, Vector]:
    """Return the best candidate and its rivals, each with its misses over its deviations.

    They go by the logarithm of recent misses, which no one wild run decides; or by likelihood.
    """
    misses = {
        name: np.abs(values - track.forecasts[name][:, 0])
        for name in costs
        if name in track.forecasts
    }
    known = np.isfinite(list(misses.values())).all(axis=0) if misses else np.zeros(0, bool)
    if not known.any():
        return dict.fromkeys(sorted(costs, key=costs.__getitem__), np.empty(0))
    weights = np.geomspace(config.working.oldest_weight, 1, int(known.sum()))
    logs = {
        n: np.average(np.log(miss[known] + 1e-300), weights=weights) for n, miss in misses.items()
    }
    return {
        name: np.minimum(
            misses[name][known] / np.maximum(track.forecasts[name][known, 1], 1e-300),
            config.working.wildest,
        )
        for name in sorted(logs, key=logs.__getitem__)
        if logs[name] <= min(logs.values()) + np.log(config.working.rival)
    }
