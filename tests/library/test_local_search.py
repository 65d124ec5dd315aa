"""Steps on polynomials about the best run, and searches that start again."""

import numpy as np
import pytest
from scipy import optimize

from benchmarks.running import learn
from ridgeprobe import Box
from ridgeprobe.acquisition.local_search import LocalConfig, LocalProblem, LocalRegion, LocalSearch
from ridgeprobe.fitting.online.local_polynomial import fit_local_polynomials
from ridgeprobe.goals.ranking import Ranking

LEAST = {"kind": "optimum", "minimize": "y"}


def bowl(dim):
    """Its axes span a factor of 4, and follow no input. It is least at 0.3."""
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(dim, dim)))[0]
    return lambda x: np.sum(((x - 0.3) @ turn * np.geomspace(1, 4, dim)) ** 2, axis=1)


def test_a_polynomial_has_the_value_slope_and_curvature_of_a_quadratic():
    rng, f = np.random.default_rng(0), bowl(4)
    moves, metric = rng.uniform(-0.5, 0.5, (40, 4)), np.diag([1, 2, 0.5, 1])
    changes = f(moves) - f(np.zeros((1, 4)))
    (fit,) = fit_local_polynomials(moves, changes[:, None], metric, None)
    move = np.full(4, 0.3)
    value, gradient = fit.change(move)
    assert value == pytest.approx(-f(np.zeros((1, 4)))[0], rel=1e-2)
    assert gradient == pytest.approx(
        optimize.approx_fprime(move, lambda z: fit.change(z)[0], 1e-5), abs=1e-3
    )
    assert np.linalg.eigvalsh(fit.hessian()) == pytest.approx(2 * np.geomspace(1, 16, 4), rel=0.02)
    assert fit.std(move) < 0.01 < fit.std(100 * move)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("seed", range(3))
def test_steps_reach_a_curved_limit_from_beyond_it(sign, seed):
    rng, box = np.random.default_rng(seed), Box([-1] * 8, [1] * 8)
    slopes, limits = np.linspace(-1, 2, 8), np.array([[-np.inf, -np.inf], [np.inf, 0.25]])

    def f(x):
        return np.column_stack([sign * x @ slopes, np.sum((x - 0.4) ** 2, axis=1)])

    points, region = box.draw(rng, 16), LocalRegion.first(8, 0.25)
    for turn in range(22):
        ranking = Ranking(f(points), np.array([sign]), limits, np.ones(len(points), bool))
        problem = LocalProblem(box, points, ranking.values, sign, limits, ranking.order, {})
        search = LocalSearch(problem, region, turn > 0, LocalConfig())
        points, region = np.vstack([points, search.round(0, 4, rng)]), search.adapted()
    true = 0.4 * slopes.sum() - 0.5 * np.linalg.norm(slopes)
    assert ranking.feasible and ranking.costs[ranking.best] == pytest.approx(true, abs=0.01)


def test_a_turned_bowl_takes_ten_runs_an_input():
    f, box = bowl(12), Box([-1] * 12, [1] * 12)
    answer = learn(f, box, 120, goal=LEAST, parallelism=4, seed=0)[0].answer
    assert answer.values["y"] < 0.01 * f(np.zeros((1, 12)))[0]


def test_a_known_cost_is_computed_beside_the_polynomials():
    f, box = bowl(6), Box([-1] * 6, [1] * 6)
    goal = LEAST | {"minimize": "x0", "subject_to": [{"output": "y", "upper": 1}]}
    answer = learn(f, box, 70, goal=goal, parallelism=4, seed=0)[0].answer
    limit = {"type": "ineq", "fun": lambda x: 1 - f(x[None])}
    true = optimize.minimize(lambda x: x[0], np.full(6, 0.3), constraints=limit).fun
    assert answer.feasible and answer.point[0] == pytest.approx(true, abs=0.03)


def test_a_limit_out_of_reach_wastes_no_run_on_one_point():
    goal, made = LEAST | {"subject_to": [{"output": "sum", "lower": 7}]}, []

    def f(x):
        made.extend(x)
        return np.column_stack([np.sum(x**2, axis=1), x.sum(axis=1)])

    learn(f, Box([-1] * 6, [1] * 6), 30, goal=goal, outputs=["y", "sum"], noise=0, seed=0)
    assert len(np.unique(np.round(made, 8), axis=0)) == 30


def test_a_ridge_of_many_inputs_takes_little_more_than_its_gradients():
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(100, 2)))[0]

    def f(x):
        a, b = (x @ axes).T
        return (a - 1) ** 2 + np.cosh(a + b) - 1

    answer = learn(f, Box([-1] * 100, [1] * 100), 1000, goal=LEAST, parallelism=4, seed=0)[0].answer
    assert next(step.runs for step in answer.history if step.value < 1e-3) < 300
    assert answer.converged and answer.runs < 450


def test_with_budget_to_spare_it_lists_distinct_optima():
    def f(x):
        return (x[:, 0] ** 2 - 0.36) ** 2 + 0.03 * x[:, 0] + 0.2 * x[:, 1] ** 2

    # Restarts are random, and about one job in eight misses the shallower basin.
    options = {"goal": LEAST, "parallelism": 4}
    learners = (learn(f, Box([-1, -1], [1, 1]), 200, seed=seed, **options)[0] for seed in range(3))
    learner = next(each for each in learners if len(each.answer.optima) > 1)
    answer, slope = learner.answer, np.polynomial.Polynomial([0.03, -1.44, 0, 4])
    assert [each.point[0] for each in answer.optima] == pytest.approx(slope.roots()[::2], abs=0.02)
    assert answer.converged and answer.id == answer.optima[0].id and answer.runs < 200
    assert "2 distinct local optima" in answer.text and "local optimum" in learner.model.report()


def test_one_basin_is_listed_once_and_costs_few_more_runs():
    answer = learn(bowl(3), Box([-1] * 3, [1] * 3), 200, goal=LEAST, parallelism=4, seed=0)[
        0
    ].answer
    assert answer.converged and [each.id for each in answer.optima] == [answer.id]
    assert answer.runs < 100
