"""Runs the examples in the docs. A `text` block after a `python` block is its output."""

import re
import subprocess
import sys
import tomllib
from itertools import pairwise

import pytest
from markdown_it import MarkdownIt

from streamhooks_rules import Rule
from tests.support.shared import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    tokens = MarkdownIt().parse(page.read_text())
    return [(token.info, token.content) for token in tokens if token.type == "fence"]


def with_blocks(language):
    pages = [page for page in PAGES if language in dict(blocks(page))]
    marks = {"README.md": pytest.mark.model} if language == "python" else {}
    params = [pytest.param(page, id=page.name, marks=marks.get(page.name, ())) for page in pages]
    return pytest.mark.parametrize("page", params)


@with_blocks("python")
def test_python_examples(page, tmp_path):
    found = blocks(page)
    script = tmp_path / "example.py"
    script.write_text("\n".join(code for language, code in found if language == "python"))
    expected = "".join(b[1] for a, b in pairwise(found) if (a[0], b[0]) == ("python", "text"))
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, expected), done.stderr


@with_blocks("markdown")
def test_rule_examples(page):
    assert all(Rule.from_text(text).patterns for kind, text in blocks(page) if kind == "markdown")


@with_blocks("toml")
def test_toml_examples(page):
    assert all(tomllib.loads(text) for kind, text in blocks(page) if kind == "toml")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
