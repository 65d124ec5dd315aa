"""Start the service and its workers."""

import socket
from contextlib import closing, nullcontext
from typing import Any

import structlog
from pydantic import ValidationError

from ridgeprobe.base.fields import explain
from ridgeprobe.base.system import is_loopback
from ridgeprobe.errors import InvalidInput
from ridgeprobe_store import keys
from ridgeprobe_store.database import Database
from ridgeprobe_store.migrations import open_database
from ridgeprobe_store.processes import start_logging
from ridgeprobe_store.settings import Settings

log = structlog.get_logger(__name__)
BACKLOG = 2048


def settings_with(**flags: Any) -> Settings:
    """Read the environment; a flag that was given wins."""
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        raise InvalidInput(f"RIDGEPROBE_ settings: {explain(error.errors())}") from None


def database_of(settings: Settings) -> "closing[Database]":
    if not settings.database_url:
        settings.data.mkdir(parents=True, exist_ok=True)
    return closing(open_database(settings.url))


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        raise InvalidInput(
            f"cannot listen on {host}:{port} ({error.strerror}): choose another --port or --host"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    return f"http://{f'[{address}]' if ':' in address else address}:{port}"


def secured(settings: Settings, host: str) -> Settings:
    """Require keys beyond loopback, and refuse to start there before one exists."""
    if is_loopback(host) and not settings.require_keys:
        return settings
    with database_of(settings) as database:
        if all(key.revoked for key in keys.listing(database)):
            raise InvalidInput(
                f"serving on {host} needs an API key, and there is none: "
                "run `ridgeprobe keys create NAME` first"
            )
    return settings.model_copy(update={"require_keys": True})


def host(settings: Settings, listener: socket.socket, working: bool = True) -> None:
    """Serve until told to stop. If ``working`` and there is no broker, run the workers too."""
    from ridgeprobe_worker.embedded import supervised

    start_logging(settings.log_level)
    workers = supervised(settings) if working and not settings.broker_url else nullcontext()
    with database_of(settings) as database, workers:
        from ridgeprobe_service.app import create_app
        from ridgeprobe_service.server import serve

        log.info("listening", url=url_of(listener))
        serve(create_app(settings, database), listener)
