"""Tells from a pattern alone whether it can keep text waiting for as long as the text goes on."""

from __future__ import annotations

import re

from streamhooks.matching.nfa import LONGEST_COUNT
from streamhooks.matching.syntax import parse
from streamhooks.matching.tree import (
    Ahead,
    Behind,
    Chars,
    Repeat,
    Series,
    Tree,
    children,
    named_characters,
    walk,
)

# These, with the characters that a class names itself, stand in for all visible characters.
_VISIBLE = "".join(map(chr, range(33, 127))) + "\u00e9\u0436\u4e2d\u0663"


def can_hold_without_bound(pattern: str | re.Pattern[str]) -> bool:
    """Return whether `pattern` can hold back any amount of text that then proves to be no match.

    `BEGIN.*END` can, and `BEGIN.{0,200}END` cannot. Nor can `BEGIN.*`, whose text is a match
    however it goes on. Runs of white space do not count. Raises `ConfigError` for a pattern that
    cannot be parsed or that can match the empty string.
    """
    return _holds(parse(pattern), at_end=True)


def _holds(tree: Tree, *, at_end: bool) -> bool:
    """Return whether `tree` has an unbounded repeat after which the match can still fail.

    `at_end` says that nothing after `tree` is required for a match.
    """
    match tree:
        case Series(items):
            for item in reversed(items):
                if _holds(item, at_end=at_end):
                    return True
                is_optional = isinstance(item, Repeat) and item.low == 0
                if not is_optional:
                    at_end = False
            return False
        case Repeat(body, low, high):
            unbounded = high is None or high > LONGEST_COUNT
            if unbounded and not at_end and any(map(_matches_visible_character, walk(body))):
                return True
            return _holds(body, at_end=at_end and low <= 1)
        case Ahead(body):
            return _holds(body, at_end=False)
        case Behind():
            return False
    return any(_holds(child, at_end=at_end) for child in children(tree))


def _matches_visible_character(tree: Tree) -> bool:
    if not isinstance(tree, Chars):
        return False
    named = named_characters(tree.source)
    samples = _VISIBLE + "".join(character for character in named if not character.isspace())
    return bool(re.search(tree.source, samples))
