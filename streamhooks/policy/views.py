"""The views that come with the library."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection
from dataclasses import KW_ONLY, dataclass
from typing import Any

from streamhooks.matching.json_reader import JsonReader, Path
from streamhooks.matching.pieces import Piece, Reader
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


@dataclass(slots=True)
class _WholeDocument(Piece):
    """Even if it happens to be as long as the raw text, its characters may have moved."""

    def raw_start(self, offset: int) -> int:
        return self.start

    def raw_end(self, offset: int) -> int:
        return self.end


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
