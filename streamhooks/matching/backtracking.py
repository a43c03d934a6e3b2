"""Exact spans for the patterns that the automaton can only approximate.

`re` cannot be given a timeout and `regex` can, but the two disagree on what `\\w`, `\\s` and
letter case mean. So every character class is asked of `re` and handed to `regex` as ranges.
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

_ASCII = 128
_UNICODE = sys.maxunicode + 1
_LEAST_SECONDS = 1e-6
_NEVER = "(?!)"


@dataclass(slots=True)
class Allowance:
    """The time that a matcher may still cost. A limit for each check alone would add up."""

    characters: int = 0
    spent: float = 0

    @property
    def seconds(self) -> float:
        debt = self.spent - self.characters * limits.BACKTRACKING_SECONDS_A_CHARACTER
        return max(limits.BACKTRACKING_SECONDS - max(debt, 0), _LEAST_SECONDS)


# By matcher. The passages of an attempt share them, or each new one would bring more time.
Allowances: TypeAlias = dict[object, Allowance]


class Backtracker:
    def __init__(self, tree: Tree, pattern: int) -> None:
        self._tree = tree
        self._pattern = pattern
        # Classes over all of Unicode are slow to compile, so they wait for text that needs them.
        self._compiled: dict[int, regex.Pattern[str]] = {}

    def spans(self, text: str, start: int, allowance: Allowance) -> Iterator[tuple[int, int]]:
        import regex  # most policies never get here

        alphabet = _ASCII if text.isascii() else _UNICODE
        if alphabet not in self._compiled:
            self._compiled[alphabet] = regex.compile(_spell(self._tree, alphabet), regex.VERSION0)
        matches = self._compiled[alphabet].finditer(text, start, timeout=allowance.seconds)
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


def _spell(tree: Tree, alphabet: int) -> str:
    def spell(child: Tree) -> str:
        return _spell(child, alphabet)

    match tree:
        case Chars(source):
            return _ranges(source, alphabet)
        case Series(items):
            return "".join(map(spell, items))
        case Choice(options):
            return f"(?:{'|'.join(map(spell, options))})" if options else _NEVER
        case Repeat(body, low, high, lazy):
            return f"(?:{spell(body)}){{{low},{'' if high is None else high}}}{'?' * lazy}"
        case Ahead(body, negative):
            return f"(?{'!' if negative else '='}{spell(body)})"
        case Behind(body, negative):
            return f"(?<{'!' if negative else '='}{spell(body)})"
        case Dollar():
            return r"(?=\n?\Z)"
        case Group(body):
            return f"({spell(body)})"
        case Backref(number, ignore_case):
            return f"(?{'i' * ignore_case}:\\g<{number}>)"
        case Conditional((yes, no), number):
            return f"(?({number}){spell(yes)}|{spell(no)})"
        case Atomic(body):
            return f"(?>{spell(body)})"
    raise AssertionError(tree)


@lru_cache(maxsize=4096)
def _ranges(source: str, alphabet: int) -> str:
    runs = re.finditer(source + "+", _characters(alphabet))
    ranges = "".join(f"\\U{run.start():08x}-\\U{run.end() - 1:08x}" for run in runs)
    # An ASCII text never holds this character, and `regex` optimises a plain class best.
    return f"[{ranges}]" if ranges else r"\x80" if alphabet == _ASCII else _NEVER


@cache
def _characters(alphabet: int) -> str:
    return "".join(map(chr, range(alphabet)))
