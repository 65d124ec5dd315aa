"""Fitting Bayesian neural networks."""
