"""Sample constrained inputs by coordinate hit-and-run, many chains at once.

A move draws one input from its own law, on the chord that the constraints leave it. Other inputs
follow so that equalities hold, and Metropolis's rule accounts for their densities and the copula.
Where a follower's density peaks at the far end of the chord, such a draw would seldom get there, so
a move that reflects the chord is tried too. Where tight inequalities lean on each other, as in
x₁ ≤ x₂ ≤ … ≤ x₅₀, such moves only diffuse, so all inputs also slide along the polytope's edges.
Integers in an equality can form islands that no such move joins, so they also jump all together.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Indices, Mask, Matrix, Vector
from ridgeprobe.problem.space.lattice import Lattice
from ridgeprobe.problem.space.marginals import Law, Marginals
from ridgeprobe.problem.space.polytope import Polytope

# An inequality whose sum varies under this share of its free spread stalls moves of one input, as a
# thin slab does. Every other sweep holds such sums still, as if they were equalities.
TIGHT = 0.25
# A slide stays within a window of this many deviations of the sum that it changes.
WINDOW = 8


@dataclass(frozen=True)
class Walk:
    """``copula`` is the correlation's inverse less the identity, or None if there is none."""

    polytope: Polytope
    marginals: Marginals
    bounds: Matrix
    copula: Matrix | None

    @property
    def laws(self) -> Sequence[Law]:
        return self.marginals.each

    @cached_property
    def _limits(self) -> Matrix:
        return np.hstack([self.bounds, self.polytope.ranges])

    @cached_property
    def _curved(self) -> Mask:
        return np.array([not law.flat for law in self.laws])

    @cached_property
    def _correlated(self) -> Mask:
        return np.asarray(self._curved & False if self.copula is None else self.copula.any(axis=1))

    def sweep(self, rng: Generator, points: Matrix, movable: Mask, sweeps: int) -> Matrix:
        """Move every ``movable`` input of the (chains, inputs) ``points`` this many times."""
        polytope, dim = self.polytope, points.shape[1]
        if polytope.weights[np.ix_(polytope.equalities, movable & polytope.whole)].any():
            points = self._jump(rng, points, movable)
        # The inputs, and below them the constraints' sums: a row each, along the chains.
        state = np.vstack([points.T, polytope.weights @ points.T])
        deviations = state[dim:].std(axis=1)
        tight = (deviations < TIGHT * polytope.spreads) & ~polytope.equalities
        if len(rows := rng.permutation(np.flatnonzero(tight))[: movable.sum()]) > 1:
            edges = polytope.edges(rows, movable, 10 ** rng.uniform(-1, 0, dim))
            self._slide(rng, state, edges, rows, deviations[rows])
        scores = np.zeros(points.T.shape if self.copula is not None else 0)
        for index in np.flatnonzero(self._correlated).tolist():
            scores[index] = self.laws[index].scores(state[index])
        tight[rng.permutation(np.flatnonzero(tight))[movable.sum() // 2 :]] = False
        plans = [polytope.equalities, polytope.equalities | tight][: 1 + tight.any()]
        moves = [list(self._moves(rng, held, movable)) for held in plans]
        for turn in range(sweeps):
            # In a fixed order, what a pivot takes from one lead would only reach the next.
            plan = moves[turn % len(moves)]
            for rows, rates in map(plan.__getitem__, rng.permutation(len(plan))):
                self._move(rng, state, scores, rows, rates, reflect=False)
                if not turn and self._curved[rows[rows < dim][1:]].any():
                    self._move(rng, state, scores, rows, rates, reflect=True)
        return np.asarray(np.clip(state[:dim].T, *self.bounds))

    def _lattice(self, points: Matrix, movable: Mask) -> Lattice | None:
        whole = self.polytope.whole
        integers = self.polytope.of_integers(self.bounds)
        return Lattice.of(integers, self.bounds[:, whole], points[:, whole], movable[whole])

    @cached_property
    def _whole_lattice(self) -> Lattice | None:
        return self._lattice(np.zeros((1, len(self.laws))), np.ones(len(self.laws), bool))

    def _jump(self, rng: Generator, points: Matrix, movable: Mask) -> Matrix:
        """Propose the integers anew, evenly among the settings that could be valid."""
        lattice, rows = self._whole_lattice, np.zeros(len(points), np.intp)
        if lattice and not movable.all():
            lattice = self._lattice(points, movable)
            rows = np.arange(len(points))
        if not lattice:
            return points
        proposed = points.copy()
        proposed[:, self.polytope.whole] = lattice.draw(rng, rows)
        proposed = np.where(movable, self.polytope.balanced(proposed), points)
        valid = self.polytope.holds(proposed) & (proposed == np.clip(proposed, *self.bounds)).all(1)
        with np.errstate(invalid="ignore"):
            odds = self._log_densities(proposed.T) - self._log_densities(points.T)
        taken = valid & (odds > -rng.exponential(size=len(points)))
        return np.where(taken[:, None], proposed, points)

    def _slide(
        self, rng: Generator, state: Matrix, edges: Matrix, rows: Indices, deviations: Vector
    ) -> None:
        """Move along each of the ``edges``, which changes the sum in that one of the ``rows``."""
        polytope = self.polytope
        (dim, count) = (len(self.laws), state.shape[1])
        sums = edges @ polytope.weights.T
        sums[np.abs(sums) < 1e-9 * np.abs(edges) @ np.abs(polytope.weights.T)] = 0
        sums[:, polytope.equalities] = 0
        density = self._log_densities(state[:dim])
        for rates, row, deviation in zip(np.hstack([edges, sums]), rows, deviations, strict=True):
            if not (rates[dim + row] and deviation):
                continue
            moved = np.flatnonzero(rates)
            low, high = self._chord(state[moved], moved, rates[moved])
            # A window at a random offset is as likely from either end of the step.
            width = WINDOW * deviation / abs(rates[dim + row])
            start = -width * rng.random(count)
            steps = rng.uniform(np.maximum(low, start), np.minimum(high, start + width))
            if self._curved.any() or self.copula is not None:
                proposed = self._log_densities(state[:dim] + np.outer(rates[:dim], steps))
                with np.errstate(invalid="ignore"):
                    taken = proposed - density > -rng.exponential(size=count)
                steps = steps * taken
                density = np.where(taken, proposed, density)
            state[moved] += np.outer(rates[moved], steps)

    def _log_densities(self, inputs: Matrix) -> Vector:
        logs = self.marginals.log_densities(inputs.T)
        if self.copula is None:
            return logs
        scores = self.marginals.scores(inputs.T)
        return np.asarray(logs - np.sum(scores @ self.copula * scores, axis=1) / 2)

    def _chord(self, values: Matrix, rows: Indices, rates: Vector) -> tuple[Vector, Vector]:
        """Return how far back and ahead each chain can go, with these rows at these rates."""
        ends = np.where(rates > 0, self._limits[:, rows], self._limits[::-1, rows])
        back, ahead = (ends[:, :, None] - values) / rates[:, None]
        return np.minimum(back.max(axis=0), 0), np.maximum(ahead.min(axis=0), 0)

    def _moves(self, rng: Generator, held: Mask, movable: Mask) -> Iterator[tuple[Indices, Vector]]:
        """Yield the rows of the state that each move changes, its lead first, and their rates."""
        weights, dim = self.polytope.weights, len(movable)
        liking = 10 ** rng.uniform(-1, 0, dim)
        # Between them, the pivots of an equality among integers must reach every solution.
        sizes = np.abs(weights[held] * self.polytope.scales / self.polytope.spreads[held, None])
        sizes = np.where(self.polytope.whole, sizes.max(axis=0, initial=0), 0)
        found = self.polytope.moves(held, movable, liking / np.maximum(sizes + (sizes == 0), 1e-3))
        sums = weights[:, found.leads] + weights[:, found.pivots] @ found.rates
        sizes = np.abs(weights[:, found.leads]) + np.abs(weights[:, found.pivots]) @ np.abs(
            found.rates
        )
        sums[held[:, None] | (np.abs(sums) < 1e-12 * sizes)] = 0
        followers = np.r_[found.pivots, dim + np.arange(len(weights))]
        for lead, rates in zip(found.leads, np.vstack([found.rates, sums]).T, strict=True):
            yield np.append(lead, followers[rates != 0]), np.append(1, rates[rates != 0])

    def _move(
        self,
        rng: Generator,
        state: Matrix,
        scores: Matrix,
        rows: Indices,
        rates: Vector,
        reflect: bool,
    ) -> None:
        old = state[rows]
        lead = self.laws[rows[0]]
        whole = self.polytope.whole
        low, high = old[0] + self._chord(old, rows, rates)
        if whole[rows[0]]:
            low, high = np.ceil(low - 1e-10), np.floor(high + 1e-10)
        if reflect:
            drawn = low + (high - old[0])
        else:
            first, last = lead.shares(np.array([low, high + whole[rows[0]]]))
            drawn = np.clip(
                lead.quantiles(first + (last - first) * rng.random(len(low))), low, high
            )
        new = old + rates[:, None] * (drawn - old[0])
        inputs = rows[rows < len(whole)]
        odds = np.zeros(len(low))
        for place in np.flatnonzero(whole[inputs]):
            odds[np.abs(new[place] - np.round(new[place])) > 1e-9] = -np.inf
            new[place] = np.round(new[place])
        with np.errstate(invalid="ignore"):  # A NaN, from the end of a support, refuses the move.
            # A draw from the lead's own law has accounted for its density already.
            for place in np.flatnonzero(self._curved[inputs] & (reflect | (inputs != rows[0]))):
                after, before = self.laws[rows[place]].log_densities(
                    np.array([new[place], old[place]])
                )
                odds += after - before
        tied = np.flatnonzero(self._correlated[inputs])
        if self.copula is not None and len(tied):
            moved = np.array([self.laws[rows[place]].scores(new[place]) for place in tied])
            change = moved - scores[rows[tied]]
            block = self.copula[rows[tied]]
            odds -= np.sum(change * (block @ scores + block[:, rows[tied]] @ change / 2), axis=0)
        taken = odds > -rng.exponential(size=len(low))
        state[rows] = np.where(taken, new, old)
        if len(tied):
            scores[rows[tied]] += change * taken
