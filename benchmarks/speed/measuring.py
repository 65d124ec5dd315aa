"""Timers and a memory gauge."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from tests.support.servers import family


def times(action, repeats):
    spans = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        spans.append(time.perf_counter() - start)
    return np.array(spans)


def best(*actions, repeats=5):
    """Return each action's least time. They take turns, so that all meet the same conditions."""
    return np.min([[times(action, 1)[0] for action in actions] for _ in range(repeats)], axis=0)


def _alone(function, *arguments):
    with threadpool_limits(1):
        (seconds,) = times(lambda: function(*arguments), 1)
    return seconds, own_peak()


def own_peak():
    return _peak("self")


def _peak(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 2**20


def in_new_process(function, *arguments):
    """Return the seconds that a call takes on one core, and its process's peak memory in GiB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_alone, function, *arguments).result()


def processor_seconds(deployment):
    """Return the processor time that the service and its workers have used so far."""
    return sum(sum(process.cpu_times()[:4]) for process in family(deployment.service.pid))


def largest_peak(deployment):
    """Return the peak memory, in GiB, of the deployment's hungriest process."""
    return max(_peak(process.pid) for process in family(deployment.service.pid))
