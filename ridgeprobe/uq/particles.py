"""Sequential Monte Carlo in normal scores: down to a rare level, or from a prior to a posterior."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy import optimize

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.problem.domain import NormalSpace
from ridgeprobe.uq.mixture import Mixture

# Each level of subset simulation keeps this share; each temperature, this effective share.
KEPT, EFFECTIVE = 0.2, 0.5
MOST_TEMPERATURES = 80
# A move's length starts at this share of an independent draw's, and adapts to this acceptance rate.
FIRST_STEP, ACCEPTED = 0.7, 0.35
# Where there are several components, this share of the moves are independent draws from them all.
JUMPING = 0.25
# At each temperature, particles move until their correlation with where they were is under this.
MIXED = 0.6


def effective_count(logs: Vector) -> float:
    weights = np.exp(logs - logs.max())
    return float(weights.sum() ** 2 / (weights @ weights))


class Particles:
    """Equally weighted ``scores``, with the ``values`` that ``f`` has at their points."""

    def __init__(
        self,
        distribution: NormalSpace,
        f: Callable[[Matrix], Vector],
        count: int,
        rng: Generator,
    ) -> None:
        self._distribution, self._f, self._rng = distribution, f, rng
        self._step = FIRST_STEP
        scores = np.empty((0, distribution.dim))
        logs = np.empty(0)
        drawn = 0
        while not len(logs) or effective_count(logs) < count / 2:
            fresh = rng.standard_normal((count, distribution.dim))
            weights = distribution.from_normal(fresh)[1]
            valid = np.isfinite(weights)
            scores = np.vstack([scores, fresh[valid]])
            logs = np.append(logs, weights[valid])
            drawn += count
        # The logarithm of the mean weight, which turns weights into probabilities.
        self.mass = float(np.logaddexp.reduce(logs) - np.log(drawn))
        rows = self._systematic(logs, count)
        self.scores, self._logs = scores[rows], logs[rows]
        self.values = f(self.points)

    @property
    def points(self) -> Matrix:
        return self._distribution.from_normal(self.scores)[0]

    def resample(self, logs: Vector) -> None:
        """Resample by the weights with these logarithms."""
        rows = self._systematic(logs, len(logs))
        self.scores = self.scores[rows]
        self._logs = self._logs[rows]
        self.values = self.values[rows]

    def _systematic(self, logs: Vector, count: int) -> Indices:
        ends = np.cumsum(np.exp(logs - logs.max()))
        places = (np.arange(count) + self._rng.random()) * (ends[-1] / count)
        return np.asarray(np.minimum(np.searchsorted(ends, places), len(ends) - 1))

    def move(
        self,
        density: Callable[[Vector], Vector],
        steps: int,
        fitted: bool = True,
        enough: float = 0,
    ) -> None:
        """Keep the prior times exp(``density`` of the values), by Crank-Nicolson steps.

        They are about the prior, or a mixture that is ``fitted`` to the particles. Some then jump
        between its components, which gives each mode its right weight. They stop early once no
        score has a correlation above ``enough`` with what it was.
        """
        rng, start = self._rng, self.scores.copy()
        count, dim = start.shape
        mixture = Mixture.of(start) if fitted else Mixture.standard(dim)
        several = len(mixture.shares) > 1
        parts, densities = mixture.logs(start), density(self.values)
        owners, jumps = np.zeros(count, np.intp), np.zeros(count, bool)
        for _ in range(steps):
            lengths = np.minimum(self._step * rng.uniform(0.3, 1.7, (count, 1)), 1)
            if several:
                jumps[:] = rng.random(count) < JUMPING
                lengths[jumps] = 1
                odds = np.where(jumps[:, None], np.log(mixture.shares), parts)
                owners = np.argmax(odds + rng.gumbel(size=odds.shape), axis=1)
            trial = mixture.moved(self.scores, owners, lengths, rng)
            points, logs = self._distribution.from_normal(trial)
            values, its_parts = self._f(points), mixture.logs(trial)
            its_densities = density(values)
            gain = logs + its_densities - np.logaddexp.reduce(its_parts, axis=1)
            gain -= self._logs + densities - np.logaddexp.reduce(parts, axis=1)
            taken = np.log(rng.random(count)) < gain
            self.scores[taken] = trial[taken]
            self._logs[taken] = logs[taken]
            self.values[taken] = values[taken]
            parts[taken] = its_parts[taken]
            densities[taken] = its_densities[taken]
            rate = taken[~jumps].mean()
            self._step = float(np.clip(self._step * np.exp(2 * (rate - ACCEPTED)), 1e-6, 2))
            if enough and _likeness(start, self.scores) < enough:
                return

    def descend(self, steps: int, least: float) -> tuple[float, float]:
        """Subset simulation (Au and Beck, 2001), to values above 0 or a chance of ``least``.

        Return the probability reached, and the variance of its logarithm.
        """
        probability, variance = 1.0, 0.0
        while probability > least:
            level = min(float(np.quantile(self.values, 1 - KEPT)), 0)
            if self.values.min() >= level and level < 0:
                # Most particles tie, as discrete inputs make them.
                if not len(higher := self.values[self.values > level]):
                    return 0.0, variance
                level = min(float(higher.min()), 0)
            share = float(np.mean(self.values >= level))
            probability *= share
            # Chains make the particles worth about a third as many independent ones.
            variance += 3 * (1 / share - 1) / len(self.values)
            self.resample(_above(level, self.values))
            # Beyond a level the density falls off exponentially, which no narrow normal reaches.
            self.move(partial(_above, level), steps, fitted=False)
            if level == 0:
                return probability, variance
        return 0.0, variance

    def temper(
        self, density: Callable[[float, Matrix], Vector], start: float, end: float, steps: int
    ) -> None:
        """Follow ``density(power, values)``, a log likelihood, as its power rises to ``end``."""
        for turn in range(MOST_TEMPERATURES + 1):
            if start >= end:
                return
            spare = partial(self._spare, density, start, density(start, self.values))
            power, whole = end, np.log(end - start)
            if turn < MOST_TEMPERATURES and spare(whole) < 0 < spare(-250):
                power = start + float(np.exp(optimize.brentq(spare, -250, whole, xtol=0.05)))
            self.resample(density(power, self.values) - density(start, self.values))
            self.move(partial(density, power), steps, enough=MIXED)
            start = power

    def _spare(
        self,
        density: Callable[[float, Matrix], Vector],
        start: float,
        before: Vector,
        exponent: float,
    ) -> float:
        """Return the effective particles to spare, were the power to rise by exp(``exponent``)."""
        logs = density(start + np.exp(exponent), self.values) - before
        return effective_count(logs) - EFFECTIVE * len(logs)


def _above(level: float, values: Vector) -> Vector:
    return np.where(values >= level, 0, -np.inf)


def _likeness(before: Matrix, after: Matrix) -> float:
    """Return the greatest correlation of any score, from how far it has moved beside its spread."""
    variances = np.maximum(before.var(axis=0) + after.var(axis=0), 1e-300)
    return float(np.max(1 - np.mean((after - before) ** 2, axis=0) / variances))
