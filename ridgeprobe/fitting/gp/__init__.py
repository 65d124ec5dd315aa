"""Fitting a Gaussian process."""
