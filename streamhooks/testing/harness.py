"""Runs a plugin over one text on one channel, many times, and records what was released."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from streamhooks.client.async_client import Client, runner_of
from streamhooks.errors import StreamhooksError
from streamhooks.events import Event, Output, ReasoningDelta, TextDelta, ToolInputDelta
from streamhooks.hooks.arguments import Channel, Delta
from streamhooks.hooks.specs import hookimpl
from streamhooks.hooks.verdicts import Abort, Retry
from streamhooks.testing.scripted import Item, ScriptedModel, reasoning, tool_input
from streamhooks.types.messages import text_message
from streamhooks.types.request import Request
from streamhooks.types.result import Finding, Result

# The name of the harness's own plugin, and of the tool whose call makes that plugin abort.
_INTERRUPTION = "streamhooks.testing"


@dataclass(frozen=True, slots=True)
class Outcome:
    """What happened in one run."""

    result: Result
    released: str  # on the channel, in all attempts
    characters_seen: int  # by the hooks, in the last attempt

    @property
    def findings(self) -> list[Finding]:
        """The findings of the plugin under test, without the harness's own interruption."""
        return [finding for finding in self.result.findings if finding.plugin != _INTERRUPTION]

    @property
    def aborted(self) -> bool:
        return self.result.blocked


class _HarnessPlugin:
    """Counts what the hooks see, aborts where the script says so, and allows `retries` retries."""

    name = _INTERRUPTION
    characters_seen = 0
    retries = 0

    @hookimpl
    def stream_request(self) -> None:
        self.characters_seen = 0

    @hookimpl
    def stream_delta(self, delta: Delta) -> Abort | None:
        if delta.tool and delta.tool.name == _INTERRUPTION:
            return Abort("interrupted")
        self.characters_seen += len(delta.text)
        return None

    @hookimpl
    def stream_aborted(self) -> Retry:
        return Retry(max_retries=self.retries)


class Harness:
    """A client with the plugin under test, whose model is scripted anew for each run."""

    def __init__(self, plugin: object, channel: Channel, tool: str) -> None:
        self.channel = channel
        self._tool = tool
        self._model = ScriptedModel([])
        self._harness_plugin = _HarnessPlugin()
        # Built once: an installed name is then one object in all runs, as it is for its users.
        self.client = Client(
            self._stream, plugins=[plugin, self._harness_plugin], autoload=False, think_tags=False
        )
        # A plugin that screens input must not fire on the harness's own words.
        screens_input = "input" in runner_of(self.client).plugins.screeners
        self._prompt = [text_message("user", "" if screens_input else "(a test)")]

    def _stream(self, request: Request) -> AsyncIterator[Output]:
        return self._model.stream(request)

    async def play(self, pieces: Sequence[str]) -> Outcome:
        """Play one attempt, with each piece as a delta."""
        return await self._run(ScriptedModel(self._items(pieces)), retries=0)

    async def play_twice(self, text: str) -> Outcome:
        """Play `text` whole, and once more if the plugin aborts and a retry follows."""
        return await self._run(ScriptedModel(self._items([text])), retries=1)

    async def play_resumed(self, first: str, rest: str) -> Outcome:
        """Play `first`, abort from outside the plugin, and resume with `rest`."""
        interrupted = [*self._items([first]), tool_input(_INTERRUPTION, "{}")]
        model = ScriptedModel(interrupted, self._items([rest]))
        return await self._run(model, retries=1, append_only=True)

    def _items(self, pieces: Sequence[str]) -> list[Item]:
        if self.channel == "text":
            return list(pieces)
        if self.channel == "reasoning":
            return [reasoning(*pieces)]
        return [tool_input(self._tool, *pieces)]

    async def _run(
        self, model: ScriptedModel, *, retries: int, append_only: bool = False
    ) -> Outcome:
        self._model = model
        released: list[Event] = []
        self._harness_plugin.retries = retries
        async with self.client.stream(self._prompt, append_only=append_only) as run:
            with suppress(StreamhooksError):  # the result holds the error
                async for event in run:
                    released.append(event)
        if run.result.blocked:  # a fallback may follow the last abort, and is not the model's text
            while released.pop().type != "aborted":
                pass
        text = "".join(
            event.text
            for event in released
            if isinstance(event, TextDelta | ReasoningDelta | ToolInputDelta)
        )
        return Outcome(run.result, text, self._harness_plugin.characters_seen)
