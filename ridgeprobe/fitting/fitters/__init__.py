"""The ways to fit observations. `fitter.py` is the seam, and `roster.py` lists who competes."""
