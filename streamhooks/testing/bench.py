"""Runs a plugin over one text on one channel, many times, and notes what got out."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from streamhooks.client.async_client import Client
from streamhooks.errors import StreamAbortedError, StreamhooksError
from streamhooks.events import Event, Output, ReasoningDelta, TextDelta, ToolInputDelta
from streamhooks.hooks.arguments import Channel, Delta
from streamhooks.hooks.specs import hookimpl
from streamhooks.hooks.verdicts import Abort, Retry
from streamhooks.testing.scripted import Item, ScriptedModel, reasoning, tool_input
from streamhooks.types.request import Request
from streamhooks.types.result import Finding, Result

_INTERRUPTION = "streamhooks.testing"


@dataclass(frozen=True, slots=True)
class Outcome:
    result: Result
    released: str  # on the channel, in all attempts
    seen: int  # characters that the hooks were shown in the last attempt

    @property
    def findings(self) -> list[Finding]:
        return [finding for finding in self.result.findings if finding.plugin != _INTERRUPTION]

    @property
    def aborted(self) -> bool:
        return isinstance(self.result.error, StreamAbortedError)


class _Referee:
    """Counts what the hooks see, and interrupts where the script says so."""

    name = _INTERRUPTION
    seen = 0
    retries = 0

    @hookimpl
    def stream_request(self) -> None:
        self.seen = 0

    @hookimpl
    def stream_delta(self, delta: Delta) -> Abort | None:
        if delta.tool and delta.tool.name == _INTERRUPTION:
            return Abort("interrupted")
        self.seen += len(delta.text)
        return None

    @hookimpl
    def stream_aborted(self) -> Retry:
        return Retry(max_retries=self.retries)


class Bench:
    def __init__(self, plugin: object, channel: Channel, tool: str) -> None:
        self._channel = channel
        self._tool = tool
        self._model = ScriptedModel([])
        self._referee = _Referee()
        # Built once: an installed name is then one object in all runs, as it is for its users.
        self._client = Client(
            self._stream, plugins=[plugin, self._referee], autoload=False, think_tags=False
        )

    def _stream(self, request: Request) -> AsyncIterator[Output]:
        return self._model.stream(request)

    async def play(self, pieces: Sequence[str]) -> Outcome:
        """One attempt."""
        return await self._run(ScriptedModel(self._items(pieces)), retries=0)

    async def play_twice(self, text: str) -> Outcome:
        """The same text again after a retry."""
        return await self._run(ScriptedModel(self._items([text])), retries=1)

    async def play_resumed(self, first: str, rest: str) -> Outcome:
        """`first` is released, something else aborts, and the next attempt carries on."""
        interrupted = [*self._items([first]), tool_input(_INTERRUPTION, "{}")]
        model = ScriptedModel(interrupted, self._items([rest]))
        return await self._run(model, retries=1, append_only=True)

    def _items(self, pieces: Sequence[str]) -> list[Item]:
        if self._channel == "text":
            return list(pieces)
        return [
            reasoning(*pieces) if self._channel == "reasoning" else tool_input(self._tool, *pieces)
        ]

    async def _run(
        self, model: ScriptedModel, *, retries: int, append_only: bool = False
    ) -> Outcome:
        self._model = model
        released: list[Event] = []
        self._referee.retries = retries
        async with self._client.stream("(a test)", append_only=append_only) as run:
            with suppress(StreamhooksError):
                async for event in run:
                    released.append(event)
        text = "".join(
            event.text
            for event in released
            if isinstance(event, TextDelta | ReasoningDelta | ToolInputDelta)
        )
        return Outcome(run.result, text, self._referee.seen)
