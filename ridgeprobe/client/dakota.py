"""The files of Dakota's analysis drivers: parameters in each of its formats, and results."""

import json
import re
import string
from collections import Counter
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from ridgeprobe.base.arrays import Vector
from ridgeprobe.base.levels import Level
from ridgeprobe.client.signature import Signature
from ridgeprobe.client.simulators import RunFailed, WrongShape
from ridgeprobe.errors import InvalidInput
from ridgeprobe.tables.files import read_json
from ridgeprobe.tables.numbers import NUMBER, to_float

Format = Literal["standard", "aprepro", "json"]
PARAMETERS, RESULTS = "params.in", "results.out"
# Dakota offers the files' names in a driver's arguments, and in its environment.
TOKENS = {"PARAMETERS": PARAMETERS, "RESULTS": RESULTS}
ENVIRONMENT = {"DAKOTA_PARAMETERS_FILE": PARAMETERS, "DAKOTA_RESULTS_FILE": RESULTS}
# Dakota heeds no other exit code: a driver reports a failure in its results file.
ABORT = 255
LISTED_VALUES = 100
_SECTIONS = {
    "variables": "DAKOTA_VARS",
    "functions": "DAKOTA_FNS",
    "derivative_variables": "DAKOTA_DER_VARS",
    "analysis_components": "DAKOTA_AN_COMPS",
    "eval_id": "DAKOTA_EVAL_ID",
    "metadata": "DAKOTA_METADATA",
}
# A bracket opens a gradient unless it stands within a label, as in stress[MPa].
_WORD = re.compile(r"\[\[.*?\]\s*\]|\[[^\[\]]*\]|[^\s\[]+(?:\[[^\s\[\]]*\][^\s\[]*)*", re.S)


def _tag(name: str) -> str:
    return re.sub(r"\s", "_", name)


def _responses(signature: Signature) -> list[str]:
    """Dakota numbers the entries of a field response from 1: T_1, T_2 and so on."""
    layout = signature.layout
    return [
        f"{_tag(name)}_{entry + 1}" if name in signature.curves else _tag(name)
        for output, name in enumerate(layout.names)
        for entry in range(layout.size(output))
    ]


def _continuous(signature: Signature) -> list[int]:
    """Dakota asks for no derivative by an integer or a choice."""
    discrete = signature.coding.whole | signature.coding.levels.keys()
    return [place for place in range(len(signature.inputs)) if place not in discrete]


def check(signature: Signature, format_: Format) -> None:
    """APREPRO evaluates what stands in braces, and has no way to escape a quotation mark."""
    levels = [str(level) for some in signature.coding.levels.values() for level in some]
    for level in levels if format_ == "aprepro" else ():
        if set(level) & set('"{}\\'):
            raise InvalidInput(f"APREPRO cannot hold the level {level!r}: rename it, or use json")


def _written(value: Level, format_: Format) -> str:
    if isinstance(value, str):
        return f'"{value}"' if format_ == "aprepro" else value
    return str(value) if isinstance(value, int) else f"{value:.16e}"


def parameters(id_: int, point: Vector, signature: Signature, format_: Format) -> str:
    inputs = list(map(_tag, signature.inputs))
    outputs = _responses(signature)
    wanted = 3 if signature.gradients else 1
    derivatives = {place + 1: inputs[place] for place in _continuous(signature)}
    variables = list(zip(inputs, signature.coding.decode(point).tolist(), strict=True))
    if format_ == "json":
        document = {
            "variables": [{"label": name, "value": value} for name, value in variables],
            "responses": [{"label": name, "active_set": wanted} for name in outputs],
            "derivative_variables": list(derivatives),
            "analysis_components": [],
            "eval_id": str(id_ + 1),
            "metadata": [],
        }
        return json.dumps(document, indent=1)

    def section(name: str, count: int) -> tuple[str, object]:
        return _SECTIONS[name] if format_ == "aprepro" else name, count

    lines = [
        section("variables", len(inputs)),
        *((name, _written(value, format_)) for name, value in variables),
        section("functions", len(outputs)),
        *((f"ASV_{place}:{name}", wanted) for place, name in enumerate(outputs, 1)),
        section("derivative_variables", len(derivatives)),
        *((f"DVV_{n}:{name}", place) for n, (place, name) in enumerate(derivatives.items(), 1)),
        section("analysis_components", 0),
        section("eval_id", id_ + 1),
        section("metadata", 0),
    ]
    if format_ == "aprepro":
        return "".join(f"{'{':>21} {tag:<15} = {value:>23} }}\n" for tag, value in lines)
    return "".join(f"{value:>43} {tag}\n" for tag, value in lines)


