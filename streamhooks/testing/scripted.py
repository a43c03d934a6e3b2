"""A model that says what a test tells it to."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from streamhooks import events
from streamhooks._util.lists import as_list
from streamhooks.errors import ConfigError
from streamhooks.events import Event, Output
from streamhooks.providers.protocol import Capabilities, Provider
from streamhooks.types.report import Report
from streamhooks.types.request import Request


@dataclass(frozen=True, slots=True)
class _Block:
    """A scripted tool call, or scripted reasoning if `tool` is `None`."""

    pieces: tuple[str, ...]
    tool: str | None = None
    id: str | None = None

    def events(self, index: int, default_id: str) -> Iterator[Event]:
        if self.tool is None:
            yield from (events.ReasoningDelta(index, piece) for piece in self.pieces)
        else:
            yield events.ToolInputStart(index, self.id or default_id, self.tool)
            yield from (events.ToolInputDelta(index, piece) for piece in self.pieces)
            yield events.ToolInputEnd(index)


Item: TypeAlias = Output | _Block | Exception


def reasoning(*deltas: str) -> _Block:
    """Script a block of reasoning for a `ScriptedModel`. Each string is sent as one delta."""
    return _Block(deltas)


def tool_input(name: str, *arguments: str | Mapping[str, Any], id: str | None = None) -> _Block:
    """Script a call of the tool `name` for a `ScriptedModel`.

    Give the arguments as one dict, or as fragments of JSON, each of which is sent as one delta.
    The call gets a generated id unless you give one.

        tool_input("bash", {"command": "ls"})
        tool_input("bash", '{"command": "l', 's"}')
    """
    fragments = (part if isinstance(part, str) else json.dumps(dict(part)) for part in arguments)
    return _Block(tuple(fragments), name, id)


class ScriptedModel(Provider):
    """A model for tests, which plays back the replies that it was given.

    Each argument is one attempt, and answers one request. Once they run out, the last is repeated.
    An attempt is an item or a list of items:

    - a string is sent as a delta of text;
    - `reasoning(...)` and `tool_input(...)` send reasoning and a tool call;
    - an exception is raised;
    - an event or a `Report` is sent as it is.

    For example, `ScriptedModel(["a sec", "ret"], "Sorry.")` answers first in two deltas, and
    then with "Sorry.". With `prefill=True` the model declares that it can continue a prefill.
    `requests` lists the requests that it has received.
    """

    name = "scripted"

    def __init__(self, *attempts: Item | Iterable[Item], prefill: bool = False) -> None:
        if not attempts:
            raise ConfigError("a ScriptedModel needs at least one attempt")
        self._attempts: list[list[Item]] = [as_list(attempt) for attempt in attempts]
        self.capabilities = Capabilities(prefill=prefill)
        self.requests: list[Request] = []

    async def stream(self, request: Request) -> AsyncIterator[Output]:
        """Play the next attempt. Its finish reason is "stop" unless a `Report` gives another."""
        self.requests.append(request)
        number = len(self.requests)
        items = self._attempts[min(number, len(self._attempts)) - 1]
        for index, item in enumerate(items):
            if isinstance(item, Exception):
                raise item
            if isinstance(item, _Block):
                for event in item.events(index, f"call_{number}_{index}"):
                    yield event
            else:
                yield item
        if not any(isinstance(item, Report) and item.finish_reason for item in items):
            yield Report(finish_reason="stop")
