"""Decides whether a retry should be told to avoid the match that it is for."""

from __future__ import annotations

from streamhooks import limits
from streamhooks.hooks.arguments import Delta, Passage

_MOST_DIGITS = 2
_LONGEST_SHORT_WORD = 4


def strings_to_avoid(span: tuple[int, int], place: Delta | Passage) -> tuple[str, ...]:
    """The text of the span, if a ban on it is likely to help.

    A model that may not write a string sometimes writes nearly the same. So there is no ban where
    that would do harm: in a tool call, and for what looks like a code or a key.
    """
    if place.type != "text":
        return ()
    start, end = span
    text = place.accumulated if isinstance(place, Delta) else place.text
    match = text[start:end]
    may_be_a_part = start == 0 and place.before[-1:].strip()  # of a match across a seam
    is_data = len(match) > limits.BANNED_CHARACTERS or sum(map(str.isdigit, match)) > _MOST_DIGITS
    if may_be_a_part or is_data or not match.strip():
        return ()
    before = (place.before + text[:start])[-1:]
    if match.isalpha() and len(match) <= _LONGEST_SHORT_WORD and before.isspace():
        return (before + match,)  # or a ban on "cat" would be one on "location" too
    return (match,)
