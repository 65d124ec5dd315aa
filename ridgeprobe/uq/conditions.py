"""A condition on several outputs and inputs, as far as the outputs' posteriors know it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import special

from ridgeprobe.base.arrays import Array, Mask, Matrix, Vector
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.problem.expressions.evaluation import evaluate, margin
from ridgeprobe.problem.expressions.terms import Chain, Comparison, Term, columns_of
from ridgeprobe.uq.probability import REACH

# The margin of a tie, which is of the sign that its operator gives it; and of what is undefined.
TIE, UNDEFINED = 1e-50, -1e6


class _Range(NamedTuple):
    """An output's (n, 1) value, and what it would be were it ``REACH`` deviations off."""

    value: Matrix
    low: Matrix
    high: Matrix


class _Belief(NamedTuple):
    """A ``margin``, the ``most`` that it could be, and the ``chance`` that it is above 0."""

    margin: Vector
    most: Vector
    chance: Vector


def noisy(posteriors: Mapping[str, GaussianPosterior]) -> list[str]:
    """Return the names of those that scatter, in the order of their noise's normal scores."""
    return [name for name, posterior in posteriors.items() if posterior.predictor.noise]


def scales_of(term: Term, points: Matrix, values: Mapping[str, Matrix]) -> dict[str, float]:
    """Return the usual size of each comparison's margin at some runs, by its text."""
    scales = {}
    for comparison in term.parts(Comparison):
        sizes = np.abs(margin(comparison, points, values))
        sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
        scales[comparison.text] = float(np.quantile(sizes, 0.75)) if len(sizes) else 1.0
    return scales


def margin_of_runs(term: Term, points: Matrix, values: Mapping[str, Matrix]) -> Vector:
    """Return the condition's margin at runs that gave these ``values``, in its usual size."""
    ranges = {name: _Range(each, each, each) for name, each in values.items()}
    return _belief(term, points, ranges, scales_of(term, points, values)).margin


@dataclass(frozen=True)
class Condition:
    """A ``FailureMode`` that fails where the ``term`` holds.

    Each comparison's margin is divided by its entry of ``scales``. Then `and` takes the least, and
    `or` the greatest. The ``posteriors``, by name, err independently.
    """

    term: Term
    posteriors: Mapping[str, GaussianPosterior]
    scales: Mapping[str, float]

    def margins(self, points: Matrix) -> tuple[Vector, Vector]:
        found = _belief(self.term, points, self._ranges(points), self.scales)
        return found.margin, np.maximum((found.most - found.margin) / REACH, 1e-100)

    def chances(self, points: Matrix) -> Vector:
        return _belief(self.term, points, self._ranges(points), self.scales).chance

    def path_failures(self, points: Matrix, count: int, rng: Generator) -> Mask:
        draws = {}
        for name in columns_of(self.term):
            posterior = self.posteriors[name]
            shifts, doubts = self._noise(name, points)
            draws[name] = posterior.paths(count, rng)(points[:, : posterior.domain.dim])[:, 0]
            draws[name] += shifts[:, None] + np.outer(doubts, rng.standard_normal(count))
        return np.broadcast_to(evaluate(self.term, points, draws), (len(points), count))

    def run_scores(self, inputs: Matrix) -> Vector:
        ranges = self._ranges(inputs, noises=2)
        return np.asarray(special.ndtri(_belief(self.term, inputs, ranges, self.scales).chance))

    def least_known(self, points: Matrix) -> GaussianPosterior:
        """That is the one whose doubt alone leaves the most points on either side."""
        ranges = self._ranges(points)
        exact = {name: _Range(*[each.value] * 3) for name, each in ranges.items()}

        def doubt(name: str) -> float:
            chances = _belief(self.term, points, exact | {name: ranges[name]}, self.scales).chance
            return float(chances @ (1 - chances))

        return self.posteriors[max(ranges, key=doubt, default=next(iter(self.posteriors)))]

    def _ranges(self, points: Matrix, noises: float = 0) -> dict[str, _Range]:
        """The deviations also allow for so many ``noises``."""
        found = {}
        for name in columns_of(self.term):
            posterior = self.posteriors[name]
            inputs = points[:, : posterior.domain.dim]
            mean, std = posterior.latent_moments(inputs)
            value, low, high = posterior.from_latent(mean + np.outer([0, -REACH, REACH], std))
            shifts, doubts = self._noise(name, points, value)
            if noises:
                doubts = noises * posterior.noise(inputs)[:, 0]
            down, up = (np.hypot(end - value, REACH * doubts) for end in (low, high))
            value = value + shifts
            found[name] = _Range(value[:, None], (value - down)[:, None], (value + up)[:, None])
        return found

    def _noise(
        self, name: str, points: Matrix, means: Vector | None = None
    ) -> tuple[Vector, Vector]:
        """Return how far a run's noise moves the output, and the deviation of that."""
        posterior = self.posteriors[name]
        inputs, scores = np.hsplit(points, [posterior.domain.dim])
        if not ((noise := posterior.predictor.noise) and scores.size):
            return np.zeros(len(points)), np.zeros(len(points))
        unit = posterior.domain.to_unit(inputs)
        stds = noise.stds(unit, posterior.mean(inputs) if means is None else means[:, None])[:, 0]
        shifts = stds * noise.residuals_at(scores[:, noisy(self.posteriors).index(name)])
        return shifts, shifts * noise.log_doubts(unit)


def _belief(
    term: Term, points: Matrix, ranges: Mapping[str, _Range], scales: Mapping[str, float]
) -> _Belief:
    if isinstance(term, Comparison):
        return _compared(term, points, ranges, scales[term.text])
    assert isinstance(term, Chain)
    beliefs = [_belief(each, points, ranges, scales) for each in term.operands]
    margins, mosts, chances = np.swapaxes(beliefs, 0, 1)
    if term.operators[0] == "and":
        return _Belief(margins.min(axis=0), mosts.min(axis=0), chances.prod(axis=0))
    # 1 − Π(1 − c) would round small chances to 0.
    with np.errstate(divide="ignore"):
        either = -np.expm1(np.log1p(-chances).sum(axis=0))
    return _Belief(margins.max(axis=0), mosts.max(axis=0), either)


def _compared(
    comparison: Comparison, points: Matrix, ranges: Mapping[str, _Range], scale: float
) -> _Belief:
    """Move each output alone to both ends of its range. The moves add up as deviations do."""
    values = {name: each.value for name, each in ranges.items()}

    def scaled(moved: Mapping[str, Matrix]) -> Array:
        found = margin(comparison, points, {**values, **moved})[:, 0] / scale
        return np.nan_to_num(found, nan=UNDEFINED).clip(UNDEFINED, -UNDEFINED)

    middle = scaled({})
    up, down = np.zeros((2, len(points)))
    for name in columns_of(comparison):
        moves = np.array([scaled({name: end}) for end in ranges[name][1:]]) - middle
        up = np.hypot(up, moves.max(axis=0).clip(0))
        down = np.hypot(down, moves.min(axis=0).clip(None, 0))
    middle = np.where(middle == 0, TIE if "=" in comparison.operator else -TIE, middle)
    deviations = np.maximum(np.where(middle > 0, down, up) / REACH, 1e-100)
    return _Belief(middle, middle + up, special.ndtr(middle / deviations))
