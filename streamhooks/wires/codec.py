"""What every wire's codec is made of."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from streamhooks.errors import IncompleteStreamError, ProviderError
from streamhooks.events import Event, Output, ReasoningDelta, ReasoningEnd, TextDelta, TextEnd
from streamhooks.types.request import Request
from streamhooks.wires.framing import Framing

Json: TypeAlias = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Target:
    """Where a request goes, as far as that shapes it."""

    model: str
    streaming: bool
    quirks: frozenset[str] = frozenset()


class Decoder(ABC):
    """Turns the objects of one response into events."""

    #: What was asked, if that is known.
    request: Request | None = None
    #: The wire has said that the reply is whole, so the body may end.
    complete = False
    #: The wire has said that nothing follows.
    closed = False
    #: More may follow even a complete reply, so only a clean end of the body proves it whole.
    needs_clean_end = False

    @abstractmethod
    def event(self, data: Json) -> Iterable[Output]:
        """One object of a stream."""

    @abstractmethod
    def whole(self, data: Json) -> Iterator[Output]:
        """A response that was not streamed."""

    def done_marker(self) -> None:
        """`[DONE]` has come. On most wires it is a gateway's habit and proves nothing."""
        self.closed = True

    def finish(self) -> Iterator[Output]:
        if not self.complete:
            raise IncompleteStreamError("the response stopped before the reply was complete")
        return self.last_events()

    def last_events(self) -> Iterator[Output]:
        return iter(())


@dataclass(frozen=True, slots=True)
class Wire:
    name: str
    encode: Callable[[Request, Target], tuple[str, Json]]  # the path, and the body
    framing: Callable[[], Framing]
    decoder: Callable[[], Decoder]
    headers: Mapping[str, str] = field(default_factory=dict)


class Prose:
    """Makes blocks for a wire that has none: one runs until something else comes."""

    def __init__(self) -> None:
        self._count = 0
        self._index = 0
        self._key: object = None
        self.kind: str | None = None
        self.end_fields: Json = {}  # for the current block's end event

    def new_index(self) -> int:
        self._count += 1
        return self._count - 1

    def text(self, text: str) -> list[Event]:
        if self.kind == "text":
            return [TextDelta(self._index, text)]
        return [*self._switch("text", None), TextDelta(self._index, text)]

    def reasoning(self, text: str, key: object = None) -> list[Event]:
        same = self.kind == "reasoning" and self._key == key
        events = [] if same else self._switch("reasoning", key)
        events.append(ReasoningDelta(self._index, text))
        return events

    def cite(self, citations: Iterable[Json]) -> list[Event]:
        """Add citations to the current text, or to an empty block if there is none."""
        events = self.text("")
        self.end_fields.setdefault("citations", []).extend(citations)
        return events

    def close(self) -> list[Event]:
        if self.kind is None:
            return []
        if "citations" in self.end_fields:
            self.end_fields["citations"] = tuple(self.end_fields["citations"])
        end = (TextEnd if self.kind == "text" else ReasoningEnd)(self._index, **self.end_fields)
        self.kind, self.end_fields = None, {}
        return [end]

    def _switch(self, kind: str, key: object) -> list[Event]:
        events = self.close()
        self.kind, self._key, self._index = kind, key, self.new_index()
        return events


def count(data: Any, *path: str) -> int | None:
    """The token count at `path`, if there is one."""
    for key in path:
        data = data.get(key) if isinstance(data, dict) else None
    return int(data) if type(data) in (int, float) else None


def total(*counts: int | None) -> int | None:
    known = [number for number in counts if number is not None]
    return sum(known) if known else None


def without(fields: Json, *keys: str) -> Json:
    return {key: value for key, value in fields.items() if key not in keys}


def without_none(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def error_message(data: Any) -> str | None:
    """The message in any of the shapes that vendors give an error."""
    for _ in range(4):
        if isinstance(data, list) and data:
            data = data[0]
        elif isinstance(data, dict):
            keys = ("error", "message", "Message", "detail", "msg", "code", "type")
            data = next((data[key] for key in keys if data.get(key)), None)
    return data if isinstance(data, str) and data else None


def reported_error(data: Any) -> ProviderError:
    """For an error inside a response whose status was 200."""
    return ProviderError(error_message(data) or "the provider reported an error without a message")
