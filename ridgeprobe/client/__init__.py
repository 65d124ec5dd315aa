"""The HTTP client, and the adapters that run simulators for it. Nothing here loads SciPy."""
