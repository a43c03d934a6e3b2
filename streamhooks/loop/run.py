"""A run, as its consumer holds it."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from typing import Generic, Self, TypeVar

import anyio

from streamhooks.errors import ConfigError, StreamhooksError
from streamhooks.events import Event, StepEndEvent, TextDelta
from streamhooks.loop.driver import Driver
from streamhooks.types.messages import Message
from streamhooks.types.result import Result

T = TypeVar("T")


class Run(Generic[T]):
    """A run in progress. Iterate it inside `async with`; leaving the block closes the stream.

    If the run fails, iteration raises its error after the `error` event. Either way, `result` is
    there afterwards.
    """

    def __init__(self, driver: Driver, items: AsyncGenerator[T, None]) -> None:
        self._driver = driver
        self._items = items
        self._entered = False

    async def __aenter__(self) -> Self:
        if self._entered:
            raise ConfigError("a run can be entered only once")
        self._entered = True
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        with anyio.CancelScope(shield=True):
            try:
                await self._items.aclose()
            finally:
                await self._driver.abandon()

    def __aiter__(self) -> AsyncIterator[T]:
        if not self._entered:
            raise ConfigError("iterate a run inside its `with` block, which closes the stream")
        return self._items

    async def __anext__(self) -> T:
        return await anext(aiter(self))

    @property
    def partial(self) -> Message:
        """What has been released of this step's reply."""
        return self._driver.step.reply.message()

    @property
    def corrections(self) -> tuple[str, ...]:
        """What the model has been told in this step's retries. Events never carry it."""
        return tuple(self._driver.step.retries.corrections)

    @property
    def result(self) -> Result:
        """The result, from the last event on, or after the `with` block."""
        if self._driver.result is None:
            raise ConfigError("the run has not ended; `partial` has the reply so far")
        return self._driver.result


def claim(run: object, *, append_only: bool) -> bool:
    """Take over a run that someone else has made. False if it is no run, or is open already."""
    if not isinstance(run, Run) or run._entered:
        return False
    if append_only:
        run._driver.make_append_only()
    return True


async def text_of(events: AsyncGenerator[Event, None]) -> AsyncGenerator[str, None]:
    """The text of an append-only run, with a blank line between steps."""
    gap = ""
    written = False
    async with aclosing(events):
        async for event in events:
            if type(event) is TextDelta:
                yield gap + event.text
                gap = ""
                written = True
            elif type(event) is StepEndEvent and written:
                gap = "\n\n"


async def collect(run: Run[T]) -> Result:
    """Drive a run to its end. A failure is returned as the result's `error`, not raised."""
    if not isinstance(run, Run):
        raise ConfigError("collect() takes a run of the async client; an error has its `result`")
    if run._entered:
        await _drain(run)
    else:
        async with run:
            await _drain(run)
    return run.result


async def _drain(run: Run[T]) -> None:
    with suppress(StreamhooksError):
        async for _ in run:
            pass
