"""Reads a text that is a JSON document as the model will: with its escapes decoded.

Most APIs take only text as a tool's result, so a record comes as `{"to": "J\\u00fcrgen\\n..."}`.
Keys and punctuation stay, since they may say what a value is.
"""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from collections.abc import Iterable

from streamhooks.policy import JsonStrings, Piece, Reader
from streamhooks_pii.spans import Span, Work, slices

# The characters of most values. JSON has only `\u` escapes for them, and hardly anyone uses those.
_USUAL_VALUE = re.compile(r"[A-Za-z0-9 ()+.:@_-]*")
_ESCAPE_OF_A_USUAL_CHARACTER = re.compile(r"\\u00(?:2[089bBdDeE]|3[0-9aA]|[4-7])")
_NOT_JSON = "x"


class Reading:
    """A text to look for values in. Without `pieces`, it is the raw text."""

    def __init__(self, text: str, pieces: Iterable[Piece] = ()) -> None:
        self.text = text
        self._pieces = list(pieces)
        self.has_escapes = bool(self._pieces)
        self._starts = [0]  # of each piece, in `text`
        for piece in self._pieces[:-1]:
            self._starts.append(self._starts[-1] + len(piece.text))

    def in_raw_text(self, spans: list[Span]) -> Work[list[Span]]:
        if not self.has_escapes:
            return spans
        placed = []
        for kind, start, end in spans:
            placed.append((kind, self._raw_offset(start), self._raw_offset(end)))
            yield
        return placed

    def _raw_offset(self, offset: int) -> int:
        number = bisect_right(self._starts, offset) - 1
        return self._pieces[number].raw_start(offset - self._starts[number]) - len(_NOT_JSON)


def is_json_with_escapes(raw: str) -> bool:
    if "\\" not in raw:
        return False
    try:
        json.loads(raw, object_hook=len)  # which spares keeping the objects
    except (ValueError, RecursionError):
        return False
    return True


def read_decoded(raw: str) -> Work[Reading]:
    reader = _reader_of_one_string()
    pieces: list[Piece] = []
    for stretch in slices(raw):
        pieces += reader.feed(stretch)
        yield
    pieces += reader.finish()
    return Reading("".join(piece.text for piece in pieces), pieces)


def decoded(raw: str) -> str:
    """For a short stretch of a document."""
    if "\\" not in raw:
        return raw
    reader = _reader_of_one_string()
    return "".join(piece.text for piece in [*reader.feed(raw), *reader.finish()])


def may_hide(raw: str, values: Iterable[str]) -> bool:
    """False only if each value stands in `raw` as it is, wherever the decoded text has it."""
    if not all(map(_USUAL_VALUE.fullmatch, values)):
        return True
    return _ESCAPE_OF_A_USUAL_CHARACTER.search(raw) is not None


def _reader_of_one_string() -> Reader:
    """Where a text stops being JSON, the rest of it is one string."""
    reader = JsonStrings().reader()
    reader.feed(_NOT_JSON)
    return reader
