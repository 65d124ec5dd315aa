"""One marginal likelihood for many functions: the principal components of a table.

All share each input's relevance and warp, and a few learnt directions. Components of like size form
a *tier*, which has its own length scale, variances and noise, and one Cholesky factor. Each
component's own variance is integrated out, which leaves it a Student's t likelihood.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.fitting.config import GPConfig, SharedConfig
from ridgeprobe.fitting.fitters.gp.likelihood import IMPOSSIBLE, inverse, minimised
from ridgeprobe.fitting.fitters.gp.prior import Prior
from ridgeprobe.fitting.fitters.gp.terms import additive, radial
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.posterior import Features, GaussianProcess, Kernel
from ridgeprobe.posterior.gaussian_process import JITTER
from ridgeprobe.posterior.modes import Modes, SharedGP
from ridgeprobe.posterior.warps import warp_inputs, warp_sensitivity
from ridgeprobe.subspace.rank import principal

# The warps of an input, and of the output, that stand for none.
STRAIGHT, UNWARPED = 1e-6, 1e-100


@dataclass(frozen=True)
class Components:
    """A table's rows are about mean + scores·diag(sizes)·axes, for scores of variance 1."""

    mean: Vector
    sizes: Vector
    axes: Matrix

    @classmethod
    def of(cls, table: Matrix, most: int, faintest: float) -> "Components":
        """Keep at most ``most``, down to the share ``faintest`` of the first one's size."""
        mean = table.mean(axis=0)
        strengths, axes = principal(table - mean)
        count = max(min(int(np.sum(strengths > faintest * strengths[0])), most), 1)
        return cls(mean, np.maximum(strengths[:count] / np.sqrt(len(table)), 1e-100), axes[:count])

    def scores(self, table: Matrix) -> Matrix:
        return np.asarray((table - self.mean) @ self.axes.T / self.sizes)


class _Parameters(NamedTuple):
    """Views of a raw vector: the inputs' own, a row for each tier, and one for each direction.

    A tier's last entry is the log gain of the directions in its kernel.
    """

    inputs: Vector
    tiers: Matrix
    directions: Matrix


class _Solution(NamedTuple):
    """K's Cholesky factor, K⁻¹z for each component's scores z, and its likeliest variance."""

    factor: Matrix
    weights: Matrix
    variances: Vector


