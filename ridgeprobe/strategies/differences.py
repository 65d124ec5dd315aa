"""Forward differences that survive failed runs and wild values."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from ridgeprobe.arrays import Indices, Matrix, Vector
from ridgeprobe.domain import Ball
from ridgeprobe.strategies.findings import Findings
from ridgeprobe.strategies.moves import Centre, Moves
from ridgeprobe.strategies.session import CENTRE, Session, Unaffordable

SHORTEST_STEP, LONGEST_STEP = 2e-7, 0.1
# In unit coordinates, ‖∇²f‖ is taken to be this many times ‖∇f‖.
CURVATURE = 3.0
# A slope is wild if it is this many times the length of a typical whole gradient.
WILD_GRADIENTS = 10.0
# A step that fails is taken the other way, since failures cluster; then at half the length.
RETRIES = (1.0, -1.0, 0.5)


@dataclass(frozen=True)
class Request:
    label: str
    centre: Centre
    moves: Moves


def typical_slopes(session: Session, centres: Sequence[Centre]) -> Vector:
    """Guess each output's slope along a random unit vector from how the centres' values differ."""
    values = np.array([centre.values for centre in centres])
    first, second = np.triu_indices(len(values), 1)
    # A low quantile of the pairs' gaps is proof against one wild value; 0.74 is its normal score.
    spread = np.quantile(np.abs(values[first] - values[second]), 0.4, axis=0) / 0.74
    return np.asarray(
        spread / (0.9 if isinstance(session.domain, Ball) else 0.52 * session.dim**0.5)
    )


class Differences:
    """Holds the step that balances noise against curvature, for all ``outputs`` together."""

    def __init__(
        self, session: Session, findings: Findings, outputs: Indices, noise: Vector, slopes: Vector
    ) -> None:
        self.session, self.findings, self.outputs, self.noise = session, findings, outputs, noise
        self.slopes = np.maximum(slopes, 1e-300)
        best = np.sqrt(2 * np.sqrt(2) * np.minimum(noise, self.slopes) / self._bending).max()
        representable = 1e4 * session.domain.resolution * session.dim**0.5
        self.step = float(min(max(best, representable, SHORTEST_STEP), LONGEST_STEP))

    @property
    def _bending(self) -> Vector:
        return np.asarray(CURVATURE * self.slopes / self.session.dim**0.5)

    @property
    def error(self) -> Vector:
        """The expected error of one slope, for each output."""
        return np.asarray(np.sqrt(2) * self.noise / self.step + self._bending * self.step / 2)

    def measure(self, requests: Sequence[Request], phase: str) -> list[Matrix]:
        """Return each request's (moves, outputs) slopes, NaN where every try went wrong."""
        slopes = [np.full((len(r.moves), len(self.outputs)), np.nan) for r in requests]
        doubted = [part.copy() for part in slopes]
        for attempt, factor in enumerate(RETRIES):
            missing = [np.flatnonzero(np.isnan(part).any(axis=1)) for part in slopes]
            todo = [index for index, rows in enumerate(missing) if len(rows)]
            try:
                taken = [self._take(requests[i], missing[i], attempt, factor) for i in todo]
            except Unaffordable:
                if not attempt:
                    raise
                self.session.wait(phase)
                break
            self.session.wait(phase)
            if not attempt:
                self._confirm_centres(requests, taken, phase)
            for index, (ids, values, lengths) in zip(todo, taken, strict=True):
                rows = missing[index]
                found = (values - requests[index].centre.values) / lengths[:, None]
                # A steep slope that is the same both ways is the simulator's own.
                agreed = np.abs(found - doubted[index][rows]) < 0.3 * np.abs(found)
                wild = (self._is_wild(found) & ~agreed).any(axis=1)
                self.findings.wild += tuple(ids[wild].tolist())
                doubted[index][rows] = found
                slopes[index][rows[~wild]] = found[~wild]
        return slopes

    def _is_wild(self, slopes: Matrix) -> Matrix:
        limit = WILD_GRADIENTS * (self.slopes * self.session.dim**0.5 + self.error)
        return np.asarray(np.abs(slopes) > limit)

    def _take(
        self, request: Request, rows: Indices, attempt: int, factor: float
    ) -> tuple[Indices, Matrix, Vector]:
        domain, centre = self.session.domain, request.centre.unit
        label = f"{request.label}/{attempt}/{zlib.crc32(rows.astype('<i8').tobytes()):x}"
        make = partial(request.moves.block, domain, centre, rows, factor * self.step)
        answer = self.session.ask(label, make)
        lengths = request.moves.lengths(domain, centre, rows, answer.block)
        return answer.ids, answer.values[:, self.outputs], np.where(lengths == 0, np.nan, lengths)

    def _confirm_centres(
        self,
        requests: Sequence[Request],
        taken: Sequence[tuple[Indices, Matrix, Vector]],
        phase: str,
    ) -> None:
        """Where most steps disagree wildly with their centre, run the centre again."""
        session, repeats = self.session, {}
        for request, (_, values, _) in zip(requests, taken, strict=True):
            centre = request.centre
            wild = self._is_wild((values - centre.values) / self.step).any(axis=1)
            if wild.size > 2 and wild.mean() > 0.6:
                label, block = f"{CENTRE}/{centre.number}/again", session.dense(centre.unit[None])
                with suppress(Unaffordable):
                    repeats[label] = centre, session.ask(label, lambda: block)  # noqa: B023
        session.wait(phase)
        for centre, answer in repeats.values():
            values = answer.values[0, self.outputs]
            if not np.isnan(values).any() and np.any(values != centre.values):
                self.findings.wild += (centre.id,)
                centre.id, centre.values = int(answer.ids[0]), values
