"""Turn a fit into a model: everything that is said of it, and its warnings."""

from collections.abc import Sequence

import numpy as np

from ridgeprobe.base.arrays import Array, Mask, Matrix, Vector
from ridgeprobe.fitting.fit import Fit
from ridgeprobe.fitting.prepare.context import JobContext
from ridgeprobe.fitting.prepare.failures import find_region
from ridgeprobe.fitting.prepare.output import Prepared
from ridgeprobe.fitting.publish.structure import Structure, probe_points, read_structure
from ridgeprobe.fitting.publish.warnings import model_warnings
from ridgeprobe.posterior.diagnostics import Diagnostics
from ridgeprobe.posterior.fitted import Fitted
from ridgeprobe.posterior.summary import CurvePoint, Failures, Summary
from ridgeprobe.problem.causes import DISBELIEVED, grouped
from ridgeprobe.problem.domain import in_columns, widen
from ridgeprobe.problem.view import JobView
from ridgeprobe.subspace.anchors import AnchorInputs, anchor_inputs
from ridgeprobe.subspace.rank import principal

PLOTTED_RUNS = 1500
# On a sphere, the conditioning is a mean over this many points.
SPHERE_POINTS = 256
# A region of failures is described by at most this many inputs.
NAMED_INPUTS = 4


def publish(
    job: JobContext,
    prepared: Prepared,
    fit: Fit,
    probe: Matrix,
    learning_curve: Sequence[CurvePoint],
) -> Fitted:
    """Return an interim model. ``learning_curve`` is that of the output's earlier fits."""
    view, spec, domain, output = job.view, job.view.spec, prepared.domain, prepared.output
    rng = view.rng("structure")
    shape = read_structure(domain, fit, probe, spec.of(spec.rank, output), rng)
    rank = len(shape.directions)
    none = AnchorInputs(np.empty(0, np.intp), shape.directions, False)
    anchors = anchor_inputs(shape.directions) if rank else none
    used = int(np.sum(~np.isnan(view.values[:, output])))
    if fit.error is not None:
        earlier = [point for point in learning_curve if point.runs < used]
        learning_curve = [*earlier, CurvePoint(runs=used, nrmse=fit.error.of_model)]
    conditioning = _conditioning(view, fit, shape)
    unit = domain.to_unit(view.points(job.pool.ids))
    failed = np.isnan(job.values[:, output])

    def wide(array: Array | None) -> object:
        """Shares are by input, and directions by column."""
        if array is None:
            return None
        return (widen(domain, array) if array.ndim == 1 else in_columns(domain, array)).tolist()

    summary = Summary.model_validate(
        {
            "output": spec.names[output],
            "curve": spec.curve(output),
            "final": False,
            "runs_used": used,
            "domain": domain,
            "strategy": job.findings.strategy,
            "reason": job.findings.reason,
            "members": fit.members,
            "logarithmic": prepared.logarithmic and not fit.curves,
            "rank": rank,
            "directions": wide(shape.directions),
            "directions_std": wide(shape.directions_std),
            "spectrum": (shape.energies / (shape.total or 1)).tolist(),
            "ridge_share": shape.ridge_share,
            "error": fit.error,
            "sensitivity": wide(shape.sensitivity),
            "sensitivity_std": wide(shape.sensitivity_std),
            "anchor_inputs": domain.free[anchors.inputs].tolist(),
            "anchor_directions": wide(anchors.directions),
            "separable": anchors.separable,
            "conditioning": conditioning * fit.predictor.scale**2,
            "noise": fit.noise,
            "learning_curve": learning_curve,
            "forecast": _forecast(learning_curve),
            "failures": _failures(view, prepared, unit, failed),
            "warnings": model_warnings(job, prepared, fit, shape, conditioning),
        }
    )
    leading = np.vstack([shape.directions, np.zeros((2, view.dim))])[:2].T
    shown = prepared.observations.at_most(PLOTTED_RUNS, rng)
    diagnostics = Diagnostics(
        reduced=shown.points @ leading,
        values=shown.y,
        failed=unit[failed][:PLOTTED_RUNS] @ leading,
        held_out=fit.held_out,
        predicted=fit.predicted,
        curves=fit.curves,
    )
    return Fitted(summary, fit.predictor, diagnostics)


def _conditioning(view: JobView, fit: Fit, shape: Structure) -> float:
    """Tyagi and Cevher's eq. 2.1: the k-th eigenvalue of E[∇f∇fᵀ], on the sphere for a ball."""
    if not len(shape.directions) or not view.domain.concentrates_measure:
        return float(shape.energies[-1]) if len(shape.energies) else 0.0
    points = view.convex.draw_centres(view.rng("conditioning"), SPHERE_POINTS)
    reduced = fit.surrogate.gradients(points) @ shape.directions.T
    return float(principal(reduced)[0][-1] ** 2 / len(points))


def _forecast(curve: Sequence[CurvePoint]) -> CurvePoint | None:
    """Carry the last points' power law on, no steeper than 1/n."""
    recent = np.log([(p.runs, p.nrmse) for p in curve[-3:] if p.nrmse > 0]).reshape(-1, 2)
    if len(recent) < 2 or np.ptp(recent[:, 0]) < 0.1:
        return None
    slope = float(np.clip(np.polyfit(recent[:, 0], recent[:, 1], 1)[0], -1, 0))
    return CurvePoint(runs=2 * curve[-1].runs, nrmse=curve[-1].nrmse * 2**slope)


def _failures(view: JobView, prepared: Prepared, unit: Matrix, failed: Mask) -> Failures:
    """``unit`` holds the pool's points, of which some ``failed`` for this output."""
    output, domain = prepared.output, prepared.domain
    ids = np.flatnonzero(np.isnan(view.values[:, output]) & ~view.runs.open).tolist()
    name, told = view.spec.names[output], view.runs.values[:, output]
    causes = grouped(
        (n, view.runs.errors.get(n) if np.isnan(told[n]) else DISBELIEVED, [name]) for n in ids
    )
    values = list(view.sentinels.get(output, ()))
    if (region := find_region(unit, failed)) is None:
        return Failures(count=len(ids), causes=causes, values=values)
    terms = region.terms[np.argsort(-np.abs(region.weights))]
    axes = list(dict.fromkeys((terms % view.dim).tolist()))
    words = [
        f"{domain.column_labels[domain.columns[axis]]} is {_side(unit[failed, axis])}"
        for axis in axes[:NAMED_INPUTS]
    ]
    share = np.mean(region.risk(probe_points(domain, view.rng("region"), None)) > 0.5)
    return Failures(
        count=len(ids),
        causes=causes,
        values=values,
        region="where " + " and/or ".join(words),
        share=float(share),
        inputs=list(dict.fromkeys(domain.free[axes].tolist())),
    )


def _side(places: Vector) -> str:
    """Say where in [-1, 1] the failures lie."""
    if places.mean() ** 2 > places.var() / 10:
        return "high" if places.mean() > 0 else "low"
    return "at either end" if places.var() > 1 / 3 else "mid-range"
