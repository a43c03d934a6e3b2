"""A strict JSON parser for text that arrives in pieces. It reads each character once."""

from __future__ import annotations

import json
import math
import re
from enum import Enum, auto
from typing import Any, Protocol, TypeAlias

from streamhooks_schema.problems import Problem

Container: TypeAlias = dict[str, Any] | list[Any]

DEPTH = 128
_NUMBER_CHARACTERS = 4000  # Python refuses to read much longer integers

_SPACE = re.compile(r"[ \t\r\n]*")
_STRING_STOP = re.compile(r'["\\\x00-\x1f]')
_BARE = re.compile(r"[-+.0-9A-Za-z]*")
_NUMBER = re.compile(r"-?[0-9]*\.?[0-9]*(?:[eE][-+]?[0-9]*)?")  # or its start, and a little more
_LITERALS = ("true", "false", "null")
_ONLY_JSON = "Write only the JSON value, with no code fence or other text."


class Listener(Protocol):
    def open(self, container: Container) -> None:
        """An object or an array begins. The parser fills it as its members are finished."""

    def key(self, key: str) -> None: ...

    def scalar(self, value: Any) -> None: ...

    def close(self) -> None:
        """The innermost container is finished."""

    def added(self) -> None:
        """The value that was just finished has been put into its container."""


class _Next(Enum):
    VALUE = auto()
    KEY = auto()
    COLON = auto()
    COMMA = auto()
    NOTHING = auto()


class Parser:
    """Tells `listener` of each part of one JSON value. Raises `Problem` where the text is none."""

    def __init__(self, listener: Listener) -> None:
        self.has_begun = False
        self._listener = listener
        self._open: list[Container] = []
        self._keys: list[str] = []  # of the members that are being read
        self._next = _Next.VALUE
        self._may_close = False
        self._string: list[str] | None = None  # the raw pieces of an unfinished string
        self._is_escaped = False
        self._bare = ""  # an unfinished number or literal

    def feed(self, text: str) -> None:
        position = 0
        while position < len(text):
            if self._string is not None:
                position = self._read_string(self._string, text, position)
            elif self._bare:
                position = self._read_bare(text, position)
            else:
                position = _end_of(_SPACE, text, position)
                if position < len(text):
                    self._read_mark(text[position])
                    position += 1

    def finish(self) -> None:
        if not self.has_begun:
            raise Problem("empty", "is empty")
        # Inside a container, the end may have cut a number short.
        is_whole = self._bare in _LITERALS or self._bare[-1:].isdigit()
        if is_whole and not self._open:
            self._end_bare()
        if self._next is not _Next.NOTHING:
            advice = "If it was cut off for its length, make it shorter."
            raise Problem("incomplete", "ended before its JSON was complete", advice)

    def _read_mark(self, mark: str) -> None:
        """Take one character outside any string, number or literal."""
        self.has_begun = True
        expected, may_close = self._next, self._may_close
        self._may_close = False
        in_object = bool(self._open) and isinstance(self._open[-1], dict)
        if may_close and mark == ("}" if in_object else "]"):
            self._listener.close()
            self._add(self._open.pop())
        elif mark == "," and expected is _Next.COMMA:
            self._next = _Next.KEY if in_object else _Next.VALUE
        elif mark == ":" and expected is _Next.COLON:
            self._next = _Next.VALUE
        elif mark == '"' and expected in (_Next.KEY, _Next.VALUE):
            self._string = []
        elif mark in "{[" and expected is _Next.VALUE:
            self._begin({} if mark == "{" else [])
        elif mark in "-0123456789tfn" and expected is _Next.VALUE:
            self._bare = mark
        elif expected is _Next.NOTHING:
            raise _not_json("Nothing may follow the JSON value.")
        elif not self._open:
            raise _not_json(_ONLY_JSON)
        else:
            raise _not_json(f"{mark!r} is out of place.")

    def _begin(self, container: Container) -> None:
        if len(self._open) >= DEPTH:
            raise Problem("limit", f"is nested more than {DEPTH} deep")
        self._listener.open(container)
        self._open.append(container)
        self._next = _Next.KEY if isinstance(container, dict) else _Next.VALUE
        self._may_close = True

    def _read_string(self, pieces: list[str], text: str, start: int) -> int:
        position = start + 1 if self._is_escaped else start
        while stop := _STRING_STOP.search(text, position):
            if stop[0] == '"':
                self._string, self._is_escaped = None, False
                self._end_string("".join(pieces) + text[start : stop.start()])
                return stop.end()
            if stop[0] != "\\":
                raise _not_json(f"In a string, {stop[0]!r} has to be escaped.")
            position = stop.end() + 1
        self._is_escaped = position > len(text)
        pieces.append(text[start:])
        return len(text)

    def _end_string(self, raw: str) -> None:
        try:
            string = json.loads(f'"{raw}"') if "\\" in raw else raw
        except ValueError:
            raise _not_json("A string has an invalid escape.") from None
        if self._next is _Next.VALUE:
            self._add_scalar(string)
            return
        # Parsers differ on which of two values wins, so no one verdict would be right for all.
        if string in self._open[-1]:
            raise Problem("duplicate-key", "has a key twice", f"{string!r} may appear only once.")
        self._listener.key(string)
        self._keys.append(string)
        self._next = _Next.COLON

    def _read_bare(self, text: str, start: int) -> int:
        end = _end_of(_BARE, text, start)
        bare = self._bare = self._bare + text[start:end]
        if len(bare) > _NUMBER_CHARACTERS:
            raise _too_large()
        if not (_NUMBER.fullmatch(bare) or any(word.startswith(bare) for word in _LITERALS)):
            raise _not_a_value()
        if end < len(text):
            self._end_bare()
        return end

    def _end_bare(self) -> None:
        bare, self._bare = self._bare, ""
        try:
            value = json.loads(bare)
        except ValueError:
            raise _not_a_value() from None
        if isinstance(value, float) and not math.isfinite(value):
            raise _too_large()
        self._add_scalar(value)

    def _add_scalar(self, value: Any) -> None:
        self._listener.scalar(value)
        self._add(value)

    def _add(self, value: Any) -> None:
        if not self._open:
            self._next = _Next.NOTHING
            return
        container = self._open[-1]
        if isinstance(container, dict):
            container[self._keys.pop()] = value
        else:
            container.append(value)
        self._next, self._may_close = _Next.COMMA, True
        self._listener.added()


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    assert found is not None
    return found.end()


def _not_json(detail: str) -> Problem:
    return Problem("syntax", "is not valid JSON", detail)


def _not_a_value() -> Problem:
    return _not_json("Outside quotes, a value is a number, true, false or null.")


def _too_large() -> Problem:
    return Problem("limit", "has a number that is too large")
