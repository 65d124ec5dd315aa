"""The demonstration: a small flow solver, learnt through the service."""
