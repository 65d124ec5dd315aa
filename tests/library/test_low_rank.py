"""Tyagi and Cevher's Algorithm 1, as a strategy."""

import numpy as np
import pytest

from benchmarks import ridges
from benchmarks.running import learn, nrmse
from ridgeprobe import Ball, InvalidInput, Learner, theory
from ridgeprobe.engine.plans import PlanRequest, plan


def solve(ridge, budget, f=None, given_rank=True, **options):
    rank = len(ridge.basis) if given_rank else None
    strategy = {"kind": "low_rank", **options}
    return learn(f or ridge.f, ridge.domain, budget, rank=rank, strategy=strategy, seed=0)[0]


def error(ridge, model):
    points = ridge.test_points(np.random.default_rng(9))
    return nrmse(model.predict(points), ridge.f(points))


def test_the_logistic_needs_no_more_than_the_paper():
    ridge = ridges.logistic(np.random.default_rng(0), 200)
    model = solve(ridge, 6200, centres=20, measurements=290).model
    assert ridge.alignment(model.directions) > 0.9999
    assert list(model.summary.members) == ["grid_spline"]
    assert error(ridge, model) < 1e-3
    # On the sphere the slope is near its value at 0, which is 1/4.
    assert model.summary.conditioning == pytest.approx(1 / 16, rel=0.05)


@pytest.mark.parametrize("solver", ["als", "dantzig", "nuclear", "svt", "admira", "sparcs"])
def test_each_solver_finds_a_shifted_ridge_with_its_own_sizes(solver):
    basis = ridges.haar(np.random.default_rng(1), 1, 20)
    ridge = ridges.Ridge(Ball(20), basis, lambda x: np.sin(2 * (x @ basis[0] + 0.3)))
    learner = solve(ridge, 6000, solver=solver)
    assert ridge.alignment(learner.model.directions) > 0.999
    assert "not_converged" not in [warning.code for warning in learner.warnings]


def test_the_link_errs_as_the_square_of_its_grid_step():
    basis = ridges.haar(np.random.default_rng(1), 1, 10)
    ridge = ridges.Ridge(Ball(10), basis, lambda x: np.sin(3 * x @ basis[0]))
    steps = np.array([0.2, 0.1, 0.05])
    options = {"centres": 5, "measurements": 40, "step": 1e-7}
    errors = [error(ridge, solve(ridge, 400, grid_step=h, **options).model) for h in steps]
    assert np.polyfit(np.log(steps), np.log(errors), 1)[0] > 1.8


@pytest.mark.parametrize(("rank", "budget", "parallelism"), [(1, 460, 1), (2, 900, 1), (2, 900, 7)])
def test_a_grid_that_the_budget_limits_is_asked_once_and_used(rank, budget, parallelism):
    ridge = ridges.quadratic(np.random.default_rng(0), 10, rank)
    strategy = {"kind": "low_rank", "centres": 6, "measurements": 60}
    learner, _ = learn(
        ridge.f, ridge.domain, budget, rank=rank, strategy=strategy, parallelism=parallelism, seed=0
    )
    assert list(learner.model.summary.members) == ["grid_spline"]
    assert error(ridge, learner.model) < 0.02


def test_beyond_rank_three_the_link_is_a_process_and_says_so():
    ridge = ridges.quadratic(np.random.default_rng(0), 12, 4)
    learner = solve(ridge, 2000, given_rank=False, centres=12, measurements=140)
    assert learner.model.rank == 4
    assert "gaussian_process" in learner.model.summary.members
    assert "no_grid" in [warning.code for warning in learner.warnings]


def test_a_failed_run_leaves_the_rest_of_its_measurement_in_use():
    rng = np.random.default_rng(0)
    ridge = ridges.logistic(rng, 40)

    def failing(x):
        # Two measurements in three then hold a failed run.
        return np.where(rng.random(len(x)) < 0.05, np.nan, ridge.f(x))

    model = solve(ridge, 2200, failing, centres=20, measurements=90).model
    assert ridge.alignment(model.directions) > 0.999


@pytest.mark.parametrize("solver", ["rpca", "sparcs"])
def test_completion_survives_sparse_unbounded_noise(solver):
    rng = np.random.default_rng(0)
    ridge = ridges.quadratic(rng, 40, 2)

    def wild(x):
        return ridge.f(x) + 50 * rng.standard_normal(len(x)) * (rng.random(len(x)) < 0.01)

    options = {"sampling": "completion", "centres": 30, "measurements": 1080, "step": 0.01}
    assert (
        ridge.alignment(solve(ridge, 1400, wild, solver=solver, **options).model.directions) > 0.99
    )


@pytest.mark.parametrize(
    ("dim", "budget", "options", "message"),
    [
        (50, 9000, {"solver": "rpca"}, "completion"),
        (200, 500, {"centres": 20, "measurements": 290}, r"needs 58\d\d runs"),
        (200, 9000, {"centres": 20, "measurements": 100}, "219 degrees of freedom"),
        (20_000, 2_000_000, {"centres": 20, "measurements": 30_000}, "at most 3 centres"),
    ],
)
def test_an_impossible_scheme_is_refused_with_numbers_that_work(dim, budget, options, message):
    with pytest.raises(InvalidInput, match=message):
        Learner(Ball(dim), budget, rank=1, strategy={"kind": "low_rank", **options})


@pytest.mark.parametrize("kind", ["anchor", "low_rank"])
def test_a_plan_names_a_budget_that_is_accepted_and_enough(kind):
    found = plan(PlanRequest(inputs=30, rank=2))
    cost = next(cost for cost in found.strategies if cost.strategy == kind)
    ridge = ridges.wave(np.random.default_rng(0), 30)
    Learner(ridge.domain, cost.least, rank=2, strategy={"kind": kind})
    model = learn(ridge.f, ridge.domain, cost.advised, rank=2, strategy={"kind": kind}, seed=0)[
        0
    ].model
    assert found.floor == 56 < cost.least
    assert ridge.alignment(model.directions) > 0.999


def test_the_papers_bounds_scale_as_its_theorems_say():
    small, large = (theory.paper_bounds(dim, 1, 1 / 16) for dim in (10**5, 10**6))
    assert small.centres == large.centres == 384  # 2·log(1/0.05) / (α·ρ²), rounded up.
    assert large.measurements / small.measurements == pytest.approx(10, rel=0.01)
    assert large.step_for_error / small.step_for_error == pytest.approx(10**-0.5, rel=0.01)
