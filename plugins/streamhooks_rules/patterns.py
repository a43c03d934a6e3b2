"""Makes Python patterns of conditions and word lists."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from typing import TypeAlias

# Other escapes and whole classes are matched too, so that nothing inside them is translated.
_JAVASCRIPT_SYNTAX = re.compile(
    r"\\k<(?P<reference>\w+)>|\\.|(?P<anything>\[\^\])(?![^\[\]]*\])"
    r"|\[\^?\]?(?:\\.|[^\]\\])*\]|(?P<group>\(\?<)(?=\w+>)",
    re.DOTALL,
)
_APOSTROPHES = "'\u2019"

# Each key is a fragment of a pattern. An empty trie marks the end of a word.
_Trie: TypeAlias = dict[str, "_Trie"]


def from_condition(condition: str) -> str:
    """Translate JavaScript's `(?<name>...)`, `\\k<name>` and `[^]` into Python's syntax."""

    def translate(token: re.Match[str]) -> str:
        if token["reference"]:
            return f"(?P={token['reference']})"
        if token["anything"]:
            return r"[\s\S]"
        if token["group"]:
            return "(?P<"
        return token[0]

    return _JAVASCRIPT_SYNTAX.sub(translate, condition)


def is_glob(condition: str) -> bool:
    """Return whether a condition is a file glob, such as `*.py`, and not a regular expression."""
    return condition.startswith("*") or bool(re.search(r"(?<!\\)\*\*|/\*\.", condition))


def from_words(words: Iterable[str]) -> str:
    """Return one pattern that matches any of `words`, as whole words in any letter case.

    The pattern has the shape of a trie, so that a long list is no slower to match.
    """
    trie: _Trie = {}
    for word in words:
        for spelling in _spellings(" ".join(word.split())):
            _add_word(trie, spelling)
    return "(?i)" + _trie_pattern(trie)


def _add_word(trie: _Trie, word: str) -> None:
    fragments = [_character_pattern(character) for character in word]
    if _needs_word_boundary(word[0]):
        fragments.insert(0, r"(?<!\w)")
    node = trie
    for fragment in fragments:
        node = node.setdefault(fragment, {})
    ending = r"(?!\w)" if _needs_word_boundary(word[-1]) else ""
    node[ending] = {}


def _spellings(word: str) -> list[str]:
    """Return the forms of a word that `(?i)` would not equate: case-folded, and (de)composed."""
    if word.isascii():
        return [word.lower()]
    cases = word, word.casefold()
    return sorted({unicodedata.normalize(form, case) for form in ("NFC", "NFD") for case in cases})


def _character_pattern(character: str) -> str:
    if character == " ":
        return r"\s+"
    return f"[{_APOSTROPHES}]" if character in _APOSTROPHES else re.escape(character)


def _needs_word_boundary(character: str) -> bool:
    """Return whether a word that begins or ends in `character` must not touch another word.

    Chinese, Japanese and Thai put no space around words, so theirs match anywhere.
    """
    unspaced = unicodedata.east_asian_width(character) == "W" or "\u0e00" <= character <= "\u0eff"
    return not unspaced and (character.isalnum() or character == "_")


def _trie_pattern(trie: _Trie) -> str:
    prefix = ""
    while len(trie) == 1:  # a loop and not recursion, since a phrase may be long
        fragment, trie = next(iter(trie.items()))
        prefix += fragment
    if not trie:
        return prefix
    # The end of a word comes last, so that the longest phrase wins.
    fragments = sorted(trie, key=lambda fragment: not trie[fragment])
    branches = "|".join(fragment + _trie_pattern(trie[fragment]) for fragment in fragments)
    return f"{prefix}(?:{branches})"
