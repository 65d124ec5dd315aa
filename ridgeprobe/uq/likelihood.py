"""The likelihood of a calibration's readings, given fits of the simulator.

In each experiment, a fit's modes span a few orthonormal directions of the residuals. Along each,
the residual ρ has the fit's own variance v beside the noise's 1, so it counts as ρ / √(1 + v), at a
price of log(1 + v) / 2. What that leaves is for each output's noise and discrepancy to explain. All
else is done once, so a point costs the same however many readings there are.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ridgeprobe.base.arrays import Array, Indices, Mask, Matrix, Vector
from ridgeprobe.fitting.online.forecasts import OnlineFit
from ridgeprobe.fitting.online.residuals import LARGEST_RESIDUAL, Residuals
from ridgeprobe.posterior.posterior import Posterior
from ridgeprobe.uq.discrepancy import Misfit, ReadingErrors

# A local fit with a total variance under this is as good as any.
SURE = 0.01


@dataclass(frozen=True)
class FitPair:
    """The fit of ``all_runs``, and a ``local`` one that takes its place where it is the surer.

    That is only within ``local_range`` times the span of its own runs: it says nothing farther off.
    """

    all_runs: Posterior
    local: OnlineFit[Posterior] | None = None
    local_range: float = 1.0

    @property
    def posteriors(self) -> list[Posterior]:
        return [self.all_runs, self.local.posterior] if self.local else [self.all_runs]

    def choices(self, points: Matrix, group: int) -> Iterator[tuple[int, Mask, Array]]:
        """Choose a fit for each of n successive groups of so many ``points``.

        Yield its place in ``posteriors``, the groups that it serves, and their (·, group, R) modes'
        variances.
        """
        count = len(points) // group
        near: Mask = np.zeros(count, bool)
        doubts = np.full(count, np.inf)
        if self.local:
            covered = self.local.covers(points, self.local_range)
            near = np.asarray(covered.reshape(-1, group).all(axis=1))
        if self.local and near.any():
            own = _variances(self.local.posterior, points[np.repeat(near, group)], group)
            doubts[near] = own.sum(axis=(1, 2))
        if (unsure := doubts > SURE * group).any():
            far = _variances(self.all_runs, points[np.repeat(unsure, group)], group)
            unsure[unsure] = surer = far.sum(axis=(1, 2)) <= doubts[unsure]
            if unsure.any():
                yield 0, unsure, far[surer]
        if not unsure.all():
            yield 1, ~unsure, own[~unsure[near]]

    def doubts(self, points: Matrix, group: int) -> Vector:
        """Return the mean total variance at each place within the groups."""
        total = sum(variances.sum(axis=(0, 2)) for _, _, variances in self.choices(points, group))
        return np.asarray(np.maximum(total * group / len(points), 1e-300))


def _variances(posterior: Posterior, points: Matrix, group: int) -> Array:
    variances = posterior.predictor.scale**2 * posterior.coefficient_variances(points)
    return np.asarray(variances.reshape(-1, group, variances.shape[1]))


class _Projection:
    """One fit's K directions in all the experiments, and what each output makes of them.

    ``noises`` is each reading's, over its stated deviation.
    """

    def __init__(
        self,
        posterior: Posterior,
        target: Residuals,
        errors: Sequence[ReadingErrors],
        noises: Vector,
    ) -> None:
        predictor = posterior.predictor
        self._scale, self._turns, levels = predictor.scale, [], []
        outputs = np.repeat(np.arange(len(errors)), [len(each.places) for each in errors])
        firsts = np.searchsorted(outputs, np.arange(len(errors)))
        # By output: each experiment's directions and, last, the residual that they leave.
        blocks: list[list[tuple[Indices, Matrix]]] = [[] for _ in errors]
        for own in target.maps:
            axes, turn = np.linalg.qr((predictor.basis @ own.matrix / noises[own.rows]).T)
            offset = (np.asarray(predictor.offset) @ own.matrix + own.offset) / noises[own.rows]
            self._turns.append(turn.T)
            levels.append(offset @ axes)
            shapes = np.column_stack([axes, offset - axes @ levels[-1]]) * noises[own.rows, None]
            for output, block in enumerate(blocks):
                mine = outputs[own.rows] == output
                block.append((own.rows[mine] - firsts[output], shapes[mine]))
        self._levels = np.concatenate(levels)
        self._outputs = [_condensed(*pair) for pair in zip(blocks, errors, strict=True)]

    def __len__(self) -> int:
        return len(self._levels)

    def terms(self, coefficients: Array, variances: Array) -> Array:
        """From (n, E, R) modes, return (n, 2, K) residuals ρ and variances v."""
        pairs = list(enumerate(self._turns))
        residuals = np.hstack([coefficients[:, n] @ turn for n, turn in pairs]) * self._scale
        spreads = np.hstack([variances[:, n] @ turn**2 for n, turn in pairs])
        residuals = np.clip(residuals + self._levels, -LARGEST_RESIDUAL, LARGEST_RESIDUAL)
        return np.stack([residuals, spreads], axis=1)

    def misfits(self, residuals: Matrix) -> Iterator[Misfit]:
        with_one = np.column_stack([residuals, np.ones(len(residuals))])
        for to_length, to_projections in self._outputs:
            yield Misfit(np.sum((with_one @ to_length) ** 2, axis=1), with_one @ to_projections)


def _condensed(
    blocks: Sequence[tuple[Indices, Matrix]], errors: ReadingErrors
) -> tuple[Matrix, Matrix]:
    """Return the maps from (ρ, 1) to a vector as long as an output's residuals, and to Uᵀr."""
    starts = np.cumsum([0, *(shapes.shape[1] - 1 for _, shapes in blocks)])
    to_projections, lengths = np.zeros((starts[-1] + 1, errors.axes.shape[1])), []
    for (rows, shapes), start in zip(blocks, starts, strict=False):
        own = [*range(start, start + shapes.shape[1] - 1), -1]
        to_projections[own] += shapes.T @ errors.axes[rows]
        factor = np.linalg.qr(shapes).R
        lengths.append(np.zeros((len(to_projections), len(factor))))
        lengths[-1][own] = factor.T
    return np.hstack(lengths), to_projections


