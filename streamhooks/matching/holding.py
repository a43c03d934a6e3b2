"""Tells from a pattern alone whether it can keep text waiting for as long as the text goes on."""

from __future__ import annotations

import re

from streamhooks.matching.nfa import LONGEST_COUNT
from streamhooks.matching.syntax import parse
from streamhooks.matching.tree import Ahead, Behind, Chars, Repeat, Series, Tree, children, walk

# What a pattern mentions, and a few others, stand in for all the characters that show.
_VISIBLE = "".join(map(chr, range(33, 127))) + "\u00e9\u0436\u4e2d\u0663"


def can_hold_without_bound(pattern: str | re.Pattern[str]) -> bool:
    """Whether any amount of text, white space aside, may wait and then prove to be no match."""
    return _holds(parse(pattern), decided=True)


def _holds(tree: Tree, *, decided: bool) -> bool:
    """`decided`: nothing that must match comes after `tree`."""
    match tree:
        case Series(items):
            for item in reversed(items):
                if _holds(item, decided=decided):
                    return True
                decided = decided and isinstance(item, Repeat) and item.low == 0
            return False
        case Repeat(body, low, high):
            endless = high is None or high > LONGEST_COUNT
            if endless and not decided and any(map(_takes_visible, walk(body))):
                return True
            return _holds(body, decided=decided and low <= 1)
        case Ahead(body):
            return _holds(body, decided=False)
        case Behind():
            return False
    return any(_holds(child, decided=decided) for child in children(tree))


def _takes_visible(tree: Tree) -> bool:
    if not isinstance(tree, Chars):
        return False
    mentioned = "".join(chr(int(code, 16)) for code in re.findall(r"\\U(\w{8})", tree.source))
    return bool(re.search(tree.source, _VISIBLE + "".join(mentioned.split())))
