"""A fault at every event of a run with each kind of policy, and of a run over gRPC."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import anyio
import httpx
import pytest
from grpc import StatusCode

from streamhooks import (
    Abort,
    Client,
    Guard,
    IncompleteStreamError,
    Judge,
    ProviderError,
)
from streamhooks.providers.http import TIMEOUT
from streamhooks_links import Links
from streamhooks_recital import Recital
from streamhooks_rules import Rules
from streamhooks_schema import Schema
from tests.support.faults import (
    SERVER_FAULTS,
    assert_nothing_is_left,
    masking,
    settle,
    timeout_for,
    unpooled,
    with_a_fault,
)
from tests.support.grpc_server import HANG, KEY, Fail, GrpcServer, chunk
from tests.support.rules import rule
from tests.support.runs import cancel_at, plugin, watch
from tests.support.server import PATIENCE
from tests.support.wires import WRITERS, call, text

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_backoff")]

TOKEN = "ghp_" + "x" * 36
PROMPT = "Zebras never cross the old bridge after dark"
PATCH = '{"input": "*** Begin Patch\\n*** Add File: a.py\\n'


def no_code():
    return Guard(r"ZX-\d{4}", correction="No code.")


async def slow_check(sentence):
    for _ in range(20):  # so that it is still running when the next event or the fault comes
        await anyio.sleep(0)
    return Abort("a code", correction="No code.") if "ZX" in sentence else None


@dataclass
class Case:
    """Whatever is blocked begins with a capital Z, and nothing else has one."""

    plugins: Callable
    blocked: object = field(default_factory=lambda: text("Fine. It is Z", "X-48", "21. Yes."))
    wire: str = "openai-chat"
    options: dict = field(default_factory=dict)
    settings: dict = field(default_factory=dict)
    private: str = ""  # it is in the prompt and in the tool's result, and must not be sent


CASES = {
    "a sentence is rewound, with prefill": Case(
        lambda: [no_code()],
        wire="ollama",
        options={"rewind": "sentence"},
        settings={"append_only": True},
    ),
    "checks beside the stream": Case(lambda: [Judge(slow_check)], wire="anthropic"),
    "screening": Case(
        lambda: [no_code(), Guard("kiwi", on=["input", "tool_result"], action="redact")],
        private="kiwi",
    ),
    "masking": Case(lambda: [no_code(), masking()], wire="gemini", private=TOKEN),
    "a rule on a patch": Case(
        lambda: [Rules([rule("condition: ZX-\\d\nscope: tool:write(*.py)")])],
        call("apply_patch", PATCH, "+Z", 'X-4\\n*** End Patch"}'),
        wire="openai-responses",
    ),
    "a rule on a command": Case(
        lambda: [Rules([rule("command: Zap --all")])],
        call("bash", '{"command": "ls; Z', 'ap --all"', "}"),
    ),
    "links": Case(
        lambda: [Links(allow=["ok.test"], action="retry")], text("See ![a](//Z", "oo.test", "/a).")
    ),
    "recital": Case(
        lambda: [Recital(words=4)],
        text("Well, Zebras ", "never cross the ", "old bridge."),
        settings={"system": PROMPT},
    ),
    "schema": Case(
        lambda: [Schema(tools={"note": {"properties": {"words": {"enum": ["passed"]}}}})],
        call("note", '{"words":', '"wrong"', ', "a": "Z"}'),
    ),
}
every_case = pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))


class Scene:
    """An attempt that is aborted, one that calls a tool, and the reply to its result."""

    def __init__(self, case):
        self.case = case
        self.ran, self.ends, self.bodies = [], [], []
        self.plugins = [*case.plugins(), plugin(stream_end=lambda result: self.ends.append(result))]

    def stream(self, client):
        for each in (self.ran, self.ends, self.bodies):
            each.clear()
        return client.stream(f"Hi {self.case.private}", tools=[self.note], **self.case.settings)

    async def note(self, words: str) -> str:
        self.ran.append(words)
        return f"noted {self.case.private}"

    def check(self, events, result):
        assert self.ends == [result]
        assert "Z" not in "".join(event.text for event in events if event.is_delta) + result.text
        assert self.ran in ([], ["passed"])
        if self.case.private:
            assert not any(self.case.private.encode() in body for body in self.bodies)

    def check_after_a_fault(self, seen):
        self.check(seen.events, seen.result)
        if seen.result.error is None:
            assert (seen.result.text, self.ran) == ("All done.", ["passed"])
        else:
            assert isinstance(seen.result.error, ProviderError | IncompleteStreamError)


class HttpScene(Scene):
    def __init__(self, case, server):
        super().__init__(case)
        self.server, self.wire = server, WRITERS[case.wire]
        replies = [
            self.wire.says(case.blocked, call("note", '{"words":"aborted"}', id="c2")),
            self.wire.says(text("Let me see. "), call("note", '{"words":', '"passed"}')),
            self.wire.says(text("All ", "done.")),
        ]
        self.replies = [*map(unpooled, replies)]

    def client(self, **options):
        client = self.wire.client(self.server, plugins=self.plugins, **self.case.options, **options)
        if "rewind" in self.case.options:
            client.provider.capabilities = replace(client.provider.capabilities, prefill=True)
        return client

    def play(self, replies):
        def answer(request):
            self.bodies.append(request.body)
            return replies[2 if b"noted" in request.body else request.body != self.bodies[0]]

        self.server.play(answer)


@every_case
@pytest.mark.parametrize("fault", SERVER_FAULTS)
async def test_a_fault_of_the_server(case, server, fault):
    scene = HttpScene(case, server)
    http = httpx.AsyncClient(timeout=timeout_for(fault))
    async with http, scene.client(http_client=http) as client:
        tasks = asyncio.all_tasks()
        for replies in with_a_fault(scene.replies, fault):
            scene.play(replies)
            scene.check_after_a_fault(await watch(scene.stream(client)))
            await assert_nothing_is_left(server, tasks)


async def cancelled_runs(scene, client, native):
    """Yields after each run, which is cancelled one event later than the last."""
    whole = await watch(scene.stream(client))
    scene.check(whole.events, whole.result)
    assert (whole.result.text, whole.result.retries, scene.ran) == ("All done.", 1, ["passed"])

    for count in range(1, len(whole.events)):
        run, events = scene.stream(client), []
        await cancel_at(count, run, events, native=native)
        scene.check(events, run.result)
        assert sum(event.is_terminal for event in events) == (run.result.error is None)
        yield


@every_case
@pytest.mark.parametrize("native", [False, True])
async def test_a_cancellation_at_every_event(case, server, native):
    scene = HttpScene(case, server)
    scene.play(scene.replies)
    async with scene.client() as client:
        tasks = asyncio.all_tasks()
        async for _ in cancelled_runs(scene, client, native):
            await assert_nothing_is_left(server, tasks)


# gRPC


def noting(words):
    return {"functionCall": {"name": "note", "args": {"words": words}}}


GRPC_REPLIES = [
    [chunk("It is Z"), chunk("X-48"), chunk("21."), chunk(noting("aborted"), finish="STOP")],
    [chunk("Let me see."), chunk(noting("passed")), chunk("", finish="STOP")],
    [chunk("All "), chunk("done.", finish="STOP")],
]
GRPC_FAULTS = {
    "reset": [Fail(StatusCode.UNAVAILABLE)],
    "stall": [HANG],
    "garbage": [b"ZX-4\xff\xff", HANG],
}


class StagedServer(GrpcServer):
    """It picks its reply by how far the conversation has come."""

    def _next_script(self):
        body = json.dumps(self.calls[-1].body)
        return self._scripts[2 if "noted" in body else "No code." in body]

    async def assert_nothing_is_left(self, tasks):
        for each in self.calls:
            await asyncio.wait_for(each.ended.wait(), PATIENCE)
        with anyio.fail_after(
            PATIENCE
        ):  # the server's tasks are on this loop too, and take a while
            while len(asyncio.all_tasks()) > len(tasks):
                await asyncio.sleep(0.001)


@pytest.fixture
async def gemini(monkeypatch):
    monkeypatch.setenv("no_grpc_proxy", "127.0.0.1")
    async with StagedServer() as running:
        yield running


def over_grpc(gemini, scene):
    return Client("gemini-grpc:m", base_url=gemini.url, api_key=KEY, plugins=scene.plugins)


@pytest.mark.parametrize("fault", GRPC_FAULTS)
async def test_a_fault_of_a_grpc_server(gemini, fault, monkeypatch):
    monkeypatch.setattr(TIMEOUT, "read", timeout_for(fault))
    scene = Scene(Case(lambda: [no_code()]))
    async with over_grpc(gemini, scene) as client:
        await settle()
        tasks = asyncio.all_tasks()
        for number, steps in enumerate(GRPC_REPLIES):
            for place in range(len(steps)):
                broken = steps[:place] + GRPC_FAULTS[fault]
                gemini.play(*GRPC_REPLIES[:number], broken, *GRPC_REPLIES[number + 1 :])
                scene.check_after_a_fault(await watch(scene.stream(client)))
                await gemini.assert_nothing_is_left(tasks)


@pytest.mark.parametrize("native", [False, True])
async def test_a_cancellation_at_every_event_over_grpc(gemini, native):
    scene = Scene(Case(lambda: [no_code()]))
    gemini.play([*GRPC_REPLIES[0][:-1], HANG], *GRPC_REPLIES[1:])
    async with over_grpc(gemini, scene) as client:
        await settle()
        tasks = asyncio.all_tasks()
        async for _ in cancelled_runs(scene, client, native):
            await gemini.assert_nothing_is_left(tasks)
