"""Loaded models, kept in memory."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from cachetools import LRUCache
from starlette.concurrency import run_in_threadpool

from ridgeprobe.model import Model, load
from ridgeprobe_store import models
from ridgeprobe_store.rows import Account

Result = TypeVar("Result")
CACHE_BYTES = 1 << 27
# A model deleted through another service process answers here for at most this long.
TRUST_SECONDS = 1


@dataclass(frozen=True)
class CachedModel:
    job: str
    data: bytes
    model: Model
    checked_at: float


class ModelCache:
    """Used from the event loop alone."""

    def __init__(self) -> None:
        self._models: LRUCache[tuple[str | None, str], CachedModel] = LRUCache(
            CACHE_BYTES, lambda cached: min(len(cached.data), CACHE_BYTES)
        )

    async def get(self, account: Account, model_id: str) -> CachedModel:
        cached = self._models.get((account.owner, model_id))
        if cached is None or time.monotonic() > cached.checked_at + TRUST_SECONDS:
            cached = await run_in_threadpool(_fetch, account, model_id, cached)
            self._models[account.owner, model_id] = cached
        return cached

    def forget(self, job: str) -> None:
        for key in [key for key, cached in self._models.items() if cached.job == job]:
            del self._models[key]


def _fetch(account: Account, model_id: str, known: CachedModel | None) -> CachedModel:
    job = models.job_of(account, model_id)
    if known:
        return replace(known, checked_at=time.monotonic())
    data = models.read(account, job, model_id)
    model = load(data)._coded()
    # What a first prediction builds and imports is no work for the event loop.
    model.outside(np.zeros(model.domain.dim))
    return CachedModel(job, data, model, time.monotonic())


def on_model(work: Callable[..., Result], data: bytes, *arguments: Any) -> Result:
    """Return ``work(model, *arguments)``, in a process that was sent the model's file."""
    return work(load(data)._coded(), *arguments)
