"""Telling when two spellings are one name."""

import re
import unicodedata

from ridgeprobe.base.names import IN_A_NAME
from ridgeprobe.tables.numbers import Cell, text_of


def fold(name: Cell) -> str:
    """Drop what differs between spellings of one name: case, spacing and punctuation."""
    return re.sub(r"[\s_\-.:*%]+", "", unicodedata.normalize("NFKC", text_of(name)).casefold())


def bare(name: Cell) -> str:
    """As :func:`fold`, and without a unit in brackets."""
    return fold(IN_A_NAME.sub("", text_of(name)))


def level_key(text: str) -> str:
    """Levels that differ only in case or spacing are one. Punctuation counts, as in +45 and -45."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def shown(text: str, most: int = 40) -> str:
    """Quote a user's text in a message: short, on one line, and unable to drive a terminal."""
    return repr(text if len(text) <= most else f"{text[: most - 1]}…")
