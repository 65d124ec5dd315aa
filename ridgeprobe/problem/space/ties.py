"""Inputs that correlations or constraints tie together, and draws from their joint distribution."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy import linalg, special

from ridgeprobe.base.arrays import Indices, Mask, Matrix, Vector
from ridgeprobe.problem.space.chains import Walk
from ridgeprobe.problem.space.lattice import Lattice
from ridgeprobe.problem.space.marginals import EDGE, Marginals
from ridgeprobe.problem.space.polytope import ROUNDING, Polytope

# Rejection is exact, and while this share of draws is valid it is quicker than a chain too.
CHEAP, TRIAL = 0.05, 400
# A round has new pivots, and enough sweeps to forget a value. Chains burn in by doubling their
# rounds until they have mixed, or rounds times inputs reach `MOVES`.
SWEEPS, FEWEST_ROUNDS, MOST_ROUNDS, MOVES = 6, 8, 512, 16_000
# They have mixed if, over their later half, inputs keep under this correlation with their values.
MEMORY = 0.1
# Chains start from so many far-flung points, so that a slow drift or an island of integers shows.
STARTS = 8
# Chains move this many sweeps between draws. As many run as keep a sweep to `WORK` numbers.
THINNING = 2
FEWEST_CHAINS, MOST_CHAINS, WORK = 128, 2048, 2_000_000


def usual_bounds(marginals: Marginals) -> Matrix:
    """The box of a uniform distribution with each input's mean and deviation, within its range."""
    means, deviations = marginals.moments()
    bounds = np.clip(means + 3**0.5 * np.outer([-1, 1], deviations), *marginals.ends(0.01))
    return np.where(marginals.whole, marginals.support, bounds)


@dataclass(frozen=True)
class Correlated:
    """The ``inputs`` of a space that one Gaussian copula, with this ``matrix``, joins."""

    inputs: Indices
    marginals: Marginals
    matrix: Matrix | None

    @cached_property
    def factor(self) -> Matrix | None:
        return None if self.matrix is None else np.linalg.cholesky(self.matrix)

    def input_scores(self, scores: Matrix) -> Matrix:
        """Correlate independent normal scores."""
        return scores if self.factor is None else np.asarray(scores @ self.factor.T)

    def draw(self, rng: Generator, shares: Matrix) -> Matrix:
        """Turn independent uniform ``shares`` into points."""
        if self.factor is not None:
            scores = special.ndtri(np.clip(shares, EDGE, 1 - EDGE))
            shares = special.ndtr(Correlated.input_scores(self, scores))
        return self.marginals.quantiles(shares)

    def redrawn(self, rng: Generator, points: Matrix, steps: Sequence[Indices]) -> Iterator[Matrix]:
        """Order the Cholesky factor so that the inputs released first come last in it."""
        assert self.matrix is not None
        released = np.concatenate(steps)
        order = np.r_[np.setdiff1d(np.arange(len(self.inputs)), released), released[::-1]]
        factor = np.linalg.cholesky(self.matrix[np.ix_(order, order)])
        scores = self.marginals.scores(points)
        noise = linalg.solve_triangular(factor, scores[:, order].T, lower=True).T
        change, start = rng.standard_normal(noise.shape) - noise, len(order)
        for step in steps:
            part, start = slice(start - len(step), start), start - len(step)
            scores[:, order] += change[:, part] @ factor[:, part].T
            points, moved = points.copy(), order[start:]
            points[:, moved] = self.marginals.quantiles(special.ndtr(scores))[:, moved]
            yield points


