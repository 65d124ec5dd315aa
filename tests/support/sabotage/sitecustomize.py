"""On a test deployment's PYTHONPATH: makes the steps of jobs with certain names misbehave."""

import ctypes
import os
import signal
import sys
from importlib.machinery import PathFinder
from pathlib import Path


def _sabotaged(step):
    def run(spec, runs, *rest):
        kind, _, path = (spec.name or "").partition(":")
        if runs.asked and kind == "raise":
            raise ArithmeticError("the step went wrong")
        if runs.asked and kind == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if runs.asked and kind == "hold" and not Path(path).exists():
            # Only the first such step waits, and as LAPACK does: without letting go of the GIL.
            Path(path).write_text(str(os.getpid()))
            while not Path(f"{path}.go").exists():
                ctypes.PyDLL(None).sleep(1)
        return step(spec, runs, *rest)

    return run


class _Finder:
    @staticmethod
    def find_spec(name, path, target=None):
        if name != "ridgeprobe_worker.advance":
            return None
        spec = PathFinder.find_spec(name, path)
        load = spec.loader.exec_module

        def exec_module(module):
            load(module)
            module.step = _sabotaged(module.step)

        spec.loader.exec_module = exec_module
        return spec


sys.meta_path.insert(0, _Finder)
