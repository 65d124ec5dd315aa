"""Sample the posterior of a small ridge network, with one chain for each validation fold.

A chain first runs without its fold, which gives held-out predictions and doubles as burn-in.
It then goes on with every run. Every raw parameter is standard normal under the prior.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import partial

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Array, Indices, Matrix
from ridgeprobe.fitting.config import BNNConfig, FitConfig
from ridgeprobe.fitting.fitters.fitter import CrossFit
from ridgeprobe.fitting.fitters.networks.sampler import Chains
from ridgeprobe.fitting.fitters.stencil import Stencil
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.posterior import Networks, Surrogate
from ridgeprobe.posterior.networks import centred_squares

# Long enough for float32, short beside the network's features.
SLOPE_STEP = 0.02
# The mean and the deviation of a learnt noise's log standard deviation, under the prior.
LOG_NOISE, LOG_NOISE_SPREAD = -2.5, 1.5


def backpropagate(
    net: Networks, points: Matrix, squares: Matrix, slope_of: Callable[[Matrix], Matrix]
) -> dict[str, Array]:
    """Return an objective's gradient in each layer, given its slope in the (S, n) warped values.

    ``points`` and their centred ``squares`` are (d, n).
    """
    draws, width, dim = net.projections.shape
    found = net.forward(points, squares, slopes=True)
    d_latent = slope_of(found.latent)
    back = net.backward(found, d_latent)
    reduced, first, second, first_slopes, second_slopes, _ = found
    return {
        "projections": (back.reshape(draws * width, -1) @ points.T).reshape(-1, width, dim),
        "squares": d_latent @ squares.T,
        "first": first_slopes @ reduced[:, :-1].mT,
        "first_bias": first_slopes.sum(axis=2, keepdims=True),
        "second": second_slopes @ first.mT,
        "second_bias": second_slopes.sum(axis=2, keepdims=True),
        "last": d_latent[:, None] @ second.mT,
        "level": d_latent.sum(axis=1, keepdims=True),
    }


class NetworkDensity:
    """The log posterior's gradient for several chains at once, in float32."""

    def __init__(self, observations: Observations, config: BNNConfig) -> None:
        self.stencil = Stencil(observations, SLOPE_STEP, config.output_warp_spread)
        self.config = config
        directions, units = config.directions, config.units
        # The prior's log size of each direction falls as 1/rank; the last row is the linear term.
        self._strengths = np.append(-np.log(np.arange(directions) + 1), -0.5).astype("f4")[:, None]
        # The layers that have a learnt gain, and that gain's prior median.
        self._gains = {
            "first": 0.7,
            "second": units**-0.5,
            "last": units**-0.5,
            "squares": config.squares,
        }
        self._points = np.ascontiguousarray(self.stencil.points.T, np.float32)
        self._squares = centred_squares(self._points)
        self._replicate_factors = self.stencil.counts.astype(np.float32) ** -0.5
        dim = len(self._points)
        self._shapes = {
            "projections": (directions + 1, dim),
            "squares": (dim,),
            "first": (units, directions),
            "first_bias": (units, 1),
            "second": (units, units),
            "second_bias": (units, 1),
            "last": (1, units),
            "level": (1,),
            "output_warp": (1,),
            "relevances": (dim,),
            "strengths": (directions + 1, 1),
            "gains": (len(self._gains),),
            "noises": (2,),
        }
        self._ends = np.cumsum([math.prod(shape) for shape in self._shapes.values()]).tolist()

    def _named(self, flat: Matrix) -> dict[str, Array]:
        spans = zip(self._shapes.items(), [0, *self._ends], self._ends, strict=False)
        return {name: flat[:, a:b].reshape(-1, *shape) for (name, shape), a, b in spans}

    def start(self, chains: int, rng: Generator) -> Matrix:
        """Start nearly flat and noisy, so that structure grows from the runs and not the draw."""
        flat = rng.standard_normal((chains, self._ends[-1]), np.float32)
        raw = self._named(flat)
        for name in ("squares", "level", "output_warp", "relevances", "strengths", "gains"):
            raw[name][:] = 0
        raw["projections"] *= 0.1
        raw["last"] *= 0.1
        raw["noises"][:] = 1
        return flat

    def _weights(self, raw: dict[str, Array]) -> tuple[Networks, dict[str, Array], Array]:
        """Return the networks, the factor on each raw layer, and the inputs' relevances."""
        relevances = np.exp(self.config.relevance_spread * raw["relevances"])
        relevances *= 3**0.5 / np.linalg.norm(relevances, axis=1, keepdims=True)
        gains = np.exp(raw["gains"]).T[:, :, None, None]
        factors = {
            name: gain * size for (name, size), gain in zip(self._gains.items(), gains, strict=True)
        }
        factors["squares"] = factors["squares"][:, 0] * relevances
        factors["projections"] = np.exp(raw["strengths"] + self._strengths) * relevances[:, None]
        layers = {field.name: raw[field.name] for field in fields(Networks)}
        layers |= {name: raw[name] * factor for name, factor in factors.items()}
        layers["output_warp"] = self.stencil.output_warp(raw["output_warp"])[0]
        return Networks(**layers), factors, relevances

    def networks(self, flat: Matrix) -> Networks:
        return self._weights(self._named(flat.astype(float)))[0]

    def score(self, flat: Matrix, seen: Matrix) -> Matrix:
        """Return the gradient, where chain c sees the readings marked 1 in ``seen[c]``."""
        raw, gradient = self._named(flat), np.zeros_like(flat)
        out = self._named(gradient)
        net, factors, relevances = self._weights(raw)
        likelihood = partial(self._likelihood, raw=raw, out=out, seen=seen)
        layers = backpropagate(net, self._points, self._squares, likelihood)
        # The derivative in a log factor is the sum of raw parameter times raw gradient beneath it.
        logs = {}
        for name, layer in layers.items():
            out[name][:] = layer * factors.get(name, 1)
            logs[name] = out[name] * raw[name]
        for index, name in enumerate(self._gains):
            out["gains"][:, index] = logs[name].reshape(len(flat), -1).sum(axis=1)
        out["strengths"][:] = logs["projections"].sum(axis=2, keepdims=True)
        by_input = logs["projections"].sum(axis=1) + logs["squares"]
        by_input -= by_input.sum(axis=1, keepdims=True) * relevances**2 / 3
        out["relevances"][:] = self.config.relevance_spread * by_input
        return np.asarray(gradient - flat)

    def _likelihood(
        self, values: Matrix, raw: dict[str, Array], out: dict[str, Array], seen: Matrix
    ) -> Matrix:
        """Fill in the noises' and the output warp's gradients, and return that in ``values``.

        A reading t with deviation s adds −((t − value) / s)² / 2 − log s − log(1 + w·y). A run's s²
        is the learnt variance over its count, plus what is known.
        """
        stencil, runs = self.stencil, self.stencil.runs
        output_warp, d_output_warp = stencil.output_warp(raw["output_warp"])
        readings = stencil.warped(output_warp)
        sizes = [runs, len(stencil.owners) - runs]
        noise = np.repeat(np.exp(LOG_NOISE_SPREAD * raw["noises"] + LOG_NOISE), sizes, axis=1)
        learnt = noise[:, :runs] * self._replicate_factors
        noise[:, :runs] = np.hypot(learnt, readings.noise_std)
        learnt_share = (learnt / noise[:, :runs]) ** 2

        errors = (readings.values - stencil.read(values)) / noise
        influence = seen * errors
        of_runs, of_slopes = np.split(influence * errors - seen, [runs], axis=1)
        out["noises"][:, 0] = LOG_NOISE_SPREAD * np.sum(of_runs * learnt_share, axis=1)
        out["noises"][:, 1] = LOG_NOISE_SPREAD * of_slopes.sum(axis=1)
        influence /= noise
        by_warp = np.sum(influence * readings.d_values + seen * readings.d_log_stretch, axis=1)
        by_warp += np.sum(of_runs * (1 - learnt_share) * readings.d_log_stretch[:, :runs], axis=1)
        out["output_warp"][:] = -d_output_warp * by_warp[:, None]
        return stencil.spread(influence)


