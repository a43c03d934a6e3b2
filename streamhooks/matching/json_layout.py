"""Where the strings, escapes and numbers of a JSON text lie, so that an edit can respect them."""

from __future__ import annotations

import json
import re
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter

_PUNCTUATION = re.compile(r"[ \t\r\n{}\[\],:]*")
_BARE = re.compile(r'[^ \t\r\n{}\[\],:"]*')
_SCALAR = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|true|false|null")
_SCALAR_CHARACTERS = re.compile(r"[-+.0-9Eaeflnrstu]*")
_QUOTE_OR_ESCAPE = re.compile(r'"|\\(?:u[0-9a-fA-F]{0,4}|.|\Z)', re.DOTALL)
_CONTENT = re.compile(r'(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+')


@dataclass(slots=True)
class _Span:
    start: int
    end: int
    is_string: bool = False  # which is the text between its quotes


class JsonLayout:
    """From the first word that JSON does not allow, the rest of the text is taken as prose."""

    def __init__(self) -> None:
        self.length = 0
        self._scalars: list[_Span] = []  # keys too
        # There may be millions of escapes, so they get no object each.
        self._escape_starts = array("q")
        self._escape_ends = array("q")
        self._open: _Span | None = None
        self._word: list[str] = []  # the open scalar, if it is no string
        self._carry = ""  # an escape that may not be complete
        self._prose_from: int | None = None

    @classmethod
    def of_prose(cls) -> JsonLayout:
        """For a text that is not JSON as a whole, however it begins."""
        layout = cls()
        layout._prose_from = 0
        return layout

    def feed(self, fragment: str) -> None:
        text, base = self._carry + fragment, self.length - len(self._carry)
        self._carry = ""
        self.length += len(fragment)
        position = 0
        while position < len(text) and self._prose_from is None:
            if self._open is None:
                position = self._read_punctuation(text, position, base)
            elif self._open.is_string:
                position = self._read_string(self._open, text, position, base)
            else:
                position = self._read_word(self._open, text, position, base)

    @property
    def open_word(self) -> int:
        """Where a number or a literal that may go on begins. If there is none, the text's end."""
        return self._open.start if self._open and not self._open.is_string else self.length

    def is_inside_escape(self, offset: int) -> bool:
        return self._escape_around(offset) is not None

    def edit_start(self, offset: int) -> int:
        """The earliest place that an edit from `offset` on may have to change."""
        scalar = self._open
        if scalar is None or offset <= scalar.start:
            scalar = _around(self._scalars, offset)
        if scalar and not scalar.is_string:
            offset = scalar.start
        elif escape := self._escape_around(offset):
            offset = escape.start
        return min(offset, self.open_word)

    def edits(self, start: int, end: int, text: str) -> Iterator[tuple[int, int, str]]:
        """The spans and spellings that put `text` in place of a span, and keep the JSON valid.

        Each string or number that the span touches gets it. A number is replaced whole, by a
        string. A text that is spelled for its place already is left as it is.
        """
        content = text if _CONTENT.fullmatch(text) else json.dumps(text, ensure_ascii=False)[1:-1]
        start = (self._escape_around(start) or _Span(start, start)).start
        end = (self._escape_around(end) or _Span(end, end)).end
        index = bisect_right(self._scalars, start, key=attrgetter("end"))
        while index < len(self._scalars) and (scalar := self._scalars[index]).start < end:
            if not scalar.is_string:
                yield scalar.start, scalar.end, text if _is_scalar(text) else f'"{content}"'
            elif scalar.start < scalar.end:
                yield max(scalar.start, start), min(scalar.end, end), content
            index += 1
        if self._prose_from is not None and end > self._prose_from:
            yield max(start, self._prose_from), end, text

    def _escape_around(self, offset: int) -> _Span | None:
        """The escape that a cut at `offset` would split."""
        ends = self._escape_ends
        if not ends or offset >= ends[-1]:
            return None
        index = bisect_right(ends, offset)
        start = self._escape_starts[index]
        return _Span(start, ends[index]) if start < offset else None

    def _read_punctuation(self, text: str, position: int, base: int) -> int:
        position = _end_of(_PUNCTUATION, text, position)
        if position < len(text):
            is_string = text[position] == '"'
            position += is_string
            self._open = _Span(base + position, base + position, is_string)
            self._scalars.append(self._open)
            self._word = []
        return position

    def _read_string(self, string: _Span, text: str, position: int, base: int) -> int:
        string.end = self.length
        starts, ends = self._escape_starts, self._escape_ends
        if starts and starts[-1] == base + position:  # it was carried over
            del starts[-1], ends[-1]
        end = 0
        for found in _QUOTE_OR_ESCAPE.finditer(text, position):
            start, end = found.span()
            if text[start] == '"':
                string.end = base + start
                self._open = None
                return end
            starts.append(base + start)
            ends.append(base + end)
        if end == len(text):
            self._carry = text[start:]
        return len(text)

    def _read_word(self, word: _Span, text: str, position: int, base: int) -> int:
        end = _end_of(_BARE, text, position)
        self._word.append(text[position:end])
        word.end = base + end
        if end < len(text):
            self._open = None
            is_json = _SCALAR.fullmatch("".join(self._word))
        else:
            is_json = _SCALAR_CHARACTERS.fullmatch(text, position)
        if not is_json:
            self._open = None
            self._prose_from = self._scalars.pop().start
        return end


def _around(spans: list[_Span], offset: int) -> _Span | None:
    """The span that a cut at `offset` would split."""
    index = bisect_right(spans, offset, key=attrgetter("end"))
    return spans[index] if index < len(spans) and spans[index].start < offset else None


def _end_of(run: re.Pattern[str], text: str, position: int) -> int:
    found = run.match(text, position)
    assert found is not None  # each may be empty
    return found.end()


def _is_scalar(text: str) -> bool:
    is_quoted = len(text) > 1 and text[0] == text[-1] == '"'
    return bool(_CONTENT.fullmatch(text[1:-1]) if is_quoted else _SCALAR.fullmatch(text))
