"""The `anchor` survey: noise, a sketch, FastAnchorWords, and gradients at the anchors alone."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ridgeprobe import geometry
from ridgeprobe.arrays import Array, Indices, Vector
from ridgeprobe.domain import Ball
from ridgeprobe.fitting.data import Slopes
from ridgeprobe.fitting.fit import Ridge, is_constant
from ridgeprobe.strategies import costs, gradients
from ridgeprobe.strategies.centres import Centres
from ridgeprobe.strategies.differences import LONGEST_STEP, Differences, typical_slopes
from ridgeprobe.strategies.findings import Findings
from ridgeprobe.strategies.hessians import additive_rows
from ridgeprobe.strategies.long_steps import noisy_subspaces
from ridgeprobe.strategies.noise import measure_noise
from ridgeprobe.strategies.session import Session, Unaffordable
from ridgeprobe.strategies.sketch import STEEP_GAP, Sketch, grow_sketch, negligible_tail
from ridgeprobe.strategies.sparse import sparse_gradients

FIRST_CENTRES = 4
# Slopes that err by more than this share cannot show a rank.
TOO_NOISY = 0.05
LONG_STEP_SHARE, LONG_STEP_NOISE_RUNS = 0.92, 20
# Sparse recovery gets this share of the budget where whole gradients are out of reach. Where they
# are not, it is a bet of d / `SPARSE_BET` runs an anchor, made from `SPARSE_INPUTS` inputs up.
SPARSE_SHARE, SPARSE_BET, SPARSE_INPUTS = 0.7, 16, 640
KEPT_SLOPES = 200


def survey(session: Session, findings: Findings, largest: int, binding: bool) -> None:
    """Sketch with at most ``largest`` centres. Unless ``binding``, give up without a clear gap."""
    spec, centres = session.spec, Centres(session, LONGEST_STEP * 1.01)
    first = centres.first(FIRST_CENTRES)
    varying = [not is_constant(column) for column in np.array([c.values for c in first]).T]
    if not any(varying):
        findings.reason = "The first runs all had the same value, so there was no slope to sketch."
        return
    centres.outputs = outputs = centres.outputs[varying]
    for centre in first:
        centre.values = centre.values[varying]
    noise = _noise(session, findings, outputs, measure_noise(session, first[0], outputs))
    differences = Differences(session, findings, outputs, noise, typical_slopes(session, first))
    if np.any(differences.error > TOO_NOISY * differences.slopes):
        _through_noise(differences, centres, binding)
        return

    sketch = grow_sketch(differences, centres, min((spec.largest_rank or 0) + 1, largest), largest)
    for column, output in enumerate(outputs):
        findings.outputs[output].slopes = _slopes(sketch, column)
    ranks = _ranks(differences, sketch, binding)
    size = " × ".join(map(str, sketch.slopes.shape[:2]))
    findings.reason = f"A {size} sketch of the gradients showed no gap in rank."
    if not ranks:
        return
    findings.reason = (
        "The sketch showed a low rank, but the budget could not pay for its gradients."
    )
    anchors = gradients.choose_anchors(sketch, ranks)
    taken = _gradients(differences, sketch, anchors, ranks, binding)
    findings.strategy = "anchor"
    findings.reason = "It was asked for." if binding else f"A {size} sketch showed a clear rank."
    for column in range(len(outputs)):
        ids = (sketch.centres[anchor].id for anchor in anchors)
        findings.outputs[outputs[column]].gradients = tuple(
            zip(ids, taken[:, :, column], strict=True)
        )
    for column, rank in ranks.items():
        _conclude(differences, sketch, column, taken[:, :, column], rank, binding)


def _noise(session: Session, findings: Findings, outputs: Indices, measured: Vector) -> Vector:
    """Prefer the user's figure, unless the runs show far more noise than it."""
    for output, sigma in zip(outputs, measured, strict=True):
        given = session.spec.of(session.spec.noise, output)
        findings.outputs[output].noise = given if given and given > sigma / 10 else float(sigma)
    return np.array([findings.outputs[output].noise for output in outputs])


