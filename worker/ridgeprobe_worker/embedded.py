"""Workers for one machine: supervised child processes that poll the database."""

import multiprocessing
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from multiprocessing.process import BaseProcess

import structlog

from ridgeprobe.base.system import yield_priority
from ridgeprobe_store import claims
from ridgeprobe_store.errors import Unavailable
from ridgeprobe_store.processes import follow_parent, start_logging
from ridgeprobe_store.settings import Settings

log = structlog.get_logger(__name__)
# A child polls quickly for a while after it last had work.
BUSY_POLL, IDLE_POLL, BUSY_SECONDS = 0.025, 0.2, 10
RESTART_SECONDS, GRACE_SECONDS = 0.5, 5


def _work(settings: Settings) -> None:
    follow_parent()
    yield_priority(settings.niceness)
    start_logging(settings.log_level)
    # Only children pay for importing the numerical code.
    from ridgeprobe_worker.advance import Worker

    with closing(Worker(settings)) as worker:
        signal.signal(signal.SIGTERM, _leave)
        last_work = time.monotonic()
        while True:
            with suppress(Unavailable):
                for job in claims.due(worker.database, 1):
                    worker.advance(job)
                    last_work = time.monotonic()
            time.sleep(BUSY_POLL if time.monotonic() - last_work < BUSY_SECONDS else IDLE_POLL)


def _leave(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.exit()


@contextmanager
def supervised(settings: Settings) -> Iterator[None]:
    """Keep ``settings.workers`` children running until the block ends."""
    stop = threading.Event()

    def start() -> BaseProcess:
        child = multiprocessing.get_context("spawn").Process(target=_work, args=(settings,))
        child.start()
        return child

    def supervise() -> None:
        while not stop.wait(RESTART_SECONDS):
            for index, child in enumerate(children):
                if child.exitcode is not None:
                    log.warning("worker_ended", pid=child.pid, code=child.exitcode)
                    with suppress(OSError):
                        children[index] = start()

    children = [start() for _ in range(settings.workers)]
    supervisor = threading.Thread(target=supervise, daemon=True)
    supervisor.start()
    try:
        yield
    finally:
        stop.set()
        supervisor.join()
        for child in children:
            child.terminate()
        for child in children:
            child.join(GRACE_SECONDS)
            child.kill()
