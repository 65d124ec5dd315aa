"""Fitting Gaussian processes: `single.py` fits one column, and `shared.py` any number."""
