"""Analyses state their error: that of the sampling, and that of the surrogate."""

import numpy as np
from scipy import stats

from benchmarks.running import learn
from ridgeprobe import Box, Input, Learner, Space


def inside(true, interval):
    return interval[0] <= true <= interval[1]


def test_indices_of_a_heavy_tailed_product_stay_in_order_and_their_intervals_hold():
    spreads = np.expm1(np.square([1.2, 0.8, 0.4]))
    space = Space([Input("lognormal", mean=1, std=spread**0.5) for spread in spreads])
    model, held = learn(lambda x: x.prod(axis=1), space, 50, seed=0)[0].model, []
    whole = np.prod(1 + spreads) - 1
    totals = spreads * (whole + 1) / (1 + spreads) / whole
    for seed in range(6):
        found = model.sobol(seed=seed)
        assert all(0 <= a <= b <= 1 for a, b in zip(found.first, found.total, strict=True))
        held += map(inside, totals, found.total_interval)
        held += map(inside, spreads / whole, found.first_interval)
    assert np.mean(held) > 0.8


def test_a_poor_fit_has_wide_intervals_and_a_close_one_narrow_ones():
    def f(x):
        return np.sin(3 * x[:, 0]) + 2 * x[:, 1] ** 2 * x[:, 2] + np.abs(x[:, 3] - 0.4)

    values, widths, held = f(stats.qmc.Sobol(4, rng=0).random(2**16)), {}, []
    for runs in (16, 90):
        for seed in range(3):
            points = np.random.default_rng(seed).random((runs, 4))
            table = {"points": points, "values": f(points)}
            model = Learner(Box([0] * 4, [1] * 4), 0, observations=table, seed=seed).model
            found = model.distribution(quantiles=[0.9])
            held.append(inside(values.mean(), found.mean_interval))
            held.append(inside(values.std(), found.std_interval))
            held.append(inside(np.quantile(values, 0.9), found.quantile_intervals["0.9"]))
            widths[runs] = np.ptp(found.mean_interval)
    assert np.mean(held) > 0.75 and 0 < 4 * widths[90] < widths[16] < values.std()
