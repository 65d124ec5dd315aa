"""Who is calling, and whether they may. Runs before any body is read."""

import base64
import binascii
from urllib.parse import urlsplit

from cachetools import TTLCache
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ridgeprobe.base.system import is_loopback
from ridgeprobe.errors import RidgeprobeError
from ridgeprobe_service import problems
from ridgeprobe_service.problems import Forbidden, Unauthorised
from ridgeprobe_store import keys
from ridgeprobe_store.database import Database
from ridgeprobe_store.errors import TooMany
from ridgeprobe_store.settings import Settings

# Pages, the spec and health checks hold no one's data, and need no key.
GUARDED = ("/v1/", "/metrics")
# A revoked key works for at most this long.
KEY_SECONDS = 1


class Gate:
    def __init__(self, app: ASGIApp, settings: Settings, database: Database) -> None:
        self.app, self._settings, self._database = app, settings, database
        self._owners: TTLCache[str, str] = TTLCache(10_000, KEY_SECONDS)
        self._limiter = FixedWindowRateLimiter(MemoryStorage())
        self._rate = RateLimitItemPerMinute(settings.requests_per_minute)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self.app
        if scope["type"] == "http":
            try:
                await self._admit(scope, Headers(scope=scope))
            except RidgeprobeError as error:
                answer = problems.respond(error)

        async def unstored(message: Message) -> None:
            # Otherwise Back would show one owner's pages to whoever signs in next.
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"cache-control", b"no-store")]
            await send(message)

        private = scope["type"] == "http" and scope["path"].startswith(GUARDED)
        await answer(scope, receive, unstored if private else send)

    async def _admit(self, scope: Scope, headers: Headers) -> None:
        if not self._settings.require_keys:
            refuse_other_sites(headers)
        if scope["path"].startswith(GUARDED):
            scope["owner"] = await self._owner(_secret(headers.get("authorization", "")))
        if int(headers.get("content-length", 0)) > self._settings.max_body_bytes:
            raise problems.too_large(self._settings.max_body_bytes)

    async def _owner(self, secret: str) -> str:
        if not secret:
            if self._settings.require_keys:
                raise Unauthorised("this service needs a key: send `Authorization: Bearer KEY`")
            return keys.LOCAL_OWNER
        if (owner := self._owners.get(secret)) is None:
            if (owner := await run_in_threadpool(keys.owner_of, self._database, secret)) is None:
                raise Unauthorised("this key is unknown or revoked: ask for a new one")
            self._owners[secret] = owner
        if not self._limiter.hit(self._rate, secret):
            raise TooMany(
                f"this key is over {self._rate.amount} requests a minute: use larger batches"
            )
        return owner


def _secret(authorization: str) -> str:
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() != "basic":
        return value.strip() or scheme
    # UM-Bridge clients cannot set headers, but they can put the key in the URL as a password.
    try:
        return base64.b64decode(value).partition(b":")[2].decode("latin-1") or value
    except (binascii.Error, ValueError):
        return value


def refuse_other_sites(headers: Headers) -> None:
    """Without keys, a foreign Host is DNS rebinding, and a foreign Origin another site's page."""
    host = headers.get("host", "")
    try:
        local = is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        local = False
    if not local:
        raise Forbidden("Host: without keys, call this service as localhost or 127.0.0.1")
    foreign = headers.get("origin", f"http://{host}") != f"http://{host}"
    embedded = headers.get("sec-fetch-site") in ("cross-site", "same-site") and (
        headers.get("sec-fetch-dest") != "document"
    )
    if foreign or embedded:
        raise Forbidden("Origin: pages of other sites may not call this service")
