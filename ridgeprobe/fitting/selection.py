"""Hold runs out, try every fitter on them, and blend those that earn a place."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.fitting.config import FitConfig, SelectionConfig
from ridgeprobe.fitting.data import Data
from ridgeprobe.fitting.fitter import CrossFit, Fitter
from ridgeprobe.subspace.anchors import convex_coefficients
from ridgeprobe.surrogates import Blend, Surrogate

FEWEST_HELD_OUT = 4


def make_folds(
    eligible: Indices, runs: int, cover: float, rng: Generator, config: SelectionConfig
) -> list[Indices]:
    """Split some ``eligible`` runs, at most the share ``cover`` of all ``runs``, into folds."""
    count = 8 if runs < config.many_runs else 4
    size = min(-(-runs // 8), max(40, runs // 16), 250)
    chosen = rng.permutation(eligible)[: min(count * size, int(cover * runs))]
    if len(chosen) < FEWEST_HELD_OUT:
        return []
    return list(np.array_split(chosen, min(count, len(chosen))))


@dataclass(frozen=True)
class Selection:
    """Every fitter's fits, and its predictions at the ``held`` runs."""

    data: Data
    folds: Sequence[Indices]
    config: FitConfig
    fits: Mapping[str, CrossFit]
    predictions: Mapping[str, Vector]

    @property
    def held(self) -> Indices:
        return np.concatenate(self.folds)

    @classmethod
    def among(
        cls,
        fitters: Mapping[str, Fitter],
        data: Data,
        folds: Sequence[Indices],
        seed: int,
        config: FitConfig,
    ) -> "Selection":
        fits, predictions = {}, {}
        for name in (name for name in fitters if name not in config.without):
            found = fitters[name](data, folds, np.random.default_rng(seed), config)
            pairs = zip(found.folds, folds, strict=True)
            predicted = np.concatenate([fit.values(data.points[fold]) for fit, fold in pairs])
            if np.isfinite(predicted).all():
                fits[name], predictions[name] = found, predicted
        return cls(data, folds, config, fits, predictions)

    def predicted(self, weights: Mapping[str, float]) -> Vector:
        return np.asarray(sum(weight * self.predictions[name] for name, weight in weights.items()))

    def rmse(self, weights: Mapping[str, float]) -> float:
        return float(np.sqrt(np.mean((self.predicted(weights) - self.data.values[self.held]) ** 2)))

    def weights(self) -> dict[str, float]:
        """Stack the fitters, leaning towards an even blend of the nearly best.

        Weights fitted to a few dozen runs are noisy, and unlike fits err in unlike places.
        """
        names, config = list(self.predictions), self.config.selection
        errors = np.array([self.rmse({name: 1}) for name in names])
        close = errors <= config.close * errors.min()
        rows = [self.predictions[name] for name in names]
        fitted = convex_coefficients([self.data.values[self.held]], rows)[0]
        trust = len(self.held) / (len(self.held) + config.trusted_runs)
        shares = trust * fitted + (1 - trust) * close / close.sum()
        shares[(shares < min(config.least_weight, shares.max())) | (errors > 3 * errors.min())] = 0
        shares = shares / shares.sum() if shares.any() else close / close.sum()
        return {name: float(share) for name, share in zip(names, shares, strict=True) if share}

    def fold_surrogates(self, weights: Mapping[str, float]) -> list[Surrogate]:
        members = zip(*(self.fits[name].folds for name in weights), strict=True)
        return [_blend(fold, weights) for fold in members]

    def finish(self, weights: Mapping[str, float], probe: Matrix) -> Surrogate:
        return _blend([self._vouched_for(name, probe) for name in weights], weights)

    def _vouched_for(self, name: str, probe: Matrix) -> Surrogate:
        """Return the fit to all the runs, or its folds' mean if it strays from them at ``probe``.

        Only the folds were validated, and the last search can end in a worse mode than theirs.
        """
        folds, whole = self.fits[name].folds, self.fits[name].finish()
        values = np.array([fold.values(probe) for fold in folds])
        allowed = self.config.selection.stray**2 * max(
            self.rmse({name: 1}) ** 2, values.var(axis=0).mean()
        )
        if np.mean((whole.values(probe) - values.mean(axis=0)) ** 2) <= allowed:
            return whole
        return Blend(tuple(folds), np.full(len(folds), 1 / len(folds)))


def _blend(members: Sequence[Surrogate], weights: Mapping[str, float]) -> Surrogate:
    if len(members) == 1:
        return members[0]
    return Blend(tuple(members), np.array(list(weights.values())))
