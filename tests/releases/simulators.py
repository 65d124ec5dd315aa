"""The simulators of the frozen jobs. Stored journals name them by their code: never edit one."""

import numpy as np

WEIGHTS = np.linspace(1, -0.5, 12) / np.linalg.norm(np.linspace(1, -0.5, 12))
TIMES = np.linspace(0, 2, 12)


def ridge(x):
    return np.tanh(x @ WEIGHTS / 2) + 3


def ridge_with_gradient(x):
    return ridge(x), WEIGHTS / 2 / np.cosh(x @ WEIGHTS / 2) ** 2


def pair(x):
    return [ridge(x), 2 * x[0]]


def bowl(x):
    return np.sin(x[0]) + x[1] ** 2


def part(x):
    """Of a space with every sort of input."""
    stiffness = x["modulus"] * (1 + x["steel"]) * x["ribs"] * x["plies"] ** 0.5
    return x["load"] / stiffness * (1.2 if x["finish"] == "bare" else 1)


def stress(x):
    return x[0] / x[1]


def cost_and_mass(x):
    return [(x[0] - 0.3) ** 2 + (x[1] + 0.2) ** 2, x[0] + x[1]]


def cooling(x):
    return 1 + x[0] * np.exp(-x[1] * TIMES)


def cooling_and_peak(x):
    return [x[0] + 1, cooling(x)]


def plate(x):
    return np.outer(np.sin(x[0] * np.arange(3)), np.cos(x[1] * np.arange(4)))


def six(x):
    return [np.sin(x[0] * n / 3) + x[1] ** 2 / n for n in range(1, 7)]


def fine_bowl(x):
    return 5 - 2 * bowl(x) + x[1] / 10


def stock(x):
    return (x[0] - 6) ** 2 + x[1]


BY_JOB = {
    "integers": stock,
    "regression": bowl,
    "gradients": ridge_with_gradient,
    "two-outputs": pair,
    "space": part,
    "curve": cooling_and_peak,
    "six-outputs": six,
    "on-a-base": fine_bowl,
    "probability": stress,
    "optimum": cost_and_mass,
    "optimum-of-random-inputs": bowl,
    "calibration": cooling,
}
