"""What a character looks like to a reader: its NFKC form, with look-alikes folded into ASCII."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from functools import cache, lru_cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import regex

# The insides of character classes, for the `regex` package.
INVISIBLE = r"\p{Default_Ignorable_Code_Point}\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f"
# What NFKC may join to the character before it: marks, Hangul's vowels and finals, and the
# half-width voicing marks of katakana.
JOINING = r"\p{M}\u1161-\u11ff\u314f-\u3163\uff9e\uff9f"
UNSPACED = r"\p{East_Asian_Width=Wide}\p{Line_Break=Complex_Context}\p{Tibetan}"

# Not every mark is an accent: those of Indic scripts and of Thai are vowels.
_ACCENTS = (
    r"\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f"
    r"\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u064b-\u065f\u0670"
)
_PUNCTUATION = str.maketrans("\u2010\u2012\u2013\u2212\u2018\u2019", "----''")
# NFKC spells these as "TM" and "SM", which would become part of the name before them.
_TRADE_MARKS = ("\u2122", "\u2120")


@lru_cache(maxsize=128)
def unicode_pattern(source: str) -> regex.Pattern[str]:
    """A pattern that may name Unicode's properties, which `re` does not know."""
    import regex  # slow to import, and many policies never get here

    return regex.compile(source)


@lru_cache(maxsize=8192)
def fold(cluster: str, ignores_accents: bool, folds_look_alikes: bool) -> str:
    """How one character, with the marks that follow it, is to be judged. ASCII stays as it is."""
    if cluster in _TRADE_MARKS:
        return cluster
    text = unicode_pattern(f"[{INVISIBLE}]").sub("", cluster)
    decomposed = unicodedata.normalize("NFKD", text)
    if folds_look_alikes and any(map(_is_foreign_letter, decomposed)):
        table = _look_alikes(ignores_accents)
        # Before NFKD too, which turns the Greek letter that looks like a "c" into a final sigma.
        decomposed = unicodedata.normalize("NFKD", text.translate(table)).translate(table)
    if ignores_accents:
        decomposed = unicode_pattern(f"[{_ACCENTS}]").sub("", decomposed)
    return unicodedata.normalize("NFC", decomposed.translate(_PUNCTUATION))


@cache
def accented_letters() -> dict[str, str]:
    """For each ASCII letter, the characters that it can become when marks follow it."""
    forms: defaultdict[str, str] = defaultdict(str)
    for code in (*range(0xC0, 0x250), *range(0x1E00, 0x1F00)):
        base = unicodedata.normalize("NFD", chr(code))[0]
        if base.isascii():
            forms[base] += chr(code)
    return dict(forms)


def _is_foreign_letter(character: str) -> bool:
    return character.isalpha() and not character.isascii()


@cache
def _look_alikes(ignores_accents: bool) -> dict[int, str]:
    """Unicode's confusables, as far as they take a letter to an ASCII letter."""
    confusables = import_module("confusable_homoglyphs.utils").load("confusables.json")
    # To Unicode, a letter with a stroke looks like the plain letter and a mark.
    plain_letter = unicode_pattern(f"([A-Za-z])[{_ACCENTS}]*" if ignores_accents else "([A-Za-z])")
    table = {}
    for character, others in confusables.items():
        if len(character) != 1 or not _can_pass_for_latin(character):
            continue
        for other in others:
            # The data has "rn" for whatever looks like an "m", and "l" for a capital "I" too.
            if found := plain_letter.fullmatch(other["c"].replace("rn", "m")):
                is_capital_i = found[1] == "l" and character.isupper()
                table[ord(character)] = "I" if is_capital_i else found[1]
    return table


def _can_pass_for_latin(character: str) -> bool:
    """Scripts that run from right to left or have no spaces do not blend into a Latin word."""
    return (
        _is_foreign_letter(character)
        and unicodedata.is_normalized("NFD", character)
        and not unicodedata.normalize("NFKD", character).isascii()
        and unicodedata.bidirectional(character) == "L"
        and not unicode_pattern(f"[{UNSPACED}]").match(character)
    )
