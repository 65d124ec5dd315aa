"""Rules of the code's layout that import-linter cannot state."""

import ast
from collections import Counter
from pathlib import Path

import pytest

pytestmark = pytest.mark.quick
ROOT = Path(__file__).parents[2]
PACKAGES = ("ridgeprobe", "store", "service", "worker", "cli")
SOURCES = {
    path.relative_to(ROOT): ast.parse(path.read_text(encoding="utf-8"))
    for package in PACKAGES
    for path in (ROOT / package).rglob("*.py")
}


def classes_asked_for(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.MatchClass):
            yield from ast.walk(node.cls)
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") == "isinstance":
            yield from ast.walk(node.args[1])


def test_only_the_problem_asks_what_class_a_domain_is():
    asking = {
        path.parts[:2]
        for path, tree in SOURCES.items()
        for node in classes_asked_for(tree)
        if getattr(node, "id", "") in ("Ball", "Box", "Space")
    }
    assert asking == {("ridgeprobe", "problem")}


def test_no_two_classes_of_the_library_share_a_name():
    names = Counter(
        node.name
        for path, tree in SOURCES.items()
        for node in tree.body
        if path.parts[0] == "ridgeprobe" and isinstance(node, ast.ClassDef)
    )
    # The body of a request that adds runs has that name in the HTTP API's schema.
    assert [name for name, count in names.items() if count > 1] == ["Observations"]
