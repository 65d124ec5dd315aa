"""Recover a low-rank matrix from few linear measurements of it.

Every solver takes an :class:`Operator` and its measurements, and returns a :class:`Recovery`.
"""

from ridgeprobe.subspace.recovery.admira import admira
from ridgeprobe.subspace.recovery.als import als
from ridgeprobe.subspace.recovery.dantzig import dantzig, dantzig_cvxpy
from ridgeprobe.subspace.recovery.nuclear import nuclear
from ridgeprobe.subspace.recovery.operators import EntryOperator, Operator, SignOperator
from ridgeprobe.subspace.recovery.result import Recovery
from ridgeprobe.subspace.recovery.rpca import rpca
from ridgeprobe.subspace.recovery.sparcs import sparcs
from ridgeprobe.subspace.recovery.svt import svt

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
