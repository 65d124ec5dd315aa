"""The words of an expression, and refusals that point at one."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ridgeprobe.base import limits

TOKEN = re.compile(
    r"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
    |(?P<word>[^\W\d]\w*)
    |`(?P<quoted>[^`]+)`
    |(?P<level>'[^']*'|"[^"]*")
    |(?P<sign>\*\*|&&|\|\||[<>=!]=|\S)""",
    re.VERBOSE,
)
# Signs as a word processor sets them.
PLAIN_SIGNS = {"−": "-", "×": "*", "·": "*", "≤": "<=", "≥": ">="}
# A refusal quotes this many characters on each side of the place.
CONTEXT = 30


class Token(NamedTuple):
    """Its ``kind`` is a group of ``TOKEN``, or ``end``. It spans ``start`` to ``end``."""

    kind: str
    text: str
    start: int
    end: int


class Refusal(ValueError):
    """Something is wrong from the character ``start`` on."""

    def __init__(self, cause: str, start: int) -> None:
        super().__init__(cause)
        self.start = start

    def within(self, text: str, field: str) -> ValueError:
        first, last = max(self.start - CONTEXT, 0), self.start + CONTEXT
        excerpt = ("…" if first else "") + text[first:last] + ("…" if last < len(text) else "")
        return ValueError(f"{field}: at character {self.start + 1} of {excerpt!r}, {self}")


def tokens_of(text: str) -> Iterator[Token]:
    if len(text) > limits.EXPRESSION_LENGTH:
        cause = f"it goes on past the {limits.EXPRESSION_LENGTH} characters that it may have"
        raise Refusal(cause, limits.EXPRESSION_LENGTH)
    for found in TOKEN.finditer(text):
        kind = found.lastgroup or ""
        word = PLAIN_SIGNS.get(found[kind], found[kind]) if kind == "sign" else found[kind]
        yield Token(kind, word, *found.span())
    yield Token("end", "", len(text), len(text))


def mentioned(texts: Iterable[str], names: Sequence[str]) -> list[str]:
    """Return those of the ``names`` that these expressions hold."""
    words: list[str] = []
    for text in texts:
        tokens = [] if text in names else list(tokens_of(text))
        words += [
            token.text
            for token, following in pairwise(tokens)
            if token.kind == "quoted" or (token.kind == "word" and following.text != "(")
        ] or [text]
    return [word for word in dict.fromkeys(words) if word in names]
