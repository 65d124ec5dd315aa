"""Sample ĝ(z) = f(Âᵀz) on a uniform grid, as the last step of Tyagi and Cevher's algorithm."""

from dataclasses import replace

import numpy as np

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.fitting.config import FULL
from ridgeprobe.fitting.fitters.gp.single import fit_gp
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.fitting.prepare.outliers import find_outliers
from ridgeprobe.posterior import GridSpline
from ridgeprobe.problem.runs import GRID, OF_GOALS, PAD
from ridgeprobe.problem.view import JobView
from ridgeprobe.strategies.costs import spare_slots
from ridgeprobe.strategies.script import Script, ask_if_affordable, wait
from ridgeprobe.subspace.findings import Findings

LARGEST_RANK = 3
FEWEST_NODES_ACROSS, FINEST_STEP, MOST_NODES = 9, 0.01, 4000
# A uniform input has deviation 0.58, so a box's reduced coordinates rarely pass this radius.
BOX_RADIUS = 2.5
CHECK_RUNS = 40


def sample_grids(view: JobView, findings: Findings, grid_step: float | None) -> Script[None]:
    """Give each ridge a grid where its rank and the budget allow one, and say where they do not."""
    ridges = {index: f.ridge for index, f in enumerate(findings.outputs) if f.ridge is not None}
    # Every replay must lay out the same grid, so nothing asked for after the search counts.
    searched = view.runs.asked - len(view.runs.ids(GRID, PAD, *OF_GOALS))
    room = findings.budget - searched - spare_slots(view.spec) - CHECK_RUNS
    room = min(room, limits.DENSE_NUMBERS // (2 * view.convex.dim))
    for output, ridge in ridges.items():
        grid = yield from _sample(view, output, ridge.basis, room // len(ridges), grid_step)
        findings.outputs[output].ridge = replace(ridge, grid=grid)
        if grid is None:
            too_high = len(ridge.basis) > LARGEST_RANK
            cause = f"its rank is above {LARGEST_RANK}" if too_high else "the budget allows no grid"
            findings.notices["no_grid"] = (
                f"The link of {view.spec.names[output]!r} is a Gaussian process: {cause}."
            )


def _lattice(extents: Vector, step: float) -> tuple[tuple[int, ...], Matrix]:
    """Return the shape and nodes of a grid that reaches a step beyond ``extents``."""
    halves = np.ceil(extents / step).astype(int) + 1
    shape = tuple(2 * halves + 1)
    return shape, step * (np.indices(shape).reshape(len(shape), -1).T - halves)


def _sample(
    view: JobView, output: int, basis: Matrix, room: int, step: float | None
) -> Script[GridSpline | None]:
    domain, rank = view.convex, len(basis)
    if rank > LARGEST_RANK or room < FEWEST_NODES_ACROSS:
        return None
    radius = 1.0 if domain.concentrates_measure else min(BOX_RADIUS, view.dim**0.5)
    extents = np.minimum(domain.reach(basis), radius)
    spacing = step or max(
        (np.prod(2 * extents) / 2 / min(room, MOST_NODES)) ** (1 / rank), FINEST_STEP
    )
    if np.prod(2 * extents / spacing) > 4 * room:
        return None
    while True:
        shape, nodes = _lattice(extents, spacing)
        near = np.flatnonzero(
            (np.linalg.norm(nodes, axis=1) <= radius) & (np.abs(nodes) <= extents).all(1)
        )
        if step or len(near) <= min(room, MOST_NODES):
            break
        spacing *= 1.03
    if len(near) > room or (not step and 2 * extents.min() / spacing < FEWEST_NODES_ACROSS - 1):
        return None
    unit = domain.preimage(basis, nodes[near])
    reached = np.abs(unit @ basis.T - nodes[near]).max(axis=1) < 1e-9
    label = f"{GRID}/{output}/{spacing:.9g}/{reached.sum()}"
    if not (answer := (yield from ask_if_affordable(label, lambda: view.dense(unit[reached])))):
        return None
    yield from wait("grid")

    values = np.full(len(nodes), np.nan)
    rng = view.rng("grid")
    scaled = nodes / extents
    values[near[reached]] = answer.values[:, output]
    known = np.flatnonzero(~np.isnan(values))
    if len(known) < 3:
        return None
    runs = Observations.of(scaled[known], values[known])
    values[known[find_outliers(runs, rng, FULL.gp, FULL.outliers)]] = np.nan
    # The paper may run f a little outside the domain; we may not. A fit fills in those nodes.
    missing = np.isnan(values)
    standard, transform = Observations.of(scaled[~missing], values[~missing]).standardised()
    values[missing] = transform.inverse(fit_gp(standard, rng, FULL).values(scaled[missing]))
    return GridSpline(values.reshape(shape), nodes[0], float(spacing))
