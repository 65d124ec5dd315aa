"""`anchor`: noise, a sketch, FastAnchorWords, and gradients at the anchors alone."""

from dataclasses import replace

import numpy as np

from ridgeprobe.base.arrays import Array, Indices, Vector
from ridgeprobe.errors import InvalidInput
from ridgeprobe.fitting.observations import is_constant
from ridgeprobe.problem.spec import Spec
from ridgeprobe.problem.view import JobView
from ridgeprobe.strategies import costs, gradients
from ridgeprobe.strategies.centres import Centres
from ridgeprobe.strategies.differences import LONGEST_STEP, Differences, typical_slopes
from ridgeprobe.strategies.hessians import additive_rows
from ridgeprobe.strategies.jacobians import shared_subspace, widest_sketch
from ridgeprobe.strategies.long_steps import noisy_subspaces
from ridgeprobe.strategies.noise import measure_noise
from ridgeprobe.strategies.script import Script, give_up, room
from ridgeprobe.strategies.sketch import Sketch, Sketcher, grow_sketch
from ridgeprobe.strategies.sparse import sparse_gradients
from ridgeprobe.strategies.strategy import Strategy
from ridgeprobe.subspace.findings import Findings, Ridge, Slopes
from ridgeprobe.subspace.rank import STEEP_GAP, clear_rank, negligible_tail, principal

FIRST_CENTRES = 4
# Slopes that err by more than this share cannot show a rank.
TOO_NOISY = 0.05
LONG_STEP_SHARE, LONG_STEP_NOISE_RUNS = 0.92, 20
# Sparse recovery gets this share of the budget where whole gradients are out of reach. Where they
# are not, it is a bet of d / `SPARSE_BET` runs an anchor, made from `BET_INPUTS` inputs up.
SPARSE_SHARE, SPARSE_BET, BET_INPUTS = 0.7, 16, 640
KEPT_SLOPES = 200
HAS_GRADIENTS = "The simulator returns gradients, so there was nothing to sketch."


class Anchor(Strategy):
    def admit(self, spec: Spec) -> Spec:
        # One sweep may show all of a curve's directions.
        dim = spec.free_inputs
        rank = 1 if spec.layout.curves else spec.largest_rank or 1
        if not spec.gradients and spec.budget < (needed := costs.anchor_runs(dim, rank)):
            raise InvalidInput(
                f"budget: `anchor` needs {needed} for {dim} inputs at rank {rank}, not "
                f"{spec.budget}: raise it, or use `auto`"
            )
        return spec

    def search(self, view: JobView, findings: Findings) -> Script[None]:
        if view.spec.gradients:
            findings.reason = HAS_GRADIENTS
            return
        rank = view.spec.largest_rank or costs.affordable_rank(view.dim, (yield from room()))
        size = max(rank + (2 if view.dim > rank + 2 else 1), costs.SMALLEST_SKETCH)
        widest = widest_sketch(view, (yield from room()), 1)
        yield from find_subspaces(view, findings, size, widest, binding=True)


