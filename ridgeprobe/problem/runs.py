"""A job's points and what is known of each: the whole input of a strategy's step."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np

from ridgeprobe.base.arrays import Array, Indices, Mask, Matrix
from ridgeprobe.base.layout import Layout
from ridgeprobe.problem.blocks import AxisSteps, Block
from ridgeprobe.problem.results import Result

OBSERVED = "observed"
# The other kinds of label whose runs a fit uses: points from the domain's distribution; points
# placed by design; uniform points that filled idle slots; repeats; centres; grid nodes.
CHECK, SPREAD, PAD, AGAIN, CENTRE, GRID = "check", "spread", "pad", "again", "centre", "grid"
# Points placed to answer a question. Fits use them, but no stated error rests on them.
AIMED = "goal"
# Points that were run before, to measure the noise; and far-out ones that test a probability.
REPLICATE, PROBE = "replicate", "probe"
# All those that are asked once a strategy is done.
OF_GOALS = CHECK, SPREAD, AGAIN, AIMED, REPLICATE, PROBE
# Points to ask for, under a label.
Ask: TypeAlias = tuple[str, Block]


def count_of(asks: Iterable[Ask]) -> int:
    return sum(len(block) for _, block in asks)


@dataclass(frozen=True)
class Group:
    """A block whose points have the ids from ``first`` on. ``label`` says why they were asked."""

    label: str
    first: int
    block: Block

    @property
    def ids(self) -> Indices:
        return np.arange(self.first, self.first + len(self.block))


def _owners(groups: Sequence[Group], ids: Indices) -> Indices:
    return np.searchsorted([group.first for group in groups], ids, side="right") - 1


def as_steps(groups: Sequence[Group], ids: Indices) -> dict[str, Array]:
    """Return the points as steps from their centres, or nothing if they are not all such."""
    blocks = [group.block for group in groups if isinstance(group.block, AxisSteps)]
    if not blocks or len(blocks) < len(groups):
        return {}
    owners = _owners(groups, ids)
    axes = np.empty_like(ids)
    stepped = np.empty(len(ids))
    for owner, (group, block) in enumerate(zip(groups, blocks, strict=True)):
        rows = ids[own := owners == owner] - group.first
        axes[own], stepped[own] = block.axes[rows], block.stepped[rows]
    centres = np.array([block.centre for block in blocks])
    return {"centres": centres, "centre": owners, "input": axes, "value": stepped}


def expand(groups: Sequence[Group], ids: Indices, dim: int) -> Matrix:
    """Return the (len(ids), dim) points; ``groups`` are in order of id and include every one."""
    if len(distinct := np.unique(owners := _owners(groups, ids))) == 1:
        only = groups[int(distinct[0])]
        return only.block.expand(ids - only.first)
    points = np.empty((len(ids), dim))
    for owner in distinct:
        group, rows = groups[owner], owners == owner
        points[rows] = group.block.expand(ids[rows] - group.first)
    return points


@dataclass(frozen=True)
class Runs:
    """Point ``i`` has the outputs ``values[i]``, NaN where it failed or is still ``open``.

    ``gradients`` maps an id to an (outputs, d) array in the user's units. ``errors`` maps one to
    the cause that was told of its failure. ``curves`` maps an output to its (points, size)
    entries, and its column of ``values`` is then only their mid-range.
    """

    groups: Sequence[Group]
    values: Matrix
    open: Mask
    gradients: Mapping[int, Matrix] = field(default_factory=dict)
    errors: Mapping[int, str] = field(default_factory=dict)
    curves: Mapping[int, Matrix] = field(default_factory=dict)

    @classmethod
    def of(
        cls, groups: Sequence[Group], layout: Layout, results: Iterable[tuple[int, Result]]
    ) -> "Runs":
        """``results`` come in order of id."""
        count = sum(len(group.block) for group in groups)
        starts = np.array([own.start for own in layout.slices])
        values = np.full((count, len(starts)), np.nan)
        out = np.ones(count, bool)
        curves = {output: np.zeros((count, layout.size(output))) for output in layout.curves}
        gradients, errors = {}, {}
        for id_, result in results:
            values[id_], out[id_] = result.values[starts], False
            for output, entries in curves.items():
                entries[id_] = curve = result.values[layout.slices[output]]
                values[id_, output] = curve.min() / 2 + curve.max() / 2
            if result.error:
                errors[id_] = result.error
            if result.gradients is not None:
                gradients[id_] = result.gradients
        return cls(tuple(groups), values, out, gradients, errors, curves)

    @cached_property
    def by_label(self) -> dict[str, list[Group]]:
        labelled = defaultdict(list)
        for group in self.groups:
            labelled[group.label].append(group)
        return dict(labelled)

    @cached_property
    def asked(self) -> int:
        """How much of the budget is spent."""
        return sum(len(group.block) for group in self.groups if group.label != OBSERVED)

    def asked_at(self, turns: Indices) -> Indices:
        """Return the ids of the points that were asked in these turns, counted from 0.

        A step cannot know the ids of what it asks, since observations may come in before it ends.
        """
        return np.delete(np.arange(len(self.values)), self.ids(OBSERVED))[turns]

    def ids(self, *kinds: str) -> Indices:
        """Return the ids of every label whose first ``/``-separated part is one of ``kinds``."""
        chosen = [group.ids for group in self.groups if group.label.split("/")[0] in kinds]
        return np.concatenate([np.empty(0, np.intp), *chosen])
