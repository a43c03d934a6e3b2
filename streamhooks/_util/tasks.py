"""A task for an owner that has no task group, on asyncio or trio."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import copy_context

import anyio

_CLEAN_UP_SECONDS = 5

# asyncio keeps only weak references to its tasks.
_running: set[asyncio.Task[None]] = set()


def is_on_asyncio() -> bool:
    return anyio.get_cancelled_exc_class() is asyncio.CancelledError


class BackgroundTask:
    """Runs `work` in a task of its own, from now on.

    A cancel scope or a task group must be left in the task that entered it. An HTTP transport and
    a client are called from whatever task their user likes, so what they keep open lives in one of
    these. Its owner must end it. If the owner does not, the end of the event loop cancels it.
    """

    def __init__(self, work: Callable[[], Awaitable[None]]) -> None:
        self.error: Exception | None = None
        self._scope = anyio.CancelScope()
        self._ended = anyio.Event()
        self._call_soon: Callable[[Callable[[], None]], object]
        self._asyncio_task: asyncio.Task[None] | None = None
        if is_on_asyncio():
            task = self._asyncio_task = asyncio.create_task(self._run(work))
            _running.add(task)
            task.add_done_callback(_running.discard)
            task.add_done_callback(lambda _: self._ended.set())  # it may never have begun
            self._call_soon = task.get_loop().call_soon_threadsafe
        else:
            import trio

            trio.lowlevel.spawn_system_task(self._run, work, context=copy_context())
            self._call_soon = trio.lowlevel.current_trio_token().run_sync_soon

    async def _run(self, work: Callable[[], Awaitable[None]]) -> None:
        try:
            with self._scope:
                await work()
        except Exception as error:
            self.error = error
        finally:
            self._ended.set()

    @property
    def has_ended(self) -> bool:
        return self._ended.is_set()

    def cancel(self) -> None:
        self._scope.cancel()

    def interrupt(self) -> None:
        """Cancel work that someone else wrote, in the way that it expects.

        Code for asyncio counts on being cancelled once, and may then await in a `finally`. A cancel
        scope would cut that short too, so there it only steps in if the work goes on for long.
        """
        if self._asyncio_task is None:
            self.cancel()
        elif self._asyncio_task.cancel():
            self._scope.deadline = anyio.current_time() + _CLEAN_UP_SECONDS

    def cancel_from_any_thread(self) -> None:
        with suppress(RuntimeError):  # the event loop is gone, and so is the task
            self._call_soon(self.cancel)

    async def wait(self) -> None:
        """Wait for the task to end, even if the caller is being cancelled."""
        if not self.has_ended:
            with anyio.CancelScope(shield=True):
                await self._ended.wait()
