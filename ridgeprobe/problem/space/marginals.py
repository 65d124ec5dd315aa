"""Each input's own distribution, from ``scipy.stats``, which is slow to load, and so waits."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import scipy
from scipy import optimize, special

from ridgeprobe.base.arrays import Array, Matrix
from ridgeprobe.problem.space.statement import Input

# Shares are kept this far from 0 and 1, about 7 standard deviations: beyond it they lose digits.
EDGE = 1e-12
# A truncation must leave this much, or too few distinct shares are left between its bounds.
LEAST_MASS = 1e-9


@lru_cache(1024)
def _weibull_shape(variation: float) -> float:
    def excess(logarithm: float) -> float:
        first, second = special.gammaln(1 + np.array([1, 2]) * np.exp(-logarithm))
        return float(second - 2 * first - np.log1p(variation**2))

    # For a narrow one the two terms cancel, and the Gumbel limit is as good.
    narrow = variation < 1e-4
    return np.pi / 6**0.5 / variation if narrow else float(np.exp(optimize.brentq(excess, -4, 12)))


def _family(given: Input) -> tuple[Any, tuple[float, ...]]:
    """Return SciPy's family, and its shapes, location and scale."""
    mean, std, (low, high) = given.mean or 0, given.std or 0, given.support
    match given.kind if low < high else "fixed":
        case "loguniform":
            return scipy.stats.loguniform, (low, high)
        case "normal":
            return scipy.stats.norm, (mean, std)
        case "lognormal":
            variance = np.log1p((std / mean) ** 2)
            return scipy.stats.lognorm, (variance**0.5, 0, mean * np.exp(-variance / 2))
        case "gumbel":
            scale = std * 6**0.5 / np.pi
            return scipy.stats.gumbel_r, (mean - np.euler_gamma * scale, scale)
        case "weibull":
            shape = _weibull_shape(std / mean)
            return scipy.stats.weibull_min, (shape, 0, mean / special.gamma(1 + 1 / shape))
        case "gamma":
            return scipy.stats.gamma, ((mean / std) ** 2, 0, std / mean * std)
        case "exponential":
            return scipy.stats.expon, (0, mean)
        case "beta":
            share = (mean - low) / (high - low)
            total = share * (1 - share) * ((high - low) / std) ** 2 - 1
            return scipy.stats.beta, (share * total, (1 - share) * total, low, high - low)
        case "triangular":
            return scipy.stats.triang, (((given.mode or 0) - low) / (high - low), low, high - low)
        case "integer":
            return _Whole, (low, high - low + 1)
        case "choice":
            weights = given.weights or np.ones(int(high) + 1)
            return _Levels(np.cumsum(weights) / np.sum(weights)), ()
    return _Flat, (low, high - low)


class _Flat:
    """SciPy's uniform without its checks, which would take most of a chain's time."""

    @staticmethod
    def ppf(shares: Array, low: Array, width: Array) -> Array:
        return np.asarray(low + width * shares)

    @staticmethod
    def cdf(values: Array, low: Array, width: Array) -> Array:
        return np.asarray((values - low) / np.where(width, width, 1))


class _Whole(_Flat):
    """Its ``cdf`` is the share below a value, so that the value's own reaches to the next's."""

    @staticmethod
    def ppf(shares: Array, low: Array, width: Array) -> Array:
        return np.asarray(low + np.floor(width * shares))


@dataclass(frozen=True, eq=False)
class _Levels:
    ends: Array

    def ppf(self, shares: Array) -> Array:
        return np.searchsorted(self.ends, shares).astype(float)

    def cdf(self, levels: Array) -> Array:
        """As for a whole number, this is the share below a level."""
        return np.asarray(np.append(0, self.ends)[levels.astype(int)])


