"""Follows the brackets and strings of JSON that arrives in pieces, without parsing it."""

from __future__ import annotations

import re

_TOKEN = re.compile(r'["\\{}\[\]:,]|[^"\\{}\[\]:,]+')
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
        self._is_escaped = False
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
        for match in _TOKEN.finditer(text):
            token = match[0]
            if self._is_escaped:
                self._is_escaped = False
            elif self._is_in_string:
                self._is_escaped = token == "\\"
                self._is_in_string = token != '"'
            elif not token.isspace():
                self._read_structure(token, self._offset + match.end())
        self._offset += len(text)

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
