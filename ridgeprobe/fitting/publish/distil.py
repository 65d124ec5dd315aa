"""Teach one small network a fit's values, so that predictions cost a few microseconds."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Array, Matrix, Vector
from ridgeprobe.fitting.config import DistilConfig, FitConfig
from ridgeprobe.fitting.fit import Fit
from ridgeprobe.fitting.fitters.networks.density import backpropagate
from ridgeprobe.fitting.fitters.roster import CONSTANT
from ridgeprobe.fitting.prepare.output import Prepared
from ridgeprobe.posterior import Networks, Surrogate
from ridgeprobe.posterior.networks import centred_squares
from ridgeprobe.posterior.predictors import ScalarPredictor
from ridgeprobe.problem.domain import Domain
from ridgeprobe.subspace.rank import principal

# The points of an exam and of a batch, and the steps over which Adam's rate rises.
EXAMS, BATCH, WARM_UP = 1024, 256, 200


def with_student(
    fit: Fit, prepared: Prepared, probe: Matrix, rng: Generator, config: FitConfig
) -> Fit:
    """Give a scalar's regression a student, if one matches it, and add their gap to its error."""
    error, predictor, distil = fit.error, fit.predictor, config.distil
    domain, runs = prepared.domain, prepared.observations.points
    assert isinstance(predictor, ScalarPredictor)
    if not distil.fewest_inputs <= runs.shape[1] <= config.selection.screen_above:
        return fit
    if fit.ridge or prepared.logarithmic or domain.concentrates_measure or CONSTANT in fit.members:
        return fit
    if not error or error.nrmse <= distil.hopeless_nrmse:
        return fit
    with np.errstate(all="ignore"):  # A student that diverges fails its exam.
        student, gap = _distil(predictor.surrogate, domain, runs, probe, rng, distil)
    share = gap * predictor.scale / error.rmse
    if not share <= distil.fidelity:
        return fit
    growth = float(np.hypot(1, share))
    return replace(
        fit,
        predictor=replace(
            predictor, student=student, variance_floor=predictor.variance_floor + gap**2
        ),
        error=error.model_copy(update={"rmse": error.rmse * growth, "nrmse": error.nrmse * growth}),
    )


def _distil(
    teacher: Surrogate,
    domain: Domain,
    runs: Matrix,
    probe: Matrix,
    rng: Generator,
    config: DistilConfig,
) -> tuple[Networks, float]:
    """Return the network, and its RMS distance from ``teacher`` on points that it never saw.

    That distance is the larger of the one across the domain and the one near the ``runs``.
    """
    draws = (domain.draw, partial(_near, runs))
    points = np.vstack([draw(rng, config.lessons // 2) for draw in draws])
    student = _trained(
        _start(teacher, probe, rng, config), points, teacher.values(points), rng, config
    )
    exams = (draw(rng, EXAMS) for draw in draws)
    gaps = [np.mean((student.values(exam) - teacher.values(exam)) ** 2) for exam in exams]
    return student, float(np.sqrt(np.max(gaps)))


def _near(runs: Matrix, rng: Generator, count: int) -> Matrix:
    """Rotate pairs of runs into each other, which keeps their mean and their correlations."""
    middle = runs.mean(axis=0)
    angles = rng.uniform(0, np.pi / 2, (count, 1))
    first, second = (rng.choice(runs, count) - middle for _ in range(2))
    mixed = middle + np.cos(angles) * first + np.sin(angles) * second
    return np.asarray(np.clip(mixed, runs.min(axis=0), runs.max(axis=0)))


def _start(
    teacher: Surrogate, probe: Matrix, rng: Generator, config: DistilConfig
) -> dict[str, Array]:
    gradients = teacher.gradients(probe)
    strengths, directions = (part[: config.directions] for part in principal(gradients))
    weights = np.sqrt(strengths / strengths[0])
    return {
        "projections": np.vstack([directions, gradients.mean(axis=0)])[None],
        "squares": np.zeros((1, probe.shape[1])),
        "first": rng.standard_normal((1, config.units, len(directions))) * weights,
        "first_bias": rng.standard_normal((1, config.units, 1)) / 2,
        "second": rng.standard_normal((1, config.units, config.units)) / np.sqrt(config.units),
        "second_bias": np.zeros((1, config.units, 1)),
        "last": np.zeros((1, 1, config.units)),
        "level": np.zeros((1, 1)),
    }


def _trained(
    start: dict[str, Array], points: Matrix, values: Vector, rng: Generator, config: DistilConfig
) -> Networks:
    """Minimise the squared error by Adam, in float32, as its rate falls to nothing."""
    layers = {name: layer.astype(np.float32) for name, layer in start.items()}
    moments = {name: np.zeros((2, *layer.shape), np.float32) for name, layer in layers.items()}
    student = Networks(**layers, output_warp=np.zeros((1, 1)))
    lessons, answers = points.astype(np.float32), values.astype(np.float32)
    for step in range(config.steps):
        rows = rng.integers(len(lessons), size=BATCH)
        batch = lessons[rows].T
        slopes = backpropagate(
            student, batch, centred_squares(batch), partial(np.subtract, answers[rows])
        )
        pace = min(step / WARM_UP, 1 - step / config.steps)
        for name, (mean, square) in moments.items():
            mean += 0.1 * (slopes[name] - mean)
            square += 0.01 * (slopes[name] ** 2 - square)
            rate = config.input_rate if name in ("projections", "squares") else config.rate
            layers[name] += pace * rate * mean / (np.sqrt(square) + 1e-8)
    # The student has no output warp, but a warp may not be exactly 0.
    return Networks(
        **{n: a.astype(float) for n, a in layers.items()}, output_warp=np.full((1, 1), 1e-12)
    )
