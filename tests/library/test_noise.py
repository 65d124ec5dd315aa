"""Replicates and a stated noise reach the likelihoods."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.running import nrmse
from ridgeprobe import Box, Curve, Learner
from ridgeprobe.fitting.config import FULL
from ridgeprobe.fitting.fitters.gp.likelihood import MarginalLikelihood
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.fitting.prepare.replicates import agree, replicate_variances

CUBE = Box([0] * 3, [1] * 3)


def f(x):
    return np.sin(4 * x[:, 0]) + x[:, 1] * np.cos(3 * x[:, 2])


def fitted(points, values, **options):
    runs = {"points": points, "values": values}
    return Learner(CUBE, 0, observations=runs, seed=0, **options).model


@pytest.mark.parametrize("seed", range(3))
def test_many_replicates_pin_the_mean_at_their_point(seed):
    rng = np.random.default_rng(seed)
    points = np.vstack([rng.random((30, 3)), np.full((100, 3), 0.6)])
    values = rng.normal(f(points), 0.2)
    model = fitted(points, values)
    assert model.predict(points[-1]) == pytest.approx(values[30:].mean(), abs=0.02)
    assert 0.015 < model.std(points[-1]) < 0.06 < model.std(points[:30]).mean()


def test_a_negative_run_among_positive_means_rules_the_logarithm_out():
    points = np.repeat(np.random.default_rng(0).random((30, 3)), 2, axis=0)
    values = np.exp(4 * points[:, 0]) + np.tile([-1.5, 1.5], 30)
    model = fitted(points, values)
    assert values.min() < 0 and not model.summary.logarithmic and model.error.nrmse < 0.3


@pytest.mark.parametrize("size", [None, 4], ids=["scalar", "curve"])
def test_a_stated_noise_is_not_passed_through(size):
    points = np.random.default_rng(0).random((40, 3))
    values = np.outer(f(points), np.arange(1, 5)) if size else f(points)
    outputs = [Curve(name="y", size=size) if size else "y"]
    exact, smoothed = (fitted(points, values, noise=n, outputs=outputs) for n in (None, 0.6))
    assert nrmse(exact.predict(points), values) < 0.01 < nrmse(smoothed.predict(points), values) / 2


def test_a_mean_of_replicates_conditions_as_they_would_singly():
    rng, config = np.random.default_rng(0), replace(FULL.gp, output_warp_spread=0)
    points, counts = rng.uniform(-1, 1, (12, 3)), rng.integers(1, 5, 12)
    rows = np.repeat(np.arange(12), counts)
    values = rng.normal(f(points[rows]), 0.2)
    singly = replace(Observations.of(points[rows], values), noise=np.full((len(rows), 1), 0.03))
    means = Observations.of(points, np.bincount(rows, values) / counts)
    means = replace(means, counts=counts, noise=0.03 / counts[:, None])
    raw, tests = MarginalLikelihood(means, config).prior.start(noise=1), rng.uniform(-1, 1, (9, 3))
    first, second = (MarginalLikelihood(each, config).solve(raw)[0] for each in (singly, means))
    assert first.values(tests) == pytest.approx(second.values(tests), abs=1e-5)
    assert first.variances(tests) == pytest.approx(second.variances(tests), rel=1e-4)


def test_each_row_has_its_own_noise_as_far_as_its_replicates_show():
    rows = np.repeat([0, 1, 2], [400, 400, 1])
    values = np.random.default_rng(0).normal(5, np.array([1, 3, 9])[rows])
    assert replicate_variances(values, rows, rows) == pytest.approx([1, 9, 5], rel=0.2)
    assert replicate_variances(0.1 * rows, rows, rows) is None


@given(st.floats(1e-100, 1e100))
def test_a_repeat_is_judged_in_units_of_the_noise(unit):
    assert not agree(0, unit, scale=2 * unit, noise=0)
    assert agree(0, unit, scale=2 * unit, noise=unit / 2)
