"""Noise is noticed and learnt, reaches the likelihoods, and is told apart from the mean."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks import ridges
from benchmarks.running import learn, nrmse
from ridgeprobe import Box, Curve, InvalidInput, Learner, Space, load
from ridgeprobe.fitting.config import FULL
from ridgeprobe.fitting.fitters.gp.likelihood import MarginalLikelihood
from ridgeprobe.fitting.noise import _shaped, learn_noise
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.fitting.prepare.repeatability import Replication
from ridgeprobe.fitting.prepare.replicates import agree
from ridgeprobe.posterior.noise import Noise
from ridgeprobe.problem.runs import REPLICATE
from ridgeprobe.report.verdict import verdict

CUBE = Box([0] * 3, [1] * 3)


def f(x):
    return np.sin(4 * x[:, 0]) + x[:, 1] * np.cos(3 * x[:, 2])


def fitted(points, values, **options):
    runs = {"points": points, "values": values}
    return Learner(CUBE, 0, observations=runs, seed=0, **options).model


def averaged(points, rows, values):
    counts = np.bincount(rows)
    return replace(Observations.of(points, np.bincount(rows, values) / counts), counts=counts)


@pytest.fixture(scope="module")
def noisy_model():
    rng = np.random.default_rng(0)
    points = np.repeat(rng.random((40, 3)), 3, axis=0)
    return fitted(points, f(points) + rng.exponential(0.3, 120))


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


@pytest.mark.parametrize("seed", range(3))
def test_a_high_run_at_a_mean_below_its_noise_stays_among_the_small_logarithms(seed):
    rng = np.random.default_rng(seed)
    points = rng.random((90, 3))
    means = np.exp(7 * points[:, 0])
    rows = np.repeat(np.arange(90), np.where(means > 100, 3, 1))
    values = np.maximum(rng.normal(means[rows], 25), means[rows] / 2)
    runs = averaged(2 * points - 1, rows, values)
    learnt = learn_noise(runs, values - runs.y[rows], rows, None, True, rng, FULL)[0]
    standard, transform = learnt.standardised(logarithmic=True)
    assert np.all(transform.inverse(standard.y) < 5 * np.maximum(runs.y, 25))


def test_a_run_from_a_long_tail_counts_for_its_own_miss_and_no_more():
    def learnt_over_true(seed):
        rng = np.random.default_rng(seed)
        points = np.vstack([rng.uniform(-1, 1, (119, 2)), [0.9, 0.9]])
        means, rows = 5 * np.exp(0.7 * points.sum(axis=1)), np.r_[:120, :30]
        values = means[rows] * rng.gamma(4, 1 / 4, len(rows))
        values[119] = 4.5 * means[119]
        runs = averaged(points, rows, values)
        noise = learn_noise(runs, values - runs.y[rows], rows, None, False, rng, FULL)[1]
        loud = means > 12
        return noise.stds(points[loud], means[loud, None]).mean() / (means[loud].mean() / 2)

    assert 0.8 < np.median([learnt_over_true(seed) for seed in range(12)]) < 1.5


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


@pytest.mark.parametrize("seed", range(2))
def test_noise_that_nobody_stated_is_learnt_with_how_it_varies(seed):
    def scatter(x):
        return 0.05 * 8 ** x[:, 0]

    rng = np.random.default_rng(seed)
    model = learn(lambda x: rng.normal(f(x), scatter(x)), CUBE, 220, seed=seed)[0].model
    model, tests = load(model.to_bytes()), rng.random((2000, 3))
    assert np.median(np.abs(np.log(model.noise(tests) / scatter(tests)))) < 0.25
    under = stats.norm.cdf(model.quantiles(tests, [0.95])[:, 0], f(tests), scatter(tests))
    for end in (tests[:, 0] < 0.3, tests[:, 0] > 0.7):
        assert 0.87 < under[end].mean() < 0.995
    assert 0.5 < model.error.of_mean / nrmse(model.predict(tests), f(tests)) < 3


@pytest.mark.parametrize("seed", [0, 2, 3])
def test_ripples_that_no_fit_follows_are_not_noise_where_replicates_agree_closely(seed):
    rng = np.random.default_rng(seed)
    points = rng.uniform(-1, 1, (100, 10))
    points = np.vstack([points, points[:20]])
    ripples = 1 + 0.3 * np.sin(13 * points.sum(axis=1))
    runs = {"points": points, "values": rng.normal(np.exp(2 * points[:, 0]) * ripples, 0.03)}
    model = Learner(Box([-1] * 10, [1] * 10), 0, observations=runs, seed=seed).model
    assert 0.01 < model.summary.noise < 0.09 and model.error.rmse > 0.3


@pytest.mark.thorough
@pytest.mark.full_fit
def test_noise_that_a_model_predicts_through_is_learnt_again():
    """Two pairs of replicates cannot rule out that a ridge in 50 inputs is noise."""
    wave = ridges.wave(rng := np.random.default_rng(1), 50)
    points, true = wave.test_points(rng, 500), wave.f(tests := wave.test_points(rng))
    values = rng.normal(wave.f(points), noise := 1.5)
    runs = {
        "points": np.vstack([points, points[:2]]),
        "values": np.append(values, values[:2] + noise * 2**0.5),
    }
    model = Learner(wave.domain, 0, observations=runs, seed=1).model
    assert model.summary.noise == pytest.approx(noise)
    assert nrmse(model.predict(tests), true) < 0.11


def test_the_verdict_is_on_the_mean_and_the_distribution_is_of_one_run():
    rng = np.random.default_rng(0)
    points = np.repeat(rng.random((100, 3)), 6, axis=0)
    model = fitted(points, rng.normal(12**0.5 * points[:, 0], 1))
    assert model.error.nrmse > 0.6 and verdict(model.summary).grade != "poor"
    assert not {"rough_fit", "no_structure"} & {w.code for w in model.summary.warnings}
    assert model.distribution().std == pytest.approx(2**0.5, rel=0.1)
    sobol = model.sobol()
    assert sobol.noise_share == pytest.approx(0.5, abs=0.08) and sobol.total[0] > 0.95


def test_skewed_noise_has_skewed_quantiles():
    rng = np.random.default_rng(0)
    points = np.repeat(rng.random((100, 3)), 6, axis=0)
    model = fitted(points, 5 * points[:, 0] - 3 + rng.exponential(1, 600))
    found = model.quantiles([0.5] * 3, [0.5, 0.95]) + 0.5
    assert found == pytest.approx(stats.expon.ppf([0.5, 0.95]), abs=0.3)
    assert found[0] < model.predict([0.5] * 3) + 0.5 - 0.15


def test_normal_noise_is_seldom_given_a_shape():
    samples = np.random.default_rng(0).standard_normal((100, 60))
    shaped = [len(_shaped(Noise.constant(1), each, FULL.noise).scores) > 2 for each in samples]
    assert sum(shaped) <= 4


@pytest.mark.parametrize(
    "goal", [None, {"kind": "probability", "above": 1.7}, {"kind": "optimum", "minimize": "y"}]
)
@pytest.mark.parametrize(("noise", "repeats"), [(None, {2, 3}), (0, {0})])
def test_what_a_deterministic_simulator_pays_for_the_check(goal, noise, repeats):
    learner = learn(f, CUBE, 34, goal=goal, noise=noise, parallelism=4, seed=0)[0]
    assert len(learner._runs().ids(REPLICATE)) in repeats
    assert not learner.model.noise([0.5] * 3) and learner.model.error.of_mean is None


@pytest.mark.parametrize(
    ("values", "scatters", "deterministic"),
    [
        ([1, 1, 2, 2, 3, 3], False, True),
        ([1, 1.1, 2, 2.1, 3, 3], True, False),
        ([1, 1, 2, 2, 3, -40], False, True),
        ([1, 1, 2, 2, 3, 3, 4, 9, 5, 0], False, True),
        # A count that is mostly 0 agrees by chance.
        ([0, 0, 0, 0, 0, 0, 4, 9, 5, 7], True, False),
    ],
)
def test_pairs_of_replicates_tell_noise_from_wild_values(values, scatters, deterministic):
    found = Replication.of(np.array(values, float), np.arange(len(values)) // 2)
    assert (found.scatters, found.deterministic) == (scatters, deterministic)


@given(st.lists(st.floats(0.001, 0.999), min_size=1, max_size=5))
def test_quantiles_rise_with_their_levels(noisy_model, levels):
    found = noisy_model.quantiles(np.eye(3), sorted(levels))
    assert found.shape == (3, len(levels)) and (np.diff(found) >= -1e-9).all()


@pytest.mark.parametrize("levels", [[], [0], [95], [np.nan], [[0.5]], ["half"], [0.5] * 101])
def test_other_levels_are_refused(noisy_model, levels):
    with pytest.raises(InvalidInput, match="quantiles"):
        noisy_model.quantiles(np.eye(3), levels)


@given(st.floats(1e-100, 1e100))
def test_a_repeat_is_judged_in_units_of_the_noise(unit):
    assert not agree(0, unit, scale=2 * unit, noise=0)
    assert agree(0, unit, scale=2 * unit, noise=unit / 2)


def test_a_few_points_are_all_run_and_then_checked_for_noise():
    space, rng = Space([range(10)]), np.random.default_rng(0)
    least = {"kind": "optimum", "minimize": "y"}
    learner, runs = learn(lambda k: 1.0 * k[:, 0] ** 2, space, 50, goal=least, seed=0)
    assert learner.answer.converged and runs <= 13
    learner, runs = learn(lambda k: rng.normal(0.1 * k[:, 0]), space, 80, seed=0)
    assert runs == 80 and learner.model.noise([4]) == pytest.approx(1, rel=0.4)


@pytest.mark.parametrize("parallelism", [1, 50])
def test_a_job_of_one_round_checks_for_noise_too(parallelism):
    rng = np.random.default_rng(0)
    learner, runs = learn(
        lambda x: rng.normal(f(x), 0.2), CUBE, 20, parallelism=parallelism, seed=0
    )
    assert runs == 20 and learner.model.summary.noise > 0.02


def test_replicates_that_crash_do_not_end_the_check():
    rng, seen, crashes = np.random.default_rng(0), set(), iter([np.nan] * 3)

    def run(point):
        again = tuple(point) in seen
        seen.add(tuple(point))
        return rng.normal(f(point[None])[0], 0.2) + (next(crashes, 0) if again else 0)

    goal = {"kind": "optimum", "minimize": "y"}
    learner = learn(lambda x: list(map(run, x)), CUBE, 32, goal=goal, parallelism=4, seed=0)[0]
    assert np.ptp(learner.answer.estimates["y"].interval) > 0.05


def test_three_values_at_one_point_are_noise_however_many_others_agree():
    values, twins = np.array([1, 1, 2, 2, 3, 3, 4, 4.1, 4.3]), np.array([0, 0, 1, 1, 2, 2, 3, 3, 3])
    assert Replication.of(values, twins).scatters
    assert not Replication.of(values[:-1], twins[:-1]).scatters
