"""Both transports behave alike on real sockets. test_http.py and test_closing.py also use both."""

import asyncio
import gzip
import itertools
import os
import socket
import ssl
import struct
import sys
import threading
from contextlib import suppress

import anyio
import httpx
import psutil
import pytest
from aiohttp.client_proto import ResponseHandler

from streamhooks import Client, ConfigError, Guard, IncompleteStreamError, SyncClient, collect
from streamhooks.client.async_client import runner_of
from streamhooks.providers.http_errors import describe
from streamhooks.providers.transports.client import HttpClient
from streamhooks.providers.transports.on_httpx import HttpxTransport
from streamhooks.proxy import Proxy
from tests.support.chat import chat_client, chunk, says, starts_saying, texts
from tests.support.proxies import serving
from tests.support.raw_server import CHUNKED, framed, raw_server
from tests.support.server import PATIENCE, Reply, is_closed
from tests.support.tls import self_signed_certificate

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_backoff")]

KEY = "sk-" + "test" * 6
BODY = b'{"model": "m", "stream": true, "messages": [{"role": "user", "content": "Hi"}]}'


@pytest.fixture
async def http(transport):
    async with Client() as client:
        yield runner_of(client).get_http_client()


@pytest.fixture
def tls(tmp_path):
    """A server's context. Its certificate is in own.pem."""
    (tmp_path / "own.pem").write_bytes(b"".join(self_signed_certificate()))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "own.pem")
    return context


# The setting


def uses_aiohttp(client):
    return "Aiohttp" in type(runner_of(client).get_http_client()._transport).__name__


async def test_the_keyword_wins_over_the_file_and_so_does_an_http_client(transport):
    async with Client() as unset, Client(transport="httpx") as given:
        assert uses_aiohttp(unset.with_options(max_retries=1)) == (transport == "aiohttp")
        assert not uses_aiohttp(given)
    async with httpx.AsyncClient() as own:
        assert runner_of(Client(http_client=own)).get_http_client() is own
        with pytest.raises(ConfigError, match="only one"):
            Client(http_client=own, transport=transport)


def test_the_sync_client_takes_it(server):
    with chat_client(server.play(says("fine")), SyncClient, transport="aiohttp") as client:
        assert client.run("Hi").text == "fine"
        assert uses_aiohttp(client._client)


async def test_the_file_may_name_it_in_any_letter_case(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "streamhooks.toml").write_text('transport = "AioHTTP"')
    async with chat_client(server) as client:
        assert uses_aiohttp(client)


def test_an_unknown_name(tmp_path, monkeypatch):
    with pytest.raises(ConfigError, match=r"unknown transport 'aiohtp'.*aiohttp"):
        Client(transport="aiohtp")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "streamhooks.toml").write_text("transport = true")
    with pytest.raises(ConfigError, match=r"streamhooks\.toml: unknown transport True"):
        Client()


def test_a_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "aiohttp", None)
    with pytest.raises(ConfigError, match=r"pip install '\.\[aiohttp\]'"):
        Client(transport="aiohttp")


def test_trio(server):
    async def main():
        async with chat_client(server, transport="aiohttp") as client:
            await client.run("Hi")

    with pytest.raises(ConfigError, match='on trio, use transport="httpx"'):
        anyio.run(main, backend="trio")


# Faults


@pytest.mark.parametrize(
    ("sent", "then", "kept", "error"),
    [
        (b"", "close", b"", httpx.RemoteProtocolError),
        (b"", "reset", b"", httpx.ReadError),
        (b"", "stall", b"", httpx.ReadTimeout),
        (b"ZX-4821\r\n\r\n", "stall", b"", httpx.RemoteProtocolError),
        (b"HTTP/1.1 200 OK\r\nx: ZX-4821", "close", b"", httpx.RemoteProtocolError),
        (CHUNKED + framed(b"a"), "close", b"a", httpx.RemoteProtocolError),
        (CHUNKED + framed(b"a"), "reset", b"a", httpx.ReadError),
        (CHUNKED + framed(b"a"), "stall", b"a", httpx.ReadTimeout),
        (CHUNKED + framed(b"a"), "garbage", b"a", httpx.RemoteProtocolError),
        (
            b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\na",
            "close",
            b"a",
            httpx.RemoteProtocolError,
        ),
        (b"HTTP/1.1 200 OK\r\n\r\na", "reset", b"a", httpx.ReadError),
        (b"HTTP/1.1 200 OK\r\n\r\na", "close", b"a", None),
    ],
)
async def test_a_fault_is_the_same_error_and_quotes_nothing(http, sent, then, kept, error):
    has_read = asyncio.Event()

    async def answer(head, reader, writer):
        writer.write(sent)
        if kept:
            await has_read.wait()
        if then == "reset":
            linger = struct.pack("ii", 1, 0)
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        if then == "garbage":
            writer.write(b"ZX-4821\r\n")
        if then in ("stall", "garbage"):
            await reader.read()

    received, raised = b"", None
    timeout = httpx.Timeout(PATIENCE, read=0.5 if error is httpx.ReadTimeout else PATIENCE)
    async with raw_server(answer) as address:
        try:
            async with http.stream("POST", f"http://{address}?key={KEY}", timeout=timeout) as reply:
                async for data in reply.aiter_raw():
                    received += data
                    has_read.set()
        except httpx.TransportError as failure:
            raised = failure
    assert (received, raised and type(raised)) == (kept, error)
    assert KEY not in str(raised)
    assert raised is None or "ZX" not in describe(raised)


