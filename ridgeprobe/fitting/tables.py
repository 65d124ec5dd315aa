"""Fit the columns of a table together, and validate the fit with its reduction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.data import Data
from ridgeprobe.fitting.dataset import Dataset
from ridgeprobe.fitting.fitters import screen, spanning
from ridgeprobe.fitting.folds import make_folds, parts_of
from ridgeprobe.fitting.gp.shared import Components, SharedLikelihood
from ridgeprobe.subspace.anchors import convex_coefficients
from ridgeprobe.subspace.findings import Ridge
from ridgeprobe.surrogates import Features
from ridgeprobe.surrogates.modes import Modes

SHARED, PROJECTED = "shared_process", "projected_process"
# How many leading components vote on which inputs are kept, where there are too many.
SCREENED_COMPONENTS = 4


@dataclass(frozen=True)
class TableFit:
    """The fit of all the runs, and each fold's. ``predicted`` and ``variances`` are held out."""

    whole: Modes
    folds: Sequence[Modes]
    predicted: Matrix
    variances: Matrix
    members: dict[str, float]

    def __add__(self, other: "TableFit") -> "TableFit":
        return TableFit(
            self.whole + other.whole,
            list(map(Modes.__add__, self.folds, other.folds)),
            self.predicted + other.predicted,
            self.variances + other.variances,
            self.members | other.members,
        )

    def through(self, matrix: Matrix) -> "TableFit":
        folds = [fold @ matrix for fold in self.folds]
        predicted, variances = self.predicted @ matrix, self.variances @ matrix**2
        return TableFit(self.whole @ matrix, folds, predicted, variances, self.members)


def table_folds(dataset: Dataset, rng: Generator, config: FitConfig) -> list[Indices]:
    """Inputs are screened on runs that no fold holds."""
    cover = 0.5 if dataset.data.points.shape[1] > config.selection.screen_above else 1.0
    selection = replace(config.selection, folds=config.shared.folds)
    return make_folds(dataset.eligible, dataset.groups, cover, rng, selection)


@dataclass(frozen=True)
class Table:
    """Centred ``values``, a row for each of the dataset's. ``most`` components are kept."""

    dataset: Dataset
    values: Matrix
    most: int
    folds: Sequence[Indices]
    seed: int
    config: FitConfig

    @property
    def held(self) -> Indices:
        return np.concatenate([self.dataset.ids[:0], *self.folds])

    def error(self, found: TableFit) -> float:
        """Return the held-out error over the values' spread, or 0 if nothing is held out."""
        misses = np.sum((found.predicted - self.values[self.held]) ** 2) / max(len(self.held), 1)
        return float(np.sqrt(misses / (np.sum(self.values**2) / len(self.values) or 1)))

    def fit(self, ridge: Ridge | None) -> tuple[TableFit, Ridge | None]:
        """Return the link of the ``ridge`` if it does well enough, or a regression and None."""
        selection, points = self.config.selection, self.dataset.data.points
        if ridge is None:
            return self._regression(), None
        link = self._blend(spanning(ridge.basis, points))
        if ridge.binding or self.error(link) < selection.ridge_good_enough:
            return link, ridge
        rival = self._regression()
        return (
            (rival, None)
            if self.error(rival) < selection.clearly * self.error(link)
            else (link, ridge)
        )

    def _regression(self) -> TableFit:
        data, config = self.dataset.data, self.config
        kept = np.arange(data.points.shape[1])
        if len(kept) > config.selection.screen_above:
            seen = np.setdiff1d(np.arange(len(data)), self.held)
            components = Components.of(self.values[seen], SCREENED_COMPONENTS, config.shared)
            most = config.selection.screen_to // len(components.sizes)
            scores = components.scores(self.values[seen]).T
            kept = np.unique(
                np.concatenate([screen(Data.plain(data.points[seen], z), most) for z in scores])
            )
        return self._blend(Features(data.points[:0], kept).within(data.spans))

    def _blend(self, bounded: Features) -> TableFit:
        config, dim = self.config, len(bounded.columns) + len(bounded.directions)
        fits = [self._cross_fit(SHARED, bounded, 0)]
        if not self.folds or PROJECTED in config.without or dim < 2:
            return fits[0]
        fits.append(self._cross_fit(PROJECTED, bounded, config.shared.directions))
        shares = self.stacked([fit.predicted for fit in fits], self.values[self.held])
        same = np.eye(self.values.shape[1])
        scaled = (
            replace(fit.through(share * same), members=dict.fromkeys(fit.members, float(share)))
            for fit, share in zip(fits, shares, strict=True)
            if share
        )
        return reduce(TableFit.__add__, scaled)

    def stacked(self, predictions: Sequence[Matrix], actual: Matrix) -> Vector:
        shares = convex_coefficients([actual.ravel()], [each.ravel() for each in predictions])[0]
        shares[shares < self.config.selection.least_weight] = 0
        return np.asarray(shares / shares.sum())

    def _cross_fit(self, name: str, bounded: Features, directions: int) -> TableFit:
        """No fold helps choose its own components, directions or hyperparameters."""
        points, config, rng = (
            self.dataset.data.points,
            self.config,
            np.random.default_rng(self.seed),
        )
        order, gp, shared = rng.permutation(len(points)), config.gp, config.shared
        if len(bounded.columns) > shared.cubic_above_inputs:
            gp = replace(gp, degrees=3)

        def others(rows: Indices, most: int) -> Indices:
            return order[~np.isin(order, rows)][:most]

        def components_without(rows: Indices) -> Components:
            return Components.of(self.values[others(rows, gp.conditioning_rows)], self.most, shared)

        def likelihood(components: Components, rows: Indices) -> SharedLikelihood:
            table = self.values[rows]
            return SharedLikelihood(
                points[rows], table, components, bounded, directions, gp, shared
            )

        def tuned(components: Components, rows: Indices, start: Vector | None = None) -> Vector:
            found = likelihood(components, others(rows, gp.tuning_rows))
            thrift = np.clip(gp.tuning_rows / len(points) / 2, 1, gp.small_fit_factor)
            evaluations = round(gp.evaluations * shared.effort * thrift)
            if start is None:
                return found.minimised(found.start(), evaluations)
            return found.minimised(start, evaluations // 2)

        once = len(points) - len(self.held) >= gp.tuning_rows
        parts = config.selection.parts if len(points) < config.selection.many_runs else 1
        raw, fits, moments = None, [], [np.empty((2, 0, self.values.shape[1]))]
        for fold in self.folds:
            if raw is None or not once:
                components = components_without(hidden := self.held if once else fold)
                raw = tuned(components, hidden)
            moments.append(np.empty((2, len(fold), self.values.shape[1])))
            for part in parts_of(fold, self.dataset.groups, parts):
                fit = likelihood(components, others(fold[part], gp.conditioning_rows)).solve(raw)
                at = points[fold[part]]
                moments[-1][:, part] = fit.columns(at), fit.column_variances(at)
            fits.append(fit)
        components = components_without(none := order[:0])
        raw = tuned(components, none, raw)
        whole = likelihood(components, others(none, gp.conditioning_rows)).solve(raw)
        predicted, variances = np.concatenate(moments, axis=1)
        return TableFit(whole, fits, predicted, variances, {name: 1.0})
