"""The relay writes only what the gate has released, and one task owns each of its runs."""

import gc
import json

import anyio
import httpx

from streamhooks import Client, Guard, SyncClient, events
from streamhooks.proxy import Proxy
from streamhooks.testing import ScriptedModel
from tests.support.runs import plugin
from tests.support.server import PATIENCE, is_closed
from tests.support.vendors import VENDORS
from tests.support.wires import text

CHAT = VENDORS["chat"]


async def test_a_call_of_the_providers_is_not_written_while_some_of_it_is_held():
    labels = {"anthropic": {"type": "server_tool_use"}}
    model = ScriptedModel(
        [
            events.ToolInputStart(0, "s1", "search", provider_executed=True),
            events.ToolInputDelta(0, '{"q": "'),
            events.TextStart(1),
            events.TextDelta(1, "Looking for ba"),  # all of which is held
            events.ToolInputDelta(0, 'private"}'),
            events.ToolInputEnd(0, provider_data=labels),
            events.TextDelta(1, "d"),  # now only "bad" is, and the rest of the call behind it
            events.TextDelta(1, "ly"),
        ]
    )
    guard = Guard(["badly", "Looking for bar"], action="stop")
    transport = httpx.ASGITransport(Proxy(Client(model, plugins=[guard])))
    async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as http:
        response = await http.post("/v1/messages", json=VENDORS["messages"].request(stream=True))
    assert ("Looking for " in response.text, "stream_aborted" in response.text) == (True, True)
    assert "private" not in response.text


def test_one_task_runs_a_reply_that_many_read(server, backend):
    server.play(CHAT.says(text("a", "b", "c")))
    tasks = set()
    watcher = plugin(stream_event=lambda: tasks.add(anyio.get_current_task().id))

    async def main():
        async with Client(plugins=[watcher]) as client, client.http_client("httpx") as http:
            url, body = server.url + CHAT.path, CHAT.request(stream=True)
            async with http.stream("POST", url, json=body) as response:
                chunks, received = response.aiter_raw(), []

                async def read_one():
                    received.append(await anext(chunks, None))

                while None not in received:
                    async with anyio.create_task_group() as readers:
                        readers.start_soon(read_one)
        return received

    received = anyio.run(main, backend=backend)
    assert received[-2] == b"data: [DONE]\n\n"
    assert (len(received) > 4, len(tasks)) == (True, 1)


def test_a_response_that_is_dropped_unclosed_closes_the_upstream(server):
    server.play(CHAT.starts_saying(text("a", "b")))
    with SyncClient() as client, client.http_client("httpx") as http:
        request = http.build_request("POST", server.url + CHAT.path, json=CHAT.request(stream=True))
        http.send(request, stream=True)
        gc.collect()
        assert is_closed(server.connections[0], PATIENCE)


def test_a_reply_that_the_closing_of_its_client_cuts_does_not_look_complete(server):
    server.play(CHAT.starts_saying(text("a")))
    client = SyncClient()
    body = json.dumps(CHAT.request(stream=True))
    with client.http_client("httpx").stream("POST", server.url + CHAT.path, content=body) as reply:
        client.close()
        try:
            ending = reply.read().decode()
        except httpx.ReadError:  # if its task was stopped before it could write the event
            ending = "upstream_error"
        assert ("upstream_error" in ending, "[DONE]" in ending) == (True, False)
    client.close()
