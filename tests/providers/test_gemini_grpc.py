"""The provider gemini-grpc, against a real gRPC server."""

import asyncio
import base64
import json
import os
import socket
import subprocess
import sys
from contextlib import aclosing

import anyio
import grpc
import httpx
import pytest
from google.rpc import error_details_pb2, status_pb2
from grpc import StatusCode

from streamhooks import (
    Client,
    ConfigError,
    Guard,
    ImagePart,
    IncompleteStreamError,
    LimitError,
    Message,
    ProviderError,
    Request,
    StreamhooksError,
    SyncClient,
    limits,
)
from streamhooks.providers.gemini_grpc.messages import serialize_request
from tests.support.command import streamhooks
from tests.support.grpc_server import HANG, KEY, Fail, GrpcServer, Response, chunk
from tests.support.recordings import RECORDINGS
from tests.support.runs import watch
from tests.support.shared import needs_shared
from tests.support.tls import self_signed_certificate
from tests.wires.test_recordings import summary

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_backoff")]

MODEL = "gemini-grpc:m"
OK = [chunk("ok", finish="STOP")]
HI = Request(messages=[Message(role="user", content="Hi")])
GEMINI_RECORDINGS = [each for each in RECORDINGS if each.case["wire"] == "gemini"]

both_methods = pytest.mark.parametrize("method", ["run", "complete"])


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_grpc_proxy", "127.0.0.1")  # gRPC does not read NO_PROXY


@pytest.fixture
async def gemini():
    async with GrpcServer() as running:
        running.play(OK)
        yield running


@pytest.fixture
async def client(gemini):
    async with connect(gemini.url) as connected:
        yield connected


def connect(url, api_key=KEY, **options):
    return Client(MODEL, base_url=url, api_key=api_key, think_tags=False, **options)


async def soon(event):
    await asyncio.wait_for(event.wait(), 30)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


# Recordings


def steps_of(recording):
    if recording.case["status"] != 200:
        error = json.loads(recording.body)["error"]
        return [Fail(StatusCode[error["status"]], error["message"])]
    if not recording.case["streaming"]:
        return [json.loads(recording.body)]
    return [json.loads(line.removeprefix(b"data:")) for line in recording.body.splitlines() if line]


def recording_named(name):
    return next(each for each in GEMINI_RECORDINGS if each.folder.name == name)


# What comes out differently, because the protos lack it.
DIFFERENCES = {
    "google-file-search": {"provider_tool_calls": 0},  # the parts toolCall and toolResponse
    "vertex-unary-prompt-blocked": {"finish": None, "error": True},  # Vertex's MODEL_ARMOR
}
REFUSED_SETTINGS = {
    "google-file-search": "toolConfig.includeServerSideToolInvocations",
    "google-thinking-tool": "generationConfig.thinkingConfig.thinkingLevel",
    "vertex-unary-prompt-blocked": "modelArmorConfig",
}


@needs_shared
@pytest.mark.parametrize("recording", GEMINI_RECORDINGS, ids=str)
async def test_recorded_responses(recording, gemini, client):
    case = recording.case
    gemini.play(steps_of(recording))
    try:
        result = await (client.run if case["streaming"] else client.complete)("Hi")
    except StreamhooksError as error:
        result = error.result
    expected = case["expected"] | DIFFERENCES.get(recording.folder.name, {})
    assert summary(result, expected) == expected
    if case["status"] != 200:
        assert str(result.error) == str((await recording.play()).error)


@needs_shared
@pytest.mark.parametrize("recording", GEMINI_RECORDINGS, ids=str)
def test_recorded_requests(recording):
    body = json.loads((recording.folder / "request.json").read_text())
    if setting := REFUSED_SETTINGS.get(recording.folder.name):
        with pytest.raises(ConfigError, match=f"has no setting {setting};"):
            serialize_request("models/m", body)
    else:
        assert serialize_request("models/m", body)


@needs_shared
async def test_a_recorded_signature_goes_back(gemini, client):
    turns = [steps_of(recording_named(f"google-signed-tool-turn{n}")) for n in (1, 2)]
    (signed,) = turns[0][0]["candidates"][0]["content"]["parts"]

    def tool() -> str:
        return "Mexico"

    tool.__name__ = signed["functionCall"]["name"]
    gemini.play(*turns)
    await client.run("Hi", tools=[tool])
    sent = gemini.calls[1].request.contents[1].parts[0]
    assert sent.thought_signature == base64.urlsafe_b64decode(signed["thoughtSignature"])


