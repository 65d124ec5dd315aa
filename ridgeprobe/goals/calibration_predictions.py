"""Predictions of the real system: the simulator over the posterior, and its discrepancy."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.base.fields import Notice
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.online.residuals import Residuals
from ridgeprobe.fitting.online.unmeasured import UnmeasuredFit, fit_unmeasured
from ridgeprobe.goals.calibration_answer import ENDS, Explanation
from ridgeprobe.goals.goal import Evidence
from ridgeprobe.posterior.posterior import Posterior
from ridgeprobe.problem.curve import Curve
from ridgeprobe.problem.expressions.scope import Scope
from ridgeprobe.problem.questions.calibration import in_words
from ridgeprobe.problem.questions.calibration_answer import Band, RealPrediction
from ridgeprobe.uq.discrepancy import along_curve, scaled_settings
from ridgeprobe.uq.likelihood import FitPair

# All the predictions together take about this many numbers, though no fewer than so many draws.
DRAWN_NUMBERS, FEWEST_DRAWS = 10_000_000, 200
# A band is never expected to be narrower than this share of the prediction's size.
FINEST_BAND = 1e-3
# A prediction is rough if the fits' doubt is over this share of its variance.
ROUGH = 0.5


class Predictions:
    """Measured entries come from the calibration's own ``fits``, and others from fits of their own.

    ``shares`` holds, for each prediction, the fits' greatest share of the variance of an output's
    band.
    """

    def __init__(
        self,
        scope: Scope,
        target: Residuals,
        evidence: Evidence[Posterior],
        fits: FitPair,
        explained: Explanation,
        config: FitConfig,
        rng: Generator,
    ) -> None:
        self._scope, self._target, self._fits, self._explained = scope, target, fits, explained
        experiments = target.experiments
        self._others = self._unmeasured(evidence, config) if experiments.predict_at else {}
        numbers = scope.layout.width * len(experiments.predicted)
        self._samples = explained.samples[: max(DRAWN_NUMBERS // (numbers or 1), FEWEST_DRAWS)]
        self.listed, self.shares = list[RealPrediction](), np.zeros(len(experiments.predicted))
        for row, setting in enumerate(experiments.predicted):
            bands = {}
            for name, real, std in self._at(setting):
                draws = real + std * rng.standard_normal((len(real), 1))
                bands[name] = _band(real.mean(axis=0), draws, scope.curves.get(name))
                doubt, least = np.mean(std**2), FINEST_BAND**2 * np.mean(real**2) + 1e-300
                share = doubt / (doubt + real.var(axis=0).mean() + least)
                self.shares[row] = max(self.shares[row], share)
            self.listed.append(RealPrediction(conditions=experiments.predict_at[row], values=bands))

    @property
    def warnings(self) -> Iterator[Notice]:
        for name in (name for name, (_, fit) in self._others.items() if fit is None):
            message = f"{name!r} is not predicted: it failed in most of the latest runs."
            yield Notice(code="rough_prediction", message=message)
        if (self.shares > ROUGH).any():
            conditions = in_words(self.listed[int(self.shares.argmax())].conditions)
            message = (
                f"The prediction{conditions and f' at {conditions}'} is unsure mostly for lack of "
                "runs there, and not of data: extend the job with a larger budget."
            )
            yield Notice(code="rough_prediction", message=message)

    def _unmeasured(
        self, evidence: Evidence[Posterior], config: FitConfig
    ) -> dict[str, tuple[Indices, UnmeasuredFit | None]]:
        """Return the entries of each output that have no readings, with their fit."""
        layout, ids, found = self._scope.layout, evidence.observations.ids, {}
        fit = self._fits.local or evidence.fits[0]
        results = cache(lambda: list(map(evidence.results, ids)))
        for place, name in enumerate(layout.names):
            every, scaled = np.arange(layout.size(place)), self._target.scaled.get(name)
            if len(entries := np.setdiff1d(every, scaled.entries) if scaled else every):
                rows = (np.array(each[name], float) for each in results())
                values = np.array([np.broadcast_to(row, len(every))[entries] for row in rows])
                own = fit_unmeasured(
                    fit.posterior.domain, evidence.points, values, np.isin(ids, fit.ids), config
                )
                found[name] = entries, own
        return found

    def _at(self, setting: Vector) -> Iterator[tuple[str, Matrix, Matrix]]:
        """Yield each output's draws, but for the fits' errors, and those errors' deviations."""
        layout, experiments = self._scope.layout, self._target.experiments
        points = experiments.under(setting[None], self._samples)
        ends = np.cumsum([len(each.entries) for each in self._target.scaled.values()])[:-1]
        parts = np.split(_moments(self._fits, points), ends, axis=2)
        measured = dict(zip(self._target.scaled, parts, strict=True))
        for place, name in enumerate(layout.names):
            real, std = moments = np.empty((2, len(points), layout.size(place)))
            if name in self._others:
                entries, fit = self._others[name]
                if fit is None:
                    continue
                moments[:, :, entries] = fit.moments(points)
            if scaled := self._target.scaled.get(name):
                moments[:, :, scaled.entries] = scaled.scale * measured[name]
                real[:, scaled.entries] += scaled.level
                along = along_curve(readings := experiments.readings[name])
                across = scaled_settings(self._scope.domain, experiments, setting[None])
                places = np.hstack([along, np.tile(across, (len(along), 1))])
                real += self._explained.draws[name].at(places, len(points)) * readings.usual_std(
                    real
                )
            yield name, real, std


def _moments(fits: FitPair, points: Matrix) -> Matrix:
    """Return the (2, n, columns) means and deviations."""
    found = np.empty((2, len(points), fits.all_runs.predictor.basis.shape[1]))
    for index, rows, _ in fits.choices(points, 1):
        posterior = fits.posteriors[index]
        found[:, rows] = posterior.mean(points[rows]), posterior.std(points[rows])
    return found


def _band(mean: Vector, draws: Matrix, curve: Curve | None) -> Band:
    figures = np.vstack([mean, np.quantile(draws, ENDS, axis=0)])
    middle, lower, upper = (figures if curve else figures[:, 0]).tolist()
    return Band(
        mean=middle,
        lower=lower,
        upper=upper,
        at=curve.axis.values if curve and curve.axis else None,
    )
