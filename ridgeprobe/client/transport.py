"""Requests that are safe to repeat, repeated until the service answers."""

import dataclasses
import logging
import time
from collections.abc import Mapping
from typing import Any, TypeAlias
from urllib.parse import quote

import httpx
import numpy as np
import orjson
import tenacity

from ridgeprobe.base.system import is_loopback
from ridgeprobe.client.signature import Signature
from ridgeprobe.errors import InvalidInput, ServiceError

Json: TypeAlias = dict[str, Any]
log = logging.getLogger("ridgeprobe")
PASSING = (429, 502, 503, 504)
# A service that has never answered is more likely mistyped than down.
FIRST_PATIENCE = 10.0
LONGEST_PAUSE = 10.0


class _Lanes(httpx.Client):
    """Gives each request in flight a pool of its own.

    A pool that threads share can close a connection under one of them, which then waits out its
    whole time-out: https://github.com/encode/httpcore/issues/1110.
    """

    def __init__(self, **options: Any) -> None:
        options["verify"] = httpx.create_ssl_context(trust_env=options["trust_env"])
        super().__init__(**options)
        self._options, self._idle = options, list[httpx.Client]()

    def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        try:
            lane = self._idle.pop()
        except IndexError:
            lane = httpx.Client(**self._options)
        try:
            return lane.send(request, **options)
        finally:
            self._idle.append(lane)

    def close(self) -> None:
        super().close()
        while self._idle:
            self._idle.pop().close()


def open_http(url: str, timeout: float | None, key: str | None = None) -> httpx.Client:
    """Return a connection pool that goes round any proxy to reach this machine."""
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host:
        raise InvalidInput(f"{url!r} is not a URL: write it like http://127.0.0.1:8000")
    if key and not (key.isascii() and key.isprintable()):
        raise InvalidInput("the API key has stray characters: copy it again")
    return _Lanes(
        base_url=address,
        headers={"Authorization": f"Bearer {key}"} if key else {},
        timeout=httpx.Timeout(timeout, connect=10),
        limits=httpx.Limits(keepalive_expiry=4),
        trust_env=not is_loopback(address.host),
    )


def encode(body: object) -> bytes:
    """Return JSON in which floats are exact, and NaN and the infinities are null."""

    def plain(value: Any) -> Any:
        if hasattr(value, "model_dump"):
            return value.model_dump()
        if dataclasses.is_dataclass(value):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            sparse = hasattr(value, "omits_unset")
            return {name: part for name, part in fields.items() if part is not None or not sparse}
        return np.asanyarray(value).tolist() if hasattr(value, "__array__") else list(value)

    try:
        return orjson.dumps(body, plain, orjson.OPT_PASSTHROUGH_DATACLASS)
    except TypeError as error:
        raise InvalidInput(f"give numbers, text, lists and arrays only: {error}") from None


def route(*parts: str) -> str:
    return "/v1/" + "/".join(quote(part, safe="").replace(".", "%2E") or "-" for part in parts)


class Passing(ServiceError):
    """A refusal or silence that time may fix."""

    retry_after = 0.0


class Transport:
    def __init__(self, url: str, key: str | None, patience: float) -> None:
        self.http = open_http(url, 300, key and key.strip())
        self.patience = patience
        # The names of each job's and each model's inputs and outputs, which never change.
        self.signatures: dict[str, Signature] = {}
        self._answered, self._warned_at = False, -float("inf")

    def call(self, method: str, path: str, body: object = None, **options: Any) -> Json:
        content = None if body is None else encode(body)
        reply = self.send(method, path, content, **options)
        try:
            return dict(orjson.loads(reply.content or b"{}"))
        except (TypeError, ValueError):
            raise ServiceError(f"{self.http.base_url} is not a ridgeprobe service") from None

    def send(
        self,
        method: str,
        path: str,
        content: bytes | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        key: str | None = None,
        patience: float | None = None,
        **params: Any,
    ) -> httpx.Response:
        """``key`` is the idempotency key; ``patience`` overrides how long to keep trying."""
        sent = {"Content-Type": "application/json", **(headers or {})}
        if key:
            sent["Idempotency-Key"] = key
        if patience is None:
            patience = self.patience if self._answered else min(self.patience, FIRST_PATIENCE)
        given = {name: value for name, value in params.items() if value is not None}
        request = self.http.build_request(method, path, content=content, headers=sent, params=given)
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Passing),
            stop=tenacity.stop_after_delay(patience),
            wait=self._pause,
            reraise=True,
        )
        return retrying(self._attempt, request)

    def _attempt(self, request: httpx.Request) -> httpx.Response:
        try:
            reply = self.http.send(request)
        except httpx.TransportError as error:
            cause = str(error) or type(error).__name__
            raise Passing(f"no answer from {self.http.base_url} ({cause})") from None
        self._answered = True
        if reply.is_success:
            return reply
        try:
            detail = str(reply.json()["detail"])
        except (ValueError, KeyError, TypeError):
            detail = f"{self.http.base_url} answered {reply.status_code} {reply.reason_phrase}"
        if reply.status_code not in PASSING:
            raise ServiceError(detail, reply.status_code)
        refusal = Passing(detail, reply.status_code)
        after = reply.headers.get("Retry-After", "")
        refusal.retry_after = float(after) if after.isdecimal() else 0
        raise refusal

    def _pause(self, state: tenacity.RetryCallState) -> float:
        error = state.outcome and state.outcome.exception()
        if state.attempt_number > 4 and time.monotonic() - self._warned_at > 60:
            self._warned_at = time.monotonic()
            log.warning("%s; still trying", error)
        backoff = tenacity.wait_random_exponential(0.1, LONGEST_PAUSE)(state)
        return max(backoff, min(getattr(error, "retry_after", 0.0), 6 * LONGEST_PAUSE))
