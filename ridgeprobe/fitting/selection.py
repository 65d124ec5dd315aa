"""Try every fitter on held-out runs, and blend those that earn a place."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.data import Data
from ridgeprobe.fitting.fitter import CrossFit, Fitter
from ridgeprobe.fitting.folds import parts_of
from ridgeprobe.subspace.anchors import convex_coefficients
from ridgeprobe.surrogates import Blend, Surrogate


@dataclass(frozen=True)
class Selection:
    """Every fitter's fits, and its means and variances at the ``held`` runs.

    ``groups`` labels the runs that are held out together.
    """

    data: Data
    folds: Sequence[Indices]
    groups: Indices
    seed: int
    config: FitConfig
    fits: Mapping[str, CrossFit] = field(default_factory=dict)
    predictions: Mapping[str, Vector] = field(default_factory=dict)
    variances: Mapping[str, Vector] = field(default_factory=dict)

    @cached_property
    def held(self) -> Indices:
        return np.concatenate(self.folds)

    def trying(
        self, fitters: Mapping[str, Fitter], config: FitConfig, starts: Mapping[str, Any]
    ) -> "Selection":
        """Return the selection with these fitters too, in place of any of the same name."""
        fits, predictions, variances = dict(self.fits), dict(self.predictions), dict(self.variances)
        for name in (name for name in fitters if name not in config.without):
            rng = np.random.default_rng(self.seed)
            found = fitters[name](self.data, self.folds, rng, config, starts.get(name))
            moments = np.hstack([self._held_out(found, index) for index in range(len(self.folds))])
            if np.isfinite(moments).all():
                fits[name], (predictions[name], variances[name]) = found, moments
        return replace(self, fits=fits, predictions=predictions, variances=variances)

    def _held_out(self, found: CrossFit, index: int) -> Matrix:
        """A fit that lacks fewer runs is more like the final one, so its error is nearer that's."""
        fold, config = self.folds[index], self.config.selection
        nearer = found.nearer if len(self.data) < config.many_runs else None
        moments = np.empty((2, len(fold)))
        for part in parts_of(fold, self.groups, config.parts if nearer else 1):
            fit = nearer(index, fold[part]) if nearer else found.folds[index]
            points = self.data.points[fold[part]]
            moments[:, part] = fit.values(points), fit.variances(points)
        return moments

    def predicted(self, weights: Mapping[str, float]) -> Vector:
        return np.asarray(sum(weight * self.predictions[name] for name, weight in weights.items()))

    def rmse(self, weights: Mapping[str, float]) -> float:
        return float(np.sqrt(np.mean((self.predicted(weights) - self.data.values[self.held]) ** 2)))

    @cached_property
    def errors(self) -> dict[str, float]:
        return {name: self.rmse({name: 1}) for name in self.predictions}

    @cached_property
    def error(self) -> float:
        return self.rmse(self.weights)

    @cached_property
    def weights(self) -> dict[str, float]:
        """Stack the fitters, leaning towards an even blend of the nearly best.

        Weights fitted to a few dozen runs are noisy, and unlike fits err in unlike places.
        """
        names, config = list(self.predictions), self.config.selection
        errors = np.array(list(self.errors.values()))
        close = errors <= config.close * errors.min()
        rows = [self.predictions[name] for name in names]
        fitted = convex_coefficients([self.data.values[self.held]], rows)[0]
        trust = len(self.held) / (len(self.held) + config.trusted_runs)
        shares = trust * fitted + (1 - trust) * close / close.sum()
        shares[(shares < min(config.least_weight, shares.max())) | (errors > 3 * errors.min())] = 0
        shares = shares / shares.sum() if shares.any() else close / close.sum()
        return {name: float(share) for name, share in zip(names, shares, strict=True) if share}

    def fold_surrogates(self) -> list[Surrogate]:
        members = zip(*(self.fits[name].folds for name in self.weights), strict=True)
        return [self._blend(fold) for fold in members]

    def finish(self, probe: Matrix) -> Surrogate:
        return self._blend([self._vouched_for(name, probe) for name in self.weights])

    def _vouched_for(self, name: str, probe: Matrix) -> Surrogate:
        """Return the fit to all the runs, or its folds' mean if it strays from them at ``probe``.

        Only the folds were validated, and the last search can end in a worse mode than theirs.
        """
        folds, whole = self.fits[name].folds, self.fits[name].finish()
        values = np.array([fold.values(probe) for fold in folds])
        scatter = max(self.errors[name] ** 2, values.var(axis=0).mean())
        gap = np.mean((whole.values(probe) - values.mean(axis=0)) ** 2)
        if gap <= self.config.selection.stray**2 * scatter:
            return whole
        return Blend(tuple(folds), np.full(len(folds), 1 / len(folds)))

    def _blend(self, members: Sequence[Surrogate]) -> Surrogate:
        if len(members) == 1:
            return members[0]
        return Blend(tuple(members), np.array(list(self.weights.values())))
