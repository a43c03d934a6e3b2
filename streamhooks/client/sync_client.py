"""The blocking client: the async one, on an event loop in a thread of its own."""

from __future__ import annotations

import copy
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, Generic, Literal, Self, TypeVar, Unpack

import anyio
import anyio.to_thread

from streamhooks.client.async_client import Client, runner_of
from streamhooks.client.bridge import Bridge, BridgedTask
from streamhooks.client.keywords import (
    ClientOptions,
    GuardSettings,
    OptionChanges,
    Prompt,
    RunSettings,
)
from streamhooks.errors import ConfigError
from streamhooks.events import Event, Output
from streamhooks.loop.run import Run
from streamhooks.providers.pool import TransportName
from streamhooks.providers.protocol import ApiKey, Provider
from streamhooks.providers.resolve import Model
from streamhooks.types.messages import Message
from streamhooks.types.result import Result

if TYPE_CHECKING:
    import httpx

T = TypeVar("T")


class SyncRun(Generic[T]):
    """A run in progress. Iterate it inside `with`; leaving the block closes the stream."""

    def __init__(self, bridge: Bridge, run: Run[T]) -> None:
        self._bridge = bridge
        self._run = run
        self._task: BridgedTask[None] | None = None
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
        self._task = BridgedTask(self._bridge, self._serve)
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
        """What has been released of this step's reply."""
        return self._run.partial

    @property
    def corrections(self) -> tuple[str, ...]:
        """What the model has been told in this step's retries."""
        return self._run.corrections

    @property
    def result(self) -> Result:
        """The result, from the last event on, or after the `with` block."""
        return self._run.result


class SyncClient:
    """`Client` without `await`: the same options and methods, for use in a `with` block.

    Hooks run on the client's own thread, and not on the caller's.
    """

    def __init__(
        self,
        model: Model | None = None,
        *,
        base_url: str | None = None,
        api_key: ApiKey | None = None,
        http_client: httpx.AsyncClient | None = None,
        transport: TransportName | None = None,
        **options: Unpack[ClientOptions],
    ) -> None:
        self._client = Client(
            model,
            base_url=base_url,
            api_key=api_key,
            http_client=http_client,
            transport=transport,
            **options,
        )
        self._bridge = Bridge(self._client)
        self._owns_bridge = True

    def with_options(self, **changes: Unpack[OptionChanges]) -> Self:
        """A client with other options, on the same model, connections and thread."""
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
        """A run of events. Iterate it inside `with`."""
        return SyncRun(self._bridge, self._client.stream(prompt, **settings))

    def stream_text(self, prompt: Prompt, **settings: Unpack[RunSettings]) -> SyncRun[str]:
        """Like `stream`, but it yields the text as strings, and never takes any back."""
        return SyncRun(self._bridge, self._client.stream_text(prompt, **settings))

    def run(self, prompt: Prompt, **settings: Unpack[RunSettings]) -> Result:
        """Stream to the end, and return the result or raise the error."""
        return self._wait_for(partial(self._client.run, prompt, **settings))

    def complete(self, prompt: Prompt, **settings: Unpack[RunSettings]) -> Result:
        """Like `run`, over non-streaming requests."""
        return self._wait_for(partial(self._client.complete, prompt, **settings))

    def guard(
        self, source: Iterable[Output] | AsyncIterable[Output], **settings: Unpack[GuardSettings]
    ) -> SyncRun[Event]:
        """Like `stream`, over text that someone else opened. It never retries, and closes it."""
        if isinstance(source, Iterable) and not isinstance(source, AsyncIterable):
            source = _InThread(source)
        return SyncRun(self._bridge, self._client.guard(source, **settings))

    def http_client(
        self, library: Literal["httpx2", "httpx"] | None = None, *, prefill: bool = False
    ) -> Any:
        """A blocking HTTP client for an OpenAI or Anthropic SDK, whose replies pass our plugins."""
        from streamhooks.relay.transport import sync_http_client  # imports httpx

        return sync_http_client(runner_of(self._client), library, self._wait_for, prefill=prefill)

    def _wait_for(self, work: Callable[[], Awaitable[T]]) -> T:
        task = BridgedTask(self._bridge, work)
        try:
            return task.result()
        finally:
            task.stop()  # on Ctrl-C

    def close(self) -> None:
        """Leave the plugins' lifespans, close the connections, and stop the thread."""
        if self._owns_bridge:
            self._bridge.close()
        elif self._bridge.is_running and self._has_lifespans:
            self._wait_for(self._client.aclose)

    @property
    def _has_lifespans(self) -> bool:
        """If not, entering needs no thread yet, which a program that forks may rely on."""
        return bool(runner_of(self._client).plugins.impls["lifespan"])

    def __enter__(self) -> Self:
        if self._has_lifespans:
            try:
                self._wait_for(self._client.__aenter__)
            except BaseException:
                self.close()
                raise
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
