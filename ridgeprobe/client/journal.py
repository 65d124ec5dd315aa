"""What an evaluator writes to its own disk, so that a crash costs no finished run.

A journal is a file of JSON lines, locked while its writer lives. One that is not locked was left
by an interrupted evaluator. Its first line is ``{"version": 2}``; version 1 has no such line, and
no ``details``, and no ``batch`` beside a run. Every other line has one of these forms:

- ``{"ask": KEY, "terms": {…}}`` before a batch is asked for, ``{"ask": KEY, "batch": ID}`` once it
  is held, and ``{"closed": KEY}`` when all its results are posted;
- ``{"id": 7, "value": […], "error": null, "gradient": null, "batch": ID}`` for a run, and
  ``{"posted": [7]}`` once the service has it;
- ``{"job": ID, "simulator": DIGEST, "details": DIGEST}`` in the file that lets ``learn`` find
  its job again.
"""

import os
import secrets
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import orjson
from filelock import FileLock, Timeout

from ridgeprobe.client.transport import Json, encode
from ridgeprobe.errors import InvalidInput

VERSION = 2


class Journal:
    def __init__(self, path: Path) -> None:
        """Lock ``path``, or raise ``filelock.Timeout`` if a live process has it."""
        self.path, self._writing = path, threading.Lock()
        self._lock = FileLock(path.with_suffix(".lock"), thread_local=False)
        self._lock.acquire(blocking=False)
        self._file = path.open("ab", buffering=0)

    @classmethod
    def start(cls, directory: Path, name: str) -> "Journal":
        directory.mkdir(parents=True, exist_ok=True)
        journal = cls(directory / f"{name}-{secrets.token_hex(6)}.jsonl")
        journal.write({"version": VERSION})
        return journal

    @classmethod
    def abandoned(cls, directory: Path, name: str) -> Iterator["Journal"]:
        for path in sorted(directory.glob(f"{name}-*.jsonl")):
            with suppress(Timeout):
                yield cls(path)

    def entries(self) -> list[Json]:
        found = []
        for line in self.path.read_bytes().splitlines():
            # A crash can tear a line, but never one that had been reported as written.
            with suppress(orjson.JSONDecodeError):
                found.append(orjson.loads(line))
        if any(entry.get("version", 1) > VERSION for entry in found):
            raise InvalidInput(f"{self.path} was written by a newer ridgeprobe: upgrade to read it")
        return [entry for entry in found if "version" not in entry]

    def write(self, entry: Json) -> None:
        with self._writing:
            if not self._file.closed:
                # The newline comes first, to end any torn line.
                line = b"\n" + encode(entry)
                while line:
                    line = line[self._file.write(line) :]

    def sync(self) -> None:
        with self._writing:
            if not self._file.closed:
                os.fsync(self._file.fileno())

    def close(self, keep: bool) -> None:
        with self._writing:
            self._file.close()
        if not keep:
            self.path.unlink(missing_ok=True)
            # Windows refuses while the lock is held, and there filelock removes it.
            with suppress(OSError):
                Path(self._lock.lock_file).unlink()
        self._lock.release()


def unfinished(entries: list[Json]) -> tuple[list[Json], list[Json]]:
    """Return the runs that were not posted, and the asks that were not closed."""
    runs: dict[int, Json] = {}
    asks: dict[str, Json] = {}
    for entry in entries:
        if "id" in entry:
            runs[entry["id"]] = entry
        elif "ask" in entry:
            asks[entry["ask"]] = asks.get(entry["ask"], {}) | entry
        for id_ in entry.get("posted", ()):
            runs.pop(id_, None)
        asks.pop(entry.get("closed", ""), None)
    return list(runs.values()), list(asks.values())
