"""The decoded string values of a JSON text that arrives in pieces."""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from dataclasses import dataclass, field
from typing import TypeAlias

from streamhooks import limits
from streamhooks.errors import LimitError

Path: TypeAlias = tuple[str | int, ...]

_PLAIN = re.compile(r'[^"\\]+')
_NO_BACKSLASH = re.compile(r"[^\\]+")
_BARE = re.compile(r'[^ \t\r\n"{}\[\],:]+')
_NUMBER = re.compile(r"[-+.0-9eE]+")
_LITERALS = ("true", "false", "null")
_SHORT_ESCAPE = re.compile(r"\\.")
_SHORT_ESCAPES_RUN = re.compile(r'(?:[^"\\]*\\["\\/bfnrt]){1,1000}')
_LENIENT = json.JSONDecoder(strict=False)  # of control characters, as the reader is
_LONG = 200  # characters, from which it pays to decode many escapes at once
_UNICODE_ESCAPE = re.compile(
    r"\\u([dD][89abAB][0-9a-fA-F]{2})\\u([dD][c-fC-F][0-9a-fA-F]{2})|\\u([0-9a-fA-F]{4})"
)
# The start of an escape, or the first half of a surrogate pair, at the end of the input.
_UNFINISHED_ESCAPE = re.compile(
    r"(?:\\u[dD][89abAB][0-9a-fA-F]{2})?(?:\\(?:u[0-9a-fA-F]{0,3})?)?\Z"
)
_SHORT_ESCAPES = dict(zip('"\\/bfnrt', '"\\/\b\f\n\r\t', strict=True))


@dataclass(frozen=True, slots=True)
class StringPiece:
    """Decoded `text` from `offset` of the string at `path`. `final`: the string ends here."""

    path: Path
    text: str = field(repr=False)
    offset: int
    final: bool


class _String:
    """A string being read, with the points at which decoded and raw offsets drift apart."""

    __slots__ = ("decoded_marks", "is_key", "length", "path", "quoted", "raw_marks")

    def __init__(self, path: Path, raw_start: int, *, is_key: bool, quoted: bool) -> None:
        self.path = path
        self.is_key = is_key
        self.quoted = quoted
        self.length = 0
        self.decoded_marks = [0]
        self.raw_marks = [raw_start]

    def unescape(self, run: str, decoded_start: int, raw_start: int) -> str:
        """A run whose escapes are all short, without a round of the reader's loop for each."""
        ends = [escape.end() for escape in _SHORT_ESCAPE.finditer(run)]
        self.raw_marks += [raw_start + end for end in ends]
        self.decoded_marks += [decoded_start + end - count for count, end in enumerate(ends, 1)]
        text: str = _LENIENT.decode(f'"{run}"')
        return text


