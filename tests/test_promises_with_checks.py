"""The promises, with checks that answer out of order, fail, hang and are cancelled."""

import asyncio
import json
import re
from contextlib import suppress
from functools import cache

import anyio
import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamhooks import Abort, Client, Judge, Replace, StreamhooksError, SyncClient
from streamhooks._util.tasks import is_on_asyncio
from streamhooks.asgi import SSEResponse
from streamhooks.hooks import selection
from streamhooks.proxy import Proxy
from tests.support import chat
from tests.support.runs import cut_at, cut_points, plugin
from tests.support.vendors import VENDORS, events_in

URL = "http://127.0.0.1"
FATES = ["pass"] * 6 + ["redact", "redact", "abort", "abort", "raise", "cancel", "hang"]
FAILURES = {"raise", "cancel", "hang"}

# Each sentence says what its check does, and after how many turns of the event loop.
sentences = st.tuples(st.sampled_from(FATES), st.integers(0, 30))
scripts = st.lists(st.lists(sentences, min_size=1, max_size=5), min_size=2, max_size=2)


@pytest.fixture(autouse=True)
def _look_for_plugins_once(monkeypatch):
    """Each example builds a client, and most of its time would go to reading the entry points."""
    monkeypatch.setattr(selection, "installed_plugins", cache(selection.installed_plugins))


class Scene(httpx.AsyncBaseTransport):
    """An upstream that plays one list of sentences for each attempt, and their judge."""

    def __init__(self, script, points):
        self.attempts = [
            [f"{fate} {turns} at {number}x{place}. " for place, (fate, turns) in enumerate(each)]
            for number, each in enumerate(script)
        ]
        self.fates = {fate for each in script for fate, _ in each}
        self.points = points
        self.requests = self.open_streams = self.running_checks = 0
        self.overlapped = False
        self.results = []

    async def pieces(self):
        self.overlapped |= bool(self.open_streams or self.running_checks)
        self.requests += 1
        self.open_streams += 1
        try:
            for piece in cut_at("".join(self.attempts[self.requests - 1]), self.points):
                await anyio.lowlevel.checkpoint()
                yield piece
        finally:
            self.open_streams -= 1

    async def handle_async_request(self, request):
        return httpx.Response(200, stream=_Body(self.pieces()))

    async def check(self, text):
        fate, turns = text.split()[:2]
        self.running_checks += 1
        try:
            for _ in range(int(turns)):
                await anyio.lowlevel.checkpoint()
            if fate == "hang":
                await anyio.sleep_forever()
        finally:
            self.running_checks -= 1
        if fate == "cancel" and is_on_asyncio():
            raise asyncio.CancelledError  # as from a future that someone else has cancelled
        if fate in FAILURES:
            raise ValueError
        return {"abort": Abort("no", correction="Again."), "redact": Replace(0, 6, "#")}.get(fate)

    def client(self, kind=Client, model="openai-chat:m", **options):
        ends = plugin(stream_end=lambda result: self.results.append(result))
        return kind(
            model,
            base_url=model and URL,
            http_client=httpx.AsyncClient(transport=self, trust_env=False),
            plugins=[Judge(self.check), ends],
            max_retries=1,
            hook_timeout=0.03 if "hang" in self.fates else 30,
            **options,
        )

    def releasable(self, attempt):
        good = []
        for sentence in self.attempts[attempt]:
            if not sentence.startswith(("pass", "redact")):
                break
            good.append(sentence.replace("redact", "#"))
        return good


class _Body(httpx.AsyncByteStream):
    def __init__(self, pieces):
        self.pieces = pieces
        self.chunks = self.frames()

    async def frames(self):
        async for piece in self.pieces:
            yield chat.chunk(content=piece)
        yield chat.chunk("stop") + chat.DONE

    def __aiter__(self):
        return self.chunks

    async def aclose(self):
        await self.chunks.aclose()
        await self.pieces.aclose()


