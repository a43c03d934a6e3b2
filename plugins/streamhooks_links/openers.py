"""Finds the next opener in text whose end may be the first part of one.

A search for partial matches is slow. So a plain pattern first finds where an opener could begin,
and most pieces of prose have no such place.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import groupby

import regex

from streamhooks_links.syntax import SYNTAXES, Syntax


def _beginnings(words: Iterable[str]) -> str:
    """A pattern for one of `words`, or for its first part before an escape or the text's end."""
    choices = []
    for first, group in groupby(sorted(words), key=lambda word: word[:1]):
        if not first:
            return ""
        rest = _beginnings(word[1:] for word in group)
        choices.append(rf"{re.escape(first)}(?:{rest}|[&\\]|\Z)")
    return "|".join(choices)


class Openers:
    def __init__(self, syntaxes: dict[str, Syntax]) -> None:
        choices = (f"(?P<{name}>{syntax.opener})" for name, syntax in syntaxes.items())
        self._exact = regex.compile("|".join(choices), regex.IGNORECASE | regex.ASCII)
        names: list[str] = []  # of attributes, which begin only where a word does
        others = ["&#"]
        for syntax in syntaxes.values():
            for word in syntax.words.split("|"):
                is_name = syntax.lead is not None and word[0].isalpha()
                (names if is_name else others).append(word)
        rough = _beginnings(others) + (rf"|\b(?:{_beginnings(names)})" if names else "")
        self._rough = re.compile(rough, re.IGNORECASE | re.ASCII)

    def find(self, text: str, position: int) -> regex.Match[str] | None:
        """The match may be `partial`. If not, its `lastgroup` names its syntax."""
        while rough := self._rough.search(text, position):
            if match := self._exact.match(text, rough.start(), partial=True):
                return match
            position = rough.start() + 1
        return None


ALL_OPENERS = Openers(SYNTAXES)
#: Those that belong to their URL, and so must be held from their first character.
URL_OPENERS = Openers({name: syntax for name, syntax in SYNTAXES.items() if syntax.lead is None})
