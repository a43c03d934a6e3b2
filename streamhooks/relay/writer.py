"""Turns released events back into a wire's objects.

Text comes only from the events. The upstream's objects lend their other fields, but a field that we
do not know may be a copy of the text. So such fields go out only with or after all the text of
their object, and not at all once the reply has been `touched`.
"""

from __future__ import annotations

import json
import uuid
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from streamhooks import events
from streamhooks.events import Event, Output
from streamhooks.gate.block import Block
from streamhooks.loop.attempt import Attempt
from streamhooks.relay.failures import Refusal
from streamhooks.types.messages import ToolResult
from streamhooks.types.result import Result
from streamhooks.wires.codec import Json

_DELTAS = (events.TextDelta, events.ReasoningDelta)
_CONTENT = (*_DELTAS, events.ToolInputDelta, events.ToolResultEvent)

to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

ProseEnd = events.TextEnd | events.ReasoningEnd


@dataclass(slots=True)
class _Source:
    """An upstream object, with how much of its text has yet to be written."""

    left: int
    item: Json
    is_alone: bool  # it holds no other content


@dataclass(slots=True)
class Prose:
    """A block of text or reasoning as the client has it. After a resume it spans two attempts."""

    block: Block
    sources: deque[_Source]
    pieces: list[str] = field(default_factory=list)
    is_cut: bool = False
    last_item: Json = field(default_factory=dict)
    own: Any = None  # the wire's state

    @property
    def is_original(self) -> bool:
        return not (self.is_cut or self.block.edited)


