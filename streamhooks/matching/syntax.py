"""Parses patterns. This is the only module that touches the standard library's private parser."""

from __future__ import annotations

import re
from functools import lru_cache
from importlib import import_module
from typing import Any

from streamhooks import limits
from streamhooks.errors import ConfigError
from streamhooks.matching.tree import (
    ANY,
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

_parser: Any = import_module("re._parser")

_CATEGORIES = {
    "CATEGORY_DIGIT": r"\d",
    "CATEGORY_NOT_DIGIT": r"\D",
    "CATEGORY_SPACE": r"\s",
    "CATEGORY_NOT_SPACE": r"\S",
    "CATEGORY_WORD": r"\w",
    "CATEGORY_NOT_WORD": r"\W",
}
_NOT_NEWLINE = Chars(".")
# Plain integers, because arithmetic on `re.RegexFlag` is slow enough to show in long word lists.
_IGNORECASE, _ASCII, _UNICODE = int(re.IGNORECASE), int(re.ASCII), int(re.UNICODE)
_DOTALL, _MULTILINE = int(re.DOTALL), int(re.MULTILINE)


def parse(pattern: str | re.Pattern[str]) -> Tree:
    """Parse a pattern into a tree.

    Raises `ConfigError` for one that is invalid, unsupported or can match the empty string. The
    message continues a sentence that names the pattern, as in "can match the empty string".
    """
    if isinstance(pattern, re.Pattern):
        source, flags = pattern.pattern, pattern.flags
    else:
        source, flags = pattern, 0
    if not isinstance(source, str):
        raise ConfigError(f"must be a string, not {type(source).__name__}")
    if len(source) > limits.PATTERN_SIZE:
        raise ConfigError(f"is longer than {limits.PATTERN_SIZE:,} characters")
    try:
        parsed = _parser.parse(source, flags)
        tree = _Translator(keep_groups=False).series(parsed, parsed.state.flags)
    except _NeedsGroups:
        tree = _Translator(keep_groups=True).series(parsed, parsed.state.flags)
    except (re.error, OverflowError, ValueError) as error:
        raise ConfigError(f"is not a valid regular expression: {error}") from None
    shortest, _ = parsed.getwidth()
    if shortest == 0:
        raise ConfigError("can match the empty string")
    return tree


class _NeedsGroups(Exception):
    """The pattern refers back to a group, so it must be translated again with its groups kept."""


class _Translator:
    """Turns the output of `re._parser`, lists of operators and their arguments, into a tree."""

    def __init__(self, *, keep_groups: bool) -> None:
        self._keep_groups = keep_groups

    def series(self, parsed: Any, flags: int) -> Tree:
        """Translate a sequence of items. Nested sequences are flattened into it."""
        items: list[Tree] = []
        for operator, argument in parsed:
            if operator is _parser.LITERAL:  # most are
                items.append(_literal(argument, flags))
                continue
            item = self._item(operator.name, argument, flags)
            items.extend(item.items if isinstance(item, Series) else [item])
        return items[0] if len(items) == 1 else Series(tuple(items))

    def _item(self, operator: str, argument: Any, flags: int) -> Tree:
        match operator:
            case "NOT_LITERAL":
                return _chars(f"[^{_escape(argument)}]", flags)
            case "IN":
                return _character_class(argument, flags)
            case "ANY":
                return ANY if flags & _DOTALL else _NOT_NEWLINE
            case "AT":
                return _anchor(argument.name, flags)
            case "BRANCH":
                return Choice(tuple(self.series(option, flags) for option in argument[1]))
            case "FAILURE":
                return Choice(())
            case "SUBPATTERN":
                number, added_flags, removed_flags, inner = argument
                if added_flags & _UNICODE:
                    removed_flags |= _ASCII
                body = self.series(inner, (flags | added_flags) & ~removed_flags)
                return Group(body, number) if number and self._keep_groups else body
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                low, high, inner = argument
                if high == _parser.MAXREPEAT:
                    high = None
                repeat = Repeat(self.series(inner, flags), low, high, lazy=operator == "MIN_REPEAT")
                return Atomic(repeat) if operator == "POSSESSIVE_REPEAT" else repeat
            case "ATOMIC_GROUP":
                return Atomic(self.series(argument, flags))
            case "ASSERT" | "ASSERT_NOT":
                direction, inner = argument
                body = self.series(inner, flags)
                negative = operator == "ASSERT_NOT"
                if direction > 0:
                    return Ahead(body, negative)
                shortest, longest = inner.getwidth()
                if shortest != longest:
                    raise ConfigError("has a lookbehind without a fixed width")
                return Behind(body, negative, longest)
            case "GROUPREF" | "GROUPREF_EXISTS" if not self._keep_groups:
                raise _NeedsGroups
            case "GROUPREF":
                return Backref(argument, bool(flags & _IGNORECASE))
            case "GROUPREF_EXISTS":
                number, yes, no = argument
                return Conditional((self.series(yes, flags), self.series(no or (), flags)), number)
        raise ConfigError(f"uses {operator}, which is not supported")


def _escape(code: int) -> str:
    return f"\\U{code:08x}"


@lru_cache(maxsize=16384)
def _literal(code: int, flags: int) -> Chars:
    return _chars(_escape(code), flags)


def _character_class(members: Any, flags: int) -> Chars:
    if all(_has_no_case(*member) for member in members):
        flags &= ~_IGNORECASE  # so that it equals the same class without the flag
    source = "".join(_member_source(*member) for member in members)
    return _chars(f"[{source}]", flags)


def _has_no_case(operator: Any, argument: Any) -> bool:
    """Return whether a member of a class is sure to mean the same with `re.IGNORECASE`."""
    if operator.name == "LITERAL":
        return bool(argument < 128 and not chr(argument).isalpha())
    return operator.name in ("NEGATE", "CATEGORY")


def _member_source(operator: Any, argument: Any) -> str:
    match operator.name:
        case "NEGATE":
            return "^"
        case "LITERAL":
            return _escape(argument)
        case "RANGE":
            return f"{_escape(argument[0])}-{_escape(argument[1])}"
        case "CATEGORY" if argument.name in _CATEGORIES:
            return _CATEGORIES[argument.name]
    raise ConfigError(f"uses {argument}, which is not supported")


@lru_cache(maxsize=4096)
def _chars(source: str, flags: int) -> Chars:
    """Return the node for one character, with the flags that affect it written inline."""
    ignore_case = bool(flags & _IGNORECASE)
    inline_flags = ""
    if ignore_case:
        inline_flags += "i"
    if flags & _ASCII:
        inline_flags += "a"
    if inline_flags:
        source = f"(?{inline_flags}){source}"
    return Chars(source, ignore_case)


def _anchor(name: str, flags: int) -> Tree:
    """Translate an anchor into one-character lookaround, which the automaton has anyway."""
    match name:
        case "AT_BEGINNING" if flags & _MULTILINE:
            return Behind(_NOT_NEWLINE, negative=True)
        case "AT_BEGINNING" | "AT_BEGINNING_STRING":
            return Behind(ANY, negative=True)
        case "AT_END" if flags & _MULTILINE:
            return Ahead(_NOT_NEWLINE, negative=True)
        case "AT_END":
            return Dollar()
        case "AT_END_STRING":
            return Ahead(ANY, negative=True)
    # What is left is `\b` or `\B`.
    word = _chars(r"[\w]", flags & _ASCII)
    boundary = name == "AT_BOUNDARY"
    return Choice(
        (
            Series((Behind(word), Ahead(word, negative=boundary))),
            Series((Behind(word, negative=True), Ahead(word, negative=not boundary))),
        )
    )
