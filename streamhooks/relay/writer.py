"""Turns deliveries back into a wire's objects. The package's docstring has the invariants."""

from __future__ import annotations

import json
import uuid
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from streamhooks import events
from streamhooks.events import Output
from streamhooks.loop.delivery import Delivery, ProseBlock, ReleasedCall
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
class ClientBlock:
    """A block of text or reasoning as the client has it. After a resume it spans two attempts."""

    kind: str
    origin: int  # its index in the upstream's reply
    sources: deque[_Source] = field(default_factory=deque)
    pieces: list[str] = field(default_factory=list)
    last_item: Json = field(default_factory=dict)
    end: ProseEnd | None = None  # known from the start only if the block has no text
    is_cut: bool = False
    is_edited: bool = False
    own: Any = None  # the wire's state

    @property
    def is_original(self) -> bool:
        return not (self.is_cut or self.is_edited)


class ResponseWriter(ABC):
    """Objects for the client collect in `out`. Nothing is put there before there is content.

    This class decides what is written when. A subclass knows how its wire spells it.
    """

    names_events: ClassVar[bool] = True
    last_frame: ClassVar[bytes] = b""
    #: The API would not take back a block of white space, so an abort must not leave one behind.
    refuses_blank_text: ClassVar[bool] = False
    #: The API has images among the parts of a reply, and not in fields that pass as they are.
    writes_images: ClassVar[bool] = False

    def __init__(self, body: Json) -> None:
        self.out: list[Json] = []
        self.keeps_first_id = False
        #: Whether a server's objects will be observed. If not, the proxy serves a model.
        self.has_server = True
        #: The client raises if any event comes before the one that opens a reply.
        self.needs_opening_first = False
        #: The id that the client was given first, in an API where a later request can name it.
        self.first_id: str | None = None
        self._body = body
        self._latest = Delivery(events.StartEvent())
        self._begun = False
        self._resumed = False
        self._aborted = False
        self._started: dict[int, ProseBlock] = {}  # which have had no text so far
        self._first_pieces: dict[int, list[str]] = {}  # of those, if all of it is white space
        self._open_blocks: dict[int, ClientBlock] = {}
        self._carried: ClientBlock | None = None  # text that the next attempt may continue
        # What has no text to show waits for some, so that an abort can still take it back.
        # A number stands for the call of that index, which is in `_released_calls` once complete.
        self._waiting: deque[int | ToolResult | ClientBlock | events.ImageEnd] = deque()
        self._released_calls: dict[int, ReleasedCall] = {}
        self._new_attempt()

    # The upstream's side.

    def _new_attempt(self) -> None:
        self._sources: dict[tuple[str, int], deque[_Source]] = {}
        self._whole: Json | None = None
        self._has_edited_reasoning = False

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
    def _note(self, item: Json, outputs: Sequence[Output], *, has_content: bool) -> None:
        """Keep what will be needed of an upstream object. Nothing may be written yet."""

    # The client's side.

    @property
    def differs_from_upstream(self) -> bool:
        """Whether the client has other text than the upstream's objects tell of."""
        return self._resumed or self._latest.is_edited or self._has_edited_reasoning

    @property
    def _model(self) -> object:
        return self._latest.model or self._body.get("model")

    def write(self, delivery: Delivery) -> None:
        self._latest = delivery
        if delivery.is_fallback and self._aborted:  # it is one more attempt, with no upstream
            self._begin_retry()
        for call in delivery.calls:
            self._released_calls[call.index] = call
        event = delivery.event
        match event:
            case events.TextDelta(index, text) | events.ReasoningDelta(index, text):
                if block := self._open_blocks.get(index):
                    self._write_text(block, text)
                else:
                    self._write_first_text(index, text)
            case events.TextStart(index) | events.ReasoningStart(index):
                assert delivery.block is not None
                self._started[index] = delivery.block
            case events.TextEnd() | events.ReasoningEnd():
                assert delivery.block is not None
                self._end(delivery.block, event)
            case events.ToolInputStart(index):
                self._waiting.append(index)
            case events.ToolResultEvent(result, int()):
                self._waiting.append(result)
            case events.ImageEnd() if self.writes_images:
                self._waiting.append(event)
            case events.AbortedEvent():
                self._aborted = True
                self._waiting.clear()
                self._released_calls.clear()
            case events.RetryEvent():
                self._begin_retry()
            case events.DoneEvent(result):
                self._write_waiting()
                self._finish(result)

    def say(self, text: str) -> None:
        """After the last abort, close what is open and add a block with a text of our own."""
        if self._begun:
            text = f"\n\n{text}"
        for block in self._open_blocks.values():
            block.is_cut = True
            self._close(
                block, events.TextEnd(0) if block.kind == "text" else events.ReasoningEnd(0)
            )
        self._open_blocks.clear()
        self._begin_retry()
        self._write_waiting()
        block = ClientBlock("text", origin=-1, is_edited=True)
        self._open(block)
        self._write_text(block, text)
        self._close(block, events.TextEnd(0))

    def _begin_retry(self) -> None:
        self._aborted = False
        self._resumed = self._begun
        self._new_attempt()

    def _write_first_text(self, index: int, text: str) -> None:
        self._first_pieces.setdefault(index, []).append(text)
        is_blank = self._started[index].kind == "text" and text.isspace()
        if not (is_blank and self.refuses_blank_text):
            self._write_text(self._start(index), "".join(self._first_pieces.pop(index)))

    def _start(self, index: int) -> ClientBlock:
        """A block's first text has come. After a resume it continues the block that was cut."""
        started = self._started.pop(index)
        if self._carried and started.kind == "text" and not self._waiting:
            block = self._carried
            self._carried = None
            block.origin = started.origin
        else:
            self._write_waiting()
            block = ClientBlock(started.kind, started.origin)
            self._open(block)
        block.sources = self._sources.setdefault((f"{block.kind}_delta", block.origin), deque())
        self._open_blocks[index] = block
        return block

    def _write_text(self, block: ClientBlock, text: str) -> None:
        """In the upstream's own pieces. After an edit they only say which field the text is in."""
        block.pieces.append(text)
        start = 0
        while start < len(text):
            size = len(text) - start
            completes = False
            if block.sources:
                source = block.sources[0]
                block.last_item = source.item
                size = min(size, source.left)
                source.left -= size
                if not source.left:
                    block.sources.popleft()
                    completes = source.is_alone and not self.differs_from_upstream
            self._piece(block, text[start : start + size], block.last_item, completes=completes)
            start += size

    def _end(self, ended: ProseBlock, end: ProseEnd) -> None:
        self._has_edited_reasoning |= ended.is_edited and ended.kind == "reasoning"
        blank = self._first_pieces.pop(end.index, None)
        if blank and not self._aborted:
            self._write_text(self._start(end.index), "".join(blank))
        block = self._open_blocks.pop(end.index, None)
        if block is None:
            del self._started[end.index]
            if not self._aborted:
                empty = ClientBlock(ended.kind, ended.origin, end=end, is_edited=ended.is_edited)
                self._waiting.append(empty)
            return
        block.is_edited = ended.is_edited
        block.is_cut |= self._aborted
        if self._aborted and block.kind == "text":
            self._carried = block
        else:
            self._close(block, end)

    def _write_waiting(self) -> None:
        """There is content to show, or the reply is done, so what came before it goes out."""
        self._begin_once()
        if self._carried:
            self._close(self._carried, events.TextEnd(0))
            self._carried = None
        while self._waiting:
            head = self._waiting[0]
            if isinstance(head, ToolResult):
                self._result(head)
            elif isinstance(head, events.ImageEnd):
                self._image(head)
            elif isinstance(head, ClientBlock):
                assert head.end is not None
                self._open(head)
                self._close(head, head.end)
            elif head in self._released_calls:
                self._call(self._released_calls.pop(head))
            else:
                return  # a call of the provider's that is still being written or judged
            self._waiting.popleft()

    def _begin_once(self) -> None:
        if not self._begun:
            self._begun = True
            self._begin()

    def whole(self) -> Json:
        """The reply as one object, once the run is done."""
        if self._whole is None or self.differs_from_upstream:
            return self._assembled()
        assembled = self._assembled()
        if self._calls_in(self._whole) != self._calls_in(assembled):  # it had repeats
            return assembled
        return self._without_logprobs(self._whole)

    def frames(self) -> bytes:
        """Take what is in `out`, as server-sent events."""
        items, self.out = self.out, []
        return self._framed(items)

    def _framed(self, items: list[Json]) -> bytes:
        if self.names_events:
            return "".join(_named_frame(item) for item in items).encode()
        return "".join([f"data: {to_json(item)}\n\n" for item in items]).encode()

    def _passable(self, fields: Json, known: Container[str]) -> Json:
        """All of `fields` while the reply is the upstream's own, and else only the textless."""
        return textless(fields, known) if self.differs_from_upstream else fields

    # What each wire spells in its own way.

    @abstractmethod
    def _begin(self) -> None: ...

    @abstractmethod
    def _open(self, block: ClientBlock) -> None: ...

    @abstractmethod
    def _piece(self, block: ClientBlock, text: str, item: Json, *, completes: bool) -> None:
        """If the piece `completes` the upstream's `item`, that item's other fields may go too."""

    @abstractmethod
    def _close(self, block: ClientBlock, end: ProseEnd) -> None: ...

    @abstractmethod
    def _call(self, call: ReleasedCall) -> None: ...

    @abstractmethod
    def _result(self, result: ToolResult) -> None:
        """What a tool of the provider's gave, or a block that only the provider understands."""

    def _image(self, image: events.ImageEnd) -> None:
        """Only for a wire that `writes_images`."""
        raise NotImplementedError

    @abstractmethod
    def _finish(self, result: Result) -> None: ...

    @abstractmethod
    def _assembled(self) -> Json: ...

    @abstractmethod
    def _calls_in(self, whole: Json) -> list[object]:
        """The arguments of each call for the client in a reply, as far as they are text."""

    def _without_logprobs(self, whole: Json) -> Json:
        return whole

    @abstractmethod
    def keep_alive(self) -> bytes:
        """An event that says nothing. A client that waits for events never sees a comment."""

    @abstractmethod
    def fail(self, refusal: Refusal) -> None:
        """End the stream with an error of ours."""

    def fail_response(self, refusal: Refusal) -> None:
        """The same, but as a response that has failed, in an API that has those."""
        self.fail(refusal)

    @abstractmethod
    def pass_error(self, item: Json) -> bool:
        """End the stream with the upstream's own error, if `item` is one."""


def textless(fields: Json, known: Container[str]) -> Json:
    """The fields that cannot hold the model's text: `known` ones, numbers, booleans and nulls."""
    return {k: v for k, v in fields.items() if k in known or not isinstance(v, str | list | dict)}


def new_id(prefix: str) -> str:
    return prefix + uuid.uuid4().hex


def _named_frame(item: Json) -> str:
    name = to_json(item["type"])[1:-1]  # escaped, or an upstream's name could start a new line
    return f"event: {name}\ndata: {to_json(item)}\n\n"
