"""The `low_rank` survey: Algorithm 1 of Tyagi and Cevher (2014)."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ridgeprobe.arrays import Indices, Matrix, Vector
from ridgeprobe.blocks import AxisSteps, SignSteps
from ridgeprobe.domain import Ball
from ridgeprobe.fitting.fit import Ridge
from ridgeprobe.recovery import EntryOperator, Operator, SignOperator
from ridgeprobe.spec import LowRank
from ridgeprobe.strategies import scheme
from ridgeprobe.strategies.centres import Centres, TooManyFailures
from ridgeprobe.strategies.findings import Findings
from ridgeprobe.strategies.moves import AlongAxes, AlongSigns, Centre, random_bytes
from ridgeprobe.strategies.session import Answer, Session
from ridgeprobe.strategies.solve import solve


@dataclass(frozen=True)
class Measured:
    operator: Operator
    measurements: Vector


def survey(session: Session, findings: Findings, options: LowRank) -> None:
    margin = scheme.margin(options, session.dim, isinstance(session.domain, Ball))
    source = Centres(session, margin * (1 + 1e-9) + 1e-12)
    centres = source.first(options.centres or 0)
    if options.sampling == "affine":
        answers = [_ask_signs(session, options, centre) for centre in centres]
    else:
        answers = _ask_entries(session, options, centres)
    session.wait("measurements")
    findings.strategy = "low_rank"
    measure = _sums if options.sampling == "affine" else _entries
    for column, output in enumerate(source.outputs):
        levels = np.array([centre.values[column] for centre in centres])
        rises = [a.values[:, output] - level for a, level in zip(answers, levels, strict=True)]
        if np.mean(np.isnan(np.concatenate(rises))) > 0.5:
            findings.strategy = "regression"
            raise TooManyFailures
        finding, name = findings.outputs[output], session.spec.outputs[output]
        measured = measure(session, options, answers, rises)
        if not measured.measurements.any():
            continue
        rank = session.spec.of(session.spec.rank, output)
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
        blur = noise / np.maximum(strengths[:rank], max(noise, 1e-300))
        finding.ridge = Ridge(left[:, :rank].T.copy(), blur, binding=True)


def _ask_signs(session: Session, options: LowRank, centre: Centre) -> Answer:
    count, domain = options.measurements or 0, session.domain
    length = (options.step or 0) * np.sqrt(session.dim / count)

    def make() -> SignSteps:
        bits = random_bytes(session.spec.seed, f"signs {centre.number}", count, -(-domain.dim // 8))
        block = AlongSigns(bits).block(domain, centre.unit, np.arange(count), length)
        assert isinstance(block, SignSteps)
        return block

    return session.ask(f"measurement/{centre.number}", make)


def _sums(
    session: Session, options: LowRank, answers: list[Answer], rises: list[Vector]
) -> Measured:
    """Eq. 3.3: each measurement sums one difference from every centre, less any that failed."""
    domain, bits = session.domain, []
    for answer in answers:
        assert isinstance(answer.block, SignSteps)
        packed = answer.block.bits
        if session.dim < domain.dim:
            packed = np.packbits(np.unpackbits(packed, axis=1)[:, domain.free], axis=1)
        bits.append(packed)
    table = np.column_stack(rises)
    kept = ~np.isnan(table)
    sums = np.nansum(table, axis=1) / (options.step or 1)
    # A centre's noise, and the mean Taylor error, are shared by every sum: an intercept takes both.
    operator = SignOperator(
        np.stack(bits, axis=1), session.dim, kept=None if kept.all() else kept, intercept=True
    )
    return Measured(operator, sums - sums.mean())


def _ask_entries(session: Session, options: LowRank, centres: list[Centre]) -> list[Answer]:
    """Ask for one axis step an entry, spread evenly so that no input or centre is left unseen."""
    dim, count = session.dim, len(centres)
    rng = session.rng("entries")
    turns = rng.permuted(np.tile(np.arange(count), (dim, 1)), axis=1) + rng.random((dim, count))
    turns[rng.permutation(max(dim, count)) % dim, np.arange(max(dim, count)) % count] = -1
    chosen = np.zeros(dim * count, bool)
    chosen[np.argsort(turns, axis=None)[: options.measurements]] = True
    answers, repeats = [], []
    for centre, column in zip(centres, chosen.reshape(dim, count).T, strict=True):
        moves, rows = AlongAxes(np.flatnonzero(column)), np.arange(column.sum())
        make = partial(moves.block, session.domain, centre.unit, rows, options.step or 0)
        answers.append(session.ask(f"measurement/{centre.number}", make))
        if options.solver in scheme.ROBUST:
            twice = partial(session.dense, np.array([centre.unit, centre.unit]))
            repeats.append((centre, session.ask(f"repeat/{centre.number}", twice)))
    session.wait("measurements")
    # A wild centre would spoil its whole column, which is not sparse: use the median of three.
    for centre, repeat in repeats:
        if len(centre.values) == repeat.values.shape[1]:
            centre.values = np.nanmedian(np.vstack([centre.values, repeat.values]), axis=0)
    return answers


def _entries(
    session: Session, options: LowRank, answers: list[Answer], rises: list[Vector]
) -> Measured:
    axes: list[Indices] = []
    for answer in answers:
        assert isinstance(answer.block, AxisSteps)
        axes.append(np.searchsorted(session.domain.free, answer.block.axes))
    columns = np.repeat(np.arange(len(axes)), [len(part) for part in axes])
    slopes: Matrix = np.concatenate(rises) / (options.step or 1)
    kept = ~np.isnan(slopes)
    shape = session.dim, len(axes)
    return Measured(EntryOperator(shape, np.concatenate(axes)[kept], columns[kept]), slopes[kept])
