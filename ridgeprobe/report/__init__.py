"""Showing a model: its plots, its page, and how far to trust it."""
