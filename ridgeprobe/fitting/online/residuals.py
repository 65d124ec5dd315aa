"""Online fits of how far a simulator is from measurements: one shared Gaussian process for all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.base.fields import Notice
from ridgeprobe.fitting.config import FitConfig, OnlineConfig
from ridgeprobe.fitting.features import input_features, ridge_features
from ridgeprobe.fitting.fitters.gp.shared_likelihood import Components, SharedLikelihood
from ridgeprobe.fitting.fitters.multifidelity import common_scale, low_fidelity_modes
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.fitting.online.failure_modes import Split
from ridgeprobe.fitting.online.forecasts import Contender, norms
from ridgeprobe.fitting.online.target import TargetOutput
from ridgeprobe.fitting.prepare.context import JobContext
from ridgeprobe.posterior import Features, Surrogate
from ridgeprobe.posterior.logarithms import FromLogarithms
from ridgeprobe.posterior.modes import Heads, Modes
from ridgeprobe.posterior.posterior import Posterior
from ridgeprobe.posterior.predictors import CurvePredictor
from ridgeprobe.posterior.surrogate import Paths
from ridgeprobe.problem.domain import Domain
from ridgeprobe.subspace.rank import joint_ridge

# Residuals are cut off here, so that the squares of their squares stay finite.
LARGEST_RESIDUAL = 1e50
# A fit of logarithms competes once a residual is this large, among at most so many measurements.
FAR_OFF, MOST_LOGARITHMS = 1000, 200


@dataclass(frozen=True)
class Measured:
    """The ``entries`` that were measured, with their ``values`` and errors' ``std``."""

    entries: Indices
    values: Vector
    std: Vector


@dataclass(frozen=True)
class Residuals:
    """A ``Target`` with the column (simulated − measured) / std for each of the ``measurements``.

    Its first fit is of all the runs. Where there are enough, a second is of the half that is
    nearest the data: far runs can vary so much that they hide what matters there.
    """

    measurements: Mapping[str, Measured]

    @property
    def outputs(self) -> list[str]:
        return list(self.measurements)

    def levels(self, output: str) -> Sequence[float]:
        return ()

    def adjusted(self, job: JobContext) -> tuple[JobContext, list[Notice]]:
        return job, []

    def columns(self, job: JobContext, part: TargetOutput) -> Observations:
        given = part.observations
        measured = self.measurements[job.view.spec.names[part.prepared.output]]
        values, noise_std = _simulated(job, part, measured)
        residuals = np.clip(
            (values - measured.values) / measured.std, -LARGEST_RESIDUAL, LARGEST_RESIDUAL
        )
        noise = np.minimum(noise_std / measured.std, LARGEST_RESIDUAL) ** 2
        return given.with_values(residuals, noise)

    def distances(self, observations: Observations) -> Vector:
        return norms(observations.values)

    def hidden_modes(self, *_: object) -> Split:
        return Split()

    def fitted_columns(self, index: int) -> slice:
        return slice(None)

    def contenders(
        self,
        job: JobContext,
        parts: Sequence[TargetOutput],
        observations: Observations,
        starts: Mapping[str, Vector],
        rng: Generator,
        config: FitConfig,
    ) -> list[dict[str, Contender[Posterior]]]:
        domain = parts[0].prepared.domain
        ridges = [part.prepared.ridge for part in parts]
        ridge = joint_ridge(ridges) if all(ridges) else None
        dim = len(ridge.basis) if ridge else observations.dim
        order = np.argsort(self.distances(observations), kind="stable")
        nearest = _nearest(self.distances(observations)[order], dim, config.online)
        found, base = [], self._base(job, parts)
        logarithms = self._in_logarithms(job, parts, observations)
        for index, rows in enumerate([order, order[:nearest]][: 1 + (nearest < len(order))]):
            some = observations.only(rows)
            if ridge:
                features = ridge_features(ridge.basis, some.points, zoomed=True)
            else:
                features = input_features(some, config.selection, zoomed=True)
            found.append({f"{index}/alone": _contender(domain, some, features, None, config)})
            if logarithms:
                logs, ratios = logarithms
                own = _contender(domain, logs.only(rows), features, None, config)
                posterior = FromLogarithms(own.posterior, ratios)
                found[-1][f"{index}/logarithms"] = replace(own, posterior=posterior, cost=lambda: 0)
            if base:
                found[-1][f"{index}/on base"] = _contender(domain, some, features, base, config)
        return found

    def _in_logarithms(
        self, job: JobContext, parts: Sequence[TargetOutput], residuals: Observations
    ) -> tuple[Observations, Vector] | None:
        """Return c·log(simulated / measured) and c = measured / std, if runs miss by decades.

        Near the data those are the residuals. Far off, they do not dwarf all else.
        """
        measurements = self.measurements.values()
        if residuals.width > MOST_LOGARITHMS or np.abs(residuals.values).max() < FAR_OFF:
            return None
        data = np.concatenate([measured.values for measured in measurements])
        values = np.hstack(
            [_simulated(job, *pair)[0] for pair in zip(parts, measurements, strict=True)]
        )
        if not (np.sign(values) * np.sign(data) > 0).all():
            return None
        ratios = data / np.concatenate([measured.std for measured in measurements])
        logs = np.log(np.abs(values)) - np.log(np.abs(data))
        noise = residuals.noise * np.exp(np.minimum(-2 * logs, 100))
        return residuals.with_values(ratios * logs, noise), ratios

    def _base(self, job: JobContext, parts: Sequence[TargetOutput]) -> Modes | None:
        """Return what the outputs' bases say of the columns, but for a constant."""
        width = sum(len(measured.entries) for measured in self.measurements.values())
        found, start = [], 0
        for part, measured in zip(parts, self.measurements.values(), strict=True):
            end = start + len(measured.entries)
            if base := job.base(part.prepared.output):
                predictor = base.predictor
                loadings = np.zeros((len(predictor.basis), width))
                loadings[:, start:end] = predictor.basis[:, measured.entries] / measured.std
                modes = low_fidelity_modes(base, part.prepared.domain)
                found.append(modes @ (predictor.scale * loadings))
            start = end
        if not found:
            return None
        total: Modes = reduce(add, found)
        return replace(total, parts=tuple(map(_Exact, total.parts)))


