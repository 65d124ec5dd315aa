"""Problems with a question: limit states, and designs under limits."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from benchmarks import curves, simulators
from benchmarks.simulators import rowwise
from ridgeprobe import Box, Input, Space

NORMAL = curves.NORMAL


@dataclass(frozen=True)
class Case:
    """``truth`` is the probability that f < 0, or the least objective known.

    Each output after the first must be at least its entry of ``limits``.
    """

    domain: Any
    f: Any
    budget: int
    truth: float | None = None
    limits: tuple = ()


def four_branches():
    def margin(x):
        along, across = np.abs(x.sum(axis=1)) / 2**0.5, np.abs(x[:, 0] - x[:, 1])
        return np.minimum(3 + 0.1 * across**2 - along, 7 / 2**0.5 - across)

    return Case(Space([NORMAL] * 2), margin, 80, 2.2228e-3)


def exponential_sum():
    space = Space([Input("exponential", mean=1)] * 20)
    return Case(space, lambda x: x.sum(axis=1) - 8.951, 60, special.gammainc(20, 8.951))


def curved_ridge():
    first, second = np.linalg.qr(np.random.default_rng(0).normal(size=(100, 2)))[0].T
    scores, weights = special.roots_hermitenorm(200)
    truth = weights @ special.ndtr(-4 - 2.5 * scores**2) / weights.sum()
    return Case(
        Space([NORMAL] * 100), lambda x: 4 + 2.5 * (x @ second) ** 2 - x @ first, 350, truth
    )


def oscillator():
    """The peak displacement of an undamped oscillator under a pulse. It was held out."""

    def margin(x):
        mass, first, second, reach, force, duration = x.T
        rate = np.sqrt((first + second) / mass)
        return 3 * reach - np.abs(2 * force / (mass * rate**2) * np.sin(rate * duration / 2))

    moments = [(1, 0.05), (1, 0.1), (0.1, 0.01), (0.5, 0.05), (0.6, 0.1), (1, 0.2)]
    space, rng = (
        Space([Input("normal", mean=m, std=s) for m, s in moments]),
        np.random.default_rng(0),
    )
    failures = (margin(rng.normal(*np.transpose(moments), (10**6, 6))) < 0 for _ in range(200))
    return Case(space, margin, 100, np.mean([each.mean() for each in failures]))


def lognormal_product():
    """A strength less a product of loads, which is linear in the inputs' logarithms."""
    powers, variance = np.array([1, 0.8, 0.6, 0.5, 0.3]), np.log1p(0.4**2)
    score = (np.log(6) + variance / 2 * powers.sum()) / np.sqrt(variance * powers @ powers)
    space = Space([Input("lognormal", mean=1, std=0.4)] * 5)
    return Case(space, lambda x: 6 - np.prod(x**powers, axis=1), 80, special.ndtr(-score))


def airfoil():
    """NeuralFoil's least drag, in counts, with limits on lift, moment and thickness."""
    import neuralfoil

    box, kept = simulators.airfoil(), [*range(17), 18]

    def f(points):
        x = points.T
        shape = {"upper_weights": x[:8], "lower_weights": x[8:16], "leading_edge_weight": x[16]}
        aero = neuralfoil.get_aero_from_kulfan_parameters(
            shape | {"TE_thickness": 0 * x[16]}, alpha=x[17], Re=2e6, model_size="xlarge"
        )
        return np.column_stack(
            [1e4 * aero["CD"], aero["CL"], aero["CM"], x[:8].sum(0) - x[8:16].sum(0)]
        )

    return Case(Box(box.lower[kept], box.upper[kept]), f, 120, 47.238, (0.9, -0.09, 2.4))


def dispatch():
    """PYPOWER's least losses by 54 generators' voltages, with their reactive power capped."""
    from pypower.api import case118, ppoption, runpf
    from pypower.idx_brch import PF, PT
    from pypower.idx_gen import QG, VG

    def run(x):
        case = case118()
        case["gen"][:, VG] = x
        result = runpf(case, ppoption(VERBOSE=0, OUT_ALL=0))[0]
        return [result["branch"][:, [PF, PT]].sum(), -np.sqrt(np.mean(result["gen"][:, QG] ** 2))]

    return Case(Box([0.95] * 54, [1.05] * 54), rowwise(run), 250, 118.5, (-35,))


def spring():
    """The lightest coil spring within limits on deflection, stress and surge. It was held out."""

    def f(x):
        wire, coil, turns = x.T
        stress = (4 * coil**2 - wire * coil) / (12566 * wire**3 * (coil - wire)) + 1 / (
            5108 * wire**2
        )
        return np.column_stack(
            [
                1e3 * (turns + 2) * coil * wire**2,
                coil**3 * turns / (71785 * wire**4),
                -stress,
                140.45 * wire / (coil**2 * turns),
            ]
        )

    return Case(Box([0.05, 0.25, 2], [0.2, 1.3, 15]), f, 60, 12.665, (1, -1, 1))


PROBABILITIES = (four_branches, exponential_sum, curved_ridge, oscillator)