def cross_fit_networks(
    observations: Observations,
    folds: Sequence[Indices],
    rng: Generator,
    config: FitConfig,
    start: Matrix | None,
) -> CrossFit[Surrogate]:
    bnn = config.bnn
    room = max(min(4 * len(observations), bnn.rows - len(observations)), 0) // 2 + 200
    slopes = observations.derivatives.slopes
    slopes = slopes[rng.permutation(len(slopes))[:room]]
    density = NetworkDensity(observations.with_slopes(slopes), bnn)
    seen = np.array([~np.isin(density.stencil.owners, fold) for fold in folds], np.float32)
    cold = density.start(len(folds), rng)
    chains = Chains(start.copy() if start is not None and start.shape == cold.shape else cold, rng)

    def sample(seen: Matrix, burn: int, steps: int, draws: int) -> Matrix:
        with np.errstate(all="ignore"):  # The sampler discards an overflowed gradient.
            return chains.run(lambda flat: density.score(flat, seen), burn, steps, draws)

    def sound(draws: Matrix, runs: Observations) -> Networks:
        """With no accept step a chain now and then diverges briefly, and loses the runs it saw."""
        fitted = density.networks(draws).draws(runs.points)
        misfits = np.linalg.norm(fitted - runs.values, axis=0)
        return density.networks(draws[~(misfits > bnn.divergent * np.median(misfits))])

    def finish() -> Networks:
        steps = bnn.final_steps
        draws = sample(np.ones_like(seen), steps // 10, steps, bnn.draws // len(folds))
        return sound(draws.reshape(-1, draws.shape[2]), observations)

    held_out = sample(seen, bnn.burn, bnn.held_out_steps, bnn.draws // 2)
    fits = [
        sound(held_out[:, chain], observations.without(fold)) for chain, fold in enumerate(folds)
    ]
    return CrossFit(fits, finish, state=chains.positions.copy())
