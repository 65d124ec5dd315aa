"""Why runs failed, grouped by cause."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from pydantic import BaseModel, Field

# Messages are of one cause if they start and end alike for this long, but for numbers and paths.
LETTERS = 60
LISTED_CAUSES, LISTED_IDS = 10, 10
DISBELIEVED = "its value was taken to mean failure"
UNEXPLAINED = "no cause was given"
_INCIDENTAL = re.compile(r"[/\\]\S*|(?<!code )(?<!signal )-?(?<!\d)\d[\d.]*(?:e[-+]?\d+)?")


class Cause(BaseModel):
    message: str = Field(description="The latest such run's error, in the simulator's own words.")
    count: int
    ids: list[int] = Field(description="The first few of the runs.")
    outputs: list[str] = Field(description="The outputs that they lack.")


def _kind(message: str) -> tuple[str, str]:
    head = message.partition("; stderr ends:")[0]
    last = message.strip().rpartition("\n")[2]
    return _INCIDENTAL.sub("#", head)[:LETTERS], _INCIDENTAL.sub("#", last)[-LETTERS:]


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
