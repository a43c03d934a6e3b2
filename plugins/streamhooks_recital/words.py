"""Reads the words of a text that arrives in pieces, without what a copy might change."""

from __future__ import annotations

import re
import unicodedata
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

import regex

from streamhooks.policy import Normalized

WORD = 6
"""The weight of a whole word. A character of a script without spaces weighs a part of that."""

_LONGEST_WORD = 24  # after so many letters, the text is taken to have lost its spaces
_LOOSE_LETTER = WORD // 6

_HAN = regex.compile(r"\p{Han}")
_WITHOUT_SPACES = regex.compile(r"[\p{Hiragana}\p{Katakana}ーｰ\p{Line_Break=SA}\p{Yi}]")
_APOSTROPHES = "'\u2019\u02bc"
_ITEM_LETTER = re.compile(r"[a-z]|[ivx]{2,4}")
_ITEM_DIGITS = 3


class Word(NamedTuple):
    """A word, or one character of a script without spaces. `start` and `end` are raw offsets.

    A short number has no `letters`, since it may number an item in one text and not in the other.
    """

    letters: str
    start: int
    end: int
    weight: int


class _Kind(Enum):
    LETTER = auto()
    UNIT = auto()  # a word by itself
    SILENT = auto()  # neither a part of a word nor its end: an accent, an apostrophe
    GAP = auto()


class WordReader:
    """Gives each word once it is complete. The labels of list items are left out."""

    def __init__(self) -> None:
        self.length = 0
        #: The letters of the word that is not complete yet, and where it begins.
        self.pending = ""
        self.pending_start = 0
        self._pending_end = 0
        self._is_overlong = False
        self._is_first_in_line = True
        self._after_backslash = False

    @property
    def pending_may_vanish(self) -> bool:
        """Whether the pending word may yet turn out to be the label of an item."""
        return _is_short_number(self.pending) or bool(_ITEM_LETTER.fullmatch(self.pending))

    def feed(self, text: str) -> list[Word]:
        words: list[Word] = []
        for position, character in enumerate(text, self.length):
            if self._after_backslash:
                self._after_backslash = False
                if character in "nrt":  # the text is quoted as a string of code
                    character = "\n"
            kind, letters, weight = _classify(character)
            if kind is _Kind.LETTER:
                if self._is_overlong:
                    words.append(Word(letters, position, position + 1, _LOOSE_LETTER))
                    continue
                if not self.pending:
                    self.pending_start = position
                self.pending += letters
                self._pending_end = position + 1
                if len(self.pending) >= _LONGEST_WORD:
                    words += self._end_word("")
                    self._is_overlong = True
            elif kind is not _Kind.SILENT:
                if self.pending:
                    words += self._end_word(character)
                self._is_overlong = False
                self._after_backslash = character == "\\"
                if kind is _Kind.UNIT:
                    words.append(Word(letters, position, position + 1, weight))
                    self._is_first_in_line = False
                elif character == "\n":
                    self._is_first_in_line = True
        self.length += len(text)
        return words

    def finish(self) -> list[Word]:
        return self._end_word("") if self.pending else []

    def _end_word(self, following: str) -> list[Word]:
        letters, self.pending = self.pending, ""
        is_first, self._is_first_in_line = self._is_first_in_line, False
        ends_label = following in (")", "]") or (is_first and following == ".")
        if _is_short_number(letters):
            if ends_label:
                self._is_first_in_line = is_first  # as in "2.1."
                return []
            letters = ""
        elif ends_label and _ITEM_LETTER.fullmatch(letters):
            return []
        return [Word(letters, self.pending_start, self._pending_end, WORD)]


def words_of(text: str) -> list[Word]:
    reader = WordReader()
    return reader.feed(text) + reader.finish()


def _is_short_number(letters: str) -> bool:
    return len(letters) <= _ITEM_DIGITS and letters.isdigit()


@lru_cache(maxsize=2**15)
def _classify(character: str) -> tuple[_Kind, str, int]:
    """A character's kind, its letters without case or accents, and its weight as a unit."""
    category = unicodedata.category(character)
    if category[0] == "M" or category == "Cf" or character in _APOSTROPHES:
        return _Kind.SILENT, "", 0
    if not character.isalnum():
        return _Kind.GAP, "", 0
    letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKD", character))).casefold()
    letters = letters.replace("\u0131", "i")  # the capital of Turkish dotless i is a plain I
    if not letters:
        return _Kind.SILENT, "", 0
    if _HAN.match(character):
        return _Kind.UNIT, letters, WORD // 2
    if _WITHOUT_SPACES.match(character):
        return _Kind.UNIT, letters, WORD // 3
    return _Kind.LETTER, "".join(map(_latin_look_alike, letters)), 0


def _latin_look_alike(letter: str) -> str:
    """The ASCII letter that a small letter looks like, or its capital does. Else the letter.

    Both cases get the same, or a copy in capitals would differ from a Greek or Russian prompt.
    """
    if letter.isascii():
        return letter
    for case in (letter, letter.upper()):
        reader = Normalized(accents="ignore", markdown=False).reader()
        seen = "".join(piece.text for piece in (*reader.feed(case), *reader.finish()))
        if seen.isascii() and seen.isalpha():
            return seen.lower()
    return letter
