"""A job's answer, as commands print it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ridgeprobe.problem.answers import Answer, OptimumAnswer, ProbabilityAnswer
from ridgeprobe_cli.printing import fields, printable, table

LISTED = 20


def points_of(answer: Answer) -> list[list[Any]]:
    if isinstance(answer, ProbabilityAnswer):
        return answer.design_points
    return [answer.point] if isinstance(answer, OptimumAnswer) else answer.samples


def described(answer: Answer, inputs: Sequence[str]) -> str:
    """Return the sentence, and a row for each of the leading inputs."""
    columns: dict[str, Sequence[Any]]
    parts, order = [printable(answer.text)], np.arange(len(inputs))
    if isinstance(answer, ProbabilityAnswer):
        columns = {"importance": [f"{share:.0%}" for share in answer.importance]}
        columns |= {
            f"design point {n}": point for n, point in enumerate(answer.design_points[:4], 1)
        }
        order = np.argsort(np.negative(answer.importance), kind="stable")[
            : len(inputs) * bool(answer.design_points)
        ]
    elif isinstance(answer, OptimumAnswer):
        columns = {"value": answer.point}
        scalars = [(y, v) for y, v in answer.values.items() if not isinstance(v, list)]
        parts.append(
            fields(
                [
                    (
                        f"{printable(y)} ",
                        _text(v) + ", at its limit" * (y in answer.active and answer.feasible),
                    )
                    for y, v in scalars
                ]
            )
        )
    else:
        columns = {
            "mean": answer.mean,
            "std": answer.std,
            "prior std": answer.prior_std,
            "best": answer.best,
        }
        order = np.argsort(
            np.divide(answer.std, np.maximum(answer.prior_std, 1e-300)), kind="stable"
        )
    rows = [
        {"input": inputs[n]} | {name: _text(own[n]) for name, own in columns.items()}
        for n in order[:LISTED]
    ]
    more = f"\nand {len(order) - LISTED} more: see -o or --json" * (len(order) > LISTED)
    return "\n\n".join(filter(None, [*parts, table(rows) + more]))


def _text(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else "failed" if value is None else str(value)
