"""A fault at every event of a run that has a retry and a tool, on every wire."""

import asyncio
import gc
import sys

import anyio
import pytest

from streamhooks import (
    Abort,
    Client,
    Guard,
    IncompleteStreamError,
    PluginError,
    ProviderError,
    StreamAbortedError,
    collect,
)
from streamhooks.providers.transports.client import HttpClient
from tests.support.chat import chat_client, says, starts_saying
from tests.support.faults import GARBAGE, settle
from tests.support.runs import cancel_at, plugin, watch
from tests.support.server import PATIENCE, Reply, is_closed
from tests.support.wires import WRITERS, call, text

pytestmark = pytest.mark.usefixtures("quick_backoff")

every_wire = pytest.mark.parametrize("wire", WRITERS.values(), ids=list(WRITERS))


class Scene:
    """An attempt that is aborted, one that calls a tool, and the reply to its result."""

    def __init__(self, wire, server):
        self.replies = [
            wire.says(text("It is Z", "X-48", "21."), call("note", '{"words":"aborted"}')),
            wire.says(text("Let me ", "see."), call("note", '{"words":', '"passed"}')),
            wire.says(text("All ", "done.")),
        ]
        for reply in self.replies:
            reply.headers = reply.headers | {"connection": "close"}
        self.server, self.ran, self.ends = server, [], []
        self.plugins = [
            Guard(r"ZX-\d{4}", correction="No code."),
            plugin(stream_end=lambda result: self.ends.append(result)),
        ]

    def begin(self, replies):
        self.ran.clear()
        self.ends.clear()
        self.server.play(
            lambda request: replies[2 if b"noted" in request.body else b"No code." in request.body]
        )

    async def note(self, words: str) -> str:
        self.ran.append(words)
        return "noted"

    def check(self, events, result):
        kept = ""
        for event in events:
            kept += event.text if event.type == "text_delta" else ""
            is_over = event.type == "step_end" and event.finish_reason == "tool_calls"
            kept = "" if is_over or event.type == "retry" else kept
        assert self.ends == [result]
        assert result.text == kept
        assert "Z" not in "".join(event.text for event in events if event.is_delta)
        assert "ZX" not in "".join(event.to_json() for event in events) + repr(result)
        assert self.ran in ([], ["passed"])
        assert all(is_closed(connection, PATIENCE) for connection in self.server.connections)
        assert asyncio.all_tasks() == {asyncio.current_task()}


@every_wire
@pytest.mark.parametrize("fault", ["reset", "stall", "garbage"])
async def test_a_fault_of_the_server(wire, server, fault, transport):
    scene = Scene(wire, server)
    # Only a stall needs the timeout, and a busy machine may then fail a run early, but cleanly.
    async with HttpClient(transport) as http:
        http.timeout = 0.1 if fault == "stall" else PATIENCE
        client = wire.client(server, plugins=scene.plugins, http_client=http)
        for number, reply in enumerate(scene.replies):
            for place in range(len(reply.chunks)):
                chunks = reply.chunks[:place] + [GARBAGE] * (fault == "garbage")
                broken = Reply(chunks, 200, reply.headers, "reset" if fault == "reset" else "hang")
                scene.begin([*scene.replies[:number], broken, *scene.replies[number + 1 :]])
                seen = await watch(client.stream("Hi", tools=[scene.note]))
                await settle()
                scene.check(seen.events, seen.result)
                if seen.result.error is None:  # it came after the abort, or after the finish reason
                    assert seen.result.text == "All done."
                    assert number == 0 or place == len(reply.chunks) - 1
                else:
                    assert isinstance(seen.result.error, ProviderError | IncompleteStreamError)


@every_wire
@pytest.mark.parametrize("native", [False, True])
async def test_a_cancellation_at_every_event(wire, server, native, transport):
    scene = Scene(wire, server)
    scene.begin(scene.replies)
    async with wire.client(server, plugins=scene.plugins) as client:
        whole = await watch(client.stream("Hi", tools=[scene.note]))
        assert (whole.result.text, scene.ran) == ("All done.", ["passed"])

        for count in range(1, len(whole.events)):
            scene.begin(scene.replies)
            run, events = client.stream("Hi", tools=[scene.note]), []
            await cancel_at(count, run, events, native=native)
            await settle()
            scene.check(events, run.result)
            assert sum(event.is_terminal for event in events) == (run.result.error is None)


async def test_memory_is_flat_over_10000_runs(server):
    bad, good = starts_saying("ZX-1"), says("All ", "fine")
    server.play(lambda request: bad if b'"bad"' in request.body else good)
    blocks = []
    async with chat_client(server, plugins=[Guard(r"ZX-\d"), "loops"]) as client:
        for number in range(10_000):
            result = await client.run("bad" if number % 500 == 0 else f"Run {number}")
            assert (result.text, result.retries) == ("All fine", number % 500 == 0)
            server.requests.clear()
            if number in (1_999, 9_999):
                gc.collect()
                blocks.append(sys.getallocatedblocks())
    assert blocks[1] - blocks[0] < 4_000  # half an object a run; the server keeps some too


async def test_plugins_that_misbehave_in_one_run_affect_no_other():
    others_done = anyio.Event()

    async def model(request):
        for piece in (request.messages[0].text, " Z", "X-", "1 end"):
            await anyio.sleep(0)
            yield piece

    async def stream_delta(delta, run, run_state):
        assert run_state.setdefault("whose", run.metadata["number"]) == run.metadata["number"]
        match run.metadata["number"] % 5:
            case 1:
                raise ValueError
            case 2:
                return Abort("at once")
            case 3:
                await others_done.wait()

    plugins = [plugin(stream_delta=stream_delta), Guard(r"ZX-\d", action="redact")]
    client = Client(model, plugins=plugins, hook_timeout=None)
    streams = (client.stream(str(n), metadata={"number": n}) for n in range(500))
    tasks = [asyncio.create_task(collect(stream)) for stream in streams]
    await asyncio.wait([task for number, task in enumerate(tasks) if number % 5 != 3])
    others_done.set()
    for number, result in enumerate(await asyncio.gather(*tasks)):
        kind = {1: PluginError, 2: StreamAbortedError}.get(number % 5)
        expected = (kind, "") if kind else (type(None), f"{number} [redacted] end")
        assert (type(result.error), result.text) == expected
        assert len(result.findings) == (kind is not PluginError)
