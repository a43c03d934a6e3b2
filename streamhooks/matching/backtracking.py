"""Exact spans for the patterns that the automaton can only approximate.

`re` cannot be given a timeout and `regex` can, but the two disagree on what `\\w`, `\\s` and
letter case mean. So `re` lists the members of every character class, and `regex` gets them as
explicit ranges.
"""

from __future__ import annotations

import re
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING, TypeAlias

from streamhooks import limits
from streamhooks.errors import LimitError
from streamhooks.matching.tree import (
    Ahead,
    Atomic,
    Backref,
    Behind,
    Chars,
    Choice,
    Conditional,
    Dollar,
    Group,
    Repeat,
    Series,
    Tree,
)

if TYPE_CHECKING:
    import regex

_ASCII_SIZE = 128
_UNICODE_SIZE = sys.maxunicode + 1
_SHORTEST_TIMEOUT = 1e-6
_NEVER_MATCHES = "(?!)"


@dataclass(slots=True)
class Allowance:
    """The time budget of one matcher for backtracking, which grows with the text that it checks.

    All checks share it, because limits for each check alone would add up without bound.
    """

    characters: int = 0
    spent: float = 0  # in seconds

    @property
    def seconds(self) -> float:
        """The timeout for the next check."""
        earned = self.characters * limits.BACKTRACKING_SECONDS_A_CHARACTER
        overspent = max(self.spent - earned, 0)
        return max(limits.BACKTRACKING_SECONDS - overspent, _SHORTEST_TIMEOUT)


# By matcher. The passages of an attempt share them, or each new one would bring more time.
Allowances: TypeAlias = dict[object, Allowance]


class Backtracker:
    """Finds the real matches of one approximate pattern, with the `regex` package."""

    def __init__(self, tree: Tree, pattern: int) -> None:
        self._tree = tree
        self._pattern = pattern
        # Classes over all of Unicode are slow to compile, so they wait for text that needs them.
        self._compiled: dict[int, regex.Pattern[str]] = {}

    def spans(self, text: str, start: int, allowance: Allowance) -> Iterator[tuple[int, int]]:
        """Yield the spans of the matches from `start` on, and charge the time to `allowance`.

        Raises `LimitError` when the allowance runs out.
        """
        import regex  # most policies never get here

        alphabet_size = _ASCII_SIZE if text.isascii() else _UNICODE_SIZE
        if alphabet_size not in self._compiled:
            source = _to_regex(self._tree, alphabet_size)
            self._compiled[alphabet_size] = regex.compile(source, regex.VERSION0)
        matches = self._compiled[alphabet_size].finditer(text, start, timeout=allowance.seconds)
        while True:
            began = time.thread_time()
            try:
                match = next(matches, None)
            except TimeoutError:
                raise LimitError(f"pattern {self._pattern} backtracked for too long") from None
            allowance.spent += time.thread_time() - began
            if match is None:
                return
            yield match.span()


def _to_regex(tree: Tree, alphabet_size: int) -> str:
    """Write `tree` as a pattern for `regex`, for text in the first `alphabet_size` code points."""

    def source_of(child: Tree) -> str:
        return _to_regex(child, alphabet_size)

    match tree:
        case Chars(source):
            return _class_as_ranges(source, alphabet_size)
        case Series(items):
            return "".join(map(source_of, items))
        case Choice(()):
            return _NEVER_MATCHES
        case Choice(options):
            return f"(?:{'|'.join(map(source_of, options))})"
        case Repeat(body, low, high, lazy):
            counts = f"{low}," if high is None else f"{low},{high}"
            greedy = f"(?:{source_of(body)}){{{counts}}}"
            return greedy + "?" if lazy else greedy
        case Ahead(body, negative):
            opening = "(?!" if negative else "(?="
            return f"{opening}{source_of(body)})"
        case Behind(body, negative):
            opening = "(?<!" if negative else "(?<="
            return f"{opening}{source_of(body)})"
        case Dollar():
            return r"(?=\n?\Z)"
        case Group(body):
            return f"({source_of(body)})"
        case Backref(number, ignore_case):
            flags = "i" if ignore_case else ""
            return f"(?{flags}:\\g<{number}>)"
        case Conditional((yes, no), number):
            return f"(?({number}){source_of(yes)}|{source_of(no)})"
        case Atomic(body):
            return f"(?>{source_of(body)})"
    raise AssertionError(tree)


@lru_cache(maxsize=4096)
def _class_as_ranges(source: str, alphabet_size: int) -> str:
    runs = re.finditer(source + "+", _alphabet(alphabet_size))
    ranges = "".join(f"\\U{run.start():08x}-\\U{run.end() - 1:08x}" for run in runs)
    if ranges:
        return f"[{ranges}]"
    if alphabet_size == _ASCII_SIZE:
        # An ASCII text never holds this character, and `regex` optimises a plain class best.
        return r"\x80"
    return _NEVER_MATCHES


@cache
def _alphabet(alphabet_size: int) -> str:
    """It is joined in blocks, since a million strings of one character take 90 MB."""
    starts = range(0, alphabet_size, _ASCII_SIZE)
    return "".join("".join(map(chr, range(start, start + _ASCII_SIZE))) for start in starts)
