"""Plumbing that every folder shares: array types, limits, strict fields, archives, containers."""
