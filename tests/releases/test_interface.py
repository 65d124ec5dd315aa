"""A program written against a release keeps working: nothing that it could name has gone."""

import json
from pathlib import Path

import pytest

from ridgeprobe_service.app import openapi
from tests.releases import interface

RELEASES = pytest.mark.parametrize(
    "release", sorted(Path(__file__).parent.glob("v*")), ids=lambda path: path.name
)
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")

# A reply has these only as its job's own goal, so it gives whatever the request gave.
ECHOED = {"Calibration", "Measurement"}


def broken_calls(old, new):
    """Yield how a call that fitted the ``old`` parameters may not fit the ``new``."""
    now = {name: (place, kind, default) for place, (name, kind, default) in enumerate(new)}
    for place, (name, kind, default) in enumerate(old):
        if name not in now:
            yield f"{name} has gone"
        elif kind in POSITIONAL and now[name][:2] != (place, kind):
            yield f"{name} has moved"
        elif default is not None and now[name][2] != default:
            yield f"{name} has another default"
    for name, kind, default in new:
        if default is None and not kind.startswith("VAR_") and name not in [p[0] for p in old]:
            yield f"{name} is newly required"


def broken_fields(old, new, place=""):
    """Yield what an OpenAPI document has lost, or has changed in more than its prose."""
    if isinstance(old, dict) and isinstance(new, dict):
        # A type may have become one of several.
        if (choices := new.get("anyOf") or new.get("oneOf")) and not {"anyOf", "oneOf"} & set(old):
            rest = {key: part for key, part in new.items() if key not in ("anyOf", "oneOf")}
            new = min(
                (rest | each for each in choices), key=lambda n: len([*broken_fields(old, n)])
            )
        prose = () if place.endswith("/properties") else ("description", "summary", "examples")
        for key in old.keys() - {*prose, "info"}:
            yield from broken_fields(old[key], new.get(key), f"{place}/{key}")
    elif isinstance(old, list) and isinstance(new, list):
        for item in old:
            if all(any(broken_fields(item, other)) for other in new):
                yield f"{place}: {item}"
    elif place.endswith("/maxLength") and new is not None:
        # Text may come to be longer, but not shorter.
        if new < old:
            yield f"{place}: {old}"
    elif old != new:
        yield f"{place}: {old}"


def schemas_of(spec, part):
    """Return the names of the schemas that this part of any operation can reach."""
    bodies = [op.get(part) for path in spec["paths"].values() for op in path.values()]
    schemas, found, text = spec["components"]["schemas"], set(), json.dumps(bodies)
    while more := {name for name in schemas if f'/{name}"' in text} - found:
        found |= more
        text = json.dumps([schemas[name] for name in more])
    return found


@RELEASES
def test_every_python_name_argument_command_and_flag_remains(release):
    current = interface.python_names() | interface.commands()
    for name, old in json.loads((release / "interface.json").read_text()).items():
        assert name in current
        new = current[name]
        if isinstance(old, dict):
            assert new["arguments"][: len(old["arguments"])] == old["arguments"], name
            assert set(new["flags"]) >= set(old["flags"]), name
            assert set(new["required"]) <= set(old["required"]), name
        elif old is not None:
            assert list(broken_calls(old, new)) == [], name


@RELEASES
def test_every_route_and_field_remains_and_no_request_needs_more(release):
    old, new = json.loads((release / "openapi.json").read_text()), openapi()
    replied = schemas_of(old, "responses")
    for name in schemas_of(old, "requestBody"):
        was, now = (spec["components"]["schemas"][name] for spec in (old, new))
        assert set(now.get("required", ())) <= set(was.get("required", ())), name
        # A request may come to need less, but a reply may not come to give less.
        if name not in replied - ECHOED:
            was.pop("required", None)
    assert list(broken_fields(old, new)) == []


def test_the_comparisons_notice_a_break():
    def f(a, b=1): ...
    def swapped(b, a=1): ...
    def longer(a, c, b=1): ...
    def extended(a, b=1, *, c=2): ...

    found = [
        list(broken_calls(interface.parameters(f), interface.parameters(other)))
        for other in (swapped, longer, extended)
    ]
    assert found == [["a has moved", "b has moved"], ["b has moved", "c is newly required"], []]
    old = {"paths": {"/a": {"enum": [1, 2], "summary": "x"}, "/b": {}}}
    assert sorted(broken_fields(old, {"paths": {"/a": {"enum": [3, 1]}}})) == [
        "/paths//a/enum: 2",
        "/paths//b: {}",
    ]
