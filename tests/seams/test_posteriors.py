"""The contracts of `Surrogate` and of `Posterior`, on an example of every kind."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from ridgeprobe import Box, posterior
from ridgeprobe.base import archive
from ridgeprobe.fitting.config import FULL, QUICK
from ridgeprobe.fitting.fitters.gp.likelihood import MarginalLikelihood, tune
from ridgeprobe.fitting.fitters.gp.shared import shared_gp
from ridgeprobe.fitting.fitters.networks.density import NetworkDensity
from ridgeprobe.fitting.fitters.splines import fit_additive
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.posterior import (
    Blend,
    Constant,
    Exponential,
    Features,
    GridSpline,
    Linear,
    LowFidelity,
    MultiFidelity,
    Projected,
    Sum,
)
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.posterior.modes import Modes
from ridgeprobe.posterior.multifidelity import Conversion, LowFidelityHeads
from ridgeprobe.posterior.posterior import Posterior
from ridgeprobe.posterior.predictors import CurvePredictor, Extent, ScalarPredictor
from ridgeprobe.posterior.switch import Switch, SwitchPosterior
from ridgeprobe.posterior.transform import OutputTransform

RNG = np.random.default_rng(0)
RUNS, POINTS = RNG.uniform(-1, 1, (30, 3)), RNG.uniform(-0.9, 0.9, (7, 3))
DATA = Observations.of(RUNS, np.sin(2 * RUNS).sum(axis=1)).standardised()[0]


def gp_of(config):
    likelihood = MarginalLikelihood(DATA, config)
    raw = likelihood.prior.start(relevance=1.3, noise=-1.5)
    return likelihood.solve(raw + RNG.normal(0, 0.3, len(raw)))[0]


def examples():
    gp, density = gp_of(FULL.gp), NetworkDensity(DATA, FULL.bnn)
    networks = density.networks(RNG.normal(0, 0.4, density.start(40, RNG).shape))
    mixed = [
        Box([1] * 3, [5] * 3, scales=["log", *each])
        for each in (["log", "linear"], ["linear", "log"])
    ]
    return [
        Constant(1.5),
        gp,
        gp_of(replace(FULL.gp, matern=True, degrees=0)),
        gp_of(replace(FULL.gp, polynomial_limit=0.5)),
        networks,
        fit_additive(DATA),
        GridSpline(RNG.random((5, 5, 5)), -np.ones(3), 0.5),
        Projected(Features(RNG.random((2, 3)) / 3, np.array([1])), gp),
        Projected(Features(np.empty((0, 3)), np.arange(3), np.outer([-2, 3], [1, 2, 3])), gp),
        Exponential(gp, 0.2),
        Linear(np.array([0.5, -2, 0])),
        Blend((gp, networks), np.array([0.3, 0.7])),
        Sum((gp, networks), np.array([-2, 0.7])),
        LowFidelity(Conversion.between(*mixed), gp),
        LowFidelity(replace(Conversion.between(*mixed), ends=np.outer([-0.4, 0.5], [1] * 3)), gp),
        MultiFidelity(
            Sum((networks,), np.array([0.2])),
            Projected(Features(RNG.random((3, 4)) / 4, np.arange(0)), gp),
        ),
    ]


EXAMPLES = examples()
each = pytest.mark.parametrize("surrogate", EXAMPLES, ids=lambda found: type(found).__name__)


def test_a_gp_grows_no_faster_than_a_cubic():
    gp = gp_of(FULL.gp)
    near, far = gp.expansion.at(np.outer([100, 1000], [1, 0, 0]))
    assert abs(far / near) < 1100


def test_every_kind_has_an_example():
    exported = [getattr(posterior, name) for name in posterior.__all__]
    kinds = {kind for kind in exported if hasattr(kind, "paths")} - {posterior.Surrogate}
    assert set(map(type, EXAMPLES)) == kinds


@each
def test_gradients_match_differences(surrogate):
    changes = [
        surrogate.values(POINTS + h) - surrogate.values(POINTS - h) for h in 1e-5 * np.eye(3)
    ]
    assert surrogate.gradients(POINTS) == pytest.approx(np.transpose(changes) / 2e-5, abs=1e-6)


@each
def test_a_point_gets_the_same_answer_in_any_company(surrogate):
    crowd = np.vstack([np.tile(RUNS, (80, 1)), POINTS])
    for method in (surrogate.values, surrogate.gradients, surrogate.variances):
        assert method(crowd)[-7:] == pytest.approx(method(POINTS), rel=1e-6, abs=1e-9)


@each
def test_it_is_stored_exactly(surrogate):
    copy = archive.parse("test", 1, archive.dump("test", 1, surrogate))
    assert np.array_equal(copy.values(POINTS), surrogate.values(POINTS))
    assert np.array_equal(copy.variances(POINTS), surrogate.variances(POINTS))


BOX = Box([10] * 3, [14] * 3)
GIVEN, ALL_INPUTS = BOX.from_unit(POINTS), Features(RUNS[:0], np.arange(3))


def posteriors():
    """Every surrogate with a calibrated band, and every other kind of predictor."""
    gp, spline = EXAMPLES[1], EXAMPLES[5]
    found = {
        f"{n} {type(surrogate).__name__}": ScalarPredictor(surrogate, 5.0, 3.0, 1.7, 0.0)
        for n, surrogate in enumerate(EXAMPLES)
    }
    found["floor"] = ScalarPredictor(spline, 0.0, 2.0, 0.0, 0.3)
    found["student"] = ScalarPredictor(gp, 0.0, 2.0, 1.0, 0.01, student=spline)
    found["extent"] = replace(found["floor"], extent=Extent.of(ALL_INPUTS, RUNS / 3, spline))

    table = Observations.of(RUNS, np.sin(RUNS @ RNG.normal(size=(3, 4))) * [1, 0.5, 0.1, 0.02])
    modes = shared_gp(ALL_INPUTS, 2)(table, [], RNG, QUICK, None).finish()
    lent = tuple(LowFidelityHeads(Conversion.between(BOX, BOX), part) for part in modes.parts)
    mixed = replace(modes, parts=lent) + Modes.of(gp) @ np.eye(4)[:1]
    basis = np.linalg.qr(RNG.normal(size=(6, 4)))[0].T
    found["curve"] = CurvePredictor(modes, basis, np.arange(6.0), 2.0, RNG.random(6), 0.0)
    found["curve on a base"] = replace(found["curve"], modes=mixed, floor=0.01)

    kinds = {name: Posterior(BOX, predictor) for name, predictor in found.items()}
    logarithm, with_base = OutputTransform(True, 1.0, 0.2), Features(np.eye(4)[:2], np.array([3]))
    kinds["gaussian"] = GaussianPosterior(BOX, gp, ALL_INPUTS, logarithm).widened(2)
    kinds["gaussian on a base"] = GaussianPosterior(BOX, gp, with_base, logarithm, spline)
    kinds["switch"] = SwitchPosterior(BOX, gp, with_base, logarithm, Switch(0, -0.1, 0.2))
    kinds["pending"] = kinds["gaussian"].with_pending(POINTS[:2])
    return kinds


POSTERIORS = posteriors()
every = pytest.mark.parametrize("kind", POSTERIORS.values(), ids=POSTERIORS)


@every
def test_the_jacobian_matches_differences_in_the_users_units(kind):
    changes = [kind.mean(GIVEN + h) - kind.mean(GIVEN - h) for h in 1e-5 * np.eye(3)]
    assert kind.jacobian(GIVEN) == pytest.approx(np.moveaxis(changes, 0, -1) / 2e-5, abs=1e-5)


@every
def test_paths_have_the_stated_mean_and_band(kind):
    values, std = kind.paths(2000, np.random.default_rng(0))(GIVEN), kind.std(GIVEN)
    assert values.shape == (*std.shape, 2000)
    assert (np.abs(values.mean(axis=2) - kind.mean(GIVEN)) <= std / 4 + 1e-12).all()
    assert values.std(axis=2) == pytest.approx(std, rel=0.2, abs=1e-12)
    assert kind.widened(4).std(GIVEN) == pytest.approx(2 * std)
    total = kind.predictor.scale**2 * kind.coefficient_variances(GIVEN).sum(axis=1)
    assert total == pytest.approx(np.sum(std**2, axis=1))


@every
def test_a_path_is_one_function_in_any_company(kind):
    paths = kind.paths(50, np.random.default_rng(0))
    values, std = paths(GIVEN), kind.std(GIVEN)[..., None]
    crowd = np.vstack([np.tile(BOX.from_unit(RUNS), (20, 1)), GIVEN])
    assert (np.abs(paths(crowd)[-7:] - values) <= 1e-5 * std + 1e-9).all()


@each
def test_paths_are_continuous_where_the_nugget_is_small(surrogate):
    paths = surrogate.paths(50, np.random.default_rng(0))
    moves = paths(POINTS + 1e-3) - paths(POINTS)
    assert (moves.std(axis=1) <= np.sqrt(surrogate.variances(POINTS)) / 2 + 1e-12).all()


@pytest.mark.parametrize(
    ("config", "dim", "runs", "noise"),
    [
        (FULL.gp, 1, 12, 0),
        (FULL.gp, 3, 120, 0),
        (FULL.gp, 20, 60, 0),
        (FULL.gp, 2, 60, 0.1),
        (FULL.matern, 1, 40, 0),
        (FULL.matern, 5, 80, 0),
    ],
)
def test_paths_agree_with_exact_joint_draws(config, dim, runs, noise):
    """Tuned to runs with no noise, these keep under a millionth of their prior's variance."""
    rng = np.random.default_rng(0)
    points, tests = np.split(rng.uniform(-1, 1, (runs + 40, dim)), [runs])
    values = np.sin(2 * points[:, :3].sum(axis=1)) + noise * rng.standard_normal(runs)
    runs = replace(Observations.of(points, values), noise=np.full((runs, 1), noise**2))
    gp = MarginalLikelihood(runs, config).solve(tune(runs, rng, config))[0]
    covariance = gp.latent_covariance(tests)
    exact = rng.multivariate_normal(np.zeros(40), covariance, 4000, check_valid="ignore").T
    drawn = gp.latent_deviations(4000, rng)(tests)
    assert drawn.std(axis=1) == pytest.approx(exact.std(axis=1), rel=0.2)
    assert np.abs(np.corrcoef(drawn) - np.corrcoef(exact)).mean() < 0.08
    for statistic in (np.max, np.mean):
        assert stats.ks_2samp(statistic(drawn, axis=0), statistic(exact, axis=0)).statistic < 0.08


def test_paths_take_memory_in_proportion_to_their_values():
    paths, points = POSTERIORS["gaussian"].paths(4, RNG), np.tile(GIVEN, (3000, 1))
    tracemalloc.start()
    paths(points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6 < 8 * len(points) ** 2 / 100
