"""Low-rank matrix recovery."""

from ridgeprobe.subspace.recovery import (
    EntryOperator,
    Operator,
    Recovery,
    SignOperator,
    admira,
    als,
    dantzig,
    dantzig_cvxpy,
    nuclear,
    rpca,
    sparcs,
    svt,
)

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