async def test_what_arrived_before_a_break_is_not_lost_to_a_slow_consumer(server, transport):
    may_go_on = threading.Event()

    def chunks():
        yield chunk(content="a")
        may_go_on.wait(PATIENCE)
        yield from texts("b", "c")

    server.play(Reply(chunks(), then="cut"))
    async with chat_client(server) as client, client.stream_text("Hi") as run:
        await anext(run)
        may_go_on.set()
        await asyncio.sleep(0.2)
        result = await collect(run)
    assert (result.text, type(result.error)) == ("abc", IncompleteStreamError)


async def test_a_server_that_reads_nothing_is_a_write_timeout(http):
    async with raw_server(lambda *_: anyio.sleep_forever()) as address:
        with pytest.raises(httpx.WriteTimeout):
            await http.post(f"http://{address}", content=bytes(30_000_000), timeout=0.5)


async def test_a_cancelled_request_is_not_sent_to_its_end(http):
    has_begun = asyncio.Event()

    async def answer(head, reader, writer):
        has_begun.set()
        await anyio.sleep_forever()

    async with raw_server(answer) as address:
        sending = asyncio.create_task(http.post(f"http://{address}", content=bytes(30_000_000)))
        await has_begun.wait()
        await asyncio.sleep(0.3)  # until the buffers are full
        sending.cancel()
        await asyncio.wait([sending])
        await asyncio.sleep(0.05)
        port = int(address.partition(":")[2])
        peers = [each.raddr.port for each in psutil.Process().net_connections() if each.raddr]
        assert port not in peers


async def test_a_handshake_that_stalls_is_a_connect_timeout(http):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"https://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(httpx.ConnectTimeout):
            await http.post(url, timeout=httpx.Timeout(PATIENCE, connect=0.1))


async def test_a_cancellation_before_the_head_closes_the_connection(server, transport):
    async with chat_client(server) as client:
        may_answer = threading.Event()
        server.play(lambda _: may_answer.wait(PATIENCE) and says("late"))
        running = asyncio.create_task(client.run("Hi"))
        while not server.requests:
            await asyncio.sleep(0.01)
        running.cancel()
        await asyncio.wait([running])
        assert is_closed(server.connections[0], PATIENCE)
        may_answer.set()


async def test_closing_the_client_ends_a_stream_that_waits(server, transport):
    client = chat_client(server.play(starts_saying("a")))
    async with client.stream_text("Hi") as run:
        await anext(run)
        closing = asyncio.create_task(client.aclose())
        with anyio.fail_after(PATIENCE):
            result = await collect(run)
        await closing
    assert type(result.error) is IncompleteStreamError
    assert is_closed(server.connections[0], PATIENCE)


async def test_a_key_that_is_no_valid_header_is_not_sent_or_shown(server, http):
    with pytest.raises(httpx.LocalProtocolError) as raised:
        await http.post(server.url, headers={"authorization": f"{KEY}\nx: y"})
    assert KEY not in describe(raised.value)
    assert not server.requests


# What is sent and received


async def test_no_cookie_is_kept(server, transport):
    server.play(Reply(says("a").chunks, headers={"set-cookie": "user=first"}))
    async with chat_client(server) as client:
        for _ in range(2):
            await client.run("Hi")
    assert "cookie" not in server.requests[1].headers


