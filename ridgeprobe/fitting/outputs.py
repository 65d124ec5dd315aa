"""Fit each of a job's outputs, from its runs and its strategy's findings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Matrix
from ridgeprobe.fitting.base import borrowed
from ridgeprobe.fitting.charts import best_chart, recharted
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.curves import fit_curve
from ridgeprobe.fitting.data import Data
from ridgeprobe.fitting.dataset import Dataset, gather
from ridgeprobe.fitting.distil import with_student
from ridgeprobe.fitting.entries import with_leading_score
from ridgeprobe.fitting.failures import Region, find_region, find_sentinels
from ridgeprobe.fitting.fit import Fit, fit
from ridgeprobe.fitting.pool import Pool, most_runs
from ridgeprobe.fitting.publish import publish
from ridgeprobe.fitting.structure import probe_points
from ridgeprobe.fitting.together import fit_together
from ridgeprobe.fitting.warm import Warm
from ridgeprobe.problem.runs import AIMED, CENTRE, CHECK, GRID, OBSERVED, PAD, SPREAD
from ridgeprobe.problem.space.space import Space
from ridgeprobe.problem.spec import AnyDomain, Spec
from ridgeprobe.problem.view import JobView
from ridgeprobe.subspace.findings import Findings, Ridge
from ridgeprobe.subspace.rank import clear_rank, principal
from ridgeprobe.surrogates.curves import CurvePredictor
from ridgeprobe.surrogates.fitted import Fitted
from ridgeprobe.surrogates.summary import CurvePoint


@dataclass(frozen=True)
class Situation:
    """A job once its strategy is done. ``queued`` points have already been asked in this step.

    Where no input can vary smoothly, ``untried`` holds points that have not been asked yet:
    all of them if the space could be ``counted``, and otherwise those that draws have found.
    ``bases`` maps an output's name to the model that it may build on. ``extended`` says that
    the budget has grown since the last round.
    """

    view: JobView
    findings: Findings
    pool: Pool
    region: Region | None
    observed: int
    queued: int = 0
    untried: Matrix | None = None
    counted: bool = False
    bases: Mapping[str, Fitted] = field(default_factory=dict)
    extended: bool = False

    @classmethod
    def of(
        cls, view: JobView, findings: Findings, bases: Mapping[str, Fitted] | None = None
    ) -> "Situation":
        pool = Pool.of(view)
        if view.spec.failure_values is None:
            found = (find_sentinels(column, pool.places) for column in pool.values.T)
            view = replace(view, sentinels={i: some for i, some in enumerate(found) if some})
            pool = replace(pool, values=view.values[pool.ids])
        region = find_region(pool.unit, np.asarray(np.isnan(pool.values).all(axis=1)))
        observed = int(np.isin(pool.ids, view.runs.ids(OBSERVED)).sum())
        untried, counted = _untried(view)
        return cls(view, findings, pool, region, observed, 0, untried, counted, bases or {})

    @property
    def exhausted(self) -> bool:
        """Whether every point of the domain is known to have been asked."""
        return self.counted and self.untried is not None and not len(self.untried)

    @property
    def have(self) -> int:
        """How many points a fit could use, once all have their results."""
        return len(self.view.runs.ids(CHECK, SPREAD, PAD, CENTRE, GRID, AIMED)) + self.observed

    @property
    def left(self) -> int:
        """What the budget allows, short of more runs than a fit would use."""
        usable = most_runs(self.view.domain.dim) - self.have
        usable = usable if self.untried is None else min(usable, len(self.untried) - self.queued)
        return max(min(self.view.left - self.queued, usable), 0)

    def round_rng(self) -> Generator:
        return self.view.rng(f"round {len(self.view.values)}")


def _untried(view: JobView) -> tuple[Matrix | None, bool]:
    """Return the points in the order of random draws, and whether they are all that there are."""
    domain, rng = view.domain, view.rng(f"untried {len(view.values)}")
    if domain.tangent(rng.standard_normal((1, view.dim)), continuous=True).round(9).any():
        return None, False
    assert isinstance(domain, Space)
    most = 2 * most_runs(domain.dim)
    parts = [domain.from_unit(domain.draw(rng, min(20 * view.spec.budget + 2000, most)))]
    if (listed := domain.joint.listed(most)) is not None:
        parts.append(rng.permutation(listed))
    points = np.vstack([view.points(np.arange(len(view.values))), *parts])
    firsts = np.sort(np.unique(points, axis=0, return_index=True)[1])
    return points[firsts[firsts >= len(view.values)]], listed is not None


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
    effort, spec = config if final else config.interim(), now.view.spec
    seed, outcomes = int(now.view.rng("fit").integers(2**63)), []
    together = _together(now, seed, effort)
    for output, name in enumerate(spec.names):
        own, dataset, fitted = together.get(output) or (*_gathered(now, output, config), None)
        if dataset is None:
            continue
        view, finding, curve = own.view, own.findings.outputs[output], curves.get(name, [])
        ridge, whole = ridge_of(own, output, dataset.data), None
        if ridge and not final and not curve:
            # A link's first few runs say too little to hold against the subspace.
            ridge = replace(ridge, binding=True)
        probe = probe_points(view.domain, view.rng("probe"), ridge.basis if ridge else None)
        lent = now.bases.get(name)
        base = borrowed(lent, view.domain, dataset.logarithmic) if lent else None
        if (entries := view.runs.curves.get(output)) is not None:
            assert base is None or isinstance(base, CurvePredictor)
            whole = fit_curve(dataset, entries, ridge, finding.noise, probe, seed, effort, base)
            fitted = whole.fit
        elif fitted is None:
            assert not isinstance(base, CurvePredictor)
            fitted = fit(dataset, ridge, finding.noise, probe, seed, effort, warm.get(name), base)
            if not final:
                # A short search is no place for a full one to start from.
                fitted = replace(fitted, warm=None)
            elif not view.domain.concentrated:
                rng = view.rng("student")
                fitted = with_student(fitted, view.domain, dataset.data.points, probe, rng, config)
        failed = np.isnan(own.pool.values[:, output])
        lost, region = own.pool.unit[failed], find_region(own.pool.unit, failed)
        model = publish(
            view, own.findings, output, dataset, fitted, probe, lost, region, curve, whole
        )
        outcomes.append(Outcome(output, dataset, fitted, model))
    return outcomes


def _together(
    now: Situation, seed: int, config: FitConfig
) -> dict[int, tuple[Situation, Dataset, Fit]]:
    """Fit many scalar outputs at once, in the coordinates that suit the first."""
    view, spec = now.view, now.view.spec
    outputs = [n for n, y in enumerate(spec.names) if not (spec.curve(n) or y in now.bases)]
    if len(outputs) <= config.shared.alone or spec.gradients:
        return {}
    chart = _chart(now, outputs[0], config)
    own = {n: in_chart(now, n, chart) for n in outputs}
    found = {n: gather(each.view, each.pool, each.findings, n, config) for n, each in own.items()}
    datasets = {n: dataset for n, dataset in found.items() if dataset}
    findings = {n: each.findings.outputs[n] for n, each in own.items()}
    probe = probe_points(chart, view.rng("probe"), None)
    fits = fit_together(datasets, findings, probe, seed, config)
    return {n: (own[n], datasets[n], fitted) for n, fitted in fits.items()}


def _gathered(now: Situation, output: int, config: FitConfig) -> tuple[Situation, Dataset | None]:
    if output in now.view.runs.curves:
        view = with_leading_score(now.view, output)
        now = replace(now, view=view, pool=replace(now.pool, values=view.values[now.pool.ids]))
    own = in_chart(now, output, _chart(now, output, config))
    return own, gather(own.view, own.pool, own.findings, output, config)


def _chart(now: Situation, output: int, config: FitConfig) -> AnyDomain:
    """Return the coordinates that suit this output. A ridge stays where it was found."""
    view, findings, pool = now.view, now.findings, now.pool
    if len(view.domain.charts) > 1 and not findings.outputs[output].ridge:
        dataset = gather(view, pool, findings, output, config) if view.spec.gradients else None
        if not (dataset and _ridge_from_gradients(view.spec, dataset.data, output)):
            return best_chart(view, pool, output, config.gp)
    return view.spec.domain.charts[0]


def in_chart(now: Situation, output: int, chart: AnyDomain) -> Situation:
    view, pool, outputs = now.view, now.pool, list(now.findings.outputs)
    charted = replace(view, spec=view.spec.replace(domain=chart))
    if chart is not view.domain.charts[0]:
        outputs[output] = replace(recharted(outputs[output], view, charted), ridge=None)
        pool = replace(pool, unit=charted.unit(pool.ids))
    return replace(
        now, view=charted, findings=replace(now.findings, outputs=tuple(outputs)), pool=pool
    )


def ridge_of(now: Situation, output: int, data: Data) -> Ridge | None:
    return now.findings.outputs[output].ridge or _ridge_from_gradients(now.view.spec, data, output)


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
