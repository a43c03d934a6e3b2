"""Follows the brackets and strings of JSON that arrives in pieces, without parsing it."""

from __future__ import annotations

import re

_TOKEN = re.compile(r'["\\{}\[\]:,]|[^"\\{}\[\]:,]+')
# Up to the closing quote or the end of the text, short of a backslash that is the last character.
_STRING_CONTENT = re.compile(r'(?:[^"\\]++|\\.)*+', re.DOTALL)
_BEFORE_AN_OBJECT = ("", ":", "[", ",")
_AFTER_A_STRING = (":", ",", "}", "]")


class JsonOutline:
    """Knows where the first value ends, and notices the faults that a restarted text causes.

    Text is read only when a question is asked, which is seldom, and then only once.
    """

    def __init__(self) -> None:
        self._unread: list[str] = []
        self._is_broken = False
        self._end: int | None = None
        self._offset = 0
        self._depth = 0
        self._is_in_string = False
        self._previous = ""  # the last token outside a string, or the quote that stands for one

    def add(self, text: str) -> None:
        self._unread.append(text)

    @property
    def end(self) -> int | None:
        """The offset just past the bracket that closes the first value, once that has come."""
        self._read()
        return self._end

    @property
    def is_broken(self) -> bool:
        """Never true of the beginning of valid JSON, but false of much that is not valid."""
        self._read()
        return self._is_broken

    def _read(self) -> None:
        text = "".join(self._unread)
        self._unread.clear()
        position = 0
        while position < len(text):
            pattern = _STRING_CONTENT if self._is_in_string else _TOKEN
            match = pattern.match(text, position)
            assert match is not None
            position = match.end()
            if not self._is_in_string:
                if not match[0].isspace():
                    self._read_structure(match[0], self._offset + position)
            elif text.startswith('"', position):
                self._is_in_string = False
                position += 1
            else:
                break
        self._unread.append(text[position:])  # half an escape, if anything
        self._offset += position

    def _read_structure(self, token: str, end: int) -> None:
        if token == "{" and self._previous not in _BEFORE_AN_OBJECT:
            self._is_broken = True
        if self._previous == '"' and token not in _AFTER_A_STRING:
            self._is_broken = True
        self._previous = token
        if token == '"':
            self._is_in_string = True
        elif token in ("{", "["):
            self._depth += 1
        elif token in ("}", "]"):
            self._depth -= 1
            if self._depth == 0 and self._end is None:
                self._end = end
