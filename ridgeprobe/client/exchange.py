"""The text that a simulator program reads and writes: plain numbers, and templates."""

import re
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches

from ridgeprobe.client.signature import Signature
from ridgeprobe.client.simulators import RunFailed, WrongShape
from ridgeprobe.errors import InvalidInput
from ridgeprobe.tables.numbers import NUMBER, to_float

_VALUE = re.compile(rf"(?:{NUMBER.pattern})(?![\w.]|,\d)", NUMBER.flags)
# The end of another name is none: ΔT, wave-drag, lift/drag, or lift / drag.
_NAME_START = r"(?<!\w)(?<![\w)][-/*^])(?<![\w)] [/*^] )"
PLACEHOLDER = re.compile(r"\{([^{}\n]+?)(?::([-+ ]?\d{0,3}(?:\.\d{1,2})?[eEfFgG]|\d{0,3}d))?\}")


def fill(template: str, values: Mapping[str, object]) -> str:
    """Replace ``{name}`` and ``{name:12.5e}``. Other braces are left as they are."""

    def replace(match: re.Match[str]) -> str:
        name, style = match[1].strip(), match[2] or ""
        if name not in values or (style.endswith("d") and not isinstance(values[name], int)):
            return match[0]
        return format(values[name], style)

    return PLACEHOLDER.sub(replace, template)


def check_formats(template: str, signature: Signature) -> None:
    """Refuse a format that an input's values cannot take."""
    coding = signature.coding
    places = {name: place for place, name in enumerate(signature.inputs)}
    texts = coding.levels.keys() - coding.numeric.levels
    for match in PLACEHOLDER.finditer(template):
        if match[2] and (place := places.get(match[1].strip())) is not None:
            if place in texts:
                raise InvalidInput(f"{match[0]}: its levels are text: remove the number's format")
            if match[2].endswith("d") and place not in coding.whole:
                raise InvalidInput(f"{match[0]}: that is no integer: give a format such as .0f")


def unfilled(template: str, names: Collection[str]) -> list[str]:
    """Return the braces that :func:`fill` would leave, and that look meant for it."""
    folded = {name.casefold() for name in names}
    left = (m for m in PLACEHOLDER.finditer(template) if m[1].strip() not in names)
    return [
        match[0]
        for match in left
        if folded & set(re.findall(r"\w+", match[1].casefold()))
        or (re.fullmatch(r"\s*\w+\s*", match[1]) and template[match.start() - 1] != "$")
        or get_close_matches(match[1], names, 1, 0.8)
    ]


def plain_results(text: str, signature: Signature) -> list[float]:
    """Return the last ``name = value`` of each output, or else the numbers that end the text."""
    wanted = len(signature.outputs) * (1 + len(signature.inputs) * signature.gradients)
    lines = [line for line in text.splitlines() if line.strip()]
    words = list[str]()
    for line in reversed(lines):
        cells = re.findall(r"[^\s,;\[\]]+", line)
        if len(words) >= wanted or not all(map(NUMBER.fullmatch, cells)):
            break
        words = cells + words
    bare = [to_float(word) for word in words] if len(words) == wanted else None
    named = None if signature.gradients else named_results(text, signature.outputs)
    if named and bare and named != bare:
        raise RunFailed(
            f"the output has `{signature.outputs[0]} = {named[0]:g}` but ends with {bare[0]:g}: "
            f"end it with `{signature.outputs[0]} = NUMBER`"
        )
    if not (found := named or bare):
        last = f"its last line is {lines[-1].strip()[:120]!r}" if lines else "it is empty"
        raise (WrongShape if words else RunFailed)(
            f"the output should end with {wanted} number(s), one for each --output, or have a line "
            f"`{signature.outputs[0]} = NUMBER`, but {last}"
        )
    return found


def named_results(text: str, outputs: Sequence[str]) -> list[float] | None:
    mentions = [list(_assignment(name, outputs).finditer(text)) for name in outputs]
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


def _assignment(name: str, outputs: Sequence[str]) -> re.Pattern[str]:
    """Match ``name =``. Case counts in a symbol, such as T beside t, and between outputs."""
    alike = sum(other.casefold() == name.casefold() for other in outputs)
    flags = re.NOFLAG if len(name) == 1 or alike > 1 else re.IGNORECASE
    return re.compile(rf"{_NAME_START}\"?{re.escape(name)}\"?[ \t]*[=:][ \t]*", flags)
