"""The text that a simulator program reads and writes: plain numbers, templates and Dakota's."""

import re
from collections.abc import Mapping, Sequence

from ridgeprobe.arrays import Vector
from ridgeprobe.client.simulators import RunFailed, Signature

# Fortran writes 1.0D+03, and drops the letter from a three-digit exponent: 1.0-100.
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[edq][+-]?\d+|[+-]\d{3})?|[+-]?(?:nan|inf(?:inity)?)"
_FLAGS = re.IGNORECASE | re.ASCII
NUMBER = re.compile(_NUMBER, _FLAGS)
_VALUE = re.compile(rf"(?:{_NUMBER})(?![\w.]|,\d)", _FLAGS)
PLACEHOLDER = re.compile(r"\{([^{}\n]+?)(?::([-+ ]?\d{0,3}(?:\.\d{1,2})?[eEfFgG]))?\}")


def to_float(text: str) -> float:
    """Read a match of :data:`NUMBER`."""
    return float(re.sub(r"(?<=[\d.])(?:[dDqQ]|(?=[+-]\d))", "e", text))


def fill(template: str, values: Mapping[str, object]) -> str:
    """Replace ``{name}`` and ``{name:12.5e}``. Other braces are left as they are."""

    def replace(match: re.Match[str]) -> str:
        name, style = match[1].strip(), match[2] or ""
        return format(values[name], style) if name in values else match[0]

    return PLACEHOLDER.sub(replace, template)


def dakota_parameters(id_: int, point: Vector, signature: Signature) -> str:
    # A tag is one word.
    inputs, outputs = (
        [re.sub(r"\s", "_", name) for name in names]
        for names in (signature.inputs, signature.outputs)
    )
    wanted = 3 if signature.gradients else 1
    lines: list[tuple[object, str]] = [(len(inputs), "variables")]
    lines += [(f"{value:.16e}", name) for value, name in zip(point, inputs, strict=True)]
    lines += [(len(outputs), "functions")]
    lines += [(wanted, f"ASV_{place}:{name}") for place, name in enumerate(outputs, 1)]
    lines += [(len(inputs), "derivative_variables")]
    lines += [(place, f"DVV_{place}:{name}") for place, name in enumerate(inputs, 1)]
    lines += [(0, "analysis_components"), (id_ + 1, "eval_id"), (0, "metadata")]
    return "".join(f"{value:>43} {tag}\n" for value, tag in lines)


def dakota_results(text: str, signature: Signature) -> list[float]:
    """Return the values, then any gradients. Labels that name every output set the order."""
    if text.lstrip().lower().startswith("fail"):
        raise RunFailed(f"the driver reported: {text.strip()[:200]}")
    head, _, brackets = text.partition("[")
    labelled: list[tuple[float, str]] = []
    for word in head.split():
        if NUMBER.fullmatch(word):
            labelled.append((to_float(word), ""))
        elif labelled and not labelled[-1][1]:
            labelled[-1] = (labelled[-1][0], word)
        else:
            raise RunFailed(f"the results file has {word[:40]!r} where a number belongs")
    labels = [label for _, label in labelled]
    order = list(range(len(labelled)))
    if set(signature.outputs) <= set(labels):
        order = [labels.index(name) for name in signature.outputs]
    if len(order) != len(signature.outputs):
        raise RunFailed(
            f"the results file has {len(order)} values for {len(signature.outputs)} outputs: "
            "name each with --output"
        )
    numbers = [labelled[place][0] for place in order]
    if signature.gradients:
        gradients = re.findall(r"\[([^\[\]]*)\]", f"[{brackets}")
        if len(gradients) < len(labelled):
            raise RunFailed("the results file lacks a [ gradient ] for each value")
        numbers += [to_float(word) for place in order for word in NUMBER.findall(gradients[place])]
    return numbers


def plain_results(text: str, signature: Signature) -> list[float]:
    """Return the last ``name = value`` of each output, or else the numbers that end the text."""
    wanted = len(signature.outputs) * (1 + len(signature.inputs) * signature.gradients)
    lines, words = [line for line in text.splitlines() if line.strip()], list[str]()
    for line in reversed(lines):
        cells = re.findall(r"[^\s,;\[\]]+", line)
        if len(words) >= wanted or not all(map(NUMBER.fullmatch, cells)):
            break
        words = cells + words
    bare = [to_float(word) for word in words] if len(words) == wanted else None
    named = None if signature.gradients else _named_results(text, signature.outputs)
    if named and bare and named != bare:
        raise RunFailed(
            f"the output has `{signature.outputs[0]} = {named[0]:g}` but ends with {bare[0]:g}: "
            f"end it with `{signature.outputs[0]} = NUMBER`"
        )
    if not (found := named or bare):
        last = f"its last line is {lines[-1].strip()[:120]!r}" if lines else "it is empty"
        raise RunFailed(
            f"the output should end with {wanted} number(s), one for each --output, or have a line "
            f"`{signature.outputs[0]} = NUMBER`, but {last}"
        )
    return found


def _named_results(text: str, outputs: Sequence[str]) -> list[float] | None:
    mentions = [
        list(re.finditer(rf"(?<!\w)\"?{re.escape(name)}\"?[ \t]*[=:][ \t]*", text, _FLAGS))
        for name in outputs
    ]
    if not all(any(_VALUE.match(text, m.end()) for m in found) for found in mentions):
        return None
    numbers = []
    for *_, last in mentions:
        # An earlier number is an iteration's, and must not stand in for a final one that is bad.
        if not (value := _VALUE.match(text, last.end())):
            line = text[last.start() :].splitlines()[0]
            raise RunFailed(f"the output's last {line[:80]!r} is not a number")
        numbers.append(to_float(value[0]))
    return numbers
