"""Makes Python patterns of conditions and word lists."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from itertools import pairwise
from typing import TypeAlias

from streamhooks import ConfigError

LONGEST_PATTERN = 500_000  # which is what a `Matcher` takes

# Other escapes and whole classes are matched too, so that nothing inside them is translated.
_JAVASCRIPT_SYNTAX = re.compile(
    r"\\k<(?P<reference>\w+)>|\\.|(?P<anything>\[\^\])(?![^\[\]]*\])"
    r"|(?P<members>\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\])|(?P<group>\(\?<)(?=\w+>)",
    re.DOTALL,
)
_POSIX_CLASS = re.compile(r"\[:(\^?\w+):\]")
_POSIX_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "ascii": r"\x00-\x7f",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r"\s",
    "upper": "A-Z",
    "word": r"\w",
    "xdigit": "0-9a-fA-F",
}
# As in `migrations/*` and `db/*_old.sql`. Nobody means "any number of slashes" by that.
_PATH_WITH_STAR = re.compile(r"[\w./@-]*\w/(?:\*[\w.{},/*-]*|[\w-]+\*\.\w+)")
_ANYTHING = re.compile(r"(?:\(\?[ims]+\))?\^?(?:\(?(?:\.|\[\\s\\S\]|\[\^\])\*\??\)?\$?|(?<=\^))")
_APOSTROPHES = "'\u2019"

# Scripts that put no space around words: Thai, Lao, Tibetan, Myanmar, Khmer, Chinese and Japanese.
# Korean joins its particles to a word, so it counts too.
_UNSPACED = (
    r"\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u2e80-\ua4cf\ua960-\ua97f\uac00-\ud7ff\uf900-\ufaff"
    r"\uff66-\uffdc\U00016fe0-\U0001b2ff\U0001d360-\U0001d376\U00020000-\U0003ffff"
)
# Raised and circled digits, which mark a footnote.
_NOTE_MARKS = r"\u00b2\u00b3\u00b9\u2070\u2074-\u2079\u2460-\u2473"
_WORD_CHARACTER = rf"[^\W{_UNSPACED}{_NOTE_MARKS}]"
# Hebrew, Arabic and the Indic scripts join their prefixes and endings to a name in Latin letters.
_AFFIX = r"[\u0590-\u0dff]"
_NOT_WITHIN_A_WORD = (
    rf"(?<!{_WORD_CHARACTER})|(?!{_WORD_CHARACTER})"
    rf"|(?<={_AFFIX})(?=[A-Za-z])|(?<=[A-Za-z])(?={_AFFIX})"
)
# As in JSON or code that is part of a reply, where the "n" of `\n` is no part of the next word.
_AFTER_AN_ESCAPE = r"(?<=\\[nrt])|(?<=\\u[0-9a-fA-F]{4})"

# Each key is a fragment of a pattern. An empty trie marks the end of a word.
_Trie: TypeAlias = dict[str, "_Trie"]


def from_condition(condition: str) -> str:
    """Translate JavaScript's `(?<name>...)`, `\\k<name>` and `[^]`, and POSIX's `[[:alnum:]]`."""

    def translate(token: re.Match[str]) -> str:
        if token["reference"]:
            return f"(?P={token['reference']})"
        if token["anything"]:
            return r"[\s\S]"
        if token["group"]:
            return "(?P<"
        return _with_posix_classes(token[0]) if token["members"] else token[0]

    return _JAVASCRIPT_SYNTAX.sub(translate, condition)


def is_glob(condition: str) -> bool:
    """Return whether a condition is a file glob, such as `*.py`, and not a regular expression."""
    if condition.startswith("*") or _PATH_WITH_STAR.fullmatch(condition):
        return True
    return bool(re.search(r"(?<!\\)\*\*|/\*\.", condition))


def matches_anything(condition: str) -> bool:
    """Return whether a condition is a way to say "whatever the text is", such as `.*`."""
    return bool(_ANYTHING.fullmatch(condition))


def _with_posix_classes(members: str) -> str:
    def translate(name: re.Match[str]) -> str:
        if name[1] not in _POSIX_CLASSES:
            raise ConfigError(f"{name[0]} is no POSIX class")
        return _POSIX_CLASSES[name[1]]

    if (bare := _POSIX_CLASS.fullmatch(members)) and bare[1] in _POSIX_CLASSES:
        return f"[{translate(bare)}]"  # `[:digit:]` lacks its outer brackets, and is meant so
    return members[0] + _POSIX_CLASS.sub(translate, members[1:])


def from_words(words: Iterable[str]) -> str:
    """Return one pattern that matches any of `words`, as whole words in any letter case.

    The pattern has the shape of a trie, so that a long list is no slower to match. Raises
    `ConfigError`, with the rest of a sentence that names the list, if it would be too long.
    """
    phrases = [" ".join(word.split()) for word in words]
    _require_to_fit(_least_size(phrases), phrases)
    trie: _Trie = {}
    for phrase in phrases:
        for spelling in _spellings(phrase):
            _add_word(trie, spelling)
    start = f"(?:{_NOT_WITHIN_A_WORD}|{_AFTER_AN_ESCAPE})"
    pattern = f"{start}(?i:{_trie_pattern(trie)})(?:{_NOT_WITHIN_A_WORD})"
    _require_to_fit(len(pattern), phrases)
    return pattern


def _least_size(phrases: list[str]) -> int:
    """The pattern has at least a bar and the unshared letters of each. This is quick to count."""
    in_order = sorted({phrase.lower() for phrase in phrases})
    size = 0
    for earlier, later in pairwise(in_order):
        shared = 0
        while shared < len(earlier) and earlier[shared] == later[shared]:
            shared += 1
        size += 1 + len(later) - shared
    return size


def _require_to_fit(size: int, phrases: list[str]) -> None:
    if size > LONGEST_PATTERN:
        raise ConfigError(
            f"has {len(phrases):,} words, which is too many: one list may take {LONGEST_PATTERN:,} "
            "characters, or some 50,000 words; divide it among several rules"
        )


def _add_word(trie: _Trie, word: str) -> None:
    node = trie
    for character in word:
        node = node.setdefault(_character_pattern(character), {})
    node[""] = {}


def _spellings(word: str) -> list[str]:
    """Return the forms of a word that `(?i)` would not equate: case-folded, and (de)composed.

    A word that was pasted into a list may have brought invisible characters with it.
    """
    if word.isascii():
        return [word.lower()]
    visible = "".join(each for each in word if unicodedata.category(each) != "Cf").strip() or word
    cases = word, word.casefold(), visible, visible.casefold()
    return sorted({unicodedata.normalize(form, case) for form in ("NFC", "NFD") for case in cases})


def _character_pattern(character: str) -> str:
    if character == " ":
        return r"\s+"
    return f"[{_APOSTROPHES}]" if character in _APOSTROPHES else re.escape(character)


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