# Requests and replies


@pytest.mark.parametrize(
    ("method", "rpc"), [("run", "StreamGenerateContent"), ("complete", "GenerateContent")]
)
async def test_the_request(gemini, client, method, rpc):
    result = await getattr(client, method)("Hi", system="Be brief.", temperature=0, max_tokens=9)
    assert (result.text, result.provider, result.finish_reason) == ("ok", "gemini-grpc", "stop")
    (call,) = gemini.calls
    assert (call.method, call.metadata["x-goog-request-params"]) == (rpc, "model=models/m")
    assert call.body == {
        "model": "models/m",
        "systemInstruction": {"parts": [{"text": "Be brief."}]},
        "contents": [{"role": "user", "parts": [{"text": "Hi"}]}],
        "generationConfig": {"maxOutputTokens": 9, "temperature": 0},
    }


async def test_a_tool_loop(gemini, client):
    def book(seats: int, rows: list[int], price: float) -> dict:
        """Book seats."""
        return {"booked": seats}

    signature = bytes(range(256))
    call = {"name": "book", "args": {"seats": 2, "rows": [7, -1], "price": 9.5}}
    part = {"functionCall": call, "thoughtSignature": base64.b64encode(signature).decode()}
    gemini.play([chunk(part, finish="STOP")], OK)
    seen = await watch(client.stream("Hi", tools=[book]))

    assert seen.result.text == "ok"
    assert json.dumps(json.loads(seen.shown("tool_input"))) == (
        '{"price": 9.5, "rows": [7, -1], "seats": 2}'
    )
    first, second = gemini.calls
    schema = first.body["tools"][0]["functionDeclarations"][0]["parametersJsonSchema"]
    assert schema["properties"]["rows"]["items"] == {"type": "integer"}
    assert second.request.contents[1].parts[0].thought_signature == signature
    answer = second.body["contents"][2]["parts"][0]["functionResponse"]
    assert (answer["name"], answer["response"]) == ("book", {"output": {"booked": 2}})


async def test_a_number_too_large_to_be_exact_stays_a_float(gemini, client):
    call = {"name": "f", "args": {"exact": 2**53, "vague": 1e300}}
    gemini.play([chunk({"functionCall": call}, finish="STOP")])
    (call,) = (await client.run("Hi")).tool_calls
    assert json.dumps(call.arguments) == '{"exact": 9007199254740992, "vague": 1e+300}'


async def test_a_finish_reason_that_is_newer_than_the_protos(gemini, client):
    gemini.play([Response(candidates=[{"finish_reason": 99}]).SerializeToString()])
    assert (await client.run("Hi")).finish_reason == "99"


@both_methods
async def test_large_images_pass_both_ways(gemini, client, method):
    pixels = os.urandom(6 * 2**20)
    data = base64.b64encode(pixels).decode()
    gemini.play([chunk({"inlineData": {"mimeType": "image/png", "data": data}}, finish="STOP")])
    result = await getattr(client, method)([Message(role="user", content=[ImagePart(data=data)])])
    assert gemini.calls[0].request.contents[0].parts[0].inline_data.data == pixels
    assert result.message.content[0].data == data


async def test_a_slow_reader_loses_nothing(gemini, client):
    words = [f"{number} " for number in range(200)]
    gemini.play([*map(chunk, words), *OK])
    async with client.stream_text("Hi") as run:
        pieces = []
        async for piece in run:
            await soon(gemini.calls[0].ended)
            pieces.append(piece)
    assert pieces == [*words, "ok"]


async def test_the_raw_methods(gemini, client):
    assert await client.provider.raw_completion(HI) == OK[0]
    gemini.play([*OK, HANG])
    async with aclosing(client.provider.raw_stream(HI)) as raw:
        assert await anext(raw) == OK[0]
    await soon(gemini.calls[1].ended)
    assert gemini.calls[1].was_cancelled


