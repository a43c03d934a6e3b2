"""Runs jobs in the background, so many at a time."""

from __future__ import annotations

from collections import deque
from collections.abc import Awaitable, Callable
from typing import TypeAlias

from streamhooks._util.tasks import BackgroundTask
from streamhooks._util.wakeup import Wakeup

Job: TypeAlias = Callable[[], Awaitable[None]]


class TaskPool:
    """Jobs begin in the order in which they were added, and must deal with their own failures.

    A task lives only while there is a job for it. The pool's owner must close it.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._queue: deque[Job] = deque()
        self._tasks: list[BackgroundTask] = []
        self._workers = 0
        self._finished = Wakeup()

    def add(self, job: Job) -> None:
        self._queue.append(job)
        if self._workers < self._size:
            self._workers += 1
            self._tasks = [task for task in self._tasks if not task.has_ended]
            self._tasks.append(BackgroundTask(self._work))

    async def _work(self) -> None:
        try:
            while self._queue:
                await self._queue.popleft()()
        finally:
            self._workers -= 1
            self._finished.notify()

    @property
    def is_idle(self) -> bool:
        return not self._workers

    async def join(self) -> None:
        while self._workers:
            await self._finished.wait()

    async def aclose(self) -> None:
        """Cancel every job, and wait until they have ended."""
        self._queue.clear()
        for task in self._tasks:
            task.cancel()
        for task in self._tasks:
            await task.wait()
