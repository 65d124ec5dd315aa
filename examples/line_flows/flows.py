"""PYPOWER's active flow on the 41 lines of the IEEE 30-bus case, as a function of its 20 loads."""

import numpy as np
from pypower.api import case30, ppoption, runpf
from pypower.idx_brch import PF
from pypower.idx_bus import PD

LOADED = np.flatnonzero(case30()["bus"][:, PD] > 0)


def flows(loads):
    case = case30()
    case["bus"][LOADED, PD] = loads
    result, converged = runpf(case, ppoption(VERBOSE=0, OUT_ALL=0))
    return result["branch"][:, PF] if converged else None


if __name__ == "__main__":
    print("name,distribution,mean,std")
    for bus, load in zip(LOADED, case30()["bus"][LOADED, PD], strict=True):
        print(f"bus{bus + 1},lognormal,{load},{0.3 * load:.3g}")
