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


def calibration_goal(
    experiments: Sequence[Json], discrepancy: bool, predict_at: Sequence[Json] | None
) -> Json:
    """One experiment with no conditions is stated as its ``data``."""
    alone = len(experiments) == 1 and not experiments[0]["conditions"]
    goal: Json = {"data": experiments[0]["data"]} if alone else {"experiments": list(experiments)}
    goal |= {} if discrepancy else {"discrepancy": False}
    return {"kind": "calibration", **goal, **({"predict_at": predict_at} if predict_at else {})}


def as_experiment(given: Any) -> tuple[Json, Any]:
    """Return the conditions and the data of a pair, or of an experiment as the HTTP API has it."""
    if isinstance(given, Mapping) and "data" in given and set(given) <= {"conditions", "data"}:
        given = given.get("conditions", {}), given["data"]
    if not (isinstance(given, tuple | list) and len(given) == 2 and isinstance(given[0], Mapping)):
        raise InvalidInput("experiments: give each as a pair, such as ({'power': 40}, values)")
    return dict(given[0]), given[1]


def _by_output(data: Any, only: str) -> dict[str, Json]:
    """An output's data are its values, or a mapping with those and ``at``, ``std`` or the like."""
    named = data if isinstance(data, Mapping) else {only: data}
    return {
        y: dict(own) if isinstance(own, Mapping) else {"values": own} for y, own in named.items()
    }


def outputs_measured(data: Sequence[Any]) -> list[Any]:
    """Return the outputs that these experiments' data imply."""
    found = {y: own for each in data for y, own in _by_output(each, "y").items()}
    for name in (name for name, own in found.items() if "at" in own):
        raise InvalidInput(f"outputs: {name!r} has readings `at` places: give its Curve and axis")
    sizes = {y: as_numbers(own.get("values"), "data").size for y, own in found.items()}
    return [{"name": y, "size": size} if size > 1 else y for y, size in sizes.items()]


def measurements(data: Any, std: Any, relative: bool, outputs: list[str]) -> Json:
    """``data`` and ``std`` are each one output's, or a mapping from the outputs' names."""
    if not isinstance(data, Mapping) and len(outputs) > 1:
        raise InvalidInput("data: with several outputs, give a dict from their names")
    if isinstance(std, Mapping) and (unknown := set(std) - set(outputs)):
        raise InvalidInput(f"std: {min(unknown)!r} is not one of the outputs")
    found = {}
    for name, own in _by_output(data, outputs[0]).items():
        own = {"std": std.get(name) if isinstance(std, Mapping) else std} | own
        arrays = (key for key in ("values", "std", "at") if own.get(key) is not None)
        own |= {
            key: as_numbers(own[key], "std" if key == "std" else "data").ravel() for key in arrays
        }
        found[name] = ({"relative": True} if relative else {}) | own
    return found
