"""The contract of `Fitter`, on every entry of both tables, for one column and for several."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.running import nrmse
from ridgeprobe.fitting.config import QUICK
from ridgeprobe.fitting.fitters import roster
from ridgeprobe.fitting.observations import Derivatives, Observations
from ridgeprobe.posterior.modes import Modes
from ridgeprobe.subspace.findings import Ridge, Slopes

POINTS, TESTS = np.split(np.random.default_rng(0).uniform(-1, 1, (260, 5)), [60])
FOLDS = [np.arange(0, 6), np.arange(6, 12)]
GRADIENTS = np.c_[np.cos(POINTS[10:16, 0]), np.full(6, 0.5), np.zeros((6, 3))]


def f(x):
    return np.column_stack([np.sin(x[:, 0]) + x[:, 1] / 2, x[:, 0] * x[:, 2], x[:, 3]])


def fitters_for(observations):
    ridge = Ridge(np.eye(5), np.zeros(5), True, additive=np.eye(5))
    links = roster.links(observations, ridge, QUICK)
    regressions = roster.regressions(observations, FOLDS, QUICK.interim())
    return regressions | {f"link/{name}": link for name, link in links.items()}


ONE = replace(
    Observations.of(POINTS, f(POINTS)[:, 0]),
    derivatives=Derivatives(Slopes.none(5), np.arange(10, 16), GRADIENTS),
)
SEVERAL = Observations.of(POINTS, f(POINTS))
pytestmark = pytest.mark.parametrize(
    ("name", "runs"),
    [pytest.param(name, runs, id=name) for runs in (ONE, SEVERAL) for name in fitters_for(runs)],
)


def cross_fit(name, runs):
    fits = fitters_for(runs)[name](runs, FOLDS, np.random.default_rng(1), QUICK, None)
    return fits.mapped(Modes.of)


def test_a_fold_knows_nothing_of_its_own_values(name, runs):
    # Swapping two of its values keeps the data's range, which may set a warp's limits.
    swapped = replace(runs, values=runs.values[[1, 0, *range(2, 60)]])
    fits, others = cross_fit(name, runs).folds, cross_fit(name, swapped).folds
    assert len(fits) == 2
    assert np.array_equal(fits[0].columns(TESTS), others[0].columns(TESTS))


def test_it_fits_a_smooth_function_and_does_so_again(name, runs):
    first, second = (cross_fit(name, runs).finish().columns(TESTS) for _ in range(2))
    assert np.array_equal(first, second)
    assert nrmse(first, f(TESTS)[:, : runs.width]) < (1.05 if name == "constant" else 0.3)
