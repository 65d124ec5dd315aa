"""Goals as users write them, turned into a job's JSON."""

import math
import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from ridgeprobe.base.containers import as_numbers
from ridgeprobe.client.transport import Json
from ridgeprobe.errors import InvalidInput
from ridgeprobe.tables.numbers import NUMBER, to_float


def _is_nan(value: Any) -> bool:
    return isinstance(value, Real) and math.isnan(value)


def _split_at_signs(text: str) -> list[str]:
    """Return terms and signs in turn. Signs within parentheses or backquotes belong to a term."""
    words, depth = [""], 0
    for piece in re.findall(r"`[^`]*`|[<>]=?|.", text, re.DOTALL):
        depth += {"(": 1, ")": -1}.get(piece, 0)
        if depth <= 0 and piece[0] in "<>≤≥":
            words += [piece, ""]
        else:
            words[-1] += piece
    return words


def limit_of(given: Any) -> Any:
    """Read ``lift >= 0.9``, ``0.9 <= lift`` or ``0.9 <= lift <= 1.2``."""
    if not isinstance(given, str):
        # JSON would carry NaN as null, which means no limit.
        if isinstance(given, Mapping) and any(map(_is_nan, given.values())):
            raise InvalidInput(f"the limit {given} has a NaN: give a number")
        return given
    words = [word.strip() for word in _split_at_signs(given)]
    terms = words[::2]
    signs = [sign[0] in "<≤" for sign in words[1::2]]
    limit = {}
    names = [place for place, term in enumerate(terms) if not NUMBER.fullmatch(term)]
    if (
        len(set(signs)) != 1
        or len(names) != 1
        or terms[names[0]].endswith("=")
        or (len(terms) > 2 and (len(terms), names) != (3, [1]))
    ):
        raise InvalidInput(
            f"write the limit {given!r} with numbers for its ends, as 'lift >= 0.9', "
            "'0.9 <= lift <= 1.2' or 'stress - strength <= 0'"
        )
    for place, term in enumerate(terms):
        if place != names[0]:
            limit["lower" if (place < names[0]) == signs[0] else "upper"] = to_float(term)
    return limit_of({"output": terms[names[0]], **limit})


def listed(given: str | Sequence[Any]) -> list[Any]:
    return [given] if isinstance(given, str) else list(given)


def choosing_goal(
    kind: str,
    minimize: str | Sequence[str] | None,
    maximize: str | Sequence[str] | None,
    subject_to: str | Sequence[str | Json],
    over: Sequence[str] | None,
) -> Json:
    goal = {"minimize": minimize, "maximize": maximize, "over": over and listed(over)}
    given = {name: value for name, value in goal.items() if value is not None}
    return {"kind": kind, **given, "subject_to": list(map(limit_of, listed(subject_to)))}


def statistics_goal(of: Sequence[str], within: float | None, crashes: str | None) -> Json:
    goal = {"kind": "statistics", "of": list(of), "crashes": crashes}
    return goal if within is None else goal | {"within": within}


def measurements(data: Any, std: Any, outputs: list[str]) -> Json:
    """``data`` and ``std`` are each one output's, or a mapping from the outputs' names."""
    if not isinstance(data, Mapping):
        if len(outputs) > 1:
            raise InvalidInput("data: with several outputs, give a dict from their names")
        data = {outputs[0]: data}
    if isinstance(std, Mapping) and (missing := set(data) - set(std)):
        raise InvalidInput(f"std: there is none for {min(missing)!r}")
    return {
        name: {
            "values": as_numbers(values, "data").ravel(),
            "std": as_numbers(std[name] if isinstance(std, Mapping) else std, "std").ravel(),
        }
        for name, values in data.items()
    }
