"""Transmission losses of the IEEE 30-bus grid against its 20 loads, solved by PYPOWER.

Run as a program, it reads one load a line and prints the losses; `--inputs` prints the inputs.
"""

import sys

import numpy as np
from pypower.api import case30, ppoption, runpf
from pypower.idx_brch import PF, PT
from pypower.idx_bus import BUS_I, PD, QD

CASE = case30()
LOADED = CASE["bus"][:, PD] > 0


def losses(loads):
    """Return the losses in MW, for loads in MW at their usual power factors."""
    bus = CASE["bus"].copy()
    bus[LOADED, QD] *= loads / bus[LOADED, PD]
    bus[LOADED, PD] = loads
    result, converged = runpf({**CASE, "bus": bus}, ppoption(VERBOSE=0, OUT_ALL=0))
    if not converged:
        raise RuntimeError("the power flow did not converge")
    return result["branch"][:, [PF, PT]].sum()


if __name__ == "__main__":
    if "--inputs" in sys.argv:
        print("name,distribution,mean,std")
        for number, load in CASE["bus"][LOADED][:, [BUS_I, PD]]:
            print(f"bus{number:.0f},lognormal,{load:g},{0.2 * load:g}")
    else:
        print(losses(np.loadtxt(sys.stdin)))
