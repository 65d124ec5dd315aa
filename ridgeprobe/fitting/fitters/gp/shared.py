"""Fit any number of columns through their principal components, with one search for all."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Indices, Vector
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.fitters.fitter import CrossFit, Fitter
from ridgeprobe.fitting.fitters.gp.shared_likelihood import Components, SharedLikelihood
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.posterior import Features
from ridgeprobe.posterior.modes import Modes


def shared_gp(features: Features, directions: int) -> Fitter[Modes]:
    """Return the fitter of a kernel in these ``features``, and in so many learnt ``directions``."""

    def fitter(
        observations: Observations,
        folds: Sequence[Indices],
        rng: Generator,
        config: FitConfig,
        start: Any,
    ) -> CrossFit[Modes]:
        """No fold helps choose its own components, directions or hyperparameters."""
        search = _Search(observations, features, directions, rng, config)
        nothing = np.empty(0, np.intp)
        held = np.concatenate([nothing, *folds])
        # With enough runs that no fold holds, one search serves all the folds.
        once = len(observations) - len(held) >= config.gp.tuning_rows
        tunings = [search.tuned(hidden) for hidden in ([held] if folds and once else folds)]

        def nearer(index: int, rows: Indices) -> Modes:
            return search.conditioned(*tunings[index % len(tunings)], rows)

        def finish() -> Modes:
            warm = tunings[-1][1] if tunings else None
            return search.conditioned(*search.tuned(nothing, warm), nothing)

        return CrossFit([nearer(index, fold) for index, fold in enumerate(folds)], finish, nearer)

    return fitter


class _Search:
    """Tunes and conditions on all the runs but some ``hidden`` ones."""

    def __init__(
        self,
        observations: Observations,
        features: Features,
        directions: int,
        rng: Generator,
        config: FitConfig,
    ) -> None:
        self._observations = observations
        self._order = rng.permutation(len(observations))
        self._features, self._directions = features, directions
        self._gp, self._shared = config.gp, config.shared
        if len(features.columns) > config.shared.cubic_above_inputs:
            self._gp = replace(config.gp, degrees=3)

    def tuned(self, hidden: Indices, start: Vector | None = None) -> tuple[Components, Vector]:
        gp, shared = self._gp, self._shared
        table = self._seen(hidden, gp.conditioning_rows).values
        components = Components.of(table, shared.components, shared.faintest)
        likelihood = self._likelihood(components, self._seen(hidden, gp.tuning_rows))
        # Few runs are cheap, and get a longer search.
        thrift = np.clip(gp.tuning_rows / len(self._order) / 2, 1, gp.small_fit_factor)
        evaluations = round(gp.evaluations * shared.effort * thrift)
        if start is None:
            return components, likelihood.minimised(likelihood.start(), evaluations)
        return components, likelihood.minimised(start, evaluations // 2)

    def conditioned(self, components: Components, raw: Vector, hidden: Indices) -> Modes:
        seen = self._seen(hidden, self._gp.conditioning_rows)
        return self._likelihood(components, seen).solve(raw)

    def _seen(self, hidden: Indices, most: int) -> Observations:
        return self._observations.only(self._order[~np.isin(self._order, hidden)][:most])

    def _likelihood(self, components: Components, seen: Observations) -> SharedLikelihood:
        return SharedLikelihood(
            seen, components, self._features, self._directions, self._gp, self._shared
        )
