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

_STRING_LITERAL = re.compile(r"""(["'`])(?:\\.|(?!\1).)*\1""")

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
LANGUAGE_OF = {
    extension: language
    for language, extensions in _EXTENSIONS.items()
    for extension in extensions.split()
}


def language_of(path: str) -> str | None:
    """Return ast-grep's name for the language of a file, going by its extension."""
    return LANGUAGE_OF.get(path.strip().rpartition(".")[2].lower())


def extensions_in(globs: Iterable[str]) -> list[str] | None:
    """Return the extensions that the globs end in, as far as ast-grep knows them.

    Returns `None` if any extension is possible: there are no globs, or one leaves it open.
    """
    endings = []
    for glob in globs:
        ending = re.search(r"\.(\w+|\{[\w,]+\})$", glob)  # as in *.py or *.{js,ts}
        if ending is None:
            return None
        endings.append(ending[1])
    if not endings:
        return None
    names = re.findall(r"\w+", " ".join(endings))
    return [name for name in names if name.lower() in LANGUAGE_OF]


def check_patterns(patterns: Sequence[Line], extensions: Sequence[str]) -> None:
    """Raise `Problem` unless ast-grep can read each pattern in at least one of the languages."""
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
    code = _STRING_LITERAL.sub("", pattern)
    if any(code.count(left) != code.count(right) for left, right in ("()", "[]", "{}")):
        return False  # ast-grep would accept unbalanced brackets, and never match
    try:
        _parse("", language).find(pattern=pattern)
    except RuntimeError:
        return False
    return True


class Sources:
    """The texts that one tool call writes. They are parsed only on demand, once for a language."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = texts
        self._trees: dict[str, list[Any]] = {}

    def match(self, patterns: Sequence[str], paths: Iterable[str]) -> bool:
        """Return whether any pattern matches any text, in the language of any of `paths`."""
        languages = {language_of(path) for path in paths}
        for language in filter(None, languages):
            for tree in self._trees_in(language):
                if any(_finds(tree, pattern, language) for pattern in patterns):
                    return True
        return False

    def _trees_in(self, language: str) -> list[Any]:
        if language not in self._trees:
            if sum(map(len, self._texts)) > LONGEST_SOURCE:
                raise LimitError(f"astCondition takes at most {LONGEST_SOURCE:,} characters")
            self._trees[language] = [_parse(text, language) for text in self._texts]
        return self._trees[language]


def _parse(text: str, language: str) -> Any:
    from ast_grep_py import SgRoot

    without_surrogates = text.encode(errors="replace").decode()
    return SgRoot(without_surrogates, language).root()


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
