"""Problems of kinds that the third-party simulators do not cover. Each is fixed, not seeded."""

import numpy as np

from benchmarks import ridges
from benchmarks.simulators import Problem


def _cube(name, dim, f):
    return Problem(name, -np.ones(dim), np.ones(dim), f)


def additive():
    """40 one-input curves of falling weight, and a faint interaction."""
    rng = np.random.default_rng(1)
    weights, rates, phases = 0.88 ** np.arange(40), rng.uniform(1, 4, 40), rng.uniform(0, 6, 40)
    return _cube(
        "additive", 40, lambda x: np.sin(rates * x + phases) @ weights + 0.2 * x[:, 0] * x[:, 1]
    )


def friedman(x):
    a, b, c, d, e = (x.T + 1) / 2
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def sparse():
    """Friedman's function of 5 inputs, among 200."""
    return _cube("sparse", 200, lambda x: friedman(x[:, [17, 60, 99, 140, 181]]))


def power_law():
    """A product of powers of 30 inputs: linear only in the logarithms of inputs and output."""
    powers = np.random.default_rng(2).normal(0, 0.35, 30) * 0.93 ** np.arange(30)
    return Problem("power_law", np.ones(30), np.full(30, 8.0), lambda x: np.exp(np.log(x) @ powers))


def beam():
    """A cantilever's tip deflection against the depths of 60 segments, in single precision."""
    arms = np.linspace(1, 0, 61, dtype=np.float32)
    compliance = arms[:-1] ** 3 - arms[1:] ** 3

    def f(x):
        return (x.astype(np.float32) ** -3 @ compliance).astype(float)

    return Problem("beam", np.full(60, 0.7), np.full(60, 1.3), f)


def kinked():
    """The larger of two planes over 50 inputs, as where a limit state switches."""
    planes = np.random.default_rng(3).normal(size=(50, 2)) * 0.95 ** np.arange(50)[:, None]
    return _cube("kinked", 50, lambda x: np.max(x @ planes, axis=1) + 0.05 * np.sum(x**2, axis=1))


def waves():
    """Several waves across two inputs, which a search from long length scales takes for noise."""
    return _cube("waves", 2, lambda x: np.sin(14 * x @ [0.8, 0.6]) * np.cos(7 * x @ [-0.6, 0.8]))


def exact_ridge():
    """A smooth function of exactly two directions among 30 inputs."""
    ridge = ridges.wave(np.random.default_rng(4), 30)
    return Problem("exact_ridge", ridge.domain.lower, ridge.domain.upper, ridge.f)


def _bumps(x):
    a, b, c, d, e = (x.T[:5] + 1) / 2
    return np.sin(3 * a) * np.exp(b) + 2 * c * d + np.cos(4 * e)


def bumpy():
    """Smooth interactions of 5 inputs, among 8."""
    return _cube("bumpy", 8, _bumps)


def skewed():
    """Its exponential, with a ripple that few runs cannot resolve: errors grow with the output."""
    return _cube(
        "skewed", 8, lambda x: np.exp(_bumps(x)) * (1 + 0.3 * np.sin(2.5 * x[:, 5:].sum(axis=1)))
    )
