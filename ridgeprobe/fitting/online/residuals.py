"""What a calibration models: the entries that were measured, and any that it is to predict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add

import numpy as np
from numpy.random import Generator
from scipy import sparse

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.base.fields import Notice
from ridgeprobe.fitting.config import FitConfig, OnlineConfig
from ridgeprobe.fitting.features import features_for
from ridgeprobe.fitting.fitters.multifidelity import low_fidelity_modes
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.fitting.online.failure_modes import Split
from ridgeprobe.fitting.online.forecasts import Contender, norms
from ridgeprobe.fitting.online.shared_modes import ExactHeads, fit_modes
from ridgeprobe.fitting.online.target import TargetOutput
from ridgeprobe.fitting.prepare.context import JobContext
from ridgeprobe.posterior import Features
from ridgeprobe.posterior.logarithms import FromLogarithms
from ridgeprobe.posterior.modes import Modes
from ridgeprobe.posterior.posterior import Posterior
from ridgeprobe.problem.experiments import Experiments, Readings
from ridgeprobe.problem.powers import Powered
from ridgeprobe.subspace.findings import Ridge
from ridgeprobe.subspace.rank import joint_ridge

# Residuals are cut off here, so that the squares of their squares stay finite.
LARGEST_RESIDUAL = 1e50
# A fit of logarithms competes once a residual is this large, among at most so many measurements.
FAR_OFF, MOST_LOGARITHMS = 1000, 200
# A run was made at a setting if its conditions are within this share of that.
SAME_SETTING = 1e-9


@dataclass(frozen=True)
class ScaledEntries:
    """The ``entries`` of an output that were measured. Each column is (entry − level) / scale.

    The ``level`` and the ``scale`` are the mean value and deviation of that entry's readings.
    """

    entries: Indices
    level: Vector
    scale: Vector

    @classmethod
    def of(cls, readings: Readings) -> "ScaledEntries":
        sizes = abs(readings.weights).T
        entries = np.flatnonzero(totals := sizes.sum(axis=1))
        level, scale = (
            (sizes @ each)[entries] / totals[entries] for each in (readings.values, readings.std)
        )
        return cls(entries, level, scale)


@dataclass(frozen=True)
class ReadingMap:
    """From the columns at one setting to residuals of the readings that were taken there.

    They are columns @ ``matrix`` + ``offset``, and stand at these ``rows`` of all the readings.
    """

    rows: Indices
    matrix: sparse.csr_array
    offset: Vector


class Residuals:
    """A ``Target`` with a column for each entry that some ``experiments`` have measured.

    Its first fit is of all the runs. Its second is of the half that is nearest the data, where
    there are enough: far runs can vary so much that they hide what matters there.
    """

    def __init__(self, experiments: Experiments) -> None:
        self.experiments, self.outputs = experiments, list(experiments.readings)
        self.scaled = {name: ScaledEntries.of(own) for name, own in experiments.readings.items()}
        self._level = np.hstack([each.level for each in self.scaled.values()])
        self._scale = np.hstack([each.scale for each in self.scaled.values()])

    @cached_property
    def maps(self) -> list[ReadingMap]:
        """One for each setting. A residual is (simulated − measured) / std, output by output."""
        readings = self.experiments.readings.values()
        pairs = zip(readings, self.scaled.values(), strict=True)
        weights = sparse.block_diag([own.weights[:, kept.entries] for own, kept in pairs], "csr")
        values = np.hstack([own.values for own in readings])
        std = np.hstack([own.std for own in readings])
        settings = np.hstack([own.settings for own in readings])
        offset = (weights @ self._level - values) / std
        matrix = sparse.csr_array(weights * self._scale / std[:, None])
        rows = (np.flatnonzero(settings == n) for n in range(len(self.experiments.settings)))
        return [ReadingMap(own, sparse.csr_array(matrix[own].T), offset[own]) for own in rows]

    def residuals(
        self, posterior: Posterior, points: Matrix, runs: Observations | None = None
    ) -> Matrix:
        """Return the (n, readings) residuals, were the parameters those of each of the ``points``.

        If the points are those of some ``runs``, each gives its own values at its own setting.
        """
        experiments = self.experiments
        found = np.empty((len(points), sum(len(each.rows) for each in self.maps)))
        for setting, own in zip(experiments.settings, self.maps, strict=True):
            moved = experiments.under(setting[None], points)
            columns = posterior.mean(moved)
            if runs:
                near = SAME_SETTING * np.abs(points).max(axis=0)
                made = (np.abs(moved - points) <= near).all(axis=1)
                columns[made] = runs.values[made]
            found[:, own.rows] = columns @ own.matrix + own.offset
        return found.clip(-LARGEST_RESIDUAL, LARGEST_RESIDUAL)

    def levels(self, output: str) -> Sequence[float]:
        return ()

    def adjusted(self, job: JobContext) -> tuple[JobContext, list[Notice]]:
        return job, []

    def columns(self, job: JobContext, part: TargetOutput) -> Observations:
        scaled = self.scaled[job.view.spec.names[part.prepared.output]]
        values, noise_std = _simulated(job, part, scaled.entries)
        columns = np.clip(
            (values - scaled.level) / scaled.scale, -LARGEST_RESIDUAL, LARGEST_RESIDUAL
        )
        noise = np.minimum(noise_std / scaled.scale, LARGEST_RESIDUAL) ** 2
        return part.observations.with_values(columns, noise)

    def distances(self, observations: Observations) -> Vector:
        """Without a fit, runs under different conditions compare only by how late they are."""
        if len(self.experiments.conditions):
            return -observations.ids.astype(float)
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
        ridge, base = joint_ridge(ridges) if all(ridges) else None, self._base(job, parts)
        logarithms = self._in_logarithms(job, parts, observations)
        points = domain.from_unit(observations.points)
        # A ridge's directions are in the domain's own coordinates.
        powered = [Powered(domain, power) for power in config.online.powers if not ridge]

        def fits_of(rows: Indices) -> dict[str, Contender[Posterior]]:
            features = _features(some := observations.only(rows), ridge, config)
            found = {"alone": fit_modes(domain, some, features, None, config)}
            for other in (each for each in powered if len(each.changed)):
                moved = replace(some, points=other.to_unit(points[rows]), spans=other.spans)
                own = _features(moved, None, config)
                found[f"power {other.power:g}"] = fit_modes(other, moved, own, None, config)
            if logarithms:
                logs, ratios = logarithms
                inner = fit_modes(domain, logs.only(rows), features, None, config)
                posterior = FromLogarithms(inner.posterior, ratios)
                found["logarithms"] = replace(inner, posterior=posterior, cost=lambda: -np.inf)
            if base:
                found["on base"] = fit_modes(domain, some, features, base, config)
            return found

        found = [fits_of(np.arange(len(observations)))]
        guide = min(found[0].values(), key=lambda each: each.cost()).posterior
        distances = norms(self.residuals(guide, points, observations))
        order = np.argsort(distances, kind="stable")
        dim = len(ridge.basis) if ridge else observations.dim
        nearest = order[: _nearest(distances[order], dim, config.online)]
        found.append(fits_of(nearest) if len(nearest) < len(order) else found[0])
        return [{f"{n}/{name}": fit for name, fit in each.items()} for n, each in enumerate(found)]

    def _in_logarithms(
        self, job: JobContext, parts: Sequence[TargetOutput], measured: Observations
    ) -> tuple[Observations, Vector] | None:
        """Return c·log(simulated / level) and c = level / scale, if runs miss by decades.

        Near the data those are the columns. Far off, they do not dwarf all else.
        """
        if measured.width > MOST_LOGARITHMS or np.abs(measured.values).max() < FAR_OFF:
            return None
        pairs = zip(parts, self.scaled.values(), strict=True)
        values = np.hstack([_simulated(job, part, own.entries)[0] for part, own in pairs])
        if not (np.sign(values) * np.sign(self._level) > 0).all():
            return None
        ratios = self._level / self._scale
        logs = np.log(np.abs(values)) - np.log(np.abs(self._level))
        noise = measured.noise * np.exp(np.minimum(-2 * logs, 100))
        return measured.with_values(ratios * logs, noise), ratios

    def _base(self, job: JobContext, parts: Sequence[TargetOutput]) -> Modes | None:
        """Return what the outputs' bases say of the columns, but for a constant."""
        found, start = [], 0
        for part, scaled in zip(parts, self.scaled.values(), strict=True):
            end = start + len(entries := scaled.entries)
            if base := job.base(part.prepared.output):
                predictor = base.predictor
                loadings = np.zeros((len(predictor.basis), len(self._scale)))
                loadings[:, start:end] = predictor.basis[:, entries] / self._scale[start:end]
                modes = low_fidelity_modes(base, part.prepared.domain)
                found.append(modes @ (predictor.scale * loadings))
            start = end
        if not found:
            return None
        total: Modes = reduce(add, found)
        return replace(total, parts=tuple(map(ExactHeads, total.parts)))


def _simulated(job: JobContext, part: TargetOutput, entries: Indices) -> tuple[Matrix, Matrix]:
    """Return the runs' values at these entries, and their noise's standard deviation."""
    prepared, given = part.prepared, part.observations
    if (curves := job.view.runs.curves.get(prepared.output)) is None:
        return given.values, np.sqrt(given.noise)
    stds = prepared.scatter.level[entries] if prepared.scatter else prepared.stated_noise
    values = prepared.averaged(curves, part.rows, entries)
    return values, stds / np.sqrt(given.counts)[:, None]


def _features(runs: Observations, ridge: Ridge | None, config: FitConfig) -> Features:
    return features_for(runs, ridge.basis if ridge else None, config.selection, zoomed=True)


def _nearest(distances: Vector, dim: int, config: OnlineConfig) -> int:
    """Return how many runs a local fit takes, given their ``distances`` in rising order."""
    fewest = config.local_runs_per_input * (dim + 1)
    if len(distances) <= fewest:
        return fewest
    near = np.searchsorted(distances, config.local_factor * distances[fewest - 1], "right")
    return max(min(int(near), len(distances) // 2), fewest)
