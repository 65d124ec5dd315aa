"""Keeps a worker's claim alive from another process, since LAPACK calls can hold the GIL.

The worker writes a line whenever its claim changes. The end of that stream means it is gone.
"""

import json
import os
import queue
import secrets
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import astuple

import psutil

from ridgeprobe_store import claims
from ridgeprobe_store.claims import Claim
from ridgeprobe_store.database import Database
from ridgeprobe_store.errors import Unavailable
from ridgeprobe_store.settings import Settings

BEATS_PER_CLAIM = 4


class Heartbeat:
    def __init__(self, settings: Settings) -> None:
        self._terms: list[object] = [os.getpid(), settings.url, settings.worker_name]
        self._terms += [settings.claim_seconds, settings.step_seconds]
        self._start()

    def _start(self) -> None:
        command = [sys.executable, "-P", "-m", __name__]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, text=True)
        self._write(self._terms)

    def _write(self, message: object) -> None:
        # Without a heartbeat a long step loses its claim, and the fence keeps that safe.
        with suppress(BrokenPipeError):
            print(json.dumps(message), file=self._process.stdin, flush=True)

    @contextmanager
    def beating(self, claim: Claim) -> Iterator[None]:
        if self._process.poll() is not None:
            self._start()
        self._write(astuple(claim))
        try:
            yield
        finally:
            self._write(None)

    def close(self) -> None:
        self._process.communicate()


def _beat(pid: int, url: str, group: str, claim_seconds: float, step_seconds: float) -> None:
    lines: queue.Queue[str] = queue.Queue()

    def listen() -> None:
        for line in sys.stdin:
            lines.put(line)
        lines.put("")

    threading.Thread(target=listen, daemon=True).start()
    database = Database(url)
    name = f"{group}/{secrets.token_hex(8)}"
    worker = psutil.Process(pid)
    claim, claimed_at, next_beat = None, 0.0, 0.0
    cause = "its worker died, perhaps for lack of memory"
    while True:
        with suppress(queue.Empty):
            if not (line := lines.get(timeout=max(next_beat - time.monotonic(), 0))):
                break
            held = json.loads(line)
            claim, claimed_at = held and Claim(*held), time.monotonic()
        if time.monotonic() < next_beat:
            continue
        next_beat = time.monotonic() + claim_seconds / BEATS_PER_CLAIM
        with suppress(Unavailable, psutil.NoSuchProcess):
            if claim and time.monotonic() - claimed_at > step_seconds:
                cause = f"it took over {step_seconds:g} s (RIDGEPROBE_STEP_SECONDS)"
                worker.kill()
            elif worker.status() != psutil.STATUS_STOPPED:
                if claim:
                    claims.prolong(database, claim, claim_seconds)
                claims.report_alive(database, name, claim_seconds)
    with suppress(Unavailable):
        if claim:
            claims.abandon(database, claim, cause)
        claims.report_alive(database, name, 0)
    database.close()


if __name__ == "__main__":
    for ignored in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ignored, signal.SIG_IGN)
    if terms := sys.stdin.readline():
        with suppress(psutil.NoSuchProcess):
            _beat(*json.loads(terms))
