"""Releases an attempt's events in the order they arrived, as far as the holds allow.

    provider ─► assembler ─► add ─► [ queue ] ─► release ─► consumer
                                        ▲
               hooks ─► holds and edits ┘  (in each passage)

This is the one place where the model's words turn into events for the consumer, so it is the one
place that can leak. Four things are always true.

1. No text leaves unless it lies before its passage's `cleared` offset. The dispatcher moves that
   offset only after every plugin has answered for the delta, and never past a hold. The queue
   therefore keeps no text, only spans of a passage, and reads the text when it releases it.
2. Events leave in the order they came. `release` stops at the first span that is not cleared, so
   whatever came after a held character waits behind it, in any block.
3. An end event is built from the deltas that were released. A provider's own copy of the text has
   been through no hook, and is never passed on.
4. Nothing that is deferred leaves before `passed()`. After an abort the gate is simply dropped,
   and with it everything that was held, queued or deferred.
"""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto

from streamhooks.events import Event, ImageEnd, ReasoningEnd, TextEnd, ToolInputStart
from streamhooks.gate.block import Block
from streamhooks.gate.passage import PassageState

_OPEN_END = sys.maxsize


class Deferral(Enum):
    """What waits until the attempt has passed, because the consumer could not take it back."""

    NOTHING = auto()
    #: Tool calls wait, and text that came after them overtakes them.
    CALLS = auto()
    #: The first call that the consumer would run waits, and so does all that follows it.
    FROM_FIRST_CALL = auto()
    EVERYTHING = auto()


@dataclass(slots=True)
class _Span:
    """Consecutive deltas of one block, waiting in the text of its passage."""

    block: Block
    passage: PassageState
    start: int
    end: int = _OPEN_END  # while it is the latest span, and grows with its passage


# A block in a queue stands for its end event, which is built from what was released.
_Queue = deque[Event | _Span | Block]


class Gate:
    """The queue of one attempt.

    `voids_signatures()` says whether reasoning that ends now could not be sent back, though it is
    itself unchanged.
    """

    def __init__(self, deferral: Deferral, voids_signatures: Callable[[], bool]) -> None:
        self._deferral = deferral
        self._voids_signatures = voids_signatures
        self._queue = _Queue()
        self._deferred = _Queue()
        # Where new text, and new tool input, goes: one of the two above.
        self._prose_queue = self._tool_queue = self._queue
        if deferral in (Deferral.CALLS, Deferral.EVERYTHING):
            self._tool_queue = self._deferred
        if deferral is Deferral.EVERYTHING:
            self._prose_queue = self._deferred
        self._growing: _Span | None = None
        #: Whether a plugin has changed released text, or the arguments of a relayed call.
        self.replaced_any = False

    def add(self, event: Event, *, about_tool: bool = False) -> None:
        """Queue an event that holds nothing for the hooks to judge."""
        self._stop_growing()
        is_for_consumer = type(event) is ToolInputStart and not event.provider_executed
        if is_for_consumer and self._deferral is Deferral.FROM_FIRST_CALL:
            self._prose_queue = self._tool_queue = self._deferred
        queue = self._tool_queue if about_tool else self._prose_queue
        queue.append(event)

    def add_content(self, block: Block, text: str) -> None:
        """Queue the next piece of a block. In a passage it stays until it is cleared."""
        span = self._growing
        if span is not None:
            if span.block is block:
                span.passage.buffer.append(text)
                return
            self._stop_growing()
        block.has_content = True
        queue = self._prose_queue if block.tool is None else self._tool_queue
        if block.passage is not None:
            self._grow(queue, block, block.passage)
            block.passage.buffer.append(text)
        elif text:
            block.released.append(text)
            queue.append(block.delta_class(block.index, text))

    def add_end(self, block: Block) -> None:
        self._stop_growing()
        self._prose_queue.append(block)

    def passed(self) -> None:
        """The attempt can no longer be aborted, so what was deferred may go."""
        self._stop_growing()
        self._queue.extend(self._deferred)

    def release(self) -> list[Event]:
        """Take from the queue all that may go now."""
        events: list[Event] = []
        queue = self._queue
        while queue:
            head = queue[0]
            if type(head) is _Span:
                passage = head.passage
                start = head.start
                end = passage.cleared if passage.cleared < head.end else head.end
                if end > start:
                    block = head.block
                    head.start = block.released_to = end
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
            queue.popleft()
        return events

    def _grow(self, queue: _Queue, block: Block, passage: PassageState) -> None:
        last = queue[-1] if queue else None
        if type(last) is _Span and last.block is block:
            last.end = _OPEN_END
            self._growing = last
        else:
            self._growing = _Span(block, passage, passage.buffer.length)
            queue.append(self._growing)

    def _stop_growing(self) -> None:
        if self._growing is not None:
            self._growing.end = self._growing.passage.buffer.length
            self._growing = None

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
        if isinstance(end, ReasoningEnd) and self._voids_signatures():
            block.edited = True
        if block.edited:
            return type(end)(block.index, content)  # a signature was for the original text
        if self.replaced_any and isinstance(end, TextEnd):
            end = replace(end, citations=())  # their offsets and quotes may give the text away
        return replace(end, index=block.index, text=content)