async def test_extra_is_taken_as_rest_takes_it(gemini, client):
    schema = {"type": "object", "properties": {"any name": {"type": "string"}}}
    config = {"thinking_config": {"thinkingBudget": 0}, "responseSchema": schema}
    await client.run("Hi", extra={"generationConfig": config})
    assert gemini.calls[0].body["generationConfig"] == {
        "thinkingConfig": {"thinkingBudget": 0},
        "responseSchema": {"type": "OBJECT", "properties": {"any name": {"type": "STRING"}}},
    }


@pytest.mark.parametrize(
    ("extra", "complaint"),
    [
        ({"labels": {"team": "a"}}, "has no setting labels;"),
        ({"tools": [{"googleSearch": {"near": 1}}]}, "has no setting tools.googleSearch.near;"),
        (
            {"generationConfig": {"responseModalities": ["SMELL"]}},
            "has no value 'SMELL' for generationConfig.responseModalities;",
        ),
        ({"generationConfig": {"seed": 2**40}}, "cannot send the request: .*seed"),
        ({"generationConfig": {"candidateCount": 2}}, "only one reply"),
    ],
)
async def test_what_cannot_be_sent_is_refused_by_name(gemini, client, extra, complaint):
    with pytest.raises(ConfigError, match=complaint):
        await client.run("Hi", extra=extra)
    assert not gemini.calls


# Aborts and cancellation


async def test_an_abort_cancels_the_call_before_the_retry(gemini):
    gemini.play([chunk("a bad word"), HANG], OK)
    async with connect(gemini.url, plugins=[Guard("bad", correction="Be good.")]) as client:
        result = await client.run("Hi")
    assert result.text == "ok"
    assert gemini.log == ["began", "cancelled", "began"]
    assert "Be good." in str(gemini.calls[1].body)
    assert gemini.calls[0].peer == gemini.calls[1].peer  # the connection was kept


@pytest.mark.parametrize(
    ("method", "steps"), [("run", [HANG]), ("run", [chunk("a"), HANG]), ("complete", [HANG])]
)
@pytest.mark.parametrize("canceller", ["task", "scope"])
async def test_cancelling_the_caller_cancels_the_call(gemini, client, method, steps, canceller):
    scope = anyio.CancelScope()

    async def ask():
        with scope:
            await getattr(client, method)("Hi")

    gemini.play(steps)
    task = asyncio.create_task(ask())
    await soon(gemini.hangs)
    (task if canceller == "task" else scope).cancel()
    await asyncio.wait([task])
    assert (task.cancelled(), scope.cancelled_caught) == (canceller == "task", canceller == "scope")
    await soon(gemini.calls[0].ended)
    assert gemini.calls[0].was_cancelled


async def test_a_silent_server_times_out(gemini, client, monkeypatch):
    monkeypatch.setattr("streamhooks.providers.http.TIMEOUT", httpx.Timeout(0.05))
    gemini.play([HANG])
    with pytest.raises(ProviderError, match=r"no answer from 127\.0\.0\.1.*ReadTimeout"):
        await client.run("Hi")


# Errors


@both_methods
@pytest.mark.parametrize(
    ("code", "status", "calls"),
    [
        (StatusCode.INVALID_ARGUMENT, 400, 1),
        (StatusCode.UNAUTHENTICATED, 401, 1),
        (StatusCode.NOT_FOUND, 404, 1),
        (StatusCode.RESOURCE_EXHAUSTED, 429, 3),
        (StatusCode.INTERNAL, 500, 3),
        (StatusCode.UNAVAILABLE, 503, 3),
        (StatusCode.DEADLINE_EXCEEDED, 504, 3),
    ],
)
async def test_statuses_and_resending(gemini, client, method, code, status, calls):
    gemini.play([Fail(code)])
    with pytest.raises(ProviderError) as caught:
        await getattr(client, method)("Hi")
    assert (str(caught.value), len(gemini.calls)) == (f"HTTP {status}: it failed", calls)


@pytest.mark.parametrize(("seconds", "text"), [(0, "ok"), (3600, "")])
async def test_the_delay_that_the_server_asks_for(gemini, client, seconds, text):
    details = status_pb2.Status()
    details.details.add().Pack(error_details_pb2.ErrorInfo(reason="QUOTA"))
    details.details.add().Pack(error_details_pb2.RetryInfo(retry_delay={"seconds": seconds}))
    metadata = (("grpc-status-details-bin", details.SerializeToString()),)
    gemini.play([Fail(StatusCode.RESOURCE_EXHAUSTED, metadata=metadata)], OK)
    assert (await watch(client.stream("Hi"))).result.text == text


