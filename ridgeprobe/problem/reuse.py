"""Carry one job's runs over to another, matching inputs, levels and outputs by name."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Matrix
from ridgeprobe.base.fields import Notice
from ridgeprobe.base.messages import listed
from ridgeprobe.base.names import paired
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem.curve import Abscissa, Curve
from ridgeprobe.problem.domain import Domain, middle_point
from ridgeprobe.problem.results import Results
from ridgeprobe.problem.runs import Runs
from ridgeprobe.problem.spec import Spec
from ridgeprobe.problem.view import JobView


@dataclass(frozen=True)
class Reused:
    """Observations for the new job, and what had to be assumed to make them."""

    points: Matrix
    results: Results
    notices: list[Notice]


def reuse(spec: Spec, source: Spec, runs: Runs, name: str) -> Reused:
    """Return the finished ``runs`` of the job ``name``, as ``spec`` would have them."""
    domain = spec.domain
    view = JobView(source, runs)
    ids = np.flatnonzero(~runs.open)
    if not paired(domain.labels, source.domain.labels):
        raise InvalidInput(f"runs_from: {name} has none of these inputs: give them the same names")
    if len(ids) * max(domain.dim, source.domain.dim) > limits.DENSE_NUMBERS:
        raise InvalidInput(f"runs_from: {name} has over {limits.DENSE_NUMBERS} numbers in its runs")
    given = view.points(ids)
    points = carried(domain, source.domain, given)
    usable = np.isfinite(points).all(axis=1) & ~domain.undefined(points)
    notes = list(_notes(spec, source, given, points))
    if not usable.all():
        notes.append(f"{(~usable).sum()} were left out, for a level or a value that this job lacks")
    ids, points = ids[usable], points[usable]
    message = f"Of the runs from {name}: {'. '.join(notes)}."
    notices = [Notice(code="runs_adapted", message=message)] if notes else []
    return Reused(points, _results(spec, view, ids, name), notices)


def carried(domain: Domain, source: Domain, given: Matrix) -> Matrix:
    """An input that the ``source`` lacks is put at its middle, and an unknown level is NaN."""
    points = np.tile(middle_point(domain), (len(given), 1))
    for own, place in paired(domain.labels, source.labels).items():
        ours = domain.coding.levels.get(own)
        theirs = source.coding.levels.get(place)
        if ours is None and theirs is None:
            points[:, own] = given[:, place]
            continue
        values = [theirs[int(x)] if theirs else x for x in given[:, place]]
        known = {level: index for index, level in enumerate(ours or ())}
        points[:, own] = [known.get(x, np.nan) if ours or isinstance(x, str) else x for x in values]
    return points


def _notes(spec: Spec, source: Spec, given: Matrix, points: Matrix) -> Iterator[str]:
    domain, theirs = spec.domain, source.domain.labels
    shared = paired(domain.labels, theirs)
    if len(points) and (added := [n for n in range(domain.dim) if n not in shared]):
        middle = domain.coding.decode(middle_point(domain))[0].tolist()
        assumed = listed([f"{domain.labels[n]} = {middle[n]!r}" for n in added])
        yield (
            f"they lack some inputs, and are taken to have had {assumed}. If they did not, write "
            "them out with `ridgeprobe runs`, add those columns, and `fit` that table instead"
        )
    varied = set(np.flatnonzero((given != given[:1]).any(axis=0)).tolist())
    if dropped := [theirs[n] for n in sorted(varied - set(shared.values()))]:
        yield f"they also varied {listed(dropped)}, whose effect will look like noise"
    outputs = paired(spec.names, source.names)
    if missing := [name for n, name in enumerate(spec.names) if n not in outputs]:
        yield f"they have no values of {listed(missing)}"


def _results(spec: Spec, view: JobView, ids: Matrix, name: str) -> Results:
    source, runs, layout = view.spec, view.runs, spec.layout
    shared = paired(spec.names, source.names)
    if not shared:
        raise InvalidInput(
            f"runs_from: {name} has none of these outputs; it has {listed(source.names)}"
        )
    values = np.full((len(ids), layout.width), np.nan)
    for own, other in shared.items():
        resized = layout.size(own) != source.layout.size(other)
        if resized or _laid_out_differently(spec.curve(own), source.curve(other)):
            raise InvalidInput(
                f"runs_from: {spec.names[own]!r} has another size, shape or axis in {name}"
            )
        good = ~np.isnan(view.values[ids, other])
        told = runs.curves.get(other, runs.values[:, [other]])
        values[good, layout.slices[own]] = told[ids[good]]
    if not (spec.gradients and runs.gradients):
        return Results(values, None)
    gradients = np.full((len(ids), len(spec.names), spec.domain.dim), np.nan)
    inputs = list(paired(spec.domain.labels, source.domain.labels).items())
    into, out_of = (
        np.ix_(*pair)
        for pair in zip(np.array([*shared.items()]).T, np.array(inputs).T, strict=True)
    )
    for row, id_ in enumerate(ids.tolist()):
        if id_ in runs.gradients:
            gradients[row][into] = runs.gradients[id_][out_of]
    return Results(values, gradients)


def _laid_out_differently(*curves: Curve | None) -> bool:
    """Compare curves of one size. One that only numbers its entries contradicts no other."""
    stated = [c for c in curves if c and (c.shape or (c.axis and not _only_counts(c.axis)))]
    if len(stated) < 2:
        return False
    first, second = stated
    if not (first.axis and second.axis):
        return first.shape != second.shape
    slack = 1e-9 * np.ptp(first.axis.values)
    moved = not np.allclose(first.axis.values, second.axis.values, rtol=0, atol=slack)
    return moved or first.axis.name.casefold() != second.axis.name.casefold()


def _only_counts(axis: Abscissa) -> bool:
    return axis.name == "entry" and bool((np.diff(axis.values) == 1).all())


def check_base(spec: Spec, name: str, domain: Domain, size: int | None) -> None:
    """Refuse, as the base of the output ``name``, a model on this ``domain`` and of this size."""
    ours, curve = spec.domain, spec.curve(spec.names.index(name))
    if size != (curve and curve.size):
        found, wanted = (
            f"{n} entries" if n else "one number" for n in (size, curve and curve.size)
        )
        raise InvalidInput(f"base: that model gives {found}, and {name!r} is {wanted}")
    places = {label: place for place, label in enumerate(ours.labels)}
    for place in np.unique(domain.free).tolist():
        if (own := places.get(label := domain.labels[place])) is None:
            raise InvalidInput(f"base: that model needs the input {label!r}, which this job lacks")
        levels = ours.coding.levels.get(own)
        theirs = domain.coding.levels.get(place)
        if bool(levels) != bool(theirs) or not set(levels or ()) <= set(theirs or ()):
            raise InvalidInput(f"base: that model does not know every level of {label!r}")
    ends = carried(domain, ours, ours.from_unit(ours.spans))
    if domain.undefined(ends).any():
        raise InvalidInput(
            "base: that model has an input on a log scale that can be 0 or less here"
        )
