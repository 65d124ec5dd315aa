"""The slopes and gradients that a strategy measured, or that the simulator returned."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Indices, Matrix
from ridgeprobe.fitting.observations import Derivatives
from ridgeprobe.fitting.prepare.context import JobContext
from ridgeprobe.problem.domain import FeasibleSet
from ridgeprobe.problem.spec import Spec
from ridgeprobe.subspace.findings import Ridge, Slopes
from ridgeprobe.subspace.rank import clear_rank, principal


def derivatives_of(
    job: JobContext, output: int, domain: FeasibleSet, rows: Mapping[int, int]
) -> Derivatives:
    """Return them in the unit coordinates of ``domain``, for the runs whose ids have ``rows``."""
    view, finding = job.view, job.findings.outputs[output]

    def rates(ids: Indices) -> Matrix:
        """d(this domain's coordinates) / d(the strategy's), which is diagonal."""
        before, after = (each.stretch(view.points(ids)) for each in (view.domain, domain))
        ones = np.ones((len(ids), view.dim))
        return np.asarray(np.divide(before, after, out=ones, where=before != after))

    known = {
        rows[id_]: gradient / rates(np.array([id_]))[0]
        for id_, gradient in finding.gradients
        if id_ in rows
    }
    if len(told := np.array(sorted(set(view.runs.gradients) & set(rows)), np.intp)):
        given = np.array([view.runs.gradients[id_][output, domain.free] for id_ in told])
        given[:, domain.discrete] = 0
        whole = (np.abs(given) <= limits.MAGNITUDE).all(axis=1)
        stretch = np.where(domain.discrete, 0, domain.stretch(view.points(told[whole])))
        given = domain.tangent(given[whole] * stretch, continuous=True)
        known |= {rows[id_]: gradient for id_, gradient in zip(told[whole], given, strict=True)}

    slopes = Slopes.none(view.dim)
    if measured := finding.slopes:
        places = np.array([rows.get(id_, -1) for id_ in measured.runs.tolist()], np.intp)
        moved = replace(
            measured, runs=places, directions=measured.directions * rates(measured.runs)
        )
        slopes = moved[(places >= 0) & ~np.isin(places, list(known))]
    gradients = np.reshape(list(known.values()), (len(known), view.dim))
    return Derivatives(slopes, np.array(list(known), np.intp), gradients)


def ridge_from_gradients(spec: Spec, output: int, gradients: Matrix) -> Ridge | None:
    """Return the subspace of the simulator's own gradients, if they show a clear rank."""
    usable = spec.gradients and not spec.domain.discrete.any()
    if not usable or len(gradients) < 2 or not gradients.any():
        return None
    shown = clear_rank(spec.domain, gradients, 0.0)[0]
    given = spec.of(spec.rank, output)
    binding = spec.strategy.kind == "anchor"
    if not (shown or (binding and given)):
        return None
    strengths, directions = principal(gradients)
    rank = given or shown or 1
    error = np.linalg.norm(strengths[rank:]) / np.sqrt(gradients.size)
    return Ridge(directions[:rank], error / np.maximum(strengths[:rank], 1e-300), binding)
