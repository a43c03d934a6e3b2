"""Reads the string values of a JSON text that arrives in pieces. Escapes are decoded only here."""

from __future__ import annotations

import json
import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

from streamhooks import limits
from streamhooks.errors import LimitError
from streamhooks.matching.pieces import Piece

Path: TypeAlias = tuple[str | int, ...]

_BARE = re.compile(r'[^ \t\r\n"{}\[\],:]+')
_NUMBER = re.compile(r"[-+.0-9eE]+")
_LITERALS = ("true", "false", "null")

# Gives a value, and where it ends. It takes control characters in a string as they stand.
_decode: Callable[[str], tuple[str, int]] = json.JSONDecoder(strict=False).raw_decode

_HEX = "[0-9a-fA-F]"
_HIGH_SURROGATE = rf"\\u[dD][89abAB]{_HEX}{{2}}"
_LOW_SURROGATE = rf"\\u[dD][c-fC-F]{_HEX}{{2}}"
# Each stands for one character. A backslash that begins none of them stands for itself.
_ESCAPE = re.compile(rf'(\\["\\/bfnrt]|{_HIGH_SURROGATE}{_LOW_SURROGATE}|\\u{_HEX}{{4}})')
# The end of the input, perhaps after the start of an escape or the first half of a pair.
_UNFINISHED = re.compile(rf"(?:{_HIGH_SURROGATE})?(?:\\(?:u{_HEX}{{0,3}})?)?\Z")


def _content(plain: str) -> re.Pattern[str]:
    """A string's content, short of an unfinished escape. The bound keeps `re`'s stack small."""
    return re.compile(rf"{plain}*(?:(?!{_UNFINISHED.pattern})\\.{plain}*){{0,4096}}", re.DOTALL)


_QUOTED_CONTENT = _content(r'[^"\\]')
_UNQUOTED_CONTENT = _content(r"[^\\]")


def _unescape(raw: str) -> str:
    """Whatever `raw` holds that JSON would not allow in a string stands for itself."""
    if "\\" not in raw:
        return raw
    try:
        text, end = _decode(f'"{raw}"')
        if end == len(raw) + 2:
            return text
    except ValueError:
        pass
    # There is a stray backslash or quote, so the parser is given only the escapes.
    return _ESCAPE.sub(lambda escape: _decode(f'"{escape[0]}"')[0], raw)


@dataclass(slots=True)
class JsonPiece(Piece):
    """Part of the string at `path`. It maps each character back, also across escapes."""

    path: Path = ()
    raw: str = field(default="", repr=False)  # only if it has escapes
    # After each escape, the offset in `text` and that in `raw`. Few pieces are ever asked.
    _marks: list[tuple[int, int]] | None = field(default=None, repr=False)

    def in_step_from(self) -> int:
        """After the last escape or, since this does not parse it, a little later."""
        if not self.raw:
            return 0
        last = self.raw[self.raw.rfind("\\") :]
        plain = len(last) - (6 if last[1:2] == "u" else 2)
        return len(self.text) - plain if plain > 0 else len(self.text)

    def raw_start(self, offset: int) -> int:
        if not self.raw or offset == 0:
            return self.start + offset
        if self._marks is None:
            self._marks = _marks_of(self.raw)
        decoded, raw = self._marks[bisect_left(self._marks, (offset + 1,), 1) - 1]
        return self.start + raw + offset - decoded

    raw_end = raw_start


def _marks_of(raw: str) -> list[tuple[int, int]]:
    marks = [(0, 0)]
    decoded = position = 0
    parts = iter(_ESCAPE.split(raw))
    for plain, escape in zip(parts, parts, strict=False):
        decoded += len(plain) + 1
        position += len(plain) + len(escape)
        marks.append((decoded, position))
    return marks


@dataclass(slots=True)
class _OpenString:
    path: Path
    is_quoted: bool
    is_wanted: bool
    key: list[str] | None  # what there is of it so far, if it is a key


