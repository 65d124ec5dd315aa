"""FastAnchorWords (Arora et al., 2013)."""

from ridgeprobe.subspace.anchors import (
    AnchorInputs,
    anchor_inputs,
    convex_coefficients,
    fast_anchor_words,
    robustness,
)

__all__ = [
    "AnchorInputs",
    "anchor_inputs",
    "convex_coefficients",
    "fast_anchor_words",
    "robustness",
]
