"""What the other columns of a table say about each run's results: that it failed, and why."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from ridgeprobe.base.arrays import Matrix
from ridgeprobe.tables.names import fold, shown
from ridgeprobe.tables.numbers import candidates, is_number, text_of
from ridgeprobe.tables.table import Table

SOUND = re.compile(
    r"ok(ay)?|done|good|success(ful)?|succeeded|completed?|converged|finished|pass(ed)?|valid"
    r"|(no|0)errors?"
)
# What `ridgeprobe runs` writes beside a point that has no result yet.
OPEN = ("", "waiting", "leased")
NO_ERROR = ("", "none", "null", "na", "n/a", "<na>", "#n/a", "nan", "no", "false", "0")
TROUBLE = re.compile(
    r"fail|(?<!no )(?<!\b0 )(?<!without )error|crash|diverg|abort|(?<!s)kill|timed? ?out|invalid"
    r"|exception|singular|segfault"
    r"|(?:not?|un|non|n't)[ _-]?(?:converg|finish|complete|valid)|out of memory|cancel|do not use",
    re.I,
)
VERDICT_NAME = re.compile(
    r"(is|has)?(converged|success|succeeded|ok|valid|failed|failure|crashed|diverged)"
    r"|(run|solver|exit|job)?status|(exit|return|error)(code|flag)"
)
# A column's name and cell, joined by `=`, that leave no doubt even if every row has them.
BAD_VERDICT = re.compile(
    r"(is|has)?((converged|success|succeeded|ok|valid)=(0|false|no)"
    r"|(failed|crashed|diverged)=(1|true|yes))|(exit|return)code=[1-9]\d*"
)
NOTE_NAME = re.compile(r"(note|comment|remark|message|error|warning|description)s?|status")


@dataclass(frozen=True)
class Outcomes:
    """``values`` is NaN where a run failed. ``ready`` marks the rows that say anything at all."""

    values: Matrix
    errors: list[str | None]
    ready: list[bool]


def read_outcomes(
    table: Table,
    outputs: Sequence[int],
    taken: Collection[int],
    error: str = "error",
    status: str = "status",
) -> Outcomes:
    """Read the ``outputs``. Columns that are not ``taken`` may say that a run failed."""
    values, others = table.numbers(outputs, gaps=True), {*outputs, *taken}
    errors, states = (_words(table, table.find(name, taken=others)) for name in (error, status))
    ready = [any(cells) for cells in zip(*map(table.texts, outputs), strict=True)]
    causes: list[str | None] = []
    kinds = set(states)
    for index, (cause, state) in enumerate(zip(errors, states, strict=True)):
        cause = "" if fold(cause) in NO_ERROR or SOUND.fullmatch(fold(cause)) else cause
        sound, failed = bool(SOUND.fullmatch(fold(state))), bool(TROUBLE.search(state))
        has_result = np.isfinite(values[index]).any()
        if has_result and not (sound or failed or fold(state) in OPEN or len(kinds) == 1):
            raise table.refuse(
                f"is a run with {status} {shown(state)} good? Write `ok` or `failed`, or leave the "
                f"column out with --ignore {status}",
                table.rows[index],
            )
        # Beside some outputs' failures, an error is about those.
        if failed or (cause and not sound and np.isfinite(values[index]).all()):
            values[index] = np.nan
        ready[index] = ready[index] or failed or bool(cause)
        causes.append(cause or (state if failed and fold(state) != "failed" else None))
    if len(kinds) == 1 and not _understood(word := kinds.pop()):
        table.remarks.append(f"took the {status} {shown(word)}, which every row has, as good")
    _refuse_doubts(table, values, others)
    return Outcomes(values, causes, ready)


def is_verdict(table: Table, column: int) -> bool:
    """Whether a column tells how runs ended. With fractions, as a `failure` load, it is data."""
    values = (value for cell in table.cells(column) for value in candidates(cell).values())
    return bool(VERDICT_NAME.fullmatch(fold(table.name(column)))) and not any(
        value % 1 > 0 for value in values
    )


def _understood(state: str) -> bool:
    return bool(SOUND.fullmatch(fold(state)) or TROUBLE.search(state) or fold(state) in OPEN)


def _words(table: Table, column: int | None) -> list[str]:
    """A column of numbers is no list of causes, whatever its name."""
    texts = [] if column is None else list(map(text_of, table.cells(column)))
    numeric = [is_number(text.rstrip("% ")) for text in texts if fold(text) not in NO_ERROR]
    if column is None or (all(numeric) and (numeric or table.has_numbers(column))):
        return [""] * len(table.rows)
    return table.texts(column)


def _refuse_doubts(table: Table, values: Matrix, taken: Collection[int]) -> None:
    """Refuse a number beside which some unknown column hints that the run went wrong."""
    rows = np.flatnonzero(np.isfinite(values).any(axis=1)).tolist()
    for column in (column for column in table.unused() if column not in taken):
        cells = table.cells(column)
        texts = [text_of(cells[index]) for index in rows]
        name, counts = fold(table.name(column)), Counter(texts)
        bad = {t for t in counts if TROUBLE.search(t) or BAD_VERDICT.fullmatch(f"{name}={fold(t)}")}
        if not bad and len(counts) > 1 and is_verdict(table, column):
            bad = {min(sorted(counts), key=counts.__getitem__)}
        hints = [place for place, text in enumerate(texts) if text in bad]
        if hints:
            raise table.refuse(
                f"{shown(texts[hints[0]])} stands beside a result. If that run failed, write "
                "`failed` as its result, or name this column `status` or `error` and say so in "
                f"words. If not, leave the column out with --ignore {table.label(column)}",
                table.rows[rows[hints[0]]],
                column,
            )
