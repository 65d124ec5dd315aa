"""Questions whose answers are known, on simulators that are clean and on those that are not.

RP numbers are those of the TNO reliability challenge, with the probabilities that otbenchmark
states. The other truths are closed forms. Failure is a margin below 0.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import special, stats

from benchmarks import designs, drawn_truths, questions, synthetic
from benchmarks.questions import NORMAL
from ridgeprobe import Box, Curve, Input, Space

FAILS = {"kind": "probability", "below": 0}
# A trial of this kind is made from a random generator.
DRAWN = "drawn truths"


@dataclass(frozen=True)
class Trial:
    """``f(points, rng)`` is the simulator. ``judge(answer)`` lists value, ends and truth."""

    domain: Any
    f: Callable
    budget: int
    goal: dict
    judge: Callable
    options: dict = field(default_factory=dict)


def failing(inputs, margin, budget, *truths, **goal):
    """The interval must hold every one of the ``truths``."""

    def judge(answer):
        lower, upper = answer.interval
        worst = max(truths, key=lambda truth: max(lower - truth, truth - upper))
        return [(answer.probability, lower, upper, worst)]

    domain = Space([NORMAL] * inputs) if isinstance(inputs, int) else inputs
    return Trial(domain, margin, budget, FAILS | goal, judge)


def of_case(case, budget):
    return failing(case.domain, lambda x, _: case.f(x), budget, case.truth)


def plane(margin, truth, budget=120):
    return failing(2, lambda x, _: margin(*x.T), budget, truth)


def either(*indices):
    return 1 - np.prod(special.ndtr(indices))


def turned(dim, count):
    """Return orthonormal columns, along which normal inputs give independent normal loads."""
    return np.linalg.qr(np.random.default_rng(dim).normal(size=(dim, count)))[0]


def series(dim, indices, scales, budget, axes=None):
    """The least of several linear margins, each with its own reliability index and scale."""
    axes = turned(dim, len(indices)) if axes is None else np.eye(dim)[:, axes]
    return failing(
        dim, lambda x, _: np.min((indices - x @ axes) * scales, axis=1), budget, either(*indices)
    )


def linear(x, index=3.2):
    return index - x @ turned(x.shape[1], 1)[:, 0]


def oscillator():
    def margin(x, _):
        mass, first, second, reach, force, duration = x.T
        rate = np.sqrt((first + second) / mass)
        return 3 * reach - np.abs(2 * force / (mass * rate**2) * np.sin(rate * duration / 2))

    moments = [(1, 0.05), (1, 0.1), (0.1, 0.01), (0.5, 0.05), (1, 0.2), (1, 0.2)]
    space = Space([Input("normal", mean=mean, std=std) for mean, std in moments])
    return failing(space, margin, 160, 2.861e-2)


def rp28():
    space = Space([Input("normal", mean=m, std=s) for m, s in ((78064, 11710), (0.0104, 0.00156))])
    return failing(space, lambda x, _: x[:, 0] * x[:, 1] - 146.14, 120, 1.4533e-7)


def rp110(a, b):
    return np.minimum(
        np.where(a <= 3.5, 0.85 - 0.1 * a, 4 - a), np.where(b <= 2, 2.3 - b, 0.5 - 0.1 * b)
    )


def corner():
    return failing(Box([0] * 4, [1] * 4), lambda x, _: 3.6 - x.sum(axis=1), 100, 0.4**4 / 24)


def snapping(x, _):
    """Past a load, the structure snaps, and its margin jumps."""
    loads = x @ turned(3, 2)
    return np.where(loads[:, 1] > 2.8, -40 - loads[:, 0], 3.6 - loads[:, 0])


def switching(x, _):
    """Above a temperature a second formula holds, with a lower strength and another load."""
    heat, loads = x[:, 0], x[:, 1:] @ turned(3, 2)
    return np.where(heat > 0.8, np.expm1((2.9 - loads[:, 1]) / 8), (3.6 - loads[:, 0]) / 6)


def switch():
    return failing(4, switching, 140, SWITCHED)


def rarely_switching(x, _):
    """The switch lies among the likely points, and either formula fails only far from those."""
    heat, loads = x[:, 0], x[:, 1:] @ turned(2, 2)
    return np.where(heat > 0.6, 4.6 - loads[:, 1], 1.5 * (5 - loads[:, 0]))


def stripes():
    """It fails in two oblique bands, and its margin has a kink along each."""

    def margin(x, _):
        return np.abs(np.abs(x @ turned(3, 1)[:, 0]) - 1.5) - 0.4

    return failing(3, margin, 130, 2 * (special.ndtr(1.9) - special.ndtr(1.1)))


def crashing(x, _):
    loads = x @ turned(3, 2)
    return np.where(loads[:, 1] > 2, np.nan, 2.8 - loads[:, 0])


def spoilt(share, wild):
    """A linear margin, but for a ``share`` of its runs, which give a draw of ``wild``."""
    return lambda x, rng: np.where(rng.random(len(x)) < share, wild.rvs(len(x), rng), linear(x))


def crashing_at_random(x, rng):
    return np.where(rng.random(len(x)) < 0.1, np.nan, linear(x))


def noisy_margin(dim, std):
    def f(x, rng):
        return rng.normal(linear(x), std)

    return failing(dim, f, 90, special.ndtr(-3.2 / np.hypot(1, std)))


def noisy_load():
    """A load that scatters by a lognormal factor."""

    def f(x, rng):
        return 12 - np.exp(x @ [0.6, 0.4] + 0.35 * rng.standard_normal(len(x)))

    return failing(2, f, 120, special.ndtr(-np.log(12) / np.linalg.norm([0.6, 0.4, 0.35])))


def noisy_optimum(box, mean, stds, budget, limits=()):
    names = [f"y{n}" for n in range(len(stds))]

    def judge(answer):
        truths = mean(np.array([answer.point]))[0]
        found = [answer.estimates[name] for name in names]
        return [(e.value, *e.interval, truth) for e, truth in zip(found, truths, strict=True)]

    subject_to = [{"output": y, "lower": x} for y, x in zip(names[1:], limits, strict=True)]
    goal = {"kind": "optimum", "minimize": "y0", "subject_to": subject_to}
    options = {"outputs": names, "parallelism": 4}
    return Trial(box, lambda x, rng: rng.normal(mean(x), stds), budget, goal, judge, options)


def noisy_valley():
    def mean(x):
        return (np.sum((x - 0.3) ** 2, axis=1) + 2 * (x[:, 0] - x[:, 1]) ** 2)[:, None]

    return noisy_optimum(Box([-1] * 3, [1] * 3), mean, [0.15], 60)


def noisy_yield():
    def mean(x):
        return np.column_stack([x @ [1, 2], np.tanh(x[:, 0] * x[:, 1] + x[:, 1] / 2)])

    return noisy_optimum(Box([0, 0], [2, 2]), mean, [0.05, 0.03], 60, [0.8])


def decay():
    """Priors span decades. The truth is each parameter's exact posterior mean, on a grid."""
    times, true = np.linspace(0, 8, 9), np.array([3e3, 0.6])

    def f(x, _=None):
        return x[:, :1] * np.exp(-x[:, 1:] * times)

    std = 0.1 * f(true[None])[0]
    data = 10 * std + std * np.random.default_rng(0).standard_normal(len(times))
    grid = np.stack(np.meshgrid(*np.geomspace(true / 2, 2 * true, 400).T), axis=-1).reshape(-1, 2)
    weights = special.softmax(-np.sum(((f(grid) - data) / std) ** 2, axis=1) / 2)
    draws = np.random.default_rng(0).choice(grid, 10_000, p=weights)

    def judge(answer):
        """Each answer is held against one draw from the exact posterior, as the truth would be."""
        truth = draws[int(abs(answer.mean[0]) * 1e6) % len(draws)]
        mean, half = np.array(answer.mean), stats.norm.ppf(0.975) * np.array(answer.std)
        return list(zip(mean, mean - half, mean + half, truth, strict=True))

    space = Space([Input("loguniform", lower=a, upper=b) for a, b in ((10, 1e6), (0.003, 10))])
    goal = {
        "kind": "calibration",
        "data": {"y": {"values": data, "std": std}},
        "discrepancy": False,
    }
    return Trial(space, f, 80, goal, judge, {"outputs": [Curve(name="y", size=len(times))]})


