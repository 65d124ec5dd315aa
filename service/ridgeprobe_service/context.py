"""What a route is given: the caller's account, and the service's long-lived parts."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Header, Query, Request
from prometheus_client import CollectorRegistry
from pydantic import BaseModel

from ridgeprobe_service.model_cache import CachedModel, ModelCache, on_model
from ridgeprobe_service.side_work import Result, SideWork
from ridgeprobe_service.sweeper import Sweeper
from ridgeprobe_service.watcher import Watcher
from ridgeprobe_store.database import Database
from ridgeprobe_store.replies import Retry
from ridgeprobe_store.rows import Account
from ridgeprobe_store.settings import Settings


@dataclass(frozen=True)
class Parts:
    settings: Settings
    database: Database
    watcher: Watcher
    sweeper: Sweeper
    model_cache: ModelCache
    side: SideWork
    registry: CollectorRegistry


class Context:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.parts: Parts = request.app.state.parts
        self.account = Account(self.parts.database, request.scope["owner"])

    def retry(self, key: str | None, body: BaseModel) -> Retry | None:
        if not key:
            return None
        # The header is a structured field (RFC 8941), whose quotation marks are not part of it.
        if quoted := re.fullmatch(r'"((?:[^"\\]|\\["\\])*)"', key):
            key = re.sub(r"\\(.)", r"\1", quoted[1])
        given = body.model_dump_json(exclude_unset=True)
        return Retry.of(self.account.owner, self.request.scope["path"], key, given)

    async def model(self, model_id: str) -> CachedModel:
        return await self.parts.model_cache.get(self.account, model_id)

    async def aside(
        self, work: Callable[..., Result], cached: CachedModel, *arguments: Any
    ) -> Result:
        """Return ``work(model, *arguments)``, computed in another process."""
        side = self.parts.side
        return await side.in_process(self.request, on_model, work, cached.data, *arguments)


async def _context(request: Request) -> Context:
    return Context(request)


Call = Annotated[Context, Depends(_context)]
IdempotencyKey = Annotated[
    str | None,
    Header(
        max_length=255, description="Repeat a key to get its first reply, while the job exists."
    ),
]
Cursor = Annotated[
    str | None, Query(pattern=r"^[0-9]{1,9}$", description="The `next` of the page before.")
]
