"""Connections are used again, as counted by a server on a real socket."""

import asyncio
import gc
import socket
import threading
import time
from contextlib import asynccontextmanager

import httpcore
import httpx
import pytest

from streamhooks import Client, Guard
from streamhooks.client.async_client import runner_of
from streamhooks.proxy import Proxy
from tests.support.chat import DONE, chat_client, says, starts_saying
from tests.support.proxies import serving
from tests.support.raw_server import CHUNKED, framed, raw_server
from tests.support.server import PATIENCE, Reply, is_closed
from tests.support.wires import WRITERS, text

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("transport")]

BODY = {"model": "m", "stream": True, "messages": [{"role": "user", "content": "Hi"}]}


def in_waves(size):
    """A reply that waits until so many requests are open at once."""
    barrier = threading.Barrier(size)

    def reply(request):
        barrier.wait(6 * PATIENCE)
        return says("fine")

    return reply


@asynccontextmanager
async def asking(way, upstream):
    async def post(http, url):
        return (await http.post(f"{url}/v1/chat/completions", json=BODY, timeout=6 * PATIENCE)).text

    async def run(client):
        return (await client.run("Hi")).text

    if way == "client":
        async with Client("openai-chat:m", base_url=upstream) as client:
            yield lambda: run(client)
    elif way == "in process":
        async with Client() as client, client.http_client("httpx") as http:
            yield lambda: post(http, upstream)
    else:
        with serving(Proxy(Client(), upstream=upstream)) as url:
            async with httpx.AsyncClient(headers={"connection": "close"}) as http:
                yield lambda: post(http, url)


@pytest.mark.parametrize("way", ["client", "in process", "proxy"])
async def test_waves_of_100_streams_open_no_connection_after_the_first(way):
    connections, all_open = [], asyncio.Barrier(100)

    async def answer(head, reader, writer):
        connections.append(writer)
        while True:
            await all_open.wait()
            writer.write(CHUNKED + framed(*says("fine").chunks, b""))
            await reader.readuntil(b"\r\n\r\n")  # the body, and the next request's head

    async with raw_server(answer) as address, asking(way, f"http://{address}") as ask:
        for _ in range(3):
            replies = await asyncio.gather(*(ask() for _ in range(100)))
            assert all("fine" in reply for reply in replies)
            assert len(connections) == 100


@pytest.mark.parametrize("wire", WRITERS.values(), ids=list(WRITERS))
async def test_every_wire_leaves_its_connection_fit_for_the_next_request(server, wire):
    server.play(wire.says(text("fine")))
    async with wire.client(server) as client:
        for _ in range(2):
            await client.run("Hi")
    assert len(server.connections) == 1


async def test_what_follows_the_last_event_does_not_cost_the_connection(server, monkeypatch):
    monkeypatch.setattr("streamhooks.providers.exchange._BODY_END_SECONDS", PATIENCE)
    server.play(Reply([*says("fine").chunks, b"\n", DONE]))
    async with chat_client(server) as client:
        for _ in range(2):
            await client.run("Hi")
    assert len(server.connections) == 1


async def test_an_abort_closes_only_its_own_connection_and_the_retry_takes_an_idle_one(server):
    server.play(in_waves(3))
    async with chat_client(server, plugins=[Guard("bad")]) as client:
        await asyncio.gather(*(client.run("Hi") for _ in range(3)))
        server.play(starts_saying("bad"), says("fine"))
        assert (await client.run("Hi")).text == "fine"
        assert is_closed(server.requests[3].connection, PATIENCE)
        assert sorted(map(is_closed, server.connections)) == [False, False, True]


async def test_a_connection_that_the_server_has_closed_is_not_used(server):
    server.play(says("fine"))
    async with asking("in process", server.url) as ask:  # which never sends a request twice
        await ask()
        server.connections[0].shutdown(socket.SHUT_RDWR)
        await asyncio.sleep(0.05)
        assert "fine" in await ask()
    assert len(server.connections) == 2


@pytest.mark.parametrize("is_loop_busy", [False, True])
@pytest.mark.parametrize(
    "unasked",
    [
        b"",
        b"HTTP/1.1 408 Request Timeout\r\ncontent-length: 0\r\n\r\n",
        CHUNKED + framed(*says("stray").chunks, b""),
    ],
    ids=["a close", "a timeout", "a reply"],
)
async def test_an_idle_connection_with_anything_to_read_is_not_used(server, unasked, is_loop_busy):
    server.play(says("fine"))
    async with Client() as client:
        http = runner_of(client).get_http_client()
        await http.post(server.url, json=BODY)
        if unasked:
            server.connections[0].sendall(unasked)
        else:
            server.connections[0].shutdown(socket.SHUT_RDWR)
        time.sleep(0.05)
        if not is_loop_busy:
            await asyncio.sleep(0.05)
        assert "fine" in (await http.post(server.url, json=BODY)).text
    assert len(server.connections) == 2


async def test_after_a_peak_one_connection_serves_so_that_the_others_can_expire(server):
    server.play(in_waves(3))
    async with chat_client(server) as client:
        await asyncio.gather(*(client.run("Hi") for _ in range(3)))
        server.play(says("fine"))
        for _ in range(3):
            await client.run("Hi")
    assert len({request.connection for request in server.requests[3:]}) == 1


# A loop that has closed cannot close its sockets, so the collector does.
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_client_serves_one_event_loop_after_another(server, caplog):
    client = chat_client(server.play(says("fine")))
    for _ in range(3):
        assert asyncio.run(client.run("Hi")).text == "fine"
    asyncio.run(client.aclose())
    gc.collect()
    assert all(is_closed(connection, PATIENCE) for connection in server.connections)
    assert not caplog.records


async def test_connections_that_stay_idle_are_closed(server, monkeypatch):
    for module in ("on_httpx", "aiohttp_connections"):
        monkeypatch.setattr(f"streamhooks.providers.transports.{module}.IDLE_SECONDS", 0.05)
    server.play(in_waves(3))
    async with chat_client(server) as client:
        await asyncio.gather(*(client.run("Hi") for _ in range(3)))
        await asyncio.sleep(0.1)
        server.play(says("fine"))
        await client.run("Hi")
        assert all(is_closed(connection, PATIENCE) for connection in server.connections[:3])


async def test_a_request_does_not_look_at_the_other_connections(server, monkeypatch):
    server.play(in_waves(10))
    looked_at = set()
    async with chat_client(server) as client:
        await asyncio.gather(*(client.run("Hi") for _ in range(10)))
        monkeypatch.setattr(
            httpcore.AsyncHTTPConnection, "has_expired", lambda self: looked_at.add(self)
        )
        server.play(says("fine"))
        await client.run("Hi")
    assert len(looked_at) <= 1
