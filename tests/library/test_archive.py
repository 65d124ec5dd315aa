import ast
import gc
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ridgeprobe.base import archive

ARRAY = np.arange(6.0).reshape(2, 3)


@pytest.fixture
def switching_threads():
    """Collect garbage at every allocation, and let other threads run if it is in mid-parse."""

    def pause(*_):
        if sys._getframe(1).f_code is ast.parse.__code__:
            time.sleep(1e-3)

    thresholds = gc.get_threshold()
    gc.callbacks.append(pause)
    gc.set_threshold(1, 10**6, 10**6)
    yield
    gc.set_threshold(*thresholds)
    gc.callbacks.remove(pause)


@pytest.mark.parametrize(
    "read",
    [
        lambda: archive.read_npy(archive.write_npy(ARRAY)),
        lambda: archive.read_reply(archive.write_npz({"a": ARRAY}))["a"],
    ],
    ids=["request", "reply"],
)
def test_threads_read_arrays_at_once(read, switching_threads):
    def nested(depth):
        return nested(depth - 1) if depth else read()

    with ThreadPoolExecutor(8) as pool:
        assert all(np.array_equal(found, ARRAY) for found in pool.map(nested, range(64)))
