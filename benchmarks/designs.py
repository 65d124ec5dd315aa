"""Designs under uncertainty whose best cost is known.

The cantilever and the short column are those of Dakota's manual.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from benchmarks.questions import NORMAL
from ridgeprobe import Input, Space


@dataclass(frozen=True)
class Design:
    """The chosen inputs come first. ``truths(design)`` gives the goal's figures, by their texts."""

    space: Space
    f: Callable
    outputs: list
    goal: dict
    budget: int
    best: float
    truths: Callable


def normal(mean, std):
    return Input("normal", mean=mean, std=std)


def reliable(space, f, outputs, risk, budget, best):
    """The least product of the first two inputs at which each output is seldom below 0."""
    first, second = space.labels[:2]
    cost, risks = f"{first} * {second}", [f"probability({name} < 0)" for name in outputs]

    def truths(design):
        shares = stats.qmc.Sobol(space.dim, rng=0).random(2**19)
        points = space.distribution.from_normal(special.ndtri(shares + 2.0**-31))[0]
        points[:, :2] = design[first], design[second]
        failing = np.reshape(f(points) < 0, (len(points), -1)).mean(axis=0)
        return {cost: design[first] * design[second], **dict(zip(risks, failing, strict=True))}

    limits = [{"output": text, "upper": risk} for text in risks]
    goal = {"kind": "optimum", "over": [first, second], "minimize": cost, "subject_to": limits}
    return Design(space, f, outputs, goal, budget, best, truths)


def cantilever():
    def f(x):
        w, t, strength, modulus, across, down = np.asarray(x).T
        stress = 600 * (down / t + across / w) / (w * t)
        sag = 4e6 / (modulus * w * t) * np.hypot(down / t**2, across / w**2)
        return np.column_stack([strength - stress, 2.2535 - sag])

    random = {"R": (4e4, 2e3), "E": (2.9e7, 1.45e6), "X": (500, 100), "Y": (1000, 100)}
    space = Space({"w": (1, 4), "t": (1, 4)} | {name: normal(*x) for name, x in random.items()})
    return reliable(space, f, ["stress", "sag"], 0.00135, 100, 9.523)


def short_column():
    def f(x):
        b, h, force, moment, strength = np.asarray(x).T
        return 1 - 4 * moment / (b * h**2 * strength) - (force / (b * h * strength)) ** 2

    inputs = {"b": (5, 15), "h": (15, 25), "P": normal(500, 100), "M": normal(2000, 400)}
    inputs["Y"] = Input("lognormal", mean=5, std=0.5)
    return reliable(Space(inputs, {("P", "M"): 0.5}), f, ["y"], 0.00621, 60, 216.1)


def many_loads(loads=100, budget=400):
    """A size that lowers the mean also raises the scatter. The best design is (0.6, 1)."""
    weights, text = np.random.default_rng(loads).normal(size=loads), "mean(y) + 3 * std(y)"
    weights /= np.linalg.norm(weights)

    def f(x):
        a, b, *_ = np.asarray(x).T
        return 2 * (a - 1.5) ** 2 + (b - 1) ** 2 + (1 + 1.2 * a) * (np.asarray(x)[:, 2:] @ weights)

    def truths(design):
        a, b = design["x0"], design["x1"]
        return {text: 2 * (a - 1.5) ** 2 + (b - 1) ** 2 + 3 * (1 + 1.2 * a)}

    goal = {"kind": "optimum", "over": ["x0", "x1"], "minimize": text}
    return Design(Space([(0, 2)] * 2 + [NORMAL] * loads), f, ["y"], goal, budget, 6.78, truths)
