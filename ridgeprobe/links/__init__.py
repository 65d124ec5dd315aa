"""Fitted functions: the links ĝ, and the pieces that join them into f̂."""

from ridgeprobe.links.additive import AdditiveSplines
from ridgeprobe.links.grid import GridSpline, quasi_interpolant
from ridgeprobe.links.network import Networks
from ridgeprobe.links.process import Kernel, Process
from ridgeprobe.links.surface import Blend, Constant, Features, Projected, Surface

__all__ = [
    "AdditiveSplines",
    "Blend",
    "Constant",
    "Features",
    "GridSpline",
    "Kernel",
    "Networks",
    "Process",
    "Projected",
    "Surface",
    "quasi_interpolant",
]
