"""Count, list and draw the whole-number points that satisfy some linear constraints.

The inputs are set one after another. Settings that leave the constraints' partial sums alike can be
completed alike, so they are merged into one state, as in a decision diagram. With the number of
completions of every state known, a walk through the states draws each point with equal chance.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy import sparse

from ridgeprobe.base.arrays import Indices, Mask, Matrix, Vector
from ridgeprobe.problem.space.polytope import Polytope

# States times values times constraints, summed over the inputs: about two seconds and 300 MB.
MOST_NUMBERS = 6_000_000
# Sums are equal if they differ by under this share of the largest that they could be.
ROUNDING = 1e-13


@dataclass(frozen=True)
class Lattice:
    """Every way to set the ``inputs`` of some ``points``, with their other inputs held.

    ``starts`` is each point's first state. ``children[k]`` is (states, values): the state that
    each value of input k leads to, or −1. Input k's values count up from ``lows[k]``.
    """

    points: Matrix
    inputs: Indices
    lows: Vector
    starts: Indices
    children: list[Indices]

    @classmethod
    def of(cls, polytope: Polytope, bounds: Matrix, points: Matrix, movable: Mask) -> Self | None:
        """Return None if there are too many states to hold."""
        weights, (lower, upper) = polytope.weights, polytope.ranges
        slack = ROUNDING * np.abs(weights) @ np.abs(bounds).max(axis=0)
        terms = weights * movable * bounds[:, None]
        # What the inputs from each one on can still add to the sums, at least and at most.
        least, most = (
            np.pad(np.cumsum(extreme.T[::-1], axis=0)[::-1], ((0, 1), (0, 0)))
            for extreme in (terms.min(axis=0), terms.max(axis=0))
        )
        sums, starts = _merged(points @ (weights * ~movable).T, slack)
        children, work = [], 0.0
        for index in np.flatnonzero(movable):
            low, high = bounds[:, index]
            if (work := work + sums.size * (high - low + 1)) > MOST_NUMBERS:
                return None
            reached = sums[:, None] + np.outer(np.arange(low, high + 1), weights[:, index])
            lowest, highest = reached + least[index + 1], reached + most[index + 1]
            alive = ~((lowest > upper + slack) | (highest < lower - slack)).any(axis=2)
            # A constraint that holds whatever follows no longer tells states apart.
            reached[(lowest >= lower - slack) & (highest <= upper + slack)] = np.nan
            children.append(np.full(alive.shape, -1))
            sums, children[-1][alive] = _merged(reached[alive], slack)
        return cls(points, np.flatnonzero(movable), bounds[0, movable], starts, children)

    @cached_property
    def _log_counts(self) -> list[Matrix]:
        """For each input, the logarithm of how many points each (state, value) leads to."""
        following = np.zeros(self.children[-1].max(initial=0) + 1)
        layers = []
        for children in self.children[::-1]:
            layers.append(np.append(following, -np.inf)[children])
            following = np.logaddexp.reduce(layers[-1], axis=1)
        return layers[::-1]

    @property
    def log_count(self) -> float:
        """The logarithm of how many points there are, from the first point's state."""
        return float(np.logaddexp.reduce(self._log_counts[0][self.starts[0]]))

    @cached_property
    def _cumulative(self) -> list[Vector]:
        """For each input, a state's number plus the chance of each value or a lower one."""
        layers = []
        for logs in self._log_counts:
            with np.errstate(invalid="ignore"):
                shares = np.nan_to_num(np.exp(logs - logs.max(axis=1, keepdims=True)), nan=1)
            shares = np.cumsum(shares, axis=1)
            layers.append(np.ravel(shares / shares[:, -1:] + np.arange(len(logs))[:, None]))
        return layers

    def draw(self, rng: Generator, rows: Indices) -> Matrix:
        """Return a uniform draw for each of these ``rows`` of the points."""
        points, states = self.points[rows], self.starts[rows]
        layers = zip(self.inputs, self.lows, self.children, self._cumulative, strict=True)
        for index, low, children, cumulative in layers:
            targets = np.minimum(states + rng.random(len(rows)), np.nextafter(states + 1, 0))
            values = np.searchsorted(cumulative, targets, side="right") % children.shape[1]
            points[:, index] = low + values
            states = children[states, values]
        return points

    def listed(self) -> Matrix:
        """Return all the completions of the first point."""
        points, states = self.points[:1], self.starts[:1]
        layers = zip(self.inputs, self.lows, self.children, self._log_counts, strict=True)
        for index, low, children, logs in layers:
            rows, values = sparse.csr_array(logs > -np.inf)[states].nonzero()
            points, states = points[rows], children[states[rows], values]
            points[:, index] = low + values
        return points


def _merged(sums: Matrix, slack: Vector) -> tuple[Matrix, Indices]:
    """Return the distinct rows of ``sums``, and which of those each row is."""
    rounded = np.nan_to_num(np.round(sums / np.maximum(slack, 1e-300)), nan=2.0**62).astype(
        np.int64
    )
    keys = rounded.view(np.dtype((np.void, 8 * rounded.shape[1]))).ravel()
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    return sums[firsts], places
