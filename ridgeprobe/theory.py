"""Tyagi and Cevher's bounds."""

from ridgeprobe.subspace.theory import Bounds, dantzig_bound, paper_bounds

__all__ = ["Bounds", "dantzig_bound", "paper_bounds"]
