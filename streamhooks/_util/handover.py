"""A short queue from one task to another."""

from __future__ import annotations

from collections import deque
from typing import Generic, TypeVar

import anyio

T = TypeVar("T")


class Handover(Generic[T]):
    """Neither side waits unless it must.

    anyio's memory streams would do, but they cost more for each item than guarding a delta does.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._items: deque[T] = deque()
        self._is_closed = False
        self._change: anyio.Event | None = None  # only while someone waits for one

    async def put(self, item: T) -> None:
        self._items.append(item)
        self._wake()
        while len(self._items) >= self._capacity:
            await self._wait()

    async def take(self) -> T | None:
        """The next item, or `None` once the queue is closed and empty."""
        while not self._items:
            if self._is_closed:
                return None
            await self._wait()
        self._wake()
        return self._items.popleft()

    def close(self) -> None:
        self._is_closed = True
        self._wake()

    async def _wait(self) -> None:
        self._change = self._change or anyio.Event()
        await self._change.wait()

    def _wake(self) -> None:
        if self._change is not None:
            self._change.set()
            self._change = None
