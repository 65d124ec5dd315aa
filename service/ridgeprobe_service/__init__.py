"""The HTTP service. Internal: its public face is the routes in ``openapi/``."""
