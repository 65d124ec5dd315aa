"""The files of Dakota's analysis drivers: parameters in each of its formats, and results."""

import json
import re
from collections import Counter
from typing import Any, Literal

from ridgeprobe.base.arrays import Vector
from ridgeprobe.base.levels import Level
from ridgeprobe.client.exchange import NUMBER, to_float
from ridgeprobe.client.signature import Signature
from ridgeprobe.client.simulators import RunFailed, WrongShape
from ridgeprobe.errors import InvalidInput

Format = Literal["standard", "aprepro", "json"]
PARAMETERS, RESULTS = "params.in", "results.out"
# Dakota offers the files' names in a driver's arguments, and in its environment.
TOKENS = {"PARAMETERS": PARAMETERS, "RESULTS": RESULTS}
ENVIRONMENT = {"DAKOTA_PARAMETERS_FILE": PARAMETERS, "DAKOTA_RESULTS_FILE": RESULTS}
# Dakota heeds no other exit code: a driver reports a failure in its results file.
ABORT = 255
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
    inputs, outputs = list(map(_tag, signature.inputs)), _responses(signature)
    wanted, places = 3 if signature.gradients else 1, range(1, len(inputs) + 1)
    variables = list(zip(inputs, signature.coding.decode(point).tolist(), strict=True))
    if format_ == "json":
        document = {
            "variables": [{"label": name, "value": value} for name, value in variables],
            "responses": [{"label": name, "active_set": wanted} for name in outputs],
            "derivative_variables": list(places),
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
        section("derivative_variables", len(inputs)),
        *((f"DVV_{place}:{name}", place) for place, name in enumerate(inputs, 1)),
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
    if not signature.gradients:
        return [values[place] for place in order]
    missing = RunFailed("the results file lacks a gradient for each value")
    slopes = missing if len(gradients) < len(values) else [gradients[place] for place in order]
    return [values[place] for place in order], slopes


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
        document = json.loads(text)
        if document.get("fail") in (True, "true"):
            raise RunFailed("the driver reported a failure")
        functions, slopes = document["functions"], document.get("gradients", {})
        gradients = [list(map(float, slopes[label])) for label in functions if label in slopes]
        return list(functions), list(map(float, functions.values())), gradients
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise RunFailed(f"the results file is not Dakota's JSON: {error!r}") from None


def _order(labels: list[str], values: list[float], signature: Signature) -> list[int]:
    """Return each output's place: by label where all have one, and otherwise by position."""
    outputs = _responses(signature)
    for key in (str, str.casefold, lambda name: re.sub(r"[\[(].*|[\W_]", "", name.casefold())):
        keys = list(map(key, labels))
        counts, known = Counter(keys), {label: place for place, label in enumerate(keys)}
        places = [known[key(name)] if counts[key(name)] == 1 else -1 for name in outputs]
        if -1 not in places and len(set(places)) == len(places):
            return places
    if signature.curves:
        if len(values) != len(outputs):
            raise RunFailed(
                f"the results file has {len(values)} values, and the job's curves and scalars "
                f"come to {len(outputs)}"
            )
        own = dict(zip(map(key, outputs), range(len(outputs)), strict=True))
        scalars = {key(_tag(name)) for name in signature.outputs if name not in signature.curves}
        if any(label in scalars and own[label] != place for place, label in enumerate(keys)):
            raise RunFailed("the results file's labels contradict the order of the outputs")
        return list(range(len(values)))
    found = ", ".join(
        f"{value!r} {label}".strip() for value, label in zip(values, labels, strict=True)
    )
    if len(values) != len(outputs):
        raise (WrongShape if values else RunFailed)(
            f"the results file has {len(values)} values for {len(outputs)} outputs: name each "
            f"with --output. It holds: {found}"
        )
    wanted = list(map(key, outputs))
    others = ((label, own, set(wanted) - {own}) for label, own in zip(keys, wanted, strict=True))
    if any(
        label in names or (own not in label and any(len(n) > 2 and n in label for n in names))
        for label, own, names in others
    ):
        raise WrongShape(
            f"the results file's labels contradict the order of the outputs "
            f"{', '.join(outputs)}: label each value with its output's name. It holds: {found}"
        )
    return list(range(len(values)))
