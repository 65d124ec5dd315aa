"""Simulators as they are: failing, wild, rounded, constant, and in awkward units."""

import numpy as np
import pytest

from benchmarks import ridges
from benchmarks.running import learn, nrmse
from ridgeprobe import Box, JobFailed, Learner
from ridgeprobe.problem.results import read_results
from ridgeprobe.problem.spec import Spec
from tests.library.test_learning import CUBE, codes, cube, fresh
from tests.support import jobs

SPOILERS = {
    "random failures": lambda y, rng: np.where(rng.random(len(y)) < 0.05, np.nan, y),
    "overflows": lambda y, rng: np.where(rng.random(len(y)) < 0.03, np.inf, y),
    "wild values": lambda y, rng: y + 500 * (rng.random(len(y)) < 0.015),
    "six digits": lambda y, rng: np.array([float(f"{value:.6g}") for value in y]),
    "single precision": lambda y, rng: y.astype(np.float32),
}


@pytest.mark.parametrize("name", SPOILERS)
def test_a_ridge_is_found_through(name):
    ridge = ridges.wave(rng := np.random.default_rng(2), 50)
    learner, _ = learn(lambda x: SPOILERS[name](ridge.f(x), rng), ridge.domain, 350, seed=1)
    points, model = ridge.test_points(rng), learner.model
    assert ridge.alignment(model.directions) > 0.999
    assert nrmse(model.predict(points), ridge.f(points)) < 0.03
    assert (model.summary.failures.count > 0) == (name in ("random failures", "overflows"))
    assert ("wild_values" in codes(learner)) == (name == "wild values")


def test_a_region_of_failures_is_learnt_avoided_and_reported():
    failed = []

    def f(x):
        failed.extend(x[:, 0] > x[:, 1])
        return np.where(x[:, 0] > x[:, 1], np.nan, np.sin(2 * x[:, 2]) + np.abs(x[:, 3]))

    learner, _ = learn(f, cube(6), 240, seed=0)
    failures = learner.model.summary.failures
    assert sorted(failures.inputs[:2]) == [0, 1]
    assert failures.share == pytest.approx(0.5, abs=0.1)
    assert np.mean(failed[120:]) < 0.15
    assert "failure_region" in codes(learner)


def test_when_every_run_fails_the_job_stops_early():
    asked = []
    with pytest.raises(JobFailed, match="runs failed"):
        learn(lambda x: asked.extend(x) or np.full(len(x), np.nan), cube(50), 5000)
    assert len(asked) < 60


def test_a_constant_output_has_rank_zero():
    learner, runs = learn(lambda x: 192.53 + x[:, 0] - x[:, 0], CUBE, 500, seed=0)
    assert (learner.model.rank, learner.model.sensitivity.any()) == (0, False)
    assert learner.model.predict(fresh(CUBE)) == pytest.approx(192.53)
    assert "constant_output" in codes(learner)
    assert runs < 250


@pytest.mark.parametrize(("offset", "scale"), [(1e12, 1), (0, 1e-15)])
@pytest.mark.full_fit
def test_units_do_not_matter(offset, scale):
    lower = np.geomspace(6e-9, 19, jobs.DIM)
    box = Box([*lower, 2], [*3 * lower, 2], scales=["linear", "log"] * 6 + ["log"])

    def f(x):
        assert (x[:, -1] == 2).all()
        return offset + scale * jobs.ridge(box.to_unit(x))

    model = learn(f, box, 120, seed=0)[0].model
    assert nrmse(model.predict(fresh(box)) - offset, f(fresh(box)) - offset) < 0.02
    assert model.directions[0, -1] == model.sensitivity[-1] == 0


def test_repeated_observations_fit_and_do_not_flatter_the_error():
    rng, points = np.random.default_rng(0), fresh(cube(3), 40)
    values = np.sin(points.sum(axis=1)) + 0.2 * rng.standard_normal(40)
    observations = {
        "points": np.vstack([points, points, points * (1 - 1e-13)]),
        "values": np.r_[values, values, values + 0.01],
    }
    error = Learner(cube(3), 0, observations=observations, seed=0).model.error
    assert 0.15 < error.rmse < 0.4


def test_observations_far_outside_do_not_stand_in_for_runs():
    far = {"points": 10 + fresh(cube(2), 13), "values": np.arange(13.0)}
    learner, runs = learn(lambda x: x[:, 0] + x[:, 1], cube(2), 30, observations=far, seed=0)
    assert "outside_domain" in codes(learner)
    assert runs > 12
    assert learner.model.predict([0.5, 0.2]) == pytest.approx(0.7, abs=0.01)


def test_an_observation_does_not_hide_a_broken_simulator():
    learner, runs = Learner(cube(2), 200, observations={"points": [[0, 0]], "values": [1]}), 0
    with pytest.raises(JobFailed, match="runs failed"):
        while not learner.done:
            ids, _ = learner.ask()
            runs += learner.tell(ids, [None] * len(ids)).accepted
    assert runs < 100


def test_a_failures_gradient_is_dropped():
    spec = Spec(domain=cube(2), budget=5, gradients=True)
    told = read_results(spec, 2, [None, 1.5], [[0, 0], [3, 4]])
    assert np.array_equal(told.gradients[:, 0], [[np.nan, np.nan], [3, 4]], equal_nan=True)


def test_a_stated_noise_may_dwarf_the_output():
    model = learn(lambda x: 1e-9 * x[:, 0], cube(2), 14, noise=1e150, seed=0)[0].model
    assert np.isfinite(model.std([0, 0]))