def find_subspaces(
    view: JobView, findings: Findings, largest: int, widest: int, binding: bool
) -> Script[None]:
    """Sketch all outputs in ``widest`` directions at most, or else each at ``largest`` centres.

    Unless ``binding``, give up without a clear gap.
    """
    spec, centres = view.spec, Centres(view, LONGEST_STEP * 1.01)
    first = yield from centres.first(FIRST_CENTRES)
    varying = [not is_constant(column) for column in np.array([c.values for c in first]).T]
    if not any(varying):
        findings.reason = "The first runs all had the same value, so there was no slope to sketch."
        return
    centres.outputs = outputs = centres.outputs[varying]
    for centre in first:
        centre.values = centre.values[varying]
    measured = yield from measure_noise(view, first[0], outputs)
    noise = _noise(view, findings, outputs, measured)
    differences = Differences(view, findings, outputs, noise, typical_slopes(view, first))
    if np.any(differences.error > TOO_NOISY * differences.slopes):
        yield from _through_noise(differences, centres, binding)
        return

    sketcher = Sketcher(differences, centres)
    if widest and (yield from shared_subspace(sketcher, widest, binding)):
        return
    # A sum of a curve's entries has no lower rank than the curve.
    if not largest or (widest and not binding and len(set(view.owners)) == 1):
        findings.reason = "A sketch of the outputs' Jacobian showed no gap in rank."
        return
    smallest = min((spec.largest_rank or 0) + 1, largest)
    sketch = yield from grow_sketch(sketcher, smallest, largest)
    for column, output in enumerate(outputs):
        findings.outputs[output].slopes = _slopes(sketch, column)
    ranks = _ranks(differences, sketch, binding, (yield from room()))
    size = " × ".join(map(str, sketch.slopes.shape[:2]))
    findings.reason = f"A {size} sketch of the gradients showed no gap in rank."
    if not ranks:
        return
    findings.reason = (
        "The sketch showed a low rank, but the budget could not pay for its gradients."
    )
    anchors = gradients.choose_anchors(sketch, ranks)
    taken = yield from _gradients(differences, sketch, anchors, ranks, binding)
    findings.strategy = "anchor"
    findings.reason = "It was asked for." if binding else f"A {size} sketch showed a clear rank."
    for column in range(len(outputs)):
        ids = (sketch.centres[anchor].id for anchor in anchors)
        findings.outputs[outputs[column]].gradients = tuple(
            zip(ids, taken[:, :, column], strict=True)
        )
    for column, rank in ranks.items():
        yield from _conclude(differences, sketch, column, taken[:, :, column], rank, binding)


def _noise(view: JobView, findings: Findings, outputs: Indices, measured: Vector) -> Vector:
    """Prefer the user's figure, unless the runs show far more noise than it."""
    for output, sigma in zip(outputs, measured, strict=True):
        given = view.spec.of(view.spec.noise, output)
        findings.outputs[output].noise = given if given and given > sigma / 10 else float(sigma)
    return np.array([findings.outputs[output].noise for output in outputs])


def _through_noise(differences: Differences, centres: Centres, binding: bool) -> Script[None]:
    view, findings, outputs = differences.view, differences.findings, differences.outputs
    findings.reason = "The noise would hide any gap in a sketch of the gradients."
    # In a box, spread-out runs average noise away better than any difference. In a ball they all
    # fall near Ax = 0.
    worthwhile = binding or view.convex.concentrates_measure
    needed = (8 if binding else costs.NOISY_RUNS_PER_INPUT) * view.dim
    if not worthwhile or (yield from room()) < needed:
        return
    (centre,) = yield from centres.first(1)
    measured = yield from measure_noise(view, centre, outputs, LONG_STEP_NOISE_RUNS)
    noise = _noise(view, findings, outputs, measured)
    runs = int(LONG_STEP_SHARE * (yield from room())) - costs.link_runs(1)
    if runs < 4 * view.dim:
        return
    found = yield from noisy_subspaces(view, outputs, noise, differences.slopes, runs)
    for output, (basis, errors) in zip(outputs, found, strict=True):
        findings.outputs[output].ridge = Ridge(basis, errors, binding)
    findings.strategy = "anchor"
    findings.reason = "The noise ruled out a sketch, so gradients were taken by long central steps."


