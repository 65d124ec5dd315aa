"""The cost of a small fit, beside the first release's. It needs the checkout's git history."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import simulators
from benchmarks.compare import design, setting
from benchmarks.running import nrmse

RELEASE, ROOT = "24ff4b0", Path(__file__).parents[2]
# Run in a folder, this uses that folder's package. It fits 100 runs, and then 5 more.
FITS = """
import json, sys, time
import ridgeprobe
lower, upper, points, values, tests = json.load(sys.stdin)
first = {"points": points[:100], "values": values[:100]}
learner = ridgeprobe.Learner(ridgeprobe.Box(lower, upper), 0, seed=0, observations=first)
def timed():
    start, model = time.process_time(), learner.model
    return time.process_time() - start, model.predict(tests).tolist()
fit = timed()
learner.observe(points[100:], values[100:])
json.dump([fit, timed()], sys.stdout)
"""


def _fits(folder, make, seed):
    """Return the processor seconds and the error of the fit, and of the refit."""
    (_, box, tests, true), (points, values) = setting(make), design(make, 105, seed)
    given = json.dumps([box.lower, box.upper, points.tolist(), values.tolist(), tests.tolist()])
    printed = subprocess.check_output(
        [sys.executable, "-c", FITS], input=given.encode(), cwd=folder
    )
    return [(seconds, nrmse(np.array(found), true)) for seconds, found in json.loads(printed)]


def small_fit():
    with tempfile.TemporaryDirectory() as old:
        files = subprocess.check_output(["git", "archive", RELEASE, "ridgeprobe"], cwd=ROOT)
        subprocess.run(["tar", "x"], input=files, cwd=old, check=True)
        for make in (simulators.airfoil, simulators.welch):
            found = [[_fits(folder, make, seed) for folder in (ROOT, old)] for seed in range(3)]
            (fit, refit), (then, _) = np.exp(np.log(found).mean(axis=0))
            yield (
                f"fit: {make.__name__}, 100 runs, d = 20",
                f"{fit[0] / then[0]:.2f}× the processor time of {RELEASE} ({fit[0]:.1f} s), and "
                f"{fit[1] / then[1]:.2f}× its error; 5 more take {refit[0] / fit[0]:.2f}× that",
            )
