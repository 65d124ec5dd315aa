"""Storing a job's points as compact blocks, and reading them back by id."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Any

import numpy as np
from cachetools import LRUCache
from sqlalchemy import Row, insert, select

from ridgeprobe.base.arrays import Array, Indices, Matrix
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem import blocks
from ridgeprobe.problem.results import Result
from ridgeprobe.problem.runs import OBSERVED, Group, expand
from ridgeprobe.problem.seeds import run_seeds
from ridgeprobe_store import blobs, tables
from ridgeprobe_store.database import in_lists
from ridgeprobe_store.rows import OpenJob
from ridgeprobe_store.tables import PointStatus, points

CACHE_BYTES = 1 << 26
_blocks: LRUCache[tuple[str, int], tuple[Group, int]] = LRUCache(CACHE_BYTES, lambda item: item[1])
_blocks_lock = Lock()


@dataclass(frozen=True)
class Packed:
    """Points in compact form, to be expanded once the job's lock is released."""

    ids: list[int]
    groups: list[Group]
    inputs: int
    seeds: Indices

    def expand(self) -> Matrix:
        return expand(self.groups, np.array(self.ids, np.intp), self.inputs)


def to_bytes(numbers: Array) -> bytes:
    return numbers.astype("<f8").tobytes()


def from_bytes(data: bytes) -> Array:
    return np.frombuffer(data, "<f8")


def result_of(row: Row[Any]) -> Result:
    """Read the result in a row of `points` that has one."""
    values = from_bytes(row.outputs)
    gradients = row.gradients and from_bytes(row.gradients).reshape(len(values), -1)
    return Result(values, gradients, row.error)


def columns_of(result: Result | None) -> dict[str, Any]:
    if result is None:
        return {"outputs": None, "gradients": None, "error": None}
    gradients = None if result.gradients is None else to_bytes(result.gradients)
    return {"outputs": to_bytes(result.values), "gradients": gradients, "error": result.error}


def add(job: OpenJob, label: str, block: blocks.Block) -> range:
    """Store the block's points as waiting, and return their ids."""
    row, start = job.row, job.row.points
    for piece in blocks.split(block):
        if not len(piece):
            continue
        first = row.points
        job.execute(insert(tables.blocks), {"job": row.number, "first": first, "label": label})
        blobs.put(job, f"block/{first}", blocks.dump(piece))
        fresh = {
            "job": row.number,
            "block": first,
            "status": PointStatus.WAITING.value,
            "attempts": 0,
        }
        job.execute(insert(points), [fresh | {"id": first + i} for i in range(len(piece))])
        row.waiting += len(piece)
        row.asked += len(piece) * (label != OBSERVED)
    return range(start, row.points)


def read_group(job: OpenJob, first: int) -> tuple[Group, int]:
    """Return the group whose ids start at ``first``, and its size in bytes."""
    query = select(tables.blocks.c.label).filter_by(job=job.row.number, first=first)
    data = blobs.get(job, f"block/{first}")
    return Group(job.execute(query).scalar_one(), first, blocks.parse(data)), len(data)


def _group(job: OpenJob, first: int) -> Group:
    with _blocks_lock:
        found = _blocks.get((job.row.id, first))
    if found is None:
        found = read_group(job, first)
        if found[1] <= CACHE_BYTES:
            with _blocks_lock:
                _blocks[job.row.id, first] = found
    return found[0]


def pack(job: OpenJob, rows: Sequence[Row[Any]]) -> Packed:
    """Gather the blocks of ``rows``, which have the columns ``id`` and ``block``."""
    groups = [_group(job, first) for first in sorted({row.block for row in rows})]
    ids = [row.id for row in rows]
    return Packed(ids, groups, job.row.inputs, run_seeds(blobs.spec_of(job).seed, np.array(ids)))


def by_id(job: OpenJob, ids: Iterable[int]) -> list[Row[Any]]:
    """Return each of these points' rows once, in order of id."""
    wanted = sorted(set(ids))
    if wanted and not 0 <= wanted[0] <= wanted[-1] < job.row.points:
        unknown = wanted[0] if wanted[0] < 0 else wanted[-1]
        raise InvalidInput(f"ids: this job has no point {unknown}: use the ids of its batches")
    query = select(points).filter_by(job=job.row.number).order_by(points.c.id)
    return [
        row for part in in_lists(wanted) for row in job.execute(query.where(points.c.id.in_(part)))
    ]
