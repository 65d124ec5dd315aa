"""Simulators to calibrate. Each case's ``truth`` is its measurements' standard deviation."""

import numpy as np
from scipy.integrate import odeint

from benchmarks import curves
from benchmarks.questions import Case
from ridgeprobe import Input, Space


def spill():
    """Bliznyuk and others' two spills of a pollutant, seen at 3 places and 60 times."""
    places, times = (each.ravel() for each in np.meshgrid([0.5, 1.5, 2.5], np.arange(1.7, 61)))

    def f(x):
        mass, diffusion, where, when = x.T[:, :, None]
        since = np.maximum(times - when, 1e-9)
        first = np.exp(-(places**2) / (4 * diffusion * times)) / np.sqrt(diffusion * times)
        return mass * (
            first
            + np.exp(-((places - where) ** 2) / (4 * diffusion * since))
            / np.sqrt(diffusion * since)
        )

    return Case(Space([(7, 13), (0.02, 0.12), (0.01, 3), (30.01, 30.295)]), f, 120, 0.3)


def wall():
    """Its layers could lie in the reverse order, and give the same flux."""
    return Case(*curves.wall(), 450, 0.003)


def twins():
    """Two decays that can swap their rates, so the posterior has two equal modes."""
    times = np.geomspace(0.05, 10, 30)

    def f(x):
        return x[:, 2:] * np.exp(-x[:, :2, None] * times).sum(axis=1)

    rate = Input("loguniform", lower=0.1, upper=5)
    return Case(Space([rate, rate, (0.5, 1.5)]), f, 120, 0.005)


def _lognormals(*pairs):
    """Return inputs whose logarithms have these means and deviations."""
    means = [np.exp(mean + std**2 / 2) for mean, std in pairs]
    stds = [mean * np.expm1(std**2) ** 0.5 for mean, (_, std) in zip(means, pairs, strict=True)]
    return Space([Input("lognormal", mean=m, std=s) for m, s in zip(means, stds, strict=True)])


def _solved(rates, start, times, points):
    """Integrate two equations for all the points at once, as (points, times, 2)."""

    def derivative(state, _):
        return np.column_stack(rates(*state.reshape(-1, 2).T, *points.T)).ravel()

    first = np.tile(start, len(points))
    path = odeint(derivative, first, times, ml=1, mu=1, rtol=1e-9, atol=1e-9, mxstep=100_000)
    return path.reshape(len(times), -1, 2).swapaxes(0, 1)


def sir():
    """The epidemic of Lueckmann and others' benchmark (2021), in which 1,000 people are tested ten
    times. The arcsine of the root of their share has noise that is nearly normal, and of one size.
    """

    def rates(log_well, log_ill, contact, recovery):
        return -contact * np.exp(log_ill), contact * np.exp(log_well) - recovery

    def f(x):
        logs = _solved(rates, [0, np.log(1e-6)], np.arange(0, 160, 17), x)
        return np.arcsin(np.exp(logs[:, :, 1] / 2))

    return Case(_lognormals((np.log(0.4), 0.5), (np.log(1 / 8), 0.2)), f, 200, 0.5 / 1000**0.5)


def lotka_volterra():
    """That benchmark's prey and predators, counted ten times with lognormal noise."""

    def rates(log_prey, log_predators, alpha, beta, gamma, delta):
        return alpha - beta * np.exp(log_predators), delta * np.exp(log_prey) - gamma

    def f(x):
        return _solved(rates, np.log([30, 1]), np.arange(0, 20, 2.1), x).reshape(len(x), -1)

    return Case(_lognormals(*[(-0.125, 0.5), (-3, 0.5)] * 2), f, 300, 0.1)
