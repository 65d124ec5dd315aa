"""What online fits remember between rounds, and how their forecasts choose and calibrate them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

import numpy as np

from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Indices, Mask, Matrix, Vector
from ridgeprobe.fitting.band import band_gain
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.posterior import Features
from ridgeprobe.posterior.posterior import Posterior

Kind = TypeVar("Kind", bound=Posterior)
# A fit is borne out once so many fresh runs have missed by under so many deviations, as an RMS.
FRESH_RUNS, FRESH_DEVIATIONS = 10, 2


def _no_ids() -> Indices:
    return np.empty(0, np.intp)


@stored("online-state")
@dataclass(frozen=True)
class OnlineState:
    """``turns`` are the k latest runs that were aimed, counted as ``Runs.asked_at`` does.

    Each contender's ``forecasts`` are (k, m + 1): its predicted means for those runs, and the norm
    of their standard deviations. Its ``hyperparameters`` go back to a search from the prior at
    ``cold_runs`` runs, which also chose the ``logarithmic`` outputs. ``screened`` runs have passed
    the outlier test. ``modes`` holds the ids of each hidden mode's runs, and ``strays`` those
    of the safe runs that are no mode's. ``bounds`` are safe runs outside the main mode, which the
    main fit is still given, since their values bound its own.
    """

    turns: Indices = field(default_factory=_no_ids)
    forecasts: Mapping[str, Matrix] = field(default_factory=dict)
    hyperparameters: Mapping[str, Vector] = field(default_factory=dict)
    cold_runs: int = 0
    logarithmic: Sequence[str] = ()
    screened: Indices = field(default_factory=_no_ids)
    modes: Sequence[Indices] = ()
    strays: Indices = field(default_factory=_no_ids)
    bounds: Indices = field(default_factory=_no_ids)

    def forecasting(
        self, posteriors: Mapping[str, Posterior], first_turn: int, points: Matrix, most: int
    ) -> "OnlineState":
        """Add each posterior's forecasts of the ``points``, and drop older ones beyond ``most``."""
        kept = slice(-max(most, len(points)), None)
        forecasts = {}
        for name, posterior in posteriors.items():
            new = np.column_stack([posterior.mean(points), norms(posterior.std(points))])
            earlier = self.forecasts.get(name, np.full((len(self.turns), new.shape[1]), np.nan))
            forecasts[name] = np.vstack([earlier, new])[kept]
        turns = np.append(self.turns, first_turn + np.arange(len(points)))[kept]
        return replace(self, turns=turns, forecasts=forecasts)


def norms(rows: Matrix) -> Vector:
    """Return each row's length, which neither overflows nor underflows as its squares might."""
    return np.asarray(np.hypot.reduce(np.abs(rows), axis=1))


@dataclass(frozen=True)
class Contender(Generic[Kind]):
    """One quick fit of the runs ``ids``, through some ``features``, and not yet calibrated.

    Before any forecast, that with the least ``cost()`` is preferred.
    """

    posterior: Kind
    ids: Indices
    features: Features
    cost: Callable[[], float]
    hyperparameters: Vector | None = None


@dataclass(frozen=True)
class OnlineFit(Generic[Kind]):
    """The contender whose forecasts were best, with its band scaled to their misses.

    Only such *fresh* runs can bear a fit out where a goal needs it. ``misses`` holds the size of
    each of the latest, with NaN where there was no forecast or no value. ``scores`` holds them
    over their deviations, as forecast, and ``noises`` the part of each miss that is noise.
    ``rivals`` are those that forecast nearly as well. It was fitted to the runs ``ids``.
    """

    posterior: Kind
    rivals: Sequence[Kind]
    misses: Vector
    scores: Vector
    noises: Vector
    ids: Indices
    features: Features

    def borne_out(self, harmless: float = 0) -> bool:
        """Whether enough fresh runs have missed by no more than its band allows.

        A miss that is too small to matter counts as one at most.
        """
        scores = np.where(self.misses < harmless, np.minimum(self.scores, 1), self.scores)
        scores = scores[~np.isnan(scores)]
        return len(scores) >= FRESH_RUNS and bool(np.mean(scores**2) <= FRESH_DEVIATIONS**2)

    def covers(self, points: Matrix, factor: float) -> Mask:
        """Mark the points within this ``factor`` of the range of the runs that it was fitted to."""
        unit = self.posterior.domain.to_unit(points)
        return np.asarray(np.abs(self.features.of(unit)).max(axis=1) <= factor)


def judged(
    contenders: Mapping[str, Contender[Kind]],
    state: OnlineState,
    actual: Matrix,
    noises: Vector,
    least_gain: float,
    config: FitConfig,
) -> OnlineFit[Kind]:
    """Choose by the ``actual`` values at the state's turns, whose known deviations are ``noises``.

    Contenders go by the mean logarithm of their misses, which no one wild run decides. Misses
    that are mostly noise cannot tell them apart, and then they go by their cost.
    """
    online = config.online
    forecasts = {name: state.forecasts[name] for name in contenders if name in state.forecasts}
    misses = {name: norms(actual - each[:, :-1]) for name, each in forecasts.items()}
    known = np.isfinite(list(misses.values())).all(axis=0) if misses else np.zeros(0, bool)
    noisy = known.any() and any(
        np.median(noises[known] / (m[known] + 1e-300)) > 1 for m in misses.values()
    )
    if known.any() and not noisy:
        weights = np.geomspace(online.oldest_weight, 1, int(known.sum()))
        logs = {
            n: np.average(np.log(m[known] + 1e-300), weights=weights) for n, m in misses.items()
        }
        bar = min(logs.values()) + np.log(online.rival)
        ranked = [name for name in sorted(logs, key=logs.__getitem__) if logs[name] <= bar]
    else:
        costs = {name: each.cost() for name, each in contenders.items()}
        bar = min(costs.values()) + online.rival_cost
        ranked = [name for name in sorted(costs, key=costs.__getitem__) if costs[name] <= bar]

    def scores(name: str) -> Vector:
        if name not in forecasts:
            return np.full(len(actual), np.nan)
        deviations = np.maximum(np.hypot(forecasts[name][:, -1], noises), 1e-300)
        return np.asarray(np.minimum(misses[name], online.wildest * deviations) / deviations)

    def calibrated(name: str) -> Kind:
        found = scores(name)
        gain = band_gain(found[~np.isnan(found)], online.band)
        return contenders[name].posterior.widened(
            max(gain, online.noisy_gain if noisy else least_gain)
        )

    best = ranked[0]
    return OnlineFit(
        posterior=calibrated(best),
        rivals=list(map(calibrated, ranked[1:])),
        misses=misses.get(best, np.full(len(actual), np.nan)),
        scores=scores(best),
        noises=noises,
        ids=contenders[best].ids,
        features=contenders[best].features,
    )
