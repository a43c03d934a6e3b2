"""Releases an attempt's events in the order they arrived, as far as the holds allow."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field, replace

from streamhooks.events import (
    Event,
    ImageDelta,
    ImageEnd,
    ReasoningDelta,
    ReasoningEnd,
    TextDelta,
    TextEnd,
    ToolInputDelta,
    ToolInputEnd,
    ToolInputStart,
)
from streamhooks.hooks.arguments import ToolInfo
from streamhooks.loop.options import RunOptions
from streamhooks.loop.passage import PassageState

DeltaClass = type[TextDelta] | type[ReasoningDelta] | type[ToolInputDelta] | type[ImageDelta]
End = TextEnd | ReasoningEnd | ToolInputEnd | ImageEnd


@dataclass(slots=True, eq=False)
class Block:
    index: int  # as the consumer knows it
    origin: int  # as the provider does
    kind: str
    delta_class: DeltaClass
    passage: PassageState | None = None  # None if no hook will look at it
    tool: ToolInfo | None = None
    has_content: bool = False
    edited: bool = False
    end: End | None = None  # as the provider sent it
    released: list[str] = field(default_factory=list)
    half_pair: str = ""
    rewritten: str | None = None  # the arguments of a relayed call, if a plugin changed them

    def rejoin_surrogates(self, text: str) -> str:
        """A server that thinks in UTF-16 may cut a character in two. Its first half waits."""
        text = (
            (self.half_pair + text)
            .encode("utf-16", "surrogatepass")
            .decode("utf-16", "surrogatepass")
        )
        waits = self.end is None and "\ud800" <= text[-1] <= "\udbff"
        self.half_pair = text[-1] if waits else ""
        return text[:-1] if waits else text


@dataclass(slots=True)
class _Span:
    """Consecutive deltas of one block, waiting in the text of its passage."""

    block: Block
    passage: PassageState
    start: int
    end: int


class Gate:
    """When append-only, tool calls wait in a line of their own until `passed()`.

    A relayed reply keeps its order instead: the provider's own calls do not wait, and all that
    follows a call for the client does.
    """

    def __init__(self, options: RunOptions) -> None:
        # A block in the line stands for its end event, which is built from what was released.
        self._line: deque[Event | _Span | Block] = deque()
        self._deferred = deque[Event | _Span | Block]() if options.append_only else self._line
        self._prose_line = self._deferred if options.withholds_all else self._line
        self._tool_line = self._prose_line if options.relayed else self._deferred
        self._keeps_order = options.relayed
        self.replaced_any = False  # text, or the arguments of a relayed call

    def add(self, event: Event, *, about_tool: bool = False) -> None:
        if self._keeps_order and type(event) is ToolInputStart and not event.provider_executed:
            self._prose_line = self._tool_line = self._deferred
        (self._tool_line if about_tool else self._prose_line).append(event)

    def add_content(self, block: Block, text: str) -> None:
        line = self._prose_line if block.tool is None else self._tool_line
        passage = block.passage
        if passage is None:
            block.released.append(text)
            line.append(block.delta_class(block.index, text))
            return
        start = passage.buffer.length
        passage.buffer.append(text)
        if line and type(last := line[-1]) is _Span and last.block is block:
            last.end += len(text)
        elif text:
            line.append(_Span(block, passage, start, start + len(text)))

    def add_end(self, block: Block) -> None:
        self._prose_line.append(block)

    def passed(self) -> None:
        if self._deferred is not self._line:
            self._line.extend(self._deferred)

    def release(self) -> list[Event]:
        events: list[Event] = []
        line = self._line
        while line:
            head = line[0]
            if type(head) is _Span:
                limit = head.passage.cleared
                if limit > head.start:
                    block = head.block
                    text, edited = head.passage.render(
                        head.start, limit if limit < head.end else head.end
                    )
                    head.start = limit
                    if edited:
                        block.edited = self.replaced_any = True
                    if text:
                        block.released.append(text)
                        events.append(block.delta_class(block.index, text))
                if limit < head.end:
                    break
            elif type(head) is Block:
                events.append(self._end_of(head))
            else:
                assert isinstance(head, Event)
                events.append(head)
            line.popleft()
        return events

    def _end_of(self, block: Block) -> Event:
        content, end = "".join(block.released), block.end
        if isinstance(end, ImageEnd):
            return replace(end, index=block.index, data=content)
        assert isinstance(end, TextEnd | ReasoningEnd)
        if block.edited:
            return type(end)(block.index, content)  # a signature was for the original text
        if self.replaced_any and isinstance(end, TextEnd):
            end = replace(end, citations=())  # their offsets and quotes may give the text away
        return replace(end, index=block.index, text=content)
