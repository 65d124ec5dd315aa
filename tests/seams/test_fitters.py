"""The contract of `Fitter`, on every entry of both tables."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.running import nrmse
from ridgeprobe.fitting import fitters
from ridgeprobe.fitting.config import QUICK
from ridgeprobe.fitting.data import Data
from ridgeprobe.subspace.findings import Ridge

POINTS, TESTS = np.split(np.random.default_rng(0).uniform(-1, 1, (260, 5)), [60])
FOLDS = [np.arange(0, 6), np.arange(6, 12)]


def f(x):
    return np.sin(x[:, 0]) + x[:, 1] / 2


def fitters_for(data):
    ridge = Ridge(np.eye(5), np.zeros(5), True, additive=np.eye(5))
    regressions = fitters.regressions(data, FOLDS, QUICK.interim())
    return regressions | {
        f"link/{n}": link for n, link in fitters.links(data, ridge, QUICK).items()
    }


SLOPES = np.c_[np.cos(POINTS[10:16, 0]), np.full(6, 0.5), np.zeros((6, 3))]
DATA = replace(Data.plain(POINTS, f(POINTS)), graded=np.arange(10, 16), gradients=SLOPES)
pytestmark = pytest.mark.parametrize("name", fitters_for(DATA))


def cross_fit(name, data):
    return fitters_for(data)[name](data, FOLDS, np.random.default_rng(1), QUICK, None)


def test_a_fold_knows_nothing_of_its_own_values(name):
    # Swapping two of its values keeps the data's range, which may set a warp's limits.
    swapped = replace(DATA, values=DATA.values[[1, 0, *range(2, 60)]])
    fits, others = cross_fit(name, DATA).folds, cross_fit(name, swapped).folds
    assert len(fits) == 2
    assert np.array_equal(fits[0].values(TESTS), others[0].values(TESTS))


def test_it_fits_a_smooth_function_and_does_so_again(name):
    first, second = (cross_fit(name, DATA).finish().values(TESTS) for _ in range(2))
    assert np.array_equal(first, second)
    assert nrmse(first, f(TESTS)) < (1.05 if name == "constant" else 0.3)
