"""Simulation-based calibration: each trial draws its truth from the prior, and measures it.

A right posterior's 95% intervals then hold 95% of the truths (Talts and others, 2018).
"""

import numpy as np

from ridgeprobe import Curve, Space

TIMES = np.linspace(0.5, 10, 20)
HEATED = Space({"loss": (1, 4), "capacity": (3, 10), "power": (30, 140)})
LOADED = Space({"stiffness": (1, 3), "hardening": (0, 1), "offset": (-1, 1), "load": (0, 4)})


def heating(x, _=None):
    loss, capacity, power = np.asarray(x).T[:, :, None]
    return -power / loss * np.expm1(-loss / capacity * TIMES)


def sagging(x, _=None):
    stiffness, hardening, offset, load = np.asarray(x).T
    return offset + load / (stiffness + hardening * load)


def _trial(space, f, settings, new, noise, stated, error, rng):
    """The real system is ``f`` plus ``error(setting)``. The last input is the condition."""
    true, name = space.from_unit(space.draw(rng, 1))[0, :-1], space.labels[-1]

    def real(setting):
        return f([[*true, setting]])[0] + error(setting)

    experiments = [
        {"conditions": {name: x}, "data": {"y": {"values": rng.normal(real(x), noise), **stated}}}
        for x in settings
    ]

    def judge(answer):
        """Each parameter counts, and so do the prediction's first and last entries."""
        ends = np.quantile(answer.samples, [0.025, 0.975], axis=0)
        band = answer.predictions[0].values["y"]
        predicted = np.column_stack([band.mean, band.lower, band.upper, real(new)])
        return [
            *zip(answer.mean, *ends, true, strict=False),
            *predicted[sorted({0, len(predicted) - 1})],
        ]

    goal = {"kind": "calibration", "experiments": experiments, "predict_at": [{name: new}]}
    size = np.size(real(new))
    return space, f, 70, goal, judge, {"outputs": [Curve(name="y", size=size) if size > 1 else "y"]}


def unknown_noise(rng):
    """The simulator is right."""
    return _trial(
        HEATED, heating, (40, 70, 100, 130), 115, rng.uniform(0.2, 1), {}, lambda _: 0, rng
    )


def wrong_simulator(rng):
    """It is off by a few long waves in time and power, of one to three times the noise."""
    rates = rng.normal(size=(2, 5, 1)) * np.reshape([0.3, 0.012], (2, 1, 1))
    phases, size = rng.uniform(0, 2 * np.pi, (5, 1)), rng.uniform(0.5, 1.5)

    def error(power):
        return (
            size * np.sqrt(2 / 5) * np.cos(rates[0] * TIMES + rates[1] * power + phases).sum(axis=0)
        )

    return _trial(HEATED, heating, (40, 70, 100, 130), 115, 0.5, {"std": 0.5}, error, rng)


def scalar_readings(rng):
    """One number in each of twelve experiments."""
    return _trial(LOADED, sagging, np.linspace(0.2, 3.5, 12), 4, 0.03, {}, lambda _: 0, rng)
