"""Lets blocking code use the async client, on an event loop in a thread of its own."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, suppress
from typing import Any, Generic, TypeVar

from anyio.from_thread import BlockingPortal, start_blocking_portal

from streamhooks.client.async_client import Client
from streamhooks.errors import IncompleteStreamError

T = TypeVar("T")


class Bridge:
    """The event loop's thread, started on first use. Closing it closes `client`."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._lock = threading.Lock()
        self._has_run = False
        self._portal: BlockingPortal | None = None
        self._stop: Callable[[], object] = lambda: None

    @property
    def is_running(self) -> bool:
        return self._portal is not None

    def portal(self) -> BlockingPortal:
        with self._lock:
            if self._portal is None:
                self._has_run = True
                stack = ExitStack()
                self._portal = portal = stack.enter_context(start_blocking_portal())
                stack.callback(portal.call, portal.stop, True)
                stack.callback(portal.call, self._client.aclose)
                self._stop = weakref.finalize(self, stack.close)  # for a client never closed
            return self._portal

    def close(self) -> None:
        if not self._has_run:
            self.portal()  # even a client that was never used may have a provider to close
        with self._lock:
            self._portal = None
            self._stop()


class BridgedTask(Generic[T]):
    """A task on the bridge. Unlike its future, `stop` waits for the task's clean-up."""

    def __init__(self, bridge: Bridge, work: Callable[[], Awaitable[T]]) -> None:
        self._ended = threading.Event()
        self._portal = bridge.portal()
        self._future: Future[T] = self._portal.start_task(self._run, work)[0]

    async def _run(self, work: Callable[[], Awaitable[T]], *, task_status: Any) -> T:
        task_status.started()
        try:
            return await work()
        finally:
            self._ended.set()

    def call(self, function: Callable[[], None]) -> None:
        with suppress(RuntimeError):  # the client has been closed, which `result` reports
            self._portal.call(function)

    def result(self) -> T:
        try:
            return self._future.result()
        except CancelledError:
            raise IncompleteStreamError("the client was closed during the run") from None

    def stop(self) -> None:
        self._future.cancel()
        self._ended.wait()
