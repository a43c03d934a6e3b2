"""Joins the pieces of a client's system prompt into one text, and takes a changed text apart again.

A client may send several blocks or messages, each with its own role or mark for the provider's
cache. The plugins see one string, as they do in a `Client`. What they return is cut where the
pieces met, so that a piece that they left alone goes upstream as it came.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, takewhile
from typing import NamedTuple


class Piece(NamedTuple):
    """New text, and the numbers of the old pieces that it replaces."""

    text: str
    replaces: range


def joined(texts: Sequence[str]) -> str:
    return "\n\n".join(texts)


def taken_apart(prompt: str, old_texts: Sequence[str]) -> list[Piece]:
    """Cut `prompt` at the empty lines that `joined(old_texts)` had between its pieces.

    Such a line is looked for at the same distance from the end if nothing after it has changed,
    and otherwise from the start. Where it is gone, the pieces on both sides become one. Either way
    the new pieces, joined, are exactly `prompt`.
    """
    old, new = joined(old_texts).split("\n"), prompt.split("\n")
    same_start = _count_equal(old, new)
    same_end = _count_equal(old[same_start:][::-1], new[same_start:][::-1])
    next_starts = accumulate(text.count("\n") + 2 for text in old_texts[:-1])

    pieces = []
    first_line = first_piece = 0
    for number, next_start in enumerate(next_starts, 1):
        gap = next_start - 1
        if gap >= len(old) - same_end:
            gap += len(new) - len(old)
        elif gap >= len(new) - same_end:
            continue
        if first_line < gap < len(new) - 1 and not new[gap]:
            pieces.append(Piece("\n".join(new[first_line:gap]), range(first_piece, number)))
            first_line, first_piece = gap + 1, number
    return [*pieces, Piece("\n".join(new[first_line:]), range(first_piece, len(old_texts)))]


def _count_equal(old: list[str], new: list[str]) -> int:
    pairs = zip(old, new, strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
