"""The contract of `Surrogate`, on an example of every kind."""

from dataclasses import replace

import numpy as np
import pytest

from ridgeprobe import Box, surrogates
from ridgeprobe.base import archive
from ridgeprobe.fitting.additive import fit_additive
from ridgeprobe.fitting.bnn.posterior import Posterior
from ridgeprobe.fitting.config import FULL
from ridgeprobe.fitting.data import Data
from ridgeprobe.fitting.gp.likelihood import MarginalLikelihood
from ridgeprobe.surrogates import (
    Blend,
    Borrowed,
    Constant,
    Exponential,
    Features,
    GridSpline,
    Informed,
    Projected,
    Sum,
)
from ridgeprobe.surrogates.borrowed import Conversion

RNG = np.random.default_rng(0)
RUNS, POINTS = RNG.uniform(-1, 1, (30, 3)), RNG.uniform(-0.9, 0.9, (7, 3))
DATA = Data.plain(RUNS, np.sin(2 * RUNS).sum(axis=1)).standardised()


def process_of(config):
    likelihood = MarginalLikelihood(DATA, config)
    raw = likelihood.prior.start(relevance=1.3, noise=-1.5)
    return likelihood.solve(raw + RNG.normal(0, 0.3, len(raw)))[0]


def examples():
    process, posterior = process_of(FULL.gp), Posterior(DATA, FULL.bnn)
    networks = posterior.networks(RNG.normal(0, 0.4, posterior.start(40, RNG).shape))
    mixed = [
        Box([1] * 3, [5] * 3, scales=["log", *each])
        for each in (["log", "linear"], ["linear", "log"])
    ]
    return [
        Constant(1.5),
        process,
        process_of(replace(FULL.gp, matern=True, degrees=0)),
        process_of(replace(FULL.gp, reach=0.5)),
        networks,
        fit_additive(DATA),
        GridSpline(RNG.random((5, 5, 5)), -np.ones(3), 0.5),
        Projected(Features(RNG.random((2, 3)) / 3, np.array([1])), process),
        Projected(Features(np.empty((0, 3)), np.arange(3), np.outer([-2, 3], [1, 2, 3])), process),
        Exponential(process, 0.2),
        Blend((process, networks), np.array([0.3, 0.7])),
        Sum((process, networks), np.array([-2, 0.7])),
        Borrowed(Conversion.between(*mixed), process),
        Borrowed(replace(Conversion.between(*mixed), ends=np.outer([-0.4, 0.5], [1] * 3)), process),
        Informed(
            Sum((networks,), np.array([0.2])),
            Projected(Features(RNG.random((3, 4)) / 4, np.arange(0)), process),
        ),
    ]


EXAMPLES = examples()
each = pytest.mark.parametrize("surrogate", EXAMPLES, ids=lambda found: type(found).__name__)


def test_a_process_grows_no_faster_than_a_cubic():
    process = process_of(FULL.gp)
    near, far = process.expansion.at(np.outer([100, 1000], [1, 0, 0]))
    assert abs(far / near) < 1100


def test_every_kind_has_an_example():
    exported = [getattr(surrogates, name) for name in surrogates.__all__]
    kinds = {kind for kind in exported if hasattr(kind, "draws")} - {surrogates.Surrogate}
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
def test_draws_are_joint_and_have_the_stated_mean_and_variance(surrogate):
    draws = surrogate.draws(np.vstack([POINTS, POINTS[0] + 1e-3]), np.random.default_rng(0))
    deviations = np.sqrt(surrogate.variances(POINTS))
    assert (
        np.abs(draws[:-1].mean(axis=1) - surrogate.values(POINTS)) <= deviations / 3 + 1e-14
    ).all()
    assert draws[:-1].std(axis=1) == pytest.approx(deviations, rel=0.25)
    assert np.std(draws[-1] - draws[0]) <= deviations[0] / 2


@each
def test_it_is_stored_exactly(surrogate):
    copy = archive.parse("test", 1, archive.dump("test", 1, surrogate))
    assert np.array_equal(copy.values(POINTS), surrogate.values(POINTS))
    assert np.array_equal(copy.variances(POINTS), surrogate.variances(POINTS))
