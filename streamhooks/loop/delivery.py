"""What the relay is told of a run: released events, and facts about them that quote nothing.

The relay writes a vendor's objects, and needs to know more than an event says, such as which of
the upstream's blocks a delta belongs to. It gets that as values. It has no way to the attempt, and
so none to text that the gate has not released.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple

from streamhooks import events
from streamhooks.events import Event
from streamhooks.gate.block import Block
from streamhooks.hooks.arguments import ToolInfo
from streamhooks.loop.driver import Driver
from streamhooks.loop.run import Run
from streamhooks.types.messages import ProviderData
from streamhooks.types.result import Result

_PROSE_BOUNDS = (events.TextStart, events.ReasoningStart, events.TextEnd, events.ReasoningEnd)


@dataclass(frozen=True, slots=True)
class ProseBlock:
    """A block of text or reasoning. `origin` is its index in the provider's own events."""

    kind: str
    origin: int
    is_edited: bool


_FALLBACK = ProseBlock("text", origin=-1, is_edited=True)


@dataclass(frozen=True, slots=True)
class ReleasedCall:
    """A tool call of which every character has left the gate."""

    index: int
    origin: int
    tool: ToolInfo
    arguments: str  # as JSON
    is_edited: bool  # by a `tool_call` hook
    provider_data: ProviderData


class Delivery(NamedTuple):
    """One released event."""

    event: Event
    #: For the start or the end of a block of text or reasoning.
    block: ProseBlock | None = None
    #: The calls that have been released in full since the last delivery.
    calls: tuple[ReleasedCall, ...] = ()
    #: Whether a plugin has changed anything that this attempt has released.
    is_edited: bool = False
    #: The model, as the response names it.
    model: str | None = None
    #: The reply was blocked, and from here on it is ended with a text of our own.
    is_fallback: bool = False


class RelayedRun:
    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._open_calls: dict[int, Block] = {}

    @property
    def result(self) -> Result | None:
        """`None` until the run has ended."""
        return self._driver.result

    @property
    def has_asked(self) -> bool:
        """Whether the plugins have finished with the client's request."""
        step = self._driver.step
        return step.attempt is not None or step.retries.used > 0

    @property
    def has_answered(self) -> bool:
        """Whether the model has begun its reply, though none of it may be released yet."""
        attempt = self._driver.step.attempt
        return attempt is not None and bool(attempt.blocks.all)

    async def deliver(self, receive: Callable[[Delivery], Awaitable[None]]) -> None:
        """Take the run from start to end in this task. Raises the error that ends it, if any."""
        async with Run(self._driver, self._driver.events()) as run:
            async for event in run:
                await receive(self._describe(event))

    def _describe(self, event: Event) -> Delivery:
        step = self._driver.step
        attempt = step.attempt
        if attempt is None:
            return Delivery(event)
        if step.fell_back:
            return Delivery(event, _FALLBACK, (), True, attempt.report.model, is_fallback=True)
        prose = None
        if isinstance(event, _PROSE_BOUNDS):
            block = attempt.blocks.all[event.index]
            prose = ProseBlock(block.kind, block.origin, block.edited)
        elif isinstance(event, events.ToolInputStart):
            self._open_calls[event.index] = attempt.blocks.all[event.index]
        elif isinstance(event, events.AbortedEvent):
            self._open_calls.clear()
        calls = self._take_released_calls() if self._open_calls else ()
        return Delivery(event, prose, calls, attempt.gate.replaced_any, attempt.report.model)

    def _take_released_calls(self) -> tuple[ReleasedCall, ...]:
        """In the order they began. One that is not complete keeps those behind it waiting."""
        calls = []
        while self._open_calls:
            block = next(iter(self._open_calls.values()))
            if not block.is_released_call:
                break
            del self._open_calls[block.index]
            calls.append(_released_call(block))
        return tuple(calls)


def _released_call(block: Block) -> ReleasedCall:
    assert block.tool is not None
    assert block.end is not None
    return ReleasedCall(
        index=block.index,
        origin=block.origin,
        tool=block.tool,
        arguments=block.rewritten or "".join(block.released),
        is_edited=block.rewritten is not None,
        provider_data=block.end.provider_data,
    )
