"""The simulators of the frozen jobs. Stored journals name them by their code: never edit one."""

import numpy as np

WEIGHTS = np.linspace(1, -0.5, 12) / np.linalg.norm(np.linspace(1, -0.5, 12))


def ridge(x):
    return np.tanh(x @ WEIGHTS / 2) + 3


def ridge_with_gradient(x):
    return ridge(x), WEIGHTS / 2 / np.cosh(x @ WEIGHTS / 2) ** 2


def pair(x):
    return [ridge(x), 2 * x[0]]


def bowl(x):
    return np.sin(x[0]) + x[1] ** 2


BY_JOB = {"regression": bowl, "gradients": ridge_with_gradient, "two-outputs": pair}
