"""The map from raw hyperparameters, each standard normal under the prior, to a kernel and noises.

The raw vector holds each input's relevance, polynomial size and warp; then the shared
hyperparameters; then any metric's; and last the output's warp.
"""

import numpy as np

from ridgeprobe.base.arrays import Vector
from ridgeprobe.fitting.config import GPConfig
from ridgeprobe.fitting.fitters.gp.metric import SHARED_BY_METRIC, Differentiable, ordered_metric
from ridgeprobe.fitting.fitters.gp.terms import Gradient
from ridgeprobe.posterior import Kernel

# A warp of ±1 would put its logarithm's pole on the domain's edge.
LARGEST_WARP = 0.999
SHARED = ("relevance", "variance", "degree_ratio", "noise", "slope_noise")


class Prior:
    def __init__(self, config: GPConfig, dim: int) -> None:
        self.config, self.dim = config, dim
        priors = [*(getattr(config, name) for name in SHARED), *config.first_degrees]
        self._means, self._spreads = np.array([(p.mean, p.spread) for p in priors], float).T
        self.degrees = min(config.degrees, 3 if dim > config.cubic_above_inputs else config.degrees)
        self._beyond = np.arange(1, self.degrees - 2)
        self._shared = slice(3 * dim, 3 * dim + len(priors))

    def start(self, **shared: float) -> Vector:
        """Return the prior's mode, but for the ``shared`` raw values given."""
        raw = np.zeros(self._shared.stop + (SHARED_BY_METRIC if self.config.metric else 0) + 1)
        for name, value in shared.items():
            raw[3 * self.dim + SHARED.index(name)] = value
        return raw

    def unpack(self, raw: Vector) -> tuple[Kernel, Vector]:
        """Return the kernel, and the noise variances of values and of slopes."""
        config = self.config
        relevance, additive, warp = raw[: 3 * self.dim].reshape(3, -1)
        overall, variance, ratio, noise, slope_noise, *first = np.exp(
            self._means + self._spreads * raw[self._shared]
        )
        relevances = np.exp((0 if config.metric else config.relevance_spread) * relevance)
        warps = LARGEST_WARP * np.tanh(config.input_warp_spread * warp)
        by_degree = np.append(first, first[-1] * ratio**self._beyond)[: self.degrees]
        by_input = relevances * np.exp(config.additive_spread * additive) / self.dim
        kernel = Kernel(
            relevances=relevances * overall / np.sqrt(self.dim),
            input_warps=np.where(np.abs(warps) < 1e-6, 1e-6, warps),
            additive=np.outer(by_degree, by_input),
            smooth=0.0 if config.matern else float(variance),
            rough=float(variance) if config.matern else 0.0,
            sharpness=3**0.5,
            polynomial_limit=config.polynomial_limit,
        )
        return kernel, np.array([noise, slope_noise])

    def metric(self, raw: Vector) -> Differentiable | None:
        """Return any matrix that the points are multiplied by. It holds the inputs' relevances."""
        if not (config := self.config).metric:
            return None
        logs = config.relevance_spread * raw[: self.dim]
        return ordered_metric(logs, raw[self._shared.stop : -1], config.metric)

    def pull_back(self, kernel: Kernel, by: Gradient) -> Vector:
        """Turn a gradient in the warps, and in the logarithms of the rest, into a raw one."""
        config = self.config
        by_degree, by_input = by["additive"].sum(axis=1), by["additive"].sum(axis=0)
        shared = [
            by["relevances"].sum(),
            by["rough" if config.matern else "smooth"],
            by_degree[3:] @ self._beyond,
            *by["noises"],
            *(part.sum() for part in np.split(by_degree, [1, 2])),
        ]
        warp_slopes = config.input_warp_spread * (
            LARGEST_WARP - kernel.input_warps**2 / LARGEST_WARP
        )
        by_relevance, by_metric = np.split(
            by.get("metric", by["relevances"] + by_input), [self.dim]
        )
        return np.concatenate(
            [
                config.relevance_spread * by_relevance,
                config.additive_spread * by_input,
                warp_slopes * by["input_warps"],
                self._spreads * shared,
                by_metric,
                by["output_warp"],
            ]
        )
