"""What is said and shown of a failure probability."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Array, Mask, Matrix, Vector
from ridgeprobe.base.fields import Notice
from ridgeprobe.goals.goal import Evidence
from ridgeprobe.goals.history import LOWER, UPPER, VALUE, steps_of
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.problem.domain import NormalSpace
from ridgeprobe.problem.questions.probability import ProbabilityAnswer, RuledOut
from ridgeprobe.problem.questions.question import IntervalEstimate
from ridgeprobe.subspace.rank import principal
from ridgeprobe.uq.probability import FailureSample, ProbabilityReading, WithNoise
from ridgeprobe.uq.rare import design_points
from ridgeprobe.uq.unexplored import Unexplored

# Design points are sought from about this many of a sample's.
DESIGN_STARTS = 2000
# A region with under this share of the probability is not worth a word, or a design point.
NEGLIGIBLE = 0.01
# The plot of the limit state has so many draws and runs, and nodes along each side of its map.
PLOTTED_DRAWS, PLOTTED_RUNS, NODES, FEW_NODES = 400, 1500, 61, 15


@dataclass(frozen=True)
class Probabilities:
    """The last value in the ``history`` adds up the ``samples``.

    It would be ``if_safe`` were a crash no failure. The observations ``past`` have failed, and
    ``modes`` are the comparisons that the user wrote.
    """

    event: str
    past: Mask
    samples: Sequence[FailureSample]
    history: Matrix
    if_safe: float
    search: Unexplored
    modes: Mapping[str, ProbabilityReading]

    @property
    def value(self) -> float:
        return float(self.history[-1, VALUE])

    @property
    def two_readings(self) -> bool:
        return self.if_safe < (1 - NEGLIGIBLE) * self.value

    @property
    def shares(self) -> Vector:
        """Each sample's share of the probability, or equal ones if there is none."""
        medians = np.array([np.median(sample.by_path) for sample in self.samples]) + 1e-300
        return np.asarray(medians / medians.sum())


def answer_of(
    evidence: Evidence[GaussianPosterior], result: Probabilities, with_design_points: bool
) -> ProbabilityAnswer:
    domain, distribution, search = evidence.domain, evidence.domain.distribution, result.search
    scores, shares = np.empty((0, distribution.dim)), np.empty(0)
    if with_design_points:
        scores, shares = _design_points(distribution, result)
    squares = distribution.input_scores(scores) ** 2 * np.isin(np.arange(domain.dim), domain.free)
    importance = shares @ (squares / np.maximum(squares.sum(axis=1, keepdims=True), 1e-300))
    value, lower, upper = result.history[-1, [VALUE, LOWER, UPPER]]
    figure = f"{value:.3g}"
    if result.two_readings:
        figure += f" if a crash counts as a failure, and {result.if_safe:.3g} if it does not"
    figure += f" (95% interval {lower:.3g} to {upper:.3g})"
    if not value:
        figure = f"under {_rounded_up(upper):.1g}"
    noisy = "in one run " if any(fit.posterior.predictor.noise for fit in evidence.fits) else ""
    modes = {
        text: IntervalEstimate(value=each.value, interval=(each.lower, each.upper))
        for text, each in result.modes.items()
    }
    return ProbabilityAnswer(
        text=f"The probability that {result.event} {noisy}is {figure}{_leading_mode(result)}",
        runs=evidence.runs,
        converged=False,
        probability=value,
        interval=(lower, upper),
        design_points=distribution.from_normal(scores)[0].tolist(),
        importance=(importance / (importance.sum() or 1)).tolist(),
        history=steps_of(result.history),
        modes=modes or None,
        ruled_out=RuledOut(probability=search.probability, directions=search.ruled_out),
    )


def _rounded_up(bound: float) -> float:
    """Round to one digit, so that it is still a bound."""
    return float(Context(prec=1, rounding=ROUND_CEILING).create_decimal(f"{bound:.6g}"))


def _leading_mode(result: Probabilities) -> str:
    """Name the likeliest comparison, unless it is likelier than the event, and so only a part."""
    upper = result.history[-1, UPPER]
    ways = {text: each.value for text, each in result.modes.items() if 0 < each.lower <= upper}
    if len(result.modes) < 2 or " or " not in result.event or not ways:
        return ""
    return f"; the likeliest way is {max(ways, key=ways.__getitem__)}"


def warnings_of(result: Probabilities) -> list[Notice]:
    if not result.two_readings:
        return []
    message = (
        f"The simulator crashes on about {result.value - result.if_safe:.2g} of the inputs' "
        "distribution, so the interval spans both readings. To say what a crash counts as, extend "
        "the job with `--crashes fail` or `--crashes safe`, or with its goal and `crashes`."
    )
    return [Notice(code="crash_region", message=message)]


def _design_points(distribution: NormalSpace, result: Probabilities) -> tuple[Matrix, Vector]:
    """Return their normal scores, nearest first, and their shares of the probability."""
    found, shares = [np.empty((0, distribution.dim))], [np.empty(0)]
    for sample, share in zip(result.samples, result.shares, strict=True):
        region = sample.region
        some = slice(None, None, 1 + len(sample.points) // DESIGN_STARTS)
        if share < NEGLIGIBLE:
            continue
        scores, weights = design_points(
            WithNoise(distribution, region.scores.shape[1] - distribution.dim),
            lambda points, limit=sample.limit: limit.margins(points)[0],  # type: ignore[misc]
            region.scores[some],
            (sample.weights * sample.chances)[some],
            region.centres,
        )
        weights = share * weights / (weights.sum() or 1)
        found.append(scores[weights >= NEGLIGIBLE, : distribution.dim])
        shares.append(weights[weights >= NEGLIGIBLE])
    order = np.argsort(np.sum(np.vstack(found) ** 2, axis=1), kind="stable")
    return np.vstack(found)[order], np.concatenate(shares)[order]


def plot_data_of(
    evidence: Evidence[GaussianPosterior], result: Probabilities, rng: Generator
) -> dict[str, Array]:
    """Project the runs on the plane of the likely failures, and map the margin there."""
    domain, observations, drawn = evidence.domain, evidence.observations, []
    for sample, count in zip(
        result.samples, rng.multinomial(PLOTTED_DRAWS, result.shares), strict=True
    ):
        terms = sample.weights * sample.chances + 1e-300
        drawn.append(rng.choice(sample.points, count, p=terms / terms.sum())[:, : domain.dim])
    failing = domain.to_unit(np.vstack(drawn))
    axes = np.vstack([principal(failing)[1], np.zeros(observations.dim)])[:2]
    axes *= np.where(axes @ failing.mean(axis=0) < 0, -1, 1)[:, None]
    usual, failing = domain.draw(rng, PLOTTED_DRAWS) @ axes.T, failing @ axes.T
    every = np.vstack([usual, failing])
    low, high = 1.25 * every.min(axis=0) - 1e-3, 1.25 * every.max(axis=0) + 1e-3
    grid = np.linspace(low, high, NODES if observations.dim < 1000 else FEW_NODES)
    plane = domain.from_unit(np.stack(np.meshgrid(*grid.T), axis=-1).reshape(-1, 2) @ axes)
    with np.errstate(all="ignore"):
        margins = np.max([sample.limit.margins(plane)[0] for sample in result.samples], axis=0)
    return {
        "usual": usual,
        "failing": failing,
        "runs": observations.points[-PLOTTED_RUNS:] @ axes.T,
        "past": result.past[-PLOTTED_RUNS:],
        "grid": grid,
        "margins": margins.reshape(len(grid), -1),
        "axes": axes,
    }
