"""One search for the hyperparameters of many functions: the principal components of a table.

All share each input's relevance and warp, and a few learnt directions. Components of like
variance form a *band*, which has its own length scale, variances and noise, and one Cholesky
factor. Each component's own scale is integrated out.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.fitting.config import GPConfig, SharedConfig
from ridgeprobe.fitting.gp.likelihood import inverse, minimised
from ridgeprobe.fitting.gp.prior import Prior
from ridgeprobe.fitting.gp.terms import additive, radial
from ridgeprobe.subspace.rank import principal
from ridgeprobe.surrogates import Features, GaussianProcess, Kernel
from ridgeprobe.surrogates.gaussian_process import JITTER
from ridgeprobe.surrogates.modes import Modes, SharedProcess
from ridgeprobe.surrogates.warps import warp_inputs, warp_sensitivity

# The warps that stand for none.
STRAIGHT, UNWARPED = 1e-6, 1e-100


@dataclass(frozen=True)
class Components:
    """A table's rows are about scores·diag(``sizes``)·``axes``, for scores of variance 1."""

    sizes: Vector
    axes: Matrix

    @classmethod
    def of(cls, table: Matrix, most: int, config: SharedConfig) -> "Components":
        strengths, axes = principal(table)
        count = max(min(int(np.sum(strengths > config.faintest * strengths[0])), most), 1)
        return cls(np.maximum(strengths[:count] / np.sqrt(len(table)), 1e-100), axes[:count])

    def scores(self, table: Matrix) -> Matrix:
        return np.asarray(table @ self.axes.T / self.sizes)