class SharedLikelihood:
    """Called, it returns minus the log posterior of raw hyperparameters, and its gradient.

    Component j of a tier adds wⱼ·((n + ν)·log sⱼ² + log|K|) / 2, where wⱼ is a power of its size,
    sⱼ² = (zⱼᵀK⁻¹zⱼ + ν) / (n + ν), and ν is the config's ``scale_runs``. The ``features`` map
    points into [-1, 1].
    """

    def __init__(
        self,
        observations: Observations,
        components: Components,
        features: Features,
        directions: int,
        gp: GPConfig,
        config: SharedConfig,
    ) -> None:
        self._components, self._features, self._config = components, features, config
        self._points, self._counts = observations.points, observations.counts
        self._inputs = features.of(self._points)
        dim = self._inputs.shape[1]
        self._prior = Prior(gp, dim)
        self._rank = min(directions, dim)
        # The learnt directions combine the inputs themselves, or else a ridge's directions.
        self._combined = (
            self._inputs if len(features.directions) else self._points[:, features.columns]
        )
        self._scores = components.scores(observations.values)
        noise = observations.noise @ components.axes.T**2
        self._known_noise = np.minimum(noise, components.sizes**2) / components.sizes**2
        sizes = components.sizes / components.sizes[0]
        self._emphases = sizes**config.emphasis
        ends = np.searchsorted(-sizes, -np.array(config.tiers))
        self._tiers = np.split(np.arange(len(sizes)), ends)

    def start(self) -> Vector:
        """The directions start as the leading ones of a ridge regression."""
        combined, dim = self._combined, self._prior.dim
        tiers = np.tile(self._prior.start(noise=1)[3 * dim :], len(self._tiers))
        gram = combined.T @ combined + np.eye(dim) * dim / 10
        slopes = np.linalg.solve(gram, combined.T @ self._scores * self._components.sizes)
        leading = np.linalg.svd(slopes)[0].T[: self._rank] if self._rank else combined[:0]
        return np.concatenate([np.zeros(3 * dim), tiers, leading.ravel() * dim**0.5])

    def minimised(self, start: Vector, evaluations: int) -> Vector:
        """A bounded search's first step is the whole gradient, which here is far too long."""
        unit = max(float(np.linalg.norm(self(start)[1])), 1) ** -0.5

        def scaled(steps: Vector) -> tuple[float, Vector]:
            cost, gradient = self(unit * steps)
            return cost, unit * gradient

        return np.asarray(unit * minimised(scaled, start / unit, evaluations, 1 / unit))

    def __call__(self, raw: Vector) -> tuple[float, Vector]:
        cost, gradient = raw @ raw / 2, raw.copy()
        given, slope = self._split(raw), self._split(gradient)
        spreads, rank = self._direction_spreads(given.inputs), self._rank
        warps = self._kernels(given.inputs, given.tiers[0])[0].input_warps
        warped, warp_slopes = warp_inputs(self._inputs, warps)
        moves = warp_sensitivity(self._inputs, warps, warped, warp_slopes)
        places = np.hstack([self._combined @ (given.directions * spreads).T, warped])
        by_direction = np.zeros(given.directions.shape)
        for index, tier in enumerate(self._tiers):
            if not len(tier):
                continue
            kernel, with_directions, nugget = self._kernels(given.inputs, given.tiers[index])
            radial_term, pull_back_radial = radial(with_directions, places)
            additive_term, pull_back_additive = additive(kernel, warped)
            found = self._solved(radial_term + additive_term + 1, self._noises(nugget, tier), tier)
            if found is None:
                return IMPOSSIBLE, raw
            emphases = self._emphases[tier]
            cost += emphases @ self._costs(found)

            dcost_dK = emphases.sum() * inverse(found.factor)
            dcost_dK -= (found.weights * (emphases / found.variances)) @ found.weights.T
            by_radial = pull_back_radial(dcost_dK)
            by_additive = pull_back_additive(dcost_dK)
            by_point = by_radial["points"][:, rank:] + by_additive["points"]
            by = by_radial | by_additive
            by["relevances"] = by_radial["relevances"][rank:]
            # There is no output warp, so its place holds the directions' gain.
            by["output_warp"] = by_radial["relevances"][:rank].sum(keepdims=True)
            by["input_warps"] = np.sum(by_point * moves, axis=0)
            by["noises"] = np.array([nugget * np.sum(dcost_dK.diagonal() / self._counts) / 2, 0])
            by_inputs, by_tier = np.split(self._prior.pull_back(kernel, by), [len(given.inputs)])
            slope.inputs[:] += by_inputs
            slope.tiers[index] += by_tier
            by_direction += by_radial["points"][:, :rank].T @ self._combined * spreads
        slope.directions[:] += by_direction
        # The directions' spreads are the relevances' roots, normalised.
        by_spread = np.sum(by_direction * given.directions, axis=0)
        by_spread -= by_spread.sum() * (spreads / self._config.direction_size) ** 2
        slope.inputs[: len(by_spread)] += self._prior.config.relevance_spread / 2 * by_spread
        return float(cost), gradient

    def solve(self, raw: Vector) -> Modes:
        """Return the columns' posterior. Each component takes the likeliest tier's kernel."""
        given, components = self._split(raw), self._components
        features = self._with_directions(given.directions * self._direction_spreads(given.inputs))
        inputs = features.of(self._points)
        every = np.arange(len(components.sizes))
        fits = []
        for tier, own in zip(self._tiers, given.tiers, strict=True):
            if not len(tier):
                continue
            _, kernel, nugget = self._kernels(given.inputs, own)
            centres = warp_inputs(inputs, kernel.input_warps)[0]
            while True:
                noises = self._noises(nugget, tier)
                if found := self._solved(kernel.between(centres, centres), noises, every):
                    break
                nugget *= 10
            first = found.weights[:, 0]
            gp = GaussianProcess(kernel, centres, first, len(centres), nugget, UNWARPED, noises)
            fits.append((gp, found))
        best = np.argmin([self._costs(found) for _, found in fits], axis=0)
        parts, loadings = [], []
        for index in np.unique(best):
            (gp, found), own = fits[index], best == index
            deviations = np.sqrt(found.variances[own])
            parts.append(SharedGP(features, gp, found.weights[:, own] / deviations))
            loadings.append((components.sizes[own] * deviations)[:, None] * components.axes[own])
        return Modes(tuple(parts), tuple(loadings), components.mean)

    def _split(self, raw: Vector) -> _Parameters:
        dim = self._prior.dim
        inputs, tiers, directions = np.split(raw, [3 * dim, len(raw) - self._rank * dim])
        return _Parameters(
            inputs, tiers.reshape(len(self._tiers), -1), directions.reshape(self._rank, dim)
        )

    def _direction_spreads(self, inputs: Vector) -> Vector:
        """Return the prior deviation of a direction's entries: larger for a relevant input."""
        sizes = np.exp(self._prior.config.relevance_spread / 2 * inputs[: self._prior.dim])
        return np.asarray(self._config.direction_size * sizes / (np.linalg.norm(sizes) or 1))

    def _with_directions(self, learnt: Matrix) -> Features:
        """Return the features, with these combinations of them in front."""
        features = self._features
        if len(features.directions):
            directions = learnt @ features.directions
        else:
            directions = np.zeros((self._rank, self._points.shape[1]))
            directions[:, features.columns] = learnt
        centres = features.centres
        return replace(
            features,
            directions=np.vstack([directions, features.directions]),
            centres=None if centres is None else np.append(learnt @ centres, centres),
        )

    def _kernels(self, inputs: Vector, tier: Vector) -> tuple[Kernel, Kernel, float]:
        """Return a tier's kernel of the inputs, the same with the directions first, and nugget."""
        kernel, noises = self._prior.unpack(np.concatenate([inputs, tier]))
        with_directions = replace(
            kernel,
            relevances=np.append(np.full(self._rank, np.exp(tier[-1])), kernel.relevances),
            input_warps=np.append(np.full(self._rank, STRAIGHT), kernel.input_warps),
            additive=np.pad(kernel.additive, [(0, 0), (self._rank, 0)]),
        )
        return kernel, with_directions, float(noises[0])

    def _noises(self, nugget: float, tier: Indices) -> Vector:
        """A tier has one factor, so each row takes its components' mean known noise."""
        return np.asarray(nugget / self._counts + self._known_noise[:, tier].mean(axis=1))

    def _solved(self, covariance: Matrix, noises: Vector, columns: Indices) -> _Solution | None:
        covariance.flat[:: len(covariance) + 1] += noises + JITTER * covariance.diagonal().max()
        factor, failed = lapack.dpotrf(covariance, lower=True, overwrite_a=True)
        if failed:
            return None
        scores, belief = self._scores[:, columns], self._config.scale_runs
        weights = lapack.dpotrs(factor, scores, lower=True)[0]
        variances = (np.sum(weights * scores, axis=0) + belief) / (len(scores) + belief)
        return _Solution(factor, weights, variances)

    def _costs(self, found: _Solution) -> Vector:
        runs = len(found.factor) + self._config.scale_runs
        return np.asarray(
            runs / 2 * np.log(found.variances) + np.log(found.factor.diagonal()).sum()
        )
