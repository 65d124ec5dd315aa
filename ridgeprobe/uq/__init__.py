"""Uncertainty quantification: what a posterior implies, asked of it in the simulator's place."""
