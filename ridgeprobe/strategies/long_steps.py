"""A subspace through heavy noise: long central steps, at centres moved along what is found.

Gradients at random centres differ little. Moving a centre far along a weak direction makes the
gradient there strong in it, as a step of subspace iteration does.
"""

from functools import partial

import numpy as np

from ridgeprobe.base.arrays import Array, Indices, Matrix, Vector
from ridgeprobe.problem.view import JobView
from ridgeprobe.strategies.moves import AlongAxes
from ridgeprobe.strategies.script import Script, ask, room, wait
from ridgeprobe.subspace.rank import principal

SHORTEST, LONGEST = 0.1, 0.6
FIRST_ROUND, ROUND = 3, 2
# Scouting ends after this many rounds with no new direction.
PATIENCE = 4
# Stop once the expected 1 − alignment is below this.
MISALIGNMENT = 5e-4


def noisy_subspaces(
    view: JobView, outputs: Indices, noise: Vector, slopes: Vector, runs: int
) -> Script[list[tuple[Matrix, Vector]]]:
    """Spend at most ``runs``; return each output's basis, and the error of each row's entries."""
    step = float(np.clip(np.max(noise / slopes) / 0.03, SHORTEST, LONGEST))
    affordable = runs // (2 * view.dim)
    gradients = np.empty((0, view.dim, len(outputs)))
    headings: list[Vector | None] = [None] * FIRST_ROUND
    ranks: list[int] = []
    while True:
        numbered = enumerate(headings[: affordable - len(gradients)], len(gradients))
        asked = []
        for number, heading in numbered:
            asked.append((yield from _central(view, outputs, step, number, heading)))
        yield from wait("gradients")
        gradients = np.concatenate([gradients, asked])
        found = [
            _significant(gradients[:, :, column], sigma / (np.sqrt(2) * step), rank)
            for column, sigma in enumerate(noise)
            for rank in [view.spec.of(view.spec.rank, int(outputs[column]))]
        ]
        expected = [view.dim * np.mean(errors**2) for _, errors in found]
        ranks.append(sum(len(basis) for basis, _ in found))
        settled = len(ranks) > PATIENCE and ranks[-1 - PATIENCE] >= ranks[-1]
        if len(gradients) == affordable or (settled and max(expected) < MISALIGNMENT):
            return found
        column = int(np.argmax(expected))
        basis, scouted = found[column][0], gradients[-len(headings), :, column]
        # What the last scout's gradient holds beyond the basis leans towards any direction that
        # the basis lacks, and more so with each round.
        lead = scouted - scouted @ basis.T @ basis
        scouts = [] if settled else [lead / (np.linalg.norm(lead) or 1)]
        headings = [*scouts, *basis[::-1] * (-1) ** len(ranks)][:ROUND]
        headings += [None] * (ROUND - len(headings))


def _central(
    view: JobView, outputs: Indices, step: float, number: int, heading: Vector | None
) -> Script[Array]:
    """Ask for one gradient; a component whose runs failed twice is taken as zero."""
    domain = view.convex
    rng = view.rng(f"long {number}")
    axes = np.arange(view.dim)
    centre = domain.roomy_centre(rng, step, heading)
    moves, ends, lengths = AlongAxes(axes), [], []
    for side in (step, -step):
        label = f"long/{number}/{'up' if side > 0 else 'down'}"
        answer = yield from ask(label, partial(moves.block, domain, centre, axes, side))
        values = answer.values[:, outputs]
        failed = np.flatnonzero(np.isnan(values).any(axis=1))
        if answer.complete and 0 < len(failed) <= min(view.dim / 2, (yield from room())):
            make = partial(moves.block, domain, centre, failed, side)
            again = yield from ask(f"{label}/{len(failed)}", make)
            values[failed] = again.values[:, outputs]
        ends.append(values)
        lengths.append(moves.lengths(domain, centre, axes, answer.block))
    return np.asarray(np.nan_to_num((ends[0] - ends[1]) / (lengths[0] - lengths[1])[:, None]))


def _significant(gradients: Matrix, error: float, rank: int | None) -> tuple[Matrix, Vector]:
    strengths, directions = principal(gradients)
    count, dim = gradients.shape
    edge = np.sqrt(count) + np.sqrt(dim)
    sure = int(np.sum(strengths > 1.5 * error * edge))
    if len(strengths) - sure >= 2:
        # The matrix's own tail measures the noise far better than a short line of runs did.
        error = np.sqrt(np.sum(strengths[sure:] ** 2) / ((count - sure) * (dim - sure)))
    rank = rank or max(int(np.sum(strengths > 1.15 * error * edge)), 1)
    return directions[:rank], error / np.maximum(strengths[:rank], max(error, 1e-300))
