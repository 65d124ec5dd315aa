"""Why runs failed, grouped by cause."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from pydantic import BaseModel, Field

LISTED_CAUSES, LISTED_IDS = 10, 10
DISBELIEVED = "its value was taken to mean failure"
UNEXPLAINED = "no cause was given"
# A code, as in `ERROR 1017` or `E1017`, tells causes apart. Other numbers and paths do not.
_INCIDENTAL = re.compile(
    r"(?P<code>(?i:\b(?:code|signal|err(?:or|no)?|status))[ :=#(\[]{0,3}-?\d+\b(?!\.\d)"
    r"|\b[A-Z]{1,3}-?\d{3,}\b)|[/\\][^\s;]*|0x[\da-f]+|[-+]?\d[\d.]*(?:[edED][-+]?\d+)?"
)
_STREAMS = re.compile(r"; std(?:out|err) ends: ")
_TROUBLE = re.compile(r"error|fatal|exception|fail", re.I)
# What programs say last, whatever went wrong.
_FAREWELL = re.compile(r"abort|exit|stop|terminat|quit|\bsee\b|elapsed|finished|^\W*$", re.I)


class Cause(BaseModel):
    message: str = Field(description="The latest such run's error, in the simulator's own words.")
    count: int
    ids: list[int] = Field(description="The first few of the runs.")
    outputs: list[str] = Field(description="The outputs that they lack.")


def _kind(message: str) -> frozenset[str]:
    """Return the lines that state the cause: a stream's last before any farewell, and any error."""
    lines: set[str] = set()
    for part in _STREAMS.split(_INCIDENTAL.sub(lambda found: found["code"] or "#", message)):
        own = [re.sub(r"(#\W*)+", "#", line).strip() for line in part.strip().splitlines()]
        lines.update(filter(_TROUBLE.search, own))
        for line in reversed(own):
            lines.add(line)
            if not _FAREWELL.search(line):
                break
    return frozenset(lines)


def grouped(failures: Iterable[tuple[int, str | None, Sequence[str]]]) -> list[Cause]:
    """Take each failed run's id, error and missing outputs. The commonest cause comes first."""
    groups = defaultdict(list)
    for id_, error, outputs in failures:
        groups[_kind(error or ""), tuple(outputs)].append((id_, error))
    return [
        Cause(
            message=runs[-1][1] or UNEXPLAINED,
            count=len(runs),
            ids=[id_ for id_, _ in runs[:LISTED_IDS]],
            outputs=list(outputs),
        )
        for (_, outputs), runs in sorted(groups.items(), key=lambda group: -len(group[1]))
    ][:LISTED_CAUSES]
