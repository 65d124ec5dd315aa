"""What `auto` and `anchor` learn, and how few runs they take."""

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks import ridges, synthetic
from benchmarks.running import learn, nrmse
from ridgeprobe import Ball, Box, JobFailed, Learner
from ridgeprobe.base import archive
from ridgeprobe.engine import step
from ridgeprobe.engine.step import STATE_VERSION
from tests.support import jobs

CUBE = Box(jobs.BOX["lower"], jobs.BOX["upper"])


def cube(dim):
    return Box([-1] * dim, [1] * dim)


def fresh(domain, count=500):
    return domain.from_unit(np.random.default_rng(77).uniform(-1, 1, (count, len(domain.free))))


def codes(learner):
    return {warning.code for warning in learner.warnings}


@pytest.mark.parametrize(
    ("make", "budget", "error"),
    [
        (lambda rng: ridges.logistic(rng, 200), 300, 1e-3),
        (lambda rng: ridges.wave(rng, 100), 400, 1e-2),
        (lambda rng: ridges.wave(rng, 2000, active=12), 500, 1e-2),
        (lambda rng: ridges.gaussians(rng, 40, 4), 700, 2e-2),
    ],
    ids=["logistic", "physical units", "sparse", "additive"],
)
def test_an_exact_ridge_and_its_rank_are_found_near_the_floor(make, budget, error):
    ridge = make(rng := np.random.default_rng(11))
    learner, runs = learn(ridge.f, ridge.domain, budget, seed=5)
    points, model = ridge.test_points(rng), learner.model
    assert runs <= budget
    assert (model.rank, model.summary.strategy) == (len(ridge.basis), "anchor")
    assert ridge.alignment(model.directions) > 0.9999
    assert nrmse(model.predict(points), ridge.f(points)) < error


@pytest.mark.parametrize("seed", [7, 9])
def test_heavy_noise_hides_no_direction(seed):
    ridge = ridges.quadratic(rng := np.random.default_rng(seed), 60)
    noisy = learn(lambda x: ridge.f(x) + rng.normal(0, 0.01, len(x)), ridge.domain, 2400, seed=seed)
    assert noisy[0].model.rank == 5
    assert ridge.alignment(noisy[0].model.directions) > 0.99


@pytest.mark.parametrize("seed", [24, 72])
def test_a_direction_that_is_faint_at_the_first_centres_is_found(seed):
    ridge = ridges.quadratic(rng := np.random.default_rng(seed), 120)
    deviation = 0.01 / 120**1.5
    noisy = learn(
        lambda x: ridge.f(x) + deviation * rng.standard_normal(len(x)), ridge.domain, 800, seed=seed
    )
    assert noisy[0].model.rank == 5
    assert ridge.alignment(noisy[0].model.directions) > 0.99


@pytest.mark.parametrize(("dim", "seed"), [(30, 0), (60, 9)])
def test_a_direction_that_is_faint_at_every_centre_of_a_ball_is_found(dim, seed):
    ridge = ridges.quadratic(rng := np.random.default_rng([dim, seed]), dim)

    def noisy(x):
        return ridge.f(x) + 0.01 / dim**1.5 * rng.standard_normal(len(x))

    model = learn(noisy, ridge.domain, 15 * dim, strategy={"kind": "anchor"}, seed=seed)[0].model
    assert model.rank == 5
    assert ridge.alignment(model.directions) > 0.98


@pytest.mark.full_fit
def test_a_regression_claims_the_error_that_it_has():
    problem = synthetic.kinked()
    box = Box(problem.lower, problem.upper)
    model, points = learn(problem.f, box, 150, seed=0)[0].model, fresh(box)
    misses = model.predict(points) - problem.f(points)
    error = nrmse(model.predict(points), problem.f(points))
    assert error < 0.35
    assert 0.6 < model.error.nrmse / error < 2
    assert np.mean(np.abs(misses) < 1.96 * model.std(points)) > 0.88
    # The band covers 95 % of the held-out misses, whose tails at a kink lie well beyond their RMS.
    assert model.std(points).mean() < 2 * model.error.rmse
    assert model.summary.learning_curve[-1].runs < model.summary.forecast.runs
    assert np.shape(model.summary.directions_std) == model.directions.shape


def test_a_function_with_no_structure_gets_a_warning():
    rng = np.random.default_rng(0)
    learner, _ = learn(lambda x: rng.standard_normal(len(x)), cube(20), 80, seed=0)
    assert learner.model.error.nrmse > 0.85
    assert "no_structure" in codes(learner)


def test_tolerance_stops_a_job_early_on_validated_error():
    def f(x):
        return np.exp(x[:, 0] / 2) + x[:, 1] * x[:, 2]

    learner, runs = learn(f, cube(5), 2000, tolerance=0.05, seed=0)
    assert runs < 150
    assert nrmse(learner.model.predict(fresh(cube(5))), f(fresh(cube(5)))) < 0.05


