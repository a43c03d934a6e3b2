"""Sorts a provider's events into blocks, and says what the hooks must judge."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

from streamhooks import events, limits
from streamhooks.calls.known_tools import Signatures
from streamhooks.errors import LimitError, ProviderError
from streamhooks.events import Event
from streamhooks.gate.block import Block, End
from streamhooks.gate.gate import Gate
from streamhooks.gate.passage import PassageState
from streamhooks.gate.passages import Passages
from streamhooks.gate.waiting import WaitingBlocks
from streamhooks.hooks.arguments import NO_BLOCK, ToolInfo
from streamhooks.types.messages import compact_json

Key: TypeAlias = tuple[type, int]  # the class of a block's deltas, and the provider's index
# Content for a block, or a passage that has ended.
Work: TypeAlias = tuple[Block, str] | PassageState


class _EventClasses(NamedTuple):
    start: Any
    delta: Any
    end: Any


_CLASSES = {
    "text": _EventClasses(events.TextStart, events.TextDelta, events.TextEnd),
    "reasoning": _EventClasses(events.ReasoningStart, events.ReasoningDelta, events.ReasoningEnd),
    "tool_input": _EventClasses(events.ToolInputStart, events.ToolInputDelta, events.ToolInputEnd),
    "image": _EventClasses(events.ImageStart, events.ImageDelta, events.ImageEnd),
}


class BlockAssembler:
    """Makes well-formed blocks of whatever a provider yields, and queues them in the gate.

    - A block of text, reasoning or an image begins with its first content, so empty ones vanish.
    - One that the provider did not announce with a start event ends when another block begins.
    - Two blocks of text, or of reasoning, are never open at once. The second waits for the first,
      or the hooks would judge the text in one order and the result would have it in another.
    """

    def __init__(
        self, gate: Gate, passages: Passages, indices: Iterator[int], signatures: Signatures
    ) -> None:
        self._signatures = signatures
        self._gate = gate
        self._passages = passages
        self._indices = indices
        self._announced: set[Key] = set()  # started by the provider, and without content so far
        self._open_prose: dict[str, Key] = {}
        self._waiting = WaitingBlocks()
        self._replaying = False
        self._unannounced: dict[Key, None] = {}  # open, and ours to end
        self._ended_by_us: set[Key] = set()
        self._last_kind = ""
        self.open: dict[Key, Block] = {}
        self.all: dict[int, Block] = {}
        self.result_indices: set[int] = set()

    def take(self, event: Any) -> Iterator[Work]:
        """The work that an event brings. Each piece must be judged before the next is asked for."""
        if isinstance(event, events.ToolResultEvent):
            yield from self._take_tool_result(event)
            return
        kind, _, phase = event.type.rpartition("_")
        if kind not in _CLASSES:
            raise ProviderError(f"a provider cannot yield a {event.type} event")
        key = (_CLASSES[kind].delta, event.index)
        if self._must_wait(key, kind):
            self._waiting.add(kind, event.index, event)
        elif phase == "start":
            yield from self._take_start(key, kind, event)
        elif phase == "delta":
            yield from self._take_delta(key, kind, event)
        else:
            yield from self._take_end(key, kind, event)

    def finish(self) -> Iterator[Work]:
        """The work that the end of the reply brings."""
        while self.open:
            for key in list(self.open):
                if key in self.open:  # or a block that had waited has ended it meanwhile
                    yield from self._close(key, None)
        yield from self._passages.end_all()
        # Plugins are shown an empty text, since one may require something of every reply.
        if self._says_nothing() and (passage := self._passages.for_prose("text")):
            yield Block(NO_BLOCK, NO_BLOCK, "text", events.TextDelta, passage), ""
            yield from self._passages.end_all()

    def _says_nothing(self) -> bool:
        """Whether the reply has only reasoning and white space."""
        blocks = [block for block in self.all.values() if block.kind != "reasoning"]
        if self.result_indices or any(block.kind != "text" for block in blocks):
            return False
        passages = {block.passage for block in blocks}
        return all(passage and passage.public.text.isspace() for passage in passages)

    def _must_wait(self, key: Key, kind: str) -> bool:
        """Whether another block of this kind is open, and only the provider may end it."""
        other = self._open_prose.get(kind)
        return other is not None and other != key and other not in self._unannounced

    def _take_tool_result(self, event: events.ToolResultEvent) -> Iterator[Work]:
        yield from self._make_way_for("tool_input")
        index = self._index()
        self.result_indices.add(index)
        self._gate.add(events.ToolResultEvent(event.result, index), about_tool=True)

    def _take_start(self, key: Key, kind: str, event: Event) -> Iterator[Work]:
        if key in self.open:
            yield from self._close(key, None)
        self._announced.add(key)
        if kind == "tool_input":
            yield from self._begin(key, kind, event)
        else:
            self._check_block_count()

    def _take_delta(self, key: Key, kind: str, event: Any) -> Iterator[Work]:
        content = event.data if kind == "image" else event.text
        if content:
            if key not in self.open:
                yield from self._begin(key, kind, event)
            yield self.open[key], content

    def _take_end(self, key: Key, kind: str, event: Any) -> Iterator[Work]:
        if key not in self.open and key in self._ended_by_us and kind != "image":
            event = replace(event, text="")  # its text has been through already
        self._ended_by_us.discard(key)
        says_nothing = event == type(event)(event.index)
        if key not in self.open and not says_nothing:
            yield from self._begin(key, kind, event)
        if key in self.open:
            yield from self._close(key, event)
        self._announced.discard(key)

    def _take_waiting(self, kind: str) -> Iterator[Work]:
        """Play the blocks that waited, until one of them stays open."""
        # Taken out meanwhile, so that each block's end does not come back here by recursion.
        waiting = self._waiting.by_kind[kind]
        self._waiting.by_kind[kind] = {}
        self._replaying = True
        while waiting and kind not in self._open_prose:
            oldest = next(iter(waiting))
            for event in waiting.pop(oldest):
                yield from self.take(event)
        self._waiting.by_kind[kind] = waiting
        self._replaying = False

    def _check_block_count(self) -> None:
        if len(self._announced) + len(self.all) + len(self.result_indices) > limits.REPLY_BLOCKS:
            raise LimitError(f"the reply has more than {limits.REPLY_BLOCKS:,} blocks")

    def _index(self) -> int:
        self._check_block_count()
        return next(self._indices)

    def _begin(self, key: Key, kind: str, event: Event) -> Iterator[Work]:
        yield from self._make_way_for(kind)
        start_class, delta_class, _ = _CLASSES[kind]
        block = Block(self._index(), key[1], kind, delta_class)
        if kind == "tool_input":
            if not isinstance(event, events.ToolInputStart | events.ToolInputEnd):
                raise ProviderError("tool input arrived for a call that had not started")
            call_id = event.id or f"call_{uuid.uuid4().hex[:24]}"
            block.tool = ToolInfo(call_id, event.name, event.provider_executed, self._signatures)
            block.passage = self._passages.for_call(block.tool)
            start = start_class(block.index, call_id, event.name, event.provider_executed)
        else:
            if key not in self._announced and not self._replaying:
                self._unannounced[key] = None
            if kind != "image":
                block.passage = self._passages.for_prose(kind)
            start = start_class(block.index)
        self._announced.discard(key)
        self._gate.add(start, about_tool=block.tool is not None)
        if kind in self._waiting.by_kind:
            self._open_prose[kind] = key
        if len(self.open) >= limits.OPEN_BLOCKS:
            raise LimitError(f"the reply has more than {limits.OPEN_BLOCKS:,} blocks open at once")
        self.open[key] = block
        self.all[block.index] = block

    def _make_way_for(self, kind: str) -> Iterator[Work]:
        """End the blocks and passages that a new block of `kind` brings to an end."""
        self._last_kind = kind
        for key in list(self._unannounced):
            self._ended_by_us.add(key)
            yield from self._close(key, None)
        yield from self._end_passages_left_behind()

    def _end_passages_left_behind(self) -> Iterator[Work]:
        return self._passages.end_all_but({self._last_kind, *self._open_prose})

    def _close(self, key: Key, end: End | None) -> Iterator[Work]:
        block = self.open.pop(key)
        self._unannounced.pop(key, None)
        self._open_prose.pop(block.kind, None)
        block.end = end = end or _CLASSES[block.kind].end(block.origin)
        if block.half_pair:
            yield block, ""
        if not block.has_content:
            # Only then does the end's own copy count, and it is judged like any delta.
            if isinstance(end, events.ToolInputEnd):
                yield block, _as_json(end.arguments)
            else:
                content = end.data if isinstance(end, events.ImageEnd) else end.text
                if content:
                    yield block, content
        if block.tool is None:
            self._gate.add_end(block)
            if self._waiting.by_kind.get(block.kind):
                yield from self._take_waiting(block.kind)
            yield from self._end_passages_left_behind()
        elif block.passage is not None:
            yield block.passage


def _as_json(arguments: dict[str, Any]) -> str:
    try:
        return compact_json(arguments) if arguments else ""
    except (TypeError, ValueError, RecursionError):
        raise ProviderError("a tool call has arguments that are not JSON data") from None