async def test_a_long_error_keeps_its_status(gemini, client):
    gemini.play([Fail(StatusCode.INVALID_ARGUMENT, "wrong " * 5000)])
    with pytest.raises(ProviderError, match="HTTP 400: wrong wrong"):
        await client.run("Hi")


@pytest.mark.parametrize(
    ("ending", "error"),
    [
        ([], IncompleteStreamError),
        ([Fail(StatusCode.UNAVAILABLE, f"bye {KEY}")], IncompleteStreamError),
        ([*OK, Fail(StatusCode.UNAVAILABLE)], IncompleteStreamError),
        ([Fail(StatusCode.INTERNAL, f"bye {KEY}")], ProviderError),
        ([b"\xff\xff"], ProviderError),
    ],
)
async def test_a_failure_after_output_is_not_resent(gemini, client, ending, error):
    gemini.play([chunk("Hello "), *ending])
    seen = await watch(client.stream("Hi"))
    assert (type(seen.result.error), len(gemini.calls)) == (error, 1)
    assert seen.shown().startswith("Hello ")
    assert KEY not in seen.everything + str(seen.result.error)


async def test_a_server_that_stops_cuts_the_stream(gemini, client):
    gemini.play([chunk("Hello "), HANG])
    async with client.stream_text("Hi") as run:
        await anext(run)
        await gemini.stop()
        with pytest.raises(IncompleteStreamError):
            await anext(run)


async def test_a_server_that_comes_up_is_reached_at_once():
    port = free_port()
    async with connect(f"http://127.0.0.1:{port}") as client:
        with pytest.raises(ProviderError, match=f"^cannot connect to 127.0.0.1:{port}: .*refused"):
            await client.run("Hi")
        async with GrpcServer(port=port) as gemini:
            gemini.play(OK)
            assert (await client.run("Hi")).text == "ok"


@both_methods
async def test_a_message_past_the_limit(gemini, client, method):
    gemini.play([chunk("a" * limits.EVENT_BYTES)])
    with pytest.raises(LimitError):
        await getattr(client, method)("Hi")
    assert len(gemini.calls) == 1


async def test_a_request_past_the_servers_limit_is_no_rate_limit():
    async with GrpcServer(max_request_bytes=100) as gemini, connect(gemini.url) as client:
        with pytest.raises(ProviderError, match="HTTP 413"):
            await client.run("a" * 200)


# Keys and addresses


@pytest.mark.parametrize("variable", ["GOOGLE_API_KEY", "GEMINI_API_KEY"])
async def test_the_variables(gemini, monkeypatch, variable):
    monkeypatch.setenv(variable, KEY)
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", gemini.url)
    async with Client(MODEL) as client:
        assert (await client.run("Hi")).text == "ok"
        assert client.provider.holds_key


async def test_a_key_that_is_a_function_is_asked_for_each_call(gemini):
    keys = [f"{KEY}-1", f"{KEY}-2"]
    gemini.keys = set(keys)
    gemini.play([Fail(StatusCode.UNAVAILABLE)], OK)
    unused = list(keys)
    async with connect(gemini.url, lambda: unused.pop(0)) as client:
        await client.run("Hi")
    assert [call.metadata["x-goog-api-key"] for call in gemini.calls] == keys


@pytest.mark.parametrize(
    ("key", "message"),
    [("", "HTTP 403: the call has no key"), (KEY[::-1], "HTTP 400: the key [key] is not valid")],
)
async def test_a_missing_or_wrong_key(gemini, key, message):
    async with connect(gemini.url, key) as client:
        with pytest.raises(ProviderError) as caught:
            await client.run("Hi")
        assert client.provider.holds_key == bool(key)
    assert str(caught.value) == message


def test_googles_service_needs_a_key():
    with pytest.raises(ConfigError, match="gemini-grpc needs a key: set GOOGLE_API_KEY"):
        Client(MODEL)