def test_outputs_share_their_runs_and_one_may_fail_alone():
    def f(x):
        return np.c_[jobs.ridge(x), np.sin(x[:, 0] + x[:, 5]), np.full(len(x), np.nan)]

    learner, runs = learn(f, CUBE, 150, outputs=["a", "b", "c"], seed=0)
    jobs.assert_learnt(learner.models["a"])
    assert learner.models["b"].sensitivity[[0, 5]] == pytest.approx([0.5, 0.5], abs=0.01)
    assert runs <= 150
    assert "output_failed" in codes(learner)


def test_a_clients_gradients_find_a_ridge_in_fewer_runs_than_inputs():
    basis = ridges.haar(np.random.default_rng(0), 2, 300)
    box = Box([0] * 300, np.linspace(1, 50, 300))
    learner = Learner(box, 60, gradients=True, seed=0)
    while not learner.done:
        ids, points = learner.ask()
        first, second = basis @ box.to_unit(points).T
        slopes = np.c_[np.cos(first) * second, np.sin(first) + 1] @ basis / box.half_widths
        learner.tell(ids, (np.sin(first) + 1) * second, slopes)
    assert ridges.Ridge(box, basis, None).alignment(learner.model.directions) > 0.99999
    assert learner.model.error.nrmse < 0.02


def test_gradients_in_the_wrong_units_get_a_warning():
    points = fresh(box := Box([0] * 3, [1, 100, 1e4]), 60)
    values = np.sin(box.to_unit(points)).sum(axis=1)
    slopes = np.cos(box.to_unit(points))
    for given, wrong in ((slopes, True), (slopes / box.half_widths, False)):
        observations = {"points": points, "values": values, "gradients": given}
        learner = Learner(box, 0, gradients=True, observations=observations, seed=0)
        assert learner.model.error.nrmse < 0.1
        assert ("gradients_disagree" in codes(learner)) == wrong


def test_decisions_do_not_depend_on_the_order_of_results():
    asked = []
    for order in (1, -1):
        learner, seen = Learner(CUBE, 100, strategy={"kind": "anchor"}, seed=3), []
        while not learner.done:
            ids, points = learner.ask()
            seen.append(points)
            learner.tell(ids[::order], jobs.ridge(points)[::order])
        asked.append(np.vstack(seen))
    assert np.array_equal(*asked)


def test_rounds_fill_the_users_machines_and_leave_a_straggler_behind():
    learner = Learner(cube(4), 160, parallelism=16, strategy={"kind": "regression"}, seed=0)
    ids, points = learner.ask()
    learner.tell(ids[1:], np.abs(points[1:]).sum(axis=1))
    following, _ = learner.ask()
    assert len(ids) % 16 == len(following) % 16 == 0 < len(following)


@pytest.mark.full_fit
def test_finish_fits_what_there_is_and_extend_reuses_it():
    learner = Learner(CUBE, 100, strategy={"kind": "regression"}, seed=0)
    ids, points = learner.ask(8)
    learner.tell(ids, jobs.ridge(points))
    assert learner.finish().summary.runs_used == 8
    learner.extend(110)
    while not learner.done:
        more, points = learner.ask()
        assert not set(more) & set(ids)
        learner.tell(more, jobs.ridge(points))
    assert 8 < learner.model.summary.runs_used <= 110
    assert learner.model.error.nrmse < 0.05


@pytest.mark.parametrize("domain", [Ball(1), Ball(3), cube(1), cube(30)], ids=str)
@pytest.mark.parametrize("budget", [1, 2, 5, 13])
def test_the_smallest_jobs_end_with_a_model(domain, budget):
    learner, runs = learn(lambda x: x[:, 0] ** 2 + x[:, -1], domain, budget, seed=0)
    assert runs <= budget
    assert np.isfinite(learner.model.std(np.zeros(domain.dim)))


def test_sensitivities_lie_within_their_stated_errors_even_for_an_exact_fit():
    model = learn(lambda x: x[:, 0] + x[:, 1] ** 2, cube(12), 150, seed=0)[0].model
    # The mean squared slopes are 1 and 4/3.
    misses = np.abs(model.sensitivity[:2] - [3 / 7, 4 / 7])
    assert np.all(misses < 3 * np.array(model.summary.sensitivity_std[:2]))
    assert max(model.summary.sensitivity_std) < 0.02


def test_a_step_uses_one_blas_thread_and_restores_the_callers(monkeypatch):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    seen, search = [], step.search
    monkeypatch.setattr(step, "search", lambda *given: seen.append(threads()) or search(*given))
    with threadpool_limits(2):
        Learner(CUBE, 100).ask()
        assert (seen, threads()) == ([{1}], {2})


