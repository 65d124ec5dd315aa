"""The processes that runs are made in. Whatever one of them starts ends with it."""

import re
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ridgeprobe.base.system import HANG_UP, kill
from ridgeprobe.client.simulators import RunFailed

STDERR_BYTES, STDOUT_BYTES = 1100, 500
# A scheduler signals the evaluator and its simulators together, in no set order.
SIGNAL_GRACE = 2.0


def tail(path: Path, size: int) -> str:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - size, 0))
        return file.read().decode("utf-8-sig", errors="replace")


def failure(cause: str, stderr: Path, stdout: Path | None = None) -> RunFailed:
    """Add the program's last words. Many a solver prints its errors to standard output."""
    for name, path, size in (("stdout", stdout, STDOUT_BYTES), ("stderr", stderr, STDERR_BYTES)):
        last = tail(path, size).strip() if path and path.exists() else ""
        if path and last and path.stat().st_size > size:
            last = last.partition("\n")[2] or last
        if last and (name == "stderr" or re.search(r"[^\W\d]{2}", last)):
            cause += f"; {name} ends: {last}"
    return RunFailed(cause)


class Children:
    def __init__(self) -> None:
        self._leaders: set[int] = set()
        self._stopped = threading.Event()

    @contextmanager
    def tracking(self, leader: int) -> Iterator[None]:
        self._leaders.add(leader)
        try:
            if self._stopped.is_set():
                kill(leader)
            yield
        except BaseException:
            kill(leader)
            raise
        finally:
            self._leaders.discard(leader)

    def explain(self, code: int) -> str:
        if code >= 0:
            return f"exited with code {code}"
        if -code in (signal.SIGTERM, signal.SIGINT, HANG_UP):
            self._stopped.wait(SIGNAL_GRACE)
        return f"ended by signal {-code} ({signal.strsignal(-code)})"

    def stop(self) -> None:
        self._stopped.set()
        for leader in self._leaders.copy():
            kill(leader)
