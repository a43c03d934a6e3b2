"""Groups deltas into blocks, for the wires that do not say where a block starts and ends."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from streamhooks.events import Event, ReasoningDelta, ReasoningEnd, TextDelta, TextEnd
from streamhooks.wires.codec import Json

Kind = Literal["text", "reasoning"]


class BlockBuilder:
    """Keeps one block of text or reasoning open until a delta of another kind arrives.

    The methods return the events to emit, beginning with the end of the previous block if they
    had to close it. A decoder calls `close` itself before it emits anything else, such as a call.
    """

    def __init__(self) -> None:
        self._next_index = 0
        self._open_index = 0
        self._open_kind: Kind | None = None
        self._open_key: object = None
        #: Keyword arguments for the end event of the open block. The decoder adds to them.
        self.end_fields: Json = {}

    def new_index(self) -> int:
        """Reserve an index. Calls and images take theirs here too, so that none is used twice."""
        index = self._next_index
        self._next_index += 1
        return index

    def add_text(self, text: str) -> list[Event]:
        if self._open_kind == "text":
            return [TextDelta(self._open_index, text)]
        events = self._open("text", None)
        events.append(TextDelta(self._open_index, text))
        return events

    def add_reasoning(self, text: str, key: object = None) -> list[Event]:
        """Continue the open block of reasoning, unless that was opened with a different `key`."""
        if self._open_kind == "reasoning" and self._open_key == key:
            return [ReasoningDelta(self._open_index, text)]
        events = self._open("reasoning", key)
        events.append(ReasoningDelta(self._open_index, text))
        return events

    def add_citations(self, citations: Iterable[Json]) -> list[Event]:
        """Attach citations to the open block of text, or to an empty one if none is open."""
        events = self.add_text("")
        self.end_fields.setdefault("citations", []).extend(citations)
        return events

    def close(self) -> list[Event]:
        """End the open block, if there is one."""
        if self._open_kind is None:
            return []
        if "citations" in self.end_fields:
            self.end_fields["citations"] = tuple(self.end_fields["citations"])
        end_class = TextEnd if self._open_kind == "text" else ReasoningEnd
        end = end_class(self._open_index, **self.end_fields)
        self._open_kind = None
        self.end_fields = {}
        return [end]

    def _open(self, kind: Kind, key: object) -> list[Event]:
        events = self.close()
        self._open_kind = kind
        self._open_key = key
        self._open_index = self.new_index()
        return events
