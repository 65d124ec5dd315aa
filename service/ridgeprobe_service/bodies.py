"""Reading request bodies: strictly, in one pass, and off the event loop when large."""

import re
from collections.abc import Callable, Coroutine, Iterable
from difflib import get_close_matches
from itertools import islice
from typing import Any, TypeVar, get_args

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError

from ridgeprobe.base.fields import explain
from ridgeprobe.errors import InvalidInput
from ridgeprobe_service import problems
from ridgeprobe_service.problems import TooLarge, WrongType

Body = TypeVar("Body", bound=BaseModel)
JSON, NPY, NPZ = "application/json", "application/x-npy", "application/x-npz"
# Parsing this much takes well under a millisecond, which is less than handing it to a thread.
SMALL_BYTES = 1 << 15
# A parsed value takes over 50 bytes however short its text, so bytes alone do not bound memory.
JSON_VALUES, JSON_FIELDS = 12_000_000, 10_000
# A space spends a few fields on each input, and one on each term of a constraint.
SPACE_FIELDS = 500_000
_KEY_END = re.compile(rb'"(?<!\\")\s*:')
# Storing these takes some seconds, for which a job's other writers wait.
ROWS = 100_000
# One swap of letters in a name of three, as `sdt` for `std`, is this alike.
NEAR_MISS = 0.66
BINARY = {"schema": {"type": "string", "format": "binary"}}


def media_type(request: Request, *accepted: str) -> str:
    found = request.headers.get("content-type", JSON).partition(";")[0].strip().lower()
    if found not in accepted:
        raise WrongType(f"Content-Type: send {' or '.join(accepted)}, not {found[:60]!r}")
    return found


def accepts(request: Request, wanted: str) -> bool:
    return wanted in request.headers.get("accept", "")


def check_size(body: bytes) -> None:
    if len(body) > SMALL_BYTES and (
        body.count(b",") + body.count(b"[") > JSON_VALUES or _too_many_fields(body)
    ):
        raise TooLarge(
            f"a JSON body may hold {JSON_VALUES} values and {JSON_FIELDS} fields, or "
            f"{SPACE_FIELDS} with a space: send fewer"
        )


def _too_many_fields(body: bytes) -> bool:
    keys = _KEY_END.finditer(body.replace(b"\\\\", b""))
    most = SPACE_FIELDS if b'"space"' in body else JSON_FIELDS
    return next(islice(keys, most, None), None) is not None


def check_rows(field: str, count: int) -> None:
    if count > ROWS:
        raise TooLarge(f"{field}: a request holds at most {ROWS} runs: send these {count} in parts")


def parse(kind: type[Body], body: bytes) -> Body:
    check_size(body)
    try:
        return kind.model_validate_json(body)
    except ValidationError as error:
        if error.error_count() > JSON_FIELDS:
            raise InvalidInput("most of this body's fields are unknown: see /docs") from None
        raise InvalidInput(explain(error.errors(include_input=False))) from None


class _Parsed(Request):
    """A request whose JSON is already a validated model, which FastAPI then takes as it is."""

    def __init__(self, request: Request, body: bytes, parsed: BaseModel | None) -> None:
        super().__init__(request.scope, request.receive)
        self._raw, self._parsed = body, parsed

    async def body(self) -> bytes:
        return self._raw

    async def json(self) -> Any:
        return self._parsed


class StrictRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        annotation = self.body_field and self.body_field.field_info.annotation
        kind: Any = (get_args(annotation) or [annotation])[0]
        listed = (self.openapi_extra or {}).get("parameters", ())
        known = [field.alias for field in self.dependant.query_params]
        known += [parameter["name"] for parameter in listed if parameter["in"] == "query"]

        async def strictly(request: Request) -> Response:
            if request.scope["query_string"]:
                fields = list(kind.model_fields) if kind else []
                _refuse_near_misses(request.query_params, known, fields)
            if kind is None:
                return await handle(request)
            body, parsed = await request.body(), None
            if body:
                media_type(request, JSON)
                if len(body) <= SMALL_BYTES:
                    parsed = parse(kind, body)
                else:
                    side = request.app.state.parts.side
                    parsed = await side.to_its_end(request, parse, kind, body)
            return await handle(_Parsed(request, body, parsed))

        return strictly


def _refuse_near_misses(given: Iterable[str], known: list[str], fields: list[str]) -> None:
    """Other parameters pass, as a proxy's or a cache's may have to."""
    for name in islice((name[:60] for name in given if name not in known), 100):
        if meant := get_close_matches(name.lower(), known, 1, NEAR_MISS):
            raise InvalidInput(f"{name}: there is no such parameter: did you mean `{meant[0]}`?")
        if name in fields:
            raise InvalidInput(f"{name}: give it in the JSON body, not in the query")


def router(prefix: str, tag: str) -> APIRouter:
    return APIRouter(
        prefix=prefix,
        tags=[tag],
        route_class=StrictRoute,
        responses=problems.DOCUMENTED,
        strict_content_type=False,
        generate_unique_id_function=lambda route: route.name,
    )
