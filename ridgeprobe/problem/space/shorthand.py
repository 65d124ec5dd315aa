"""The short ways to write a space in Python, on the command line and in TOML."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ridgeprobe.base.containers import labels_of
from ridgeprobe.base.fields import plain
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem.box import Box
from ridgeprobe.problem.space.statement import FIELDS, POSITIVE, Input

_SCIPY = {
    "uniform": "uniform", "loguniform": "loguniform", "reciprocal": "loguniform", "norm": "normal",
    "truncnorm": "normal", "lognorm": "lognormal", "gumbel_r": "gumbel", "weibull_min": "weibull",
    "gamma": "gamma", "expon": "exponential", "beta": "beta", "triang": "triangular",
    "randint": "integer",
}  # fmt: skip
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_SIGNS = {"=": "=", "==": "=", "<": "<", "<=": "<", "≤": "<", ">": ">", ">=": ">", "≥": ">"}


def spelt_out(fields: dict[str, Any]) -> dict[str, Any]:
    """Return a space's fields as its JSON has them."""
    inputs, correlation = fields.get("inputs"), fields.get("correlation")
    if isinstance(inputs, Mapping):
        inputs = [_input(name, given) | {"name": name} for name, given in inputs.items()]
    elif isinstance(inputs, list | tuple):
        inputs = [_input(f"x{place}", given) for place, given in enumerate(inputs)]
    else:
        return fields
    names = [str(given.get("name") or f"x{place}") for place, given in enumerate(inputs)]
    constraints = fields.get("constraints") or []
    rules = [constraints] if isinstance(constraints, str) else constraints
    whole = {n for n, given in zip(names, inputs, strict=True) if given.get("kind") == "integer"}
    return fields | {
        "inputs": inputs,
        "correlation": [] if correlation is None else list(_correlation(correlation, names)),
        "constraints": [
            constraint(r, names, whole) if isinstance(r, str) else plain(r) for r in rules
        ],
    }


def _input(name: str, given: Any) -> dict[str, Any]:
    if isinstance(given, Input):
        return dict(vars(given))
    if isinstance(given, Mapping):
        return dict(plain(given))
    if hasattr(given, "dist"):
        return from_scipy(name, given)
    if isinstance(given, Real):
        return {"kind": "fixed", "value": plain(given)}
    if isinstance(given, range) and given.step == 1:
        return {"kind": "integer", "lower": given.start, "upper": given.stop - 1}
    if isinstance(given, list | tuple | range | np.ndarray):
        items = plain(list(given))
        if any(isinstance(item, bool) for item in items):
            raise ValueError(
                f"input {name!r}: give levels as text or numbers, such as 'on' and 'off'"
            )
        if items[1:] and items[0] in list(FIELDS) and isinstance(items[1], Real):
            raise ValueError(
                f"input {name!r}: a list holds levels: give a {items[0]} by its fields"
            )
        if len(items) != 2 or isinstance(given, range) or any(isinstance(i, str) for i in items):
            if not isinstance(given, tuple) or any(isinstance(item, str) for item in items):
                return {"kind": "choice", "levels": items}
        elif isinstance(given, tuple):
            return {"kind": "uniform", "lower": items[0], "upper": items[1]}
        raise ValueError(
            f"input {name!r}: those numbers could be bounds or levels: give its kind, or in Python "
            "write bounds as (lower, upper)"
        )
    raise ValueError(
        f"input {name!r}: give an Input, a (lower, upper) pair, a range, a list of levels, a "
        "number or a frozen scipy.stats distribution"
    )


def inputs_of(box: Box) -> list[dict[str, Any]]:
    kinds = ("loguniform" if log else "uniform" for log in box.logarithmic)
    rows = zip(kinds, box.names or list[Any]([None]) * box.dim, box.lower, box.upper, strict=True)
    return [dict(zip(("kind", "name", "lower", "upper"), row, strict=True)) for row in rows]


