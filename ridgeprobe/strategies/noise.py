"""Measure a simulator's noise along a short line, after Moré and Wild (2011)."""

from decimal import Decimal

import numpy as np

from ridgeprobe.base.arrays import Vector
from ridgeprobe.problem.ball import on_sphere
from ridgeprobe.problem.view import JobView
from ridgeprobe.strategies.costs import NOISE_RUNS
from ridgeprobe.strategies.moves import Centre
from ridgeprobe.strategies.script import Script, ask, give_up, wait

# Over the first length a cubic fits any smooth function to rounding. The second is for output so
# coarse that it does not change over the first.
LENGTHS = (5e-4, 5e-2)
DEGREE = 3
# With this many significant digits or fewer, values were rounded for printing.
PRINTED_DIGITS = 12


def measure_noise(
    view: JobView, centre: Centre, outputs: Vector, runs: int = NOISE_RUNS
) -> Script[Vector]:
    """Return each output's noise, as a standard deviation."""
    # Rounding errors repeat along evenly spaced points; multiples of the golden ratio are not.
    places = 2 * (np.arange(1, 3 * runs + 1) * (np.sqrt(5) - 1) / 2 % 1) - 1
    direction = on_sphere(view.rng("noise"), 1, view.dim)
    for line, length in enumerate(LENGTHS):
        taken, values = np.zeros(1), centre.values[None]
        for attempt, chosen in enumerate(places.reshape(3, runs)):
            wanted = chosen[: runs + 1 - len(taken)]
            if not len(wanted):
                break
            block = view.dense(centre.unit + length * wanted[:, None] * direction)
            answer = yield from ask(f"noise/{runs}/{line}/{attempt}", lambda: block)  # noqa: B023
            yield from wait("noise")
            told = answer.values[:, outputs]
            good = ~np.isnan(told).any(axis=1)
            taken = np.append(taken, wanted[good])
            values = np.vstack([values, told[good]])
        if len(taken) < DEGREE + 3:
            yield from give_up("successes")
        if all(len(set(column)) > 2 for column in values.T):
            break
    return np.array([max(scatter(taken, column), resolution(column)) for column in values.T])


def scatter(places: Vector, values: Vector) -> float:
    """Return the spread about a cubic, leaving out one value if it alone is far off."""

    def about_cubic(kept: Vector) -> float:
        design = np.vander(places[kept], DEGREE + 1)
        level = values[kept] - np.median(values)
        misses = level - design @ np.linalg.lstsq(design, level)[0]
        return float(np.linalg.norm(misses) / np.sqrt(kept.sum() - DEGREE - 1))

    whole = about_cubic(np.ones(len(values), bool))
    trimmed = min(about_cubic(kept) for kept in ~np.eye(len(values), dtype=bool))
    return 3 * trimmed if trimmed < whole / 100 else whole


def resolution(values: Vector) -> float:
    """Return the rounding error of the values: as printed, in single precision, or in double."""
    size = float(np.median(np.abs(values)))
    quantum = float(np.spacing(size))
    if size < 1e38 and np.abs(values).max() < 1e38 and np.all(values.astype(np.float32) == values):
        quantum = max(quantum, float(np.spacing(np.float32(size))))
    decimals = [Decimal(repr(float(value))).normalize().as_tuple() for value in values if value]
    if len(set(values)) > 2 and np.median([len(d.digits) for d in decimals]) <= PRINTED_DIGITS:
        exponents = sorted(int(decimal.exponent) for decimal in decimals)
        quantum = max(quantum, 10.0 ** exponents[len(exponents) // 3])
    return float(quantum / np.sqrt(12))