@dataclass(frozen=True)
class Law:
    """One family, truncated to ``low`` and ``high``. Arrays hold an entry for each input."""

    family: Any
    parameters: Sequence[Array]
    low: Array
    high: Array

    @property
    def flat(self) -> bool:
        return not hasattr(self.family, "pdf")

    @cached_property
    def kept(self) -> tuple[Array, Array]:
        """The family's shares below ``low``, and between the bounds."""
        if self.flat:
            return np.zeros(1), np.ones(1)
        with np.errstate(over="ignore"):
            below, within = (
                self.family.cdf(end, *self.parameters) for end in (self.low, self.high)
            )
        return below, within - below

    def quantiles(self, shares: Array) -> Array:
        below, mass = self.kept
        inner = np.clip(below + mass * shares, *((0, 1) if self.flat else (EDGE, 1 - EDGE)))
        return np.asarray(np.clip(self.family.ppf(inner, *self.parameters), self.low, self.high))

    def shares(self, values: Array) -> Array:
        below, mass = self.kept
        return np.asarray((self.family.cdf(values, *self.parameters) - below) / mass)

    def scores(self, values: Array) -> Array:
        """A discrete value has the middle one of its scores or, at either end, the farthest."""
        shares = self.shares(values)
        if self.family is _Whole or isinstance(self.family, _Levels):
            middles = (shares + self.shares(values + 1)) / 2
            shares = np.select([values == self.low, values == self.high], [0, 1], middles)
        return np.asarray(special.ndtri(np.clip(shares, EDGE, 1 - EDGE)))

    def log_densities(self, values: Array) -> Array:
        return np.asarray(self.family.logpdf(values, *self.parameters))


class Marginals:
    """The laws of some inputs, gathered by family so that many cost little more than one."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self.inputs = inputs
        self._families = [_family(given) for given in inputs]
        self.support = np.array([given.support for given in inputs], float).T
        self.whole = np.array([given.kind in ("integer", "choice") for given in inputs])
        members = defaultdict(list)
        for index, (family, _) in enumerate(self._families):
            members[family].append(index)
        self._laws = [(np.array(columns), self._law(columns)) for columns in members.values()]

    def _law(self, columns: list[int]) -> Law:
        parameters = np.array([self._families[column][1] for column in columns], float).T
        return Law(self._families[columns[0]][0], list(parameters), *self.support[:, columns])

    @cached_property
    def each(self) -> list[Law]:
        return [self._law([index]) for index in range(len(self.inputs))]

    @property
    def emptied(self) -> list[int]:
        """The inputs whose truncation leaves next to nothing."""
        found = (columns[law.kept[1] < LEAST_MASS] for columns, law in self._laws if not law.flat)
        return [int(column) for columns in found for column in columns]

    def quantiles(self, shares: Matrix) -> Matrix:
        """``shares`` is (n, inputs), or (n, 1) for the same in every input."""
        shares = np.broadcast_to(shares, (len(shares), len(self.inputs)))
        points = np.empty(shares.shape)
        for columns, law in self._laws:
            points[:, columns] = law.quantiles(shares[:, columns])
        return points

    def scores(self, points: Matrix) -> Matrix:
        """Return each input's own normal score."""
        scores = np.empty(points.shape)
        for columns, law in self._laws:
            scores[:, columns] = law.scores(points[:, columns])
        return scores

    def log_densities(self, points: Matrix) -> Array:
        """Return each point's, within the bounds and but for a constant."""
        curved = (law.log_densities(points[:, own]) for own, law in self._laws if not law.flat)
        return sum((logs.sum(axis=1) for logs in curved), np.zeros(len(points)))

    def ends(self, tail: float) -> Matrix:
        """Return the (2, inputs) bounds, or where there is none, the quantile at ``tail``."""
        stated = [[given.lower, given.upper] for given in self.inputs]
        bounded = np.not_equal(np.array(stated, object).T, np.array(None)) | self.whole
        return np.where(bounded, self.support, self.quantiles(np.array([[tail], [1 - tail]])))

    @cached_property
    def quadrature(self) -> tuple[Array, Array, Matrix]:
        """Gauss-Hermite's normal scores and weights, and each input's values at those scores."""
        scores, weights = special.roots_hermitenorm(40)
        return scores, weights / weights.sum(), self.quantiles(special.ndtr(scores)[:, None])

    def moments(self, logarithmic: Array | bool = False) -> tuple[Array, Array]:
        """Return each input's mean and deviation, or its logarithm's, by Gauss-Hermite's rule."""
        (_, weights, nodes), (low, high) = self.quadrature, self.support
        nodes = np.log(nodes, out=nodes.copy(), where=logarithmic)
        means = weights @ nodes
        deviations = np.sqrt(weights @ (nodes - means) ** 2)
        # For these the rule is needless, or poor.
        flat = np.array([family in (_Flat, _Whole) for family, _ in self._families])
        flat &= ~np.asarray(logarithmic)
        means[flat] = (low[flat] + high[flat]) / 2
        deviations[flat] = (high - low + self.whole)[flat] / 12**0.5
        return means, deviations
