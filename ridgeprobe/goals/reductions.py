"""Show a goal each number that it takes from a curve, such as a peak, as one more output."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ridgeprobe.base.arrays import Vector
from ridgeprobe.fitting.prepare.context import JobContext
from ridgeprobe.problem.expressions.evaluation import NO_POINTS, evaluate
from ridgeprobe.problem.expressions.terms import InputTerm, Output, Reduction, Term
from ridgeprobe.problem.view import JobView
from ridgeprobe.subspace.findings import Finding


def with_reductions(job: JobContext, reductions: Sequence[Reduction]) -> JobContext:
    """Such a number is far easier to model than the curve, whose peak may move along it."""
    if not reductions:
        return job
    view, spec = job.view, job.view.spec
    noise = {name: spec.of(spec.noise, n) for n, name in enumerate(spec.names)}
    findings = list(job.findings.outputs)
    for reduction in reductions:
        sources = {each.name for each in reduction.parts(Output)}
        # A curve's noise says little of its peak's, unless there is none.
        noise[reduction.name] = 0 if all(noise[name] == 0 for name in sources) else None
        alone = len(sources) == 1 and not _has_inputs(reduction)
        findings.append(Finding(findings[spec.names.index(min(sources))].ridge if alone else None))
    spec = spec.replace(
        outputs=[*spec.outputs, *(each.name for each in reductions)],
        noise={name: std for name, std in noise.items() if std is not None},
    )
    values = np.column_stack([view.runs.values, *(_column(view, each) for each in reductions)])
    return replace(
        job,
        view=replace(view, spec=spec, runs=replace(view.runs, values=values)),
        findings=replace(job.findings, outputs=tuple(findings)),
    )


def _has_inputs(term: Term) -> bool:
    return any(term.parts(InputTerm))


def _column(view: JobView, reduction: Reduction) -> Vector:
    """A run lacks it if it lacks any of its outputs."""
    outputs = {each.name: view.spec.names.index(each.name) for each in reduction.parts(Output)}
    known = {name: view.runs.curves.get(n, view.values[:, [n]]) for name, n in outputs.items()}
    points = view.points(np.arange(len(view.values))) if _has_inputs(reduction) else NO_POINTS
    lacking = np.isnan(view.values[:, list(outputs.values())]).any(axis=1)
    return np.where(lacking, np.nan, evaluate(reduction, points, known)[:, 0])