class ResponseWriter(ABC):
    """Objects for the client collect in `out`. Nothing is put there before there is content."""

    names_events: ClassVar[bool] = True
    last_frame: ClassVar[bytes] = b""

    def __init__(self, body: Json, current_attempt: Callable[[], Attempt | None]) -> None:
        self.out: list[Json] = []
        self.keeps_first_id = False
        self._body = body
        self._current_attempt = current_attempt
        self._begun = False
        self._resumed = False
        self._aborted = False
        self._prose: dict[int, Prose] = {}
        self._carried: Prose | None = None  # text that the next attempt may continue
        # What has no text to show waits for some, so that an abort can still take it back.
        self._waiting: deque[Block | ToolResult | ProseEnd] = deque()
        self._new_attempt()

    # The upstream's side.

    def _new_attempt(self) -> None:
        self._sources: dict[tuple[str, int], deque[_Source]] = {}
        self._whole: Json | None = None

    def observe(self, item: Json, outputs: Sequence[Output], *, whole: bool) -> None:
        """Called with each upstream object, before the loop gets what it decodes to."""
        content = [o for o in outputs if type(o) in _CONTENT and getattr(o, "text", True)]
        for output in content:
            if isinstance(output, _DELTAS):
                sources = self._sources.setdefault((output.type, output.index), deque())
                sources.append(_Source(len(output.text), item, len(content) == 1))
        if whole:
            self._whole = item
        self._note(item, outputs, has_content=bool(content))

    @abstractmethod
    def _note(self, item: Json, outputs: Sequence[Output], *, has_content: bool) -> None: ...

    # The client's side.

    @property
    def _attempt(self) -> Attempt:
        attempt = self._current_attempt()
        assert attempt is not None
        return attempt

    @property
    def touched(self) -> bool:
        """Whether the client has other text than the upstream's objects tell of."""
        return self._resumed or self._attempt.gate.replaced_any

    def write(self, event: Event) -> None:
        match event:
            case events.TextDelta(index, text) | events.ReasoningDelta(index, text):
                self._write_text(self._prose.get(index) or self._start(index), text)
            case events.TextEnd(index) | events.ReasoningEnd(index):
                self._end(self._prose.pop(index, None), event)
            case events.ToolInputStart(index):
                self._waiting.append(self._attempt.blocks.all[index])
            case events.ToolResultEvent(result, int()):
                self._waiting.append(result)
            case events.AbortedEvent():
                self._aborted = True
                self._waiting.clear()
            case events.RetryEvent():
                self._aborted, self._resumed = False, self._begun
                self._new_attempt()
            case events.DoneEvent(result):
                self._make_way()
                self._finish(result)

    def _start(self, index: int) -> Prose:
        block = self._attempt.blocks.all[index]
        if self._carried and block.kind == "text" and not self._waiting:
            prose, self._carried = self._carried, None
            prose.block, prose.sources = block, self._sources_of(block)
        else:
            self._make_way()
            self._open(prose := Prose(block, self._sources_of(block)))
        self._prose[index] = prose
        return prose

    def _sources_of(self, block: Block) -> deque[_Source]:
        return self._sources.setdefault((block.delta_class.type, block.origin), deque())

    def _write_text(self, prose: Prose, text: str) -> None:
        """In the upstream's own pieces. After an edit they only say which field the text is in."""
        prose.pieces.append(text)
        sources, start = prose.sources, 0
        while start < len(text):
            size, completes = len(text) - start, False
            if sources:
                source = sources[0]
                size, prose.last_item = min(size, source.left), source.item
                source.left -= size
                if not source.left:
                    completes = sources.popleft().is_alone and not self.touched
            self._piece(prose, text[start : start + size], prose.last_item, completes=completes)
            start += size

    def _end(self, prose: Prose | None, end: ProseEnd) -> None:
        if prose is None:
            if not self._aborted:
                self._waiting.append(end)
            return
        prose.is_cut |= self._aborted
        if self._aborted and prose.block.kind == "text":
            self._carried = prose
        else:
            self._close(prose, end)

    def _make_way(self) -> None:
        self._begin_once()
        if self._carried:
            carried, self._carried = self._carried, None
            self._close(carried, events.TextEnd(0))
        while self._waiting:
            match head := self._waiting[0]:
                case Block(end=None):
                    return  # a call of the provider's that is still being written
                case Block():
                    self._call(head, head.rewritten or head.arguments)
                case ToolResult():
                    self._result(head)
                case _:
                    self._open(prose := Prose(self._attempt.blocks.all[head.index], deque()))
                    self._close(prose, head)
            self._waiting.popleft()

    def _begin_once(self) -> None:
        if not self._begun:
            self._begun = True
            self._begin()

    def whole(self) -> Json:
        """The reply as one object, once the run is done."""
        if self._whole is None or self.touched:
            return self._assembled()
        return self._without_logprobs(self._whole)

    def frames(self) -> bytes:
        items, self.out = self.out, []
        if self.names_events:
            return "".join(_named_frame(item) for item in items).encode()
        return "".join([f"data: {to_json(item)}\n\n" for item in items]).encode()

    def vouched(self, fields: Json, known: Container[str]) -> Json:
        return vouched(fields, known) if self.touched else fields

    @abstractmethod
    def _begin(self) -> None: ...

    @abstractmethod
    def _open(self, prose: Prose) -> None: ...

    @abstractmethod
    def _piece(self, prose: Prose, text: str, item: Json, *, completes: bool) -> None:
        """If the piece `completes` the upstream's `item`, that item's other fields may go too."""

    @abstractmethod
    def _close(self, prose: Prose, end: ProseEnd) -> None: ...

    @abstractmethod
    def _call(self, block: Block, arguments: str) -> None: ...

    @abstractmethod
    def _result(self, result: ToolResult) -> None:
        """What a tool of the provider's gave, or a block that only the provider understands."""

    @abstractmethod
    def _finish(self, result: Result) -> None: ...

    @abstractmethod
    def _assembled(self) -> Json: ...

    def _without_logprobs(self, whole: Json) -> Json:
        return whole

    @abstractmethod
    def fail(self, refusal: Refusal) -> None:
        """End the stream with an error of ours."""

    @abstractmethod
    def pass_error(self, item: Json) -> bool:
        """End the stream with the upstream's own error, if `item` is one."""


def vouched(fields: Json, known: Container[str]) -> Json:
    """The fields that cannot hold the model's text."""
    return {k: v for k, v in fields.items() if k in known or not isinstance(v, str | list | dict)}


def new_id(prefix: str) -> str:
    return prefix + uuid.uuid4().hex


def _named_frame(item: Json) -> str:
    name = to_json(item["type"])[1:-1]  # escaped, or an upstream's name could start a new line
    return f"event: {name}\ndata: {to_json(item)}\n\n"
