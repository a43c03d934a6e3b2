"""Which characters are the same letter in another case."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import cache, lru_cache

from streamhooks.matching.tree import Chars, Choice, Tree

_CASED_PLANES_END = 0x20000


@lru_cache(maxsize=1024)
def in_any_case(chars: Chars) -> Tree:
    """A class together with the other cases of its members, and perhaps a few more letters.

    `(?i)` would not do. It takes "a" out of `[^A]`, and leaves `\\w` as it is.
    """
    is_member = re.compile(chars.source).match
    others = "".join(
        letter
        for family in _families()
        if any(map(is_member, family))
        for letter in family
        if not is_member(letter)
    )
    return Choice((chars, Chars(f"[{others}]"))) if others else chars


@cache
def _families() -> list[str]:
    families: defaultdict[str, str] = defaultdict(str)
    for letter in map(chr, range(_CASED_PLANES_END)):
        # There and back again, so that a final sigma and a capital sharp s join their families.
        key = letter.lower().upper().lower()[0]
        if key != letter:
            families[key] += letter
    return [key + letters for key, letters in families.items()]