def either_limit():
    """Two outputs of unlike scale, each with a limit of its own."""
    axes, event = turned(4, 2), "stress > 3200 or sag > exp(0.72)"

    def f(x, _):
        stress, sag = (x @ axes).T
        return np.column_stack([1000 * stress, np.exp(sag / 5)])

    trial = failing(4, f, 90, either(3.2, 3.6))
    goal = {"kind": "probability", "event": event}
    return replace(trial, goal=goal, options={"outputs": ["stress", "sag"]})


def true_statistics(problem):
    shares = stats.qmc.Sobol(len(problem.lower), rng=0).random(2**18)
    values = problem.f(problem.lower + shares * (problem.upper - problem.lower))
    return {
        "mean(y)": values.mean(),
        "std(y)": values.std(),
        "quantile(y, 0.95)": np.quantile(values, 0.95),
    }


def estimated(truths):
    """Judge an answer's estimates by the ``truths(answer)`` of the same texts."""

    def judge(answer):
        found = [(answer.estimates[text], truth) for text, truth in truths(answer).items()]
        return [(e.value, *e.interval, truth) for e, truth in found if np.ptp(e.interval)]

    return judge


def statistics(problem, budget):
    truths = true_statistics(problem)
    goal = {"kind": "statistics", "of": list(truths)}
    box = Box(problem.lower, problem.upper)
    return Trial(box, lambda x, _: problem.f(x), budget, goal, estimated(lambda _: truths))