async def deltas_of(run):
    shown = ""
    with suppress(StreamhooksError):
        async with run:
            async for item in run:
                is_text = not isinstance(item, str) and item.type == "text_delta"
                shown += item.text if is_text else item if isinstance(item, str) else ""
    return shown


async def by_events(scene):
    return await deltas_of(scene.client().stream("Hi"))


async def by_text(scene):
    return await deltas_of(scene.client(rewind="sentence").stream_text("Hi"))


async def by_guard(scene):
    return await deltas_of(scene.client(model=None).guard(scene.pieces()))


async def by_result(scene):
    with suppress(StreamhooksError):
        await scene.client().run("Hi")
    return scene.results[0].text


async def by_sync_client(scene):
    def read():
        shown = ""
        client = scene.client(SyncClient)
        with client, suppress(StreamhooksError), client.stream_text("Hi") as run:
            for text in run:
                shown += text
        return shown

    return await anyio.to_thread.run_sync(read)


async def by_web_page(scene):
    app = SSEResponse(scene.client().stream("Hi"), include={"text"})
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), trust_env=False) as http:
        events = events_in((await http.get(URL)).text)
    return "".join(event["text"] for event in events if event["type"] == "text_delta")


async def relayed(http):
    async with http:
        body = VENDORS["chat"].request(stream=True)
        response = await http.post(f"{URL}/v1/chat/completions", json=body)
    return "".join(map(json.loads, re.findall(r'"content": ?("[^"]*")', response.text)))


async def by_transport(scene):
    return await relayed(scene.client(model=None).http_client("httpx"))


async def by_proxy(scene):
    proxy = Proxy(scene.client(model=None), upstream=URL)
    return await relayed(httpx.AsyncClient(transport=httpx.ASGITransport(proxy), trust_env=False))


SURFACES = [
    *(by_events, by_text, by_guard, by_result, by_sync_client),
    *(by_web_page, by_transport, by_proxy),
]


@pytest.mark.parametrize("surface", SURFACES)
@pytest.mark.parametrize("backend", ["asyncio", "trio"])
@settings(max_examples=settings.default.max_examples // 4)
@given(scripts, cut_points)
def test_on_every_surface(surface, backend, script, points):
    scene = Scene(script, points)
    shown = re.findall(r".*?(?:\. |$)", anyio.run(surface, scene, backend=backend))[:-1]

    [result] = scene.results
    for attempt in (0, 1):
        of_attempt = [sentence for sentence in shown if f" at {attempt}x" in sentence]
        assert of_attempt == scene.releasable(attempt)[: len(of_attempt)]
        shown = [sentence for sentence in shown if sentence not in of_attempt]
    assert shown == []
    if result.error is None:
        assert len(of_attempt if result.retries else scene.releasable(0)) == len(
            scene.attempts[result.retries]
        )
        assert result.text.endswith("".join(scene.releasable(result.retries)))
    else:
        assert scene.fates & (FAILURES | {"abort"})
    assert scene.requests == result.retries + 1 <= 2
    assert (scene.overlapped, scene.open_streams, scene.running_checks) == (False, 0, 0)


@pytest.mark.parametrize("surface", [by_events, by_text, by_guard, by_transport, by_proxy])
@pytest.mark.parametrize("backend", ["asyncio", "trio"])
@settings(max_examples=settings.default.max_examples // 4)
@given(scripts, cut_points, st.integers(1, 80))
def test_a_run_that_is_cancelled_leaves_nothing_behind(surface, backend, script, points, turns):
    scene = Scene(script, points)

    async def cancel_midway():
        before = len(anyio.get_running_tasks())
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(surface, scene)
            for _ in range(turns):
                await anyio.lowlevel.checkpoint()
            tasks.cancel_scope.cancel()
        await anyio.wait_all_tasks_blocked()
        assert (scene.open_streams, scene.running_checks) == (0, 0)
        assert len(anyio.get_running_tasks()) == before

    anyio.run(cancel_midway, backend=backend)
    assert scene.requests <= 2 * len(scene.results) <= 2