def _simulated(job: JobContext, part: TargetOutput, measured: Measured) -> tuple[Matrix, Matrix]:
    """Return the runs' values at the measured entries, and their noise's standard deviation."""
    prepared, given = part.prepared, part.observations
    if (curves := job.view.runs.curves.get(prepared.output)) is None:
        return given.values, np.sqrt(given.noise)
    stds = prepared.scatter.level[measured.entries] if prepared.scatter else prepared.stated_noise
    values = prepared.averaged(curves, part.rows, measured.entries)
    return values, stds / np.sqrt(given.counts)[:, None]


def _nearest(distances: Vector, dim: int, config: OnlineConfig) -> int:
    """Return how many runs a local fit takes, given their ``distances`` in rising order."""
    fewest = config.local_runs_per_input * (dim + 1)
    if len(distances) <= fewest:
        return fewest
    near = np.searchsorted(distances, config.local_factor * distances[fewest - 1], "right")
    return max(min(int(near), len(distances) // 2), fewest)


@dataclass(frozen=True)
class _Exact:
    """A base's heads without their variance: the fit on top of them learns all that they miss."""

    heads: Heads

    def columns(self, points: Matrix) -> Matrix:
        return self.heads.columns(points)

    def variances(self, points: Matrix) -> Vector:
        return np.zeros(len(points))

    def deviations(self, count: int, rng: Generator) -> Paths:
        return lambda points: np.zeros((len(points), count))

    def head(self, mix: Vector) -> Surrogate:
        return self.heads.head(mix)


def _contender(
    domain: Domain,
    residuals: Observations,
    features: Features,
    base: Modes | None,
    config: FitConfig,
) -> Contender[Posterior]:
    """Fit the residuals' leading modes, less the ``base``'s share of them."""
    online, shared = config.online, config.shared
    leading = Components.of(residuals.values, online.most_modes, shared.faintest)
    count = max(int(np.sum(leading.sizes > online.faintest_mode)), 1)
    axes, sizes = leading.axes[:count], leading.sizes[:count]
    scores = (residuals.values - leading.mean) @ axes.T
    if base:
        base = base @ axes.T
        base = base @ (common_scale(base.columns(residuals.points), scores) * np.eye(count))
        scores = scores - base.columns(residuals.points)
    table = residuals.with_values(scores, residuals.noise @ axes.T**2)
    components = Components.of(scores, count, 0)
    gp = replace(config.gp, degrees=3)
    directions = min(shared.directions, count)
    likelihood = SharedLikelihood(table, components, features, directions, gp, shared)
    modes = likelihood.solve(likelihood.minimised(likelihood.start(), gp.evaluations))
    # Each entry has the share of the doubt that it has of the variation.
    profile = norms((sizes[:, None] * axes).T) / np.linalg.norm(sizes)
    predictor = CurvePredictor(
        modes + base if base else modes, axes, leading.mean, 1.0, profile, 0.0
    )
    unexplained = float(components.sizes.sum())
    return Contender(Posterior(domain, predictor), residuals.ids, features, lambda: unexplained)