def from_scipy(name: str, frozen: Any) -> dict[str, Any]:
    family = frozen.dist.name
    if family not in _SCIPY:
        raise ValueError(f"input {name!r}: {family} is none of the families {', '.join(_SCIPY)}")
    order = [*(frozen.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = {"loc": 0, "scale": 1} | dict(zip(order, frozen.args, strict=False)) | frozen.kwds
    kind, (lower, upper) = _SCIPY[family], frozen.support()
    if np.ndim(lower) or np.isnan(lower):
        raise ValueError(f"input {name!r}: give {family} one valid number for each parameter")
    if given["loc"] and kind in (*POSITIVE, "loguniform"):
        raise ValueError(f"input {name!r}: a shifted {kind} is not supported: leave `loc` at 0")
    if family == "truncnorm":
        found = {"mean": given["loc"], "std": given["scale"], "lower": lower, "upper": upper}
    else:
        mode = lower + given.get("c", 0) * (upper - lower) if kind == "triangular" else None
        every = {"mean": frozen.mean(), "std": frozen.std(), "lower": lower, "upper": upper}
        found = {field: every.get(field, mode) for field in FIELDS[kind][0]}
    return {"kind": kind} | {
        key: float(value) for key, value in found.items() if abs(value) < np.inf
    }


def _correlation(given: Any, names: Sequence[str]) -> Iterator[Any]:
    if isinstance(given, Mapping):
        yield from ({"inputs": pair, "value": plain(value)} for pair, value in given.items())
    elif isinstance(given, str | Real):
        yield correlation(str(given), names)
    elif hasattr(given, "shape") or (len(given) and isinstance(given[0], list)):
        names, matrix = labels_of(given) or names, np.asarray(given, float)
        square = matrix.shape == (len(names), len(names))
        if not (square and np.allclose(matrix, matrix.T) and np.allclose(matrix.diagonal(), 1)):
            raise ValueError(
                "correlation: give a symmetric matrix with 1s on its diagonal, by input"
            )
        for row, column in np.argwhere(np.triu(matrix, 1)).tolist():
            yield {"inputs": (names[row], names[column]), "value": float(matrix[row, column])}
    else:
        yield from (correlation(each, names) if isinstance(each, str) else each for each in given)


def correlation(text: str, names: Sequence[str]) -> dict[str, Any]:
    """Read ``load, modulus = 0.4``."""
    pair, _, number = text.rpartition("=")
    splits = [(pair[: m.start()].strip(), pair[m.end() :].strip()) for m in re.finditer(",", pair)]
    if not splits or not re.fullmatch(rf"[-+]?{_NUMBER}", number.strip()):
        raise InvalidInput(f"correlation {text[:80]!r}: write it as `load, modulus = 0.4`")
    # A name may hold a comma too.
    return {
        "inputs": max(splits, key=lambda two: sum(n in names for n in two)),
        "value": float(number),
    }


def constraint(text: str, names: Sequence[str], whole: Collection[str] = ()) -> dict[str, Any]:
    """Read ``steel + 2 * resin <= 1``, ``a >= b`` or ``0.2 <= a - b <= 0.5``."""
    mentioned = sorted((name for name in names if name in text), key=len, reverse=True)
    known = "|".join(map(re.escape, mentioned)) or "(?!)"
    # A coefficient is matched atomically, or an input named E would be found within 2E+5.
    term = re.compile(
        rf"\s*(?P<sign>[-+−]?)\s*(?:(?:(?P<before>(?>{_NUMBER}))\s*[*·]?\s*)??(?P<name>{known})(?!\w)"
        rf"(?:\s*(?P<by>[*/])\s*(?P<after>{_NUMBER}))?|(?P<number>{_NUMBER}))\s*(?P<next>[<>=≤≥]*)"
    )
    sides: list[dict[str, float]] = [{}]
    signs, place = list[str](), 0
    while place < len(text):
        found = term.match(text, place)
        if not found or (sides[-1] and not found["sign"]) or found["next"] not in ("", *_SIGNS):
            raise ValueError(
                f"constraint {text[:80]!r}: cannot read {text[place:][:30].strip()!r}: write a "
                "sum of inputs, spelt as they are named, each perhaps "
                "times a number, as in `a + 2 * b <= 1`"
            )
        size, after = float(found["before"] or found["number"] or 1), float(found["after"] or 1)
        size *= (after and 1 / after) or np.nan if found["by"] == "/" else after
        name, place = found["name"] or "", found.end()
        sides[-1][name] = sides[-1].get(name, 0) + (size if found["sign"] in "+" else -size)
        if found["next"]:
            sides, signs = [*sides, {}], [*signs, _SIGNS[found["next"]]]
    if re.search("[<>](?!=)", text) and {name for side in sides for name in side} <= {"", *whole}:
        raise ValueError(f"constraint {text[:80]!r}: for integers write <= or >=, as in a + 1 <= b")
    if signs and signs[0] == ">":
        sides.reverse()
    if len(signs) == 2 and signs[0] == signs[1] != "=" and set(sides[0]) == set(sides[2]) == {""}:
        level = sides[1].pop("", 0)
        return {"weights": sides[1], "lower": sides[0][""] - level, "upper": sides[2][""] - level}
    if len(signs) != 1 or not all(sides):
        raise ValueError(f"constraint {text[:80]!r}: compare two sides with =, <= or >=")
    left, right = sides[::-1] if signs[0] == ">" else sides
    weights = {name: left.get(name, 0) - right.get(name, 0) for name in left | right}
    level = 0 - weights.pop("", 0)
    return {
        "weights": weights,
        **dict.fromkeys(
            {"=": ("lower", "upper"), "<": ("upper",), ">": ("lower",)}[signs[0]], level
        ),
    }
