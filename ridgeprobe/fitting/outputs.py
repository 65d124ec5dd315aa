"""Fit each of a job's outputs, from its runs and its strategy's findings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Matrix
from ridgeprobe.fitting.charts import best_chart, recharted
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.data import Data
from ridgeprobe.fitting.dataset import Dataset, gather
from ridgeprobe.fitting.distil import with_student
from ridgeprobe.fitting.failures import Region, find_region, find_sentinels
from ridgeprobe.fitting.fit import Fit, fit
from ridgeprobe.fitting.pool import Pool, most_runs
from ridgeprobe.fitting.publish import publish
from ridgeprobe.fitting.structure import probe_points
from ridgeprobe.fitting.warm import Warm
from ridgeprobe.problem.runs import CENTRE, CHECK, GRID, OBSERVED, PAD, SPREAD
from ridgeprobe.problem.spec import Spec
from ridgeprobe.problem.view import JobView
from ridgeprobe.subspace.findings import Findings, Ridge
from ridgeprobe.subspace.rank import clear_rank, principal
from ridgeprobe.surrogates.fitted import Fitted
from ridgeprobe.surrogates.summary import CurvePoint


@dataclass(frozen=True)
class Situation:
    """A job once its strategy is done. ``queued`` points have already been asked in this step.

    Where no input can vary smoothly, ``untried`` holds points that have not been asked yet.
    """

    view: JobView
    findings: Findings
    pool: Pool
    region: Region | None
    observed: int
    queued: int = 0
    untried: Matrix | None = None

    @classmethod
    def of(cls, view: JobView, findings: Findings) -> "Situation":
        pool = Pool.of(view)
        if view.spec.failure_values is None:
            found = (find_sentinels(column, pool.places) for column in pool.values.T)
            view = replace(view, sentinels={i: some for i, some in enumerate(found) if some})
            pool = replace(pool, values=view.values[pool.ids])
        region = find_region(pool.unit, np.asarray(np.isnan(pool.values).all(axis=1)))
        observed = int(np.isin(pool.ids, view.runs.ids(OBSERVED)).sum())
        return cls(view, findings, pool, region, observed, untried=_untried(view))

    @property
    def have(self) -> int:
        """How many points a fit could use, once all have their results."""
        return len(self.view.runs.ids(CHECK, SPREAD, PAD, CENTRE, GRID)) + self.observed

    @property
    def left(self) -> int:
        """What the budget allows, short of more runs than a fit would use."""
        usable = most_runs(self.view.domain.dim) - self.have
        usable = usable if self.untried is None else min(usable, len(self.untried) - self.queued)
        return max(min(self.view.left - self.queued, usable), 0)

    def round_rng(self) -> Generator:
        return self.view.rng(f"round {len(self.view.values)}")


def _untried(view: JobView) -> Matrix | None:
    domain, rng = view.domain, view.rng(f"untried {len(view.values)}")
    if domain.tangent(rng.standard_normal((1, view.dim)), continuous=True).round(9).any():
        return None
    count = min(20 * min(view.spec.budget, most_runs(domain.dim)) + 2000, 2 * most_runs(domain.dim))
    drawn = domain.from_unit(domain.draw(rng, count))
    points = np.vstack([view.points(np.arange(len(view.values))), drawn])
    firsts = np.sort(np.unique(points, axis=0, return_index=True)[1])
    return np.asarray(points[firsts[firsts >= len(view.values)]])


@dataclass(frozen=True)
class Outcome:
    """The fit of the spec's ``output``-th output."""

    output: int
    dataset: Dataset
    fit: Fit
    model: Fitted


def fit_outputs(
    now: Situation,
    curves: Mapping[str, Sequence[CurvePoint]],
    warm: Mapping[str, Warm],
    final: bool,
    config: FitConfig,
) -> list[Outcome]:
    """Fit every output that has a value. ``curves`` and ``warm`` are left by their earlier fits."""
    effort, outcomes = config if final else config.interim(), []
    for output, name in enumerate(now.view.spec.outputs):
        view, findings, pool = _charted(now, output, config)
        if (dataset := gather(view, pool, findings, output, config)) is None:
            continue
        finding, curve = findings.outputs[output], curves.get(name, [])
        ridge = finding.ridge or _ridge_from_gradients(view.spec, dataset.data, output)
        if ridge and not final and not curve:
            # A link's first few runs say too little to hold against the subspace.
            ridge = replace(ridge, binding=True)
        probe = probe_points(view.domain, view.rng("probe"), ridge.basis if ridge else None)
        seed = int(view.rng("fit").integers(2**63))
        fitted = fit(dataset, ridge, finding.noise, probe, seed, effort, warm.get(name))
        if not final:
            # A short search is no place for a full one to start from.
            fitted = replace(fitted, warm=None)
        elif not view.domain.concentrated:
            fitted = with_student(
                fitted, view.domain, dataset.data.points, probe, view.rng("student"), config
            )
        failed = np.isnan(pool.values[:, output])
        region = find_region(pool.unit, failed)
        model = publish(
            view, findings, output, dataset, fitted, probe, pool.unit[failed], region, curve
        )
        outcomes.append(Outcome(output, dataset, fitted, model))
    return outcomes


def _charted(now: Situation, output: int, config: FitConfig) -> tuple[JobView, Findings, Pool]:
    """Return the job in the coordinates that suit this output. A ridge stays where it was found."""
    view, findings, pool = now.view, now.findings, now.pool
    chart, outputs = view.domain.charts[0], list(findings.outputs)
    if len(view.domain.charts) > 1 and not outputs[output].ridge:
        dataset = gather(view, pool, findings, output, config) if view.spec.gradients else None
        if not (dataset and _ridge_from_gradients(view.spec, dataset.data, output)):
            chart = best_chart(view, pool, output, config.gp)
    charted = replace(view, spec=view.spec.replace(domain=chart))
    if chart is not view.domain.charts[0]:
        outputs[output] = recharted(outputs[output], view, charted)
        pool = replace(pool, unit=charted.unit(pool.ids))
    return charted, replace(findings, outputs=tuple(outputs)), pool


def _ridge_from_gradients(spec: Spec, data: Data, output: int) -> Ridge | None:
    usable = spec.gradients and not spec.domain.discrete.any()
    if not usable or len(data.graded) < 2 or not data.gradients.any():
        return None
    shown, given = clear_rank(spec.domain, data.gradients, 0.0)[0], spec.of(spec.rank, output)
    binding = spec.strategy.kind == "anchor"
    if not (shown or (binding and given)):
        return None
    strengths, directions = principal(data.gradients)
    rank = given or shown or 1
    error = np.linalg.norm(strengths[rank:]) / np.sqrt(data.gradients.size)
    return Ridge(directions[:rank], error / np.maximum(strengths[:rank], 1e-300), binding)