class SurrogateLikelihood:
    """``noises`` is each output's σ as far as it is known, which sets the fits' variances to scale.

    Those cost most of the time, and depend little on the conditions. So each experiment takes them
    from the one that ``stands_in`` for it.
    """

    def __init__(
        self,
        fits: FitPair,
        target: Residuals,
        errors: Sequence[ReadingErrors],
        noises: Sequence[float],
        stands_in: Indices,
    ) -> None:
        self.fits, self.errors, self._target, self._stands_in = fits, errors, target, stands_in
        each = np.repeat(noises, [len(own.places) for own in errors])
        self._projections = [_Projection(own, target, errors, each) for own in fits.posteriors]

    def terms(self, points: Matrix, exact: bool = False) -> Array:
        """Return the (n, 2, 1 + K) ρ and v at these parameters, after the place of their fit."""
        experiments = self._target.experiments
        count = len(settings := experiments.settings)
        chosen, places = np.unique(
            np.arange(count) if exact else self._stands_in, return_inverse=True
        )
        terms = np.zeros((len(points), 2, 1 + max(map(len, self._projections))))
        sought = experiments.under(settings[chosen], points)
        for index, rows, variances in self.fits.choices(sought, len(chosen)):
            projection, posterior = self._projections[index], self.fits.posteriors[index]
            coefficients = posterior.coefficients(experiments.under(settings, points[rows]))
            own = projection.terms(
                coefficients.reshape(len(variances), count, -1), variances[:, places]
            )
            terms[rows, :, 1 : 1 + len(projection)] = own
            terms[rows, 0, 0] = index
        return terms

    def misfits(self, terms: Array, power: float = 1) -> list[Misfit]:
        """Return each output's, less what the fits' own doubt accounts for."""
        residuals = terms[:, 0, 1:] / np.sqrt(1 + power * terms[:, 1, 1:])
        found = [
            Misfit(np.empty(len(terms)), np.empty((len(terms), each.axes.shape[1])))
            for each in self.errors
        ]
        for index, projection in enumerate(self._projections):
            rows = terms[:, 0, 0] == index
            parts = projection.misfits(residuals[rows, : len(projection)])
            for whole, part in zip(found, parts, strict=True):
                whole.squares[rows], whole.projections[rows] = part
        return found

    def logs(self, power: float, terms: Array) -> Vector:
        """Return the log likelihoods, with the readings alone tempered to this ``power``.

        Raising the whole likelihood to it would favour the places that the fits know least of.
        """
        price = np.log1p(power * terms[:, 1, 1:]).sum(axis=1) / 2
        return np.asarray(power * log_likelihoods(self.errors, self.misfits(terms, power)) - price)

    def residuals(self, points: Matrix, terms: Array) -> Matrix:
        """Return the fits' mean residuals at every reading."""
        found = np.empty((len(points), sum(len(each.places) for each in self.errors)))
        for index, posterior in enumerate(self.fits.posteriors):
            if (rows := terms[:, 0, 0] == index).any():
                found[rows] = self._target.residuals(posterior, points[rows])
        return found


def misfits_of(errors: Sequence[ReadingErrors], residuals: Matrix) -> list[Misfit]:
    return [
        own.misfit(part) for own, part in zip(errors, by_output(errors, residuals), strict=True)
    ]


def by_output(errors: Sequence[ReadingErrors], residuals: Array) -> list[Array]:
    """Split the last axis, which has every reading."""
    return np.split(residuals, np.cumsum([len(each.places) for each in errors])[:-1], axis=-1)


def log_likelihoods(errors: Sequence[ReadingErrors], misfits: Sequence[Misfit]) -> Vector:
    pairs = zip(errors, misfits, strict=True)
    return np.asarray(sum(own.log_likelihoods(misfit) for own, misfit in pairs))
