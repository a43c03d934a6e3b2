"""Keeps the events of blocks that must wait for an earlier block of their kind."""

from __future__ import annotations

from streamhooks import limits
from streamhooks.errors import LimitError
from streamhooks.events import Event

_EVENT_WEIGHT = 16  # so that a flood of empty events meets the limit too


class WaitingBlocks:
    """Text and reasoning wait apart, and share one limit on their size."""

    def __init__(self) -> None:
        self.by_kind: dict[str, dict[int, list[Event]]] = {"text": {}, "reasoning": {}}
        self._size = 0

    def add(self, kind: str, index: int, event: Event) -> None:
        blocks = self.by_kind[kind]
        blocks.setdefault(index, []).append(event)
        self._size += len(getattr(event, "text", "")) + _EVENT_WEIGHT
        if len(blocks) > limits.OPEN_BLOCKS or self._size > limits.REPLY_CHARACTERS:
            raise LimitError("too much of the reply waits for a block that has not ended")
