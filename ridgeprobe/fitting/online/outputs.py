"""Online fits of scalar outputs, each on its own: Gaussian processes with several kernels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Indices, Mask, Matrix, Vector
from ridgeprobe.base.fields import Notice
from ridgeprobe.fitting.config import FitConfig, GPConfig
from ridgeprobe.fitting.features import input_features, ridge_features
from ridgeprobe.fitting.fitters.gp.likelihood import MarginalLikelihood, tune
from ridgeprobe.fitting.fitters.multifidelity import along_base, low_fidelity, normalised
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.fitting.online.failure_modes import ModeFinder, Split
from ridgeprobe.fitting.online.forecasts import Contender
from ridgeprobe.fitting.online.regimes import regime_of
from ridgeprobe.fitting.online.target import TargetOutput
from ridgeprobe.fitting.prepare.censoring import Threshold, with_sentinels_past, with_ties_safe
from ridgeprobe.fitting.prepare.context import JobContext
from ridgeprobe.fitting.prepare.output import Prepared, gather, parameterisations
from ridgeprobe.fitting.prepare.scales import has_logarithm
from ridgeprobe.posterior import Features, Surrogate
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.posterior.noise import Noise
from ridgeprobe.posterior.switch import Switch, SwitchPosterior
from ridgeprobe.posterior.transform import OutputTransform
from ridgeprobe.subspace.rank import principal

# The squared-exponential kernel with polynomials, the Matérn one, and a plane or a bowl.
KernelName: TypeAlias = Literal["smooth", "rough", "plain"]
# A search from the prior is at most this many times as long for having few runs.
SMALL_FIT_FACTOR = 2
# A base's range and directions are read off it at this many draws from the domain.
BASE_PROBES = 256


class _View(NamedTuple):
    """The runs as a kernel ``sees`` them: through any ``base``, and then the ``features``."""

    sees: Observations
    features: Features
    base: Surrogate | None = None


def _all_alike(observations: Observations) -> Vector:
    return np.random.default_rng(0).random(len(observations))


@dataclass(frozen=True)
class SeparateOutputs:
    """A ``Target`` of scalar ``outputs``, with a column and a ``GaussianPosterior`` for each.

    Of very many runs, the fits see those with the least ``distances`` from where the answer is
    decided, or by default a random choice. ``limits`` holds the
    values that matter, by output. With a ``threshold``, the one output may have hidden modes. If
    ``reparameterise``, each kernel is tried in every parameterisation, and the first two on turned
    axes; otherwise posteriors are in the domain's own.
    """

    outputs: Sequence[str]
    distances: Callable[[Observations], Vector] = _all_alike
    kernels: Sequence[KernelName] = ("smooth", "rough")
    limits: Mapping[str, Sequence[float]] = field(default_factory=dict)
    threshold: Threshold | None = None
    reparameterise: bool = False

    def levels(self, output: str) -> Sequence[float]:
        return [limit for limit in self.limits.get(output, ()) if np.isfinite(limit)]

    def adjusted(self, job: JobContext) -> tuple[JobContext, list[Notice]]:
        if self.threshold is None:
            return job, []
        return with_sentinels_past(job, job.view.spec.names.index(self.outputs[0]), self.threshold)

    def columns(self, job: JobContext, part: TargetOutput) -> Observations:
        if self.threshold and job.view.spec.names[part.prepared.output] == self.outputs[0]:
            return with_ties_safe(part.observations, self.threshold)
        return part.observations

    def hidden_modes(
        self,
        job: JobContext,
        part: TargetOutput,
        earlier: Sequence[Indices],
        new: Mask,
        anew: bool,
        rng: Generator,
        config: FitConfig,
    ) -> Split:
        if self.threshold is None:
            return Split()
        runs = self.columns(job, part)
        return ModeFinder(part.prepared, runs, self.threshold, rng, config).modes(
            earlier, new, anew
        )

    def fitted_columns(self, index: int) -> slice:
        return slice(index, index + 1)

    def contenders(
        self,
        job: JobContext,
        parts: Sequence[TargetOutput],
        observations: Observations,
        starts: Mapping[str, Vector],
        rng: Generator,
        config: FitConfig,
    ) -> list[dict[str, Contender[GaussianPosterior]]]:
        kernels = {"smooth": config.gp, "rough": config.matern, "plain": config.online.plain}
        found: list[dict[str, Contender[GaussianPosterior]]] = [{} for _ in parts]
        for index, part in enumerate(parts):
            for place, prepared in enumerate(self._parameterised(job, part.prepared)):
                standard, transform = self._standardised(job, replace(part, prepared=prepared))
                views = _views(job, prepared, standard, transform, rng, config)
                for label, view in views.items():
                    for kernel in self.kernels:
                        name = f"{index}/{kernel}/{place}/{label}"
                        gp = kernels[kernel]
                        found[index][name] = _contender(
                            prepared, view, transform, gp, starts.get(name), rng, config
                        )
                if place or not (self.reparameterise and _may_turn(prepared, standard, config)):
                    continue
                aligned = min(found[index].values(), key=lambda each: each.cost())
                for kernel in self.kernels[:2]:
                    name = f"{index}/{kernel}/{place}/turned"
                    gp, start = kernels[kernel], starts.get(name)
                    found[index][name] = _turned(
                        prepared, standard, transform, gp, aligned, start, rng, config
                    )
        return found

    def _parameterised(self, job: JobContext, prepared: Prepared) -> Iterator[Prepared]:
        yield prepared
        # Noise blurs the difference, and is learnt in the domain's own coordinates.
        settled = (
            job.findings.outputs[prepared.output].ridge
            or prepared.observations.expected is not None
        )
        if self.reparameterise and not settled:
            output, runs, logarithmic = prepared.output, prepared.runs, prepared.logarithmic
            for domain in parameterisations(job)[1:]:
                yield gather(job, output, runs, job.pool.twins, domain, logarithmic)

    def _standardised(
        self, job: JobContext, part: TargetOutput
    ) -> tuple[Observations, OutputTransform]:
        levels = self.levels(job.view.spec.names[part.prepared.output])
        observations = replace(self.columns(job, part), levels=tuple(levels))
        logarithmic = part.prepared.logarithmic and has_logarithm(observations.y, levels)
        return observations.standardised(logarithmic)


def _views(
    job: JobContext,
    prepared: Prepared,
    standard: Observations,
    transform: OutputTransform,
    rng: Generator,
    config: FitConfig,
) -> dict[str, _View]:
    """Offer a ridge's directions, the inputs unless they are too many beside it, and any base."""
    ridge, views = prepared.ridge, {}
    if ridge:
        features = ridge_features(ridge.basis, standard.points)
        views["ridge"] = _View(standard.through(features, ridge.basis), features)
    if not ridge or (not ridge.binding and len(standard) > standard.dim):
        features = input_features(standard, config.selection, zoomed=True)
        along = standard.derivatives.active_directions(config.selection.gradient_features)
        views["inputs"] = _View(standard.through(features, along), features)

    def with_base(base: Surrogate) -> Observations:
        return standard.at(np.column_stack([standard.points, base.values(standard.points)]))

    def beside(base: Surrogate) -> _View:
        features = input_features(seen := with_base(base), config.selection, zoomed=True)
        return _View(seen.through(features), features, base)

    few = not ridge and standard.dim <= config.online.regime_inputs
    if few and (step := regime_of(standard, config.online.regime_gain)):
        views["regimes"] = beside(step)
    if (base := job.base(prepared.output)) is None:
        return views

    cheap = low_fidelity(base, prepared.domain, transform.logarithmic)
    probe = np.vstack([prepared.domain.draw(rng, BASE_PROBES), standard.points])
    if not np.ptp(cheap.values(probe)):
        return views

    tuned, features = along_base(cheap, standard, probe, config.multifidelity)
    views["along base"] = _View(with_base(tuned).through(features), features, tuned)
    if "inputs" in views:
        views["beside base"] = beside(normalised(cheap, probe))
    return views


