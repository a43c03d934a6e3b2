"""Lets a task sleep until something may have changed."""

from __future__ import annotations

import anyio


class Wakeup:
    """It remembers nothing, so wait in a loop that looks at the condition first."""

    __slots__ = ("_event",)

    def __init__(self) -> None:
        self._event: anyio.Event | None = None  # only while someone waits

    async def wait(self) -> None:
        self._event = self._event or anyio.Event()
        await self._event.wait()

    def notify(self) -> None:
        if self._event is not None:
            self._event.set()
            self._event = None
