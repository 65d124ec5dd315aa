"""The one map from errors to RFC 9457 replies."""

from collections.abc import Iterator, Mapping
from http import HTTPMethod, HTTPStatus
from typing import Any

import structlog
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Match

from ridgeprobe.base.fields import explain
from ridgeprobe.errors import InvalidInput, RidgeprobeError
from ridgeprobe_store.errors import Conflict, NotFound, TooMany, Unavailable

log = structlog.get_logger(__name__)
MEDIA_TYPE = "application/problem+json"
RETRY_SECONDS = {429: 5, 503: 1}


class Unauthorised(RidgeprobeError):
    """A key is needed, and this is not one."""


class Forbidden(RidgeprobeError):
    """The request may have come from a web page that the user visited, or its key may not ask."""


class TooLarge(RidgeprobeError):
    """The body is past a limit."""


class WrongType(RidgeprobeError):
    """The body is not of a type that the route reads."""


STATUSES: dict[type[Exception], int] = {
    Unauthorised: 401,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    TooLarge: 413,
    WrongType: 415,
    InvalidInput: 422,
    TooMany: 429,
    Unavailable: 503,
}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="What is wrong, and how to fix it.")


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    status: {
        "description": description,
        "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
    for status, description in (
        ("4XX", "Refused, and nothing was stored. After a 429, wait for `Retry-After`."),
        ("503", "The database is away. Send the same request again after `Retry-After`."),
    )
}


def too_large(limit: int) -> TooLarge:
    return TooLarge(f"the body is over the limit of {limit} bytes: send fewer points at a time")


def _reply(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    problem = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail)
    reply = Response(problem.model_dump_json(), status, headers, MEDIA_TYPE)
    if status in RETRY_SECONDS:
        reply.headers["Retry-After"] = str(RETRY_SECONDS[status])
    if status == HTTPStatus.UNAUTHORIZED:
        reply.headers["WWW-Authenticate"] = "Bearer"
    return reply


def respond(error: Exception) -> Response:
    if isinstance(error, Unavailable):
        log.warning("unavailable", cause=str(error))
        return _reply(503, f"{error.cause}. Send the same request again shortly")
    if isinstance(error, RequestValidationError):
        return _reply(422, explain(error.errors()))
    if isinstance(error, ClientDisconnect):
        return _reply(400, "the request was cut short: send it again")
    for kind, status in STATUSES.items():
        if isinstance(error, kind):
            return _reply(status, str(error))
    return _reply(500, "this is a fault in ridgeprobe: the service's log has the cause")


def _allowed(app: FastAPI, request: Request) -> Iterator[str]:
    """Starlette names the methods of only the first route on a path."""
    for method in HTTPMethod:
        scope = {
            key: request.scope.get(key, "") for key in ("type", "path", "root_path", "headers")
        }
        if any(route.matches(scope | {"method": method})[0] == Match.FULL for route in app.routes):
            yield method


def install(app: FastAPI, max_body_bytes: int) -> None:
    async def handle(request: Request, error: Exception) -> Response:
        if not isinstance(error, HTTPException):
            return respond(error)
        if error.status_code == STATUSES[TooLarge]:
            return respond(too_large(max_body_bytes))
        headers = dict(error.headers or {})
        if error.status_code == HTTPStatus.METHOD_NOT_ALLOWED:
            headers["Allow"] = ", ".join(_allowed(app, request))
        return _reply(error.status_code, f"{error.detail}: /docs lists the routes", headers)

    for kind in (
        RidgeprobeError,
        RequestValidationError,
        ClientDisconnect,
        HTTPException,
        Exception,
    ):
        app.add_exception_handler(kind, handle)