class SharedLikelihood:
    """Called, it returns minus the log posterior of raw hyperparameters, and its gradient.

    The raw vector holds the inputs' own, then each band's, then the ``directions``' entries. A
    band's last is the log gain of those directions. ``bounded`` maps points into [-1, 1].
    """

    def __init__(
        self,
        points: Matrix,
        table: Matrix,
        components: Components,
        bounded: Features,
        directions: int,
        gp: GPConfig,
        config: SharedConfig,
    ) -> None:
        self._bounded, self._components, self._config = bounded, components, config
        self._points, self._inputs = points, bounded.of(points)
        self._dim = dim = self._inputs.shape[1]
        self._prior, self._count = Prior(gp, dim), min(directions, dim)
        self._scores, sizes = components.scores(table), components.sizes / components.sizes[0]
        self._bands = np.split(
            np.arange(len(sizes)), np.searchsorted(-sizes, -np.array(config.bands))
        )
        self._weights = sizes**config.emphasis
        # The learnt directions combine the inputs themselves, or else a ridge's directions.
        self._free = self._inputs if len(bounded.directions) else points[:, bounded.columns]

    def start(self) -> Vector:
        """The directions start as the leading ones of a ridge regression."""
        dim, free = self._dim, self._free
        shared = np.tile(self._prior.start(noise=1)[3 * dim :], len(self._bands))
        gram = free.T @ free + np.eye(free.shape[1]) * free.shape[1] / 10
        slopes = np.linalg.solve(gram, free.T @ self._scores * self._components.sizes)
        leading = np.linalg.svd(slopes)[0].T[: self._count] if self._count else free[:0]
        return np.concatenate([np.zeros(3 * dim), shared, leading.ravel() * free.shape[1] ** 0.5])

    def minimised(self, start: Vector, evaluations: int) -> Vector:
        """A bounded search's first step is the whole gradient, which here is far too long."""
        unit = max(float(np.linalg.norm(self(start)[1])), 1) ** -0.5

        def scaled(steps: Vector) -> tuple[float, Vector]:
            cost, gradient = self(unit * steps)
            return cost, unit * gradient

        return np.asarray(unit * minimised(scaled, start / unit, evaluations, 1 / unit))

    def _split(self, raw: Vector) -> tuple[Vector, Matrix, Matrix]:
        own, rest = np.split(raw, [3 * self._dim])
        shared, entries = np.split(rest, [len(rest) - self._count * self._free.shape[1]])
        return (
            own,
            shared.reshape(len(self._bands), -1),
            entries.reshape(self._count, self._free.shape[1]),
        )

    def _spreads(self, own: Vector) -> Vector:
        """Return the prior deviation of a direction's entries: larger for a relevant input."""
        sizes = np.exp(self._prior.config.relevance_spread / 2 * own[: self._free.shape[1]])
        return np.asarray(self._config.direction_size * sizes / (np.linalg.norm(sizes) or 1))

    def _kernel(self, own: Vector, shared: Vector) -> tuple[Kernel, Kernel, float]:
        """Return a band's kernel of the inputs, the same with the directions first, and noise."""
        kernel, noises = self._prior.unpack(np.concatenate([own, shared]))
        whole = replace(
            kernel,
            relevances=np.append(np.full(self._count, np.exp(shared[-1])), kernel.relevances),
            input_warps=np.append(np.full(self._count, STRAIGHT), kernel.input_warps),
            additive=np.pad(kernel.additive, [(0, 0), (self._count, 0)]),
        )
        return kernel, whole, float(noises[0])

    def _solved(
        self, covariance: Matrix, noise: float, band: Vector
    ) -> tuple[Matrix, Matrix, Vector] | None:
        """Return the Cholesky factor, K⁻¹y, and each component's likeliest variance."""
        covariance.flat[:: len(covariance) + 1] += noise + JITTER * covariance.diagonal().max()
        factor, failed = lapack.dpotrf(covariance, lower=True, overwrite_a=True)
        if failed:
            return None
        scores, belief = self._scores[:, band], self._config.scale_runs
        solved = lapack.dpotrs(factor, scores, lower=True)[0]
        return factor, solved, (np.sum(solved * scores, axis=0) + belief) / (len(scores) + belief)

    def __call__(self, raw: Vector) -> tuple[float, Vector]:
        (own, shared, entries), gradient, cost = self._split(raw), raw.copy(), raw @ raw / 2
        (by_own, by_shared, by_entries), spreads, count = (
            self._split(gradient),
            self._spreads(own),
            self._count,
        )
        warps = self._kernel(own, shared[0])[0].input_warps
        warped, slopes = warp_inputs(self._inputs, warps)
        moves = warp_sensitivity(self._inputs, warps, warped, slopes)
        places = np.hstack([self._free @ (entries * spreads).T, warped])
        for index, band in enumerate(self._bands):
            if not len(band):
                continue
            (kernel, whole, noise), weights = self._kernel(own, shared[index]), self._weights[band]
            (joint, pull_joint), (apart, pull_apart) = (
                radial(whole, places),
                additive(kernel, warped),
            )
            if (found := self._solved(joint + apart + 1, noise, band)) is None:
                return 1e12, raw
            factor, solved, variances = found
            cost += (len(solved) + self._config.scale_runs) / 2 * weights @ np.log(variances)
            cost += weights.sum() * np.log(factor.diagonal()).sum()
            tension = weights.sum() * inverse(factor) - (solved * (weights / variances)) @ solved.T
            first, second = pull_joint(tension), pull_apart(tension)
            by = first | second | {
                "relevances": first["relevances"][count:],
                "output_warp": first["relevances"][:count].sum(keepdims=True),
                "input_warps": np.sum((first["points"][:, count:] + second["points"]) * moves, 0),
                "noises": np.array([noise * np.trace(tension) / 2, 0]),
            }  # fmt: skip
            pulled = self._prior.pull_back(kernel, by)
            by_own += pulled[: len(own)]
            by_shared[index] += pulled[len(own) :]
            by_entries += (turned := first["points"][:, :count].T @ self._free * spreads)
            by_size = np.sum(turned * entries, axis=0)
            by_size -= by_size.sum() * (spreads / self._config.direction_size) ** 2
            by_own[: len(by_size)] += self._prior.config.relevance_spread / 2 * by_size
        return float(cost), gradient

    def solve(self, raw: Vector) -> Modes:
        """Return the columns' posterior. Each component takes the likeliest band's kernel."""
        (own, shared, entries), bounded = self._split(raw), self._bounded
        directions = np.zeros((self._count, self._points.shape[1]))
        if len(bounded.directions):
            directions = entries * self._spreads(own) @ bounded.directions
        else:
            directions[:, bounded.columns] = entries * self._spreads(own)
        features = replace(bounded, directions=np.vstack([directions, bounded.directions]))
        if bounded.centres is not None:
            shifts = entries * self._spreads(own) @ bounded.centres
            features = replace(features, centres=np.append(shifts, bounded.centres))
        sizes, axes = self._components.sizes, self._components.axes
        every, fits, costs = np.arange(len(sizes)), [], []
        for values in shared[[len(band) > 0 for band in self._bands]]:
            _, kernel, noise = self._kernel(own, values)
            centres = warp_inputs(features.of(self._points), kernel.input_warps)[0]
            while (found := self._solved(kernel.between(centres, centres), noise, every)) is None:
                noise *= 10
            factor, solved, variances = found
            process = GaussianProcess(kernel, centres, solved[:, 0], len(centres), noise, UNWARPED)
            fits.append((process, solved / np.sqrt(variances), sizes * np.sqrt(variances)))
            runs = len(centres) + self._config.scale_runs
            costs.append(runs / 2 * np.log(variances) + np.log(factor.diagonal()).sum())
        parts, loadings, best = [], [], np.argmin(costs, axis=0)
        for index in np.unique(best):
            (process, weights, scales), band = fits[index], best == index
            parts.append(SharedProcess(features, process, weights[:, band]))
            loadings.append(scales[band, None] * axes[band])
        return Modes(tuple(parts), tuple(loadings), np.zeros(axes.shape[1]))
