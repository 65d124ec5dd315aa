"""Model selection for any number of columns: try fitters on held-out runs, and blend the best."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, reduce
from operator import add
from typing import Any

import numpy as np

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.fitters.fitter import AnyFitter, CrossFit
from ridgeprobe.fitting.folds import parts_of
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.posterior import Blend, Surrogate
from ridgeprobe.posterior.modes import Modes
from ridgeprobe.subspace.anchors import convex_coefficients

# A fit that errs by this many times the best one's error gets no share of the blend.
HOPELESS = 3


@dataclass(frozen=True)
class Candidate:
    """A fit of m columns: one for each fold, and on request the ``whole`` one, of all the runs.

    ``predicted`` and ``variances`` are (h, m), at the h held-out runs. Candidates can be added, and
    multiplied on the right by a matrix, as their modes can.
    """

    folds: Sequence[Modes]
    whole: Callable[[], Modes]
    predicted: Matrix
    variances: Matrix
    state: Any = None

    def __add__(self, other: "Candidate") -> "Candidate":
        return Candidate(
            list(map(add, self.folds, other.folds)),
            lambda: self.whole() + other.whole(),
            self.predicted + other.predicted,
            self.variances + other.variances,
        )

    def __matmul__(self, matrix: Matrix) -> "Candidate":
        return Candidate(
            [fold @ matrix for fold in self.folds],
            lambda: self.whole() @ matrix,
            self.predicted @ matrix,
            self.variances @ matrix**2,
        )

    def through(
        self, outer: Callable[[Surrogate], Surrogate], values: Matrix, slopes: Matrix
    ) -> "Candidate":
        """Return g(this one column), given g's ``values`` and ``slopes`` at what it ``predicted``.

        ``outer`` applies g to a surrogate.
        """

        def mapped(modes: Modes) -> Modes:
            return Modes.of(outer(modes.column(0)))

        folds = list(map(mapped, self.folds))
        return Candidate(folds, lambda: mapped(self.whole()), values, self.variances * slopes**2)


@dataclass(frozen=True)
class Selection:
    """The ``candidates`` for some observations, by name. ``probe`` points sample the domain."""

    observations: Observations
    folds: Sequence[Indices]
    probe: Matrix
    seed: int
    config: FitConfig
    candidates: Mapping[str, Candidate] = field(default_factory=dict)

    @cached_property
    def held(self) -> Indices:
        return np.concatenate(self.folds)

    @property
    def jackknife_factor(self) -> float:
        """A standard error is this many times the scatter among fits that each lack one fold."""
        return float(np.sqrt(len(self.observations) / len(self.folds[0]) - 1))

    def with_fitters(
        self,
        fitters: Mapping[str, AnyFitter],
        config: FitConfig | None = None,
        starts: Mapping[str, Any] | None = None,
    ) -> "Selection":
        """Return the selection with these fitters' fits too, in place of any of the same name."""
        config, candidates = config or self.config, dict(self.candidates)
        for name in (name for name in fitters if name not in config.without):
            rng = np.random.default_rng(self.seed)
            start = (starts or {}).get(name)
            fits = fitters[name](self.observations, self.folds, rng, config, start)
            if candidate := self._validated(fits.mapped(Modes.of)):
                candidates[name] = candidate
        return replace(self, candidates=candidates)

    def column(self, index: int) -> "Selection":
        """Return the selection for one column, in which the candidates compete anew."""
        given = self.observations
        pick = np.eye(self.observations.width)[:, [index]]
        return replace(
            self,
            observations=given.with_values(given.values[:, index], given.noise[:, [index]]),
            candidates={name: candidate @ pick for name, candidate in self.candidates.items()},
        )

    @cached_property
    def errors(self) -> dict[str, float]:
        """Each candidate's held-out RMSE."""
        return {name: self._rmse(each.predicted) for name, each in self.candidates.items()}

    @cached_property
    def error(self) -> float:
        """The blend's."""
        return self._rmse(self.blend.predicted)

    @cached_property
    def weights(self) -> dict[str, float]:
        """Stack the candidates (Breiman, 1996), leaning towards an even blend of the nearly best.

        Weights fitted to a few dozen runs are noisy, and unlike fits err in unlike places.
        """
        config = self.config.selection
        errors = np.array(list(self.errors.values()))
        if not config.blend:
            return {min(self.errors, key=self.errors.__getitem__): 1.0}
        close = errors <= config.close * errors.min()
        even = close / close.sum()
        predictions = [each.predicted.ravel() for each in self.candidates.values()]
        fitted = convex_coefficients([self.observations.values[self.held].ravel()], predictions)[0]
        trust = len(self.held) / (len(self.held) + config.trusted_runs)
        shares = trust * fitted + (1 - trust) * close / close.sum()
        slight = shares < min(config.least_weight, shares.max())
        shares[slight | (errors > HOPELESS * errors.min())] = 0
        shares = shares / shares.sum() if shares.any() else even
        return {n: float(share) for n, share in zip(self.candidates, shares, strict=True) if share}

    @cached_property
    def blend(self) -> Candidate:
        members = [self.candidates[name] for name in self.weights]
        weights = np.array(list(self.weights.values()))
        folds = zip(*(member.folds for member in members), strict=True)
        # A `Blend`'s members err together, and the parts of `Modes` independently.
        factors = weights if self.observations.width == 1 else weights**2
        return Candidate(
            [_combined(fits, weights) for fits in folds],
            lambda: _combined([member.whole() for member in members], weights),
            np.asarray(sum(w * each.predicted for w, each in zip(weights, members, strict=True))),
            np.tensordot(factors, [member.variances for member in members], 1),
        )

    def _rmse(self, predicted: Matrix) -> float:
        return float(np.sqrt(np.mean((predicted - self.observations.values[self.held]) ** 2)))

    def _validated(self, fits: CrossFit[Modes]) -> Candidate | None:
        """Return None for a fit that has broken down."""
        moments = [self._held_out(fits, index) for index in range(len(self.folds))]
        predicted, variances = np.concatenate(moments, axis=1)
        if not (np.isfinite(predicted).all() and np.isfinite(variances).all()):
            return None
        variances = variances / fits.optimism**2
        whole = cache(lambda: self._unless_astray(fits.finish(), fits.folds, self._rmse(predicted)))
        return Candidate(fits.folds, whole, predicted, variances, fits.state)

    def _held_out(self, fits: CrossFit[Modes], index: int) -> Matrix:
        """Return a fold's means and variances, as (2, rows, m).

        A fit that lacks fewer runs is more like the final one, so its error is nearer that one's.
        """
        observations = self.observations
        fold = self.folds[index]
        config = self.config.selection
        nearer = fits.nearer if len(observations) < config.many_runs else None
        moments = np.empty((2, len(fold), observations.width))
        for part in parts_of(fold, observations.groups, config.parts if nearer else 1):
            fit = nearer(index, fold[part]) if nearer else fits.folds[index]
            points = observations.points[fold[part]]
            moments[:, part] = fit.columns(points), fit.column_variances(points)
        return moments

    def _unless_astray(self, whole: Modes, folds: Sequence[Modes], error: float) -> Modes:
        """Return the fit to all the runs, or its folds' mean if it strays from them.

        Only the folds were validated, and the last search can end in a worse mode than theirs.
        """
        values = np.array([fold.columns(self.probe) for fold in folds])
        scatter = max(error**2, values.var(axis=0).mean())
        gap = np.mean((whole.columns(self.probe) - values.mean(axis=0)) ** 2)
        if gap <= self.config.selection.stray**2 * scatter:
            return whole
        return _combined(folds, np.full(len(folds), 1 / len(folds)))


def _combined(fits: Sequence[Modes], weights: Vector) -> Modes:
    """Return the weighted mean of fits to the same columns."""
    if len(fits) == 1:
        return fits[0]
    if (width := len(fits[0].offset)) == 1:
        return Modes.of(Blend(tuple(fit.column(0) for fit in fits), weights))
    same = np.eye(width)
    scaled = [fit @ (weight * same) for fit, weight in zip(fits, weights, strict=True)]
    total: Modes = reduce(add, scaled)
    return total
