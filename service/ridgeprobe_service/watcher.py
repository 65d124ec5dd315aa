"""Long polls. However many clients wait, the database sees one query a tick."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from starlette.concurrency import run_in_threadpool

from ridgeprobe_store import jobs
from ridgeprobe_store.database import Database
from ridgeprobe_store.errors import Unavailable
from ridgeprobe_store.rows import JobRow

TICK_SECONDS = 0.02
Condition = Callable[[JobRow], bool]


class Watcher:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: defaultdict[str, dict[asyncio.Event, Condition]] = defaultdict(dict)
        self._task: asyncio.Task[None] | None = None
        # Set at shutdown, so that waiting clients are answered rather than cut off.
        self.closing = False

    async def until(self, job: str, condition: Condition, seconds: float) -> None:
        """Return when the condition holds, the time is up, or the job cannot be read."""
        event = asyncio.Event()
        self._waiting[job][event] = condition
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._watch())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(event.wait(), seconds)
        finally:
            del self._waiting[job][event]
            if not self._waiting[job]:
                del self._waiting[job]

    async def _watch(self) -> None:
        while self._waiting:
            asked = {job: list(waiters.items()) for job, waiters in self._waiting.items()}
            rows = {}
            with suppress(Unavailable):
                rows = await run_in_threadpool(jobs.rows_of, self._database, asked)
            for job, waiters in asked.items():
                for event, condition in waiters:
                    if self.closing or job not in rows or condition(rows[job]):
                        event.set()
            await asyncio.sleep(TICK_SECONDS)


def has_a_point(row: JobRow) -> bool:
    """Waiters share one copy of the row, so this wakes no more of them than there are points."""
    row.waiting -= 1
    return row.state != "live" or (row.asking and row.waiting >= 0)