def results(text: str, signature: Signature) -> Any:
    """Return what a simulator's ``run`` does, from a results file in either of its formats."""
    read = _json_results if text.lstrip().startswith("{") else _standard_results
    labels, values, gradients = read(text)
    order = _order(labels, values, signature)
    values = [values[place] for place in order]
    if not signature.gradients:
        return values
    continuous = _continuous(signature)
    if max(order) >= len(gradients) or any(len(gradients[p]) != len(continuous) for p in order):
        wanted = f"a gradient for each value, of {len(continuous)} continuous inputs"
        return values, RunFailed(f"the results file lacks {wanted}")
    slopes = np.zeros((len(order), len(signature.inputs)))
    slopes[:, continuous] = [gradients[place] for place in order]
    return values, slopes


def _standard_results(text: str) -> tuple[list[str], list[float], list[list[float]]]:
    if re.search(r"\A\s*fail|^\s*fail(ed|ure)?\s*$", text, re.I | re.M):
        raise RunFailed(f"the driver reported: {text.strip()[:200]}")
    labels: list[str] = []
    values, gradients = [], []
    for word in _WORD.findall(text):
        number, bracket, rest = word.partition("[")
        if NUMBER.fullmatch(number):
            labels.append("")
            values.append(to_float(number))
            word = bracket + rest
        if word.startswith("["):
            cells = word.strip("[]").replace(",", " ").split()
            if all(map(NUMBER.fullmatch, cells)) and not word.startswith("[["):
                gradients.append(list(map(to_float, cells)))
        elif word and labels and not labels[-1]:
            labels[-1] = word
        elif word:
            raise RunFailed(f"the results file has {word[:40]!r} where a number belongs")
    return labels, values, gradients


def _json_results(text: str) -> tuple[list[str], list[float], list[list[float]]]:
    try:
        document = read_json(text)
        if document.get("fail") in (True, "true"):
            raise RunFailed("the driver reported a failure")
        functions = document["functions"]
        slopes = document.get("gradients", {})
        gradients = [list(map(float, slopes.get(label, ()))) for label in functions]
        return list(functions), list(map(float, functions.values())), gradients
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise RunFailed(f"the results file is not Dakota's JSON: {error!r}") from None


def _key(label: str) -> str:
    """Drop a label's case, unit and punctuation."""
    return re.sub(r"[\[(].*|[\W_]", "", label.casefold())


def _order(labels: list[str], values: list[float], signature: Signature) -> list[int]:
    """Return each output's place: by label where all have one, and otherwise by position."""
    outputs = _responses(signature)
    for key in (str, str.casefold, _key):
        keys = list(map(key, labels))
        counts = Counter(keys)
        known = {label: place for place, label in enumerate(keys)}
        places = [known[key(name)] if counts[key(name)] == 1 else -1 for name in outputs]
        if -1 not in places and len(set(places)) == len(places):
            return places
    pairs = list(zip(values, labels, strict=True))[:LISTED_VALUES]
    found = ", ".join(f"{value!r} {label}".strip() for value, label in pairs)
    # A solver that stops early writes a short curve, which says nothing of its other runs.
    error = WrongShape if values and not signature.curves else RunFailed
    if len(values) != len(outputs):
        raise error(
            f"the results file has {len(values)} values, and the job's outputs come to "
            f"{len(outputs)}: name each with --output or --curve. It holds: {found}"
        )
    if (place := _first_contradiction(labels, signature)) is not None:
        raise WrongShape(
            f"the results file's labels contradict the order of the outputs: it has "
            f"{labels[place]!r} where {outputs[place]!r} belongs. Label each value with its "
            f"output's name. It holds: {found}"
        )
    return list(range(len(values)))


def _first_contradiction(labels: list[str], signature: Signature) -> int | None:
    """Find a label that stands in the place of another output, or of another entry of a field."""
    layout = signature.layout
    outputs = list(map(_key, _responses(signature)))
    names, responses = [_key(name) for name in layout.names], set(outputs)
    for own, span in zip(names, layout.slices, strict=True):
        others = set(names) - {own}
        for place in range(span.start, span.stop):
            label = _key(labels[place])
            stem = label.rstrip(string.digits)
            hinted = own not in label and any(len(name) > 2 and name in label for name in others)
            named = stem != own and (label in responses or label in others or stem in others)
            if label not in (outputs[place], own) and (named or hinted):
                return place
        # A field's labels are numbered in order, under whichever name.
        numbered = [re.fullmatch(r"(.*?)(\d*)", label) for label in labels[span]]
        stems = [found.groups() for found in numbered if found and found[0]]
        for step, ((stem, first), (following, second)) in enumerate(pairwise(stems), 1):
            if stem != following or (first and second and int(second) != int(first) + 1):
                return int(span.start + step)
    return None
