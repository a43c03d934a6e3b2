"""Scripted models, ad hoc plugins, and a way to see all that a run gives out."""

import asyncio
import itertools
from contextlib import suppress
from dataclasses import dataclass
from types import SimpleNamespace

import anyio
from hypothesis import strategies as st

from streamhooks import Client, Provider, Result, StreamhooksError, hookimpl
from streamhooks.events import ToolInputDelta, ToolInputEnd, ToolInputStart
from streamhooks.providers import Capabilities


class Script(Provider):
    """Plays one list for each attempt, and the last one again after that."""

    def __init__(self, *attempts, prefill=False):
        self.attempts = attempts
        self.capabilities = Capabilities(prefill=prefill)
        self.requests = []
        self.pulled = 0

    async def stream(self, request):
        self.requests.append(request)
        for output in self.attempts[min(len(self.requests), len(self.attempts)) - 1]:
            if isinstance(output, Exception):
                raise output
            self.pulled += 1
            yield output


def tool_input(*fragments, index=1, id="c1", name="write"):
    deltas = [ToolInputDelta(index, fragment) for fragment in fragments]
    return [ToolInputStart(index, id, name), *deltas, ToolInputEnd(index)]


def plugin(name="p", **hooks):
    return SimpleNamespace(name=name, **{hook: hookimpl(f) for hook, f in hooks.items()})


@dataclass
class Seen:
    events: list
    result: Result

    @property
    def types(self):
        return [event.type for event in self.events]

    def of(self, kind):
        return [event for event in self.events if event.type == kind]

    def shown(self, channel="text"):
        return "".join(event.text for event in self.of(f"{channel}_delta"))

    @property
    def everything(self):
        return "".join(event.to_json() for event in self.events) + repr(self.result)


async def watch(stream):
    events = []
    async with stream as run:
        with suppress(StreamhooksError):
            async for event in run:
                events.append(event)
    assert [event for event in events if event.is_terminal] == events[-1:]
    return Seen(events, run.result)


async def cancel_at(count, run, events, *, native):
    """Read a run into `events`, and cancel it at the `count`th: by its task, or by a scope."""

    async def consume():
        with anyio.CancelScope() as scope, suppress(StreamhooksError):
            async with run:
                async for event in run:
                    events.append(event)
                    if len(events) == count:
                        (asyncio.current_task() if native else scope).cancel()

    await asyncio.wait([asyncio.create_task(consume())])


async def play(model, *plugins, prompt="Hi", client=None, **settings):
    model = model if isinstance(model, Provider) else Script(model)
    return await watch(Client(model, plugins=plugins, **client or {}).stream(prompt, **settings))


def cut_at(text, points):
    bounds = [0, *sorted(point for point in set(points) if 0 < point < len(text)), len(text)]
    return [text[start:end] for start, end in itertools.pairwise(bounds)]


def every_cut(text):
    """Whole, in two at each place, and one character at a time."""
    return [*(cut_at(text, [point]) for point in range(len(text))), list(text)]


cut_points = st.lists(st.integers(1, 30), max_size=20)
