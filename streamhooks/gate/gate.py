"""Releases an attempt's events in the order they arrived, as far as the holds allow."""

from __future__ import annotations

import sys
from collections import deque
from dataclasses import dataclass, replace

from streamhooks.events import Event, ImageEnd, ReasoningEnd, TextEnd, ToolInputStart
from streamhooks.gate.block import Block
from streamhooks.gate.passage import PassageState
from streamhooks.loop.options import RunOptions

_OPEN_END = sys.maxsize


@dataclass(slots=True)
class _Span:
    """Consecutive deltas of one block, waiting in the text of its passage."""

    block: Block
    passage: PassageState
    start: int
    end: int = _OPEN_END  # while it is the latest span, and grows with its passage


# A block in a line stands for its end event, which is built from what was released.
_Line = deque[Event | _Span | Block]


class Gate:
    """When append-only, tool calls wait in a line of their own until `passed()`.

    A relayed reply keeps its order instead: the provider's own calls do not wait, and all that
    follows a call for the client does.
    """

    def __init__(self, options: RunOptions) -> None:
        self._line = _Line()
        self._deferred = _Line() if options.append_only else self._line
        self._prose_line = self._deferred if options.withholds_all else self._line
        self._tool_line = self._prose_line if options.relayed else self._deferred
        self._keeps_order = options.relayed
        self._growing: _Span | None = None
        self.replaced_any = False  # text, or the arguments of a relayed call

    def add(self, event: Event, *, about_tool: bool = False) -> None:
        self._stop_growing()
        if self._keeps_order and type(event) is ToolInputStart and not event.provider_executed:
            self._prose_line = self._tool_line = self._deferred
        (self._tool_line if about_tool else self._prose_line).append(event)

    def add_content(self, block: Block, text: str) -> None:
        span = self._growing
        if span is not None:
            if span.block is block:
                span.passage.buffer.append(text)
                return
            self._stop_growing()
        line = self._prose_line if block.tool is None else self._tool_line
        if block.passage is not None:
            self._grow(line, block, block.passage)
            block.passage.buffer.append(text)
        elif text:
            block.released.append(text)
            line.append(block.delta_class(block.index, text))

    def add_end(self, block: Block) -> None:
        self._stop_growing()
        self._prose_line.append(block)

    def passed(self) -> None:
        self._stop_growing()
        if self._deferred is not self._line:
            self._line.extend(self._deferred)

    def release(self) -> list[Event]:
        events: list[Event] = []
        line = self._line
        while line:
            head = line[0]
            if type(head) is _Span:
                passage, start = head.passage, head.start
                end = passage.cleared if passage.cleared < head.end else head.end
                if end > start:
                    block, head.start = head.block, end
                    if passage.edits:
                        text = self._edited(block, passage, start, end)
                    else:
                        text = passage.buffer.slice(start, end)
                    if text:
                        block.released.append(text)
                        events.append(block.delta_class(block.index, text))
                if head.start < head.end:
                    break
            elif type(head) is Block:
                events.append(self._end_of(head))
            else:
                assert isinstance(head, Event)
                events.append(head)
            line.popleft()
        return events

    def _grow(self, line: _Line, block: Block, passage: PassageState) -> None:
        if line and type(last := line[-1]) is _Span and last.block is block:
            last.end, self._growing = _OPEN_END, last
        else:
            self._growing = _Span(block, passage, passage.buffer.length)
            line.append(self._growing)

    def _stop_growing(self) -> None:
        span, self._growing = self._growing, None
        if span is not None:
            span.end = span.passage.buffer.length

    def _edited(self, block: Block, passage: PassageState, start: int, end: int) -> str:
        text, edited = passage.render(start, end)
        if edited:
            block.edited = self.replaced_any = True
        return text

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
