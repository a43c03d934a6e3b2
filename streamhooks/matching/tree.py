"""A regular expression as a small tree, with flags and anchors already spelled out."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias


@dataclass(frozen=True, slots=True)
class Chars:
    """One character of a class. `source` is a pattern for `re`, which decides what it matches."""

    source: str
    ignore_case: bool = False


@dataclass(frozen=True, slots=True)
class Series:
    """A concatenation. With no items, it matches the empty string."""

    items: tuple[Tree, ...]


@dataclass(frozen=True, slots=True)
class Choice:
    """An alternation, in order of preference. With no options, it never matches."""

    options: tuple[Tree, ...]


@dataclass(frozen=True, slots=True)
class Repeat:
    """`body`, from `low` to `high` times. A `high` of `None` sets no limit."""

    body: Tree
    low: int
    high: int | None
    lazy: bool = False


@dataclass(frozen=True, slots=True)
class Ahead:
    """A lookahead: `(?=...)`, or `(?!...)` if it is negative."""

    body: Tree
    negative: bool = False


@dataclass(frozen=True, slots=True)
class Behind:
    """A lookbehind of `width` characters: `(?<=...)`, or `(?<!...)` if it is negative."""

    body: Tree
    negative: bool = False
    width: int = 1


@dataclass(frozen=True, slots=True)
class Dollar:
    """The end of the text, or the place before a newline that ends it."""


@dataclass(frozen=True, slots=True)
class Group:
    """A capturing group. Only patterns that refer back to a group keep theirs."""

    body: Tree
    number: int


@dataclass(frozen=True, slots=True)
class Backref:
    """A backreference to the group with this number."""

    number: int
    ignore_case: bool


@dataclass(frozen=True, slots=True)
class Conditional:
    """`(?(number)yes|no)`: the first option if that group has matched, and else the second."""

    options: tuple[Tree, Tree]
    number: int


@dataclass(frozen=True, slots=True)
class Atomic:
    """An atomic group, `(?>...)`. A possessive repeat is a repeat inside one."""

    body: Tree


Tree: TypeAlias = (
    Chars
    | Series
    | Choice
    | Repeat
    | Ahead
    | Behind
    | Dollar
    | Group
    | Backref
    | Conditional
    | Atomic
)

_WITH_OPTIONS = (Choice, Conditional)
_LEAVES = (Chars, Dollar, Backref)

ANY = Chars("(?s).")
NEWLINE = Chars(r"\n")

# The parser writes every literal character as a `\U` escape.
_LITERAL = re.compile(r"(?:\(\?\w+\))?\\U(\w{8})")
_NAMED = re.compile(r"\\U(\w{8})|[^\x00-\x7f]")


@lru_cache(maxsize=16384)
def literal_in(source: str) -> str:
    """Return the one character that the source of a `Chars` spells, or nothing for a class."""
    found = _LITERAL.fullmatch(source)
    return chr(int(found[1], 16)) if found else ""


def named_characters(source: str) -> list[str]:
    """Return the characters that the source of a `Chars` names, alone or as the end of a range."""
    return [chr(int(found[1], 16)) if found[1] else found[0] for found in _NAMED.finditer(source)]


def children(tree: Tree) -> tuple[Tree, ...]:
    if isinstance(tree, Series):
        return tree.items
    if isinstance(tree, _WITH_OPTIONS):
        return tree.options
    if isinstance(tree, _LEAVES):
        return ()
    return (tree.body,)


def walk(tree: Tree) -> Iterator[Tree]:
    """Yield `tree` and all nodes below it, each parent before its children."""
    stack = [tree]
    while stack:
        node = stack.pop()
        yield node
        if type(node) is not Chars:  # most are
            stack += children(node)
