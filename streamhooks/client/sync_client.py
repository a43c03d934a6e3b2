"""The blocking client: the async one, on an event loop in a thread of its own."""

from __future__ import annotations

import copy
import threading
import weakref
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, suppress
from functools import partial
from itertools import islice
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, Generic, Literal, Self, TypeVar, Unpack

import anyio
import anyio.to_thread
from anyio.from_thread import BlockingPortal, start_blocking_portal

from streamhooks.client.async_client import Client, GuardSettings, Policy, Prompt, RunSettings
from streamhooks.errors import ConfigError, IncompleteStreamError
from streamhooks.events import Event, Output
from streamhooks.loop.run import Run
from streamhooks.providers.protocol import ApiKey, Provider
from streamhooks.providers.resolve import Model
from streamhooks.types.messages import Message
from streamhooks.types.result import Result

if TYPE_CHECKING:
    import httpx

T = TypeVar("T")


class _Bridge:
    """The event loop's thread, started on first use."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._lock = threading.Lock()
        self._portal: BlockingPortal | None = None
        self._stop: Callable[[], object] = lambda: None

    def portal(self) -> BlockingPortal:
        with self._lock:
            if self._portal is None:
                stack = ExitStack()
                self._portal = portal = stack.enter_context(start_blocking_portal())
                stack.callback(portal.call, portal.stop, True)
                stack.callback(portal.call, self._client.aclose)
                self._stop = weakref.finalize(self, stack.close)  # for a client never closed
            return self._portal

    def close(self) -> None:
        with self._lock:
            self._portal = None
            self._stop()


class _Task(Generic[T]):
    """A task on the bridge. Unlike its future, `stop` waits for the task's clean-up."""

    def __init__(self, bridge: _Bridge, work: Callable[[], Awaitable[T]]) -> None:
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


class SyncRun(Generic[T]):
    """A run in progress. Iterate it inside `with`; leaving the block closes the stream."""

    def __init__(self, bridge: _Bridge, run: Run[T]) -> None:
        self._bridge = bridge
        self._run = run
        self._task: _Task[None] | None = None
        self._demand = anyio.Semaphore(0)
        self._items: SimpleQueue[tuple[T] | None] = SimpleQueue()
        self._over = False

    async def _serve(self) -> None:
        """One task drives the whole run, since a provider may keep a cancel scope open."""
        try:
            async with self._run as run:
                await self._demand.acquire()
                async for item in run:
                    self._items.put((item,))
                    await self._demand.acquire()
        finally:
            self._items.put(None)

    def __enter__(self) -> Self:
        if self._task is not None:
            raise ConfigError("a run can be entered only once")
        self._task = _Task(self._bridge, self._serve)
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._over = True
        if self._task is not None:
            self._task.stop()

    def __iter__(self) -> Iterator[T]:
        return self

    def __next__(self) -> T:
        if self._task is None:
            raise ConfigError("iterate a run inside its `with` block, which closes the stream")
        if not self._over:
            self._task.call(self._demand.release)
            if (item := self._items.get()) is not None:
                return item[0]
            self._over = True
            self._task.result()  # raises the run's error
        raise StopIteration

    @property
    def partial(self) -> Message:
        return self._run.partial

    @property
    def corrections(self) -> tuple[str, ...]:
        return self._run.corrections

    @property
    def result(self) -> Result:
        return self._run.result


class SyncClient:
    """`Client` without `await`. Hooks run on its thread, not the caller's."""

    def __init__(
        self,
        model: Model | None = None,
        *,
        base_url: str | None = None,
        api_key: ApiKey | None = None,
        http_client: httpx.AsyncClient | None = None,
        **policy: Unpack[Policy],
    ) -> None:
        self._client = Client(
            model, base_url=base_url, api_key=api_key, http_client=http_client, **policy
        )
        self._bridge = _Bridge(self._client)
        self._owns_bridge = True

    def with_options(self, **changes: Unpack[Policy]) -> Self:
        other = copy.copy(self)
        other._client = self._client.with_options(**changes)
        other._owns_bridge = False
        return other

    @property
    def plugin_names(self) -> list[str]:
        return self._client.plugin_names

    @property
    def provider(self) -> Provider:
        return self._client.provider

    def stream(self, prompt: Prompt, **settings: Unpack[RunSettings]) -> SyncRun[Event]:
        return SyncRun(self._bridge, self._client.stream(prompt, **settings))

    def stream_text(self, prompt: Prompt, **settings: Unpack[RunSettings]) -> SyncRun[str]:
        return SyncRun(self._bridge, self._client.stream_text(prompt, **settings))

    def run(self, prompt: Prompt, **settings: Unpack[RunSettings]) -> Result:
        return self._wait_for(partial(self._client.run, prompt, **settings))

    def complete(self, prompt: Prompt, **settings: Unpack[RunSettings]) -> Result:
        return self._wait_for(partial(self._client.complete, prompt, **settings))

    def guard(
        self, source: Iterable[Output] | AsyncIterable[Output], **settings: Unpack[GuardSettings]
    ) -> SyncRun[Event]:
        if isinstance(source, Iterable) and not isinstance(source, AsyncIterable):
            source = _InThread(source)
        return SyncRun(self._bridge, self._client.guard(source, **settings))

    def http_client(self, library: Literal["httpx2", "httpx"] | None = None) -> Any:
        """A blocking HTTP client for an OpenAI or Anthropic SDK, whose replies pass our plugins."""
        from streamhooks.relay.transport import sync_http_client  # imports httpx

        return sync_http_client(self._client, library, self._wait_for)

    def _wait_for(self, work: Callable[[], Awaitable[T]]) -> T:
        task = _Task(self._bridge, work)
        try:
            return task.result()
        finally:
            task.stop()  # on Ctrl-C

    def close(self) -> None:
        if self._owns_bridge:
            self._bridge.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()


class _InThread:
    """A blocking iterable, read without stalling the client's other runs."""

    def __init__(self, source: Iterable[Output]) -> None:
        self._source = source
        self._iterator = iter(source)

    def __aiter__(self) -> AsyncIterator[Output]:
        return self

    async def __anext__(self) -> Output:
        for item in await anyio.to_thread.run_sync(list, islice(self._iterator, 1)):
            return item
        raise StopAsyncIteration

    async def aclose(self) -> None:
        for target in {id(target): target for target in (self._iterator, self._source)}.values():
            if close := getattr(target, "close", None):
                await anyio.to_thread.run_sync(close)