class JsonReader:
    """Gives one piece for each string value that a fragment touches, even if that is empty.

    Numbers and the strings for whose path `skip` is true are left out. So are keys, unless `keys`
    asks for them at the price of the paths. Text that is not JSON must not slip by unread. So from
    the first character that JSON does not allow outside a string, the rest counts as one string
    with the path `()`.
    """

    def __init__(self, skip: Callable[[Path], bool] | None = None, *, keys: bool = False) -> None:
        self.safe = 0
        #: Whether text without a quote or a backslash would be one piece, just as it stands.
        self.is_in_value = False
        self._skip = skip
        self._wants_keys = keys
        self._stack: list[str | int | None] = []  # `None` is an object that awaits a key
        self._string: _OpenString | None = None
        self._carry = ""  # an unfinished escape or literal, read again with the next fragment
        self._in_number = False

    @classmethod
    def of_one_string(cls) -> JsonReader:
        """A reader that gives all of the text, with each escape decoded where it stands."""
        reader = cls()
        reader._open_value((), is_quoted=False)
        return reader

    def feed(self, fragment: str) -> list[JsonPiece]:
        text = self._carry + fragment  # which begins at the offset `safe`
        self._carry = ""
        pieces: list[JsonPiece] = []
        position = 0
        while True:
            if self._string is None:
                position = self._read_structure(text, position)
            if self._string is None:
                break
            position = self._read_string(self._string, text, position, pieces)
            if self._string is not None:
                break
        self.safe += len(text) - len(self._carry)
        self.is_in_value = bool(self._string and self._string.is_wanted and not self._carry)
        return pieces

    def read_within_string(self, fragment: str) -> JsonPiece | None:
        """In place of `feed`, take a fragment that lies within a string value, or decline it."""
        string = self._string
        if string is None or not string.is_wanted:
            return None
        raw = self._carry + fragment
        content = _QUOTED_CONTENT.match(raw)
        assert content is not None
        rest = raw[content.end() :]
        if rest not in ("", "\\"):  # the string may end here
            return None
        piece = _piece(string.path, content[0], self.safe, False)
        self.safe = piece.end
        self._carry = rest
        self.is_in_value = not rest
        return piece

    def finish(self) -> list[JsonPiece]:
        """An escape that the end of the text has cut stands for itself."""
        carry, self._carry = self._carry, ""
        start = self.safe
        self.safe += len(carry)
        if carry and self._string is not None and self._string.is_wanted:
            return [_piece(self._string.path, carry, start, final=True)]
        return []

    def _read_structure(self, text: str, position: int) -> int:
        """Read up to the next string's first character, or to the end."""
        while position < len(text):
            if bare := _BARE.match(text, position):
                at_end = bare.end() == len(text)
                if not self._stack or not self._is_scalar(bare[0], at_end=at_end):
                    self._open_value((), is_quoted=False)
                    return position
                position = bare.end()
                continue
            self._in_number = False
            character = text[position]
            position += 1
            if character == '"':
                self._open_quoted()
                return position
            self._read_punctuation(character)
        return position

    def _read_punctuation(self, character: str) -> None:
        stack = self._stack
        if character in "{[":
            if len(stack) >= limits.JSON_DEPTH:
                raise LimitError(f"the JSON is nested more than {limits.JSON_DEPTH} deep")
            stack.append(None if character == "{" else 0)
        elif character in "}]":
            del stack[-1:]
        elif character == "," and stack:
            stack[-1] = stack[-1] + 1 if isinstance(stack[-1], int) else None

    def _is_scalar(self, token: str, *, at_end: bool) -> bool:
        if self._in_number or token[0] in "-0123456789":
            self._in_number = True
            return _NUMBER.fullmatch(token) is not None
        if at_end and any(literal.startswith(token) for literal in _LITERALS):
            self._carry = token
            return True
        return token in _LITERALS

    def _open_quoted(self) -> None:
        if self._stack and self._stack[-1] is None:
            self._string = _OpenString((), is_quoted=True, is_wanted=self._wants_keys, key=[])
        else:
            path = tuple(step for step in self._stack if step is not None)
            self._open_value(path, is_quoted=True)

    def _open_value(self, path: Path, *, is_quoted: bool) -> None:
        is_wanted = not (self._skip and self._skip(path))
        self._string = _OpenString(path, is_quoted, is_wanted, key=None)

    def _read_string(
        self, string: _OpenString, text: str, start: int, pieces: list[JsonPiece]
    ) -> int:
        """Read past the closing quote, or to the end."""
        content = _QUOTED_CONTENT if string.is_quoted else _UNQUOTED_CONTENT
        end = start
        while True:
            run = content.match(text, end)
            assert run is not None
            end = run.end()
            is_closed = text[end : end + 1] == '"'
            if is_closed or end == len(text) or _UNFINISHED.match(text, end):
                break
        if string.is_wanted:
            pieces.append(_piece(string.path, text[start:end], self.safe + start, final=is_closed))
        elif string.key is not None:
            string.key.append(_unescape(text[start:end]))
        if not is_closed:
            self._carry = text[end:]
            return len(text)
        self._string = None
        if string.key is not None:
            self._stack[-1] = "".join(string.key)
        return end + 1


def _piece(path: Path, raw: str, start: int, final: bool) -> JsonPiece:
    text = _unescape(raw)
    return JsonPiece(
        text, start, start + len(raw), final, path, raw if len(text) < len(raw) else ""
    )
