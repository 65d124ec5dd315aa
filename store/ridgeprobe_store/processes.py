"""How every ridgeprobe process logs, and how a child follows its parent."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time

import structlog
from cachetools import LRUCache
from structlog.typing import EventDict

CALM_SECONDS = 60.0


class _Calm:
    """Drop a warning that only repeats a recent one. The next to pass counts those dropped."""

    def __init__(self) -> None:
        self._seen: LRUCache[tuple[str, str], tuple[float, int]] = LRUCache(100)
        self._lock = threading.Lock()

    def __call__(self, _: object, level: str, event: EventDict) -> EventDict:
        if level != "warning" or "cause" not in event:
            return event
        with self._lock:
            key, now = (event["event"], event["cause"]), time.monotonic()
            logged_at, dropped = self._seen.get(key, (-CALM_SECONDS, 0))
            if now < logged_at + CALM_SECONDS:
                self._seen[key] = logged_at, dropped + 1
                raise structlog.DropEvent
            self._seen[key] = now, 0
        return {**event, "repeats": dropped} if dropped else event


def start_logging(level: str) -> None:
    """Write one JSON object a line to standard error, libraries' records included."""
    stamps: list[structlog.typing.Processor] = [
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
        structlog.processors.format_exc_info,
    ]
    formatter = structlog.stdlib.ProcessorFormatter
    structlog.configure(
        processors=[_Calm(), *stamps, formatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    handler = logging.StreamHandler(sys.stderr)
    render = [formatter.remove_processors_meta, structlog.processors.JSONRenderer()]
    handler.setFormatter(formatter(foreign_pre_chain=stamps, processors=render))  # type: ignore[arg-type]
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for package in ("cli", "service", "store", "worker"):
        logging.getLogger(f"ridgeprobe_{package}").setLevel(level.upper())


def follow_parent() -> None:
    """In a child: leave Ctrl-C to the parent, and end when it does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
