"""The kinds of simulator that the Gaussian process is built for, and the choice among fits."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import synthetic
from benchmarks.running import nrmse
from ridgeprobe.fitting.config import FULL
from ridgeprobe.fitting.fitters.fitter import CrossFit
from ridgeprobe.fitting.fitters.gp.likelihood import MarginalLikelihood
from ridgeprobe.fitting.fitters.gp.single import cross_fit_gp, fit_gp
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.fitting.selection import Selection
from ridgeprobe.posterior import Constant
from ridgeprobe.posterior.transform import OutputTransform


def gp_error(f, points, tests, rng):
    runs, transform = Observations.of(points, f(points)).standardised()
    return nrmse(transform.inverse(fit_gp(runs, rng, FULL).values(tests)), f(tests))


@pytest.mark.parametrize(
    ("make", "runs", "error"), [(synthetic.additive, 280, 0.03), (synthetic.sparse, 200, 3e-4)]
)
def test_wavy_sums_and_a_few_inputs_among_many_are_fitted_closely(make, runs, error):
    problem, rng = make(), np.random.default_rng(0)
    points, tests = np.split(rng.uniform(-1, 1, (runs + 500, len(problem.lower))), [runs])
    assert gp_error(problem.f, points, tests, rng) < error


@pytest.mark.parametrize("seed", [0, 2])
def test_a_smooth_function_is_not_left_to_the_rough_term(seed):
    f, rng = synthetic.friedman, np.random.default_rng(seed)
    points, tests = 2 * rng.beta(0.7, 0.7, (270, 5)) - 1, rng.uniform(-1, 1, (500, 5))
    assert gp_error(f, points, tests, rng) < 2e-4


def test_waves_are_not_taken_for_noise():
    def f(x):
        return np.sin(14 * x @ [0.8, 0.6]) * np.cos(7 * x @ [-0.6, 0.8])

    rng = np.random.default_rng(1)
    points, tests = np.split(rng.uniform(-1, 1, (800, 2)), [300])
    assert gp_error(f, points, tests, rng) < 0.1


@pytest.mark.parametrize(("whole", "used"), [(0.15, 0.15), (5.0, 0.05)])
def test_a_final_fit_that_strays_from_its_folds_gives_way_to_them(whole, used):
    def fitter(*_):
        return CrossFit([Constant(0.0), Constant(0.1)], lambda: Constant(whole))

    data = Observations.of(np.eye(4), np.array([0.1, -0.1, 0.2, 0.0]))
    empty = Selection(data, np.arange(4).reshape(2, 2), data.points, 0, FULL)
    final = empty.with_fitters({"fit": fitter}).blend.whole().column(0)
    assert final.values(data.points) == pytest.approx([used] * 4)


def test_the_likelihoods_gradient_holds_for_runs_beyond_the_span():
    rng = np.random.default_rng(0)
    points = rng.normal(0, 0.8, (25, 3))
    likelihood = MarginalLikelihood(
        Observations.of(points, points.sum(axis=1)).standardised()[0], FULL.gp
    )
    start = likelihood.prior.start(noise=1)
    for raw in (start + 0.01, start + rng.normal(0, 0.4, len(start))):
        changes = [likelihood(raw + h)[0] - likelihood(raw - h)[0] for h in 1e-5 * np.eye(len(raw))]
        assert likelihood(raw)[1] == pytest.approx(np.divide(changes, 2e-5), abs=1e-4)


def test_one_search_serves_every_fold_however_few_the_runs():
    rng = np.random.default_rng(0)
    points = rng.uniform(-1, 1, (60, 2))
    config = replace(FULL, gp=replace(FULL.gp, tuning_rows=40))
    runs, folds = Observations.of(points, points.sum(axis=1)), np.split(np.arange(12), 4)
    fit = cross_fit_gp(runs, folds, rng, config, None).finish()
    assert nrmse(fit.values(points), runs.y) < 0.01


@pytest.mark.parametrize("size", [1e-140, 1, 1e145])
def test_a_logarithmic_transform_holds_at_any_size(size):
    rng = np.random.default_rng(0)
    values = size * rng.lognormal(sigma=2, size=400)
    transform = OutputTransform.standardising(values, logarithmic=True)
    assert transform.inverse(transform.forward(values)) / values == pytest.approx(1)
    flat = transform.predictor(Constant(0.0), floor=1.0)
    assert flat.stds(np.zeros((1, 1))) / np.median(values) == pytest.approx(2, rel=0.15)
