"""Keeps the events of blocks that must wait for an earlier block of their kind."""

from __future__ import annotations

from collections import OrderedDict

from streamhooks import limits
from streamhooks.errors import LimitError
from streamhooks.events import Event

_EVENT_WEIGHT = 16  # so that a flood of empty events meets the limit too


class WaitingBlocks:
    def __init__(self) -> None:
        self._blocks: OrderedDict[int, list[Event]] = OrderedDict()
        self._size = 0

    def __bool__(self) -> bool:
        return bool(self._blocks)

    def add(self, index: int, event: Event) -> None:
        self._blocks.setdefault(index, []).append(event)
        self._size += len(getattr(event, "text", "")) + _EVENT_WEIGHT
        if len(self._blocks) > limits.OPEN_BLOCKS or self._size > limits.REPLY_CHARACTERS:
            raise LimitError("too much of the reply waits for a block that has not ended")

    def pop_first(self) -> list[Event]:
        return self._blocks.popitem(last=False)[1]
