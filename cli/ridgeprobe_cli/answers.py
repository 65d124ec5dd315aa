"""A job's answer, as commands print it."""

from collections.abc import Sequence

from ridgeprobe.problem.questions import Answer
from ridgeprobe_cli.printing import printable, table

LISTED_ROWS = 20


def described(answer: Answer, inputs: Sequence[str]) -> str:
    """Return the sentence, and the leading rows of each table."""
    parts = [printable(answer.text)]
    for rows in filter(None, answer.tables(inputs)):
        parts.append(table(rows[:LISTED_ROWS]))
        if len(rows) > LISTED_ROWS:
            parts[-1] += f"\nand {len(rows) - LISTED_ROWS} more: see -o or --json"
    return "\n\n".join(parts)