class JsonStrings:
    """Feed it JSON fragments, and it returns the pieces of string values in each.

    Text that is not JSON must not slip by unread, so from the first character that JSON does not
    allow outside a string, the rest counts as one string with the path `()`.
    """

    def __init__(self) -> None:
        self._stack: list[str | int | None] = []  # None: an object that awaits a key
        self._open: _String | None = None
        self._strings: dict[Path, _String] = {}
        self._key: list[str] = []
        self._carry = ""  # an unfinished escape or literal, read again with the next fragment
        self._in_number = False
        self._length = 0

    def feed(self, fragment: str) -> list[StringPiece]:
        string = self._open
        in_value = string is not None and not string.is_key and not self._carry
        if string and in_value and '"' not in fragment and "\\" not in fragment:  # as most are
            offset = string.length
            string.length += len(fragment)
            self._length += len(fragment)
            return [StringPiece(string.path, fragment, offset, False)]
        text = self._carry + fragment
        base = self._length - len(self._carry)
        self._length += len(fragment)
        self._carry = ""
        pieces: list[StringPiece] = []
        position = 0
        while True:
            if self._open is None:
                position = self._read_structure(text, position, base)
            if self._open is None:
                return pieces
            position = self._read_string(self._open, text, position, base, pieces)
            if self._open is not None:
                return pieces

    def raw_offset(self, path: Path, offset: int) -> int:
        """Where character `offset` of the latest string at `path` begins in the JSON text."""
        string = self._strings[tuple(path)]
        mark = bisect_right(string.decoded_marks, offset) - 1
        return string.raw_marks[mark] + offset - string.decoded_marks[mark]

    def _read_structure(self, text: str, position: int, base: int) -> int:
        """Read up to the next string's first character, or to the end."""
        stack = self._stack
        while position < len(text):
            character = text[position]
            if bare := _BARE.match(text, position):
                if not stack or not self._is_scalar(bare[0], at_end=bare.end() == len(text)):
                    self._begin((), base + position, quoted=False)
                    return position
                position = bare.end()
                continue
            self._in_number = False
            position += 1
            if character == '"':
                is_key = bool(stack) and stack[-1] is None
                path = tuple(step for step in stack if step is not None)
                self._begin(path, base + position, is_key=is_key)
                return position
            if character in "{[":
                if len(stack) >= limits.JSON_DEPTH:
                    raise LimitError(f"tool input is nested more than {limits.JSON_DEPTH} deep")
                stack.append(None if character == "{" else 0)
            elif character in "}]":
                del stack[-1:]
            elif character == "," and stack:
                stack[-1] = stack[-1] + 1 if isinstance(stack[-1], int) else None
        return position

    def _is_scalar(self, token: str, *, at_end: bool) -> bool:
        if self._in_number or token[0] in "-0123456789":
            self._in_number = True
            return _NUMBER.fullmatch(token) is not None
        if at_end and any(literal.startswith(token) for literal in _LITERALS):
            self._carry = token
            return True
        return token in _LITERALS

    def _begin(self, path: Path, start: int, *, is_key: bool = False, quoted: bool = True) -> None:
        self._open = _String(path, start, is_key=is_key, quoted=quoted)
        if not is_key:
            self._strings[path] = self._open

    def _read_string(
        self, string: _String, text: str, position: int, base: int, pieces: list[StringPiece]
    ) -> int:
        plain = _PLAIN if string.quoted else _NO_BACKSLASH
        offset = string.length
        decoded = ""
        while position < len(text):
            if len(text) - position > _LONG and (run := _SHORT_ESCAPES_RUN.match(text, position)):
                decoded += string.unescape(run[0], offset + len(decoded), base + position)
                position = run.end()
            elif run := plain.match(text, position):
                decoded += run[0]
                position = run.end()
            elif text[position] == '"':
                self._open = None
                position += 1
                break
            elif escape := _escape_at(text, position):
                character, position = escape
                decoded += character
                string.decoded_marks.append(offset + len(decoded))
                string.raw_marks.append(base + position)
            elif _UNFINISHED_ESCAPE.match(text, position):
                self._carry = text[position:]
                position = len(text)
            else:
                decoded += "\\"
                position += 1
        string.length += len(decoded)
        if not string.is_key:
            pieces.append(StringPiece(string.path, decoded, offset, final=self._open is None))
        else:
            self._key.append(decoded)
            if self._open is None:
                self._stack[-1] = "".join(self._key)
                self._key.clear()
        return position


def _escape_at(text: str, position: int) -> tuple[str, int] | None:
    """The character, and where its escape ends. None if that is unfinished, or is no escape."""
    if short := _SHORT_ESCAPES.get(text[position + 1 : position + 2]):
        return short, position + 2
    escape = _UNICODE_ESCAPE.match(text, position)
    if escape is None or _UNFINISHED_ESCAPE.match(text, position):
        return None
    high, low, single = escape.groups()
    if single:
        return chr(int(single, 16)), escape.end()
    return chr(0x10000 + (int(high, 16) - 0xD800 << 10) + int(low, 16) - 0xDC00), escape.end()
