"""Let a strategy see each curve as a few scalar outputs, its *channels*.

A channel is a sum of the entries with random signs. Its gradient is a mix of the Jacobian's rows,
so a few channels span what all the rows do, and the noise of one is that of an entry.
"""

from dataclasses import replace

import numpy as np

from ridgeprobe.base.arrays import Matrix
from ridgeprobe.problem.view import JobView
from ridgeprobe.strategies.moves import random_bytes
from ridgeprobe.subspace.findings import Finding, Findings, Ridge
from ridgeprobe.subspace.rank import principal

# One centre can show a rank below this. `low_rank` solves for each channel, and one is enough.
CHANNELS = 12


def in_channels(view: JobView) -> JobView:
    spec, columns, owners = view.spec, [], []
    for output, known in enumerate(view.values.T):
        found = known[:, None]
        if output in view.runs.curves:
            found = np.where(np.isnan(found), np.nan, _mixed(view, view.runs.curves[output]))
        columns.append(found)
        owners += [output] * found.shape[1]
    names = [spec.names[owner] for owner in owners]
    runs = replace(view.runs, values=np.hstack(columns), curves={})
    inner = spec.replace(outputs=names, failure_values=[])
    return replace(view, spec=inner, runs=runs, owners=owners)


def _mixed(view: JobView, entries: Matrix) -> Matrix:
    count = 1 if view.spec.strategy.kind == "low_rank" else CHANNELS
    size = entries.shape[1]
    if size <= count:
        return entries
    signs = np.where(random_bytes(view.spec.seed, "channels", size, count) > 127, 1, -1) / size**0.5
    # A run at a time, so that its channels keep their last bits as other runs are added.
    with np.errstate(all="ignore"):
        return np.array([run @ signs for run in entries]).reshape(-1, count)


def by_output(findings: Findings, inner: JobView, view: JobView) -> Findings:
    """Join what was found of each curve's channels."""
    found = []
    for output in range(len(view.spec.outputs)):
        own = [
            f for f, owner in zip(findings.outputs, inner.owners, strict=True) if owner == output
        ]
        found.append(_joined(own) if output in view.runs.curves else own[0])
    return replace(findings, outputs=tuple(found))


def _joined(channels: list[Finding]) -> Finding:
    noises = [channel.noise for channel in channels if channel.noise is not None]
    noise = float(np.sqrt(np.mean(np.square(noises)))) if noises else None
    if not (ridges := [channel.ridge for channel in channels if channel.ridge]):
        return Finding(noise=noise)
    best = max(ridges, key=lambda ridge: len(ridge.basis))
    rows = np.vstack([r.basis / np.maximum(r.errors, 1e-12)[:, None] for r in ridges])
    basis = principal(rows)[1][: len(best.basis)]
    return Finding(Ridge(basis, best.errors, best.binding), noise)
