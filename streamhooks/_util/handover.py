"""A short queue from one task to another."""

from __future__ import annotations

from collections import deque
from typing import Generic, TypeVar

from streamhooks._util.wakeup import Wakeup

T = TypeVar("T")


class Handover(Generic[T]):
    """Neither side waits unless it must.

    anyio's memory streams would do, but they cost more for each item than guarding a delta does.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._items: deque[T] = deque()
        self._is_closed = False
        self._change = Wakeup()

    async def put(self, item: T) -> None:
        self._items.append(item)
        self._change.notify()
        while len(self._items) >= self._capacity:
            await self._change.wait()

    async def take(self) -> T | None:
        """The next item, or `None` once the queue is closed and empty."""
        while not self._items:
            if self._is_closed:
                return None
            await self._change.wait()
        self._change.notify()
        return self._items.popleft()

    def close(self) -> None:
        self._is_closed = True
        self._change.notify()
