"""A space's distribution: its inputs' own, joined by a copula and conditioned on constraints."""

import threading
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from cachetools import LRUCache, cached
from numpy.random import Generator
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Indices, Mask, Matrix, Vector
from ridgeprobe.base.messages import listed
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem.box import latin_hypercube
from ridgeprobe.problem.space import copula
from ridgeprobe.problem.space.marginals import Marginals
from ridgeprobe.problem.space.polytope import Polytope, within
from ridgeprobe.problem.space.statement import Chart, Constraint, Correlation, Input, Measure
from ridgeprobe.problem.space.ties import Constrained, Correlated, usual_bounds

# An unbounded input is taken to range over all but this share at each end: ±3.1 σ, if it is normal.
TAIL = 1e-3
# Of this many trial scores, samplers need this effective share to meet the constraints.
TRIAL_SCORES, LEAST_EFFECTIVE_SHARE = 40_000, 1e-3
# These kinds of input may only say where it can be set.
RANGES = ("uniform", "loguniform", "integer", "choice", "fixed")


class Joint:
    """A space's ``InputDistribution``, with one normal score for each input.

    Building one, and then :meth:`check`, raise an error that names whatever makes the space
    impossible. Only the second runs a solver.
    """

    # A positive input may be fitted in its logarithm if it spans the first factor. Beyond the
    # second it always is, since its small values would be lost to rounding.
    SPAN_FOR_LOGARITHM, SPAN_FOR_DIGITS = 1.2, 1e6
    description = "inputs drawn from the space"

    def __init__(
        self,
        inputs: Sequence[Input],
        labels: Sequence[str],
        correlation: Sequence[Correlation],
        constraints: Sequence[Constraint],
        measure: Measure | None,
    ) -> None:
        self.marginals, self._labels = Marginals(inputs), labels
        self.dim = len(labels)
        self._places = {label: place for place, label in enumerate(labels)}
        self.pinned = np.asarray(np.equal(*self.marginals.support))
        for index in self.marginals.emptied:
            raise ValueError(
                f"input {labels[index]!r}: `lower` and `upper` leave next to none of its "
                "distribution: check them against its `mean`"
            )
        self.weights = self._weights(constraints)
        self.ranges = np.reshape([each.range for each in constraints], (-1, 2)).T
        self._pairs, self._values = self._stated(correlation)
        self._measure = measure
        self.ties = list(self._ties(self._copula()))
        self.constrained = [tie for tie in self.ties if isinstance(tie, Constrained)]

    def check(self) -> None:
        """Refuse constraints that nothing satisfies, and a correlation with two readings."""
        for tie in (tie for tie in self.constrained if tie.box is None):
            raise ValueError(
                f"constraints: no values of {self._some(tie.inputs)} satisfy them with room to "
                "vary. Check them against the bounds, and write an equality as one constraint"
            )
        if not self.holds(self.valid_box[0][None])[0]:
            raise ValueError("constraints: one is of fixed inputs alone, which do not satisfy it")
        if self._measure or not len(self._values):
            return
        own = copula.pearson(self.marginals, self._pairs, self._values)
        if abs(own - self._values)[row := int(abs(own - self._values).argmax())] > copula.ALIKE:
            raise ValueError(
                f"correlation: {self._values[row]:g} between the normal scores of "
                f"{self._some(self._pairs[row])} is {own[row]:.2f} between their values. Say which "
                "you mean: set `correlation_measure` to pearson, spearman or copula"
            )

    def check_mixing(self) -> None:
        for tie in (tie for tie in self.constrained if not tie.mixed):
            raise ValueError(
                f"constraints: draws of {self._some(tie.inputs)} do not mix, so they would not "
                "have their distribution. State them more loosely: an order by its increments, or "
                "one input of an equality as the rest, computed by the simulator"
            )

    def _place(self, name: str, field: str) -> int:
        if name not in self._places:
            raise ValueError(f"{field}: there is no input {name!r}: correct its name")
        return self._places[name]

    def _weights(self, constraints: Sequence[Constraint]) -> sparse.csr_array:
        weights: Any = sparse.lil_array((len(constraints), len(self._labels)))
        for row, constraint in enumerate(constraints):
            places = [self._place(name, f"constraints.{row}") for name in constraint.weights]
            for place in (place for place in places if self.marginals.inputs[place].levels):
                raise ValueError(
                    f"constraints.{row}: {self._labels[place]!r} is a choice, and has no amount: "
                    "leave it out, or make it an integer"
                )
            weights[row, places] = list(constraint.weights.values())
        return sparse.csr_array(weights)

    def _stated(self, correlation: Sequence[Correlation]) -> tuple[Indices, Vector]:
        """Return the (n, 2) distinct pairs of correlated inputs, and their values."""
        entries: dict[tuple[int, int], float] = {}
        for row, entry in enumerate(correlation):
            first, second = pair = [
                self._place(name, f"correlation.{row}") for name in entry.inputs
            ]
            if first == second or (self.marginals.whole[pair] | self.pinned[pair]).any():
                raise ValueError(f"correlation.{row}: name two different continuous inputs")
            if entries.setdefault((min(pair), max(pair)), entry.value) != entry.value:
                raise ValueError(f"correlation.{row}: that pair has another value: keep one")
        return np.reshape(list(entries), (-1, 2)).astype(np.intp), np.array(list(entries.values()))

    def _copula(self) -> sparse.csr_array:
        entries = copula.entries_for(self.marginals, self._pairs, self._values, self._measure)
        for row in np.flatnonzero(np.isnan(entries)):
            low, high = copula.pearson(self.marginals, self._pairs[[row, row]], np.array([-1, 1]))
            raise ValueError(
                f"correlation: with their distributions, Pearson's correlation of "
                f"{self._some(self._pairs[row])} can only lie between {low:.2f} and {high:.2f}"
            )
        upper = sparse.csr_array((entries, tuple(self._pairs.T)), (len(self._labels),) * 2)
        return sparse.csr_array(upper + upper.T)

    def _ties(self, correlations: sparse.csr_array) -> Iterator[Correlated]:
        dim = len(self._labels)
        varying = sparse.csr_array(self.weights * ~self.pinned)
        varying.eliminate_zeros()
        blocks: Any = [[correlations, varying.T], [varying, None]]
        correlations.eliminate_zeros()
        graph = sparse.block_array(blocks, format="csr")
        labels = connected_components(graph, directed=False)[1]
        ranges = self.ranges - self.weights @ np.where(self.pinned, self.marginals.support[0], 0)
        for label in np.flatnonzero(np.bincount(labels) > 1):
            inputs = np.flatnonzero(labels[:dim] == label)
            rows = labels[dim:] == label
            block = correlations[inputs][:, inputs]
            names = self._some(inputs)
            if block.count_nonzero() and len(inputs) > limits.CORRELATED:
                raise ValueError(f"correlation: it ties over {limits.CORRELATED} inputs: {names}")
            if rows.sum() * len(inputs) > limits.CONSTRAINT_NUMBERS:
                raise ValueError(
                    f"constraints: {rows.sum()} of them tie {len(inputs)} inputs together, and "
                    f"that product may be {limits.CONSTRAINT_NUMBERS} at most: drop some"
                )
            matrix = block.toarray() + np.eye(len(inputs)) if block.count_nonzero() else None
            if matrix is not None and np.linalg.eigvalsh(matrix)[0] < 1e-10:
                raise ValueError(
                    f"correlation: the matrix of {names} is not positive definite, so no inputs "
                    "can have it. Pairs that are left out are 0: add them, or weaken the others"
                )
            marginals = Marginals([self.marginals.inputs[index] for index in inputs.tolist()])
            if not rows.any():
                yield Correlated(inputs, marginals, matrix)
                continue
            weights = varying[rows][:, inputs].toarray()
            scales = marginals.moments()[1]
            polytope = Polytope(weights, ranges[:, rows], marginals.whole, scales)
            yield Constrained(inputs, marginals, matrix, polytope)

    def _some(self, inputs: Indices) -> str:
        return listed((repr(self._labels[i]) for i in inputs), 5)

    def holds(self, points: Matrix) -> Mask:
        return within(self.weights, self.ranges, points)

    @cached_property
    def valid_box(self) -> Matrix:
        """A valid point, and below it the half-widths of a box of valid steps about it."""
        (low, high) = usual_bounds(self.marginals)
        whole = self.marginals.whole
        middle = self.marginals.quantiles(np.array([[0.5]]))[0]
        box = np.where(whole | self.pinned, [middle, 0 * low], [(low + high) / 2, (high - low) / 2])
        for tie in self.constrained:
            box[:, tie.inputs] = tie.box
        return box

    @cached_property
    def ends(self) -> Matrix:
        """The (2, inputs) range that searches look over."""
        ends = self.marginals.ends(TAIL)
        for tie in self.constrained:
            seen = np.vstack([tie.sample, ends[:, tie.inputs]])
            ends[:, tie.inputs] = seen.min(axis=0), seen.max(axis=0)
        return ends

    def logarithms(self, span: float) -> Mask:
        """Mark the continuous inputs in no constraint that are positive and span this factor."""
        low, high = self.marginals.quantiles(np.array([[TAIL], [1 - TAIL]]))
        positive = (self.marginals.support[0] > 0) | [
            # Otherwise 0 itself is a likely value.
            given.kind == "lognormal"
            or (given.kind in ("weibull", "gamma") and given.std < given.mean)  # type: ignore[operator]
            for given in self.marginals.inputs
        ]
        for tie in self.constrained:
            positive[tie.inputs] = False
        return np.asarray(positive & ~self.marginals.whole & (high > span * low))

    def chart(self, logarithmic: Mask) -> Chart:
        """Give every coordinate mean 0 and variance 1/3, as a box's have."""
        centres, deviations = self.marginals.moments(logarithmic)
        for tie in self.constrained:
            own, found = deviations[tie.inputs], tie.sample.std(axis=0)
            centres[tie.inputs] = tie.sample.mean(axis=0)
            deviations[tie.inputs] = np.where(found > 1e-9 * own, found, own)
        scales = np.where(deviations > 0, 3**0.5 * deviations, 1)
        return Chart(logarithmic.tolist(), centres.tolist(), scales.tolist())

    @property
    def dependent_sets(self) -> list[Indices]:
        return [tie.inputs for tie in self.ties]

    @cached_property
    def groups(self) -> dict[str, list[int]]:
        """An input that is in no group is one of its own, unless none is in any."""
        inputs = self.marginals.inputs
        groups: dict[str, list[int]] = {}
        if any(given.group for given in inputs):
            for index, given in enumerate(inputs):
                groups.setdefault(given.group or self._labels[index], []).append(index)
        return groups

    @cached_property
    def level_shares(self) -> dict[int, Vector]:
        weights = {
            index: np.array(given.weights or np.ones(len(given.levels)))
            for index, given in enumerate(self.marginals.inputs)
            if given.levels
        }
        return {index: own / own.sum() for index, own in weights.items()}

    @property
    def effort(self) -> int:
        chains = sum(len(tie.inputs) ** 2 for tie in self.constrained)
        return sum(len(tie.inputs) for tie in self.ties) + 2 * chains

    def input_scores(self, scores: Matrix) -> Matrix:
        scores = scores.copy()
        for tie in self.ties:
            scores[:, tie.inputs] = tie.input_scores(scores[:, tie.inputs])
        return scores

    @property
    def peaked(self) -> list[int]:
        inputs = enumerate(self.marginals.inputs)
        return [n for n, given in inputs if given.kind not in RANGES and not self.pinned[n]]

    @property
    def weighted(self) -> bool:
        return bool(self.constrained)

    def to_normal(self, points: Matrix) -> Matrix:
        scores = np.where(self.pinned, 0, self.marginals.scores(points))
        for tie in self.ties:
            mixing = tie.input_scores(np.eye(len(tie.inputs)))
            scores[:, tie.inputs] = np.linalg.solve(mixing.T, scores[:, tie.inputs].T).T
        return scores

    def from_normal(self, scores: Matrix) -> tuple[Matrix, Vector]:
        """An invalid point is replaced by a valid one, so that any function can be called on it."""
        shares = np.minimum(special.ndtr(self.input_scores(scores)), 1 - 1e-16)
        points = self.marginals.quantiles(shares)
        log_weights = np.zeros(len(scores))
        for tie in self.constrained:
            own, own_weights = tie.conditioned(points[:, tie.inputs])
            valid = np.isfinite(own_weights)[:, None]
            points[:, tie.inputs] = np.where(valid, own, self.valid_box[0, tie.inputs])
            log_weights += own_weights
        return points, log_weights

    def check_weights(self) -> None:
        if not self.constrained:
            return
        count = min(TRIAL_SCORES, 100 * TRIAL_SCORES // self.dim)
        logs = self.from_normal(np.random.default_rng(0).standard_normal((count, self.dim)))[1]
        weights = np.exp(logs - logs.max()) if np.isfinite(logs).any() else np.zeros(1)
        if not weights.sum() ** 2 > LEAST_EFFECTIVE_SHARE * count * (weights @ weights):
            raise InvalidInput(
                f"goal: the constraints keep under {LEAST_EFFECTIVE_SHARE:.1%} of the inputs' own "
                "distribution, which is too little to sample: narrow the inputs to suit them"
            )

    def draw(self, rng: Generator, count: int) -> Matrix:
        shares = latin_hypercube(rng, count, len(self._labels)) / max(count, 1)
        points = self.marginals.quantiles(shares)
        for tie in self.ties:
            points[:, tie.inputs] = tie.draw(rng, shares[:, tie.inputs])
        return points

    def listed(self, most: int) -> Matrix | None:
        """Return every point of the space, or None unless it is counted to at most ``most``."""
        (low, high), whole = self.marginals.support, self.marginals.whole
        lattices = [(tie.inputs, tie.lattice) for tie in self.constrained if tie.lattice]
        if not (whole | self.pinned).all() or len(lattices) < len(self.constrained):
            return None
        alone = ~self.pinned
        for inputs, _ in lattices:
            alone[inputs] = False
        log_count = np.log(high - low + 1) @ alone + sum(each.log_count for _, each in lattices)
        if log_count > np.log(most + 0.5):
            return None
        parts = [(inputs, each.listed()) for inputs, each in lattices]
        parts += [(n, np.arange(low[n].item(), high[n].item() + 1)) for n in np.argwhere(alone)]
        points: Matrix = low[None]
        for inputs, settings in parts:
            points = np.repeat(points, len(settings), axis=0)
            points[:, inputs] = np.resize(settings, (len(points), len(inputs)))
        return points

    def redrawn(
        self, rng: Generator, points: Matrix, fresh: Matrix, steps: Sequence[Indices]
    ) -> Iterator[Matrix]:
        owners, places = np.full((2, len(self._labels)), -1)
        for owner, tie in enumerate(self.ties):
            owners[tie.inputs] = owner
            places[tie.inputs] = np.arange(len(tie.inputs))
        parts: dict[int, list[Indices]] = {}
        touched = [sorted(set(owners[step].tolist()) - {-1}) for step in steps]
        for step, some in zip(steps, touched, strict=True):
            for owner in some:
                parts.setdefault(owner, []).append(places[step[owners[step] == owner]])
        walks = {
            owner: self.ties[owner].redrawn(rng, points[:, self.ties[owner].inputs], own)
            for owner, own in parts.items()
        }
        for step, some in zip(steps, touched, strict=True):
            points = points.copy()
            points[:, step] = fresh[:, step]
            for owner in some:
                points[:, self.ties[owner].inputs] = next(walks[owner])
            yield points


# A worker reads a job's spec anew at every step, and its chains should burn in only once.
@cached(LRUCache(8), key=lambda *parts: repr(parts), lock=threading.Lock())
def joint_of(
    inputs: Sequence[Input],
    labels: Sequence[str],
    correlation: Sequence[Correlation],
    constraints: Sequence[Constraint],
    measure: Measure | None,
) -> Joint:
    return Joint(inputs, labels, correlation, constraints, measure)
