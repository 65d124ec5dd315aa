"""Recover a low-rank matrix from few linear measurements of it.

Every solver takes an :class:`Operator` and its measurements, and returns a :class:`Recovery`.
"""

from ridgeprobe.recovery.admira import admira
from ridgeprobe.recovery.als import als
from ridgeprobe.recovery.dantzig import dantzig, dantzig_cvxpy
from ridgeprobe.recovery.nuclear import nuclear
from ridgeprobe.recovery.operators import EntryOperator, Operator, SignOperator
from ridgeprobe.recovery.result import Recovery
from ridgeprobe.recovery.rpca import rpca
from ridgeprobe.recovery.sparcs import sparcs
from ridgeprobe.recovery.svt import svt

__all__ = [
    "EntryOperator",
    "Operator",
    "Recovery",
    "SignOperator",
    "admira",
    "als",
    "dantzig",
    "dantzig_cvxpy",
    "nuclear",
    "rpca",
    "sparcs",
    "svt",
]
