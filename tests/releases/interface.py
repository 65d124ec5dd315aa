"""List what programs may rely on: the documented Python names, and the commands with flags."""

import importlib
import inspect
import re
from pathlib import Path

import typer

from ridgeprobe_cli.main import app

MODULES = ["ridgeprobe", *(f"ridgeprobe.{m}" for m in ("anchors", "recovery", "theory", "sklearn"))]
DOMAINS = {"ridgeprobe.Ball", "ridgeprobe.Box", "ridgeprobe.Space"}
ROOT = Path(__file__).parents[2]
FOR_DEVELOPERS = {"architecture.md", "benchmarks.md", "contributing.md"}


def parameters(function):
    """Return [name, kind, default] for each; the default is None where there is none."""
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
        if p.name != "self"
    ]


def members(name, thing):
    """Map ``name``, and each public member of a class, to its parameters, or to None for data."""
    if not inspect.isclass(thing):
        return {name: parameters(thing)}
    if issubclass(thing, Exception):
        return {name: None} | {f"{name} is {base.__name__}": None for base in thing.__mro__[1:-1]}
    found = {name: parameters(thing)}
    for base in thing.__mro__:
        if base.__module__.startswith("ridgeprobe"):
            for member in (*vars(base), *vars(base).get("__annotations__", ())):
                value = getattr(thing, member, None)
                if not member.startswith("_"):
                    found[f"{name}.{member}"] = parameters(value) if callable(value) else None
    return found


def python_names():
    from ridgeprobe import Client

    found = members("job", type(Client().job("any")))
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            found |= members(f"{module.__name__}.{name}", getattr(module, name))
    return found


def commands(command=None, path="ridgeprobe"):
    """Map each command to its arguments in order, its flags, and which of both are required."""
    command = command or typer.main.get_command(app)
    options = [p for p in command.params if p.opts[0].startswith("-")]
    found = {
        path: {
            "arguments": [p.name for p in command.params if p not in options],
            "flags": sorted(flag for p in options for flag in p.opts),
            "required": [p.name for p in command.params if p.required],
        }
    }
    for name, child in getattr(command, "commands", {}).items():
        found |= commands(child, f"{path} {name}")
    return found


def manual():
    """Return the text of the pages that users follow."""
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    return "\n".join(page.read_text() for page in pages if page.name not in FOR_DEVELOPERS)


def shown_in(text, names):
    """Keep the names that ``text`` writes as code: as `name`, `name(…)` or `thing.name`."""
    blocks = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    spans = re.findall(r"`([^`]+)`", re.sub(r"```.*?```", "", text, flags=re.DOTALL))
    code = "\n".join(blocks + spans)
    words = set(re.findall(r"(?:^|\.)(\w+)", code, re.MULTILINE))
    words |= set(re.findall(r"(\w+)\(", code))

    def shown(name):
        owner, _, member = name.rpartition(".")
        if owner in DOMAINS:
            # Domains share words, such as `outside`, with the model that holds one.
            return f"domain.{member}" in code
        return " is " in name or member in words

    return {name: details for name, details in names.items() if shown(name)}


def documented():
    """Return all that a release promises to keep. The pages send readers to --help for flags."""
    return shown_in(manual(), python_names()) | commands()