@pytest.mark.parametrize(
    ("url", "channel"),
    [
        (None, "secure_channel to dns:///generativelanguage.googleapis.com:443"),
        ("https://127.0.0.1:8443/v1beta/", "secure_channel to dns:///127.0.0.1:8443"),
        ("http://[::1]", "insecure_channel to dns:///[::1]:80"),
    ],
)
async def test_the_channel_for_an_address(monkeypatch, url, channel):
    for kind in ("secure_channel", "insecure_channel"):

        def refuse_to_open(target, *_, kind=kind):
            raise ConfigError(f"{kind} to {target}")

        monkeypatch.setattr(grpc.aio, kind, refuse_to_open)
    with pytest.raises(ConfigError) as caught:
        await connect(url).run("Hi")
    assert str(caught.value) == channel


@pytest.mark.parametrize("suffix", ["/gateway", "/v1", "?tenant=a"])
async def test_an_address_that_grpc_cannot_follow(gemini, suffix):
    with pytest.raises(ConfigError, match="only a scheme, a host and a port"):
        await connect(gemini.url + suffix).run("Hi")


async def test_the_command_over_tls(tmp_path):
    key, certificate = self_signed_certificate()
    (tmp_path / "roots.pem").write_bytes(certificate)
    async with GrpcServer(credentials=grpc.ssl_server_credentials([(key, certificate)])) as gemini:
        gemini.play(OK)

        async def run(**variables):
            arguments = ["run", "Hi", "-m", MODEL, "--base-url", gemini.url]
            environment = os.environ | {"GOOGLE_API_KEY": KEY} | variables
            return await asyncio.to_thread(streamhooks, *arguments, env=environment, cwd=tmp_path)

        code, _, errors = await run()
        assert code != 0
        assert "cannot connect" in errors
        assert not gemini.calls
        code, output, _ = await run(GRPC_DEFAULT_SSL_ROOTS_FILE_PATH="roots.pem")
        assert (code, output) == (0, "ok\n")


# Event loops and closing


async def test_the_sync_client(gemini):
    def ask():
        with SyncClient(MODEL, base_url=gemini.url, api_key=KEY) as client:
            return client.run("Hi").text, client.complete("Hi").text

    assert await asyncio.to_thread(ask) == ("ok", "ok")


async def test_one_client_on_several_event_loops(gemini, client):
    def on_a_new_loop():
        return asyncio.to_thread(asyncio.run, client.run("Hi"))

    results = [await on_a_new_loop(), await client.run("Hi"), await on_a_new_loop()]
    results += await asyncio.gather(on_a_new_loop(), on_a_new_loop(), client.run("Hi"))
    assert [result.text for result in results] == ["ok"] * 6


@pytest.mark.parametrize("on_another_loop", [False, True])
async def test_closing_ends_the_calls_with_an_error(gemini, client, on_another_loop):
    gemini.play([HANG], OK)
    run = client.run("Hi")
    task = asyncio.create_task(asyncio.to_thread(asyncio.run, run) if on_another_loop else run)
    await soon(gemini.hangs)
    await client.provider.aclose()
    with pytest.raises(ProviderError, match="the provider was closed"):
        await task
    await soon(gemini.calls[0].ended)


async def test_a_client_closes_its_channel(gemini, monkeypatch):
    opened = []
    open_channel = grpc.aio.insecure_channel

    def open_and_keep(*arguments):
        opened.append(open_channel(*arguments))
        return opened[-1]

    monkeypatch.setattr(grpc.aio, "insecure_channel", open_and_keep)
    async with connect(gemini.url) as client:
        await asyncio.gather(*(client.run("Hi") for _ in range(20)))
    (channel,) = opened
    assert channel.get_state() is grpc.ChannelConnectivity.SHUTDOWN


def test_trio_is_refused():
    async def ask():
        async with connect(f"http://127.0.0.1:{free_port()}") as client:
            await client.run("Hi")

    with pytest.raises(ConfigError, match="gemini-grpc needs asyncio"):
        anyio.run(ask, backend="trio")


@pytest.mark.parametrize("package", ["grpc", "google"])
def test_without_the_extra(package):
    code = f"""
import sys
sys.modules[{package!r}] = None
import streamhooks
streamhooks.Client("gemini:m", api_key="k")
streamhooks.Client({MODEL!r}, api_key="k")
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "ConfigError: gemini-grpc needs the 'grpc' extra" in done.stderr.splitlines()[-1]
