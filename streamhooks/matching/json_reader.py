"""Reads the string values of a JSON text that arrives in pieces."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from streamhooks import limits
from streamhooks._util.fast_paths import fast_path
from streamhooks.errors import LimitError
from streamhooks.matching.json_escapes import (
    HEX,
    HIGH_SURROGATE,
    JsonPiece,
    Path,
    StringOffsets,
    decoded_piece,
    parse_string,
    unescape,
)

_BARE = re.compile(r'[^ \t\r\n"{}\[\],:]+')
_LONGEST_CARRIED_NUMBER = 64  # to read a longer one again and again would take quadratic time
_LITERALS = ("true", "false", "null")

_START_OF_ESCAPE = rf"\\(?:u{HEX}{{0,3}})?"
# The end of the input, perhaps after the start of an escape or the first half of a pair.
_UNFINISHED = re.compile(rf"(?:{HIGH_SURROGATE})?(?:{_START_OF_ESCAPE})?\Z")
# A valid escape that is no surrogate, less its backslash.
_USUAL_ESCAPE = rf'(?:u(?![dD][89a-fA-F]){HEX}{{4}}|["\\/bfnrt])'
_USUAL_FRAGMENT = re.compile(rf'([^"\\]*(?:\\{_USUAL_ESCAPE}[^"\\]*)*)({_START_OF_ESCAPE}|)')
_LONGEST_USUAL_FRAGMENT = 128  # in a longer one, it is cheaper not to list the escapes


def _content(plain: str) -> re.Pattern[str]:
    """A string's content, short of an unfinished escape. The bound keeps `re`'s stack small."""
    return re.compile(rf"{plain}*(?:(?!{_UNFINISHED.pattern})\\.{plain}*){{0,4096}}", re.DOTALL)


_QUOTED_CONTENT = _content(r'[^"\\]')
_UNQUOTED_CONTENT = _content(r"[^\\]")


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
        self._skip = skip
        self._wants_keys = keys
        self._stack: list[str | int | None] = []  # `None` is an object that awaits a key
        self._string: _OpenString | None = None
        self._carry = (
            ""  # an unfinished escape, literal or number, read again with the next fragment
        )
        self._in_long_number = False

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
        return pieces

    @fast_path
    def read_within_string(self, fragment: str, offsets: StringOffsets) -> str | None:
        """In place of `feed`, decode a fragment that is only more of the last piece's string.

        That piece must not be final. The text gets no piece of its own, and is added to `offsets`.
        """
        raw = self._carry + fragment
        if "\\" not in raw:
            if '"' in raw:
                return None
            size = len(raw)
            self.safe += size
            offsets.length += size
            return raw
        if len(raw) > _LONGEST_USUAL_FRAGMENT:
            return None
        usual = _USUAL_FRAGMENT.fullmatch(raw)
        if usual is None:
            return None
        raw, self._carry = usual.groups()
        if not raw:
            return ""
        self.safe += len(raw)
        offsets.add_escaped(raw)
        return parse_string(raw + '"', 0, False)[0]

    def finish(self) -> list[JsonPiece]:
        """An escape that the end of the text has cut stands for itself."""
        carry, self._carry = self._carry, ""
        start = self.safe
        self.safe += len(carry)
        if carry and self._string is not None and self._string.is_wanted:
            return [decoded_piece(self._string.path, carry, start, final=True)]
        return []

    def _read_structure(self, text: str, position: int) -> int:
        """Read up to the next string's first character, or to the end."""
        while position < len(text):
            if bare := _BARE.match(text, position):
                at_end = bare.end() == len(text)
                if not self._stack or not self._is_scalar(bare[0], at_end=at_end):
                    self._open_value((), is_quoted=False)
                    if self._in_long_number:  # which another cut would have let pass
                        position += self._length_of_number(bare[0])
                    return position
                position = bare.end()
                continue
            self._in_long_number = False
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
        """One that the fragment may have cut is carried over, since it may yet become a word."""
        digits = self._length_of_number(token)
        if self._in_long_number or digits > _LONGEST_CARRIED_NUMBER:
            self._in_long_number = True
            return digits == len(token)
        is_number = digits == len(token)
        if at_end and (is_number or any(literal.startswith(token) for literal in _LITERALS)):
            self._carry = token
            return True
        return is_number or token in _LITERALS

    def _length_of_number(self, token: str) -> int:
        if self._in_long_number or token[0] in "-0123456789":
            return len(token) - len(token.lstrip("-+.0123456789eE"))
        return 0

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
            raw = text[start:end]
            pieces.append(decoded_piece(string.path, raw, self.safe + start, final=is_closed))
        elif string.key is not None:
            string.key.append(unescape(text[start:end]))
        if not is_closed:
            self._carry = text[end:]
            return len(text)
        self._string = None
        if string.key is not None:
            self._stack[-1] = "".join(string.key)
        return end + 1
