"""Time out a request to a server that may keep it waiting behind others.

Waiting is no failure of a point. So a request's clock starts only when none that was sent before
it is still out, and starts again whenever one that may have been ahead of it is answered.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ridgeprobe.client.simulators import RunFailed, SimulatorUnavailable

Answer = TypeVar("Answer")
# Requests sent within this many seconds of each other may arrive in either order.
RACE_SECONDS = 1.0
TICK_SECONDS = 0.05


@dataclass(eq=False)
class _Request:
    sent: float = field(default_factory=time.monotonic)
    since: float = field(default_factory=time.monotonic)
    answer: Future[Any] = field(default_factory=Future)
    abandoned: bool = False


class Queue:
    """``patience`` is how long a server may stay busy with a request that has timed out."""

    def __init__(self, timeout: float, patience: float) -> None:
        self._timeout, self._patience = timeout, max(patience, timeout)
        self._out: list[_Request] = []
        self._lock = threading.Lock()
        # Whether the server has been seen to answer others while an abandoned request ran on.
        self._concurrent = False

    def call(self, send: Callable[[], Answer]) -> Answer:
        with self._lock:
            self._out.append(request := _Request())
        threading.Thread(target=self._send, args=(request, send), daemon=True).start()
        while not wait([request.answer], TICK_SECONDS).done:
            with self._lock:
                if request in self._out:
                    self._check(request)
        answer: Answer = request.answer.result()
        return answer

    def _send(self, request: _Request, send: Callable[[], object]) -> None:
        try:
            request.answer.set_result(send())
        except Exception as error:
            request.answer.set_exception(error)
        with self._lock:
            if not (request.abandoned and self._concurrent):
                self._restart_those_behind(request)
            earlier = self._out[: self._out.index(request)]
            self._concurrent |= any(other.abandoned for other in earlier)
            self._out.remove(request)

    def _restart_those_behind(self, request: _Request) -> None:
        for other in self._out:
            if other.sent > request.sent - RACE_SECONDS:
                other.since = time.monotonic()

    def _check(self, request: _Request) -> None:
        earlier = self._out[: self._out.index(request)]
        ahead = [other for other in earlier if not (other.abandoned and self._concurrent)]
        waited = time.monotonic() - request.since
        if not ahead and waited > self._timeout:
            request.abandoned = True
            self._restart_those_behind(request)
            raise RunFailed(f"timed out after {self._timeout:g} s")
        if ahead and all(other.abandoned for other in ahead) and waited > self._patience:
            raise SimulatorUnavailable(
                "the server is still busy with a run that timed out: restart it, and resume"
            )
