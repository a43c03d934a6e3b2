"""The streaming matcher against `re`."""

from __future__ import annotations

import re
from contextlib import suppress
from unittest.mock import patch

from fuzz.choices import Choices, cut
from streamhooks import ConfigError
from streamhooks.matching import Matcher, Scan
from streamhooks.matching.automaton import CACHE_CAPACITY
from streamhooks.matching.syntax import parse
from streamhooks.matching.tree import Conditional, Group, walk

_CHARACTERS = ("a", "b", "A", " ", r"\n", ".", r"\w", r"\W", r"\s", r"\d", "[ab]", "[^a]", "\u00e9")
_ANCHORS = (r"\b", r"\B", "^", "$", r"\A", r"\Z", "(?m:^)", "(?m:$)", "(?<=a)", "(?<!ab)")
_AROUND_ONE = (
    *("(?:{})*", "(?:{})+", "(?:{})?", "(?:{})*?", "(?:{})+?", "(?:{}){{2}}", "(?:{}){{1,3}}?"),
    *("(?i:{})", "(?s:{})", "(?={})", "(?!{})", "(?>{})", r"({})\1", "({})?(?(1)a|b)"),
)
_LEADS = ("", "", r"\w{0,2}?", "[ab]{0,3}?")
_TEXT = "aabb A1\n\u00e9\u00b2\x1c"
# Each stands in for "a", "b" and "A", in the patterns and in the text.
_ALPHABETS = (
    *("abA", "abA", "abA"),
    "k\u017f\u212a",  # a long s and the Kelvin sign
    "i\u0131\u0130",  # without a dot and with one
    "\u00dfs\u1e9e",  # sharp s
    "\u03c3\u03c2\u03a3",  # sigma
    "\u4e00\u4e01\u0663",  # Chinese, and an Arabic digit
    "\U00010428\U00020000\U00010400",
)
_FILLERS = ("", "", "a" * 35, "ab " * 12)


def _pattern(choices: Choices, depth: int) -> str:
    kind = choices.below(6) if depth else 0
    if kind < 2:
        return choices.one_of(_ANCHORS if kind else _CHARACTERS)
    form = choices.one_of(_AROUND_ONE) if kind < 4 else "{}{}" if kind == 4 else "(?:{}|{})"
    return form.format(*(_pattern(choices, depth - 1) for _ in range(form.count("{}"))))


def matcher(data: bytes) -> None:
    choices = Choices(data)
    text = "".join(choices.one_of(_TEXT) for _ in range(choices.below(14)))
    size = 1 + choices.below(4)
    # A run long enough for groups to outlive the shortcuts, and a cache small enough to fill.
    at, filler = choices.below(len(text) + 1), choices.one_of(_FILLERS)
    capacity = choices.one_of((CACHE_CAPACITY, 30))
    patterns = [choices.one_of(_LEADS) + _pattern(choices, 3) for _ in range(1 + choices.below(3))]
    if not any(_may_hang_re(pattern) for pattern in patterns):
        text = text[:at] + filler + text[at:]
    # `regex` compares the text of a backreference, and pairs some of these letters differently.
    if not any(r"\1" in pattern and "(?i" in pattern for pattern in patterns):
        alphabet = choices.one_of(_ALPHABETS)
        patterns = [_in_alphabet(pattern, alphabet) for pattern in patterns]
        text = _in_alphabet(text, alphabet)
    with patch("streamhooks.matching.automaton.CACHE_CAPACITY", capacity), suppress(ConfigError):
        if not any(map(_tests_its_own_group, patterns)):
            _compare(Matcher(patterns).scan(), patterns, text, size)


def _in_alphabet(text: str, alphabet: str) -> str:
    return re.sub(r"(?<!\\)[abA]", lambda letter: alphabet["abA".index(letter[0])], text)


def _tests_its_own_group(pattern: str) -> bool:
    """The one case in which the docs promise the meaning of `regex`, and not that of `re`."""
    groups = [node for node in walk(parse(pattern)) if isinstance(node, Group)]
    return any(
        isinstance(node, Conditional) and node.number == group.number
        for group in groups
        for node in walk(group)
    )


def _may_hang_re(pattern: str) -> bool:
    repeats = len(re.findall(r"\)[*+]", pattern))
    return repeats > 1 or (repeats == 1 and any(sign in pattern for sign in ("|", "{", ")?")))


def _compare(scan: Scan, patterns: list[str], text: str, size: int) -> None:
    expected = {(n, *m.span()) for n, p in enumerate(patterns) for m in re.finditer(p, text)}
    for piece in [*cut(text, size), None]:
        safe = scan.safe
        for match in scan.finish() if piece is None else scan.feed(piece):
            assert (match.pattern, match.start, match.end) in expected, (patterns, text)
            expected.remove((match.pattern, match.start, match.end))
        assert safe <= scan.safe <= min((s for _, s, _ in expected), default=len(text)), patterns
    assert not expected, (patterns, text)
