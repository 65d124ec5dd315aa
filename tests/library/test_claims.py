"""A model may be poor, but not while its error, its band and its warnings say otherwise."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

from benchmarks import calibration, ridges, synthetic
from benchmarks.running import learn, nrmse
from ridgeprobe import Box, Learner, load
from ridgeprobe.fitting.band import _centred_ranks, band_gain
from ridgeprobe.fitting.config import FULL
from ridgeprobe.fitting.fitters.gp.likelihood import MarginalLikelihood
from ridgeprobe.fitting.folds import grown, make_folds
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.fitting.prepare.evenness import find_unevenness
from ridgeprobe.fitting.prepare.failures import find_sentinels
from ridgeprobe.fitting.prepare.outliers import find_outliers

BOX, BUMPY, SKEWED = Box([-1] * 8, [1] * 8), synthetic.bumpy().f, synthetic.skewed().f
TESTS = BOX.draw(np.random.default_rng(99), 2000)
rngs = st.integers(0, 2**32).map(np.random.default_rng)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fitted(points, values, **options):
    box = Box([-1] * points.shape[1], [1] * points.shape[1])
    return Learner(
        box, 0, observations={"points": points, "values": values}, seed=0, **options
    ).model


def warned(model):
    return {warning.code: warning.message for warning in model.summary.warnings}


def covered(model, f, points=TESTS):
    return np.abs(model.predict(points) - f(points)) <= 1.96 * model.std(points)


def test_runs_in_half_the_range_meet_no_tolerance(rng):
    def f(x):
        return BUMPY(x) + 4 * np.maximum(x[:, 5] - 0.1, 0) ** 2

    old = BOX.draw(rng, 150)
    old[:, 5] = -np.abs(old[:, 5])
    observations = {"points": old, "values": f(old)}
    learner, runs = learn(f, BOX, 100, tolerance=0.05, observations=observations, seed=0)
    assert runs >= 12 and learner.model.error.over == "domain"
    assert nrmse(learner.model.predict(TESTS), f(TESTS)) < 0.05


@pytest.mark.parametrize("design", [calibration.clustered, calibration.shifted])
def test_uneven_runs_leave_the_error_unknown_and_the_band_wide(design, rng):
    points = design(BOX, 100, rng)
    model = load(fitted(points, BUMPY(points)).to_bytes())
    assert set(warned(model)) & {"uneven_runs", "dependent_inputs"} == {"uneven_runs"}
    assert model.error.over == "runs" and covered(model, BUMPY).mean() > 0.9
    assert "use it only near the runs" in model.report()


@pytest.mark.parametrize("weights", [[1, 0, 0], [0.5, -0.3, 0.2]], ids=["twin", "combination"])
def test_inputs_that_move_together_are_named(weights, rng):
    points = BOX.draw(rng, 80)
    points[:, 7] = points[:, :3] @ weights
    model = fitted(points, BUMPY(points))
    assert all(name in warned(model)["dependent_inputs"] for name in ("x0", "x7"))
    assert "x4" not in warned(model)["dependent_inputs"] and covered(model, BUMPY).mean() > 0.9


@given(rng=rngs, runs=st.integers(5, 400), dim=st.integers(1, 30))
def test_a_true_sample_is_not_called_uneven(rng, runs, dim):
    assert find_unevenness(*np.split(rng.uniform(-1, 1, (runs + 1000, dim)), [runs])) is None


def test_a_failure_value_is_found_declared_or_denied(rng):
    points = BOX.draw(rng, 100)
    values, working = np.where(points[:, 5] > 0.6, -9999, BUMPY(points)), TESTS[TESTS[:, 5] < 0.5]
    found, declared = fitted(points, values), fitted(points, values, failure_values=[-9999])
    assert "-9999" in warned(found)["failure_value"] and "failure_value" not in warned(declared)
    for model in (found, declared):
        assert model.summary.failures.count == 20 and "x5 is high" in model.summary.failures.region
        assert nrmse(model.predict(working), BUMPY(working)) < 0.1
    assert fitted(points, values, failure_values=[]).summary.failures.count == 0


def test_clipped_and_counted_outputs_have_no_failure_value(rng):
    values, places = rng.normal(size=200), np.arange(200)
    assert not find_sentinels(np.maximum(values, 0), places)
    assert not find_sentinels(np.round(np.exp(2 * values)), places)
    assert not find_sentinels(np.r_[values, 1e6, 1e6], np.r_[places, 200, 200])


@pytest.mark.full_fit
def test_the_band_holds_in_the_tail_and_closes_at_runs(rng):
    points = BOX.draw(rng, 150)
    model = fitted(points, SKEWED(points))
    inside = covered(model, SKEWED)[np.argsort(model.predict(TESTS))]
    assert 0.9 <= inside.mean() <= 0.99 and inside[-200:].mean() >= 0.88
    smooth = fitted(points[:40], BUMPY(points[:40]))
    assert np.median(smooth.std(points[:40])) < 0.1 * np.median(smooth.std(TESTS))


@given(rng=rngs, runs=st.integers(1, 40), levels=st.integers(1, 100))
def test_tied_values_share_their_rank(rng, runs, levels):
    columns = rng.integers(0, levels, (runs, 3)) - 2.0
    assert _centred_ranks(columns) == pytest.approx(rankdata(columns, axis=0) - (runs + 1) / 2)


@given(rng=rngs, size=st.floats(1e-3, 1e3))
def test_the_gain_recovers_the_scale_of_normal_misses(rng, size):
    variances = rng.lognormal(size=4000)
    misses = size * np.sqrt(variances) * rng.standard_normal(4000)
    assert band_gain(misses / np.sqrt(variances), FULL.band) == pytest.approx(size**2, rel=0.15)


@pytest.mark.parametrize("jitter", [0, 1e-3], ids=["repeats", "near-repeats"])
def test_repeats_measure_the_noise_and_do_not_flatter_the_error(jitter, rng):
    points = np.repeat(rng.uniform(-0.99, 0.99, (40, 2)), 6, axis=0)
    points += jitter * rng.standard_normal(points.shape)
    model = fitted(points, np.sin(2 * points[:, 0]) + 0.2 * rng.standard_normal(240))
    assert model.summary.noise == pytest.approx(0.2, rel=0.2)
    assert 0.17 < model.error.rmse < 0.27


@given(rng=rngs, runs=st.integers(12, 400), new=st.integers(0, 20))
def test_no_group_is_split_between_folds(rng, runs, new):
    groups = rng.integers(runs, size=runs + new)
    observations = replace(Observations.of(np.eye(runs + new), groups), groups=groups)
    folds = make_folds(observations, np.arange(runs), False, rng, FULL)
    folds = grown(folds, np.arange(runs, runs + new), groups)
    assert sum(len(set(groups[fold])) for fold in folds) == len(set(groups[np.concatenate(folds)]))


def test_noise_that_varies_is_named(rng):
    points = rng.uniform(-1, 1, (250, 3))
    noise = np.where(points[:, 1] > 0, 0.3, 0.03) * rng.standard_normal(250)
    model = fitted(points, np.sin(2 * points[:, 0]) + noise)
    assert "where x1 is high" in warned(model)["uneven_error"]


@pytest.mark.parametrize("seed", range(6))
def test_several_wild_values_do_not_hide_each_other(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(130, 2))
    values = 20 * np.sin(1.5 * points[:, 0]) + 10 * points[:, 0] * np.cos(points[:, 1])
    values[:4] += 500
    found = find_outliers(
        Observations.of(points / np.abs(points).max(axis=0), values), rng, FULL.gp, FULL.outliers
    )
    assert found[:4].tolist() == [0, 1, 2, 3] and len(found) <= 6


def test_an_output_over_many_orders_is_fitted_in_its_logarithm(rng):
    def f(x):
        return np.exp(4 * BUMPY(x))

    claims = []
    for points in (BOX.draw(rng, 120) for _ in range(3)):
        model = fitted(points, f(points))
        assert model.summary.logarithmic
        assert not {"suspect_values", "wild_values"} & set(warned(model))
        relative = np.sqrt(np.mean((model.predict(TESTS) / f(TESTS) - 1) ** 2))
        assert relative < 0.1
        claims.append(model.error.relative / relative)
    # Where the error falls this steeply with the runs, folds overstate it about threefold.
    assert min(claims) > 1 / 2 and np.median(claims) < 4
    assert "Relative to each value" in model.report()


def test_a_table_that_is_not_uniform_says_what_its_shares_are_of(rng):
    points = np.clip(rng.normal(0, [0.05, 0.4, 0.4], (150, 3)), -1, 1)
    model = fitted(points, points @ [5, 1, 1])
    assert "uniform in the domain" in warned(model)["uneven_runs"]
    assert "share of the mean squared gradient, for inputs uniform" in model.report()


@pytest.mark.full_fit
def test_a_small_budget_still_finds_an_exact_ridge(rng):
    wave = ridges.wave(rng, 24)
    model, tests = learn(wave.f, wave.domain, 130, seed=0)[0].model, wave.test_points(rng)
    assert model.rank == 2 and wave.alignment(model.directions) > 0.9999
    assert nrmse(model.predict(tests), wave.f(tests)) < 0.005


@pytest.mark.full_fit
def test_a_refit_after_a_few_runs_starts_warm(rng, monkeypatch):
    calls, call = [], MarginalLikelihood.__call__
    monkeypatch.setattr(MarginalLikelihood, "__call__", lambda *a: calls.append(1) or call(*a))
    old, new = BOX.draw(rng, 80), BOX.draw(rng, 4)
    learner = Learner(BOX, 0, seed=0, observations={"points": old, "values": BUMPY(old)})
    error, cold = nrmse(learner.model.predict(TESTS), BUMPY(TESTS)), len(calls)
    learner.observe(new, BUMPY(new))
    assert nrmse(learner.model.predict(TESTS), BUMPY(TESTS)) < 1.2 * error
    assert learner.model.summary.runs_used == 84 and len(calls) - cold < cold / 2


@pytest.mark.full_fit
@pytest.mark.parametrize("seed", range(2))
def test_a_power_law_claims_its_error_whichever_run_is_held_out(seed):
    powers = np.random.default_rng(2).normal(0, 0.35, 12)
    points, tests = np.random.default_rng(seed).uniform(1, 8, (2, 500, 12))
    runs = {"points": points[:48], "values": np.prod(points[:48] ** powers, axis=1)}
    model = Learner(Box([1] * 12, [8] * 12), 0, observations=runs, seed=seed).model
    true = nrmse(model.predict(tests), np.prod(tests**powers, axis=1))
    assert 0.1 < model.error.nrmse / true < 10 and true < 0.01


@pytest.mark.full_fit
@pytest.mark.parametrize("seed", range(4))
def test_one_wild_run_does_not_blow_the_band_up(seed):
    points, tests = np.random.default_rng(seed).random((2, 1000, 3))
    values = 0.5 + 0.2 * np.sum((points[:22] - 0.3) ** 2, axis=1) + 0.1 * (np.arange(22) == 3)
    runs = {"points": points[:22], "values": values}
    model = Learner(Box([0] * 3, [1] * 3), 0, observations=runs, seed=seed).model
    assert np.sqrt(np.mean(model.std(tests) ** 2)) < max(4 * model.error.rmse, 0.01)
