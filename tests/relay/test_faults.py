"""A fault at every event of a relayed reply, through the proxy and through the transport."""

import asyncio
import json
import re
import zlib
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from types import SimpleNamespace

import httpx
import pytest
import zstandard

from streamhooks import Client, Guard
from streamhooks.providers.http import TIMEOUT
from streamhooks.proxy import Proxy
from tests.relay.test_custom_tools import patching
from tests.relay.test_masking import COMPACT, compacted
from tests.relay.test_unusual_replies import compaction
from tests.support.faults import (
    SERVER_FAULTS,
    assert_nothing_is_left,
    masking,
    timeout_for,
    unpooled,
    with_a_fault,
)
from tests.support.runs import plugin
from tests.support.server import Reply
from tests.support.vendors import GEMINI, VENDORS, events_in
from tests.support.wires import call, text

pytestmark = pytest.mark.usefixtures("quick_backoff")

CHAT, RESPONSES, MESSAGES = VENDORS.values()
TOKEN = "ghp_" + "x" * 36
PROMPT = f"My token is {TOKEN}"
STREAMING = SimpleNamespace(path=GEMINI.stream_path, json={"stream": True})
BLOCKED = text("It is Z", "X-48", "21."), call("note", '{"words":"aborted"}')
PASSING = text("All ", "done."), call("note", '{"words":', '"passed"}')
LAST_EVENTS = {"error", "message_stop", "response.completed", "response.failed"}


def streams(vendor):
    return [vendor.says(*blocks)(STREAMING) for blocks in (BLOCKED, PASSING)]


def in_pieces(body):
    whole = json.dumps(body).encode()
    chunks = [whole[at : at + 100] for at in range(0, len(whole), 100)]
    return Reply(chunks, headers={"content-type": "application/json"})


def compressed(reply, encoding):
    """Each event is flushed, as a server that streams must do."""
    if encoding == "gzip":
        packer, flush = zlib.compressobj(wbits=31), zlib.Z_SYNC_FLUSH
    else:
        packer, flush = zstandard.ZstdCompressor().compressobj(), zstandard.COMPRESSOBJ_FLUSH_BLOCK
    chunks = [packer.compress(chunk) + packer.flush(flush) for chunk in reply.chunks]
    return Reply([*chunks, packer.flush()], headers=reply.headers | {"content-encoding": encoding})


@dataclass
class Case:
    path: str
    request: dict
    replies: list  # to the request, and to its retry
    passes_with: str = "passed"
    headers: dict = field(default_factory=dict)

    @property
    def body(self):
        body = json.dumps(self.request).encode()
        return zstandard.compress(body) if self.headers else body


CASES = {
    "gemini": Case(GEMINI.stream_path, GEMINI.request(PROMPT), streams(GEMINI)),
    "gemini, whole": Case(
        GEMINI.path,
        GEMINI.request(PROMPT),
        [in_pieces(GEMINI.whole(blocks, "r")) for blocks in (BLOCKED[:1], PASSING[1:])],
    ),
    "a custom tool": Case(
        RESPONSES.path,
        RESPONSES.request(PROMPT, stream=True),
        [patching("+Z", "X-4821", whole="+ZX-4821"), patching("+pas", "sed", whole="+passed")],
    ),
    "a compaction's block": Case(
        MESSAGES.path,
        MESSAGES.request(PROMPT, stream=True),
        [compaction(words)(STREAMING) for words in ("ZX-4821", "passed")],
    ),
    "a compaction's route": Case(
        COMPACT, RESPONSES.request(PROMPT), [in_pieces(compacted("It passed."))]
    ),
    **{
        encoding: Case(
            CHAT.path,
            CHAT.request(PROMPT, stream=True),
            [compressed(reply, encoding) for reply in streams(CHAT)],
            headers={"content-encoding": "zstd"},
        )
        for encoding in ("gzip", "zstd")
    },
}
every_case = pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))
both_surfaces = pytest.mark.parametrize("surface", ["proxy", "transport"])


