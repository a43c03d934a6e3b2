"""The transport's task does not outrun its reader."""

import anyio
import httpx

from benchmarks.replies import events_for
from streamhooks import Client
from tests.support.vendors import VENDORS

CHAT = VENDORS["chat"]


async def test_a_reader_that_pauses_stops_the_reading_of_the_model():
    pulled = 0

    async def reply():
        nonlocal pulled
        for event in events_for("word" * 1000):
            pulled += 1
            yield event

    upstream = httpx.MockTransport(lambda _: httpx.Response(200, content=reply()))
    async with (
        httpx.AsyncClient(transport=upstream) as connections,
        Client(http_client=connections) as client,
        client.http_client("httpx") as http,
        http.stream("POST", f"http://127.0.0.1{CHAT.path}", json=CHAT.request(stream=True)) as run,
    ):
        await anyio.wait_all_tasks_blocked()
        assert 0 < pulled < 20
        assert (await run.aread()).count(b"word") == 1000
