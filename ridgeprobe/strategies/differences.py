"""Forward differences that survive failed runs and outliers."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.fitting.prepare.replicates import agree
from ridgeprobe.problem.runs import CENTRE
from ridgeprobe.problem.view import JobView
from ridgeprobe.strategies.moves import Centre, Moves
from ridgeprobe.strategies.script import Script, ask_if_affordable, give_up, wait
from ridgeprobe.subspace.findings import Findings

SHORTEST_STEP, LONGEST_STEP = 2e-7, 0.1
# In unit coordinates, ‖∇²f‖ is taken to be this many times ‖∇f‖.
CURVATURE = 3.0
# A slope is an outlier if it is this many times the length of a typical whole gradient.
OUTLIER_GRADIENTS = 10.0
# A steep slope may bend between its two sides, so they are compared on this many times its scale.
BENDING = 3.0
# A step that fails is taken the other way, since failures cluster; then at half the length.
RETRIES = (1.0, -1.0, 0.5)


@dataclass(frozen=True)
class Request:
    label: str
    centre: Centre
    moves: Moves


def typical_slopes(view: JobView, centres: Sequence[Centre]) -> Vector:
    """Guess each output's slope along a random unit vector from how the centres' values differ."""
    values = np.array([centre.values for centre in centres])
    first, second = np.triu_indices(len(values), 1)
    # A low quantile of the pairs' gaps is proof against one outlier; 0.74 is its normal score.
    spread = np.quantile(np.abs(values[first] - values[second]), 0.4, axis=0) / 0.74
    return np.asarray(spread / view.convex.centre_radius)


class Differences:
    """Holds the step that balances noise against curvature, for all ``outputs`` together."""

    def __init__(
        self, view: JobView, findings: Findings, outputs: Indices, noise: Vector, slopes: Vector
    ) -> None:
        self.view, self.findings, self.outputs, self.noise = view, findings, outputs, noise
        self.slopes = np.maximum(slopes, 1e-300)
        best = np.sqrt(2 * np.sqrt(2) * np.minimum(noise, self.slopes) / self._curvature).max()
        representable = 1e4 * view.convex.resolution * view.dim**0.5
        self.step = float(min(max(best, representable, SHORTEST_STEP), LONGEST_STEP))

    @property
    def _curvature(self) -> Vector:
        return np.asarray(CURVATURE * self.slopes / self.view.dim**0.5)

    @property
    def error(self) -> Vector:
        """The expected error of one slope, for each output."""
        return np.asarray(np.sqrt(2) * self.noise / self.step + self._curvature * self.step / 2)

    def measure(self, requests: Sequence[Request], phase: str) -> Script[list[Matrix]]:
        """Return each request's (moves, outputs) slopes, NaN where every try went wrong."""
        slopes = [np.full((len(r.moves), len(self.outputs)), np.nan) for r in requests]
        doubted = [part.copy() for part in slopes]
        for attempt, factor in enumerate(RETRIES):
            missing = [np.flatnonzero(np.isnan(part).any(axis=1)) for part in slopes]
            todo = [index for index, rows in enumerate(missing) if len(rows)]
            taken = []
            for index in todo:
                if part := (
                    yield from self._take(requests[index], missing[index], attempt, factor)
                ):
                    taken.append(part)
                elif not attempt:
                    yield from give_up("budget")
                else:
                    break
            yield from wait(phase)
            if len(taken) < len(todo):
                break
            if not attempt:
                yield from self._confirm_centres(requests, taken, phase)
            for index, (ids, values, lengths) in zip(todo, taken, strict=True):
                rows = missing[index]
                found = (values - requests[index].centre.values) / lengths[:, None]
                # A steep slope that is the same both ways is the simulator's own.
                agreed = agree(found, doubted[index][rows], BENDING * np.abs(found), self.error)
                outlying = (self._is_outlier(found) & ~agreed).any(axis=1)
                self.findings.outliers += tuple(ids[outlying].tolist())
                doubted[index][rows] = found
                slopes[index][rows[~outlying]] = found[~outlying]
        return slopes

    def _is_outlier(self, slopes: Matrix) -> Matrix:
        limit = OUTLIER_GRADIENTS * (self.slopes * self.view.dim**0.5 + self.error)
        return np.asarray(np.abs(slopes) > limit)

    def _take(
        self, request: Request, rows: Indices, attempt: int, factor: float
    ) -> Script[tuple[Indices, Matrix, Vector] | None]:
        domain, centre = self.view.convex, request.centre.unit
        label = f"{request.label}/{attempt}/{zlib.crc32(rows.astype('<i8').tobytes()):x}"
        make = partial(request.moves.block, domain, centre, rows, factor * self.step)
        if not (answer := (yield from ask_if_affordable(label, make))):
            return None
        lengths = request.moves.lengths(domain, centre, rows, answer.block)
        return answer.ids, answer.values[:, self.outputs], np.where(lengths == 0, np.nan, lengths)

    def _confirm_centres(
        self,
        requests: Sequence[Request],
        taken: Sequence[tuple[Indices, Matrix, Vector]],
        phase: str,
    ) -> Script[None]:
        """Where most steps disagree grossly with their centre, run the centre again."""
        view, repeats = self.view, {}
        for request, (_, values, _) in zip(requests, taken, strict=True):
            centre = request.centre
            outlying = self._is_outlier((values - centre.values) / self.step).any(axis=1)
            if outlying.size > 2 and outlying.mean() > 0.6:
                label = f"{CENTRE}/{centre.number}/again"
                block = view.dense(centre.unit[None])
                if answer := (yield from ask_if_affordable(label, lambda: block)):  # noqa: B023
                    repeats[label] = centre, answer
        yield from wait(phase)
        for centre, answer in repeats.values():
            values = answer.values[0, self.outputs]
            agreed = agree(values, centre.values, self.slopes * self.step, self.noise)
            if not np.isnan(values).any() and not agreed.all():
                self.findings.outliers += (centre.id,)
                centre.id, centre.values = int(answer.ids[0]), values