def design(case):
    judge = estimated(lambda answer: case.truths(answer.design))
    options = {"outputs": case.outputs}
    return Trial(case.space, lambda x, _: case.f(x), case.budget, case.goal, judge, options)


ROOT2, LINEAR = 2**0.5, special.ndtr(-3.2)
SWITCHED = special.ndtr([-0.8, 0.8]) @ special.ndtr([-2.9, -3.6])
RARELY_SWITCHED = special.ndtr([-0.6, 0.6]) @ special.ndtr([-4.6, -5])
TRIALS = {
    "smooth": {
        "rp22": lambda: plane(lambda a, b: 2.5 - (a + b) / ROOT2 + 0.1 * (a - b) ** 2, 4.2073e-3),
        "rp28": rp28,
        "corner": corner,
        "lognormal_product": lambda: of_case(questions.lognormal_product(), 150),
        "oscillator": oscillator,
        "linear_10": lambda: failing(10, lambda x, _: linear(x), 200, LINEAR),
        "exponential_sum": lambda: of_case(questions.exponential_sum(), 100),
        "linear_100": lambda: failing(100, lambda x, _: np.exp(linear(x) / 4) - 1, 300, LINEAR),
    },
    "kinked": {
        "four_branches": lambda: of_case(questions.four_branches(), 120),
        "rp25": lambda: plane(
            lambda a, b: np.maximum(a**2 - 8 * b + 16, b - 16 * a + 32), 4.1486e-5
        ),
        "rp35": lambda: plane(
            lambda a, b: np.minimum(2 - b + np.exp(-0.1 * a**2) + (0.2 * a) ** 4, 4.5 - a * b),
            3.4789e-3,
        ),
        "rp89": lambda: plane(lambda a, b: np.minimum(8 - a**2 - b, 6 - a / 5 - b), 5.470e-3),
        "stripes": stripes,
        "switch": switch,
        "rare_switch": lambda: failing(3, rarely_switching, 130, RARELY_SWITCHED),
        "damage": lambda: failing(4, lambda x, _: np.minimum(linear(x), 0), 100, LINEAR),
        "pass_or_fail": lambda: failing(2, lambda x, _: np.sign(linear(x)), 80, LINEAR),
    },
    "modes": {
        "rp110": lambda: plane(rp110, 3.1958e-5),
        "two_units": lambda: series(2, [3.0, 4.2], [50, 0.003], 120),
        "two_alike": lambda: series(5, [3.3, 3.8], [5, 1], 150),
        "three_units": lambda: series(8, [3.4, 3.6, 4.4], [1e4, 30, 0.1], 180),
        "one_input_of_30": lambda: series(30, [3.1, 3.9], [1e3, 1], 250, [17, 4]),
        "snap": lambda: failing(3, snapping, 130, either(2.8, 3.6)),
    },
    "crashes": {
        "at_random": lambda: failing(3, crashing_at_random, 100, LINEAR),
        "as_failure": lambda: failing(3, crashing, 100, either(2, 2.8), crashes="fail"),
        "as_safe": lambda: failing(3, crashing, 100, either(2, 2.8) - either(2), crashes="safe"),
        "unstated": lambda: failing(3, crashing, 100, either(2, 2.8), either(2, 2.8) - either(2)),
    },
    "outliers": {
        "garbage": lambda: failing(4, spoilt(0.04, stats.norm(0, 100)), 100, LINEAR),
        "plausible": lambda: failing(2, spoilt(0.04, stats.uniform(-1, 1)), 100, LINEAR),
    },
    "noise": {
        "faint_noise": lambda: noisy_margin(5, 0.05),
        "loud_noise": lambda: noisy_margin(2, 0.7),
        "noisy_load": noisy_load,
        "noisy_valley": noisy_valley,
        "noisy_yield": noisy_yield,
    },
    "calibration": {"decay": decay},
    DRAWN: {
        make.__name__: lambda rng, make=make: Trial(*make(rng))
        for make in (
            drawn_truths.unknown_noise,
            drawn_truths.wrong_simulator,
            drawn_truths.scalar_readings,
        )
    },
    "expressions": {
        "either_limit": either_limit,
        "bumpy_statistics": lambda: statistics(synthetic.bumpy(), 32),
        "short_column": lambda: design(designs.short_column()),
    },
}
