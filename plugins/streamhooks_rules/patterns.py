"""Makes Python patterns of conditions and word lists."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from typing import TypeAlias

_JAVASCRIPT = re.compile(
    r"\\k<(?P<reference>\w+)>|\\.|(?P<anything>\[\^\])(?![^\[\]]*\])"
    r"|\[\^?\]?(?:\\.|[^\]\\])*\]|(?P<group>\(\?<)(?=\w+>)",
    re.DOTALL,
)
_APOSTROPHES = "'\u2019"

_Trie: TypeAlias = dict[str, "_Trie"]


def from_condition(condition: str) -> str:
    """Accepts JavaScript's `(?<name>...)`, `\\k<name>` and `[^]`."""

    def translate(token: re.Match[str]) -> str:
        if token["reference"]:
            return f"(?P={token['reference']})"
        return r"[\s\S]" if token["anything"] else "(?P<" if token["group"] else token[0]

    return _JAVASCRIPT.sub(translate, condition)


def is_glob(condition: str) -> bool:
    return condition.startswith("*") or bool(re.search(r"(?<!\\)\*\*|/\*\.", condition))


def from_words(words: Iterable[str]) -> str:
    """Whole words in any letter case, as a trie, so that a long list is no slower to match."""
    trie: _Trie = {}
    for word in words:
        for spelling in _spellings(" ".join(word.split())):
            steps = [_step(character) for character in spelling]
            if _joins_words(spelling[0]):
                steps.insert(0, r"(?<!\w)")
            node = trie
            for step in steps:
                node = node.setdefault(step, {})
            node[r"(?!\w)" if _joins_words(spelling[-1]) else ""] = {}
    return "(?i)" + _spell(trie)


def _spellings(word: str) -> list[str]:
    if word.isascii():
        return [word.lower()]
    cases = word, word.casefold()
    return sorted({unicodedata.normalize(form, case) for form in ("NFC", "NFD") for case in cases})


def _step(character: str) -> str:
    if character == " ":
        return r"\s+"
    return f"[{_APOSTROPHES}]" if character in _APOSTROPHES else re.escape(character)


def _joins_words(character: str) -> bool:
    """Chinese, Japanese and Thai put no space around words, so theirs match anywhere."""
    unspaced = unicodedata.east_asian_width(character) == "W" or "\u0e00" <= character <= "\u0eff"
    return not unspaced and (character.isalnum() or character == "_")


def _spell(trie: _Trie) -> str:
    chain = ""
    while len(trie) == 1:
        ((step, trie),) = trie.items()
        chain += step
    # The end of a word comes last, so that the longest phrase wins.
    steps = sorted(trie, key=lambda step: not trie[step])
    return f"{chain}(?:{'|'.join(step + _spell(trie[step]) for step in steps)})" if trie else chain
