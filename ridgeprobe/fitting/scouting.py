"""Scout an output with a quick process: for its scale, and then for values out of line on it."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Indices, Vector
from ridgeprobe.fitting.config import GPConfig
from ridgeprobe.fitting.data import Data
from ridgeprobe.fitting.gp.likelihood import MarginalLikelihood, inverse, tune
from ridgeprobe.surrogates import Surrogate
from ridgeprobe.surrogates.summary import FEW_HELD_OUT

FEWEST_RUNS, MOST_ROWS = 20, 1500
# An outlier's left-out error is this many typical errors. Honest misfit has heavy tails too: on
# the benchmark's simulators it stays below about ten.
OUTLIER_ERRORS = 14.0
# It also stands this many typical spreads clear of its prediction, or it would do little harm.
OUTLIER_SHARE = 0.25
# Values this many 10-to-90 % ranges from the median would flatten every other in a fit.
GROSS_RANGES = 30.0
# Values this many ranges from it are judged by a process that was tuned without them.
FAR_RANGES = 3.0
PASSES, SCOUTED_ROWS = 3, 250
# Below this ratio of its highest to its lowest twentieth, a fit's own warp reaches the logarithm.
WIDE_RATIO = 20.0


def _scout(config: GPConfig) -> GPConfig:
    """Short waves could pass through the very values that are sought."""
    return replace(config, wavy_inputs=0, evaluations=config.evaluations // 2, small_fit_factor=1)


def scouted(data: Data, rng: Generator, config: GPConfig) -> Surrogate:
    """Return a quick process of standardised values."""
    data, config = data.at_most(SCOUTED_ROWS, rng), _scout(config)
    return MarginalLikelihood(data, config).solve(tune(data, rng, config))[0]


def scouted_cost(raw: Data, rng: Generator, config: GPConfig) -> float:
    """Return minus the log posterior of a quick process, for values in their own units."""
    standard, config = raw.standardised(), _scout(config)
    found = MarginalLikelihood(standard, config)(tune(standard, rng, config))[0]
    return found + len(raw) * float(np.log(standard.scale))


def is_smoother_in_logarithm(data: Data, rng: Generator, config: GPConfig) -> bool:
    """Whether a process explains a positive output better by its logarithm, Jacobian included."""
    low, high = np.quantile(data.values, [0.05, 0.95])
    if len(data) < FEW_HELD_OUT or data.values.min() <= 0 or high < WIDE_RATIO * low:
        return False
    data = data.at_most(SCOUTED_ROWS, rng)
    logarithm = scouted_cost(data.logarithm(), rng, config) + np.log(data.values).sum()
    return bool(logarithm < scouted_cost(data, rng, config))


def find_outliers(runs: Data, rng: Generator, config: GPConfig) -> Indices:
    """Return the rows of suspect values. Nothing but a repeat can prove one wrong."""
    points, values, config = runs.points, runs.values, _scout(config)
    if len(values) < FEWEST_RUNS:
        return np.empty(0, np.intp)
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
    if high == low:
        return np.empty(0, np.intp)
    outlying = np.abs(values - middle) > GROSS_RANGES * (high - low)
    for _ in range(PASSES):
        rows = rng.permutation(np.flatnonzero(~outlying))
        data = Data.plain(points[rows], values[rows]).standardised()
        # A few far values would have the search call everything noise, and so hide in it.
        usual = data.only(
            np.flatnonzero(np.abs(values[rows] - middle) <= FAR_RANGES * (high - low))
        )
        usual = replace(usual, reach=(data.values.min(), data.values.max()))
        raw = tune(usual.at_most(SCOUTED_ROWS, rng), rng, config)
        harmless = OUTLIER_SHARE * (high - low) / 2.5 / data.scale
        parts = np.array_split(np.arange(len(rows)), -(-len(rows) // MOST_ROWS))
        found = [
            part[i] for part in parts for i in _contradicted(data.only(part), raw, harmless, config)
        ]
        if not found:
            break
        outlying[rows[found]] = True
    # So many disagreements are the simulator's own roughness.
    return np.flatnonzero(outlying) if outlying.mean() <= 0.1 else np.empty(0, np.intp)


def _contradicted(data: Data, raw: Vector, harmless: float, config: GPConfig) -> list[int]:
    """Remove the worst run at a time, up to the last that stands out from the rest (Rosner, 1983).

    An outlier spoils its neighbours' errors, so the first of several need not stand out.
    """
    _, factor, weights = MarginalLikelihood(data, config).solve(raw)
    precision = inverse(factor)
    live = np.arange(len(data))
    removed: list[int] = []
    outliers = 0
    while len(removed) < len(data) // 10:
        diagonal = np.maximum(precision.diagonal()[live], 1e-300)
        scores = np.abs(weights[live]) / np.sqrt(diagonal)
        place = int(scores.argmax())
        worst, live = int(live[place]), np.delete(live, place)
        miss = abs(weights[worst]) / diagonal[place]
        column = precision[:, worst] / diagonal[place]
        weights = weights - column * weights[worst]
        precision -= np.outer(column, precision[worst])
        others = np.abs(weights[live]) / np.sqrt(np.maximum(precision.diagonal()[live], 1e-300))
        if miss < harmless:
            break
        removed.append(worst)
        # The 80th percentile of |N(0, 1)| is 1.28.
        if scores[place] > OUTLIER_ERRORS * np.quantile(others, 0.8) / 1.28:
            outliers = len(removed)
    return removed[:outliers]