def _noise_of(prepared: Prepared) -> Noise | None:
    return prepared.scatter or (
        Noise.constant(prepared.stated_noise) if prepared.stated_noise else None
    )


def _contender(
    prepared: Prepared,
    view: _View,
    transform: OutputTransform,
    gp: GPConfig,
    start: Vector | None,
    rng: Generator,
    config: FitConfig,
) -> Contender[GaussianPosterior]:
    # A goal looks far beyond its runs, where the band must keep widening.
    gp = replace(gp, polynomial_limit=None)
    if view.sees.dim > config.shared.cubic_above_inputs:
        gp = replace(gp, degrees=min(gp.degrees, 3))
    seen = view.sees.at_most(max(gp.tuning_rows, len(view.sees)), rng)
    likelihood = MarginalLikelihood(seen, gp)
    if start is not None and len(start) == len(likelihood.prior.start()):
        raw = likelihood.minimised(start, config.online.evaluations)
    else:
        brief = replace(gp, small_fit_factor=min(gp.small_fit_factor, SMALL_FIT_FACTOR))
        raw = tune(seen, rng, brief)
    fitted, noise = likelihood.solve(raw)[0], _noise_of(prepared)
    parts = prepared.domain, fitted, view.features, transform
    posterior = (
        SwitchPosterior(*parts, view.base, noise)
        if isinstance(view.base, Switch)
        else GaussianPosterior(*parts, view.base, noise)
    )
    return Contender(posterior, seen.ids, view.features, cache(lambda: likelihood(raw)[0]), raw)


def _may_turn(prepared: Prepared, standard: Observations, config: FitConfig) -> bool:
    online, dim = config.online, standard.dim
    enough = len(standard) >= online.turned_runs_per_input * dim
    return not prepared.ridge and 1 < dim <= online.turned_inputs and enough


def _turned(
    prepared: Prepared,
    standard: Observations,
    transform: OutputTransform,
    gp: GPConfig,
    aligned: Contender[GaussianPosterior],
    start: Vector | None,
    rng: Generator,
    config: FitConfig,
) -> Contender[GaussianPosterior]:
    """Fit along the eigenvectors of E[∇f ∇fᵀ], since a kernel's length scales follow its axes.

    Those axes lead its hyperparameters. Each round takes them from the last round's fit, unless
    one that is ``aligned`` with the inputs explained the runs better.
    """
    dim, points = standard.dim, standard.points

    def axes_of(contender: Contender[GaussianPosterior]) -> Matrix:
        return principal(contender.posterior.resolved_moments(points).d_mean)[1]

    axes = axes_of(aligned) if start is None else start[: dim**2].reshape(dim, dim)
    # Equalities and choices leave directions along which no run differs.
    axes = axes[np.ptp(points @ axes.T, axis=0) > 1e-6]
    features = ridge_features(axes, points, zoomed=True)
    view = _View(standard.through(features, axes), features)
    gp, start = replace(gp, input_warp_spread=0), None if start is None else start[dim**2 :]
    found = _contender(prepared, view, transform, gp, start, rng, config)
    assert found.hyperparameters is not None
    # Schwarz's penalty for about two directions, which were fitted to the same runs.
    cost = found.cost() + (dim - 1) * np.log(len(points))
    following = axes_of(found if cost < aligned.cost() else aligned)
    hyperparameters = np.append(following, found.hyperparameters)
    return replace(found, cost=lambda: cost, hyperparameters=hyperparameters)
