"""Choose the coordinates that an output is fitted in, where a domain offers several."""

from dataclasses import replace

import numpy as np

from ridgeprobe.base.arrays import Indices, Matrix
from ridgeprobe.fitting.config import GPConfig
from ridgeprobe.fitting.data import Data, is_constant
from ridgeprobe.fitting.fitters import screen
from ridgeprobe.fitting.pool import Pool
from ridgeprobe.fitting.scouting import SCOUTED_ROWS, scouted_cost
from ridgeprobe.problem.spec import AnyDomain
from ridgeprobe.problem.view import JobView
from ridgeprobe.subspace.findings import Finding
from ridgeprobe.surrogates import Features

# More inputs than this would slow the comparison, and hardly change it.
COMPARED_INPUTS = 100


def best_chart(view: JobView, pool: Pool, output: int, config: GPConfig) -> AnyDomain:
    """A sum is smoothest in the user's units, and a product in logarithms: let the runs say."""
    charts, rng = list[AnyDomain](view.spec.domain.charts), view.rng("chart")
    rows = rng.permutation(np.flatnonzero(~np.isnan(pool.values[:, output])))[:SCOUTED_ROWS]
    values = pool.values[rows, output]
    if len(charts) == 1 or len(rows) < 3 or is_constant(values):
        return charts[0]
    points = view.points(pool.ids)
    charts = [chart for chart in charts if not chart.undefined(points).any()]
    kept = screen(Data.plain(pool.unit[rows], values).standardised(), COMPARED_INPUTS)
    # With warps of its own, a process would do about as well in either.
    unwarped = replace(config, input_warp_spread=0)

    def cost(chart: AnyDomain) -> float:
        features = Features(pool.unit[:0], kept).within(chart.spans)
        data = Data.plain(features.of(chart.to_unit(points[rows])), values)
        plain = scouted_cost(data, rng, unwarped)
        if values.min() <= 0:
            return plain
        return min(plain, scouted_cost(data.logarithm(), rng, unwarped) + np.log(values).sum())

    return min(charts, key=cost)


def recharted(finding: Finding, old: JobView, new: JobView) -> Finding:
    """Carry slopes and gradients over by the chain rule, which for these charts is diagonal."""

    def rates(ids: Indices) -> Matrix:
        before, after = (view.domain.stretch(old.points(ids)) for view in (old, new))
        return np.asarray(np.divide(before, after, out=np.ones(after.shape), where=before != after))

    slopes = finding.slopes
    return replace(
        finding,
        slopes=slopes and replace(slopes, directions=slopes.directions * rates(slopes.runs)),
        gradients=tuple((i, row / rates(np.array([i]))[0]) for i, row in finding.gradients),
    )
