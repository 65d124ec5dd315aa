"""A Python function in processes of its own, so that it can be timed out and may crash."""

import faulthandler
import importlib
import multiprocessing
import os
import queue
import sys
import tempfile
from contextlib import suppress
from functools import reduce
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from ridgeprobe.base.arrays import Vector
from ridgeprobe.base.system import kill, lead_own_group
from ridgeprobe.client.children import Children, failure
from ridgeprobe.client.fingerprint import Identity, file_fingerprint, fingerprint
from ridgeprobe.client.signature import Signature
from ridgeprobe.client.simulators import (
    RunFailed,
    Simulator,
    SimulatorUnavailable,
    Task,
    describe,
    seeded,
)
from ridgeprobe.errors import InvalidInput


def _load(target: str) -> Any:
    module, _, name = target.rpartition(":")
    sys.path.insert(0, str(Path.cwd()))
    path = Path(module if module.endswith(".py") else f"{module}.py")
    if module.endswith(".py"):
        sys.path.insert(0, str(path.absolute().parent))
        module = path.stem
    loaded = importlib.import_module(module)
    if path.is_file() and Path(getattr(loaded, "__file__", None) or "").resolve() != path.resolve():
        raise ImportError(f"another module is called {module} too: rename {path}")
    function = reduce(getattr, name.split("."), loaded)
    if not callable(function):
        raise TypeError(f"{name} is not a function")
    return function


def _serve(target: str, pipe: Connection, log: Path) -> None:
    """Answer each point with (error, result). The first answer is the function's fingerprint."""
    lead_own_group()
    with log.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    faulthandler.enable()
    try:
        function = _load(target)
    except (Exception, SystemExit) as error:
        pipe.send((describe(error), None))
        return
    with suppress(EOFError, ConnectionError):
        pipe.send((None, fingerprint(function)))
        call = seeded(function)
        while True:
            point, seed = pipe.recv()
            os.truncate(log, 0)
            try:
                pipe.send((None, call(point, seed)))
            except (Exception, SystemExit) as error:
                sys.stderr.flush()
                pipe.send((describe(error), None))


class _Child:
    def __init__(self, target: str) -> None:
        context = multiprocessing.get_context("spawn")
        handle, name = tempfile.mkstemp(prefix="ridgeprobe-", suffix=".log")
        os.close(handle)
        self.log, (self.pipe, theirs) = Path(name), context.Pipe()
        self.process = context.Process(target=_serve, args=(target, theirs, self.log))
        self.process.start()
        self.pid = self.process.pid or 0
        theirs.close()

    def end(self) -> None:
        if self.process.exitcode is None:
            kill(self.pid)
            self.process.kill()
        self.process.join()
        with suppress(OSError):
            self.log.unlink()


class Isolated(Simulator):
    def __init__(self, target: str, timeout: float | None = None) -> None:
        if not all(target.rpartition(":")):
            raise InvalidInput(
                f"--python: write {target!r} as module:function, or file.py:function"
            )
        self._target, self._timeout = target, timeout
        module = target.rpartition(":")[0]
        file = module if module.endswith(".py") else f"{module.replace('.', '/')}.py"
        self._code = file_fingerprint(Path(file))
        self._fingerprint: tuple[str, list[str]] = "", []
        self._idle: queue.SimpleQueue[_Child] = queue.SimpleQueue()
        self._all: set[_Child] = set()
        self._children = Children()

    @property
    def identity(self) -> Identity:
        return Identity([str(Path.cwd()), self._target, self._code], *self._fingerprint)

    def check(self, signature: Signature) -> None:
        self._idle.put(self._take())

    def _take(self) -> _Child:
        with suppress(queue.Empty):
            return self._idle.get_nowait()
        self._all.add(child := _Child(self._target))
        try:
            self._fingerprint = self._answer(child, None, None)
        except RunFailed as error:
            self._discard(child)
            raise SimulatorUnavailable(f"cannot load {self._target}: {error}") from None
        return child

    def _answer(
        self, child: _Child, arguments: tuple[Vector, int] | None, timeout: float | None
    ) -> Any:
        try:
            with self._children.tracking(child.pid):
                if arguments:
                    child.pipe.send(arguments)
                if not child.pipe.poll(timeout):
                    raise failure(f"timed out after {timeout:g} s", child.log)
                error, result = child.pipe.recv()
        except (EOFError, ConnectionError):
            child.process.join()
            raise failure(self._children.explain(child.process.exitcode or 0), child.log) from None
        except RunFailed:
            self._discard(child)
            raise
        if error:
            raise failure(error, child.log)
        return result

    def run(self, task: Task, signature: Signature) -> Any:
        child, point = self._take(), signature.coding.decode(task.point)
        try:
            return self._answer(child, (point, task.seed), self._timeout)
        finally:
            if child.process.is_alive():
                self._idle.put(child)
            else:
                self._discard(child)

    def _discard(self, child: _Child) -> None:
        self._all.discard(child)
        child.end()

    def stop(self) -> None:
        self._children.stop()
        for child in self._all.copy():
            self._discard(child)
