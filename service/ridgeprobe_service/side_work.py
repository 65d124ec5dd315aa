"""Work whose cost a request controls. It runs off the event loop, and stops if its client leaves.

It has threads and processes of its own, so that cheap requests never queue behind it, and one owner
may hold only some of them.
"""

import os
import signal
import threading
from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import cache, partial
from typing import Any, TypeVar

import anyio
import psutil
from anyio import to_process, to_thread
from fastapi import Request
from starlette.requests import ClientDisconnect
from threadpoolctl import threadpool_limits

from ridgeprobe.base.system import yield_priority
from ridgeprobe_store.errors import Unavailable

Result = TypeVar("Result")
PROCESSES, PROCESSES_AN_OWNER = 4, 2
THREADS, THREADS_AN_OWNER = 16, 8


class SideWork:
    """Used from the event loop alone, once the request's body has been read."""

    def __init__(self, niceness: int = 0) -> None:
        self._niceness = niceness
        self._processes = anyio.CapacityLimiter(PROCESSES)
        self._threads = anyio.CapacityLimiter(THREADS)
        self._owners_processes = _shares(PROCESSES_AN_OWNER)
        self._owners_threads = _shares(THREADS_AN_OWNER)

    async def in_process(
        self, request: Request, work: Callable[..., Result], *arguments: Any
    ) -> Result:
        """For work that holds the GIL, or cannot be interrupted. Abandoned, it is killed."""

        async def run() -> Result:
            task = partial(_as_child, self._niceness, partial(work, *arguments))
            async with self._owners_processes[request.scope.get("owner")]:
                return await to_process.run_sync(task, cancellable=True, limiter=self._processes)

        try:
            return await _while_connected(request, run)
        except anyio.BrokenWorkerProcess:
            raise Unavailable("a side process died") from None

    async def in_thread(
        self, request: Request, work: Callable[..., Result], *arguments: Any
    ) -> Result:
        """Abandoned, it ends at its next call of ``anyio.from_thread.check_cancelled``."""
        return await _while_connected(request, partial(self.to_its_end, request, work, *arguments))

    async def to_its_end(
        self, request: Request, work: Callable[..., Result], *arguments: Any
    ) -> Result:
        """Run in a thread, whether or not the client stays: as results that it sent must be."""
        async with self._owners_threads[request.scope.get("owner")]:
            return await to_thread.run_sync(work, *arguments, limiter=self._threads)


def _shares(most: int) -> defaultdict[str | None, anyio.Semaphore]:
    return defaultdict(lambda: anyio.Semaphore(most, fast_acquire=True))


async def _while_connected(request: Request, run: Callable[[], Awaitable[Result]]) -> Result:
    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        group.cancel_scope.cancel()

    try:
        async with anyio.create_task_group() as group:
            group.start_soon(watch)
            result = await run()
            group.cancel_scope.cancel()
            return result
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    raise ClientDisconnect


def _as_child(niceness: int, work: Callable[[], Result]) -> Result:
    _prepare(niceness)
    # Standard output carries the reply, and solvers and compilers may print.
    reply = os.dup(1)
    os.dup2(2, 1)
    try:
        return work()
    finally:
        os.dup2(reply, 1)
        os.close(reply)


@cache
def _prepare(niceness: int) -> None:
    """Leave Ctrl-C to the service, and end when it does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    service = psutil.Process(os.getppid())

    def follow() -> None:
        service.wait()
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()
    yield_priority(niceness)
    threadpool_limits(1)
