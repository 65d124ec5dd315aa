"""Ends lapsed leases, and hints to workers which jobs the data say are due."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import structlog

from ridgeprobe_store import batches, claims, jobs
from ridgeprobe_store.database import Database
from ridgeprobe_store.errors import NotFound, Unavailable
from ridgeprobe_store.rows import Account

log = structlog.get_logger(__name__)
SWEEP_SECONDS = 0.5
# A hint that no worker has acted on is sent again, ever more seldom.
FIRST_RESEND, LAST_RESEND = 2, 30
MOST_HINTS = 1000


@dataclass(frozen=True)
class _Hint:
    fence: int
    sent_at: float
    patience: float


class Sweeper:
    """Runs in its own thread, so that a frozen broker delays no request."""

    def __init__(self, database: Database, broker_url: str | None) -> None:
        self._database, self._broker = database, None
        if broker_url:
            from ridgeprobe_store import broker

            self._broker = broker.connect(broker_url, patient=False)
            self._task = broker.ADVANCE
        self._hints: dict[str, _Hint] = {}
        self._nudged, self._stopped = threading.Event(), False

    def start(self) -> None:
        threading.Thread(target=self._run, daemon=True).start()

    def stop(self) -> None:
        self._stopped = True

    def nudge(self) -> None:
        """Say that a job may just have become due."""
        if self._broker:
            self._nudged.set()

    def broker_answers(self) -> bool | None:
        if self._broker is None:
            return None
        with self._broker.connection_for_write() as connection:
            try:
                connection.ensure_connection(max_retries=0)
            except Exception:  # Each of Celery's transports raises its own.
                return False
        return True

    def _run(self) -> None:
        while not self._stopped:
            self._nudged.clear()
            try:
                self._sweep()
            except Unavailable as error:
                log.warning("database_unavailable", cause=str(error))
            except Exception as error:  # Whatever a transport raises, the sweep must go on.
                log.warning("sweep_failed", cause=repr(error))
            self._nudged.wait(SWEEP_SECONDS)

    def _sweep(self) -> None:
        for job in batches.jobs_with_lapses(self._database):
            with suppress(NotFound):
                jobs.change(Account(self._database), job, batches.lapse)
        if self._broker is None:
            return
        due = claims.due(self._database, MOST_HINTS)
        self._hints = {job: hint for job, hint in self._hints.items() if due.get(job) == hint.fence}
        for job, fence in due.items():
            last, now = self._hints.get(job), time.monotonic()
            if last is None or now > last.sent_at + last.patience:
                self._broker.send_task(self._task, [job], ignore_result=True)
                patience = min(2 * last.patience, LAST_RESEND) if last else FIRST_RESEND
                self._hints[job] = _Hint(fence, now, patience)
