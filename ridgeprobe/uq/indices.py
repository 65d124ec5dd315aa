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

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.base.fields import optional
from ridgeprobe.errors import InvalidInput
from ridgeprobe.posterior.fitted import Fitted
from ridgeprobe.posterior.summary import Stated
from ridgeprobe.uq.pick_freeze import Estimates, indices_of, path_changes
from ridgeprobe.uq.sampling import Sampler, block_rows, intervals
from ridgeprobe.uq.statistics import Ends

# Shapley effects of fewer inputs than this get as many evaluations as this many would.
CHEAP_INPUTS = 64
# Points share an order of the inputs in batches: as many as the domain's conditional draws allow.
FEWEST_BATCHES, MOST_BATCHES, EFFORT = 8, 256, 6400
# Indices along a curve are for at most this many entries, and this many entries times inputs.
MOST_ENTRIES, ALONG_NUMBERS = 2048, 250_000


class Shares(Stated):
    first: float
    first_interval: Ends
    total: float
    total_interval: Ends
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
    first_interval: list[Ends] = Field(description="95%, for the surrogate and the sampling.")
    total_interval: list[Ends]
    noise_share: float = Field(
        description="The indices are of the mean. This share of one run's variance is left over."
    )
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
    sampler = Sampler.of(model, rng)
    varying = np.unique(domain.free)
    singly = list(varying[:, None])
    entries = spaced_entries(model, ALONG_NUMBERS // domain.dim)
    found = indices_of(model, sampler, singly, samples, rng, entries)
    none = Shares(
        first=0, total=0, shapley=0, shapley_std=0, first_interval=(0, 0), total_interval=(0, 0)
    )
    shares = _shares(model, sampler, singly, found, samples, rng)
    own = dict(zip(varying.tolist(), shares, strict=True))
    by_input = [own.get(place, none) for place in range(domain.dim)]
    by_entry = np.zeros((2, domain.dim, len(entries)))
    by_entry[:, varying] = found.indices[:, :, 1:]
    first, total = by_entry.tolist()
    grouped: list[Shares] = []
    if sets := [np.array(inputs) for inputs in named.values()]:
        of_groups = indices_of(model, sampler, sets, samples, rng, entries[:0])
        grouped = _shares(model, sampler, sets, of_groups, samples, rng)
    along = Along(entries=entries.tolist(), std=found.stds[1:].tolist(), first=first, total=total)
    # A curve's deviation is of all its entries together, and its noise that of each.
    noise = (model.summary.noise or 0) * (model.size or 1) ** 0.5
    return Sobol(
        **{name: [getattr(each, name) for each in by_input] for name in Shares.model_fields},
        samples=samples,
        noise_share=(noise / (np.hypot(noise, found.stds[0]) or 1)) ** 2,
        dependent=bool(domain.distribution.dependent_sets),
        along=along if len(entries) else None,
        groups=dict(zip(named, grouped, strict=True)),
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


def _shares(
    model: Fitted,
    sampler: Sampler,
    sets: list[Indices],
    found: Estimates,
    samples: int,
    rng: Generator,
) -> list[Shares]:
    values = found.indices[:, :, 0]
    changes = path_changes(model, sampler, sets, values[1], rng)
    ends = intervals(values, found.errors, changes).clip(0, 1).tolist()
    effects = shapley(model, sets, samples, rng).T
    return [
        Shares(
            first=values[0, n],
            total=values[1, n],
            first_interval=ends[0][n],
            total_interval=ends[1][n],
            shapley=effect,
            shapley_std=error,
        )
        for n, (effect, error) in enumerate(effects)
    ]


def spaced_entries(model: Fitted, most: int) -> Indices:
    """Return a curve's entries, or ``most`` of them evenly spaced; a scalar has none."""
    size = model.size or 0
    return np.linspace(0, size - 1, min(size, most, MOST_ENTRIES)).round().astype(np.intp)


def _draws(model: Fitted, rng: Generator, count: int) -> Matrix:
    return model.domain.from_unit(model.domain.draw(rng, count))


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