def _slopes(sketch: Sketch, column: int) -> Slopes:
    ids = np.array([centre.id for centre in sketch.centres])
    width = len(sketch.directions)
    kept = max(KEPT_SLOPES // len(ids), 1)
    values = sketch.slopes[:, :kept, column].ravel()
    directions = np.tile(sketch.directions[:kept], (len(ids), 1))
    return Slopes(np.repeat(ids, min(kept, width)), directions, values)


def _ranks(differences: Differences, sketch: Sketch, binding: bool, runs: int) -> dict[int, int]:
    """Return the rank to take gradients for, by column of the sketch."""
    view, notices, ranks = differences.view, differences.findings.notices, {}
    for column, shown in enumerate(sketch.ranks):
        output = differences.outputs[column]
        given = view.spec.of(view.spec.rank, output)
        name = view.spec.names[output]
        if given and shown and given != shown:
            notices["rank_differs"] = (
                f"The gradients of {name!r} show rank {shown}, not the {given} that was asked for "
                "and used. Leave `rank` out to have it found."
            )
        if shown or (binding and given):
            ranks[column] = given or shown or 1
        elif binding and sketch.slopes[:, :, column].any():
            steps = len(gradients.stepped_axes(differences, sketch))
            affordable = (runs - costs.link_runs(len(sketch.centres))) // steps
            ranks[column] = int(np.clip(affordable, 1, min(sketch.slopes.shape[:2])))
            if ranks[column] < view.dim:
                notices["no_gap"] = (
                    f"The gradients of {name!r} show no gap in rank, so the {ranks[column]} "
                    "directions that the budget allows leave some out. `auto` would fit it better."
                )
    return ranks


def _gradients(
    differences: Differences,
    sketch: Sketch,
    anchors: list[int],
    ranks: dict[int, int],
    binding: bool,
) -> Script[Array]:
    """Take the gradients at ``anchors``; add to them, and to ``ranks``, if the gap was slight."""
    view = differences.view
    steps = len(gradients.stepped_axes(differences, sketch))
    reserve = costs.link_runs(len(anchors))
    runs = yield from room()
    slack = runs - reserve - len(anchors) * steps
    if slack < 0 and not binding:
        equations = int(SPARSE_SHARE * runs) // len(anchors)
    else:
        bet = view.dim // SPARSE_BET if view.dim >= BET_INPUTS else 0
        equations = min(bet, slack // (2 * len(anchors)))
    centres = [sketch.centres[anchor] for anchor in anchors]
    found = yield from sparse_gradients(differences, centres, equations)
    if found is not None:
        return found
    if slack < 0 and not binding:
        yield from give_up("budget")
    taken = yield from gradients.take_gradients(differences, sketch, anchors)
    for column in ranks:
        # A faint direction can hide in a noisy sketch, but seldom in more whole gradients. In a
        # ball no later run would show it, so every centre's is taken if the budget allows.
        given = view.spec.of(view.spec.rank, differences.outputs[column])
        doubtful = not given and 0 < sketch.gaps[column] < STEEP_GAP
        floor = 3 * differences.error[column] * view.dim**0.5
        while (
            doubtful
            and len(anchors) < len(sketch.centres)
            and (yield from room()) > steps + 2 * reserve
        ):
            anchors.append(
                gradients.farthest_row(sketch.slopes[:, :, column], anchors, ranks[column])
            )
            more = yield from gradients.take_gradients(differences, sketch, anchors[-1:])
            taken = np.concatenate([taken, more])
            strengths = np.append(principal(taken[:, :, column])[0], 0)
            hidden = strengths[ranks[column]] > max(
                floor, negligible_tail(view.convex) * strengths[0]
            )
            shown = clear_rank(view.convex, taken[:, :, column], differences.error[column])[0]
            ranks[column] = max(ranks[column] + hidden, shown or 0)
            doubtful = hidden or view.convex.concentrates_measure
    return taken


def _conclude(
    differences: Differences, sketch: Sketch, column: int, taken: Array, rank: int, binding: bool
) -> Script[None]:
    strengths, directions = principal(taken)
    basis, error = directions[:rank], differences.error[column]
    ridge = Ridge(basis, error / np.maximum(strengths[:rank], error), binding)
    finding = differences.findings.outputs[differences.outputs[column]]
    finding.ridge = ridge
    miss = gradients.span_miss(sketch, column, basis)
    if sketch.ranks[column] and miss > max(0.05, 10 * error / differences.slopes[column]):
        differences.findings.notices["subspace_misfit"] = (
            f"The directions found leave {miss:.0%} of the sketch unexplained: some differences "
            "may be wrong. Trust the validated error, not the rank."
        )
    rows = yield from additive_rows(differences, column, basis, sketch.centres)
    finding.ridge = replace(ridge, additive=rows)
