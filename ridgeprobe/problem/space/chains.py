"""Sample constrained inputs by coordinate hit-and-run, many chains at once.

A move draws one input from its own law, on the chord that the constraints leave it. Other inputs
follow so that equalities hold, and Metropolis's rule accounts for their densities and the copula.
Where a follower's density peaks at the far end of the chord, such a draw would seldom get there, so
a move that reflects the chord is tried too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Indices, Mask, Matrix, Vector
from ridgeprobe.problem.space.marginals import Law
from ridgeprobe.problem.space.polytope import Polytope

# An inequality whose sum varies under this share of its free spread stalls moves of one input, as a
# thin slab does. Every other sweep holds such sums still, as if they were equalities.
TIGHT = 0.25


@dataclass(frozen=True)
class Walk:
    """``copula`` is the correlation's inverse less the identity, or None if there is none."""

    polytope: Polytope
    laws: Sequence[Law]
    bounds: Matrix
    copula: Matrix | None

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
        # The inputs, and below them the constraints' sums: a row each, along the chains.
        state = np.vstack([points.T, polytope.weights @ points.T])
        scores = np.zeros(points.T.shape if self.copula is not None else 0)
        for index in np.flatnonzero(self._correlated).tolist():
            scores[index] = self.laws[index].scores(state[index])
        tight = (state[dim:].std(axis=1) < TIGHT * polytope.spreads) & ~polytope.equalities
        tight[rng.permutation(np.flatnonzero(tight))[movable.sum() // 2 :]] = False
        plans = [polytope.equalities, polytope.equalities | tight][: 1 + tight.any()]
        moves = [list(self._moves(rng, held, movable)) for held in plans]
        for turn in range(sweeps):
            for rows, rates in moves[turn % len(moves)]:
                self._move(rng, state, scores, rows, rates, reflect=False)
                if not turn and self._curved[rows[rows < dim][1:]].any():
                    self._move(rng, state, scores, rows, rates, reflect=True)
        return np.asarray(np.clip(state[:dim].T, *self.bounds))

    def _moves(self, rng: Generator, held: Mask, movable: Mask) -> Iterator[tuple[Indices, Vector]]:
        """Yield the rows of the state that each move changes, its lead first, and their rates."""
        weights, dim = self.polytope.weights, len(movable)
        found = self.polytope.moves(held, movable, 10 ** rng.uniform(-1, 0, dim))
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
        old, lead, whole = state[rows], self.laws[rows[0]], self.polytope.whole
        ends = np.where(rates > 0, self._limits[:, rows], self._limits[::-1, rows])
        back, ahead = (ends[:, :, None] - old) / rates[:, None]
        low, high = old[0] + np.minimum(back.max(0), 0), old[0] + np.maximum(ahead.min(0), 0)
        if whole[rows[0]]:
            low, high = np.ceil(low - 1e-10), np.floor(high + 1e-10)
        if reflect:
            drawn = low + (high - old[0])
        else:
            first, last = lead.shares(np.array([low, high + whole[rows[0]]]))
            drawn = np.clip(
                lead.quantiles(first + (last - first) * rng.random(len(low))), low, high
            )
        new, inputs = old + rates[:, None] * (drawn - old[0]), rows[rows < len(whole)]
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
            change, block = moved - scores[rows[tied]], self.copula[rows[tied]]
            odds -= np.sum(change * (block @ scores + block[:, rows[tied]] @ change / 2), axis=0)
        taken = odds > -rng.exponential(size=len(low))
        state[rows] = np.where(taken, new, old)
        if len(tied):
            scores[rows[tied]] += change * taken