def _through_noise(differences: Differences, centres: Centres, binding: bool) -> None:
    session, findings, outputs = differences.session, differences.findings, differences.outputs
    findings.reason = "The noise would hide any gap in a sketch of the gradients."
    # In a box, spread-out runs average noise away better than any difference. In a ball they all
    # fall near Ax = 0.
    worthwhile = binding or isinstance(session.domain, Ball)
    if (
        not worthwhile
        or session.room < (8 if binding else costs.NOISY_RUNS_PER_INPUT) * session.dim
    ):
        return
    measured = measure_noise(session, centres.first(1)[0], outputs, LONG_STEP_NOISE_RUNS)
    noise = _noise(session, findings, outputs, measured)
    runs = int(LONG_STEP_SHARE * session.room) - costs.link_runs(1)
    if runs < 4 * session.dim:
        return
    found = noisy_subspaces(session, outputs, noise, differences.slopes, runs)
    for output, (basis, blur) in zip(outputs, found, strict=True):
        findings.outputs[output].ridge = Ridge(basis, blur, binding)
    findings.strategy = "anchor"
    findings.reason = "The noise ruled out a sketch, so gradients were taken by long central steps."


def _slopes(sketch: Sketch, column: int) -> Slopes:
    ids, width = np.array([centre.id for centre in sketch.centres]), len(sketch.directions)
    kept = max(KEPT_SLOPES // len(ids), 1)
    values = sketch.slopes[:, :kept, column].ravel()
    directions = np.tile(sketch.directions[:kept], (len(ids), 1))
    return Slopes(np.repeat(ids, min(kept, width)), directions, values)


def _ranks(differences: Differences, sketch: Sketch, binding: bool) -> dict[int, int]:
    """Return the rank to take gradients for, by column of the sketch."""
    session, notices, ranks = differences.session, differences.findings.notices, {}
    for column, shown in enumerate(sketch.ranks):
        output = differences.outputs[column]
        given, name = session.spec.of(session.spec.rank, output), session.spec.outputs[output]
        if given and shown and given != shown:
            notices["rank_differs"] = (
                f"The gradients of {name!r} show rank {shown}, not the {given} that was asked for "
                "and used. Leave `rank` out to have it found."
            )
        if shown or (binding and given):
            ranks[column] = given or shown or 1
        elif binding and sketch.slopes[:, :, column].any():
            steps = len(gradients.stepped_axes(differences, sketch))
            affordable = (session.room - costs.link_runs(len(sketch.centres))) // steps
            ranks[column] = int(np.clip(affordable, 1, min(sketch.slopes.shape[:2])))
            if ranks[column] < session.dim:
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
) -> Array:
    """Take the gradients at ``anchors``; add to them, and to ``ranks``, if the gap was slight."""
    session = differences.session
    steps, reserve = len(gradients.stepped_axes(differences, sketch)), costs.link_runs(len(anchors))
    slack = session.room - reserve - len(anchors) * steps
    if slack < 0 and not binding:
        equations = int(SPARSE_SHARE * session.room) // len(anchors)
    else:
        bet = session.dim // SPARSE_BET if session.dim >= SPARSE_INPUTS else 0
        equations = min(bet, slack // (2 * len(anchors)))
    found = sparse_gradients(differences, [sketch.centres[a] for a in anchors], equations)
    if found is not None:
        return found
    if slack < 0 and not binding:
        raise Unaffordable
    taken = gradients.take_gradients(differences, sketch, anchors)
    for column in ranks:
        # A faint direction can hide in a noisy sketch, but not in one more whole gradient.
        given = session.spec.of(session.spec.rank, differences.outputs[column])
        doubtful = not given and 0 < sketch.gaps[column] < STEEP_GAP
        floor = 3 * differences.error[column] * session.dim**0.5
        while (
            doubtful and len(anchors) < len(sketch.centres) and session.room > steps + 2 * reserve
        ):
            anchors.append(
                gradients.farthest_row(sketch.slopes[:, :, column], anchors, ranks[column])
            )
            taken = np.concatenate(
                [taken, gradients.take_gradients(differences, sketch, anchors[-1:])]
            )
            strengths = np.append(geometry.principal(taken[:, :, column])[0], 0)
            doubtful = strengths[ranks[column]] > max(
                floor, negligible_tail(session.domain) * strengths[0]
            )
            ranks[column] += doubtful
    return taken


def _conclude(
    differences: Differences, sketch: Sketch, column: int, taken: Array, rank: int, binding: bool
) -> None:
    strengths, directions = geometry.principal(taken)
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
    with suppress(Unaffordable):
        finding.ridge = replace(
            ridge, additive=additive_rows(differences, column, basis, sketch.centres)
        )
