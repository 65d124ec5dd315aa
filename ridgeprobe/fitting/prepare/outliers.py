"""Find the values that the other runs contradict. Nothing but a repeat can prove one wrong."""

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Indices, Vector
from ridgeprobe.fitting.config import GPConfig, OutlierConfig
from ridgeprobe.fitting.fitters.gp.likelihood import MarginalLikelihood, inverse, tune
from ridgeprobe.fitting.fitters.gp.single import scouting
from ridgeprobe.fitting.observations import Observations, is_constant

# More runs than this are tested in parts, since the test is cubic in its rows.
MOST_ROWS = 1500
# The 80th percentile of |N(0, 1)|. That of the errors measures their size, whatever their tails.
NORMAL_80TH = 1.28


def find_outliers(
    runs: Observations, rng: Generator, gp: GPConfig, config: OutlierConfig
) -> Indices:
    """Return the rows of suspect values."""
    values, none = runs.y, np.empty(0, np.intp)
    if len(values) < config.fewest_runs or is_constant(values):
        return none
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
    if high == low:
        return none
    distances, gp = np.abs(values - middle), scouting(gp)
    outlying = distances > config.gross * (high - low)
    for _ in range(config.passes):
        rows = rng.permutation(np.flatnonzero(~outlying))
        standard, transform = runs.only(rows).standardised()
        # A few far values would have the search call everything noise, and so hide in it.
        usual = standard.only(np.flatnonzero(distances[rows] <= config.far * (high - low)))
        raw = tune(usual, rng, gp)
        harmless = config.harmless * (high - low) / transform.scale
        found = [
            rows[part[_contradicted(standard.only(part), raw, harmless, gp, config)]]
            for part in np.array_split(np.arange(len(rows)), -(-len(rows) // MOST_ROWS))
        ]
        if not any(map(len, found)):
            break
        outlying[np.concatenate(found)] = True
    return np.flatnonzero(outlying) if outlying.mean() <= config.most_share else none


def _contradicted(
    runs: Observations, raw: Vector, harmless: float, gp: GPConfig, config: OutlierConfig
) -> Indices:
    """Remove the worst run at a time, up to the last that stands out from the rest (Rosner, 1983).

    An outlier spoils its neighbours' errors, so the first of several need not stand out. With the
    precision Q = K⁻¹ and α = Qy, run i's leave-one-out miss is αᵢ / Qᵢᵢ, with variance 1 / Qᵢᵢ.
    """
    _, factor, weights = MarginalLikelihood(runs, gp).solve(raw)
    precision, live = inverse(factor), np.arange(len(runs))

    def scores() -> Vector:
        diagonal = np.maximum(precision.diagonal()[live], 1e-300)
        return np.asarray(np.abs(weights[live]) / np.sqrt(diagonal))

    removed: list[int] = []
    outliers = 0
    while len(removed) < int(config.most_share * len(runs)):
        place = int(scores().argmax())
        score, worst = scores()[place], int(live[place])
        pivot = max(precision[worst, worst], 1e-300)
        if abs(weights[worst]) / pivot < harmless:
            break
        removed.append(worst)
        live, column = np.delete(live, place), precision[:, worst] / pivot
        weights = weights - column * weights[worst]
        precision -= np.outer(column, precision[worst])
        if score > config.typical_errors * np.quantile(scores(), 0.8) / NORMAL_80TH:
            outliers = len(removed)
    return np.array(removed[:outliers], np.intp)
