"""Matches ast-grep patterns against source code."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from streamhooks import LimitError
from streamhooks_rules.front_matter import Line, Problem

LONGEST_SOURCE = 4 * 2**20

# ast-grep panics on a name that it does not know, so it is given none but these.
_EXTENSIONS = {
    "bash": "sh bash zsh",
    "c": "c h",
    "cpp": "cc cpp cxx hh hpp hxx",
    "csharp": "cs",
    "css": "css",
    "elixir": "ex exs",
    "go": "go",
    "haskell": "hs",
    "html": "html htm",
    "java": "java",
    "javascript": "js jsx cjs mjs",
    "json": "json",
    "kotlin": "kt kts",
    "lua": "lua",
    "php": "php",
    "python": "py pyi",
    "ruby": "rb",
    "rust": "rs",
    "scala": "scala",
    "swift": "swift",
    "tsx": "tsx",
    "typescript": "ts cts mts",
    "yaml": "yaml yml",
}
LANGUAGE_OF = {suffix: name for name, known in _EXTENSIONS.items() for suffix in known.split()}


def language_of(path: str) -> str | None:
    return LANGUAGE_OF.get(path.strip().rpartition(".")[2].lower())


def extensions_in(globs: Iterable[str]) -> list[str] | None:
    """The known ones that the globs end in, or `None` if a glob leaves the extension open."""
    endings = [re.search(r"\.(\w+|\{[\w,]+\})$", glob) for glob in globs]
    if not endings or not all(endings):
        return None
    named = (name for ending in endings if ending for name in re.findall(r"\w+", ending[1]))
    return [name for name in named if name.lower() in LANGUAGE_OF]


def check_patterns(patterns: Sequence[Line], extensions: Sequence[str]) -> None:
    if not find_spec("ast_grep_py"):
        advice = "in a clone of streamhooks, run pip install '.[ast]'"
        raise Problem(patterns[0].number, f"astCondition needs the 'ast' extra: {advice}")
    if not extensions:
        known = ", ".join(LANGUAGE_OF)
        raise Problem(patterns[0].number, f"astCondition takes only files that end in {known}")
    for line, pattern in patterns:
        if not any(_is_one_node(pattern, LANGUAGE_OF[name.lower()]) for name in extensions):
            raise Problem(line, f"ast-grep cannot read {pattern!r} as one piece of code")


def _is_one_node(pattern: str, language: str) -> bool:
    code = re.sub(r"""(["'`])(?:\\.|(?!\1).)*\1""", "", pattern)
    if any(code.count(left) != code.count(right) for left, right in ("()", "[]", "{}")):
        return False  # which ast-grep would take, and never match
    try:
        _parse("", language).find(pattern=pattern)
    except RuntimeError:
        return False
    return True


class Sources:
    """What one call writes. Each text is parsed once, and only if a rule asks."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = texts
        self._trees: dict[str, list[Any]] = {}

    def match(self, patterns: Sequence[str], paths: Iterable[str]) -> bool:
        for language in filter(None, set(map(language_of, paths))):
            if language not in self._trees:
                if sum(map(len, self._texts)) > LONGEST_SOURCE:
                    raise LimitError(f"astCondition takes at most {LONGEST_SOURCE:,} characters")
                self._trees[language] = [_parse(text, language) for text in self._texts]
            if any(_finds(tree, p, language) for tree in self._trees[language] for p in patterns):
                return True
        return False


def _parse(text: str, language: str) -> Any:
    from ast_grep_py import SgRoot

    return SgRoot(text.encode(errors="replace").decode(), language).root()


def _finds(tree: Any, pattern: str, language: str) -> bool:
    forms: list[Any] = [pattern]
    if language == "go" and re.fullmatch(r"[\w$.]+\(.*\)", pattern):
        # By itself, Go reads `fmt.Println($A)` as a conversion to a type.
        forms.append({"context": f"func _() {{ {pattern} }}", "selector": "call_expression"})
    for form in forms:
        with suppress(RuntimeError):  # a pattern for another of the rule's languages
            if tree.find(pattern=form):
                return True
    return False