@pytest.mark.parametrize(
    ("value", "padding"), [(b"a", 0), (b"a", 70_000), (b"caf\xe9", 0), ("café".encode(), 0)]
)
async def test_the_proxy_adds_and_loses_no_header(transport, value, padding):
    body = BODY + b" " * padding
    theirs = [(b"x-twice", b"1"), (b"x-twice", b"2"), (b"x-long", b"x" * 20_000), (b"x-a", value)]
    heads = []

    async def answer(head, reader, writer):
        heads.append(head)
        lines = b"".join(b"%s: %s\r\n" % pair for pair in theirs)
        writer.write(CHUNKED[:-2] + lines + b"\r\n" + framed(*says("a").chunks, b""))
        await reader.read()

    async with raw_server(answer) as address, httpx.AsyncClient() as caller:
        with serving(Proxy(Client(), upstream=f"http://{address}")) as url:
            path = "/v1/chat/completions?a=%2F+b"
            sent = httpx.Request("POST", url + path, headers=theirs, content=body)
            response = await caller.send(sent)
    first, *lines = heads[0].strip().split(b"\r\n")
    assert first == f"POST {path} HTTP/1.1".encode()
    received = [(name.lower(), value) for name, value in (each.split(b": ") for each in lines)]
    ours = [(b"host", address.encode()), (b"content-length", b"%d" % len(body))]
    assert sorted(received) == sorted(theirs + ours)
    assert [pair for pair in response.headers.raw if pair[0] in dict(theirs)] == theirs


async def test_a_compressed_body_is_unpacked_once_and_in_bounded_pieces(server, http):
    packed = gzip.compress(os.urandom(300_000))
    server.play(Reply([gzip.compress(packed)], headers={"content-encoding": "gzip"}))
    assert (await http.get(server.url)).content == packed
    async with http.stream("GET", server.url) as response:
        await asyncio.sleep(0.1)
        assert max([len(piece) async for piece in response.aiter_raw()]) <= 64 * 1024


async def test_a_slow_consumer_slows_the_server(server, transport):
    piece, sent = chunk(content="x" * 100_000), itertools.count()
    server.play(Reply(piece for _ in zip(range(500), sent, strict=False)))
    async with chat_client(server) as client, client.stream_text("Hi") as run:
        await anext(run)
        await asyncio.sleep(1)
        assert next(sent) < 200  # the kernel's buffers hold some megabytes


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("is_chunked", [True, False])
async def test_a_slow_consumer_gets_all_from_a_server_that_has_closed(
    transport, tls, tmp_path, monkeypatch, scheme, is_chunked
):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "own.pem"))
    pieces = [b"x" * 200] * 3000

    async def answer(head, reader, writer):
        if is_chunked:
            writer.write(CHUNKED + framed(*pieces, b""))
        else:
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n" + b"".join(pieces))
        writer.close()
        await writer.wait_closed()

    size, context = 0, {"http": None, "https": tls}[scheme]
    async with raw_server(answer, context) as address, Client() as client:
        http = runner_of(client).get_http_client()
        async with http.stream("GET", f"{scheme}://{address}") as response:
            async for data in response.aiter_raw(50_000):
                size += len(data)
                await asyncio.sleep(0.01)
    assert size == 600_000


# The environment


async def test_the_proxy_of_the_environment_and_its_exceptions(server, transport, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url.replace("//", "//user:word@"))
    server.play(says("fine"))
    for exceptions in ("localhost", "127.0.0.1"):
        monkeypatch.setenv("no_proxy", exceptions)
        async with chat_client(server) as client:
            await client.run("Hi")
    through, direct = server.requests
    assert through.path == server.url + direct.path
    assert through.headers.keys() - direct.headers.keys() == {"proxy-authorization"}


async def test_certificates_of_the_environment_and_an_abort_over_tls(
    transport, tls, tmp_path, monkeypatch
):
    closed = asyncio.Event()

    async def answer(head, reader, writer):
        writer.write(CHUNKED + framed(*texts("a ", "bad")))
        with suppress(OSError):
            await reader.read()
        closed.set()

    async with raw_server(answer, tls) as address:
        options = {"base_url": f"https://{address}", "plugins": [Guard("bad")], "max_retries": 0}
        async with Client("openai-chat:m", **options) as client:
            error = (await collect(client.stream("Hi"))).error
        assert str(error).startswith(
            f"cannot connect to {address}: [SSL: CERTIFICATE_VERIFY_FAILED"
        )
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "own.pem"))
        async with Client("openai-chat:m", **options) as client:
            assert (await collect(client.stream("Hi"))).text == "a "
            await asyncio.wait_for(closed.wait(), PATIENCE)


# Private names


async def test_httpx_calls_the_private_methods_that_we_override(monkeypatch):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1")
    monkeypatch.setenv("no_proxy", "localhost")
    async with HttpClient("httpx") as http:
        for url in ("http://localhost", "http://127.0.0.1"):  # direct, and through the proxy
            assert type(http._transport_for_url(httpx.URL(url))) is HttpxTransport


def test_aiohttp_has_the_private_flag_that_we_set():
    assert hasattr(ResponseHandler, "_reading_paused")  # setting a renamed one would raise nothing
