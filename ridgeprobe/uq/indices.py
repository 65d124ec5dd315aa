"""Sobol indices and Shapley effects: how a model's variance is shared among its inputs.

With T(S) = E Var(f | the inputs outside S), a total index is T({i}) and a first-order one is what
the others leave, both over the variance. These definitions hold for dependent inputs too
(Kucherenko, Tarantola and Annoni, 2012). A Shapley effect is an input's mean increment to T over
all orders (Song, Nelson and Staum, 2016).
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
from numpy.random import Generator
from pydantic import Field

from ridgeprobe.base.arrays import Array, Indices, Matrix, Vector
from ridgeprobe.base.fields import optional
from ridgeprobe.errors import InvalidInput
from ridgeprobe.posterior.fitted import Fitted
from ridgeprobe.posterior.summary import Stated
from ridgeprobe.uq.statistics import block_rows, block_sizes

# Shapley effects of fewer inputs than this get as many evaluations as this many would.
CHEAP_INPUTS = 64
# Points share an order of the inputs in batches: as many as the domain's conditional draws allow.
FEWEST_BATCHES, MOST_BATCHES, EFFORT = 8, 256, 6400
# Indices along a curve are for at most this many entries, and this many entries times inputs.
MOST_ENTRIES, ALONG_NUMBERS = 2048, 250_000


class Shares(Stated):
    first: float
    total: float
    shapley: float
    shapley_std: float


class Along(Stated):
    """A curve's indices at some of its ``entries``, as a row for each input."""

    entries: list[int]
    std: list[float] = Field(description="Each entry's standard deviation.")
    first: list[list[float]]
    total: list[list[float]]


class Sobol(Stated):
    """Shares of f̂'s variance, under the domain's distribution and not that of the runs.

    A curve's variance is the sum over its entries (Gamboa, Janon, Klein and Lagnoux, 2014).
    """

    first: list[float] = Field(description="The share from each input alone.")
    total: list[float] = Field(description="The same, with the input's interactions.")
    samples: int
    shapley: list[float] = Field([], description="Each input's fair share. They sum to 1.")
    shapley_std: list[float] = Field([], description="Their standard errors, from sampling.")
    dependent: bool = Field(
        False, description="If so, read `shapley`: `first` and `total` then mislead."
    )
    groups: dict[str, Shares] = Field({}, description="The same, for each group of inputs.")
    along: Along | None = optional("For a curve, the same entry by entry.")


