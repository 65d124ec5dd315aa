"""Fit and validate each of a job's outputs, and make a model of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.curves import fit_curve
from ridgeprobe.fitting.fit import Fit
from ridgeprobe.fitting.multi_output import fit_together
from ridgeprobe.fitting.noise import excess
from ridgeprobe.fitting.prepare.context import JobContext
from ridgeprobe.fitting.prepare.output import Prepared, prepare, with_replicates_noise
from ridgeprobe.fitting.publish.distil import with_student
from ridgeprobe.fitting.publish.model import publish
from ridgeprobe.fitting.publish.structure import probe_points
from ridgeprobe.fitting.scalar import fit_scalar
from ridgeprobe.fitting.validation import with_scatter
from ridgeprobe.fitting.warm import Warm
from ridgeprobe.posterior.fitted import Fitted
from ridgeprobe.posterior.summary import CurvePoint


@dataclass(frozen=True)
class Outcome:
    prepared: Prepared
    fit: Fit
    model: Fitted


def fit_outputs(
    job: JobContext,
    learning_curves: Mapping[str, Sequence[CurvePoint]],
    warm: Mapping[str, Warm],
    final: bool,
    config: FitConfig,
) -> list[Outcome]:
    """Fit every output that has a value. The mappings are left by their earlier fits."""
    view, effort = job.view, config if final else config.interim()
    seed, outcomes = int(view.rng("fit").integers(2**63)), []
    sharing = _sharing(job, config)
    shared_fits = {}
    if members := list(sharing.values()):
        probe = probe_points(members[0].domain, view.rng("probe"), None)
        shared_fits = fit_together(members, probe, seed, effort)
    for output, name in enumerate(view.spec.names):
        prepared = sharing[output] if output in shared_fits else prepare(job, output, config)
        if prepared is None:
            continue
        ridge = prepared.ridge
        learning_curve = learning_curves.get(name, [])
        if ridge and not final and not learning_curve:
            # A link's first few runs say too little to hold against the subspace.
            prepared = replace(prepared, ridge=replace(ridge, binding=True))
        probe = probe_points(prepared.domain, view.rng("probe"), ridge.basis if ridge else None)
        fit = shared_fits.get(output)
        fit = fit or _fit_alone(job, prepared, probe, seed, warm.get(name), final, effort)
        if quieter := _quieter(job, prepared, config):
            other = _fit_alone(job, quieter, probe, seed, warm.get(name), final, effort)
            if any(_beats_noise(each, prepared, config) for each in (fit, other)):
                prepared, fit = quieter, other
        fit = with_scatter(fit, prepared, probe)
        outcomes.append(Outcome(prepared, fit, publish(job, prepared, fit, probe, learning_curve)))
    return outcomes


def _quieter(job: JobContext, prepared: Prepared, config: FitConfig) -> Prepared | None:
    """Return the runs with their replicates' noise, if the learnt one is far above that.

    The replicates may be too few to rule it out. But a fit that is told of too much noise is too
    smooth to show the mistake, so only a fit with theirs can.
    """
    if prepared.observations.expected is None:
        return None
    quieter = with_replicates_noise(job, prepared)
    own, theirs = (_run_variances(each).mean() for each in (prepared, quieter))
    return quieter if own > config.noise.disputed * theirs else None


def _beats_noise(fit: Fit, prepared: Prepared, config: FitConfig) -> bool:
    """No fit can predict held-out runs better than their noise allows, so that was learnt wrong."""
    if not fit.error:
        return False
    variances = _run_variances(prepared)
    eligible = 1.0 * np.bincount(prepared.eligible, minlength=len(variances))
    return excess(variances, eligible, fit.error.rmse**2, fit.error.runs, config.noise) > 1


def _run_variances(prepared: Prepared) -> Vector:
    """Return the noise's variance in a single run, at each row."""
    return np.asarray(prepared.observations.noise[:, 0] * prepared.observations.counts)


def _sharing(job: JobContext, config: FitConfig) -> dict[int, Prepared]:
    """If there are many plain scalars, prepare them all in the coordinates that suit the first."""
    spec = job.view.spec
    outputs = [n for n, name in enumerate(spec.names) if not (spec.curve(n) or name in job.bases)]
    if len(outputs) <= config.shared.alone or spec.gradients:
        return {}
    found: dict[int, Prepared] = {}
    for output in outputs:
        domains = [each.domain for each in found.values()][:1]
        if prepared := prepare(job, output, config, domains):
            found[output] = prepared
    return found


def _fit_alone(
    job: JobContext,
    prepared: Prepared,
    probe: Matrix,
    seed: int,
    warm: Warm | None,
    final: bool,
    config: FitConfig,
) -> Fit:
    view, base = job.view, job.base(prepared.output)
    if (curves := view.runs.curves.get(prepared.output)) is not None:
        return fit_curve(prepared, curves, probe, seed, config, base)
    fit = fit_scalar(prepared, probe, seed, config, warm, base)
    if not final:
        # A short search is no place for a full one to start from.
        return replace(fit, warm=None)
    return with_student(fit, prepared, probe, view.rng("student"), config)
