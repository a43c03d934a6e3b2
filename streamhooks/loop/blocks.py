"""Sorts a provider's events into blocks and passages, and says what the hooks must judge."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias, cast

from streamhooks import events, limits
from streamhooks.errors import LimitError, ProviderError
from streamhooks.events import Event
from streamhooks.hooks.arguments import Channel, ToolInfo
from streamhooks.loop.gate import Block, End, Gate
from streamhooks.loop.passage import PassageState
from streamhooks.messages import compact_json

# Content for a block, or a passage that has ended.
Work: TypeAlias = tuple[Block, str] | PassageState

_CLASSES: dict[str, tuple[Any, Any, Any]] = {
    "text": (events.TextStart, events.TextDelta, events.TextEnd),
    "reasoning": (events.ReasoningStart, events.ReasoningDelta, events.ReasoningEnd),
    "tool_input": (events.ToolInputStart, events.ToolInputDelta, events.ToolInputEnd),
    "image": (events.ImageStart, events.ImageDelta, events.ImageEnd),
}


class Blocks:
    """Text, reasoning and image blocks begin with their first content, so empty ones vanish.

    One that the provider did not announce with a start event ends when another kind begins.
    """

    def __init__(
        self, gate: Gate, indices: Iterator[int], before: Mapping[str, str], *, judged: bool
    ) -> None:
        self._gate = gate
        self._indices = indices
        self._before = dict(before)
        self._judged = judged
        self._announced: set[tuple[str, int]] = set()
        self._passages: dict[str, PassageState] = {}  # the current ones of text and reasoning
        self._open_counts = dict.fromkeys(_CLASSES, 0)
        self._unannounced: dict[tuple[str, int], None] = {}
        self._last_kind = ""
        self.open: dict[tuple[str, int], Block] = {}  # by delta type and the provider's index
        self.all: list[Block] = []
        self.result_indices: set[int] = set()

    def take(self, event: Any) -> Iterator[Work]:
        """The caller must have judged each piece of work before it asks for the next."""
        kind, _, phase = event.type.rpartition("_")
        if isinstance(event, events.ToolResultEvent):
            yield from self._end_other_kinds("tool_input")
            self.result_indices.add(index := self._index())
            self._gate.add(events.ToolResultEvent(event.result, index), about_tool=True)
            return
        if kind not in _CLASSES:
            raise ProviderError(f"a provider cannot yield a {event.type} event")
        key = (f"{kind}_delta", event.index)
        if phase == "start":
            if key in self.open:
                yield from self._close(key, None)
            self._announced.add(key)
            if kind == "tool_input":
                yield from self._begin(key, kind, event)
            else:
                self._check_block_count()
        elif phase == "delta":
            content = event.data if kind == "image" else event.text
            if content:
                if key not in self.open:
                    yield from self._begin(key, kind, event)
                yield self.open[key], content
        else:
            if key not in self.open and event != type(event)(event.index):
                yield from self._begin(key, kind, event)
            if key in self.open:
                yield from self._close(key, event)
            self._announced.discard(key)

    def finish(self) -> Iterator[Work]:
        for key in list(self.open):
            yield from self._close(key, None)
        for channel in list(self._passages):
            yield self._passages.pop(channel)

    def _check_block_count(self) -> None:
        if len(self._announced) + len(self.all) + len(self.result_indices) > limits.REPLY_BLOCKS:
            raise LimitError(f"the reply has more than {limits.REPLY_BLOCKS:,} blocks")

    def _index(self) -> int:
        self._check_block_count()
        return next(self._indices)

    def _begin(self, key: tuple[str, int], kind: str, event: Event) -> Iterator[Work]:
        yield from self._end_other_kinds(kind)
        start_class, delta_class, _ = _CLASSES[kind]
        block = Block(self._index(), kind, delta_class)
        if kind == "tool_input":
            if not isinstance(event, events.ToolInputStart | events.ToolInputEnd):
                raise ProviderError("tool input arrived for a call that had not started")
            call_id = event.id or f"call_{uuid.uuid4().hex[:24]}"
            block.tool = ToolInfo(call_id, event.name, event.provider_executed)
            block.passage = PassageState("tool_input", tool=block.tool)
            start = start_class(block.index, call_id, event.name, event.provider_executed)
        else:
            if key not in self._announced:
                self._unannounced[key] = None
            if self._judged and kind != "image":
                if kind not in self._passages:
                    before = self._before.get(kind, "")
                    self._passages[kind] = PassageState(cast(Channel, kind), before)
                block.passage = self._passages[kind]
            start = start_class(block.index)
        self._announced.discard(key)
        self._gate.add(start, about_tool=block.tool is not None)
        self._open_counts[kind] += 1
        self.open[key] = block
        self.all.append(block)

    def _end_other_kinds(self, kind: str) -> Iterator[Work]:
        if kind != self._last_kind:
            for key in list(self._unannounced):
                yield from self._close(key, None)
        self._last_kind = kind
        yield from self._end_passages_left_behind()

    def _end_passages_left_behind(self) -> Iterator[Work]:
        for channel in list(self._passages):
            if channel != self._last_kind and not self._open_counts[channel]:
                passage = self._passages.pop(channel)
                yield passage
                self._before[channel] = passage.before_next()

    def _close(self, key: tuple[str, int], end: End | None) -> Iterator[Work]:
        block = self.open.pop(key)
        self._unannounced.pop(key, None)
        self._open_counts[block.kind] -= 1
        block.end = end = end or _CLASSES[block.kind][2](key[1])
        if not block.has_content:
            # Only then does the end's own copy count, and it is judged like any delta.
            if isinstance(end, events.ToolInputEnd):
                yield block, compact_json(end.arguments) if end.arguments else ""
            elif content := end.data if isinstance(end, events.ImageEnd) else end.text:
                yield block, content
        if block.tool is None:
            self._gate.add_end(block)
            yield from self._end_passages_left_behind()
        elif block.passage is not None:
            yield block.passage