@dataclass(frozen=True)
class Constrained(Correlated):
    """The same, with or without a copula, conditioned on a ``polytope``."""

    polytope: Polytope

    @cached_property
    def box(self) -> tuple[Vector, Vector] | None:
        """The centre and half-widths of a valid box, where the inputs usually are if it can be."""
        usual = usual_bounds(self.marginals)
        if self._rejects:
            seen = np.quantile(self.sample, [0.005, 0.995], axis=0)
            usual = np.where(self.marginals.whole, usual, seen)
        tries = (usual, self.marginals.ends(1e-4), self.walk.bounds)
        boxes = (self.polytope.inscribed(bounds, (usual[1] - usual[0]) / 2) for bounds in tries)
        return next(filter(None, boxes), None)

    @cached_property
    def walk(self) -> Walk:
        return Walk(self.polytope, self.marginals, self.marginals.ends(EDGE), self._copula)

    @cached_property
    def _copula(self) -> Matrix | None:
        """Q = R⁻¹ − I, where the copula's log density at normal scores z is −zᵀQz / 2."""
        if self.matrix is None:
            return None
        return np.asarray(np.linalg.inv(self.matrix) - np.eye(len(self.matrix)))

    def input_scores(self, scores: Matrix) -> Matrix:
        """An equality overwrites its pivot, so there the copula enters as a weight instead."""
        return scores if len(self.polytope.steps.pivots) else super().input_scores(scores)

    def conditioned(self, drawn: Matrix) -> tuple[Matrix, Vector]:
        """Solve the equalities for their pivots; return the points and their log weights.

        A weight is the density that the draw did not account for: the pivots' own, and then the
        copula's. It is 0 beyond the constraints.
        """
        points = self.polytope.balanced(drawn)
        pivots = self.polytope.steps.pivots
        within = np.clip(points, *self.marginals.support)
        valid = self.polytope.holds(points) & (points == within).all(axis=1)
        log_weights = np.zeros(len(points))
        with np.errstate(all="ignore"):
            for pivot in pivots:
                if not (law := self.marginals.each[pivot]).flat:
                    log_weights += law.log_densities(points[:, pivot])
            if len(pivots) and self._copula is not None:
                scores = self.marginals.scores(within)
                log_weights -= np.sum(scores @ self._copula * scores, axis=1) / 2
        return points, np.where(valid, log_weights, -np.inf)

    @cached_property
    def _rejects(self) -> bool:
        rng = np.random.default_rng(0)
        trial = Correlated.draw(self, rng, rng.random((TRIAL, len(self.inputs))))
        return bool(self.polytope.holds(trial, ROUNDING).mean() >= CHEAP)

    @property
    def _all(self) -> Mask:
        return np.ones(len(self.inputs), bool)

    @cached_property
    def lattice(self) -> Lattice | None:
        """Every valid point, if the inputs are all integers and their points can be counted."""
        origin = np.zeros((1, len(self.inputs)))
        return self._completions(origin, self._all) if self.marginals.whole.all() else None

    def _completions(self, points: Matrix, movable: Mask) -> Lattice | None:
        return Lattice.of(self.polytope, self.marginals.support, points, movable)

    @property
    def sample(self) -> Matrix:
        """Fixed draws: the same in every process, and where the chains start from."""
        return self._burnt_in[0]

    @property
    def mixed(self) -> bool:
        """Whether draws are exact, or come from chains that have forgotten where they started."""
        return self._burnt_in[1]

    @cached_property
    def _burnt_in(self) -> tuple[Matrix, bool]:
        rng, dim = np.random.default_rng(0), len(self.inputs)
        work = np.count_nonzero(self.polytope.weights) + dim
        count = int(np.clip(WORK // (4 * work), FEWEST_CHAINS, MOST_CHAINS))
        if self._rejects or self.lattice:
            return self.draw(rng, rng.random((count, dim))), True
        points, rounds = np.resize(self._starts(rng), (count, dim)), 0
        while rounds < np.clip(
            MOVES // (dim + len(self.polytope.weights)), FEWEST_ROUNDS, MOST_ROUNDS
        ):
            before = points
            for _ in range(more := max(rounds, 1)):
                points = self.walk.sweep(rng, points, self._all, SWEEPS)
            rounds += more
            # In a line, one round of exact draws is enough. Otherwise drift may be too slow to see.
            if (dim <= 2 or rounds >= FEWEST_ROUNDS) and _have_mixed(before, points, self.polytope):
                return points, True
        return points, False

    def _starts(self, rng: Generator) -> Matrix:
        assert self.box is not None
        usual, whole = usual_bounds(self.marginals), self.marginals.whole
        bounds = np.sort([*self.marginals.ends(1e-3), self.box[0]], axis=0)[[0, -1]]
        pulls = rng.standard_normal((STARTS - 1, len(whole)))
        sizes = (usual[1] - usual[0]) / 2
        boxes = [self.box, *(self.polytope.inscribed(bounds, sizes, pull) for pull in pulls)]
        starts = np.array([box[0] for box in boxes if box])
        # A chain is slow to leave a corner, and only integers keep it from starting further in.
        return starts if whole.any() else np.asarray((starts + starts[0]) / 2)

    def draw(self, rng: Generator, shares: Matrix) -> Matrix:
        if self._rejects:
            points = Correlated.draw(self, rng, shares)
            wanting = np.flatnonzero(~self.polytope.holds(points, ROUNDING))
            while len(wanting):
                more = Correlated.draw(
                    self, rng, rng.random((2 * len(wanting) + 32, shares.shape[1]))
                )
                more = more[self.polytope.holds(more, ROUNDING)][: len(wanting)]
                points[wanting[: len(more)]] = more
                wanting = wanting[len(more) :]
            return points
        if self.lattice:
            return self.lattice.draw(rng, np.zeros(len(shares), np.intp))
        parts = [rng.permutation(self.sample)[: len(shares)]]
        while sum(map(len, parts[1:])) < len(shares):
            parts.append(self.walk.sweep(rng, parts[-1], self._all, THINNING))
        return np.vstack([shares[:0], *parts[1:]])[: len(shares)]

    def redrawn(self, rng: Generator, points: Matrix, steps: Sequence[Indices]) -> Iterator[Matrix]:
        movable = ~self._all
        for step in steps:
            movable[step] = True
            if exact := self.lattice and self._completions(points, movable):
                points = exact.draw(rng, np.arange(len(points)))
            else:
                points = self.walk.sweep(rng, points, movable, SWEEPS)
            yield points


def _have_mixed(before: Matrix, after: Matrix, polytope: Polytope) -> bool:
    """Compare independent chains with themselves, half as far along.

    No input's mean may have drifted, and none may remember its value, beyond what the largest of
    so many inputs would show by chance.
    """
    count, dim = after.shape
    by_chance = (np.sqrt(2 * np.log(2 * dim)) + 1.5) / np.sqrt(count)
    deviations = after.std(axis=0) + 1e-12 * polytope.scales
    drifts = np.abs(np.mean(after - before, axis=0)) / (2**0.5 * deviations)
    centred = (before - before.mean(axis=0)) / (before.std(axis=0) + 1e-12 * polytope.scales)
    memories = np.mean(centred * (after - after.mean(axis=0)), axis=0) / deviations
    forgotten = memories.mean() < MEMORY + 2 / np.sqrt(after.size)
    return bool(forgotten and memories.max() < MEMORY + by_chance and drifts.max() < by_chance)
