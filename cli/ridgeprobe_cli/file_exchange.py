"""Carry a job's points to a file, and its results back from one."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from itertools import compress, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from ridgeprobe.base import limits
from ridgeprobe.client.jobs import RemoteJob
from ridgeprobe.client.transport import Json
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem.spec import Spec
from ridgeprobe.tables.opening import opened
from ridgeprobe.tables.table import Reading
from ridgeprobe_cli.printing import show_rows
from ridgeprobe_cli.tables.results import compare, read_told, write_points

log = logging.getLogger("ridgeprobe")


def spec_of(status: Json) -> Spec:
    # A newer service may know fields that this release does not.
    return Spec(
        **{name: status["spec"][name] for name in ("domain", "budget", "outputs", "gradients")}
    )


def _runs_between(job: RemoteJob, ids: list[int]) -> list[Json]:
    last = max(ids)
    return list(takewhile(lambda run: run["id"] <= last, job.runs(True, min(ids))))


def ask(job: RemoteJob, path: Path, most: int | None, lease_seconds: float, again: bool) -> int:
    """Lease points and write them; return how many. With none, the file is left as it is."""
    spec = spec_of(job.wait(["learning"]))
    points: list[tuple[int, list[float], int]] = []
    if again:
        points = [(run.id, run.point, run.seed) for run in job.runs(True) if run.status == "leased"]
    leases, most = [], most or limits.BUDGET
    try:
        while len(points) < most and (batch := job.ask(most - len(points), lease_seconds)).id:
            leases.append(batch.id)
            points += zip(
                batch.ids.tolist(), batch.points.tolist(), batch.seeds.tolist(), strict=True
            )
        if points:
            check_spent(job, path, spec)
            # A lease may have lapsed since it was listed.
            write_points(path, spec, {point[0]: point for point in points}.values())
    except BaseException:
        for lease in leases:
            job.give_back(lease or "")
        raise
    return len(points)


def check_spent(job: RemoteJob, path: Path, spec: Spec) -> None:
    """Overwrite only a file of this job's points, all of whose results are stored."""
    if not path.is_file() or not path.stat().st_size:
        return
    with suppress(InvalidInput):
        told = read_told(path, Reading(quiet=True), spec)
        runs = _runs_between(job, told.ids)
        compare(told, spec, {run["id"]: run["point"] for run in runs})
        if {run["id"] for run in runs if run["values"]}.issuperset(told.ids):
            return
    raise InvalidInput(f"{path} may hold runs that are not stored: tell it, or name a new file")


def write_answer(job: RemoteJob, path: Path, rows: Sequence[Sequence[Any]]) -> None:
    """Write an answer's ``rows``, if need be over an earlier answer with the same header."""
    same = False
    with suppress(InvalidInput, OSError), opened(path, Reading(quiet=True), ()) as table:
        same = table.header == list(rows[0])
    if not same:
        check_spent(job, path, spec_of(job.status()))
    show_rows(rows, path)


def tell(job: RemoteJob, path: Path, reading: Reading, ignored: Sequence[str]) -> Json:
    spec = spec_of(job.status())
    told = read_told(path, reading, spec, ignored)
    asked = {run["id"]: run["point"] for run in _runs_between(job, told.ids)}
    if warning := compare(told, spec, asked):
        log.warning("warning: %s", warning)
    ready = np.array(told.ready)
    if not ready.any():
        raise InvalidInput(
            f"{path} has no results yet: fill in the column {spec.layout.columns()[0]!r}"
        )
    receipt = job.tell(
        list(compress(told.ids, ready)),
        told.values[ready],
        list(compress(told.errors, ready)),
        None if told.gradients is None else told.gradients[ready],
    )
    lost = [~np.isfinite(told.values[ready, own]).all(axis=1) for own in spec.layout.slices]
    failed = int(np.all(lost, axis=0).sum())
    return receipt | {"failed": failed, "blank": int((~ready).sum()), "warning": warning}