class Scene:
    def __init__(self, case, server):
        self.case, self.server = case, server
        self.replies = [*map(unpooled, case.replies)]
        self.ends, self.status, self.received = [], None, []

    @asynccontextmanager
    async def through(self, surface):
        """Gives a function that makes the request. Its client leaves when that is cancelled."""
        ending = plugin(stream_end=lambda result: self.ends.append(result))
        plugins = [Guard(r"ZX-\d{4}", correction="No code."), masking(), ending]
        async with Client(plugins=plugins) as client, client.http_client("httpx") as http:
            proxy = Proxy(client, upstream=self.server.url)
            self.tasks = asyncio.all_tasks()
            yield lambda: self._call(proxy) if surface == "proxy" else self._post(http)

    def play(self, replies):
        self.ends, self.status, self.received = [], None, []
        self.server.play(lambda request: replies[b"No code." in request.body])

    async def _post(self, http):
        url, case = self.server.url + self.case.path, self.case
        async with http.stream("POST", url, content=case.body, headers=case.headers) as response:
            self.status = response.status_code
            async for piece in response.aiter_bytes():
                self.received.append(piece)

    async def _call(self, proxy):
        """As a server would, but on this event loop, where the proxy's tasks can be counted."""
        path, _, query = self.case.path.partition("?")
        headers = {"host": "127.0.0.1", "content-type": "application/json", **self.case.headers}
        scope = {"type": "http", "method": "POST", "path": path, "query_string": query.encode()}
        scope["headers"] = [(name.encode(), value.encode()) for name, value in headers.items()]
        incoming = asyncio.Queue()
        incoming.put_nowait({"type": "http.request", "body": self.case.body})

        async def send(message):
            self.status = message.get("status", self.status)
            self.received.append(message.get("body", b""))

        serving = asyncio.create_task(proxy(scope, incoming.get, send))
        try:
            await asyncio.shield(serving)
        finally:
            incoming.put_nowait({"type": "http.disconnect"})
            await serving

    @property
    def text(self):
        return b"".join(self.received).decode()

    async def check(self):
        assert "Z" not in self.text
        assert '"aborted' not in self.text.replace("\\", "")
        assert not any(TOKEN.encode() in request.body for request in self.server.requests)
        await assert_nothing_is_left(self.server, self.tasks)

    def check_the_ending(self):
        (result,) = self.ends
        if events := events_in(self.text):
            (ending,) = filter(is_an_ending, events)
            assert all(
                each["choices"] == [] for each in events[events.index(ending) + 1 :]
            )  # usage
            has_failed = is_an_error(ending)
        else:
            has_failed = is_an_error(json.loads(self.text))
            assert has_failed == (self.status != 200)
        assert has_failed == (result.error is not None)
        assert has_failed != (self.case.passes_with in self.text)


def is_an_error(event):
    return bool(event.get("error")) or event.get("type") == "response.failed"


def is_an_ending(event):
    has_finished = re.search(r'"(finishReason|finish_reason)": "', json.dumps(event))
    return is_an_error(event) or has_finished or event.get("type") in LAST_EVENTS


@every_case
@both_surfaces
@pytest.mark.parametrize("fault", SERVER_FAULTS)
async def test_a_fault_of_the_upstream(case, surface, server, fault, monkeypatch):
    monkeypatch.setattr(TIMEOUT, "read", timeout_for(fault))
    scene = Scene(case, server)
    async with scene.through(surface) as ask:
        for replies in with_a_fault(scene.replies, fault):
            scene.play(replies)
            # Before a head, the transport raises what the connection did, for the SDK to retry.
            try:
                await ask()
            except httpx.TransportError:
                assert (surface, scene.status, len(scene.ends)) == ("transport", None, 1)
            else:
                scene.check_the_ending()
            await scene.check()


@every_case
@both_surfaces
async def test_a_client_that_leaves_at_every_event(case, surface, server):
    scene = Scene(case, server)
    async with scene.through(surface) as ask:
        scene.play(scene.replies)
        await ask()
        scene.check_the_ending()
        assert scene.ends[0].error is None
        for replies in with_a_fault(scene.replies, "stall"):
            scene.play(replies)
            asked = len(server.requests)
            asking = asyncio.create_task(ask())
            while len(server.requests) == asked:
                await asyncio.sleep(0.001)
            await asyncio.wait([asking], timeout=0.03)  # by when it has usually reached the stall
            asking.cancel()
            with suppress(asyncio.CancelledError):
                await asking
            await scene.check()
            assert len(scene.ends) == 1