def sobol(
    model: Fitted, samples: int, seed: int, groups: Mapping[str, Sequence[str]] | None
) -> Sobol:
    domain, rng = model.domain, np.random.default_rng(seed)
    if domain.concentrates_measure:
        raise InvalidInput("Sobol indices are not offered for a ball: use a box or a space")
    named = domain.distribution.groups if groups is None else _partition(domain.labels, groups)
    varying, found = np.unique(domain.free), np.zeros((4, domain.dim))
    entries, singles = spaced_entries(model, ALONG_NUMBERS // domain.dim), list(varying[:, None])
    indices, deviations = indices_of(model, singles, samples, rng, entries)
    found[:, varying] = np.vstack([indices[:, :, 0], shapley(model, singles, samples, rng)])
    by_entry = np.zeros((2, domain.dim, len(entries)))
    by_entry[:, varying] = indices[:, :, 1:]
    along = dict(zip(("first", "total"), by_entry.tolist(), strict=True), std=deviations.tolist())
    sets = [np.array(inputs) for inputs in named.values()]
    grouped = _shares(model, sets, samples, rng).T if sets else found[:0]
    first, total, effects, errors = found.tolist()
    return Sobol(
        first=first,
        total=total,
        samples=samples,
        shapley=effects,
        shapley_std=errors,
        dependent=bool(domain.distribution.dependent_sets),
        along=Along(entries=entries.tolist(), **along) if len(entries) else None,
        groups={
            name: Shares(**dict(zip(Shares.model_fields, row, strict=True)))
            for name, row in zip(named, grouped, strict=True)
        },
    )


def _partition(labels: Sequence[str], groups: Mapping[str, Sequence[str]]) -> dict[str, list[int]]:
    """An input that is in no group is one of its own."""
    left = {label: place for place, label in enumerate(labels)}
    for group, names in groups.items():
        for name in [names] if isinstance(names, str) else names or [""]:
            if left.pop(name, None) is None:
                raise InvalidInput(
                    f"groups: {name!r}, in {group!r}, is no input, or is named twice"
                )
    if both := set(left) & set(groups):
        raise InvalidInput(f"groups: {min(both)!r} is also an input outside it: rename the group")
    named = {group: [names] if isinstance(names, str) else names for group, names in groups.items()}
    found = {group: list(map(labels.index, names)) for group, names in named.items()}
    return found | {label: [place] for label, place in left.items()}


def _shares(model: Fitted, sets: list[Indices], samples: int, rng: Generator) -> Matrix:
    indices = indices_of(model, sets, samples, rng, sets[0][:0])[0][:, :, 0]
    return np.vstack([indices, shapley(model, sets, samples, rng)])


def spaced_entries(model: Fitted, most: int) -> Indices:
    """Return a curve's entries, or ``most`` of them evenly spaced; a scalar has none."""
    size = model.size or 0
    return np.linspace(0, size - 1, min(size, most, MOST_ENTRIES)).round().astype(np.intp)


def _draws(model: Fitted, rng: Generator, count: int) -> Matrix:
    return model.domain.from_unit(model.domain.draw(rng, count))


def indices_of(
    model: Fitted, sets: list[Indices], samples: int, rng: Generator, entries: Indices
) -> tuple[Array, Vector]:
    """Use Saltelli's estimator (2010) for first-order indices and Jansen's for total ones.

    Return both as (2, sets, 1 + entries), the whole output's first; and the entries' deviations.
    """
    posterior, distribution = model._posterior, model.domain.distribution
    basis, scale = posterior.predictor.basis[:, entries], posterior.predictor.scale
    level = posterior.coefficients(_draws(model, rng, 256)).mean(axis=0)

    def at(points: Matrix) -> Matrix:
        return np.asarray(posterior.coefficients(points) - level)

    def products(first: Matrix, second: Matrix) -> Vector:
        """Sum their products over the rows: for the whole output, and then for each entry."""
        moments = first.T @ second
        return np.append(np.trace(moments), np.sum(moments @ basis * basis, axis=0))

    found, squares, sums = np.zeros((2, len(sets), 1 + len(entries))), np.zeros(1), np.zeros(1)
    for size in block_sizes(model, samples):
        base, other = (_draws(model, rng, size) for _ in range(2))
        at_base, at_other = at(base), at(other)
        both = np.vstack([at_base, at_other])
        squares = squares + products(both, both)
        sums = sums + both.sum(axis=0, keepdims=True)
        for place, inputs in enumerate(sets):
            moved = next(distribution.redrawn(rng, base, other, [inputs]))
            shared = change = at(moved) - at_base
            ties = (tie for tie in distribution.dependent_sets if np.isin(tie, inputs).any())
            if len(block := np.concatenate([inputs, *ties])) > len(inputs):
                # These inputs must be `other`'s, and those tied to them drawn to suit.
                rest = np.setdiff1d(block, inputs)
                moved[:, block] = next(distribution.redrawn(rng, other, base, [rest]))[:, block]
                shared = at(moved) - at_base
            found[:, place] += products(at_other, shared), products(change, change) / 2
    variances = np.maximum(squares - products(sums, sums) / (2 * samples), 0) / (2 * samples)
    # An entry that never varies has only rounding to share out.
    live = variances > 1e-20 * variances[0]
    return found * live / (samples * np.where(live, variances, 1)), scale * np.sqrt(variances[1:])


def shapley(model: Fitted, sets: list[Indices], samples: int, rng: Generator) -> Matrix:
    """Return the effects, and below them their errors. Each random order is also run backwards."""
    samples *= max(CHEAP_INPUTS // len(sets), 1)
    distribution = model.domain.distribution
    batches = int(np.clip(EFFORT // max(distribution.effort, 1), FEWEST_BATCHES, MOST_BATCHES))
    batches = max(batches, samples // block_rows(model))
    rows, sums = max(samples // batches, 1), []
    for base, other in _pairs(model, rng, batches // 2, 2 * rows):
        order, found = rng.permutation(len(sets)), np.zeros(len(sets))
        for half, turn in ((slice(rows), order), (slice(rows, None), order[::-1])):
            path = distribution.redrawn(rng, base[half], other[half], [sets[i] for i in turn])
            start = model._posterior.coefficients(base[half])
            changes = [
                np.sum((part - start) ** 2, axis=(1, 2)) for part in _along(model, path, rows)
            ]
            found[turn] += np.diff(np.concatenate(changes), prepend=0)
        sums.append(found)
    table = np.array(sums) / (np.sum(sums) or 1)
    effects = table.sum(axis=0)
    # The delta method, for a ratio of sums.
    residuals = table - np.outer(table.sum(axis=1), effects)
    return np.array([effects, np.sqrt(len(table)) * residuals.std(axis=0, ddof=1)])


def _pairs(model: Fitted, rng: Generator, count: int, rows: int) -> Iterator[tuple[Matrix, Matrix]]:
    """Yield ``count`` pairs of independent samples, drawn in as few blocks as memory allows."""
    together = max(block_rows(model) // rows, 1)
    for start in range(0, count, together):
        some = min(together, count - start)
        first, second = (np.split(_draws(model, rng, some * rows), some) for _ in range(2))
        yield from zip(first, second, strict=True)


def _along(model: Fitted, path: Iterable[Matrix], rows: int) -> Iterator[Vector]:
    while steps := list(islice(path, max(block_rows(model) // rows, 1))):
        yield model._posterior.coefficients(np.vstack(steps)).reshape(len(steps), rows, -1)