@pytest.mark.parametrize("kind", ["auto", "low_rank"])
def test_a_requeued_run_with_the_same_result_changes_nothing(kind):
    ridge = ridges.wave(np.random.default_rng(0), 14)

    def f(points):
        """A run at a time: BLAS rounds a batch's last bits otherwise than a single point's."""
        return np.concatenate([ridge.f(point[None]) for point in points])

    learner, runs = learn(
        f,
        ridge.domain,
        250 if kind == "auto" else 900,
        strategy={"kind": kind},
        rank=2,
        seed=1,
    )
    before = learner.model.summary
    for id_ in (runs - 1, runs - 70, 15)[:: 2 if kind == "auto" else 1]:
        learner.requeue([id_])
        ids, points = learner.ask()
        learner.tell(ids, f(points))
        assert (ids.tolist(), learner.done, learner.model.summary) == ([id_], True, before)
    assert before.strategy == kind.replace("auto", "anchor")


def test_a_requeued_difference_with_a_new_result_changes_the_subspace():
    learner, spoilt = Learner(CUBE, 100, strategy={"kind": "anchor"}, seed=1), None
    for requeued in (False, True):
        while not learner.done:
            ids, points = learner.ask()
            learner.tell(ids, jobs.ridge(points) + 3e-8 * (ids == 28) * (not requeued))
        spoilt = spoilt or abs(learner.model.directions[0] @ jobs.WEIGHTS)
        found = abs(learner.model.directions[0] @ jobs.WEIGHTS)
        learner.requeue([28])
    assert spoilt < 0.999 < 0.999999 < found


def test_a_job_that_meets_its_tolerance_early_ends_on_a_full_fit(monkeypatch):
    finals, fit_outputs = [], step.fit_outputs
    monkeypatch.setattr(
        step, "fit_outputs", lambda *given: finals.append(given[3]) or fit_outputs(*given)
    )
    learner, runs = learn(lambda x: x[:, 0] + x[:, 1], cube(2), 500, tolerance=0.1, seed=0)
    assert runs < 100 and finals[-2:] == [False, True] and learner.model.summary.final


def test_a_last_singular_value_that_is_small_by_chance_costs_no_direction():
    ridge = ridges.gaussians(np.random.default_rng(91), 40, 8)
    learner, _ = learn(ridge.f, ridge.domain, 480, strategy={"kind": "anchor"}, seed=91)
    assert learner.model.rank == 8 and ridge.alignment(learner.model.directions) > 0.999


def test_saved_state_that_is_unreadable_is_warned_of_and_newer_state_is_refused():
    def interrupted(state):
        learner = Learner(Box([0, 0], [1, 1]), 24, seed=0)
        ids, points = learner.ask()
        learner.tell(ids, np.sin(5 * points).prod(axis=1))
        learner._state = state
        return learner

    learner = interrupted(b"torn")
    while not learner.done:
        assert "state_lost" in [notice.code for notice in learner.warnings]
        ids, points = learner.ask()
        learner.tell(ids, np.sin(5 * points).prod(axis=1))
    assert "state_lost" in [notice.code for notice in learner.warnings]
    learner = interrupted(newer := archive.dump("state", STATE_VERSION + 1, {}))
    with pytest.raises(JobFailed, match="newer ridgeprobe"):
        learner.ask()
    assert learner._state == newer


def test_late_numbers_revive_a_job_that_lacked_only_its_goals_output():
    goal = {"kind": "optimum", "minimize": "y"}
    learner = Learner(Box([0, 0], [1, 1]), 60, outputs=["y", "z"], goal=goal, seed=0)
    made = []
    with pytest.raises(JobFailed):
        while not learner.done:
            made.append(learner.ask())
            learner.tell(made[-1][0], [[np.nan, x[1]] for x in made[-1][1]])
    for ids, points in made:
        learner.tell(ids, points)
    assert learner.answer.values["y"] == min(points[:, 0].min() for _, points in made)


@pytest.mark.parametrize("given", [{"x": [[0]], "y": [1]}, ([[0]], [1]), np.zeros((2, 2))])
def test_observations_in_another_form_are_refused(given):
    with pytest.raises(ValueError, match="give a dict of `points`"):
        Learner(Box([0], [1]), 0, observations=given)


def test_a_negative_number_of_points_is_refused():
    with pytest.raises(ValueError, match="max_points"):
        Learner(Box([0], [1]), 10).ask(-1)


@pytest.mark.parametrize("goal", [None, {"kind": "accuracy"}])
def test_a_small_budget_is_warned_of_however_accuracy_is_asked_for(goal):
    learner = Learner(Box([0] * 200, [1] * 200), 20, goal=goal)
    assert [warning.code for warning in learner.warnings] == ["small_budget"]
