"""What can be checked of the manual without running it. ``cli/test_examples.py`` runs it."""

import ast
import re

import pytest

from tests.packaging.test_layout import ROOT, SOURCES
from tests.releases.interface import commands

pytestmark = pytest.mark.quick
PAGES = {page: page.read_text() for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}


def anchors(text):
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", text, flags=re.S), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (page.parent / path).resolve() if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(PAGES[target]), f"{path}#{anchor}"


def test_every_command_that_is_shown_has_its_options():
    known, text = commands(), "\n".join(PAGES.values()).replace("\\\n", "")
    shown = re.findall(r"\b(ridgeprobe (?:keys )?[a-z]+)( [^`\n#]*--[^`\n#]*)", text)
    assert len(shown) > 20
    for command, rest in shown:
        assert set(re.findall(r"--[a-z-]+", rest)) <= set(known[command]["flags"]), command + rest


def test_every_warning_that_is_given_by_its_code_is_explained():
    codes = {
        node.value.value
        for tree in SOURCES.values()
        for node in ast.walk(tree)
        if isinstance(node, ast.keyword) and node.arg == "code"
        if isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
    }
    assert len(codes) > 10
    assert codes <= set(re.findall(r"`(\w+)`", PAGES[ROOT / "docs/warnings.md"]))
