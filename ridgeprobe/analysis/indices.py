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

from ridgeprobe.analysis.statistics import BLOCK_NUMBERS, block_sizes
from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem.space.space import Space
from ridgeprobe.surrogates.fitted import Fitted
from ridgeprobe.surrogates.summary import Stated

# Shapley effects of fewer inputs than this get as many evaluations as this many would.
CHEAP_INPUTS = 64
# Points share an order of the inputs in batches: as many as the domain's conditional draws allow.
FEWEST_BATCHES, MOST_BATCHES, EFFORT = 8, 256, 6400


class Shares(Stated):
    first: float
    total: float
    shapley: float
    shapley_std: float


class Sobol(Stated):
    """Shares of f̂'s variance, under the domain's distribution and not that of the runs."""

    first: list[float] = Field(description="The share from each input alone.")
    total: list[float] = Field(description="The same, with the input's interactions.")
    samples: int
    shapley: list[float] = Field([], description="Each input's fair share. They sum to 1.")
    shapley_std: list[float] = Field([], description="Their standard errors, from sampling.")
    dependent: bool = Field(
        False, description="If so, read `shapley`: `first` and `total` then mislead."
    )
    groups: dict[str, Shares] = Field({}, description="The same, for each group of inputs.")


def sobol(
    model: Fitted, samples: int, seed: int, groups: Mapping[str, Sequence[str]] | None
) -> Sobol:
    domain, rng = model.domain, np.random.default_rng(seed)
    if domain.concentrated:
        raise InvalidInput("Sobol indices are not offered for a ball: use a box or a space")
    stated = domain.groups if isinstance(domain, Space) else {}
    named = stated if groups is None else _partition(domain.labels, groups)
    varying, found = np.unique(domain.free), np.zeros((4, domain.dim))
    found[:, varying] = _shares(model, list(varying[:, None]), samples, rng)
    grouped = (
        _shares(model, list(map(np.array, named.values())), samples, rng).T if named else found[:0]
    )
    first, total, shapley, shapley_std = found.tolist()
    return Sobol(
        first=first,
        total=total,
        samples=samples,
        shapley=shapley,
        shapley_std=shapley_std,
        dependent=bool(domain.ties),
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
    return np.vstack([_indices(model, sets, samples, rng), shapley(model, sets, samples, rng)])


def _draws(model: Fitted, rng: Generator, count: int) -> Matrix:
    return model.domain.from_unit(model.domain.draw(rng, count))


def _redrawn(
    model: Fitted, rng: Generator, points: Matrix, fresh: Matrix, steps: Sequence[Indices]
) -> Iterator[Matrix]:
    """Release each of ``steps`` in turn; yield the points with all released inputs drawn again.

    That draw is conditional on the other inputs. Those that are tied to none come from ``fresh``.
    """
    if isinstance(model.domain, Space):
        yield from model.domain.joint.redrawn(rng, points, fresh, steps)
        return
    for step in steps:
        points = points.copy()
        points[:, step] = fresh[:, step]
        yield points


def _indices(model: Fitted, sets: list[Indices], samples: int, rng: Generator) -> Matrix:
    """Use Saltelli's estimator (2010) for first-order indices and Jansen's for total ones."""
    domain, level = model.domain, model.predict(_draws(model, rng, 256)).mean()
    first, total, seen = np.zeros(len(sets)), np.zeros(len(sets)), []
    for size in block_sizes(model, samples):
        base, other = (_draws(model, rng, size) for _ in range(2))
        at_base, at_other = model.predict(base) - level, model.predict(other) - level
        seen += [at_base, at_other]
        for place, inputs in enumerate(sets):
            moved = next(_redrawn(model, rng, base, other, [inputs]))
            shared = change = model.predict(moved) - level - at_base
            ties = (tie for tie in domain.ties if np.isin(tie, inputs).any())
            if len(block := np.concatenate([inputs, *ties])) > len(inputs):
                # These inputs must be `other`'s, and those tied to them drawn to suit.
                rest = np.setdiff1d(block, inputs)
                moved[:, block] = next(_redrawn(model, rng, other, base, [rest]))[:, block]
                shared = model.predict(moved) - level - at_base
            first[place] += at_other @ shared
            total[place] += change @ change / 2
    return np.array([first, total]) / (samples * np.concatenate(seen).var() or 1)


def shapley(model: Fitted, sets: list[Indices], samples: int, rng: Generator) -> Matrix:
    """Return the effects, and below them their errors. Each random order is also run backwards."""
    samples *= max(CHEAP_INPUTS // len(sets), 1)
    effort = model.domain.effort if isinstance(model.domain, Space) else 0
    batches = int(np.clip(EFFORT // max(effort, 1), FEWEST_BATCHES, MOST_BATCHES))
    rows, sums = max(samples // batches, 1), []
    for base, other in _pairs(model, rng, batches // 2, 2 * rows):
        order, found = rng.permutation(len(sets)), np.zeros(len(sets))
        for half, turn in ((slice(rows), order), (slice(rows, None), order[::-1])):
            path = _redrawn(model, rng, base[half], other[half], [sets[i] for i in turn])
            changes = np.vstack(list(_along(model, path, rows))) - model.predict(base[half])
            found[turn] += np.diff(np.sum(changes**2, axis=1), prepend=0)
        sums.append(found)
    table = np.array(sums) / (np.sum(sums) or 1)
    effects = table.sum(axis=0)
    # The delta method, for a ratio of sums.
    residuals = table - np.outer(table.sum(axis=1), effects)
    return np.array([effects, np.sqrt(len(table)) * residuals.std(axis=0, ddof=1)])


def _pairs(model: Fitted, rng: Generator, count: int, rows: int) -> Iterator[tuple[Matrix, Matrix]]:
    """Yield ``count`` pairs of independent samples, drawn in as few blocks as memory allows."""
    together = max(BLOCK_NUMBERS // (rows * model.domain.dim), 1)
    for start in range(0, count, together):
        some = min(together, count - start)
        first, second = (np.split(_draws(model, rng, some * rows), some) for _ in range(2))
        yield from zip(first, second, strict=True)


def _along(model: Fitted, path: Iterable[Matrix], rows: int) -> Iterator[Vector]:
    while steps := list(islice(path, max(BLOCK_NUMBERS // (rows * model.domain.dim), 1))):
        yield model.predict(np.vstack(steps)).reshape(len(steps), rows)
