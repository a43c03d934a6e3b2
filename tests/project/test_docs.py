"""Runs the examples in the docs. A `text` block after a `python` block is its output."""

import re
import subprocess
import sys
import tomllib
from itertools import pairwise

import pytest

from streamhooks import Client
from streamhooks.testing import ScriptedModel
from streamhooks_rules import Rule, Rules
from streamhooks_rules.trials import failed_examples
from tests.support.pages import blocks
from tests.support.shared import ROOT, needs_ast_grep

pytestmark = pytest.mark.slow

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
LOAD_A_MODEL = ["README.md", "pii.md"]  # in their Python examples


def with_blocks(language):
    # The tutorial's blocks are files of a project, and test_install.py follows it.
    pages = [p for p in PAGES if language in dict(blocks(p)) and p.name != "tutorial.md"]
    marks = dict.fromkeys(LOAD_A_MODEL, pytest.mark.model) if language == "python" else {}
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


@needs_ast_grep
@with_blocks("markdown")
def test_rule_examples(page):
    def build(rules):
        return Rules(rules, judge_model=ScriptedModel("no"))

    rules = [Rule.from_text(text) for kind, text in blocks(page) if kind == "markdown"]
    assert [[*rule.warnings, *failed_examples(rule, build)] for rule in rules] == [[]] * len(rules)


@with_blocks("toml")
def test_toml_examples(page):
    assert all(tomllib.loads(text) for kind, text in blocks(page) if kind == "toml")


@pytest.mark.parametrize(
    "page",
    [
        # Building this one needs torch to be installed, though it loads no model yet.
        pytest.param(page, marks=pytest.mark.model if page.stem == "classifier" else ())
        for page in sorted(ROOT.glob("docs/plugins/*.md"))
    ],
    ids=lambda page: page.stem,
)
def test_the_settings_of_bundled_plugins(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DATABASE_PASSWORD", "not-a-real-one")
    (tmp_path / "streamhooks.toml").write_text(dict(blocks(page)).get("toml", ""))
    assert Client(plugins=[page.stem]).plugin_names == [page.stem]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
