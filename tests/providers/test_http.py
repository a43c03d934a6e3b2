import gzip
import socket
import time
from email.utils import formatdate
from unittest.mock import patch

import httpx
import pytest
import zstandard
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from pydantic import TypeAdapter

from streamhooks import Client, ConfigError, LimitError, ProviderError, Request, Tool, collect
from streamhooks.providers.backoff import delay_before_retry
from tests.support.chat import DONE, chat_client, chunk, says, sse, texts
from tests.support.server import Reply, json_reply

pytestmark = pytest.mark.usefixtures("quick_backoff", "transport")

KEY = "sk-" + "test" * 6


async def result_of(server, *replies, **options):
    async with chat_client(server.play(*replies), **options) as client:
        return await collect(client.stream("Hi"))


async def test_the_request(server):
    server.play(says("a"))
    async with Client("openai-chat:m", base_url=f"{server.url}/v1/?v=1", api_key=KEY) as client:
        settings = {"temperature": 0, "stop": "x", "max_tokens": 5, "metadata": {"tenant": "t"}}
        await client.run("Hi", system="s", tools=[Tool(name="f")], extra={"user": "u"}, **settings)
    (request,) = server.requests
    assert (request.path, request.headers["authorization"]) == (
        "/v1/chat/completions?v=1",
        f"Bearer {KEY}",
    )
    function = {"name": "f", "description": "", "parameters": {"type": "object", "properties": {}}}
    assert request.json == {
        "model": "m",
        "messages": [{"role": "system", "content": "s"}, {"role": "user", "content": "Hi"}],
        "stream": True,
        "stream_options": {"include_usage": True},
        "tools": [{"type": "function", "function": function}],
        "max_tokens": 5,
        "temperature": 0,
        "stop": ["x"],
        "user": "u",
    }
    TypeAdapter(CompletionCreateParamsStreaming).validate_python(request.json)


@pytest.mark.parametrize(
    "failure",
    [
        *(json_reply({}, status) for status in (408, 429, 500, 503)),
        Reply([], then="drop"),
        Reply([b": wait\n\n"], then="cut"),
    ],
)
async def test_failures_before_the_first_event_are_tried_again(server, failure):
    result = await result_of(server, failure, failure, says("ok"))
    assert (result.text, result.retries, len(server.requests)) == ("ok", 0, 3)


@pytest.mark.parametrize(
    ("reply", "requests"),
    [
        (json_reply({"error": "busy"}, 503), 3),
        (json_reply({"error": "busy"}, 429, retry_after="3600"), 1),
        (json_reply({"error": "busy"}, 400), 1),
        (json_reply({"error": "busy"}, 307, location="/elsewhere"), 1),
        (json_reply({"error": "busy"}), 1),
        (Reply([b"busy"], 404, {}), 1),
        (Reply([b"event: error\ndata: busy\n\n"]), 1),
    ],
)
async def test_the_budget_for_http_retries(server, reply, requests):
    error = (await result_of(server, reply)).error
    assert (type(error), error.message, len(server.requests)) == (ProviderError, "busy", requests)


def test_retry_after():
    assert delay_before_retry(0, "7") == 7
    assert delay_before_retry(0, formatdate(time.time() + 3600, usegmt=True)) is None
    assert delay_before_retry(0, formatdate(0, usegmt=True)) == 0
    assert 0 < delay_before_retry(0, "soon") < delay_before_retry(1, None)


async def test_a_refused_connection():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        url = f"http://user:{KEY}@127.0.0.1:{bound.getsockname()[1]}"
        async with Client("openai-chat:m", base_url=url) as client:
            error = (await collect(client.stream("Hi"))).error
    assert str(error) == f"cannot connect to {url.partition('@')[2]}: Connection refused"


async def test_a_key_that_the_server_echoes_is_removed(server):
    result = await result_of(server, json_reply({"error": f"bad key {KEY}"}, 401), api_key=KEY)
    assert str(result.error) == "HTTP 401: bad key [key]"
    result = await result_of(server, Reply([b"x" * 990 + KEY.encode()], 401, {}), api_key=KEY)
    assert str(result.error).endswith("x[key]")


