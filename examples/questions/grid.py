"""Three questions of PYPOWER's AC power flow on the IEEE 9-bus case."""

import numpy as np
from pypower.api import case9, ppoption, runpf
from pypower.idx_brch import PF, PT
from pypower.idx_bus import PD
from pypower.idx_gen import PG

LOADED = [4, 6, 8]


def _solve(loads=(90, 100, 125), outputs=(163, 85)):
    case = case9()
    case["bus"], case["gen"] = case["bus"].astype(float), case["gen"].astype(float)
    case["bus"][LOADED, PD], case["gen"][1:, PG] = loads, outputs
    result, converged = runpf(case, ppoption(VERBOSE=0, OUT_ALL=0))
    if not converged:
        raise RuntimeError("the power flow did not converge")
    return result


def dispatch(outputs):
    """Return the losses in MW, and what the first generator must then supply."""
    result = _solve(outputs=outputs)
    return {"losses": result["branch"][:, [PF, PT]].sum(), "slack": result["gen"][0, PG]}


def plan(inputs):
    """The same, with the three loads as inputs too."""
    result = _solve(loads=inputs[2:], outputs=inputs[:2])
    return {"losses": result["branch"][:, [PF, PT]].sum(), "slack": result["gen"][0, PG]}


def flows(inputs):
    """Return the nine lines' flows in MW, given three loads and the second generator's output."""
    return _solve(inputs[:3], outputs=(inputs[3], 85))["branch"][:, PF]


if __name__ == "__main__":
    # Three experiments, at loads of 75, 120 and 140 MW, with meters that are good to 1 MW.
    rng = np.random.default_rng(0)
    print("generator2,entry,flow")
    for output in (100, 160, 220):
        for line, reading in enumerate(rng.normal(flows([75, 120, 140, output]))):
            print(f"{output},{line},{reading:.2f}")
