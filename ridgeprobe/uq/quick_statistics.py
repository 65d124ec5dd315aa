"""Statistics as smooth, cheap functions of a design: the fits' means, always on the same points."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy
from scipy import special

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.problem.domain import NormalSpace
from ridgeprobe.problem.expressions.evaluation import evaluate
from ridgeprobe.problem.expressions.terms import Statistic, columns_of, is_probability
from ridgeprobe.uq.conditions import margin_of_runs, noisy
from ridgeprobe.uq.moments import figures_of
from ridgeprobe.uq.probability import WithNoise
from ridgeprobe.uq.rare import log_ratios

POINTS = 1024
# A failure counts by degrees, over this share of its margin's deviation. That gives a probability a
# slope even where no point fails, and a bias that the caller corrects.
SMOOTHING = 0.1
# A rare event's points lie about these multiples of its centres, which are at most so far out.
MULTIPLES, FARTHEST_CENTRE = (0.0, 0.7, 1.0, 1.0), 5.0


class _Points(NamedTuple):
    """``points`` have their noise's scores after their inputs."""

    points: Matrix
    log_weights: Vector


class QuickStatistics:
    """Called with a point, it takes the ``statistics`` with the ``chosen`` inputs as there.

    A probability is returned as its log odds. Its points are drawn about any ``centres`` that it
    has, by its text. Where ``crashes`` is positive every event holds, but for those
    ``unless_crashed``, which do not.
    """

    def __init__(
        self,
        statistics: Sequence[Statistic],
        distribution: NormalSpace,
        chosen: Sequence[int],
        posteriors: Mapping[str, GaussianPosterior],
        centres: Mapping[str, Matrix],
        crashes: GaussianPosterior | None,
        unless_crashed: Collection[str],
    ) -> None:
        self._statistics, self._chosen = statistics, list(chosen)
        self._posteriors = posteriors
        self._crashes, self._unless_crashed = crashes, unless_crashed
        space = WithNoise(distribution, len(noisy(posteriors)))
        # The same scores serve in every round, so that a correction of their error carries over.
        with warnings.catch_warnings(action="ignore"):
            engine = scipy.stats.qmc.Sobol(space.dim, rng=0)
            scores = special.ndtri(engine.random(POINTS) + 2.0**-31)
        self._plain = _Points(*space.from_normal(scores))
        self._shifted = {
            text: _about(each, scores, space)
            for text, each in centres.items()
            if each.shape[1:] == (space.dim,) and len(each)
        }

    def __call__(self, design: Vector) -> dict[str, float]:
        moments = [each for each in self._statistics if not is_probability(each)]
        points, runs = self._runs(self._plain, design, columns_of(*moments))
        weights = special.softmax(self._plain.log_weights)
        found = {}
        for each in self._statistics:
            if is_probability(each):
                found[each.text] = self._log_odds(each, design)
            else:
                quantity = evaluate(each.operands[0], points, runs)
                found[each.text] = float(figures_of(each, quantity, weights)[0])
        return found

    def _runs(
        self, sample: _Points, design: Vector, columns: Sequence[str]
    ) -> tuple[Matrix, dict[str, Matrix]]:
        points, scores = np.hsplit(sample.points.copy(), [len(design)])
        points[:, self._chosen] = design[self._chosen]
        runs = {}
        for name in columns:
            posterior = self._posteriors[name]
            runs[name] = posterior.mean(points)
            if noise := posterior.predictor.noise:
                residuals = noise.residuals_at(scores[:, [noisy(self._posteriors).index(name)]])
                runs[name] += noise.stds(posterior.domain.to_unit(points), runs[name]) * residuals
        return points, runs

    def _log_odds(self, statistic: Statistic, design: Vector) -> float:
        sample = self._shifted.get(statistic.text, self._plain)
        points, runs = self._runs(sample, design, columns_of(statistic))
        margins = [margin_of_runs(statistic.operands[0], points, runs)]
        if self._crashes:
            margins.append(self._crashes.mean(points)[:, 0])
        weights = special.softmax(sample.log_weights)
        stds = [np.sqrt(weights @ (each - weights @ each) ** 2) or 1.0 for each in margins]
        own, *crashed = (np.divide(margins, np.c_[stds])).clip(-1e3, 1e3) / SMOOTHING
        scores = np.max([own, *crashed], axis=0)
        if crashed and statistic.text in self._unless_crashed:
            scores = np.minimum(own, -crashed[0])
        failing, safe = special.log_ndtr([scores, -scores]) + sample.log_weights
        return float(np.logaddexp.reduce(failing) - np.logaddexp.reduce(safe))


def _about(centres: Matrix, scores: Matrix, space: NormalSpace) -> _Points:
    lengths = np.maximum(np.linalg.norm(centres, axis=1, keepdims=True), FARTHEST_CENTRE)
    means = np.vstack([each * centres * FARTHEST_CENTRE / lengths for each in MULTIPLES])
    # Sobol' points are even only in runs of consecutive ones.
    labels = np.arange(len(scores)) * len(means) // len(scores)
    shifted = scores + means[labels]
    points, log_weights = space.from_normal(shifted)
    return _Points(
        points, log_weights - log_ratios(shifted, means, np.bincount(labels) / len(labels))
    )