@pytest.mark.parametrize(
    "chunks",
    [
        [sse({"foo": 1}), DONE],
        [sse({"choices": [{"text": "a", "finish_reason": "stop"}]}), DONE],
        [chunk("stop"), *texts("more")],
    ],
)
async def test_a_reply_that_was_not_read_whole_is_no_success(server, chunks):
    assert (await result_of(server, Reply(chunks))).error is not None


async def test_a_message_in_place_of_a_delta_counts_once(server):
    message = sse({"choices": [{"message": {"content": "a"}}]})
    assert (await result_of(server, Reply([message, message, DONE]))).text == "a"


@pytest.mark.parametrize(
    "event",
    [
        b"data: ZX-4821\n\n",
        b'data: ["ZX-4821"]\n\n',
        sse({"choices": "ZX-4821"}),
        chunk(content={"ZX-4821": 1}),
        chunk(tool_calls=[{"function": {"arguments": "ZX-4821"}}]),
        sse({"choices": [{"index": 1, "delta": {"content": "ZX-4821"}}]}),
    ],
)
async def test_garbage_is_an_error_that_does_not_quote_it(server, event):
    result = await result_of(server, Reply([*texts("a"), event, DONE]))
    assert (type(result.error), result.text) == (ProviderError, "a")
    assert "ZX" not in str(result.error)


async def test_an_endless_event_is_refused(server, monkeypatch):
    monkeypatch.setattr("streamhooks.limits.EVENT_BYTES", 1000)
    for piece in (b"x" * 100, b"data: x\n" * 20):
        result = await result_of(server, Reply([piece] * 20, then="hang"))
        assert isinstance(result.error, LimitError)


async def test_a_compressed_stream(server):
    body = gzip.compress(b"".join(says("a", "b").chunks))
    reply = Reply([body[:20], body[20:]], headers={"content-encoding": "gzip"})
    assert (await result_of(server, reply)).text == "ab"


async def test_done_ends_a_response_that_the_server_leaves_open(server):
    assert (await result_of(server, Reply([*texts("a"), DONE], then="hang"))).error is None


async def test_several_choices_are_refused_before_sending(server):
    async with chat_client(server) as client:
        with pytest.raises(ConfigError, match="n > 1"):
            await client.run("Hi", extra={"n": 2})


async def test_a_given_http_client_is_left_open_and_http2_gets_a_warning():
    def answer(request):
        assert request.extensions["timeout"]["read"] == 600
        return httpx.Response(200, content=chunk("stop"), extensions={"http_version": b"HTTP/2"})

    async with httpx.AsyncClient(transport=httpx.MockTransport(answer)) as http:
        async with Client("openai-chat:m", base_url="http://127.0.0.1", http_client=http) as client:
            with pytest.warns(RuntimeWarning, match="HTTP/2"):
                await client.run("Hi")
        assert not http.is_closed


@pytest.mark.parametrize(
    ("encoding", "pack"), [("gzip", gzip.compress), ("zstd", zstandard.compress)]
)
async def test_a_stream_whose_events_are_compressed_one_by_one(server, encoding, pack):
    frames = [*map(pack, says("a", "b").chunks)]
    server.play(Reply(frames, headers={"content-encoding": encoding}))
    async with chat_client(server) as client:
        assert (await client.run("Hi")).text == "ab"


async def test_a_request_is_encoded_once_and_never_taken_for_another(server):
    async with chat_client(server.play(says("a"))) as client:
        provider = client.provider
        with patch.object(provider, "_encode", wraps=provider._encode) as encode:
            await collect(client.stream("One"))
        assert encode.call_count == 1
        provider.capabilities_for(Request(messages=[{"role": "user", "content": "Two"}]))
        three = Request(messages=[{"role": "user", "content": "Three"}])
        assert [output async for output in provider.stream(three)]
    assert [each.json["messages"][0]["content"] for each in server.requests] == ["One", "Three"]
