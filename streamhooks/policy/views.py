"""The views that come with the library, and the checks on someone else's."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection
from dataclasses import KW_ONLY, dataclass
from typing import Any

from streamhooks._util.lists import as_list
from streamhooks.errors import ConfigError
from streamhooks.matching.json_escapes import Path
from streamhooks.matching.json_reader import JsonReader
from streamhooks.matching.normalized import Normalized
from streamhooks.matching.pieces import Piece, Reader, View
from streamhooks.policy.scanner import checked_offset, require_stream_members
from streamhooks.types.messages import compact_json


@dataclass(frozen=True, slots=True)
class JsonStrings:
    """Each string value of a JSON text, decoded, as a text of its own, while it streams.

    Keys and numbers are left out, and so are the strings for which `skip(path)` is true. A path is
    a tuple of keys and indices. Where the text stops being JSON, the rest of it is one string.
    """

    skip: Callable[[Path], bool] | None = None

    def reader(self) -> Reader:
        return JsonReader(self.skip)


@dataclass(frozen=True, slots=True)
class CompactJson:
    """A whole JSON text, once it is complete, with no white space and no needless escapes.

    All of it is held until then, and a hit covers all of it. Members whose key is in `omit` are
    left out. A text that is not JSON is judged as it stands, or with `only_valid` not at all.
    """

    _: KW_ONLY
    omit: Collection[str] = ()
    only_valid: bool = False

    def reader(self) -> Reader:
        return _WholeJsonReader(self)


class JsonStringsAndKeys:
    """In a reply or a result, a key may be data too, such as a name."""

    def reader(self) -> Reader:
        return JsonReader(keys=True)


class JsonUnescaped:
    """A JSON text as one text, with its escapes decoded."""

    def reader(self) -> Reader:
        return JsonReader.of_one_string()


def open_reader(view: View) -> Reader:
    reader = view.reader()
    is_our_own = type(view) in (
        JsonStrings,
        JsonStringsAndKeys,
        JsonUnescaped,
        CompactJson,
        Normalized,
    )
    return reader if is_our_own else _CheckedReader(reader)


class _CheckedReader:
    """Raises `ConfigError` for pieces that would map a hit to the wrong text."""

    def __init__(self, reader: Reader) -> None:
        self.safe = 0
        self._reader = reader
        self._length = 0
        self._earliest_start = 0  # of the next piece
        require_stream_members(reader, "a reader")

    def feed(self, text: str) -> list[Piece]:
        self._length += len(text)
        pieces = self._checked(self._reader.feed(text))
        self.safe = min(checked_offset(self._reader.safe, "a reader's safe"), self._length)
        self._earliest_start = max(self._earliest_start, self.safe)
        return pieces

    def finish(self) -> list[Piece]:
        return self._checked(self._reader.finish())

    def _checked(self, answer: Any) -> list[Piece]:
        pieces: list[Piece] = as_list(answer)
        for piece in pieces:
            if not isinstance(piece, Piece) or not isinstance(piece.text, str):
                raise ConfigError("a view's reader must return a list of Piece(text, start, end)")
            if not self._earliest_start <= piece.start <= piece.end <= self._length:
                raise ConfigError(
                    f"a view gave a piece from {piece.start} to {piece.end}, where only "
                    f"{self._earliest_start} to {self._length} is open; count offsets from the "
                    "start of all the raw text, and keep `safe` before what is still to be given"
                )
            self._earliest_start = piece.start
        return pieces


@dataclass(slots=True)
class _WholeDocument(Piece):
    """Even if it happens to be as long as the raw text, its characters may have moved."""

    def in_step_from(self) -> None:
        return None


class _WholeJsonReader:
    safe = 0

    def __init__(self, view: CompactJson) -> None:
        self._view = view
        self._fragments: list[str] = []

    def feed(self, text: str) -> list[Piece]:
        self._fragments.append(text)
        return []

    def finish(self) -> list[Piece]:
        raw = "".join(self._fragments)
        try:
            # A call without arguments has no text at all.
            text = compact_json(json.loads(raw or "{}", object_hook=self._without_omitted))
        except (ValueError, RecursionError):
            if self._view.only_valid:
                return []
            text = raw
        return [_WholeDocument(text, 0, len(raw), final=True)]

    def _without_omitted(self, members: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in members.items() if key not in self._view.omit}
