"""Loaded models, kept in memory, and processes for model work that would hold the GIL."""

import asyncio
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from cachetools import LRUCache
from starlette.concurrency import run_in_threadpool
from threadpoolctl import threadpool_limits

from ridgeprobe.base.system import yield_priority
from ridgeprobe.model import Model, load
from ridgeprobe_store import models
from ridgeprobe_store.errors import Unavailable
from ridgeprobe_store.processes import follow_parent
from ridgeprobe_store.rows import Account

Result = TypeVar("Result")
CACHE_BYTES = 1 << 27
# A model deleted through another service process answers here for at most this long.
TRUST_SECONDS = 1
SIDE_PROCESSES = 2


@dataclass(frozen=True)
class CachedModel:
    job: str
    data: bytes
    model: Model
    checked_at: float


class ModelCache:
    """Used from the event loop alone."""

    def __init__(self, niceness: int) -> None:
        self._niceness = niceness
        self._models: LRUCache[tuple[str | None, str], CachedModel] = LRUCache(
            CACHE_BYTES, lambda cached: min(len(cached.data), CACHE_BYTES)
        )
        self._pool = _new_pool(self._niceness)

    async def get(self, account: Account, model_id: str) -> CachedModel:
        cached = self._models.get((account.owner, model_id))
        if cached is None or time.monotonic() > cached.checked_at + TRUST_SECONDS:
            cached = await run_in_threadpool(_fetch, account, model_id, cached)
            self._models[account.owner, model_id] = cached
        return cached

    def forget(self, job: str) -> None:
        for key in [key for key, cached in self._models.items() if cached.job == job]:
            del self._models[key]

    async def aside(
        self, work: Callable[..., Result], cached: CachedModel, *arguments: Any
    ) -> Result:
        """Return ``work(model, *arguments)``, computed in another process."""
        pool = self._pool
        try:
            return await asyncio.wrap_future(pool.submit(_apply, work, cached.data, arguments))
        except BrokenExecutor:
            if pool is self._pool:
                self._pool = _new_pool(self._niceness)
            raise Unavailable("a side process died") from None

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


def _fetch(account: Account, model_id: str, known: CachedModel | None) -> CachedModel:
    job = models.job_of(account, model_id)
    if known:
        return replace(known, checked_at=time.monotonic())
    data = models.read(account, job, model_id)
    return CachedModel(job, data, load(data)._coded(), time.monotonic())


def _new_pool(niceness: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(
        SIDE_PROCESSES, multiprocessing.get_context("spawn"), _prepare, (niceness,)
    )


def _prepare(niceness: int) -> None:
    follow_parent()
    yield_priority(niceness)
    threadpool_limits(1)


def _apply(work: Callable[..., Result], data: bytes, arguments: tuple[Any, ...]) -> Result:
    return work(load(data)._coded(), *arguments)
