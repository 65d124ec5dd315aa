"""Every hand-written gradient against finite differences, and the sampler against a closed form."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from ridgeprobe.fitting.config import FULL
from ridgeprobe.fitting.fitters.gp.likelihood import MarginalLikelihood
from ridgeprobe.fitting.fitters.gp.terms import TERMS
from ridgeprobe.fitting.fitters.networks.density import NetworkDensity
from ridgeprobe.fitting.fitters.networks.sampler import Chains
from ridgeprobe.fitting.fitters.stencil import Stencil
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.posterior.networks import centred_squares
from ridgeprobe.posterior.warps import unwarp_output, warp_inputs, warp_sensitivity
from ridgeprobe.subspace.findings import Slopes

RNG = np.random.default_rng(0)
POINTS = RNG.uniform(-0.9, 0.9, (14, 3))
PLAIN = Observations.of(POINTS, np.exp(np.sin(3 * POINTS).sum(axis=1) / 2)).standardised()[0]
SLOPED = PLAIN.with_slopes(Slopes(np.arange(3), np.eye(3), np.array([0.5, -1, 2])))
NOISY = replace(SLOPED, counts=np.arange(1, 15), noise=RNG.uniform(0, 0.1, (14, 1)))
either = pytest.mark.parametrize(
    "data", [PLAIN, SLOPED, NOISY], ids=["values", "slopes", "replicates"]
)


def differences(f, at, step=1e-5):
    moves = step * np.eye(np.size(at)).reshape(-1, *np.shape(at))
    return np.reshape([(f(at + h) - f(at - h)) / (2 * step) for h in moves], np.shape(at))


@pytest.mark.parametrize("term", TERMS)
def test_each_term_of_the_kernel(term):
    prior, dcost_dK = MarginalLikelihood(PLAIN, FULL.gp).prior, np.cov(RNG.random((14, 5)))
    kernel = prior.unpack(prior.start() + RNG.normal(0, 0.4, len(prior.start())))[0]
    gradient = term(kernel, POINTS)[1](dcost_dK)

    def work(points=POINTS, **logs):
        changed = replace(kernel, **{name: np.exp(value) for name, value in logs.items()})
        return np.vdot(dcost_dK, term(changed, points)[0]) / 2

    for name, found in gradient.items():
        at = POINTS if name == "points" else np.log(getattr(kernel, name))
        wanted = differences(lambda value, name=name: work(**{name: value}), at)
        assert found == pytest.approx(wanted, rel=1e-4, abs=1e-7), name


@either
@pytest.mark.parametrize(
    "gp", [FULL.gp, replace(FULL.matern, metric=FULL.metric)], ids=["smooth", "with a metric"]
)
def test_the_marginal_likelihood(data, gp):
    likelihood = MarginalLikelihood(data, gp)
    raw = likelihood.prior.start(noise=0.6, slope_noise=0.6)
    raw += RNG.normal(0, 0.4, len(raw))
    wanted = differences(lambda raw: likelihood(raw)[0], raw, 1e-4)
    assert likelihood(raw)[1] == pytest.approx(wanted, rel=1e-3, abs=1e-3)


def test_the_warps():
    warps = np.array([-0.9, 0.01, 0.6])
    warped, slopes = warp_inputs(POINTS, warps)
    assert slopes == pytest.approx(differences(lambda x: warp_inputs(x, warps)[0].sum(), POINTS))
    wanted = differences(lambda w: warp_inputs(POINTS, w)[0].sum(), warps)
    assert warp_sensitivity(POINTS, warps, warped, slopes).sum(0) == pytest.approx(wanted, rel=1e-5)
    wanted = differences(lambda z: unwarp_output(z, 0.7)[0].sum(), POINTS)
    assert unwarp_output(POINTS, 0.7)[1] == pytest.approx(wanted)


def test_a_stencil_reads_slopes_and_spreads_by_the_adjoint():
    stencil = Stencil(SLOPED, 1e-3, 1)
    readings = stencil.read(np.sin(stencil.points).sum(axis=1))
    assert readings[14:] == pytest.approx(np.cos(POINTS.diagonal()), abs=1e-6)
    values, weights = RNG.random(len(stencil.points)), RNG.random(len(readings))
    assert stencil.read(values) @ weights == pytest.approx(values @ stencil.spread(weights))


@either
def test_the_networks_log_posterior(data):
    posterior = NetworkDensity(data, replace(FULL.bnn, directions=2, units=4))
    stencil, flat = posterior.stencil, RNG.normal(0, 0.5, posterior.start(1, RNG).shape)
    seen = (stencil.owners != 4)[None]

    def log_density(flat):
        net, points = posterior.networks(flat), stencil.points.T
        readings = stencil.read(net.forward(points, centred_squares(points), False).latent)
        targets, _, logs, *_ = stencil.warped(net.output_warp)
        noise = np.exp(1.5 * flat[0, -2:] - 2.5)[(np.arange(seen.size) >= len(data)).astype(int)]
        known = data.noise[:, 0] / (1 + net.output_warp[0] * data.y) ** 2
        noise[: len(data)] = np.sqrt(noise[: len(data)] ** 2 / data.counts + known)
        each = stats.norm.logpdf(targets, readings, noise) - logs
        return np.sum(each * seen) - np.sum(flat**2) / 2

    wanted = differences(log_density, flat)
    assert posterior.score(flat, seen) == pytest.approx(wanted, rel=1e-3, abs=1e-3)


def test_the_sampler_finds_a_linear_models_posterior():
    rng = np.random.default_rng(0)
    design = rng.standard_normal((90, 40)) * np.geomspace(0.05, 5, 40)
    precision = design.T @ design + np.eye(40)
    mean = np.linalg.solve(precision, design.T @ rng.standard_normal(90))
    chains = Chains(np.zeros((16, 40), np.float32), rng)
    draws = chains.run(lambda x: (mean - x) @ precision, 1000, 4000, 200).reshape(-1, 40)
    deviations = np.sqrt(np.linalg.inv(precision).diagonal())
    assert np.abs((draws.mean(axis=0) - mean) / deviations).max() < 0.15
    assert draws.std(axis=0) == pytest.approx(deviations, rel=0.12)
