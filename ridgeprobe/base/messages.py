"""Wording that error messages share. It imports nothing heavy, so the client can use it."""

from collections.abc import Iterable


def listed(items: Iterable[object], most: int = 8) -> str:
    """Join the first few ``items`` for a message, and count the rest."""
    texts = list(map(str, items))
    first = ", ".join(texts[:most])
    return f"{first} and {len(texts) - most} more" if len(texts) > most else first
