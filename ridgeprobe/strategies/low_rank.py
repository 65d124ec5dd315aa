"""`low_rank`: Algorithm 1 of Tyagi and Cevher (2014)."""

from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.problem.blocks import AxisSteps, Block, SignSteps
from ridgeprobe.problem.domain import Convex
from ridgeprobe.problem.spec import ROBUST_SOLVERS, LowRank, Spec
from ridgeprobe.problem.view import JobView
from ridgeprobe.strategies import scheme
from ridgeprobe.strategies.centres import Centres
from ridgeprobe.strategies.grid import sample_grids
from ridgeprobe.strategies.moves import AlongAxes, AlongSigns, Centre, random_bytes
from ridgeprobe.strategies.script import Answer, Script, ask, give_up, wait
from ridgeprobe.strategies.strategy import Strategy
from ridgeprobe.subspace.findings import Findings, Ridge
from ridgeprobe.subspace.recovery import EntryOperator, Operator, SignOperator
from ridgeprobe.subspace.solve import solve


@dataclass(frozen=True)
class SlopeMeasurements:
    operator: Operator
    measurements: Vector


class LowRankRecovery(Strategy):
    def admit(self, spec: Spec) -> Spec:
        noisy = any(spec.of(spec.noise, output) for output in range(len(spec.outputs)))
        domain = cast("Convex", spec.domain)
        options = scheme.complete(_options(spec), domain, spec.largest_rank, spec.budget, noisy)
        return spec.replace(strategy=options)

    def search(self, view: JobView, findings: Findings) -> Script[None]:
        return _recover(view, findings, _options(view.spec))

    def sample_links(self, view: JobView, findings: Findings) -> Script[None]:
        # A grid is read anew each time, since a node may have been run again.
        if findings.has_grid or not findings.gridded:
            yield from sample_grids(view, findings, _options(view.spec).grid_step)
            findings.gridded = True


def _options(spec: Spec) -> LowRank:
    assert isinstance(spec.strategy, LowRank)
    return spec.strategy


def _recover(view: JobView, findings: Findings, options: LowRank) -> Script[None]:
    source = Centres(view, scheme.margin(options, view.convex) * (1 + 1e-9) + 1e-12)
    centres = yield from source.first(options.centres or 0)
    ask_for = _ask_signs if options.sampling == "affine" else _ask_entries
    answers = yield from ask_for(view, options, centres)
    yield from wait("measurements")
    findings.strategy = "low_rank"
    measure = _sums if options.sampling == "affine" else _entries
    for column, output in enumerate(source.outputs):
        levels = np.array([centre.values[column] for centre in centres])
        rises = [a.values[:, output] - level for a, level in zip(answers, levels, strict=True)]
        if np.mean(np.isnan(np.concatenate(rises))) > 0.5:
            findings.strategy = "regression"
            yield from give_up("successes")
        finding, name = findings.outputs[output], view.spec.names[output]
        measured = measure(view, options, answers, rises)
        if not measured.measurements.any():
            continue
        rank = view.spec.of(view.spec.rank, output)
        recovery, rank = solve(
            measured.operator, measured.measurements, options, rank, finding.noise
        )
        if not recovery.converged:
            findings.notices["not_converged"] = (
                f"`{options.solver}` did not converge for {name!r} in {recovery.iterations} "
                f"iterations (residual {recovery.residual:.2g}). Measure more, or use `als`."
            )
        left, strengths, _ = np.linalg.svd(recovery.matrix, full_matrices=False)
        noise = recovery.residual * np.linalg.norm(strengths) / np.sqrt(measured.operator.size)
        errors = noise / np.maximum(strengths[:rank], max(noise, 1e-300))
        finding.ridge = Ridge(left[:, :rank].T.copy(), errors, binding=True)


def _ask_signs(view: JobView, options: LowRank, centres: list[Centre]) -> Script[list[Answer]]:
    count, domain, answers = options.measurements or 0, view.convex, []
    length = (options.step or 0) * np.sqrt(view.dim / count)

    def make(centre: Centre) -> Block:
        bits = random_bytes(view.spec.seed, f"signs {centre.number}", count, -(-domain.dim // 8))
        return AlongSigns(bits).block(domain, centre.unit, np.arange(count), length)

    for centre in centres:
        answers.append((yield from ask(f"measurement/{centre.number}", partial(make, centre))))
    return answers


def _sums(
    view: JobView, options: LowRank, answers: list[Answer], rises: list[Vector]
) -> SlopeMeasurements:
    """Eq. 3.3: each measurement sums one difference from every centre, less any that failed."""
    domain, bits = view.convex, []
    for answer in answers:
        assert isinstance(answer.block, SignSteps)
        packed = answer.block.bits
        if view.dim < domain.dim:
            packed = np.packbits(np.unpackbits(packed, axis=1)[:, domain.free], axis=1)
        bits.append(packed)
    table = np.column_stack(rises)
    kept = ~np.isnan(table)
    sums = np.nansum(table, axis=1) / (options.step or 1)
    # A centre's noise, and the mean Taylor error, are shared by every sum: an intercept takes both.
    operator = SignOperator(
        np.stack(bits, axis=1), view.dim, kept=None if kept.all() else kept, intercept=True
    )
    return SlopeMeasurements(operator, sums - sums.mean())


def _ask_entries(view: JobView, options: LowRank, centres: list[Centre]) -> Script[list[Answer]]:
    """Ask for one axis step an entry, spread evenly so that no input or centre is left unseen."""
    dim, count = view.dim, len(centres)
    rng = view.rng("entries")
    turns = rng.permuted(np.tile(np.arange(count), (dim, 1)), axis=1) + rng.random((dim, count))
    turns[rng.permutation(max(dim, count)) % dim, np.arange(max(dim, count)) % count] = -1
    chosen = np.zeros(dim * count, bool)
    chosen[np.argsort(turns, axis=None)[: options.measurements]] = True
    answers, repeats = [], []
    for centre, column in zip(centres, chosen.reshape(dim, count).T, strict=True):
        moves = AlongAxes(np.flatnonzero(column))
        rows = np.arange(column.sum())
        make = partial(moves.block, view.convex, centre.unit, rows, options.step or 0)
        answers.append((yield from ask(f"measurement/{centre.number}", make)))
        if options.solver in ROBUST_SOLVERS:
            twice = partial(view.dense, np.array([centre.unit, centre.unit]))
            repeats.append((centre, (yield from ask(f"repeat/{centre.number}", twice))))
    yield from wait("measurements")
    # An outlier at a centre would spoil its whole column, which is not sparse: use the median of
    # three.
    for centre, repeat in repeats:
        if len(centre.values) == repeat.values.shape[1]:
            centre.values = np.nanmedian(np.vstack([centre.values, repeat.values]), axis=0)
    return answers


def _entries(
    view: JobView, options: LowRank, answers: list[Answer], rises: list[Vector]
) -> SlopeMeasurements:
    axes: list[Indices] = []
    for answer in answers:
        assert isinstance(answer.block, AxisSteps)
        axes.append(np.searchsorted(view.convex.free, answer.block.axes))
    columns = np.repeat(np.arange(len(axes)), [len(part) for part in axes])
    slopes: Matrix = np.concatenate(rises) / (options.step or 1)
    kept = ~np.isnan(slopes)
    shape = view.dim, len(axes)
    return SlopeMeasurements(
        EntryOperator(shape, np.concatenate(axes)[kept], columns[kept]), slopes[kept]
    )
